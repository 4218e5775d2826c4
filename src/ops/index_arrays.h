#pragma once

#include "fusible/indexing.h"
#include "ops/apply.h"

// What `gather` and the scatters share. Their integer arrays index the first axes of an array and broadcast
// together, and each element of theirs selects a block with the shape of the other axes.
namespace fusible::detail {

/// The shape that the indices broadcast to, followed by that of a block. Throws IndexError if they do not suit
/// `shape`.
Shape selected_shape(std::string_view function, const Shape& shape, std::span<const Operand> indices);

/// For each block, how many elements it lies from the first element of `layout`, as int64. Some must be selected.
/// The caller holds the engine lock.
Array block_offsets(std::string_view function, const Layout& layout, std::span<const Operand> indices,
                    Bounds bounds);

/// Each element's own position in `layout`, with no memory behind it. No position may be negative.
Array positions_in(const Layout& layout);

/// The layout of the block at index (0, 0, ...).
Layout first_block(const Layout& layout, std::size_t indices);

/// The part as one of a basic index, in which an array takes its whole axis.
Index basic_part(const Selector& part);

/// The option of a Call or a Step.
inline Bounds bounds_of(const auto& call) {
  return call.attributes.options[0] != 0 ? Bounds::clamp : Bounds::check;
}

Array gather(const Array& x, const Arrays& indices, Bounds bounds);

/// `x` with the selected blocks replaced by `value`, or for `Op::scatter_add` increased by it.
Array scatter(Op op, const Array& x, const Array& value, const Arrays& indices, Bounds bounds);

/// The same, written through `x`, which may be a view.
void scatter_in_place(Op op, const Array& x, const Array& value, const Arrays& indices, Bounds bounds);

/// The C-order position of each true element of `mask`. `function` is named if the mask is traced.
Array true_positions(std::string_view function, const Array& mask);

/// `x[mask]` with no list of positions, if `x` is contiguous and the mask has its shape. No transform may need
/// to see the call.
std::optional<Array> true_elements(const Array& x, const Array& mask);

/// The coordinates in `shape` of C-order positions.
Arrays unraveled(const Array& positions, const Shape& shape);

}  // namespace fusible::detail
