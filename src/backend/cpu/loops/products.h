// Included by loops.cpp, once for each instruction set.
namespace fusible::detail::cpu::HWY_NAMESPACE {

/// `Loops::small_products` for one type. Each sum runs from left to right, at any width.
template <class T>
void small_products(const SmallProducts& batch) {
  using V = Vector<T, vector_bytes>;
  constexpr std::int64_t size = sizeof(T);
  constexpr std::int64_t width = vector_bytes / size;
  const auto [items, left, right, left_step, right_step, result] = batch;
  V strip[SmallProducts::longest];
  for (std::int64_t item = 0; item < items; ++item) {
    const T* a = pointer_to<T>(left.address) + item * left_step;
    for (std::int64_t column = 0; column < right.columns; column += width) {
      const std::int64_t columns = std::min(width, right.columns - column);
      const T* b = pointer_to<T>(right.address) + item * right_step + column * right.column_stride;
      for (std::int64_t k = 0; k < right.rows; ++k, b += right.row_stride) {
        if (right.column_stride == 1 || columns == 1) {
          strip[k] = load_first<V>(address_of(b), columns * size);
        } else {
          strip[k] = V{};
          for (std::int64_t i = 0; i < columns; ++i) strip[k][i] = b[i * right.column_stride];
        }
      }
      for (std::int64_t row = 0; row < left.rows; ++row) {
        V total{};
        for (std::int64_t k = 0; k < right.rows; ++k)
          total += a[row * left.row_stride + k * left.column_stride] * strip[k];
        store_first(result + ((item * left.rows + row) * right.columns + column) * size, total, columns * size);
      }
    }
  }
}

/// `Loops::few_rows_product` for one type. Each sum runs from left to right within a block, then over the blocks of
/// a group, and then over the groups.
template <class T>
struct FewRowsProduct {
  using V = Vector<T, vector_bytes>;
  static constexpr std::int64_t size = sizeof(T);
  static constexpr std::int64_t width = vector_bytes / size;
  static constexpr std::int64_t block = 32;
  static constexpr std::int64_t group = 64 * block;
  static constexpr std::int64_t most_totals = (32 << 10) / vector_bytes;  // one for each row of each strip
  static constexpr std::int64_t ahead = 2 * block;  // rows of the right factor between a prefetch and its use

  // Adds one block to `Rows` rows of one strip, which is a vector wide.
  template <int Rows>
  static void add_block(const Matrix& left, const T* a, const Matrix& right, const T* b, std::int64_t bytes,
                        std::int64_t length, V* totals) {
    V sums[Rows] = {};
    const std::int64_t down = left.row_stride;
    for (std::int64_t k = 0; k < length; ++k, a += left.column_stride, b += right.row_stride) {
      __builtin_prefetch(pointer_to(address_of(a) + ahead * left.column_stride * size));
      __builtin_prefetch(pointer_to(address_of(b) + ahead * right.row_stride * size), 0, 2);
      const V strip = load_first<V>(address_of(b), bytes);
#pragma GCC unroll 8
      for (int row = 0; row < Rows; ++row) sums[row] += a[row * down] * strip;
    }
#pragma GCC unroll 8
    for (int row = 0; row < Rows; ++row) totals[row] += sums[row];
  }

  // Adds the group that starts at `first` to these columns of the result.
  static void add_group(const Matrix& left, const Matrix& right, const Matrix& result, std::int64_t first,
                        std::int64_t first_column, std::int64_t columns) {
    static constexpr std::array adders{add_block<1>, add_block<2>, add_block<3>, add_block<4>,
                                       add_block<5>, add_block<6>, add_block<7>, add_block<8>};
    const auto bytes_from = [&](std::int64_t column) { return std::min(width, columns - column) * size; };
    V totals[most_totals];
    std::fill_n(totals, ceil_div(columns, width) * left.rows, V{});
    for (std::int64_t k = first; k < std::min(first + group, right.rows); k += block) {
      for (std::int64_t column = 0; column < columns; column += width) {
        const T* b = pointer_to<T>(right.address) + k * right.row_stride + first_column + column;
        for (std::int64_t row = 0; row < left.rows; row += std::ssize(adders)) {
          const T* a = pointer_to<T>(left.address) + row * left.row_stride + k * left.column_stride;
          adders[std::min(left.rows - row, std::ssize(adders)) - 1](left, a, right, b, bytes_from(column),
                                                                    std::min(block, right.rows - k),
                                                                    &totals[column / width * left.rows + row]);
        }
      }
    }
    for (std::int64_t row = 0; row < left.rows; ++row) {
      for (std::int64_t column = 0; column < columns; column += width) {
        const Address to = result.address + (row * result.row_stride + first_column + column) * size;
        const V before = first > 0 ? load_first<V>(to, bytes_from(column)) : V{};
        store_first(to, before + totals[column / width * left.rows + row], bytes_from(column));
      }
    }
  }

  static void run(const Matrix& left, const Matrix& right, const Matrix& result) {
    const std::int64_t step = most_totals / std::max<std::int64_t>(left.rows, 8) * width;
    for (std::int64_t column = 0; column < right.columns; column += step) {
      for (std::int64_t k = 0; k < right.rows; k += group)
        add_group(left, right, result, k, column, std::min(step, right.columns - column));
    }
  }
};

}  // namespace fusible::detail::cpu::HWY_NAMESPACE
