#pragma once

#include "kernel/kernel.h"

namespace fusible::detail::cpu {

/// Running sums, products or extremes along the middle axis of C-ordered arrays of shape (outer, length, inner),
/// none of which is zero. Each total comes from the one before, so no bit depends on vectors or threads.
struct RunningTotals {
  DType dtype;  ///< of 32 bits or more
  void* to;     ///< may be `from`
  const void* from;
  const void* factors = nullptr;  ///< if a sum has these, each multiplies the total that its term is added to
  std::int64_t outer;
  std::int64_t length;
  std::int64_t inner;
  Reduction reduction = Reduction::sum;  ///< an extreme is of real numbers, and a NaN stays
  bool reverse = false;
  bool only_last = false;  ///< whether `to` has the shape (outer, inner), and gets just the final totals
};

/// The workers must have been reserved.
void run(const RunningTotals& job);

}  // namespace fusible::detail::cpu
