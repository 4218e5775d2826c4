#include "backend/cpu/x86/opcodes.h"

#include "backend/cpu/x86/assembler.h"
#include "core/fail.h"

namespace fusible::detail::cpu::jit {
namespace {

using A = Xbyak::CodeGenerator;
using O = const Operands&;

// The instruction overwrites one of its sources, so the form depends on which register the result was given.
template <auto Form132, auto Form231>
void fused(Assembler& x, O o) {
  if (o.d.getIdx() == o.a.getIdx()) return (x.*Form132)(o.d, o.c, o.b);
  if (!o.b.isMEM() && o.d.getIdx() == o.b.getIdx()) return (x.*Form132)(o.d, o.c, o.a);
  if (o.d.getIdx() != o.c.getIdx()) x.vmovaps(o.d, o.c);
  (x.*Form231)(o.d, o.a, o.b);
}

Opcode float_opcode(Prim prim, bool wide) {
  const auto pick = [&](Encoder single, Encoder twice) { return wide ? twice : single; };
  switch (prim) {
    case Prim::add: return {pick(binary<&A::vaddps>, binary<&A::vaddpd>), 0, true};
    case Prim::sub: return {pick(binary<&A::vsubps>, binary<&A::vsubpd>)};
    case Prim::mul: return {pick(binary<&A::vmulps>, binary<&A::vmulpd>), 0, true};
    case Prim::div: return {pick(binary<&A::vdivps>, binary<&A::vdivpd>)};
    case Prim::fma:
      return {pick(fused<&A::vfmadd132ps, &A::vfmadd231ps>, fused<&A::vfmadd132pd, &A::vfmadd231pd>), 0, true};
    case Prim::sqrt: return {pick(unary<&A::vsqrtps>, unary<&A::vsqrtpd>)};
    case Prim::min: return {pick(binary<&A::vminps>, binary<&A::vminpd>)};
    case Prim::max: return {pick(binary<&A::vmaxps>, binary<&A::vmaxpd>)};
    default: internal_error("a float primitive was not legalized");
  }
}

Opcode integer_opcode(Prim prim, Type type) {
  const auto pick = [&](Encoder single, Encoder twice) { return is_wide(type) ? twice : single; };
  const auto by_sign = [&](Encoder with, Encoder without) { return is_signed(type) ? with : without; };
  switch (prim) {
    case Prim::add: return {pick(binary<&A::vpaddd>, binary<&A::vpaddq>), 0, true};
    case Prim::sub: return {pick(binary<&A::vpsubd>, binary<&A::vpsubq>)};
    case Prim::mul: return {pick(binary<&A::vpmulld>, binary<&A::vpmullq>), 0, true};
    case Prim::mul_halves: return {binary<&A::vpmuludq>, 0, true};
    case Prim::min:
      return {
          by_sign(pick(binary<&A::vpminsd>, binary<&A::vpminsq>), pick(binary<&A::vpminud>, binary<&A::vpminuq>)),
          0, true};
    case Prim::max:
      return {
          by_sign(pick(binary<&A::vpmaxsd>, binary<&A::vpmaxsq>), pick(binary<&A::vpmaxud>, binary<&A::vpmaxuq>)),
          0, true};
    case Prim::shl: return {pick(binary<&A::vpsllvd>, binary<&A::vpsllvq>)};
    case Prim::shr:
      return {
          by_sign(pick(binary<&A::vpsravd>, binary<&A::vpsravq>), pick(binary<&A::vpsrlvd>, binary<&A::vpsrlvq>))};
    default: internal_error("an integer primitive was not legalized");
  }
}

}  // namespace

Opcode arithmetic_opcode(Prim prim, Type type) {
  return is_float(type) ? float_opcode(prim, is_wide(type)) : integer_opcode(prim, type);
}

std::int32_t float_immediate(Prim prim) {
  constexpr int quiet = 8;  // rounding raises no inexact flag
  switch (prim) {
    case Prim::eq: return 0x00;
    case Prim::ne: return 0x04;
    case Prim::lt: return 0x11;
    case Prim::le: return 0x12;
    case Prim::floor: return quiet | 1;
    case Prim::ceil: return quiet | 2;
    case Prim::trunc: return quiet | 3;
    default: return quiet;
  }
}

Encoder shift_by_immediate(Prim prim, Type type) {
  if (prim == Prim::shl && is_wide(type)) return [](Assembler& x, O o) { x.vpsllq(o.d, o.a, o.immediate); };
  if (prim == Prim::shl) return [](Assembler& x, O o) { x.vpslld(o.d, o.a, o.immediate); };
  if (type == Type::i64) return [](Assembler& x, O o) { x.vpsraq(o.d, o.a, o.immediate); };
  if (type == Type::u64) return [](Assembler& x, O o) { x.vpsrlq(o.d, o.a, o.immediate); };
  if (type == Type::i32) return [](Assembler& x, O o) { x.vpsrad(o.d, o.a, o.immediate); };
  return [](Assembler& x, O o) { x.vpsrld(o.d, o.a, o.immediate); };
}

Encoder conversion(Type from, Type to) {
  // Rows and columns are i32, u32, i64, u64, f32 and f64. The builder makes the missing ones a bitcast.
  static constexpr Encoder table[6][6] = {
      {nullptr, nullptr, widening<&A::vpmovsxdq>, widening<&A::vpmovsxdq>, unary<&A::vcvtdq2ps>,
       widening<&A::vcvtdq2pd>},
      {nullptr, nullptr, widening<&A::vpmovzxdq>, widening<&A::vpmovzxdq>, unary<&A::vcvtudq2ps>,
       widening<&A::vcvtudq2pd>},
      {narrowing<&A::vpmovqd>, narrowing<&A::vpmovqd>, nullptr, nullptr, narrowing<&A::vcvtqq2ps>,
       unary<&A::vcvtqq2pd>},
      {narrowing<&A::vpmovqd>, narrowing<&A::vpmovqd>, nullptr, nullptr, narrowing<&A::vcvtuqq2ps>,
       unary<&A::vcvtuqq2pd>},
      {unary<&A::vcvttps2dq>, unary<&A::vcvttps2udq>, widening<&A::vcvttps2qq>, widening<&A::vcvttps2uqq>, nullptr,
       widening<&A::vcvtps2pd>},
      {narrowing<&A::vcvttpd2dq>, narrowing<&A::vcvttpd2udq>, unary<&A::vcvttpd2qq>, unary<&A::vcvttpd2uqq>,
       narrowing<&A::vcvtpd2ps>, nullptr}};
  const auto index = [](Type type) { return static_cast<int>(type) - static_cast<int>(Type::i32); };
  const Encoder encode = table[index(from)][index(to)];
  if (encode == nullptr) internal_error("a conversion changes nothing");
  return encode;
}

Encoder unpacking(DType format) {
  switch (format) {
    case DType::int8: return from_xmm<&A::vpmovsxbd>;
    case DType::int16: return widening<&A::vpmovsxwd>;
    case DType::uint16: return widening<&A::vpmovzxwd>;
    case DType::float16: return widening<&A::vcvtph2ps>;
    default: return from_xmm<&A::vpmovzxbd>;
  }
}

Encoder alternate_elements(int size, int which) {
  if (size == 8) return interleaving(size, which);
  if (which == 0) return [](Assembler& x, O o) { x.vshufps(o.d, o.a, o.b, 0x88); };
  return [](Assembler& x, O o) { x.vshufps(o.d, o.a, o.b, 0xdd); };
}

Encoder interleaving(int size, int half) {
  if (size == 8) return half == 0 ? binary<&A::vunpcklpd> : binary<&A::vunpckhpd>;
  return half == 0 ? binary<&A::vunpcklps> : binary<&A::vunpckhps>;
}

const Encoder pick_words = [](Assembler& x, O o) { x.vpermd(o.d, o.a, o.b); };
const Encoder pick_bytes = binary<&A::vpshufb>;
const Encoder high_half = [](Assembler& x, O o) {
  if (!o.a.isZMM()) return x.vextractf128(low_half(o.d), o.a, 1);
  x.vextractf64x4(low_half(o.d), Xbyak::Zmm(o.a.getIdx()), 1);
};
const Encoder join_halves = [](Assembler& x, O o) {
  if (!o.a.isZMM()) return x.vinsertf128(o.d, o.a, low_half(o.c), 1);
  x.vinsertf64x4(Xbyak::Zmm(o.d.getIdx()), Xbyak::Zmm(o.a.getIdx()), low_half(o.c), 1);
};
const Encoder first_quad = [](Assembler& x, O o) { x.vpbroadcastq(o.d, low_bytes(o.a, 16)); };
const Encoder pack_half = [](Assembler& x, O o) { x.vcvtps2ph(low_half(o.d), o.a, 0); };

}  // namespace fusible::detail::cpu::jit
