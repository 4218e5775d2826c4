#pragma once

#include "kernel/kernel.h"

// What each row of a pass reads and writes, and so which rows of two passes must keep their order.
namespace fusible::detail::cpu {

/// Row i touches the bytes of a buffer from `first` to `last`, plus i times `step`.
struct Touch {
  std::int32_t buffer;
  bool written;
  std::int64_t step;
  std::int64_t first;
  std::int64_t last;
};

struct Footprint {
  std::int64_t row_length;  ///< the steps along axis 0 in one row
  std::int64_t rows;        ///< of which the last may be short
  std::vector<Touch> touches;
};

/// One for each pass. Rows are chosen so that passes over the same buffer move through it at the same pace.
std::vector<Footprint> footprints_of(const Kernel& kernel);

/// Row j of one pass may conflict with the rows of an earlier one from j + nearest to j + farthest.
struct Distances {
  std::int64_t nearest;
  std::int64_t farthest;
};

/// Appends the distances at which `later` and `earlier` touch the same bytes, and one of them writes.
void find_conflicts(const Footprint& later, const Footprint& earlier, std::vector<Distances>& found);

}  // namespace fusible::detail::cpu
