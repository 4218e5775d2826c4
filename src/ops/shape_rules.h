#pragma once

#include <optional>
#include <span>
#include <string_view>

#include "fusible/array.h"

// The shape of each op's result, and the errors of shapes and axes. A rule sees shapes only, never arrays or
// strides, so that it can serve values that are not computed. `function` names the caller in a message.
namespace fusible::detail {

/// The shape that both broadcast to, if there is one.
std::optional<Shape> try_broadcast(const Shape& a, const Shape& b);

Shape broadcast_shapes(std::string_view function, std::span<const Shape* const> shapes);

/// Checks that `shape` broadcasts to exactly `target`.
void check_broadcasts_to(std::string_view function, const Shape& shape, const Shape& target);

/// An axis number from 0, where -1 is the last.
std::size_t normalize_axis(std::string_view function, std::int64_t axis, const Shape& shape);

/// A bit for each of these axes, or for all of them if there is no list.
std::uint32_t axis_mask(std::string_view function, const std::optional<Dims>& axes, const Shape& shape);

Shape reduced_shape(const Shape& shape, std::uint32_t axes, bool keepdims);

/// `wanted`, with any -1 filled in.
Shape reshaped_shape(const Shape& shape, const Shape& wanted);

/// The axes from 0, once they are known to be a permutation.
Dims permutation(const Dims& axes, const Shape& shape);

struct MatmulShapes {
  Shape batch;
  std::int64_t rows;  ///< 1 for a vector on the left
  std::int64_t inner;
  std::int64_t columns;  ///< 1 for a vector on the right
  Shape result;
};
MatmulShapes matmul_shapes(const Shape& a, const Shape& b);

}  // namespace fusible::detail
