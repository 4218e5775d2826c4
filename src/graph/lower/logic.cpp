// Comparisons, choices, tests and bits.
#include "graph/lower/lower.h"

namespace fusible::detail {
namespace {

// Complex numbers are ordered by their real parts and then by their imaginary ones, as in NumPy.
Value precedes(const Number& x, const Number& y, Prim how) {
  if (x.dtype == DType::boolean) return how == Prim::lt ? ~x.re & y.re : ~x.re | y.re;
  if (!x.is_complex()) return binary(how, x.re, y.re);
  return ((x.re < y.re) & ~(isnan(x.im) | isnan(y.im))) | ((x.re == y.re) & binary(how, x.im, y.im));
}

Value any_part(const Number& x, Value (*test)(Value)) {
  if (!is_inexact(x.dtype)) return x.re.builder->constant(Type::boolean, false);
  return x.is_complex() ? test(x.re) | test(x.im) : test(x.re);
}

Value is_valid_shift(const Number& count) {
  return bitcast(count.re, unsigned_type(count.re.type())) < 8 * itemsize(count.dtype);
}

}  // namespace

Number lower_equal(const Number& x, const Number& y) {
  if (x.dtype == DType::boolean) return ~(x.re ^ y.re);
  return x.is_complex() ? (x.re == y.re) & (x.im == y.im) : x.re == y.re;
}

Number lower_not_equal(const Number& x, const Number& y) {
  if (x.dtype == DType::boolean) return x.re ^ y.re;
  return x.is_complex() ? (x.re != y.re) | (x.im != y.im) : x.re != y.re;
}

Number lower_less(const Number& x, const Number& y) { return precedes(x, y, Prim::lt); }
Number lower_less_equal(const Number& x, const Number& y) { return precedes(x, y, Prim::le); }
Number lower_greater(const Number& x, const Number& y) { return precedes(y, x, Prim::lt); }
Number lower_greater_equal(const Number& x, const Number& y) { return precedes(y, x, Prim::le); }

// The primitives give their second operand when either is NaN, so only the first needs a test.
Number lower_maximum(const Number& x, const Number& y) {
  if (x.is_complex()) return select(any_part(x, isnan) | precedes(y, x, Prim::le), x, y);
  if (x.dtype == DType::boolean) return x.re | y.re;
  return is_float(x.dtype) ? select(isnan(x.re), x.re, max(x.re, y.re)) : max(x.re, y.re);
}

Number lower_minimum(const Number& x, const Number& y) {
  if (x.is_complex()) return select(any_part(x, isnan) | precedes(x, y, Prim::le), x, y);
  if (x.dtype == DType::boolean) return x.re & y.re;
  return is_float(x.dtype) ? select(isnan(x.re), x.re, min(x.re, y.re)) : min(x.re, y.re);
}

Number lower_where(const Number& x, const Number& y, const Number& z) { return select(x.re, y, z); }

Number lower_isnan(const Number& x) { return any_part(x, isnan); }
Number lower_isinf(const Number& x) { return any_part(x, isinf); }
Number lower_isfinite(const Number& x) {
  return ~any_part(x, [](Value part) { return ~isfinite(part); });
}

Number lower_logical_not(const Number& x) { return ~x.re; }
Number lower_logical_and(const Number& x, const Number& y) { return x.re & y.re; }
Number lower_logical_or(const Number& x, const Number& y) { return x.re | y.re; }
Number lower_logical_xor(const Number& x, const Number& y) { return x.re ^ y.re; }

Number lower_bitwise_invert(const Number& x) { return ~x.re; }
Number lower_bitwise_and(const Number& x, const Number& y) { return x.re & y.re; }
Number lower_bitwise_or(const Number& x, const Number& y) { return x.re | y.re; }
Number lower_bitwise_xor(const Number& x, const Number& y) { return x.re ^ y.re; }

Number lower_bitwise_left_shift(const Number& x, const Number& y) {
  return select(is_valid_shift(y), x.re << (y.re & (bit_width(y.re.type()) - 1)), 0);
}

Number lower_bitwise_right_shift(const Number& x, const Number& y) {
  const Value shifted = x.re >> select(is_valid_shift(y), y.re, bit_width(y.re.type()) - 1);
  return is_signed(x.dtype) ? shifted : select(is_valid_shift(y), shifted, 0);
}

}  // namespace fusible::detail
