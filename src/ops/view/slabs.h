#pragma once

#include "fusible/array.h"

// What composite ops do along one axis. Each works when extents are symbolic or unknown.
namespace fusible::detail {

/// The elements in C order as a vector, which may be `x` itself.
Array flattened(const Array& x);

/// `x[:, ..., :, part]`, with `part` at `axis`. It is a view even when it has no axes.
Array index_along(const Array& x, std::size_t axis, const Index& part);

/// 0, 1, 2, ... for each position along the axis, as a vector.
Array positions_along(const Array& x, std::size_t axis);

/// The axis's extent as a 0-d int64. A negative axis counts from the end.
Array extent_of(const Array& x, std::int64_t axis);

/// `value`, broadcast to the shape of `x` but with extent `width` along the axis.
Array slab_along(const Array& x, std::size_t axis, std::int64_t width, const Operand& value, DType dtype);

}  // namespace fusible::detail
