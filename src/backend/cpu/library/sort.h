#pragma once

#include "backend/cpu/isa.h"
#include "fusible/dtype.h"

// Stable sorts of the rows of a C-ordered matrix. The workers must have been reserved.
namespace fusible::detail::cpu {

struct Rows {
  DType dtype;  ///< of 32 bits or more
  const void* data;
  std::int64_t count;
  std::int64_t length;
  /// A sort need only put these ranks in their places, with nothing greater before them and nothing less after.
  std::int64_t first_rank = 0;
  std::int64_t end_rank = length;
  Isa isa = Isa::portable;  ///< whose loops find those ranks
};

/// The rough cycles that each element takes.
inline constexpr std::int64_t sort_cycles = 10;

void sort_rows(const Rows& rows, bool descending, void* to);
void argsort_rows(const Rows& rows, bool descending, std::int64_t* to);

}  // namespace fusible::detail::cpu
