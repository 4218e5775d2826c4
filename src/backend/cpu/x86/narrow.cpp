// Lanes of 8 and 16 bits, for the bodies that `narrowed` makes. Masks are as in each target's usual lanes.
#include "backend/cpu/x86/assembler.h"
#include "backend/cpu/x86/targets.h"
#include "backend/cpu/x86/writer.h"
#include "core/fail.h"

namespace fusible::detail::cpu::jit {
namespace {

using A = Xbyak::CodeGenerator;
using O = const Operands&;
using Xbyak::util::T_z;

class NarrowWriter : public X86Writer {
 public:
  using X86Writer::X86Writer;

  Vreg shift(Prim prim, Type type, Vreg x, std::uint64_t count) override {
    const Encoder encode = prim == Prim::shl ? +[](Assembler& x, O o) { x.vpsllw(o.d, o.a, o.immediate); }
                           : is_signed(type) ? +[](Assembler& x, O o) { x.vpsraw(o.d, o.a, o.immediate); }
                                             : +[](Assembler& x, O o) { x.vpsrlw(o.d, o.a, o.immediate); };
    return compute(encode, x, no_vreg, no_vreg, static_cast<std::uint8_t>(count));
  }

  Parts resize_mask(const Parts& /*mask*/) override { internal_error("narrow lanes have one width"); }

 protected:
  Encoder pick(Encoder for_bytes, Encoder for_words) const { return lane_bytes() == 1 ? for_bytes : for_words; }

  // All but bits and comparisons.
  Vreg arithmetic(Prim prim, Type type, Vreg a, Vreg b) {
    const auto commuting = [&](Encoder encode) { return compute(Opcode{encode, 0, true}, a, b); };
    switch (prim) {
      case Prim::add: return commuting(pick(binary<&A::vpaddb>, binary<&A::vpaddw>));
      case Prim::sub: return compute(pick(binary<&A::vpsubb>, binary<&A::vpsubw>), a, b);
      case Prim::mul: return commuting(binary<&A::vpmullw>);
      case Prim::mul_high: return commuting(binary<&A::vpmulhuw>);
      case Prim::min:
        return commuting(is_signed(type) ? pick(binary<&A::vpminsb>, binary<&A::vpminsw>)
                                         : pick(binary<&A::vpminub>, binary<&A::vpminuw>));
      case Prim::max:
        return commuting(is_signed(type) ? pick(binary<&A::vpmaxsb>, binary<&A::vpmaxsw>)
                                         : pick(binary<&A::vpmaxub>, binary<&A::vpmaxuw>));
      default: return shift_all(prim, type, a, b);
    }
  }

  Vreg widen_bytes(Vreg packed, DType format) {
    if (itemsize(format) == lane_bytes()) return packed;
    return compute(is_signed(format) ? widening<&A::vpmovsxbw> : widening<&A::vpmovzxbw>, packed);
  }

 private:
  // The instruction takes its count from the first 64 bits of a register.
  Vreg shift_all(Prim prim, Type type, Vreg x, Vreg counts) {
    const Encoder encode = prim == Prim::shl ? +[](Assembler& x, O o) { x.vpsllw(o.d, o.a, low_bytes(o.c, 16)); }
                           : is_signed(type) ? +[](Assembler& x, O o) { x.vpsraw(o.d, o.a, low_bytes(o.c, 16)); }
                                             : +[](Assembler& x, O o) { x.vpsrlw(o.d, o.a, low_bytes(o.c, 16)); };
    return compute(encode, x, no_vreg, apply(Prim::bit_and, Type::u32, counts, constant(0xff, true)));
  }
};

class NarrowAvx2Writer final : public NarrowWriter {
 public:
  using NarrowWriter::NarrowWriter;

  Vreg apply(Prim prim, Type type, Vreg a, Vreg b, Vreg /*c*/) override {
    switch (prim) {
      case Prim::bit_and: return compute(Opcode{binary<&A::vpand>, 0, true}, a, b);
      case Prim::bit_or: return compute(Opcode{binary<&A::vpor>, 0, true}, a, b);
      case Prim::bit_xor: return compute(Opcode{binary<&A::vpxor>, 0, true}, a, b);
      case Prim::eq: return equal(a, b);
      case Prim::ne: return inverted(equal(a, b));
      case Prim::le: return equal(arithmetic(Prim::min, type, a, b), a);
      case Prim::lt:
        if (!is_signed(type)) return inverted(equal(arithmetic(Prim::max, type, a, b), a));
        return compute(pick([](Assembler& x, O o) { x.vpcmpgtb(o.d, o.a, o.b); },
                            [](Assembler& x, O o) { x.vpcmpgtw(o.d, o.a, o.b); }),
                       b, a);
      default: return arithmetic(prim, type, a, b);
    }
  }

