// What is particular to AVX-512. A mask has a bit for each lane, in a mask register. The bits above the eight that
// a part of a 64-bit value needs mean nothing.
#include "backend/cpu/x86/assembler.h"
#include "backend/cpu/x86/targets.h"
#include "backend/cpu/x86/writer.h"

namespace fusible::detail::cpu::jit {
namespace {

using A = Xbyak::CodeGenerator;
using O = const Operands&;
using Xbyak::util::T_z;

void high_bits(Assembler& x, O o) { x.kshiftrw(as_mask(o.d), as_mask(o.a), 8); }
void nonzero_bytes(Assembler& x, O o) { x.vptestmb(as_mask(o.d), low_bytes(o.a, 16), low_bytes(o.a, 16)); }
void bytes_or_zero(Assembler& x, O o) { x.vmovdqu8(low_bytes(o.d, 16) | as_mask(o.c) | T_z, low_bytes(o.a, 16)); }
void words_or_zero(Assembler& x, O o) { x.vmovdqa32(o.d | as_mask(o.c) | T_z, o.a); }
void quads_or_zero(Assembler& x, O o) { x.vmovdqa64(o.d | as_mask(o.c) | T_z, o.a); }
void pack_bytes(Assembler& x, O o) { x.vpmovdb(low_bytes(o.d, 16), o.a); }

// The predicates for integers have the low bits of those for floats.
Opcode comparison(Prim prim, Type type) {
  const Opcode for_floats{type == Type::f32 ? into_mask<&A::vcmpps> : into_mask<&A::vcmppd>, float_immediate(prim),
                          prim == Prim::eq || prim == Prim::ne};
  if (is_float(type)) return for_floats;
  const Encoder with_sign = is_wide(type) ? into_mask<&A::vpcmpq> : into_mask<&A::vpcmpd>;
  const Encoder without = is_wide(type) ? into_mask<&A::vpcmpuq> : into_mask<&A::vpcmpud>;
  return {is_signed(type) ? with_sign : without, for_floats.immediate & 7, for_floats.commutes};
}

Opcode opcode_for(Prim prim, Type type) {
  if (prim >= Prim::floor && prim <= Prim::rint) {
    return {is_wide(type) ? unary_with_immediate<&A::vrndscalepd> : unary_with_immediate<&A::vrndscaleps>,
            float_immediate(prim)};
  }
  switch (prim) {
    case Prim::bit_and: return {binary<&A::vpandd>, 0, true};
    case Prim::bit_or: return {binary<&A::vpord>, 0, true};
    case Prim::bit_xor: return {binary<&A::vpxord>, 0, true};
    default: return arithmetic_opcode(prim, type);
  }
}

class Avx512Writer final : public X86Writer {
 public:
  using X86Writer::X86Writer;

  Vreg apply(Prim prim, Type type, Vreg a, Vreg b, Vreg c) override {
    if (prim >= Prim::eq && prim <= Prim::le) return compute(comparison(prim, type), a, b, no_vreg, true);
    if (type != Type::boolean) return compute(opcode_for(prim, type), a, b, c);
    if (prim == Prim::bit_and) return make_mask(on_masks<&A::kandw>, a, b);
    return make_mask(prim == Prim::bit_or ? on_masks<&A::korw> : on_masks<&A::kxorw>, a, b);
  }

  Vreg choose(Vreg condition, const Arm& yes, const Arm& no, bool wide) override {
    if (no.bits == 0) return compute(wide ? quads_or_zero : words_or_zero, yes.reg, no_vreg, condition);
    return compute(wide ? masked_blend<&A::vpblendmq> : masked_blend<&A::vpblendmd>, no.reg, yes.reg, condition);
  }

  Parts resize_mask(const Parts& mask) override {
    if (!mask.wide) return {{mask.regs[0], make_mask(high_bits, mask.regs[0])}, true};
    const Vreg whole = make_mask(on_masks<&A::kunpckbw>, mask.regs[1], mask.regs[0]);
    return {{whole, whole}, false};
  }

  Vreg unpack(Vreg packed, DType format) override {
    return format == DType::boolean ? make_mask(nonzero_bytes, packed) : compute(unpacking(format), packed);
  }

  Vreg pack(Vreg lanes, DType format) override {
    if (format == DType::float16) return compute(pack_half, lanes);
    if (format == DType::boolean) return compute(bytes_or_zero, constant(0x01010101), no_vreg, lanes);
    return compute(itemsize(format) == 2 ? narrowing<&A::vpmovdw> : pack_bytes, lanes);
  }

  Vreg existing_lanes(int size, int part) override {
    if (size > 8) return existing_words(size, part);
    if (existing_[0] == no_vreg) existing_[0] = add({.form = Instruction::Form::existing}, true);
    if (existing_[part] == no_vreg) existing_[part] = make_mask(high_bits, existing_[0]);
    return existing_[part];
  }

 private:
  std::array<Vreg, 2> existing_{no_vreg, no_vreg};
};

}  // namespace

std::unique_ptr<Writer> make_avx512_writer(MachineCode& code, const Target& target) {
  if (code.lane_bytes < 4) return make_narrow_writer(code, target);
  return std::make_unique<Avx512Writer>(code, target);
}

}  // namespace fusible::detail::cpu::jit
