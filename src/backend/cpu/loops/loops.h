#pragma once

// Everything that the other headers in this folder use is included here, before a file turns on its target.
#include <algorithm>
#include <array>
#include <bit>
#include <cstdlib>
#include <cstring>
#include <limits>
#include <utility>

#include "backend/cpu/fold.h"
#include "backend/cpu/gather.h"
#include "backend/cpu/library.h"
#include "core/fail.h"

// The vector loops that the C++ compiler builds. One source is compiled for each back end, so the order of
// operations is the same in all. It takes a class `Simd` with these static members:
//   bytes                            the width of a vector
//   load_first<V>(address, bytes)    a vector's first 32-bit words, then zeros, touching nothing further
//   store_first(address, v, bytes)   the reverse
//   any(v)                           whether any bit is set
//   trailing_zeros(v)                for each unsigned lane; for zero, any count below the width
namespace fusible::detail::cpu {

struct Loops {
  using Run = decltype(Routine::run);

  Fold (*fold)(Reduction reduction, DType format);
  void (*copy)(Grid to, Grid from, std::int64_t rows, std::int64_t columns, std::int64_t size);

  // Routines on whole vectors, which the portable back end lacks. Each is for 32 and then 64 bits.
  std::array<Run, 2> unary_real{};
  std::array<Run, 2> binary_real{};
  std::array<Run, 2> gcd{};
  std::array<Run, 2> integer_pow{};
};

const Loops& loops_for(Isa isa);

extern const Loops avx2_loops;
extern const Loops avx512_loops;

}  // namespace fusible::detail::cpu
