#pragma once

#include "backend/cpu/loops/loops.h"

namespace fusible::detail::cpu {

/// `Loops::small_products` for one type. Each sum runs from left to right, at any width.
template <class Simd, class T>
void small_products(const SmallProducts& batch) {
  using V = Vector<T, Simd::bytes>;
  constexpr std::int64_t size = sizeof(T);
  constexpr std::int64_t width = Simd::bytes / size;
  const auto [items, left, right, left_step, right_step, result] = batch;
  V strip[SmallProducts::longest];
  for (std::int64_t item = 0; item < items; ++item) {
    const T* a = pointer_to<T>(left.address) + item * left_step;
    for (std::int64_t column = 0; column < right.columns; column += width) {
      const std::int64_t columns = std::min(width, right.columns - column);
      const T* b = pointer_to<T>(right.address) + item * right_step + column * right.column_stride;
      for (std::int64_t k = 0; k < right.rows; ++k, b += right.row_stride) {
        if (right.column_stride == 1 || columns == 1) {
          strip[k] = Simd::template load_first<V>(address_of(b), columns * size);
        } else {
          strip[k] = V{};
          for (std::int64_t i = 0; i < columns; ++i) strip[k][i] = b[i * right.column_stride];
        }
      }
      for (std::int64_t row = 0; row < left.rows; ++row) {
        V total{};
        for (std::int64_t k = 0; k < right.rows; ++k)
          total += a[row * left.row_stride + k * left.column_stride] * strip[k];
        Simd::store_first(result + ((item * left.rows + row) * right.columns + column) * size, total,
                          columns * size);
      }
    }
  }
}

}  // namespace fusible::detail::cpu
