#include "backend/cpu/sweep/footprint.h"

#include <map>

namespace fusible::detail::cpu {
namespace {

constexpr std::int64_t anywhere = std::int64_t{1} << 60;
constexpr std::int64_t nearby_rows = 16;  // reads of one buffer that lie closer count as one

std::int64_t floor_div(std::int64_t a, std::int64_t b) { return a / b - (a % b < 0 ? 1 : 0); }

std::int64_t step_of(const Pass& pass, std::size_t stream) {
  return pass.accesses[stream].strides[0] * itemsize(pass.body.streams[stream]);
}

// For each buffer that is written, the bytes from one of its rows to the next. The largest pass that shows any rows
// decides. One that covers whole rows has merged them into one axis, and takes them from its other buffers.
class Pitches {
 public:
  explicit Pitches(const Kernel& kernel) {
    std::vector<const Pass*> passes;
    for (const Pass& pass : kernel.passes) {
      passes.push_back(&pass);
      for (const Access& access : pass.accesses) {
        if (access.written) pitches_[access.place.id] = 0;
      }
    }
    std::ranges::stable_sort(passes, std::greater(), [](const Pass* pass) { return count(pass->extents); });
    const std::int64_t largest = count(passes[0]->extents);
    std::erase_if(passes, [&](const Pass* pass) { return count(pass->extents) < largest / 16; });
    for (const Pass* pass : passes) {
      if (pass->extents.size() > 1) learn(*pass);
    }
    for (const Pass* pass : passes) {
      if (row_length(*pass) > 1) learn(*pass);
    }
  }

  std::int64_t row_length(const Pass& pass) const {
    std::int64_t length = 1;
    for (std::size_t stream = 0; stream < pass.accesses.size(); ++stream) {
      const auto pitch = pitches_.find(pass.accesses[stream].place.id);
      if (pitch != pitches_.end() && moves_on(pass, stream))
        length = std::max(length, pitch->second / step_of(pass, stream));
    }
    return length;
  }

 private:
  static bool moves_on(const Pass& pass, std::size_t stream) {
    return pass.accesses[stream].place.kind == Place::Kind::buffer && step_of(pass, stream) > 0;
  }

  void learn(const Pass& pass) {
    const std::int64_t length = row_length(pass);
    for (std::size_t stream = 0; stream < pass.accesses.size(); ++stream) {
      const auto pitch = pitches_.find(pass.accesses[stream].place.id);
      if (pitch != pitches_.end() && pitch->second == 0 && moves_on(pass, stream))
        pitch->second = length * step_of(pass, stream);
    }
  }

  std::map<std::int32_t, std::int64_t> pitches_;
};

Footprint footprint_of(const Pass& pass, std::int64_t row_length) {
  Footprint footprint{row_length, ceil_div(pass.extents[0], row_length), {}};
  Shape row = pass.extents;
  row[0] = std::min(row[0], row_length);
  for (std::size_t stream = 0; stream < pass.accesses.size(); ++stream) {
    const Access& access = pass.accesses[stream];
    if (access.place.kind != Place::Kind::buffer) continue;
    const std::int64_t size = itemsize(pass.body.streams[stream]);
    const Span span = span_of({row, access.strides, access.offset});
    const Touch touch{access.place.id, access.written, footprint.rows > 1 ? row_length * step_of(pass, stream) : 0,
                      access.table ? -anywhere : span.first * size,
                      access.table ? anywhere : span.last * size + size - 1};
    const auto near = std::ranges::find_if(footprint.touches, [&](const Touch& other) {
      return other.buffer == touch.buffer && other.written == touch.written && other.step == touch.step &&
             std::abs(other.first - touch.first) <= std::max(nearby_rows * touch.step, size);
    });
    if (near == footprint.touches.end()) {
      footprint.touches.push_back(touch);
    } else {
      near->first = std::min(near->first, touch.first);
      near->last = std::max(near->last, touch.last);
    }
  }
  return footprint;
}

Span whole_span(const Touch& touch, std::int64_t rows) {
  const std::int64_t reach = touch.step * (rows - 1);
  return {touch.first + std::min<std::int64_t>(reach, 0), touch.last + std::max<std::int64_t>(reach, 0)};
}

}  // namespace

std::vector<Footprint> footprints_of(const Kernel& kernel) {
  const Pitches pitches(kernel);
  std::vector<Footprint> footprints;
  footprints.reserve(kernel.passes.size());
  for (const Pass& pass : kernel.passes) footprints.push_back(footprint_of(pass, pitches.row_length(pass)));
  return footprints;
}

void find_conflicts(const Footprint& later, const Footprint& earlier, std::vector<Distances>& found) {
  for (const Touch& a : later.touches) {
    for (const Touch& b : earlier.touches) {
      if (a.buffer != b.buffer || !(a.written || b.written)) continue;
      const Span first = whole_span(a, later.rows);
      const Span second = whole_span(b, earlier.rows);
      if (first.first > second.last || second.first > first.last) continue;
      Distances distances{1 - later.rows, earlier.rows - 1};
      const std::int64_t step = later.rows > 1 ? a.step : b.step;
      if (step > 0 && (earlier.rows == 1 || b.step == step)) {
        distances = {std::max(distances.nearest, -floor_div(b.last - a.first, step)),
                     std::min(distances.farthest, floor_div(a.last - b.first, step))};
      }
      if (distances.nearest <= distances.farthest) found.push_back(distances);
    }
  }
}

}  // namespace fusible::detail::cpu
