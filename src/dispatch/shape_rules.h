#pragma once

#include "fusible/array.h"

// The shape of each op's result, and the errors of shapes and axes. The same rules serve arrays and traced values,
// whose extents may be symbols or unknown: what cannot be refuted passes, and is checked when the program runs.
// `function` names the caller in a message.
namespace fusible::detail {

/// The shape that both broadcast to, if there is one.
std::optional<Shape> try_broadcast(const Shape& a, const Shape& b);

Shape broadcast_shapes(std::string_view function, std::span<const Operand> operands);

/// Checks that `shape` broadcasts to exactly `target`.
void check_broadcasts_to(std::string_view function, const Shape& shape, const Shape& target);

/// As `check_broadcasts_to`, but a value that is written may have extra leading axes of extent 1.
void check_assignable(const Shape& shape, const Shape& target);

/// The layout of `base[index]`.
Layout indexed(const Layout& base, std::span<const Index> index);

Shape indexed_shape(const Shape& shape, std::span<const Index> index);

bool has_ellipsis(std::span<const Index> index);

Shape with_symbols_as_one(Shape shape);

/// Throws ValueError unless a value could have this spec.
void check_spec(std::string_view function, const Spec& spec);

/// The list with one more value at its front.
Dims prepended(std::int64_t first, const Dims& rest);

/// An axis number from 0, where -1 is the last.
std::size_t normalize_axis(std::string_view function, std::int64_t axis, const Shape& shape);

/// A bit for each of these axes, or for all of them if there is no list.
std::uint32_t axis_mask(std::string_view function, const std::optional<Dims>& axes, const Shape& shape);

Shape reduced_shape(const Shape& shape, std::uint32_t axes, bool keepdims);

/// `wanted`, with any -1 filled in.
Shape reshaped_shape(const Shape& shape, const Shape& wanted);

/// The axes from 0, once they are known to be a permutation.
Dims permutation(const Dims& axes, const Shape& shape);

/// 0, 1, 2, ... for so many axes.
Dims c_order(std::size_t rank);

Dims inverse(const Dims& permutation);
/// The permutation of `rank` axes that puts those from `middle` up to `last` before those from `first`.
Dims rotation(std::size_t rank, std::size_t first, std::size_t middle, std::size_t last);

struct MatmulShapes {
  Shape batch;
  std::int64_t rows;  ///< 1 for a vector on the left
  std::int64_t inner;
  std::int64_t columns;  ///< 1 for a vector on the right
  Shape result;
};
MatmulShapes matmul_shapes(const Shape& a, const Shape& b);

}  // namespace fusible::detail
