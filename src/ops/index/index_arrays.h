#pragma once

#include "dispatch/op.h"
#include "kernel/library.h"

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

/// The blocks of its first operand that the others select.
struct Gather {
  static constexpr std::string_view name = "gather";
  static constexpr Nature nature{.fewest = 2, .most = max_rank + 1, .first_index = 1, .only_moves = true};
  bool clamp = false;

  Fields fields() { return {{"clamp", &clamp}}; }
  bool may_fail() const { return !clamp; }
  static Spec infer(const Call& call);
  Array record(const Call& call) const;
  Array batch(const Batched& batched) const;
  static Sparse push(const Step& step, const Sparse& tangents) { return push_linear(step, tangents, 1); }
  Sparse pull(const Step& step, const Active& active, const Sparse& cotangents) const;
};

inline Bounds bounds_of(bool clamp) { return clamp ? Bounds::clamp : Bounds::check; }

Array gather(const Array& x, const Arrays& indices, Bounds bounds);

/// `x` with a value landed on the selected blocks.
Array scatter(Landing landing, const Array& x, const Array& value, const Arrays& indices, Bounds bounds);

/// The same, written through `x`, which may be a view.
void scatter_in_place(Landing landing, const Array& x, const Array& value, const Arrays& indices, Bounds bounds);

/// The function that a message names, such as "add_at".
std::string_view function_of(Landing landing);

/// None unless the op is a scatter.
std::optional<Landing> landing_of(const Operation& op);

/// Likewise for a call of any scatter.
void scatter_in_place(const Call& call);

/// Under vmap, a call's index arrays, lined up. One more goes before them if it is a batch that they index.
Arrays batch_indices(const Batched& batched, const Array* batch);

/// The C-order position of each true element of `mask`. `function` is named if the mask is traced.
Array true_positions(std::string_view function, const Array& mask);

/// `x[mask]` with no list of positions, if `x` is contiguous and the mask has its shape. No transform may need
/// to see the call.
std::optional<Array> true_elements(const Array& x, const Array& mask);

/// The coordinates in `shape` of C-order positions.
Arrays unraveled(const Array& positions, const Shape& shape);

}  // namespace fusible::detail
