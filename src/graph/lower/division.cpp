// True and floor division, remainders, gcd and lcm.
#include "graph/lower/lower.h"

namespace fusible::detail {
namespace {

Value as_unsigned(Value x) { return bitcast(x, unsigned_type(x.type())); }

// Unsigned, so that it is right for the minimum integer too.
Value magnitude(Value x) { return as_unsigned(is_signed(x.type()) ? max(x, -x) : x); }

// n / abs(y) for an unsigned n, and anything where y is zero. For a scalar y the host works out a multiplier.
Value divide_by_magnitude(Value n, Value y, DType dtype) {
  const Parameter* scalar = y.builder->as_parameter(y);
  if (scalar == nullptr || register_type(scalar->dtype) != y.type()) return n / max(magnitude(y), 1);
  const auto derived = [&, source = *scalar](Parameter::Part part) {
    return y.builder->parameter({source.scalar, source.dtype, part});
  };
  if (itemsize(dtype) < 4 && itemsize(scalar->dtype) < 4) {
    // No value here has more than 16 bits, and saying so lets it run in lanes of that width.
    const auto low = [](Value x) { return extended(x, DType::uint16); };
    const Value high = (low(n) * low(derived(Parameter::Part::short_multiplier))) >> 16;
    const Value halved = low(n - high) >> derived(Parameter::Part::first_shift);
    return low(high + halved) >> derived(Parameter::Part::short_second_shift);
  }
  const Value high = binary(Prim::mul_high, n, derived(Parameter::Part::multiplier));
  const Value halved = (n - high) >> derived(Parameter::Part::first_shift);
  return (high + halved) >> derived(Parameter::Part::second_shift);
}

// With the divisor made positive, floor(a / d) is a / d for a >= 0, and ~(~a / d) otherwise.
Value floor_quotient(Value x, Value y, DType dtype) {
  if (is_unsigned(x.type())) return divide_by_magnitude(x, y, dtype);
  const Value flip = select(y < 0, like(y, -1), 0);
  const Value is_negative = select((x ^ flip) < flip, like(x, -1), 0);
  const Value dividend = ((x ^ flip) - flip) ^ is_negative;
  return bitcast(divide_by_magnitude(as_unsigned(dividend), y, dtype), x.type()) ^ is_negative;
}

// The routine takes longest for a zero divisor, which the idle lanes of a short row have.
Value fmod(Value x, Value y) {
  const Value is_zero = y == 0;
  return select(is_zero, std::numeric_limits<double>::quiet_NaN(),
                x.builder->call("fmod", {x, select(is_zero, 1, y)}));
}

// Whether C's remainder has the wrong sign for Python's rule.
Value needs_correction(Value rest, Value y) { return (rest != 0) & ((rest < 0) ^ (y < 0)); }

// A power of two that moves z away from both ends of the range, where sums overflow and products lose digits.
Value safe_scale(const Number& z) {
  const bool wide = is_wide(z.re.type());
  const Value size = max(fabs(z.re), fabs(z.im));
  const Value is_tiny = size < (wide ? 0x1p-960 : 0x1p-100);
  return select(size > (wide ? 0x1p1022 : 0x1p126), 0.5, select(is_tiny, like(size, 0x1p60), 1));
}

// Smith's method, with each operand scaled so that only a result that is out of range overflows or underflows.
Number divide_complex(const Number& x, const Number& y) {
  const Value x_scale = safe_scale(x);
  const Value y_scale = safe_scale(y);
  const Value real_leads = fabs(y.re) >= fabs(y.im);
  const auto ordered = [&](const Number& z, Value scale) {
    return std::pair(select(real_leads, z.re, z.im) * scale, select(real_leads, z.im, z.re) * scale);
  };
  const auto [u, v] = ordered(x, x_scale);
  const auto [large, small] = ordered(y, y_scale);
  const Value ratio = select(isinf(small), copysign(like(small, 1), small * large), small / large);
  const Value denominator = large + small * ratio;
  const Value unscale = y_scale / x_scale;
  const Number quotient((u + v * ratio) / denominator * unscale,
                        select(real_leads, v - u * ratio, u * ratio - v) / denominator * unscale);
  const Number by_zero = each_part(x, [](Value part) { return part * infinity; });
  return select((y.re == 0) & (y.im == 0), by_zero, quotient);
}

Value gcd(Value x, Value y) { return x.builder->call("gcd", {magnitude(x), magnitude(y)}); }

}  // namespace

Number lower_divide(const Number& x, const Number& y) {
  return x.is_complex() ? divide_complex(x, y) : Number(x.re / y.re);
}

Number lower_reciprocal(const Number& x) {
  return x.is_complex() ? divide_complex({like(x.re, 1), like(x.re, 0)}, x) : Number(1 / x.re);
}

Number lower_floor_divide(const Number& x, const Number& y) {
  if (is_integer(x.dtype)) return select(y.re == 0, 0, floor_quotient(x.re, y.re, x.dtype));
  const Value quotient = x.re / y.re;
  const Value rest = fmod(x.re, y.re);
  const Value truncated = (x.re - rest) / y.re;
  const Value nearly_whole = select(needs_correction(rest, y.re), truncated - 1, truncated);
  const Value below = floor(nearly_whole);
  const Value whole = select(nearly_whole - below > 0.5, below + 1, below);
  const Value is_ordinary = isfinite(x.re) & isfinite(y.re) & (y.re != 0);
  return select(is_ordinary, copysign(whole, quotient), quotient);
}

Number lower_remainder(const Number& x, const Number& y) {
  if (is_integer(x.dtype)) return select(y.re == 0, 0, x.re - floor_quotient(x.re, y.re, x.dtype) * y.re);
  const Value rest = fmod(x.re, y.re);
  return copysign(select(needs_correction(rest, y.re), rest + y.re, rest), y.re);
}

Number lower_fmod(const Number& x, const Number& y) {
  if (is_float(x.dtype)) return fmod(x.re, y.re);
  const Value size = magnitude(x.re);
  const Value rest = bitcast(size - divide_by_magnitude(size, y.re, x.dtype) * magnitude(y.re), x.re.type());
  return select(y.re == 0, 0, is_signed(x.dtype) ? select(x.re < 0, -rest, rest) : rest);
}

Number lower_gcd(const Number& x, const Number& y) { return bitcast(gcd(x.re, y.re), x.re.type()); }

// The quotient is exact, so dividing first overflows only when the answer does.
Number lower_lcm(const Number& x, const Number& y) {
  return bitcast(magnitude(x.re) / max(gcd(x.re, y.re), 1) * magnitude(y.re), x.re.type());
}

}  // namespace fusible::detail
