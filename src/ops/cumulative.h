#pragma once

#include "core/dtype.h"
#include "ops/apply.h"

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

  Direction opposite() const { return {axis, !reverse}; }
};

/// `cumulative_sum` or `cumulative_prod` in the operand's dtype. A sum may have factors as its second operand, and
/// is then y[i] = factors[i] * y[i - 1] + x[i]. The derivatives of both ops, to any order, are such sums.
Array running(Op op, const Arrays& operands, Direction direction);

/// `x` moved on by one place, with `first` in the place that this leaves.
Array delayed(const Array& x, Direction direction, const Scalar& first);

/// The products along the middle one of three axes, from first to last. `x` is an ordinary array with some
/// elements, of float32 or wider. The caller holds the engine lock.
Array product_in_order(const Array& x);

}  // namespace fusible::detail
