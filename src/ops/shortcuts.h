#pragma once

#include "ops/apply.h"
#include "runtime/cell.h"

// The commonest small calls, done with no graph and no plan. Each gives what the general path would, and declines
// whatever is unusual, most errors included. They are for calls that no transform needs to see.
namespace fusible::detail {

/// Whether an array is neither traced nor weak.
inline bool is_ordinary(const Array& x) { return Handle::cell(x).tracer == nullptr && !x.is_weak(); }

/// An elementwise op on scalars and 0-d arrays whose values are at hand.
std::optional<Array> scalar_op(Op op, std::span<const Operand> operands);

/// `x[index]` for an integer on every axis.
std::optional<Array> get_element(const Array& x, std::span<const Index> index);

/// `x[indices]` for a few elements of a vector.
std::optional<Array> get_few(const Array& x, const Array& indices);

/// `x[index] = value` for one element, or for a small part and a computed value. It returns whether it was done.
bool set_directly(const Array& x, std::span<const Index> index, const Operand& value);

/// `matmul`, which computes the product of two short vectors at once. The caller holds the engine lock.
Array execute_product(const Call& call);

}  // namespace fusible::detail
