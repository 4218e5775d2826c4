// Powers, roots and transcendental functions. Complex ones are calls of the back end's library.
#include "graph/lower/expansions.h"
#include "graph/lower/lower.h"

namespace fusible::detail {
namespace {

Number call_complex(std::string_view function, const Number& z) {
  return both_results(z.re.builder->call(function, {z.re, z.im}));
}

Number either_form(Value (*real)(Value), std::string_view complex, const Number& x) {
  return x.is_complex() ? call_complex(complex, x) : Number(real(x.re));
}

// A negative exponent truncates the true value, which leaves something only of 1 and -1.
Value integer_power(Value x, Value y) {
  const Type bits = unsigned_type(x.type());
  if (is_unsigned(x.type())) return x.builder->call("integer_pow", {x, y});
  const Value exponent = select(y < 0, y & 1, y);
  const Value power =
      bitcast(x.builder->call("integer_pow", {bitcast(x, bits), bitcast(exponent, bits)}), x.type());
  return select((y < 0) & (x != 1) & (x != -1), 0, power);
}

// exp(a) * (cos(b) + i sin(b)), in f64. exp(a) may overflow where a product does not, so up to two factors of
// exp(709) are taken out of it.
Number complex_exp(Value a, Value b) {
  constexpr double step = 709;
  constexpr double exp_step = 8.218407461554972e307;
  Number turn{call("cos", b), call("sin", b)};
  Value rest = a;
  for (int steps = 0; steps < 2; ++steps) {
    const Value factor = select(rest > step, like(a, exp_step), 1);
    turn = each_part(turn, [&](Value part) { return part * factor; });
    rest = select(rest > step, rest - step, rest);
  }
  const Value size = expand_exp(rest);
  const Value has_no_angle = isinf(a) & ~isfinite(b);
  const Value vanished = select(isnan(b), 0, copysign(size, b));
  return {select(has_no_angle, size, size * turn.re),
          select(b == 0, b, select(has_no_angle & (a < 0), vanished, size * turn.im))};
}

}  // namespace

Number lower_acos(const Number& x) { return either_form(expand_acos, "complex_acos", x); }
Number lower_acosh(const Number& x) { return either_form(expand_acosh, "complex_acosh", x); }
Number lower_asin(const Number& x) { return either_form(expand_asin, "complex_asin", x); }
Number lower_asinh(const Number& x) { return either_form(expand_asinh, "complex_asinh", x); }
Number lower_atan(const Number& x) { return either_form(expand_atan, "complex_atan", x); }
Number lower_atanh(const Number& x) { return either_form(expand_atanh, "complex_atanh", x); }
Number lower_cos(const Number& x) { return x.is_complex() ? call_complex("complex_cos", x) : call("cos", x.re); }
Number lower_cosh(const Number& x) { return either_form(expand_cosh, "complex_cosh", x); }
Number lower_sin(const Number& x) { return x.is_complex() ? call_complex("complex_sin", x) : call("sin", x.re); }
Number lower_sinh(const Number& x) { return either_form(expand_sinh, "complex_sinh", x); }
Number lower_tan(const Number& x) { return x.is_complex() ? call_complex("complex_tan", x) : call("tan", x.re); }

Number lower_log(const Number& x) { return either_form(expand_log, "complex_log", x); }
Number lower_sqrt(const Number& x) { return either_form(sqrt, "complex_sqrt", x); }
Number lower_rsqrt(const Number& x) { return lower_reciprocal(lower_sqrt(x)); }

Number lower_exp(const Number& x) {
  if (!x.is_complex()) return expand_exp(x.re);
  const Number power = complex_exp(convert(x.re, Type::f64), convert(x.im, Type::f64));
  return each_part(power, [&](Value part) { return convert(part, x.re.type()); });
}

// At an infinite real part C gives the zero the sign of sin(2 * im), and the standard that of im.
Number lower_tanh(const Number& x) {
  if (!x.is_complex()) return expand_tanh(x.re);
  const Number value = call_complex("complex_tanh", x);
  return {value.re, select(isinf(x.re), select(isnan(x.im), 0, copysign(like(x.im, 0), x.im)), value.im)};
}

// Only exp of something negative is taken, so nothing overflows and the lower tail keeps its digits.
Number lower_sigmoid(const Number& x) {
  if (x.is_complex()) return call_complex("complex_sigmoid", x);
  const Value small = expand_exp(-fabs(x.re));
  return select(x.re < 0, small, 1) / (1 + small);
}

Number lower_pow(const Number& x, const Number& y) {
  if (x.is_complex()) return both_results(call("complex_pow", x.re, x.im, y.re, y.im));
  if (is_integer(x.dtype)) return integer_power(x.re, y.re);
  return expand_pow(x.re, y.re);
}

Number lower_power(const Number& x, int exponent) {
  if (exponent == 1) return x;
  Number square = lower_multiply(x, x);
  square.dtype = x.dtype;
  return exponent == 2 ? square : lower_multiply(square, exponent == 3 ? x : square);
}

Number lower_half_power(const Number& x) { return select(x.re == -infinity, infinity, sqrt(x.re) + 0); }

}  // namespace fusible::detail
