#pragma once

#include "backend/cpu/isa.h"
#include "kernel/kernel.h"

// The positions of the least or greatest elements of rows in memory, in one pass. The first NaN wins, and then the
// first of equals.
namespace fusible::detail::cpu {

using FindExtreme = std::int64_t (*)(const void* elements, std::int64_t count);

/// Null for booleans, float16 and complex numbers.
FindExtreme extreme_finder(Reduction reduction, DType dtype, Isa isa);

/// Fills in one position for each row of `length` elements of `size` bytes.
void find_extremes(FindExtreme find, const std::byte* rows, std::int64_t length, std::int64_t size,
                   std::span<std::int64_t> positions);

}  // namespace fusible::detail::cpu
