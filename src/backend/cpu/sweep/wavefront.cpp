#include "backend/cpu/sweep/wavefront.h"

#include <map>

#include "backend/cpu/sweep/footprint.h"

namespace fusible::detail::cpu {
namespace {

constexpr std::size_t most_passes = 96;  // each is compared with every other
constexpr std::int64_t fewest_tall_rows = 16;
constexpr std::int64_t rows_per_lag = 6;  // in a band, so that the seams stay a small part
constexpr std::int64_t most_bands_each = 4;
constexpr double most_in_seams = 0.4;

bool is_tall(const Footprint& footprint) { return footprint.rows >= fewest_tall_rows; }

// What a run of passes asks of the caches.
class Demand {
 public:
  void add(const Footprint& footprint) {
    if (!is_tall(footprint)) return;
    std::int64_t reach = 0;
    std::int64_t bytes = 0;
    for (const Touch& touch : footprint.touches) {
      if (touch.step <= 0) continue;
      bytes += touch.step;
      std::int64_t& pitch = pitches_[touch.buffer];
      row_bytes += std::max(pitch, touch.step) - pitch;
      pitch = std::max(pitch, touch.step);
      reach = std::max(reach, std::min((touch.last - touch.first) / touch.step + 1, footprint.rows) / 2);
    }
    if (bytes < pass_bytes / 16) return;  // a column at the edge
    pass_bytes = std::max(pass_bytes, bytes);
    lag += reach;
    rows = std::max(rows, footprint.rows);
    sweeps += 1;
  }

  std::int64_t row_bytes = 0;   // of one row of every buffer
  std::int64_t pass_bytes = 0;  // of one row of a pass's buffers
  std::int64_t lag = 0;         // about how far the last pass runs behind the first
  std::int64_t rows = 0;
  std::int64_t sweeps = 0;

 private:
  std::map<std::int32_t, std::int64_t> pitches_;
};

// The longer piece of `rows` that lies outside `taken`.
Rows without(Rows rows, Rows taken) {
  if (taken.size() <= 0 || taken.begin >= rows.end || taken.end <= rows.begin) return rows;
  const Rows before{rows.begin, std::max(taken.begin, rows.begin)};
  const Rows after{std::min(taken.end, rows.end), rows.end};
  return before.size() >= after.size() ? before : after;
}

class WaveMaker {
 public:
  WaveMaker(std::span<const Footprint> passes, std::int64_t bands) : passes_(passes), bands_(bands) {
    std::vector<Distances> found;
    for (std::size_t later = 0; later < passes.size(); ++later) {
      std::vector<Dependence>& own = dependences_.emplace_back();
      for (std::size_t earlier = 0; earlier < later; ++earlier) {
        found.clear();
        find_conflicts(passes[later], passes[earlier], found);
        for (const Distances& distances : found) own.push_back({earlier, distances});
      }
      const Touch& output = output_of(later);
      Grid& grid = grids_[output.buffer];
      grid.bytes = std::max(grid.bytes, output.last + output.step * (passes[later].rows - 1) + 1);
      if (passes[later].rows > grid.tallest && output.step > 0)
        grid = {grid.bytes, passes[later].rows, output.step};
    }
  }

  // A row is in a band only if all that it depends on is, so no band waits for another or for a seam.
  std::vector<Strip> band(std::int64_t number) const {
    std::vector<Strip> strips;
    for (std::size_t pass = 0; pass < passes_.size(); ++pass) {
      Strip strip = share_of(pass, number);
      for (const auto& [earlier, distances] : dependences_[pass]) {
        const auto [begin, end] = strips[earlier].rows;
        const auto needing = [&, &distances = distances](Rows rows) {
          return rows.size() > 0 ? Rows{rows.begin - distances.farthest, rows.end - distances.nearest} : rows;
        };
        strip.rows = without(without(strip.rows, needing({0, begin})), needing({end, passes_[earlier].rows}));
      }
      for (const auto& [earlier, distances] : dependences_[pass]) {
        const auto& [rows, lag] = strips[earlier];
        if (strip.rows.begin + distances.nearest < rows.end && strip.rows.end + distances.farthest > rows.begin)
          strip.lag = std::max(strip.lag, lag + std::min(distances.farthest, rows.end - 1 - strip.rows.begin));
      }
      strips.push_back(strip);
    }
    return strips;
  }

 private:
  struct Dependence {
    std::size_t earlier;
    Distances distances;
  };
  // A buffer, and the tallest pass that writes it.
  struct Grid {
    std::int64_t bytes = 0;
    std::int64_t tallest = 0;
    std::int64_t pitch = 0;
  };

  const Touch& output_of(std::size_t pass) const {
    return *std::ranges::find(passes_[pass].touches, true, &Touch::written);
  }

