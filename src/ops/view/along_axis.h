#pragma once

#include "dispatch/op.h"

// What the ops that work along one axis share. They count it from the end, so vmap leaves it alone.
namespace fusible::detail {

/// An axis of `x` as a negative number.
inline std::int64_t from_end(std::string_view function, std::int64_t axis, const Array& x) {
  return static_cast<std::int64_t>(normalize_axis(function, axis, x.shape())) - std::ssize(x.shape());
}

/// The axis of such a call, from 0.
inline std::size_t axis_of(const Call& call, std::int64_t axis) {
  if (axis >= 0) fail<ValueError>("{}: a program must count the axis from the end, as in axis=-1", call.op.name());
  return normalize_axis(call.op.name(), axis, call.array(0).shape());
}

/// The index that slices one axis, which is counted from the end.
inline std::vector<Index> slicing(std::int64_t axis, const Slice& slice) {
  std::vector<Index> index{ellipsis, slice};
  index.resize(1 - axis, Slice{});
  return index;
}

/// The dtype, or if it is narrow then int32 or float32, which hold its values.
inline DType at_least_32_bits(DType dtype) {
  return itemsize(dtype) >= 4 ? dtype : is_float(dtype) ? DType::float32 : DType::int32;
}

/// `x` itself if it has this dtype, and otherwise a cast.
inline Array in_dtype(const Array& x, DType dtype) { return x.dtype() == dtype ? x : astype(x, dtype); }

}  // namespace fusible::detail
