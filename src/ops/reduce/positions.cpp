// `argmin` and `argmax`. The first NaN wins, and then the first of equals.
#include "backend/cpu/library/extremes.h"
#include "dispatch/library.h"
#include "fusible/indexing.h"
#include "ops/reduce/reducer.h"
#include "runtime/settings.h"

namespace fusible::detail {
namespace {

constexpr std::int64_t shortest_searched_row = 32;
constexpr std::int64_t search_block = 1024;
constexpr std::int64_t fewest_uncached = 1 << 19;

}  // namespace

// Each element's place among those that are reduced with it.
Array Reducer::positions(DType dtype) const {
  Shape along = shape_;
  for (std::size_t axis = 0; axis < along.size(); ++axis) along[axis] = reduces(axis) ? along[axis] : 1;
  return Handle::make(Node::make({.kind = NodeKind::position}, dtype, along));
}

// Rows that are computed already have nothing to fuse with.
std::optional<Array> Reducer::position_in_memory(const Array& x, Reduction reduction) const {
  const cpu::FindExtreme find = cpu::extreme_finder(reduction, x.dtype(), settings().isa);
  if (find == nullptr || !is_at_hand(Handle::node(x)) || !Handle::node(x).is_data()) return std::nullopt;
  Array result = uninitialized({kept_, DType::int64});
  const auto loop = [&](Buffers at) {
    cpu::find_extremes(find, at[0], length_, itemsize(x.dtype()),
                       {at.as<std::int64_t>(1), static_cast<std::size_t>(count(kept_))});
  };
  run_on_host({pinned(x), result}, static_cast<double>(x.size() * itemsize(x.dtype())) / 32, loop);
  return result;
}

// An integer of 32 bits and its position make one of 64, whose extreme has both.
Array Reducer::position_by_keys(const Array& x, Reduction reduction) const {
  constexpr std::int64_t last = std::numeric_limits<std::int32_t>::max();
  const Array place = positions(DType::int64);
  const Array keys = astype(x, DType::int64) * (last + 1) + (reduction == Reduction::min ? place : last - place);
  const Array found = fold(keys, reduction, DType::int64) & last;
  return reduction == Reduction::min ? found : last - found;
}

Array Reducer::position_of(const Array& x, const Array& best) const {
  const Array found = is_inexact(x.dtype()) ? (x == best) | isnan(x) : x == best;
  const DType dtype = length_ <= std::numeric_limits<std::int32_t>::max() ? DType::int32 : DType::int64;
  return in_dtype(fold(where(found, positions(dtype), length_), Reduction::min, dtype), DType::int64);
}

// Each block of a long row is searched for its own extreme while it is in the cache. The last may overlap the one
// before it, which then wins a tie.
Array Reducer::position_by_blocks(const Array& x, Reduction reduction) const {
  const Array rows = reshape(x, {-1, length_});
  Arrays extremes;
  Arrays places;
  const auto search = [&](std::int64_t first, std::int64_t blocks) {
    const Array part = rows[{Slice{}, Slice{first, first + blocks * search_block}}];
    const Array whole = reshape(part, {-1, blocks, search_block});
    const Reducer each(function_, whole.shape(), Dims{2});
    const Array best = each.extreme(whole, reduction);
    extremes.push_back(each.finish(best, false));
    places.push_back(each.finish(each.position_of(whole, best), false) + (arange(blocks) * search_block + first));
  };
  search(0, length_ / search_block);
  if (length_ % search_block != 0) search(length_ - search_block, 1);
  const Array winner = (reduction == Reduction::min ? argmin : argmax)(concat(extremes, 1), 1, true);
  return reshape(take_along_axis(concat(places, 1), winner, 1, Bounds::clamp), kept_);
}

Array Reducer::position_of_extreme(const Array& x, Reduction reduction) const {
  if (x.size() == 0) return position_of(x, extreme(x, reduction));
  const Layout& layout = Handle::layout(x);
  const bool has_rows =
      length_ >= shortest_searched_row && is_contiguous(layout) && layout.strides[std::bit_width(axes_) - 1] == 1;
  if (const std::optional<Array> found = has_rows ? position_in_memory(x, reduction) : std::nullopt) return *found;
  if (has_rows && length_ >= 16 * search_block && x.size() >= fewest_uncached)
    return position_by_blocks(x, reduction);
  const bool fits_keys = !is_inexact(x.dtype()) && itemsize(x.dtype()) <= 4 && length_ < std::int64_t{1} << 31;
  if (fits_keys && x.size() >= fewest_uncached) return position_by_keys(x, reduction);
  return position_of(x, extreme(x, reduction));
}

}  // namespace fusible::detail