  // The rows that write a band's part of their buffer. If that holds several fields, it is that part of each.
  Strip share_of(std::size_t pass, std::int64_t number) const {
    const Touch& output = output_of(pass);
    const Grid& grid = grids_.at(output.buffer);
    const std::int64_t rows = passes_[pass].rows;
    std::int64_t height = rows;
    std::int64_t start = 0;
    if (grid.pitch > 0 && (rows == 1 || output.step == grid.pitch)) {
      const std::int64_t all = ceil_div(grid.bytes, grid.pitch);
      height = ceil_div(all, std::max<std::int64_t>(all / grid.tallest, 1));
      start = std::max<std::int64_t>(output.first / grid.pitch, 0) % height;
    }
    const auto cut = [&](std::int64_t at) {
      return at == bands_ ? rows : std::clamp<std::int64_t>(height * at / bands_ - start, 0, rows);
    };
    return {{cut(number), cut(number + 1)}, start};
  }

  std::span<const Footprint> passes_;
  std::int64_t bands_;
  std::vector<std::vector<Dependence>> dependences_;
  std::map<std::int32_t, Grid> grids_;
};

// There is none if too much would be left to the seams.
std::optional<Wave> make_wave(const Kernel& kernel, std::span<const Footprint> passes, std::size_t first,
                              std::int64_t bands, std::int64_t step) {
  Wave wave{first, {}, step, {}, {}};
  const WaveMaker maker(passes, bands);
  for (std::int64_t band = 0; band < bands; ++band) wave.bands.push_back(maker.band(band));
  double all = 0;
  double in_seams = 0;
  for (std::size_t pass = 0; pass < passes.size(); ++pass) {
    wave.row_length.push_back(passes[pass].row_length);
    std::vector<Rows>& seams = wave.seams.emplace_back();
    std::int64_t done = 0;
    for (const std::vector<Strip>& band : wave.bands) {
      const Rows& rows = band[pass].rows;
      if (rows.size() == 0) continue;
      if (rows.begin > done) seams.push_back({done, rows.begin});
      done = rows.end;
    }
    if (done < passes[pass].rows) seams.push_back({done, passes[pass].rows});
    const auto elements = static_cast<double>(count(kernel.passes[first + pass].extents));
    all += elements;
    for (const Rows& seam : seams)
      in_seams += elements * static_cast<double>(seam.size()) / static_cast<double>(passes[pass].rows);
  }
  return in_seams <= most_in_seams * all ? std::optional(std::move(wave)) : std::nullopt;
}

// How many of the passes fit in one wave, and what they ask.
std::pair<std::size_t, Demand> longest_run(std::span<const Footprint> passes, std::int64_t bands,
                                           CacheShare cache) {
  Demand demand;
  std::size_t length = 0;
  for (const Footprint& pass : passes) {
    Demand more = demand;
    more.add(pass);
    if ((more.lag + 2) * more.row_bytes > cache.far || more.lag * rows_per_lag * bands > more.rows) break;
    demand = std::move(more);
    length += 1;
  }
  return {length, demand};
}

}  // namespace

// With at least two bands, a periodic boundary falls in a seam and holds up neither.
std::vector<Wave> find_waves(const Kernel& kernel, int threads, CacheShare cache) {
  const std::vector<Footprint> footprints = footprints_of(kernel);
  const std::int64_t fewest_bands = std::max(threads, 2);
  std::vector<Wave> waves;
  std::size_t limit = most_passes;
  for (std::size_t first = 0; first < footprints.size();) {
    const auto rest = std::span(footprints).subspan(first);
    // Waves of equal length leave no short one at the end.
    const std::size_t even =
        ceil_div(std::ssize(rest), ceil_div(std::ssize(rest), static_cast<std::int64_t>(limit)));
    const auto [length, demand] = longest_run(rest.first(even), fewest_bands, cache);
    std::optional<Wave> wave;
    if (demand.sweeps >= 2) {
      const std::int64_t roomy =
          demand.rows / (4 * rows_per_lag * fewest_bands * std::max<std::int64_t>(demand.lag, 1));
      const std::int64_t each = threads > 1 ? std::clamp<std::int64_t>(roomy, 1, most_bands_each) : 1;
      const std::int64_t step = std::max<std::int64_t>(cache.near / demand.pass_bytes - 1, 1);
      wave = make_wave(kernel, rest.first(length), first, fewest_bands * each, step);
    }
    if (wave) {
      waves.push_back(*std::move(wave));
      first += length;
      limit = std::min(2 * limit, most_passes);
    } else if (demand.sweeps > 2) {
      limit = length / 2;
    } else {
      first += 1;
    }
  }
  return waves;
}

}  // namespace fusible::detail::cpu
