// Sums, products, signs and rounding.
#include "graph/lower/lower.h"

namespace fusible::detail {
namespace {

Number rounded(const Number& x, Prim how) {
  if (!is_inexact(x.dtype)) return x;
  return each_part(x, [&](Value part) { return unary(how, part); });
}

// Dividing by the larger part first keeps the modulus from overflowing or underflowing.
Number direction(const Number& z) {
  const Value larger = max(fabs(z.re), fabs(z.im));
  const Number scaled =
      each_part(z, [&](Value part) { return select(isinf(part), copysign(like(part, 1), part), part / larger); });
  const Value modulus = sqrt(scaled.re * scaled.re + scaled.im * scaled.im);
  const Value is_zero = (z.re == 0) & (z.im == 0);
  const Value is_undefined = isinf(z.re) & isinf(z.im);
  return each_part(
      scaled, [&](Value part) { return select(is_zero, 0, select(is_undefined, not_a_number, part / modulus)); });
}

}  // namespace

Number lower_add(const Number& x, const Number& y) {
  if (x.is_complex()) return {x.re + y.re, x.im + y.im};
  return x.dtype == DType::boolean ? x.re | y.re : x.re + y.re;
}

Number lower_subtract(const Number& x, const Number& y) {
  if (x.is_complex()) return {x.re - y.re, x.im - y.im};
  return x.re - y.re;
}

Number lower_multiply(const Number& x, const Number& y) {
  if (x.is_complex()) return {x.re * y.re - x.im * y.im, x.re * y.im + x.im * y.re};
  return x.dtype == DType::boolean ? x.re & y.re : x.re * y.re;
}

Number lower_fma(const Number& x, const Number& y, const Number& z) {
  if (x.dtype == DType::bfloat16) {
    // The product is exact in float64, and so is the error of the sum, which decides a tie.
    const Value product = convert(x.re, Type::f64) * convert(y.re, Type::f64);
    const Value term = convert(z.re, Type::f64);
    const Value sum = product + term;
    const Value taken = sum - product;
    const Value error = (product - (sum - taken)) + (term - taken);
    return round_to_odd(select(fabs(error) > 0, sum + copysign(sum * 0x1p-50, error), sum));
  }
  if (x.dtype == DType::float16) {
    // Float64 holds every bit of the sum that can decide how it rounds to float16.
    return round_to_odd(fma(convert(x.re, Type::f64), convert(y.re, Type::f64), convert(z.re, Type::f64)));
  }
  if (is_float(x.dtype)) return fma(x.re, y.re, z.re);
  return lower_add(narrow(lower_multiply(x, y), x.dtype), z);
}

Number lower_square(const Number& x) { return lower_multiply(x, x); }

Number lower_negative(const Number& x) {
  return each_part(x, [](Value part) { return -part; });
}

Number lower_positive(const Number& x) { return x; }

Number lower_abs(const Number& x) {
  if (x.is_complex()) return lower_hypot(x.re, x.im);
  if (is_float(x.dtype)) return fabs(x.re);
  return is_signed(x.dtype) ? max(x.re, -x.re) : x.re;
}

Number lower_sign(const Number& x) {
  if (x.is_complex()) return direction(x);
  if (is_unsigned(x.dtype)) return min(x.re, 1);
  if (is_signed(x.dtype)) return max(min(x.re, 1), -1);
  return select(x.re > 0, 1, select(x.re < 0, -1, fabs(x.re)));
}

Number lower_make_complex(const Number& x, const Number& y) { return {x.re, y.re}; }
Number lower_real(const Number& x) { return x.re; }
Number lower_imag(const Number& x) { return x.is_complex() ? x.im : like(x.re, 0); }
Number lower_conj(const Number& x) { return x.is_complex() ? Number(x.re, -x.im) : x; }

Number lower_ceil(const Number& x) { return rounded(x, Prim::ceil); }
Number lower_floor(const Number& x) { return rounded(x, Prim::floor); }
Number lower_round(const Number& x) { return rounded(x, Prim::rint); }
Number lower_trunc(const Number& x) { return rounded(x, Prim::trunc); }

}  // namespace fusible::detail
