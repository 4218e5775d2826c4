#include <cmath>

#include "graph/lower/number.h"

namespace fusible::detail {
namespace {

// The limit past the top of the range is a power of two, so every float type holds it exactly.
Value saturate(Value x, DType to) {
  const Value too_high = x >= std::ldexp(1.0, std::bit_width(highest(to)));
  const Value inside = select(too_high | isnan(x), 0, max(x, lowest(to)));
  const Type type = register_type(to);
  return select(too_high, highest(to), convert(convert(inside, itemsize(to) < 4 ? Type::i32 : type), type));
}

// Where the float would round the integer, the bits that it cannot hold are first gathered into the lowest that it
// can. Rounding that to bfloat16 then gives the same as rounding the integer.
Value convert_to_odd(Value x) {
  const DType wide = is_wide(x.type()) ? DType::float64 : DType::float32;
  const int low = (1 << (bit_width(x.type()) - digits(wide))) - 1;
  const Value nearest = convert(x, register_type(wide));
  const Value gathered = convert((x | ((x & low) + low)) & ~like(x, low), nearest.type());
  const Value exact = select(fabs(nearest) < std::ldexp(1.0, digits(wide)), nearest, gathered);
  return is_wide(x.type()) ? round_to_odd(exact) : exact;
}

Value round_to_bfloat(Value x) {
  const Value bits = bitcast(x, Type::u32);
  const Value rounded = (bits + 0x7fff + ((bits >> 16) & 1)) & 0xffff0000;
  return bitcast(select(isnan(x), (bits & 0x80000000) | 0x7fc00000, rounded), Type::f32);
}

Value cast_part(Value x, DType from, DType to) {
  if (is_float(from) && is_integer(to)) return saturate(x, to);
  if (from == DType::float64 && is_half(to)) return round_to_odd(x);
  if (to == DType::bfloat16 && is_integer(from) && itemsize(from) >= 4) return convert_to_odd(x);
  if (is_unsigned(from) && itemsize(from) < 4) x = bitcast(x, Type::i32);  // signed conversions are cheaper
  return convert(x, register_type(to));
}

}  // namespace

Value round_to_odd(Value x) {
  const Value nearest = convert(x, Type::f32);
  const Value back = convert(nearest, Type::f64);
  const Value bits = bitcast(nearest, Type::u32);
  const Value toward_zero = select(fabs(back) > fabs(x), bits - 1, bits);
  return bitcast(select(back != x, toward_zero | 1, bits), Type::f32);
}

Number narrow(Number x, DType dtype) {
  x.dtype = dtype;
  if (dtype == DType::float16) x.re = unary(Prim::round_half, x.re);
  if (dtype == DType::bfloat16) x.re = round_to_bfloat(x.re);
  if (is_integer(dtype)) x.re = extended(x.re, dtype);
  return x;
}

Number cast(const Number& x, DType to) {
  if (x.dtype == to) return x;
  if (to == DType::boolean && x.is_complex()) return narrow((x.re != 0) | (x.im != 0), to);
  const auto part = [&](Value value) { return cast_part(value, component(x.dtype), component(to)); };
  const Value re = part(x.re);
  if (!is_complex(to)) return narrow(re, to);
  return narrow({re, x.is_complex() ? part(x.im) : like(re, 0)}, to);
}

}  // namespace fusible::detail
