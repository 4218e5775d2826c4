#pragma once

#include "backend/cpu/jit/writer.h"
#include "backend/cpu/x86/opcodes.h"

namespace fusible::detail::cpu::jit {

/// What AVX2 and AVX-512 do alike. Most of the rest concerns booleans.
class X86Writer : public Writer {
 public:
  using Writer::compute;
  using Writer::Writer;

  Vreg compute(const Opcode& opcode, Vreg a, Vreg b, Vreg c = no_vreg, bool is_mask = false) {
    if (opcode.reversed || (opcode.commutes && is_in_memory(a))) std::swap(a, b);
    return add({.sources = {a, b, c}, .encode = opcode.encode, .immediate = opcode.immediate}, is_mask);
  }

  Parts convert(const Parts& x, Type from, Type to) override {
    const Encoder encode = conversion(from, to);
    return each_part(is_wide(to), [&](int part) {
      if (is_wide(from) == is_wide(to)) return compute(encode, x.regs[part]);
      if (is_wide(to)) return compute(encode, part == 0 ? x.regs[0] : compute(high_half, x.regs[0]));
      const Vreg first = compute(encode, x.regs[0]);
      return compute(join_halves, first, no_vreg, compute(encode, x.regs[1]));
    });
  }

  Vreg shift(Prim prim, Type type, Vreg x, std::uint64_t count) override {
    return compute(shift_by_immediate(prim, type), x, no_vreg, no_vreg, static_cast<std::int32_t>(count));
  }

  Vreg strays(const Parts& indices) override {
    const Vreg first = compute(first_quad, indices.regs[0]);
    const Parts gaps = each_part(true, [&](int part) {
      const Vreg start = apply(Prim::sub, Type::u64, indices.regs[part], lane_numbers(true, part));
      return apply(Prim::bit_xor, Type::u64, start, first);
    });
    return apply(Prim::bit_or, Type::u64, gaps.regs[0], gaps.regs[1]);
  }

  Vreg split_pairs(Vreg low, Vreg high, int size, int which) override {
    return move_quads(compute(alternate_elements(size, which), low, high), true);
  }

  std::array<Vreg, 2> join_pairs(Vreg firsts, Vreg seconds, int size) override {
    const Vreg a = move_quads(firsts, false);
    const Vreg b = move_quads(seconds, false);
    return {compute(interleaving(size, 0), a, b), compute(interleaving(size, 1), a, b)};
  }

  // With three bytes to an element, each 128-bit lane first gets the twelve that it needs.
  Vreg unpack_spaced(Vreg packed, DType format, int spacing) override {
    const auto unused = static_cast<std::uint64_t>(32 - 8 * itemsize(format));
    Vreg words = spacing == 2 ? unpack(packed, DType::uint16) : packed;
    if (spacing == 3) {
      words = compute(pick_words, pattern([](int i) { return i / 4 * 3 + i % 4; }), words);
      words = compute(pick_bytes, words, pattern([](int i) { return 0x80808000 + i % 4 * 3; }));
    }
    if (is_signed(format)) return shift(Prim::shr, Type::i32, shift(Prim::shl, Type::i32, words, unused), unused);
    return spacing == 3 ? words : apply(Prim::bit_and, Type::u32, words, constant(0xffffffff >> unused));
  }

 protected:
  Vreg make_mask(Encoder encode, Vreg a, Vreg c = no_vreg) {
    return add({.sources = {a, no_vreg, c}, .encode = encode}, true);
  }

 private:
  // Shuffles within 128-bit lanes leave the 64-bit words of two registers in turn. This sorts them, or the reverse.
  Vreg move_quads(Vreg x, bool sorts) {
    const int half = lanes() / 4;
    const auto source = [&](int quad) {
      return sorts ? quad % half * 2 + quad / half : quad % 2 * half + quad / 2;
    };
    return compute(pick_words, pattern([&](int i) { return 2 * source(i / 2) + i % 2; }), x);
  }
};

}  // namespace fusible::detail::cpu::jit
