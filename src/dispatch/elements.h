#pragma once

#include "dispatch/transform.h"

// The ways into the small tier that make no view, for calls that no transform needs to see. Each gives what the
// general path would, and declines whatever is unusual, most errors included.
namespace fusible::detail {

/// `x[index]` for an integer on every axis.
std::optional<Array> get_element(const Array& x, std::span<const Index> index);

/// Writes a scalar or a computed value to a small part of `x`. It returns whether it was done.
bool write_directly(const Array& x, const Layout& part, const Operand& value);

}  // namespace fusible::detail
