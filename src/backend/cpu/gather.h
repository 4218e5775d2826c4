#pragma once

#include "backend/cpu/program.h"

// Moves strided elements to and from the contiguous rows that a Program takes.
namespace fusible::detail::cpu {

/// A grid of elements in memory. Strides are in bytes.
struct Grid {
  Address address;
  std::int64_t row_stride;
  std::int64_t column_stride;

  Grid transposed() const { return {address, column_stride, row_stride}; }
  Grid from(std::int64_t row, std::int64_t column) const {
    return {address + row * row_stride + column * column_stride, row_stride, column_stride};
  }
};

/// Copies `rows` by `columns` elements of `size` bytes. The grids must not overlap.
/// It may read the gaps between elements of `from` that are close together, and writes no gap.
void copy_grid(Grid to, Grid from, std::int64_t rows, std::int64_t columns, std::int64_t size, Isa isa);

/// The same, one element at a time.
void copy_elements(Grid to, Grid from, std::int64_t rows, std::int64_t columns, std::int64_t size);

}  // namespace fusible::detail::cpu
