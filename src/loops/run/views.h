#pragma once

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

/// Whether they may share a byte, other than as the very same elements. The shape has no zero.
bool may_collide(Extents shape, const View& a, const View& b);

/// Logs elements that are about to be overwritten, unless it has done just that in this batch.
class Saver {
 public:
  bool save(Frame& frame, Extents shape, const View& view);

 private:
  std::int64_t batch_ = -1;
  Address address_ = 0;
  std::array<std::int64_t, 2 * most_axes> layout_{};
};

/// Puts back all that has been logged since `first`.
void undo(Frame& frame, Address first);

}  // namespace fusible::detail::loops
