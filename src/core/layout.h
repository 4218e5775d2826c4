#pragma once

#include <optional>
#include <string>
#include <vector>

#include "fusible/dtype.h"
#include "fusible/shape.h"

// Arithmetic on shapes and index maps.
namespace fusible::detail {

constexpr std::int64_t ceil_div(std::int64_t a, std::int64_t b) { return (a + b - 1) / b; }
constexpr std::int64_t round_up(std::int64_t a, std::int64_t multiple) { return ceil_div(a, multiple) * multiple; }

/// The number of elements. Shapes are checked when they enter, so this cannot overflow.
inline std::int64_t count(const Shape& shape) {
  std::int64_t product = 1;
  for (const std::int64_t extent : shape) product *= extent;
  return product;
}

/// Throws ValueError, naming `function`, unless an array can have this shape and its bytes can be counted.
void check_shape(std::string_view function, const Shape& shape, DType dtype);

/// The C-ordered layout of a shape.
Layout dense(const Shape& shape);

/// Whether the elements follow one another in C order, from wherever the offset says.
bool is_contiguous(const Layout& layout);

/// The same positions in the same order, with the fewest axes.
Layout with_fewest_axes(const Layout& layout);

/// The elements from the first to the one that is so far along in C order. Only so many leading axes count.
inline std::int64_t distance_to(const Shape& shape, const Dims& strides, std::size_t axes, std::int64_t position) {
  std::int64_t distance = 0;
  for (std::size_t axis = axes; axis-- > 1; position /= shape[axis])
    distance += position % shape[axis] * strides[axis];
  return axes == 0 ? 0 : distance + position * strides[0];
}

inline std::int64_t distance_to(const Layout& layout, std::int64_t position) {
  return distance_to(layout.shape, layout.strides, layout.shape.size(), position);
}

/// The axes from that with the longest steps to that with the shortest. Ties keep their order.
Dims axes_by_stride(const Layout& layout);

/// Whether the layout repeats some element through a stride of zero.
bool is_broadcast(const Layout& layout);

/// The first and last position that a layout with some elements touches.
struct Span {
  std::int64_t first;
  std::int64_t last;
};
Span span_of(const Layout& layout);

/// Whether two layouts with some elements may have a position in common. If it says not, they have none.
bool may_overlap(const Layout& a, const Layout& b);

/// Whether the positions of a layout rise in C order.
bool is_rising(const Layout& layout);

/// The positions below `size` that a rising layout leaves out: those before it, after it, and between the steps of
/// each axis.
std::vector<Layout> gaps_of(const Layout& layout, std::int64_t size);

/// The layout repeated to fill `shape`, to which it must broadcast.
Layout broadcast(const Layout& layout, const Shape& shape);

/// The layout whose axis i is axis `axes[i]`.
Layout permute(const Layout& layout, const Dims& axes);

/// The map that takes a position from `outer`, reads it as a C-order position in the shape of `inner`, and applies
/// `inner`. There is none when a step of `outer` would carry between axes of `inner` that do not merge.
std::optional<Layout> compose(const Layout& outer, const Layout& inner);

/// Whether `outer` walks an array of this shape without carries, so that it composes with any layout of it.
bool walks_axes(const Layout& outer, const Shape& shape);

/// The shape as Python writes it.
std::string describe(const Shape& shape);

}  // namespace fusible::detail
