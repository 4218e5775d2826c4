#include "backend/cpu/gather.h"

#include <cstring>

namespace fusible::detail::cpu {
namespace {

Grid transposed(const Grid& grid) { return {grid.address, grid.column_stride, grid.row_stride}; }

Grid from_element(const Grid& grid, std::int64_t row, std::int64_t column) {
  return {grid.address + row * grid.row_stride + column * grid.column_stride, grid.row_stride, grid.column_stride};
}

template <class T>
void copy_elements(Grid to, Grid from, std::int64_t rows, std::int64_t columns) {
  if (columns < 8 && rows > columns) return copy_elements<T>(transposed(to), transposed(from), columns, rows);
  for (std::int64_t row = 0; row < rows; ++row) {
    Address target = to.address + row * to.row_stride;
    Address source = from.address + row * from.row_stride;
    if (to.column_stride == sizeof(T) && from.column_stride == sizeof(T)) {
      std::memcpy(pointer_to(target), pointer_to(source), columns * sizeof(T));
      continue;
    }
#pragma GCC unroll 4
    for (std::int64_t column = 0; column < columns;
         ++column, target += to.column_stride, source += from.column_stride) {
      std::memcpy(pointer_to(target), pointer_to(source), sizeof(T));
    }
  }
}

// Transposes one square of as many rows as a vector has lanes, by swapping ever larger blocks.
template <class T>
FUSIBLE_TARGET_AVX2 inline void transpose_square(const Grid& to, const Grid& from) {
  constexpr int n = sizeof(Vector<T>) / sizeof(T);
  Vector<T> a[n];
  Vector<T> b[n];
  for (int i = 0; i < n; ++i) std::memcpy(&a[i], pointer_to(from.address + i * from.column_stride), sizeof a[i]);
  if constexpr (n == 8) {
    for (int i = 0; i < n; i += 2) {
      b[i] = __builtin_shufflevector(a[i], a[i + 1], 0, 8, 1, 9, 4, 12, 5, 13);
      b[i + 1] = __builtin_shufflevector(a[i], a[i + 1], 2, 10, 3, 11, 6, 14, 7, 15);
    }
    for (int i = 0; i < n / 2; ++i) {
      const int first = i / 2 * 4 + i % 2;
      a[2 * i] = __builtin_shufflevector(b[first], b[first + 2], 0, 1, 8, 9, 4, 5, 12, 13);
      a[2 * i + 1] = __builtin_shufflevector(b[first], b[first + 2], 2, 3, 10, 11, 6, 7, 14, 15);
    }
    for (int i = 0; i < n / 2; ++i) {
      b[i] = __builtin_shufflevector(a[i], a[i + 4], 0, 1, 2, 3, 8, 9, 10, 11);
      b[i + 4] = __builtin_shufflevector(a[i], a[i + 4], 4, 5, 6, 7, 12, 13, 14, 15);
    }
  } else {
    for (int i = 0; i < n; i += 2) {
      const Vector<T> even = __builtin_shufflevector(a[i], a[i + 1], 0, 4, 2, 6);
      a[i + 1] = __builtin_shufflevector(a[i], a[i + 1], 1, 5, 3, 7);
      a[i] = even;
    }
    for (int i = 0; i < n / 2; ++i) {
      b[i] = __builtin_shufflevector(a[i], a[i + 2], 0, 1, 4, 5);
      b[i + 2] = __builtin_shufflevector(a[i], a[i + 2], 2, 3, 6, 7);
    }
  }
  for (int i = 0; i < n; ++i) std::memcpy(pointer_to(to.address + i * to.row_stride), &b[i], sizeof b[i]);
}

// `to` is contiguous along its rows, and `from` along its columns.
template <class T>
FUSIBLE_TARGET_AVX2 void transpose(Grid to, Grid from, std::int64_t rows, std::int64_t columns) {
  constexpr std::int64_t n = sizeof(Vector<T>) / sizeof(T);
  const std::int64_t whole_rows = rows / n * n;
  const std::int64_t whole_columns = columns / n * n;
  for (std::int64_t column = 0; column < whole_columns; column += n) {
    for (std::int64_t row = 0; row < whole_rows; row += n) {
      transpose_square<T>(from_element(to, row, column), from_element(from, row, column));
    }
  }
  if (whole_rows < rows) {
    copy_elements<T>(from_element(to, whole_rows, 0), from_element(from, whole_rows, 0), rows - whole_rows,
                     columns);
  }
  if (whole_columns < columns) {
    copy_elements<T>(from_element(to, 0, whole_columns), from_element(from, 0, whole_columns), whole_rows,
                     columns - whole_columns);
  }
}

template <class T>
void copy_words(const Grid& to, const Grid& from, std::int64_t rows, std::int64_t columns, Isa isa) {
  if (isa != Isa::portable && to.column_stride == sizeof(T) && from.row_stride == sizeof(T)) {
    transpose<T>(to, from, rows, columns);
  } else if (isa != Isa::portable && to.row_stride == sizeof(T) && from.column_stride == sizeof(T)) {
    transpose<T>(transposed(to), transposed(from), columns, rows);
  } else {
    copy_elements<T>(to, from, rows, columns);
  }
}

template <class T>
void write_positions_as(const Grid& to, const Grid& from, std::int64_t rows, std::int64_t columns) {
  const auto step = static_cast<T>(from.column_stride);
  for (std::int64_t row = 0; row < rows; ++row) {
    T* target = pointer_to<T>(to.address + row * to.row_stride);
    auto position = static_cast<T>(from.address + row * from.row_stride);
    for (std::int64_t column = 0; column < columns; ++column, position += step) target[column] = position;
  }
}

}  // namespace

void copy_grid(Grid to, Grid from, std::int64_t rows, std::int64_t columns, std::int64_t size, Isa isa) {
  switch (size) {
    case 1: return copy_elements<std::uint8_t>(to, from, rows, columns);
    case 2: return copy_elements<std::uint16_t>(to, from, rows, columns);
    case 4: return copy_words<float>(to, from, rows, columns, isa);
    default: return copy_words<double>(to, from, rows, columns, isa);
  }
}

void write_positions(Grid to, Grid from, std::int64_t rows, std::int64_t columns, std::int64_t size) {
  (size == 4 ? write_positions_as<std::uint32_t> : write_positions_as<std::uint64_t>)(to, from, rows, columns);
}

}  // namespace fusible::detail::cpu
