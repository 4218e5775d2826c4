#pragma once

#include <xbyak/xbyak.h>

#include "backend/cpu/jit/machine.h"

namespace fusible::detail::cpu::jit {

/// Xbyak, writing into ordinary memory.
class Assembler : public Xbyak::CodeGenerator {
 public:
  explicit Assembler(std::span<std::uint8_t> memory) : CodeGenerator(memory.size(), memory.data()) {}
};

/// The operands of a `compute` instruction: `d` is the result, and `a`, `b` and `c` are the sources in order.
/// Each has the target's full width. One that stands for a mask register has that register's number.
struct Operands {
  Xbyak::Ymm d;
  Xbyak::Ymm a;
  const Xbyak::Operand& b;
  Xbyak::Ymm c;
  std::uint8_t immediate;
};

inline Xbyak::Opmask as_mask(const Xbyak::Ymm& reg) { return Xbyak::Opmask(reg.getIdx()); }

/// The smallest part of a register that holds this many bytes.
inline Xbyak::Xmm low_bytes(const Xbyak::Ymm& reg, int bytes) {
  if (bytes <= 16) return Xbyak::Xmm(reg.getIdx());
  return Xbyak::Xmm(reg.getIdx(), bytes == 32 ? Xbyak::Operand::YMM : Xbyak::Operand::ZMM, 8 * bytes);
}

inline Xbyak::Xmm low_half(const Xbyak::Ymm& reg) { return low_bytes(reg, static_cast<int>(reg.getBit()) / 16); }

// Encoders for the common shapes of instruction.

template <auto Mnemonic>
void unary(Assembler& x, const Operands& o) {
  (x.*Mnemonic)(o.d, o.a);
}

template <auto Mnemonic>
void unary_with_immediate(Assembler& x, const Operands& o) {
  (x.*Mnemonic)(o.d, o.a, o.immediate);
}

template <auto Mnemonic>
void binary(Assembler& x, const Operands& o) {
  (x.*Mnemonic)(o.d, o.a, o.b);
}

template <auto Mnemonic>
void widening(Assembler& x, const Operands& o) {
  (x.*Mnemonic)(o.d, low_half(o.a));
}

template <auto Mnemonic>
void from_xmm(Assembler& x, const Operands& o) {
  (x.*Mnemonic)(o.d, low_bytes(o.a, 16));
}

template <auto Mnemonic>
void narrowing(Assembler& x, const Operands& o) {
  (x.*Mnemonic)(low_half(o.d), o.a);
}

// Those that need mask registers.

template <auto Mnemonic>
void on_masks(Assembler& x, const Operands& o) {
  (x.*Mnemonic)(as_mask(o.d), as_mask(o.a), as_mask(o.c));
}

using Comparison = void (Xbyak::CodeGenerator::*)(const Xbyak::Opmask&, const Xbyak::Xmm&, const Xbyak::Operand&,
                                                  std::uint8_t);

template <Comparison Mnemonic>
void into_mask(Assembler& x, const Operands& o) {
  (x.*Mnemonic)(as_mask(o.d), o.a, o.b, o.immediate);
}

// c ? b : a
template <auto Mnemonic>
void masked_blend(Assembler& x, const Operands& o) {
  (x.*Mnemonic)(o.d | as_mask(o.c), o.a, o.b);
}

}  // namespace fusible::detail::cpu::jit
