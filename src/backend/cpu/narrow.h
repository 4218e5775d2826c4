#pragma once

#include "kernel/body.h"

// A body of narrow integers and booleans can run in lanes of 8 or 16 bits. Each lane then holds the low bits of its
// value, which is enough for sums and products. A comparison or a right shift also needs the value to fit.
namespace fusible::detail::cpu {

/// The bytes in the narrowest lanes that give a body's results: 1, 2, or 4 for the usual ones.
int lane_bytes(const Body& body);

/// The body for lanes of 1 or 2 bytes, which it must allow. Its i32 and u32 stand for signed and unsigned lanes,
/// and a constant is repeated to fill 32 bits. Only lanes of 2 bytes multiply and shift, by counts that are the
/// same in all.
Body narrowed(const Body& body, int bytes);

}  // namespace fusible::detail::cpu
