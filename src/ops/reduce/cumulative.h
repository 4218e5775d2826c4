#pragma once

#include "fusible/array.h"

// Running totals, as derivatives and `prod` use them.
namespace fusible::detail {

/// The dtype of a sum or product of such elements, unless another is asked for.
constexpr DType total_dtype(DType dtype) {
  if (is_inexact(dtype)) return dtype;
  return is_unsigned(dtype) ? DType::uint64 : DType::int64;
}

struct Direction {
  std::int64_t axis;  ///< counted from the end
  bool reverse = false;
};

/// `cumulative_prod` in the dtype of `x`.
Array running_product(const Array& x, Direction direction);

/// `x` moved on by one place, with `first` in the place that this leaves.
Array delayed(const Array& x, Direction direction, const Scalar& first);

/// The products along the middle one of three axes, from first to last. `x` is an ordinary array with some
/// elements, of float32 or wider. The caller holds the engine lock.
Array product_in_order(const Array& x);

}  // namespace fusible::detail
