#pragma once

#include "dispatch/transform.h"

// The commonest small calls, done with no graph and no plan. Each gives what the general path would, and declines
// whatever is unusual, most errors included. They are for calls that no transform needs to see.
namespace fusible::detail {

/// `x[index]` for an integer on every axis.
std::optional<Array> get_element(const Array& x, std::span<const Index> index);

/// `x[indices]` for a few elements of a vector.
std::optional<Array> get_few(const Array& x, const Array& indices);

/// Writes a scalar or a computed value to one element of `x`, or to a small part. It returns whether it was done.
bool write_directly(const Array& x, const Layout& part, const Operand& value);

/// The product of two short vectors. The caller holds the engine lock.
std::optional<Element> short_dot(const Array& x, const Array& y);

}  // namespace fusible::detail
