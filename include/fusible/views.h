#pragma once

#include "fusible/array.h"

namespace fusible {

/// The same elements in C order with another shape, in which one extent may be -1.
/// It is a view where strides allow. `copy` = true always copies, and false throws if a copy is needed.
Array reshape(const Array& x, const Shape& shape, std::optional<bool> copy = {});

/// A view whose axis i is axis `axes[i]` of `x`.
Array permute_dims(const Array& x, const Dims& axes);

/// A view with the last two axes swapped.
Array matrix_transpose(const Array& x);

/// A read-only view of `x`, repeated to fill `shape`.
Array broadcast_to(const Array& x, const Shape& shape);

}  // namespace fusible
