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

/// `Loops::long_product` for one type. Each sum runs from left to right in blocks, which are added in order.
template <class Simd, class T>
struct LongProduct {
  using V = Vector<T, Simd::bytes>;
  static constexpr std::int64_t size = sizeof(T);
  static constexpr std::int64_t width = Simd::bytes / size;
  static constexpr std::int64_t block = 128;
  static constexpr std::int64_t ahead = 64;  // rows of the right factor that lie between a prefetch and its use

  // Adds one block to `Rows` rows of one vector's columns.
  template <int Rows>
  static void add_block(const Matrix& left, const T* a, const Matrix& right, const T* b, std::int64_t bytes,
                        std::int64_t length, V* totals) {
    V sums[Rows] = {};
    const std::int64_t down = left.row_stride;
    for (std::int64_t k = 0; k < length; ++k, a += left.column_stride, b += right.row_stride) {
      __builtin_prefetch(pointer_to(address_of(a) + ahead * left.column_stride * size));
      __builtin_prefetch(pointer_to(address_of(b) + ahead * right.row_stride * size));
      const V strip = Simd::template load_first<V>(address_of(b), bytes);
#pragma GCC unroll 8
      for (int row = 0; row < Rows; ++row) sums[row] += a[row * down] * strip;
    }
#pragma GCC unroll 8
    for (int row = 0; row < Rows; ++row) totals[row] += sums[row];
  }

  static void run(const Matrix& left, const Matrix& right, const Matrix& result) {
    static constexpr std::array adders{add_block<1>, add_block<2>, add_block<3>, add_block<4>,
                                       add_block<5>, add_block<6>, add_block<7>, add_block<8>};
    V totals[ceil_div(widest_long_product, width)][widest_long_product] = {};
    for (std::int64_t k = 0; k < right.rows; k += block) {
      for (std::int64_t column = 0; column < right.columns; column += width) {
        const T* b = pointer_to<T>(right.address) + k * right.row_stride + column;
        for (std::int64_t row = 0; row < left.rows; row += std::ssize(adders)) {
          const T* a = pointer_to<T>(left.address) + row * left.row_stride + k * left.column_stride;
          adders[std::min(left.rows - row, std::ssize(adders)) - 1](
              left, a, right, b, std::min(width, right.columns - column) * size, std::min(block, right.rows - k),
              &totals[column / width][row]);
        }
      }
    }
    for (std::int64_t row = 0; row < left.rows; ++row) {
      for (std::int64_t column = 0; column < right.columns; column += width) {
        Simd::store_first(result.address + (row * result.row_stride + column) * size, totals[column / width][row],
                          std::min(width, right.columns - column) * size);
      }
    }
  }
};

}  // namespace fusible::detail::cpu
