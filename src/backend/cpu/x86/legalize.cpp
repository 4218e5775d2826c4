// AVX2 lacks most 64-bit integer arithmetic, unsigned comparisons, integer division and several conversions.
// AVX-512 lacks only division, the upper half of a product and a choice between masks.
#include "backend/cpu/jit/rewrites.h"
#include "backend/cpu/x86/targets.h"

namespace fusible::detail::cpu::jit {
namespace {

std::uint64_t sign_bit(Value x) { return std::uint64_t{1} << (bit_width(x.type()) - 1); }

Value less(Value a, Value b) {
  if (is_signed(a.type())) return a < b;
  const auto biased = [](Value x) { return bitcast(x ^ sign_bit(x), signed_type(x.type())); };
  return biased(a) < biased(b);
}

Value multiply64(Value x, Value y) {
  const Value a = as_unsigned(x);
  const Value b = as_unsigned(y);
  return bitcast(mul_halves(a, b) + ((mul_halves(a >> 32, b) + mul_halves(a, b >> 32)) << 32), x.type());
}

Value shift_right_signed64(Value x, Value count) {
  const Value sign = select(x < 0, like(x, -1), 0);
  return bitcast(as_unsigned(x ^ sign) >> as_unsigned(count), Type::i64) ^ sign;
}

// Setting a float's exponent above an integer's bits adds a known power of two to it.
Value half_to_f64(Value bits) { return bitcast(bits | std::bit_cast<std::uint64_t>(0x1p52), Type::f64) - 0x1p52; }

// Both halves become floats exactly, so their sum rounds once.
Value integer64_to_f64(Value x) {
  const Value bits = as_unsigned(x);
  const std::uint64_t bias = is_signed(x.type()) ? 0x80000000 : 0;
  const Value high = bitcast((bits >> 32) ^ (std::bit_cast<std::uint64_t>(0x1p84) | bias), Type::f64);
  return (high - (0x1p84 + static_cast<double>(bias << 32))) + half_to_f64(bits & low_word);
}

// The low bits of a whole float64 that is smaller than 2^51.
Value low_bits(Value whole) { return bitcast(whole + 0x1.8p52, Type::u64); }

Value f64_to_integer64(Value x) {
  const Value whole = unary(Prim::trunc, x);
  const Value high = floor(whole * 0x1p-32);
  return (low_bits(high) << 32) | (low_bits(fma(high, -0x1p32, whole)) & low_word);
}

Value f64_to_u32(Value x) { return convert(low_bits(unary(Prim::trunc, x)), Type::u32); }

Value legal_convert(Value x, Type to) {
  const Type from = x.type();
  if (is_float(from) == is_float(to) || from == Type::i32 || to == Type::i32) return convert(x, to);
  if (from == Type::u32) return convert(half_to_f64(convert(x, Type::u64)), to);
  if (is_integer(from))
    return to == Type::f64 ? integer64_to_f64(x) : convert(integer64_to_f64(with_sticky_bit(x)), Type::f32);
  return to == Type::u32 ? f64_to_u32(convert(x, Type::f64)) : bitcast(f64_to_integer64(convert(x, Type::f64)), to);
}

// A float64 quotient of 32-bit integers never rounds up to the next whole number.
Value divide(Value a, Value b) {
  if (is_wide(a.type())) return a.builder->call("divide", {a, b});
  return f64_to_u32(legal_convert(a, Type::f64) / legal_convert(b, Type::f64));
}

}  // namespace

Value legalize_avx512(Builder& builder, const Instr& instr) {
  const Value a{&builder, instr.args[0]};
  const Value b{&builder, instr.args[1]};
  if (instr.prim == Prim::mul_high) return multiply_high(a, b);
  if (instr.prim == Prim::div && instr.type == Type::u64) return divide(a, b);
  if (instr.prim == Prim::div && instr.type == Type::u32)
    return convert(convert(a, Type::f64) / convert(b, Type::f64), Type::u32);
  if (instr.prim == Prim::select && instr.type == Type::boolean)
    return (a & b) | (~a & Value{&builder, instr.args[2]});
  return builder.emit(instr);
}

Value legalize_avx2(Builder& builder, const Instr& instr) {
  const Value a{&builder, instr.args[0]};
  const Value b{&builder, instr.args[1]};
  if (instr.prim == Prim::convert) return legal_convert(a, instr.type);
  if (instr.args[0] == no_value || !is_integer(a.type())) return builder.emit(instr);
  const bool wide = is_wide(a.type());
  switch (instr.prim) {
    case Prim::mul: return wide ? multiply64(a, b) : a * b;
    case Prim::mul_high: return multiply_high(a, b);
    case Prim::div: return divide(a, b);
    case Prim::min: return wide ? select(less(a, b), a, b) : min(a, b);
    case Prim::max: return wide ? select(less(b, a), a, b) : max(a, b);
    case Prim::shr: return a.type() == Type::i64 ? shift_right_signed64(a, b) : a >> b;
    case Prim::ne: return ~(a == b);
    case Prim::lt: return less(a, b);
    case Prim::le: return ~less(b, a);
    default: return builder.emit(instr);
  }
}

}  // namespace fusible::detail::cpu::jit
