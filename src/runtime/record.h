#pragma once

#include "runtime/cell.h"

// Adds nodes to the graph, which are computed already if the small tier takes them. The operands have been checked,
// and the caller holds the engine lock.
namespace fusible::detail {

/// An input of an elementwise node: an array that broadcasts to its shape, or else a value of its operand dtype.
struct Input {
  const Array* array = nullptr;
  Element value = {};
  DType dtype = DType::boolean;  ///< of the value
};

NodeRef record_elementwise(const Formula& formula, DType dtype, const Shape& shape, std::span<const Input> inputs);

/// `x`, broadcast to `shape` and cast to `dtype`.
NodeRef record_cast(const Array& x, DType dtype, const Shape& shape);

/// A reduction or a matrix product, which reads each input through the layout that it has.
NodeRef record_whole(const Formula& formula, DType dtype, const Shape& shape, std::span<const Array> inputs);

/// Whether an operand is shared, and so small that copying it is cheaper than storing the result. That can then
/// fuse.
bool is_worth_copying(const Array& operand, std::int64_t result_size);

}  // namespace fusible::detail
