#pragma once

#include "dispatch/library.h"
#include "ops/view/along_axis.h"

// The host orders contiguous rows of 32 bits or more. The axis is counted from the end.
namespace fusible::detail {

inline Array swapped_with_last(const Array& x, std::int64_t axis) {
  Dims axes = c_order(x.ndim());
  std::swap(axes[x.ndim() + axis], axes.back());
  return axis == -1 ? x : permute_dims(x, axes);
}

inline Array as_rows(const Array& x, std::int64_t axis) {
  return contiguous(in_dtype(swapped_with_last(x, axis), at_least_32_bits(x.dtype())));
}

inline Array from_rows(const Array& rows, std::int64_t axis, DType dtype) {
  return axis == -1 ? in_dtype(rows, dtype) : astype(swapped_with_last(rows, axis), dtype);
}

}  // namespace fusible::detail
