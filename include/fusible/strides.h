#pragma once

#include "fusible/array.h"

// How an array lies over its elements. None of these computes it.
namespace fusible {

/// The step along each axis, in elements. Throws TypeError if an extent is symbolic.
Dims strides(const Array& x);

/// Whether `x` can be written to. A broadcast view cannot.
bool is_writable(const Array& x);

/// Whether another handle, a view or code outside Fusible may see a write to `x`.
bool is_aliased(const Array& x);

}  // namespace fusible