  Vreg choose(Vreg condition, const Arm& yes, const Arm& no, bool /*wide*/) override {
    if (no.bits == 0) return apply(Prim::bit_and, Type::u32, condition, yes.reg, no_vreg);
    if (yes.bits == 0) return compute(binary<&A::vpandn>, condition, no.reg);
    return compute([](Assembler& x, O o) { x.vpblendvb(o.d, o.a, o.b, o.c); }, no.reg, yes.reg, condition);
  }

  Vreg unpack(Vreg packed, DType format) override {
    const Vreg lanes = widen_bytes(packed, format);
    return format == DType::boolean ? inverted(equal(lanes, constant(0))) : lanes;
  }

  Vreg pack(Vreg lanes, DType format) override {
    if (format == DType::boolean) lanes = apply(Prim::bit_and, Type::u32, lanes, constant(0x01010101), no_vreg);
    if (itemsize(format) == lane_bytes()) return lanes;
    const Vreg halves = compute(pick_bytes, lanes, constant(0x0e0c0a0806040200, true));
    return compute([](Assembler& x, O o) { x.vpermq(o.d, o.a, 0x08); }, halves);
  }

  Vreg existing_lanes(int /*size*/, int /*part*/) override { return no_vreg; }

 private:
  Vreg equal(Vreg a, Vreg b) {
    const Encoder encode = pick([](Assembler& x, O o) { x.vpcmpeqb(o.d, o.a, o.b); },
                                [](Assembler& x, O o) { x.vpcmpeqw(o.d, o.a, o.b); });
    return compute(Opcode{encode, 0, true}, a, b);
  }

  Vreg inverted(Vreg mask) { return apply(Prim::bit_xor, Type::u32, mask, constant(0xffffffff), no_vreg); }
};

class NarrowAvx512Writer final : public NarrowWriter {
 public:
  using NarrowWriter::NarrowWriter;

  Vreg apply(Prim prim, Type type, Vreg a, Vreg b, Vreg /*c*/) override {
    if (prim >= Prim::eq && prim <= Prim::le) {
      const Encoder encode = is_signed(type) ? pick(into_mask<&A::vpcmpb>, into_mask<&A::vpcmpw>)
                                             : pick(into_mask<&A::vpcmpub>, into_mask<&A::vpcmpuw>);
      return compute(Opcode{encode, float_immediate(prim) & 7}, a, b, no_vreg, true);
    }
    const auto bitwise = [&](Encoder for_masks, Encoder for_vectors) {
      return type == Type::boolean ? make_mask(for_masks, a, b) : compute(Opcode{for_vectors, 0, true}, a, b);
    };
    switch (prim) {
      case Prim::bit_and: return bitwise(on_masks<&A::kandq>, binary<&A::vpandd>);
      case Prim::bit_or: return bitwise(on_masks<&A::korq>, binary<&A::vpord>);
      case Prim::bit_xor: return bitwise(on_masks<&A::kxorq>, binary<&A::vpxord>);
      default: return arithmetic(prim, type, a, b);
    }
  }

  Vreg choose(Vreg condition, const Arm& yes, const Arm& no, bool /*wide*/) override {
    return compute(pick(masked_blend<&A::vpblendmb>, masked_blend<&A::vpblendmw>), no.reg, yes.reg, condition);
  }

  Vreg unpack(Vreg packed, DType format) override {
    if (format != DType::boolean) return widen_bytes(packed, format);
    return make_mask([](Assembler& x, O o) { x.vptestmb(as_mask(o.d), o.a, o.a); }, packed);
  }

  Vreg pack(Vreg lanes, DType format) override {
    if (format == DType::boolean)
      return compute([](Assembler& x, O o) { x.vmovdqu8(o.d | as_mask(o.c) | T_z, o.a); }, constant(0x01010101),
                     no_vreg, lanes);
    return itemsize(format) == lane_bytes() ? lanes : compute(narrowing<&A::vpmovwb>, lanes);
  }

  Vreg existing_lanes(int /*size*/, int /*part*/) override {
    if (existing_ == no_vreg) existing_ = add({.form = Instruction::Form::existing}, true);
    return existing_;
  }

 private:
  Vreg existing_ = no_vreg;
};

}  // namespace

std::unique_ptr<Writer> make_narrow_writer(MachineCode& code, const Target& target) {
  if (target.isa == Isa::avx512) return std::make_unique<NarrowAvx512Writer>(code, target);
  return std::make_unique<NarrowAvx2Writer>(code, target);
}

}  // namespace fusible::detail::cpu::jit
