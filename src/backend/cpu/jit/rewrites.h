#pragma once

#include "kernel/builder.h"

// What more than one target writes in place of a primitive that it lacks.
namespace fusible::detail::cpu::jit {

inline constexpr std::uint64_t low_word = 0xffffffff;

inline Value as_unsigned(Value x) { return bitcast(x, unsigned_type(x.type())); }
inline Value mul_halves(Value a, Value b) { return binary(Prim::mul_halves, a, b); }

/// `Prim::mul_high`, from products of halves.
inline Value multiply_high(Value a, Value b) {
  if (!is_wide(a.type())) return convert(mul_halves(convert(a, Type::u64), convert(b, Type::u64)) >> 32, Type::u32);
  const Value first = mul_halves(a >> 32, b) + (mul_halves(a, b) >> 32);
  const Value second = mul_halves(a, b >> 32) + (first & low_word);
  return mul_halves(a >> 32, b >> 32) + (first >> 32) + (second >> 32);
}

/// A 64-bit integer that is exact as a float64, and rounds to the same float32 as `x`. The bits that float64 would
/// round away are folded into one.
inline Value with_sticky_bit(Value x) {
  const Value shifted = as_unsigned(is_signed(x.type()) ? x + (std::int64_t{1} << 52) : x);
  const Value sticky = (x | ((x & 0x7ff) + 0x7ff)) & ~std::uint64_t{0x7ff};
  return select((shifted >> 53) == 0, x, sticky);
}

}  // namespace fusible::detail::cpu::jit
