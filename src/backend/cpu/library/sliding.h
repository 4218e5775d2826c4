#pragma once

#include "backend/cpu/isa.h"
#include "fusible/dtype.h"

namespace fusible::detail::cpu {

/// results[i] = line[i] * taps[0] + line[i + 1] * taps[1] + ..., for float32 or float64 and finite taps. The line
/// is a signal between zeros, and goes on for `slack` elements more than the sums need.
struct SlidingSums {
  static constexpr std::int64_t slack = 128;

  DType dtype;
  const void* line;
  std::int64_t zeros_before;
  std::int64_t signal_count;
  const void* taps;
  std::int64_t tap_count;
  void* results;
  std::int64_t count;
};

/// The workers must have been reserved.
void run(const SlidingSums& job, Isa isa);

}  // namespace fusible::detail::cpu
