#pragma once

#include <aarch64/macro-assembler-aarch64.h>

#include "backend/cpu/jit/machine.h"

namespace fusible::detail::cpu::jit {

namespace a64 = vixl::aarch64;

/// VIXL, writing into ordinary memory. It uses x16 and x17 for offsets and numbers that fit in no instruction.
class Assembler : public a64::MacroAssembler {
 public:
  explicit Assembler(std::span<std::uint8_t> memory) : MacroAssembler(memory.data(), memory.size()) {}

  /// Emits nothing if the registers are the same.
  void copy(const a64::VRegister& to, const a64::VRegister& from) {
    if (!to.Aliases(from)) Mov(to.V16B(), from.V16B());
  }
};

/// The operands of a `compute` instruction: `d` is the result, and `a`, `b` and `c` are the sources in order.
/// Each is a whole register, in lanes of the instruction's `bytes`.
struct Operands {
  a64::VRegister d;
  a64::VRegister a;
  a64::VRegister b;
  a64::VRegister c;
  int immediate;
};

/// A whole register, in lanes of this many bytes.
inline a64::VRegister in_lanes(int number, int bytes) { return a64::VRegister(number, 128, 16 / bytes); }

/// A register in lanes of half the size: all of them, or those of its low half.
inline a64::VRegister halved(const a64::VRegister& reg, int bits = 128) {
  return a64::VRegister(static_cast<int>(reg.GetCode()), bits, reg.GetLanes() * bits / 64);
}

inline a64::VRegister low_halved(const a64::VRegister& reg) { return halved(reg, 64); }

// Encoders for the common shapes of instruction. Where widths differ, the lanes are those of the wider side.

using Unary = void (a64::MacroAssembler::*)(const a64::VRegister&, const a64::VRegister&);
using Binary = void (a64::MacroAssembler::*)(const a64::VRegister&, const a64::VRegister&, const a64::VRegister&);
using WithNumber = void (a64::MacroAssembler::*)(const a64::VRegister&, const a64::VRegister&, int);

template <Unary Mnemonic>
void unary(Assembler& x, const Operands& o) {
  (x.*Mnemonic)(o.d, o.a);
}

template <Binary Mnemonic>
void binary(Assembler& x, const Operands& o) {
  (x.*Mnemonic)(o.d, o.a, o.b);
}

template <WithNumber Mnemonic>
void with_immediate(Assembler& x, const Operands& o) {
  (x.*Mnemonic)(o.d, o.a, o.immediate);
}

/// From the low half of a.
template <Unary Mnemonic>
void widening_low(Assembler& x, const Operands& o) {
  (x.*Mnemonic)(o.d, low_halved(o.a));
}

template <Unary Mnemonic>
void widening_high(Assembler& x, const Operands& o) {
  (x.*Mnemonic)(o.d, halved(o.a));
}

/// Into the low half of d.
template <Unary Mnemonic>
void narrowing(Assembler& x, const Operands& o) {
  (x.*Mnemonic)(low_halved(o.d), o.a);
}

}  // namespace fusible::detail::cpu::jit
