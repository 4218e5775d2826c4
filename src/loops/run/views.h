#pragma once

#include <cstdlib>

#include "loops/run/frame.h"

// Strided elements, and the log that undoes stores into them.
namespace fusible::detail::loops {

using Extents = std::span<const std::int64_t>;

/// Strides are in bytes.
struct View {
  Address address;
  const std::int64_t* strides;
  std::int64_t size;  ///< of an element
};

inline std::int64_t count_of(Extents shape) {
  std::int64_t count = 1;
  for (const std::int64_t extent : shape) count *= extent;
  return count;
}

/// The strides of C order.
inline std::array<std::int64_t, most_axes> dense_strides(Extents shape, std::int64_t size) {
  std::array<std::int64_t, most_axes> strides;  // NOLINT(*-member-init): only the first few count
  for (std::size_t axis = shape.size(); axis-- > 0; size *= shape[axis]) strides[axis] = size;
  return strides;
}

/// The two must not overlap.
void copy_row(Address to, std::int64_t to_stride, Address from, std::int64_t from_stride, std::int64_t count,
              std::int64_t size);
void copy_view(Extents shape, const View& to, const View& from);

/// The first byte, and the one past the last.
inline std::pair<Address, Address> range_of(Extents shape, const View& x) {
  std::pair range(x.address, x.address + x.size);
  for (std::size_t axis = 0; axis < shape.size(); ++axis)
    (x.strides[axis] < 0 ? range.first : range.second) += x.strides[axis] * (shape[axis] - 1);
  return range;
}

/// Whether they may share a byte, other than as the very same elements. The shape has no zero.
[[gnu::always_inline]] inline bool may_collide(Extents shape, const View& a, const View& b) {
  const auto [a_first, a_end] = range_of(shape, a);
  const auto [b_first, b_end] = range_of(shape, b);
  if (a_first >= b_end || b_first >= a_end) return false;
  for (std::size_t axis = 0; axis < shape.size(); ++axis) {
    if (a.strides[axis] != b.strides[axis] && shape[axis] > 1) return true;
  }
  if (a.address == b.address) return a.size != b.size;
  if (shape.size() > 1 || shape[0] == 1) return true;
  const std::int64_t gap = std::abs(a.address - b.address) % std::abs(a.strides[0]);  // as between two columns
  return std::min(gap, std::abs(a.strides[0]) - gap) < std::max(a.size, b.size);
}

/// Logs elements that are about to be overwritten, unless it has done that in this batch.
class Saver {
 public:
  bool save(Frame& frame, Extents shape, const View& view) {
    if (view.address >= frame.fresh && view.address < frame.arena_end) return true;
    const bool is_same_row =
        shape.size() == 1 && batch_ == frame.batch && address_ == view.address && layout_[1] == view.strides[0];
    if (is_same_row && shape[0] <= layout_[0]) return true;
    if (!is_same_row) return save_other(frame, shape, view);
    const std::int64_t more = shape[0] - layout_[0];
    return append(frame, {&more, 1},
                  {view.address + std::exchange(layout_[0], shape[0]) * view.strides[0], view.strides, view.size});
  }

 private:
  bool save_other(Frame& frame, Extents shape, const View& view);
  static bool append(Frame& frame, Extents shape, const View& view);

  std::int64_t batch_ = -1;
  Address address_ = 0;
  std::array<std::int64_t, 2 * most_axes> layout_{};
};

/// Puts back all that has been logged since `first`.
void undo(Frame& frame, Address first);

}  // namespace fusible::detail::loops
