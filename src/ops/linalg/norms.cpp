// Norms. Each is computed in float64 if the device has it, and scaled where a power could overflow or underflow.
#include <cmath>

#include "dispatch/placement.h"
#include "fusible/linalg.h"
#include "ops/linalg/matrices.h"
#include "runtime/cell.h"

namespace fusible::linalg {

using namespace detail;

namespace {

bool is_empty_along(const Array& x, const Axes& axes) {
  const std::uint32_t mask = axis_mask("vector_norm", axes.list(), x.shape());
  for (std::size_t axis = 0; axis < x.ndim(); ++axis) {
    if ((mask >> axis & 1U) != 0 && x.shape()[axis] == 0) return true;
  }
  return false;
}

// The greatest of no sizes is 0, as their sum is. There is no least.
Array extreme(std::string_view function, const Array& sizes, const Axes& axes, bool keepdims, bool greatest) {
  if (!is_empty_along(sizes, axes)) return (greatest ? max : min)(sizes, axes, keepdims);
  if (!greatest) fail<ValueError>("{}: this order takes the least of no elements", function);
  return sum(sizes, axes, keepdims);
}

Array sum_of_squares(const Array& x, const Axes& axes, const std::function<Array(const Array& part)>& term) {
  const auto squared = [&](const Array& part) { return square(term(part)); };
  return sum(is_complex(x.dtype()) ? squared(real(x)) + squared(imag(x)) : squared(x), axes, true);
}

// A power whose derivative at 0 is 0, where it would be infinite. It has no second derivative there, so
// it takes that of `hypot`, which is NaN.
Array blunt_power(const Array& x, double exponent) {
  if (exponent == 0.5 && !x.is_traced()) return sqrt(x);
  if (exponent > 1) return pow(x, exponent);
  const Array is_zero = x == 0;
  const Array base = where(is_zero, 1, x);
  const Array power = exponent == 0.5 ? sqrt(base) : pow(base, exponent);
  if (x.is_traced() && exponent > 0) return where(is_zero, hypot(x, 0), power);
  return where(is_zero, exponent > 0 ? 0.0 : INFINITY, power);
}

DType working_float(const Array& x) { return promote_types(component(x.dtype()), widest_float(x)); }

// Powers of two that keep sums of squares in range.
struct Scaling {
  double huge_element;
  double tiny_element;
  double huge_sum;
  double tiny_sum;
  double factor;
};

// The square of a narrower float is always in range. Otherwise one pass also sums the huge and the tiny elements,
// scaled, and where the plain sum is out of range one of those holds all that counts.
Array euclidean(const Array& x, const Axes& axes) {
  const DType dtype = working_float(x);
  const Array plain = sum_of_squares(x, axes, [&](const Array& part) { return in_dtype(part, dtype); });
  if (component(x.dtype()) != dtype) return blunt_power(plain, 0.5);
  const Scaling by = dtype == DType::float64 ? Scaling{0x1p450, 0x1p-399, 0x1p1020, 0x1p-800, 0x1p600}
                                             : Scaling{0x1p28, 0x1p-32, 0x1p124, 0x1p-66, 0x1p86};
  const Array huge = sum_of_squares(
      x, axes, [&](const Array& part) { return where(abs(part) > by.huge_element, part, 0) * (1 / by.factor); });
  const Array tiny = sum_of_squares(
      x, axes, [&](const Array& part) { return where(abs(part) < by.tiny_element, part, 0) * by.factor; });
  const Array is_huge = plain > by.huge_sum;
  const Array is_tiny = plain < by.tiny_sum;
  return blunt_power(where(is_huge, huge, where(is_tiny, tiny, plain)), 0.5) *
         where(is_huge, by.factor, where(is_tiny, 1 / by.factor, ones({}, dtype)));
}

// A norm is homogeneous, so the scale may be a constant to every derivative. A low power is in range as it is, and
// scaling could lose terms that matter.
Array general(const Array& sizes, const Axes& axes, double ord) {
  const auto unscaled = [&](const Array& x) { return blunt_power(sum(blunt_power(x, ord), axes, true), 1 / ord); };
  if ((ord > -0.5 && ord < 1) || is_empty_along(sizes, axes)) return unscaled(sizes);
  const Array leading = (ord > 0 ? max : min)(stop_gradient(sizes), axes, true);
  const Array scale = where(isfinite(leading) & (leading > 0), leading, 1);
  return unscaled(sizes / scale) * scale;
}

Array wide_sizes(const Array& x) { return abs(in_dtype(x, promote_types(x.dtype(), working_float(x)))); }

}  // namespace

Array vector_norm(const Array& x, const Axes& axis, bool keepdims, double ord) {
  axis_mask("vector_norm", axis.list(), x.shape());
  if (std::isnan(ord)) fail<ValueError>("vector_norm: ord cannot be NaN");
  const Array values = in_dtype(x, inexact(x.dtype()));
  const DType dtype = component(values.dtype());
  if (std::isinf(ord)) return extreme("vector_norm", abs(values), axis, keepdims, ord > 0);
  if (ord == 1) return sum(abs(values), axis, keepdims);
  if (ord == 0) return astype(sum(values != 0, axis, keepdims), dtype);
  const Array norm = ord == 2 ? euclidean(values, axis) : general(wide_sizes(values), axis, ord);
  return keepdims ? in_dtype(norm, dtype) : Handle::result(astype(squeeze(norm, axis), dtype));
}

Array matrix_norm(const Array& x, MatrixNorm ord, bool keepdims) {
  using enum MatrixNorm;
  check_matrices("matrix_norm", x);
  if (ord == frobenius) return vector_norm(x, {-2, -1}, keepdims);
  const Array values = in_dtype(x, working(x.dtype()));
  const bool by_column = ord == max_column_sum || ord == min_column_sum;
  const bool by_row = ord == max_row_sum || ord == min_row_sum;
  const Array sizes = by_column || by_row ? sum(abs(values), by_row ? -1 : -2) : svdvals(values);
  const bool greatest = ord == max_column_sum || ord == max_row_sum || ord == max_singular_value;
  const Array norm = ord == nuclear ? sum(sizes, -1) : extreme("matrix_norm", sizes, -1, false, greatest);
  return in_dtype(keepdims ? as_column(as_column(norm)) : norm, component(inexact(x.dtype())));
}

}  // namespace fusible::linalg
