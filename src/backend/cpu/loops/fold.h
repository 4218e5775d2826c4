#pragma once

#include "backend/cpu/program.h"
#include "kernel/kernel.h"

namespace fusible::detail::cpu {

/// The steps of the reduction order in kernel.h, for one reduction and format. They read values that a Program
/// has just left in the cache. Strides are in bytes, and each read prefetches what lies `ahead` bytes further on.
struct Fold {
  /// Folds `count` rows of `width` elements into one, in blocks and then as a tree. `to` may be the first row.
  void (*columns)(Address to, Address from, std::int64_t stride, std::int64_t count, std::int64_t width,
                  std::int64_t ahead);

  /// Folds each of `rows` runs of `length` elements in the same way, into `reduction_lanes` lanes.
  void (*into_lanes)(Address to, Address from, std::int64_t stride, std::int64_t rows, std::int64_t length,
                     std::int64_t ahead);

  /// Combines the lanes of `count` successive blocks as a tree. It overwrites them.
  void (*blocks)(Address to, Address from, std::int64_t count);

  /// Folds the lanes of each of `rows` results into one element. `to` may be `from`.
  void (*across_lanes)(Address to, Address from, std::int64_t rows);
};

/// Sums and products take float32, float64 and 64-bit integers; the others take int32 as well.
Fold find_fold(Reduction reduction, DType format, Isa isa);

/// A Fold for the extremes of booleans or of integers of 8 or 16 bits, whose order cannot matter. It has only
/// `columns` and `into_lanes`, which read that format and write int32.
Fold find_narrow_fold(Reduction reduction, DType format, Isa isa);

}  // namespace fusible::detail::cpu
