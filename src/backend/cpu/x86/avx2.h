#pragma once

#include "backend/cpu/x86/machine.h"

// The AVX2 instruction for each primitive, and for moving values between widths.
namespace fusible::detail::cpu::x86 {

struct Opcode {
  Encoder encode = nullptr;
  std::int32_t immediate = 0;
  bool commutes = false;
  bool reversed = false;  ///< whether it takes the primitive's operands in the other order
};

/// The one instruction for a legal primitive on operands of `type`. Conversions and selects are not among them.
Opcode opcode_for(Prim prim, Type type);

/// The form of a shift whose count is the immediate.
Encoder shift_by_immediate(Prim prim, Type type);

/// Converts the low half of a register of 32-bit values to 64-bit ones.
Encoder widening(Type from, Type to);

/// Converts a register of float64 to 32-bit values in the low half of one.
Encoder narrowing(Type to);

/// Converts between i32 and f32.
Encoder same_width_conversion(Type to);

/// Widens the packed elements of a format that is narrower than 32 bits.
Encoder unpacking(DType format);

extern const Encoder blend;          ///< c ? b : a, where c is a mask
extern const Encoder and_not;        ///< ~a & b
extern const Encoder high_half;      ///< the high half of a, as the low half
extern const Encoder join_halves;    ///< the low halves of a and of c
extern const Encoder even_words;     ///< the even 32-bit words of a and b, interleaved by 128-bit lane
extern const Encoder shuffle_bytes;  ///< the bytes of a that b picks, within each 128-bit lane
extern const Encoder pick_words;     ///< the 32-bit words of b that a picks
extern const Encoder pick_quads;     ///< the 64-bit words of a that the immediate picks
extern const Encoder pack_half;      ///< a, rounded to float16

}  // namespace fusible::detail::cpu::x86
