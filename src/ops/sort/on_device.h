#pragma once

#include "dispatch/library.h"

// Sorting and searching on a GPU. The operands have elements.
namespace fusible::detail {

/// The stable order of each row along the last axis, as int64.
Array order_on_device(const Array& rows, bool descending, Device device);

/// `searchsorted`, as gathers that fuse. Nothing if no dtype compares the operands exactly, or they are complex.
std::optional<Array> search_on_device(const Array& sorted, const Array& values, bool right);

}  // namespace fusible::detail
