#pragma once

#include "backend/cpu/program.h"

// Time tiling. Successive passes over a grid run a few rows at a time, each just behind those that it depends on,
// so that what one writes is still in the cache when the next reads it. Only the order changes: nothing is computed
// twice, and every element is read and written where it would have been.
namespace fusible::detail::cpu {

/// Some rows of a pass. A row is a part of axis 0 that covers one row of the grid.
using Rows = Range;

/// A pass's share of one band. When the front is at row r, the pass has done its rows before r - lag.
struct Strip {
  Rows rows;
  std::int64_t lag;
};

/// Passes that run together. First each band, which depends on no other, moves its front down by `step` rows at a
/// time. The seams between the bands then run, one pass after another.
struct Wave {
  std::size_t first;                     ///< its first pass
  std::vector<std::int64_t> row_length;  ///< for each pass, the steps along axis 0 in one row
  std::int64_t step;
  std::vector<std::vector<Strip>> bands;  ///< for each band, each pass
  std::vector<std::vector<Rows>> seams;   ///< for each pass

  std::size_t end() const { return first + row_length.size(); }

  /// Calls `run(pass, rows)` on all of one band, in order. Passes count from `first`.
  template <class Run>
  void run_band(std::size_t band, Run run) const {
    const std::vector<Strip>& strips = bands[band];
    Rows fronts{std::numeric_limits<std::int64_t>::max(), std::numeric_limits<std::int64_t>::min()};
    for (const auto& [rows, lag] : strips) {
      if (rows.size() > 0)
        fronts = {std::min(fronts.begin, rows.begin + lag), std::max(fronts.end, rows.end + lag)};
    }
    for (std::int64_t front = fronts.begin; front < fronts.end; front += step) {
      for (std::size_t pass = 0; pass < strips.size(); ++pass) {
        const auto& [rows, lag] = strips[pass];
        const Rows now{std::max(front - lag, rows.begin), std::min(front + step - lag, rows.end)};
        if (now.size() > 0) run(pass, now);
      }
    }
  }
};

/// The bytes that one worker can count on, in its own cache and in the last one.
struct CacheShare {
  std::int64_t near;
  std::int64_t far;
};

/// The waves of a kernel that has one row and no temporaries, in order. A pass in none runs by itself.
std::vector<Wave> find_waves(const Kernel& kernel, int threads, CacheShare cache);

}  // namespace fusible::detail::cpu
