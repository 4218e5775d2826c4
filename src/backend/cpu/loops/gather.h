#pragma once

#include <array>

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

/// Where each channel of an interleaved row goes, or zero for one that is not wanted. The first is wanted.
using Channels = std::array<Address, 4>;

/// Copies `count` elements of each channel to contiguous memory. The channels are `period` elements apart, from 2
/// to 4. It reads nothing past the last element that it copies. The portable back end does not have it.
void split_channels(const Channels& to, Address from, std::int64_t period, std::int64_t count, std::int64_t size,
                    Isa isa);

/// `copy_grid`, one element at a time.
void copy_elements(Grid to, Grid from, std::int64_t rows, std::int64_t columns, std::int64_t size);

}  // namespace fusible::detail::cpu
