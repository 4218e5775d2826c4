#include "backend/cpu/x86/avx2.h"

#include "backend/cpu/x86/assembler.h"
#include "core/fail.h"

namespace fusible::detail::cpu::x86 {
namespace {

using A = Xbyak::CodeGenerator;
using O = const Operands&;

Xbyak::Xmm low(const Xbyak::Ymm& reg) { return Xbyak::Xmm(reg.getIdx()); }

template <auto Mnemonic>
void unary(Assembler& x, O o) {
  (x.*Mnemonic)(o.d, o.a);
}

template <auto Mnemonic>
void unary_with_immediate(Assembler& x, O o) {
  (x.*Mnemonic)(o.d, o.a, o.immediate);
}

template <auto Mnemonic>
void binary(Assembler& x, O o) {
  (x.*Mnemonic)(o.d, o.a, o.b);
}

template <auto Mnemonic>
void from_low(Assembler& x, O o) {
  (x.*Mnemonic)(o.d, low(o.a));
}

template <auto Mnemonic>
void to_low(Assembler& x, O o) {
  (x.*Mnemonic)(low(o.d), o.a);
}

// The instruction overwrites one of its sources, so the form depends on which register the result was given.
template <auto Form132, auto Form231>
void fused(Assembler& x, O o) {
  if (o.d.getIdx() == o.a.getIdx()) return (x.*Form132)(o.d, o.c, o.b);
  if (o.b.isYMM() && o.d.getIdx() == o.b.getIdx()) return (x.*Form132)(o.d, o.c, o.a);
  if (o.d.getIdx() != o.c.getIdx()) x.vmovaps(o.d, o.c);
  (x.*Form231)(o.d, o.a, o.b);
}

Opcode float_opcode(Prim prim, bool wide) {
  const auto pick = [&](Encoder single, Encoder twice) { return wide ? twice : single; };
  const Encoder compare = pick([](Assembler& x, O o) { x.vcmpps(o.d, o.a, o.b, o.immediate); },
                               [](Assembler& x, O o) { x.vcmppd(o.d, o.a, o.b, o.immediate); });
  const Encoder round = pick(unary_with_immediate<&A::vroundps>, unary_with_immediate<&A::vroundpd>);
  constexpr int quiet = 8;  // rounding raises no inexact flag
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
    case Prim::eq: return {compare, 0x00, true};
    case Prim::ne: return {compare, 0x04, true};
    case Prim::lt: return {compare, 0x11};
    case Prim::le: return {compare, 0x12};
    case Prim::rint: return {round, quiet | 0};
    case Prim::floor: return {round, quiet | 1};
    case Prim::ceil: return {round, quiet | 2};
    case Prim::trunc: return {round, quiet | 3};
    default: internal_error("a float primitive was not legalized");
  }
}

Opcode integer_opcode(Prim prim, Type type) {
  const auto pick = [&](Encoder single, Encoder twice) { return is_wide(type) ? twice : single; };
  const Encoder equal = pick([](Assembler& x, O o) { x.vpcmpeqd(o.d, o.a, o.b); },
                             [](Assembler& x, O o) { x.vpcmpeqq(o.d, o.a, o.b); });
  const Encoder greater = pick([](Assembler& x, O o) { x.vpcmpgtd(o.d, o.a, o.b); },
                               [](Assembler& x, O o) { x.vpcmpgtq(o.d, o.a, o.b); });
  switch (prim) {
    case Prim::add: return {pick(binary<&A::vpaddd>, binary<&A::vpaddq>), 0, true};
    case Prim::sub: return {pick(binary<&A::vpsubd>, binary<&A::vpsubq>)};
    case Prim::mul: return {binary<&A::vpmulld>, 0, true};
    case Prim::mul_halves: return {binary<&A::vpmuludq>, 0, true};
    case Prim::min: return {is_signed(type) ? binary<&A::vpminsd> : binary<&A::vpminud>, 0, true};
    case Prim::max: return {is_signed(type) ? binary<&A::vpmaxsd> : binary<&A::vpmaxud>, 0, true};
    case Prim::bit_and: return {binary<&A::vpand>, 0, true};
    case Prim::bit_or: return {binary<&A::vpor>, 0, true};
    case Prim::bit_xor: return {binary<&A::vpxor>, 0, true};
    case Prim::shl: return {pick(binary<&A::vpsllvd>, binary<&A::vpsllvq>)};
    case Prim::shr:
      return {type == Type::i32 ? binary<&A::vpsravd> : pick(binary<&A::vpsrlvd>, binary<&A::vpsrlvq>)};
    case Prim::eq: return {equal, 0, true};
    case Prim::lt: return {greater, 0, false, true};
    default: internal_error("an integer primitive was not legalized");
  }
}

}  // namespace

Opcode opcode_for(Prim prim, Type type) {
  return is_float(type) ? float_opcode(prim, is_wide(type)) : integer_opcode(prim, type);
}

Encoder shift_by_immediate(Prim prim, Type type) {
  if (prim == Prim::shl && is_wide(type)) return [](Assembler& x, O o) { x.vpsllq(o.d, o.a, o.immediate); };
  if (prim == Prim::shl) return [](Assembler& x, O o) { x.vpslld(o.d, o.a, o.immediate); };
  if (is_wide(type)) return [](Assembler& x, O o) { x.vpsrlq(o.d, o.a, o.immediate); };
  if (is_signed(type)) return [](Assembler& x, O o) { x.vpsrad(o.d, o.a, o.immediate); };
  return [](Assembler& x, O o) { x.vpsrld(o.d, o.a, o.immediate); };
}

Encoder widening(Type from, Type to) {
  if (to == Type::f64) return from == Type::f32 ? from_low<&A::vcvtps2pd> : from_low<&A::vcvtdq2pd>;
  return from == Type::u32 ? from_low<&A::vpmovzxdq> : from_low<&A::vpmovsxdq>;
}

Encoder narrowing(Type to) { return to == Type::f32 ? to_low<&A::vcvtpd2ps> : to_low<&A::vcvttpd2dq>; }

Encoder same_width_conversion(Type to) { return to == Type::f32 ? unary<&A::vcvtdq2ps> : unary<&A::vcvttps2dq>; }

Encoder unpacking(DType format) {
  switch (format) {
    case DType::int8: return from_low<&A::vpmovsxbd>;
    case DType::int16: return from_low<&A::vpmovsxwd>;
    case DType::uint16: return from_low<&A::vpmovzxwd>;
    case DType::float16: return from_low<&A::vcvtph2ps>;
    default: return from_low<&A::vpmovzxbd>;
  }
}

const Encoder blend = [](Assembler& x, O o) { x.vblendvps(o.d, o.a, o.b, o.c); };
const Encoder and_not = binary<&A::vpandn>;
const Encoder high_half = [](Assembler& x, O o) { x.vextractf128(low(o.d), o.a, 1); };
const Encoder join_halves = [](Assembler& x, O o) { x.vinsertf128(o.d, o.a, low(o.c), 1); };
const Encoder even_words = [](Assembler& x, O o) { x.vshufps(o.d, o.a, o.b, 0x88); };
const Encoder shuffle_bytes = binary<&A::vpshufb>;
const Encoder pick_words = [](Assembler& x, O o) { x.vpermd(o.d, o.a, o.b); };
const Encoder pick_quads = [](Assembler& x, O o) { x.vpermq(o.d, o.a, o.immediate); };
const Encoder pack_half = [](Assembler& x, O o) { x.vcvtps2ph(low(o.d), o.a, 0); };

}  // namespace fusible::detail::cpu::x86
