#pragma once

#include "backend/cpu/jit/machine.h"

// The instructions that AVX2 and AVX-512 spell alike.
namespace fusible::detail::cpu::jit {

struct Opcode {
  Encoder encode = nullptr;
  std::int32_t immediate = 0;
  bool commutes = false;
  bool reversed = false;  ///< whether it takes the primitive's operands in the other order
};

/// The one instruction for legal arithmetic on operands of `type`, apart from bits, comparisons and rounding.
Opcode arithmetic_opcode(Prim prim, Type type);

/// The immediate of a comparison of floats, or of an instruction that rounds them.
std::int32_t float_immediate(Prim prim);

/// The form of a shift whose count is the immediate.
Encoder shift_by_immediate(Prim prim, Type type);

/// Converts a register's worth. Where the widths differ, the narrow values fill the low half of theirs.
Encoder conversion(Type from, Type to);

/// Widens the packed elements of a format that is narrower than 32 bits.
Encoder unpacking(DType format);

/// Within each 128-bit lane, the first or second of every two elements of a, and then of b.
Encoder alternate_elements(int size, int which);

/// Within each 128-bit lane, the elements of the first or second half of a and of b, in turn.
Encoder interleaving(int size, int half);

extern const Encoder high_half;    ///< the high half of a, as the low half
extern const Encoder join_halves;  ///< the low halves of a and of c
extern const Encoder first_quad;   ///< the first 64-bit word of a, in every lane
extern const Encoder pick_words;   ///< the 32-bit words of b that a picks
extern const Encoder pick_bytes;   ///< within each 128-bit lane, the bytes of a that b picks
extern const Encoder pack_half;    ///< a, rounded to float16

}  // namespace fusible::detail::cpu::jit
