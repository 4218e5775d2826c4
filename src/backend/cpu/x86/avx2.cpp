// What is particular to AVX2. A mask is a vector whose lanes are all ones or all zeros.
#include "backend/cpu/x86/assembler.h"
#include "backend/cpu/x86/targets.h"
#include "backend/cpu/x86/writer.h"

namespace fusible::detail::cpu::jit {
namespace {

using A = Xbyak::CodeGenerator;
using O = const Operands&;

// c ? b : a
void blend(Assembler& x, O o) { x.vblendvps(o.d, o.a, o.b, o.c); }
// The 64-bit words of a that the immediate picks.
void pick_quads(Assembler& x, O o) { x.vpermq(o.d, o.a, o.immediate); }

Opcode comparison(Prim prim, Type type) {
  const auto pick = [&](Encoder single, Encoder twice) { return is_wide(type) ? twice : single; };
  if (is_float(type)) {
    return {pick([](Assembler& x, O o) { x.vcmpps(o.d, o.a, o.b, o.immediate); },
                 [](Assembler& x, O o) { x.vcmppd(o.d, o.a, o.b, o.immediate); }),
            float_immediate(prim), prim == Prim::eq || prim == Prim::ne};
  }
  const Encoder equal = pick([](Assembler& x, O o) { x.vpcmpeqd(o.d, o.a, o.b); },
                             [](Assembler& x, O o) { x.vpcmpeqq(o.d, o.a, o.b); });
  const Encoder greater = pick([](Assembler& x, O o) { x.vpcmpgtd(o.d, o.a, o.b); },
                               [](Assembler& x, O o) { x.vpcmpgtq(o.d, o.a, o.b); });
  return prim == Prim::eq ? Opcode{equal, 0, true} : Opcode{greater, 0, false, true};
}

Opcode opcode_for(Prim prim, Type type) {
  if (prim >= Prim::eq && prim <= Prim::le) return comparison(prim, type);
  if (prim >= Prim::floor && prim <= Prim::rint) {
    return {is_wide(type) ? unary_with_immediate<&A::vroundpd> : unary_with_immediate<&A::vroundps>,
            float_immediate(prim)};
  }
  switch (prim) {
    case Prim::bit_and: return {binary<&A::vpand>, 0, true};
    case Prim::bit_or: return {binary<&A::vpor>, 0, true};
    case Prim::bit_xor: return {binary<&A::vpxor>, 0, true};
    default: return arithmetic_opcode(prim, type);
  }
}

class Avx2Writer final : public X86Writer {
 public:
  using X86Writer::X86Writer;

  Vreg apply(Prim prim, Type type, Vreg a, Vreg b, Vreg c) override {
    return compute(opcode_for(prim, type), a, b, c);
  }

  Vreg choose(Vreg condition, const Arm& yes, const Arm& no, bool wide) override {
    if (no.bits == 0 && yes.bits == ~std::uint64_t{0} >> (wide ? 0 : 32)) return condition;
    if (no.bits == 0) return apply(Prim::bit_and, Type::u32, condition, yes.reg, no_vreg);
    if (yes.bits == 0) return compute(binary<&A::vpandn>, condition, no.reg);
    return compute(blend, no.reg, yes.reg, condition);
  }

  Parts convert(const Parts& x, Type from, Type to) override {
    if (!is_wide(from) || is_float(from)) return X86Writer::convert(x, from, to);
    const Vreg words =
        compute(pick_quads, compute(alternate_elements(4, 0), x.regs[0], x.regs[1]), no_vreg, no_vreg, 0xd8);
    return {{words, words}, false};
  }

  Parts resize_mask(const Parts& mask) override {
    return mask.wide ? convert(mask, Type::i64, Type::i32) : convert(mask, Type::i32, Type::i64);
  }

  Vreg unpack(Vreg packed, DType format) override {
    const Vreg lanes = compute(unpacking(format), packed);
    return format == DType::boolean ? apply(Prim::lt, Type::i32, constant(0), lanes, no_vreg) : lanes;
  }

  Vreg pack(Vreg lanes, DType format) override {
    if (format == DType::float16) return compute(pack_half, lanes);
    if (format == DType::boolean) lanes = apply(Prim::bit_and, Type::u32, lanes, constant(1), no_vreg);
    if (itemsize(format) == 2) {
      const Vreg pairs = compute(pick_bytes, lanes, constant(0x0d0c090805040100, true));
      return compute(pick_quads, pairs, no_vreg, no_vreg, 0x08);
    }
    const Vreg quads = compute(pick_bytes, lanes, constant(0x0c080400));
    return compute(pick_words, constant(0x0000000400000000, true), quads);
  }

  Vreg existing_lanes(int size, int part) override { return size < 4 ? no_vreg : existing_words(size, part); }
};

}  // namespace

std::unique_ptr<Writer> make_avx2_writer(MachineCode& code, const Target& target) {
  if (code.lane_bytes < 4) return make_narrow_writer(code, target);
  return std::make_unique<Avx2Writer>(code, target);
}

}  // namespace fusible::detail::cpu::jit
