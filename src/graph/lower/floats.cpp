// Ops on the signs, exponents and spacing of real floats.
#include "graph/lower/lower.h"

namespace fusible::detail {
namespace {

// 2^n as an f64, for a whole n in the range of normal exponents. The sum leaves the biased exponent in its low
// bits.
Value two_to(Value n) { return bitcast(bitcast(n + (0x1.8p52 + 1023), Type::u64) << 52, Type::f64); }

// The neighbour of a float16 size. Its registers have 13 more bits, and no subnormals where it has them.
Value next_half(Value size, Value grows) {
  const Value bits = bitcast(size, Type::u32);
  const Value above = max(bitcast(bits + 0x2000, Type::f32), size + 0x1p-24);
  const Value below = min(bitcast(bits - 0x2000, Type::f32), size - 0x1p-24);
  return select(grows, above, min(below, 65504));
}

}  // namespace

Number lower_signbit(const Number& x) {
  if (!is_float(x.dtype) && !is_signed(x.dtype)) return x.re.builder->constant(Type::boolean, false);
  return bitcast(x.re, signed_type(x.re.type())) < 0;
}

Number lower_copysign(const Number& x, const Number& y) { return copysign(x.re, y.re); }

Number lower_nextafter(const Number& x, const Number& y) {
  const Value size = fabs(x.re);
  const Value grows = (size == 0) | ((x.re < y.re) ^ (x.re < 0));
  const Value bits = bitcast(size, unsigned_type(size.type()));
  const int step = x.dtype == DType::bfloat16 ? 1 << 16 : 1;
  const Value next = x.dtype == DType::float16 ? next_half(size, grows)
                                               : bitcast(select(grows, bits + step, bits - step), size.type());
  const Value moved = copysign(next, select(size == 0, y.re, x.re));
  return select(isnan(x.re) | isnan(y.re), not_a_number, select(x.re == y.re, y.re, moved));
}

// The exponent arrives as a float, which is exact wherever the result is neither zero nor infinite. Float64 is
// scaled in three steps. A step down stops 53 bits short of the subnormals, so that only the last one rounds.
Number lower_ldexp(const Number& x, const Number& y) {
  Value value = convert(x.re, Type::f64);
  Value n = convert(y.re, Type::f64);
  for (int step = 0; x.dtype == DType::float64 && step < 2; ++step) {
    const Value part = select(n > 1023, 1023, select(n < -1022, like(n, 53 - 1022), 0));
    value = value * two_to(part);
    n = n - part;
  }
  return convert(value * two_to(max(min(n, 1023), -1022)), x.re.type());
}

// Scaling by a power of two keeps the larger square in range. An infinity wins over NaN.
Number lower_hypot(const Number& x, const Number& y) {
  const bool wide = is_wide(x.re.type());
  const double limit = wide ? 0x1p450 : 0x1p50;
  const double factor = wide ? 0x1p700 : 0x1p90;
  const Value is_ordered = fabs(x.re) < fabs(y.re);
  const Value large = select(is_ordered, y.re, x.re);
  const Value small = select(is_ordered, x.re, y.re);
  const auto scale = [&](double by) {
    return select(fabs(large) > limit, 1 / by, select(fabs(large) < 1 / limit, like(large, by), 1));
  };
  const Value a = large * scale(factor);
  const Value b = small * scale(factor);
  return select(isinf(x.re) | isinf(y.re), infinity, sqrt(fma(a, a, b * b)) * scale(1 / factor));
}

}  // namespace fusible::detail
