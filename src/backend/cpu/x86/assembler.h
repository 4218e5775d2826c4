#pragma once

#include <xbyak/xbyak.h>

#include "backend/cpu/x86/machine.h"

namespace fusible::detail::cpu::x86 {

/// Xbyak, writing into ordinary memory.
class Assembler : public Xbyak::CodeGenerator {
 public:
  explicit Assembler(std::span<std::uint8_t> memory) : CodeGenerator(memory.size(), memory.data()) {}
};

/// The operands of a `compute` instruction: `d` is the result, and `a`, `b` and `c` are the sources in order.
struct Operands {
  Xbyak::Ymm d;
  Xbyak::Ymm a;
  const Xbyak::Operand& b;
  Xbyak::Ymm c;
  std::uint8_t immediate;
};

}  // namespace fusible::detail::cpu::x86
