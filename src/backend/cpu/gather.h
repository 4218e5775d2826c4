#pragma once

#include "backend/cpu/program.h"

// Moves strided elements to and from the contiguous rows that a Program takes.
namespace fusible::detail::cpu {

/// A grid of elements in memory. Strides are in bytes.
struct Grid {
  Address address;
  std::int64_t row_stride;
  std::int64_t column_stride;
};

/// Copies `rows` by `columns` elements of `size` bytes. The grids must not overlap.
void copy_grid(Grid to, Grid from, std::int64_t rows, std::int64_t columns, std::int64_t size, Isa isa);

/// Writes each element's "address" in `from` as an integer of `size` bytes. The rows of `to` are contiguous.
void write_positions(Grid to, Grid from, std::int64_t rows, std::int64_t columns, std::int64_t size);

}  // namespace fusible::detail::cpu
