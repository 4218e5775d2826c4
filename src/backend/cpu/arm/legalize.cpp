// NEON lacks integer division and the upper half of a 64-bit product, and a conversion changes either the width or
// the kind of a number.
#include "backend/cpu/arm/target.h"
#include "backend/cpu/jit/rewrites.h"

namespace fusible::detail::cpu::jit {
namespace {

// The step between the two types has 64 bits, and is exact.
Value legal_convert(Value x, Type to) {
  const Type from = x.type();
  if (is_float(from) == is_float(to) || is_wide(from) == is_wide(to)) return convert(x, to);
  if (to == Type::f32) return convert(convert(with_sticky_bit(x), Type::f64), to);
  return convert(convert(x, from == Type::f32 ? Type::f64 : Type::i64), to);
}

// A float64 quotient of 32-bit integers never rounds up to the next whole number.
Value divide(Value a, Value b) {
  if (is_wide(a.type())) return a.builder->call("divide", {a, b});
  return legal_convert(legal_convert(a, Type::f64) / legal_convert(b, Type::f64), Type::u32);
}

}  // namespace

Value legalize_neon(Builder& builder, const Instr& instr) {
  const Value a{&builder, instr.args[0]};
  const Value b{&builder, instr.args[1]};
  if (instr.prim == Prim::convert) return legal_convert(a, instr.type);
  if (instr.prim == Prim::div && is_integer(instr.type)) return divide(a, b);
  if (instr.prim == Prim::mul_high && is_wide(instr.type)) return multiply_high(a, b);
  return builder.emit(instr);
}

}  // namespace fusible::detail::cpu::jit
