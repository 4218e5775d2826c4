// Shares a batch of matrix products out over the pool, as pieces that BLAS computes on one thread each.

#include "backend/cpu/launch.h"
#include "backend/cpu/loops/loops.h"
#include "core/interrupt.h"

namespace fusible::detail::cpu {
namespace {

constexpr std::int64_t longest_piece = 1 << 30;  // BLAS counts in int
constexpr std::int64_t small_result = 1 << 12;   // elements; such a product has work only along its inner axis
constexpr std::int64_t shortest_inner_piece = 1 << 13;
constexpr std::int64_t most_inner_pieces = 64;
constexpr std::int64_t longest_tiny_side = 4;
constexpr std::int64_t small_piece_rows = 1024;

// An axis, cut into pieces of `step`.
struct Cut {
  std::int64_t extent;
  std::int64_t step;

  std::int64_t pieces() const { return ceil_div(extent, step); }
  std::int64_t size(std::int64_t piece) const { return std::min(step, extent - piece * step); }
};

Cut cut(std::int64_t extent, std::int64_t pieces) {
  return {extent, std::min(round_up(ceil_div(extent, pieces), 16), longest_piece)};
}

// The elements from the start of a factor's buffer to one item of its batch.
std::int64_t offset_of_item(const Layout& layout, std::int64_t item) {
  return layout.offset + distance_to(layout.shape, layout.strides, layout.shape.size() - 2, item);
}

// Copies the lower triangle of a square to the upper one.
void mirror(const Grid& square, std::int64_t side, Isa isa) {
  if (side < 2) return;
  const std::int64_t half = side / 2;
  copy_grid(square.from(0, half), square.from(half, 0).transposed(), half, side - half, square.column_stride, isa);
  mirror(square, half, isa);
  mirror(square.from(half, half), side - half, isa);
}

std::int64_t longest_side(const MatrixProduct::Factor& factor) {
  return std::ranges::max(std::span(factor.layout.shape).last(2));
}

// Many rows times a tiny matrix count too, as when points are rotated. BLAS would mostly be packing them.
bool is_small(const MatrixProduct& product) {
  if (is_complex(product.dtype) || longest_side(product.right) > SmallProducts::longest) return false;
  return longest_side(product.left) <= SmallProducts::longest ||
         (longest_side(product.right) <= longest_tiny_side && product.right.layout.shape.back() > 1);
}

// With few rows BLAS spends most of its time packing the right factor: in `x.T @ x` for many points with few
// coordinates, and when a small batch meets a large matrix. Only AVX-512 wins the second. The CPU decides that, as
// it does BLAS's order of summing, so that the choice of back end changes no bit.
bool has_few_rows(const MatrixProduct& product) {
  constexpr std::int64_t shortest_inner = 256;
  constexpr std::int64_t smallest_large_factor = 1 << 20;
  const std::span left = std::span(product.left.layout.shape).last(2);
  const auto [m, k, n] = std::array{left[0], left[1], product.right.layout.shape.back()};
  if (is_complex(product.dtype) || m < 2 || n < 2 || k < shortest_inner || product.right.layout.strides.back() != 1)
    return false;
  return n <= 16 ? m <= std::min<std::int64_t>(16, 2 * n)
                 : m <= 8 && k * n >= smallest_large_factor && has_avx512();
}

double items_of(const MatrixProduct& product) {
  const Shape& left = product.left.layout.shape;
  return static_cast<double>(count(Shape(std::span(left).first(left.size() - 2))));
}

double small_cycles(const MatrixProduct& product) {
  return 2 * (static_cast<double>(count(product.left.layout.shape)) + 10 * items_of(product));
}

double blas_cycles(const MatrixProduct& product) {
  const auto columns = static_cast<double>(product.right.layout.shape.back());
  const auto bytes = static_cast<double>(count(product.left.layout.shape) * itemsize(product.dtype));
  return bytes * (columns + 8) / 64 + 200 * items_of(product);
}

class SmallLaunch final : public Launch {
 public:
  SmallLaunch(const MatrixProduct& product, Isa isa)
      : product_(product), multiply_(loops_for(isa).small_products[product.dtype == DType::float64 ? 1 : 0]) {
    const Shape& left = product.left.layout.shape;
    const std::size_t rank = left.size();
    items_ = count(left) / (left[rank - 2] * left[rank - 1]);
    rows_ = {left[rank - 2], small_piece_rows};
    run_length_ = rank > 2 && rows_.pieces() == 1 ? left[rank - 3] : 1;
    cycles = small_cycles(product);
  }

  void run(const Arguments& arguments) const override {
    const auto run_pieces = [&](int /*worker*/, std::int64_t begin, std::int64_t end) {
      while (begin < end && !Abandonable::is_abandoned()) {
        const std::int64_t items = std::min(end - begin, run_length_ - begin % run_length_);
        const std::int64_t item = begin / rows_.pieces();
        const std::int64_t piece = begin % rows_.pieces();
        const std::int64_t first_row = piece * rows_.step;
        Matrix left = matrix(arguments, product_.left, item);
        left.address += first_row * left.row_stride * itemsize(product_.dtype);
        left.rows = rows_.size(piece);
        const Matrix right = matrix(arguments, product_.right, item);
        const std::int64_t done = (item * rows_.extent + first_row) * right.columns * itemsize(product_.dtype);
        multiply_({items, left, right, step(product_.left), step(product_.right),
                   address_of(arguments.buffers[product_.result]) + done});
        begin += items;
      }
    };
    const std::int64_t pieces = items_ * rows_.pieces();
    cycles >= parallel_threshold ? parallel_for(pieces, run_pieces) : run_pieces(0, 0, pieces);
  }

 private:
  static std::int64_t step(const MatrixProduct::Factor& factor) {
    const Dims& strides = factor.layout.strides;
    return strides.size() > 2 ? strides[strides.size() - 3] : 0;
  }

  Matrix matrix(const Arguments& arguments, const MatrixProduct::Factor& factor, std::int64_t item) const {
    const Layout& layout = factor.layout;
    const std::size_t rows = layout.shape.size() - 2;
    return {address_of(arguments.buffers[factor.buffer]) + offset_of_item(layout, item) * itemsize(product_.dtype),
            layout.shape[rows], layout.shape.back(), layout.strides[rows], layout.strides.back()};
  }

  const MatrixProduct& product_;
  void (*multiply_)(const SmallProducts&);
  std::int64_t items_ = 0;
  Cut rows_{};
  std::int64_t run_length_ = 0;  // how many pieces are evenly spaced: whole items along the last batch axis
};

class MatmulLaunch final : public Launch {
 public:
  MatmulLaunch(const MatrixProduct& product, Isa isa, int threads)
      : product_(product),
        isa_(isa),
        has_few_rows_(has_few_rows(product)),
        batch_axes_(product.left.layout.shape.size() - 2),
        size_(itemsize(product.dtype)),
        sum_(find_fold(Reduction::sum, component(product.dtype), isa)) {
    const Shape& left = product.left.layout.shape;
    const std::int64_t m = left[batch_axes_];
    const std::int64_t k = left.back();
    const std::int64_t n = product.right.layout.shape.back();
    batch_ = count(left) / (m * k);
    cycles = blas_cycles(product);

    // The inner axis is cut by shapes alone, since that cut changes the order of the sum.
    const bool cuts_inner = batch_ * m * n <= small_result;
    inner_ = cut(k, cuts_inner ? std::clamp<std::int64_t>(k / shortest_inner_piece, 1, most_inner_pieces) : 1);
    std::int64_t row_pieces = 1;
    std::int64_t column_pieces = 1;
    while (cycles >= parallel_threshold && batch_ * inner_.pieces() * row_pieces * column_pieces < threads) {
      (m / row_pieces >= n / column_pieces ? row_pieces : column_pieces) += 1;
    }
    if (product.symmetric && row_pieces * column_pieces > 1) {  // only half of the pieces have work
      while (row_pieces * row_pieces < 2 * threads) row_pieces += 1;
      column_pieces = row_pieces;
    }
    rows_ = cut(m, row_pieces);
    columns_ = cut(n, column_pieces);
    if (inner_.pieces() > 1) shared_bytes = inner_.pieces() * result_bytes();
    blas_threads = cycles >= parallel_threshold ? threads : 1;
  }

  void run(const Arguments& arguments) const override {
    const BlasThreads serial(1);
    const Address result = address_of(arguments.buffers[product_.result]);
    const Address target = inner_.pieces() > 1 ? address_of(arguments.shared) : result;
    const auto run_pieces = [&](int /*worker*/, std::int64_t begin, std::int64_t end) {
      for (std::int64_t piece = begin; piece < end && !Abandonable::is_abandoned(); ++piece)
        run_piece(arguments, piece, target);
    };
    const std::int64_t pieces = inner_.pieces() * batch_ * rows_.pieces() * columns_.pieces();
    if (cycles >= parallel_threshold) {
      parallel_for(pieces, run_pieces, blas_threads);
    } else {
      run_pieces(0, 0, pieces);
    }
    if (target != result) {
      sum_.columns(result, target, result_bytes(), inner_.pieces(),
                   result_bytes() / itemsize(component(product_.dtype)), 0);
    }
  }

 private:
  std::int64_t result_bytes() const { return batch_ * rows_.extent * columns_.extent * size_; }

  Matrix part(const Arguments& arguments, const MatrixProduct::Factor& factor, std::int64_t item, const Cut& rows,
              std::int64_t row, const Cut& columns, std::int64_t column) const {
    const Layout& layout = factor.layout;
    const std::int64_t row_stride = layout.strides[batch_axes_];
    const std::int64_t column_stride = layout.strides.back();
    const std::int64_t offset =
        offset_of_item(layout, item) + row * rows.step * row_stride + column * columns.step * column_stride;
    return {address_of(arguments.buffers[factor.buffer]) + offset * size_, rows.size(row), columns.size(column),
            row_stride, column_stride};
  }

  void run_piece(const Arguments& arguments, std::int64_t piece, Address target) const {
    const auto next = [&](std::int64_t radix) { return std::exchange(piece, piece / radix) % radix; };
    const std::int64_t column = next(columns_.pieces());
    const std::int64_t row = next(rows_.pieces());
    const std::int64_t item = next(batch_);
    const std::int64_t inner = piece;
    const std::int64_t first_row = (inner * batch_ + item) * rows_.extent + row * rows_.step;
    const Matrix left = part(arguments, product_.left, item, rows_, row, inner_, inner);
    const Matrix result{target + (first_row * columns_.extent + column * columns_.step) * size_, rows_.size(row),
                        columns_.size(column), columns_.extent, 1};
    const Grid grid{result.address, result.row_stride * size_, size_};
    if (product_.symmetric && column >= row) {
      if (column > row) return;
      multiply_by_transpose(product_.dtype, left, result);
      return mirror(grid, result.rows, isa_);
    }
    const Matrix right = part(arguments, product_.right, item, inner_, inner, columns_, column);
    if (has_few_rows_) return loops_for(isa_).few_rows_product[size_ == 8 ? 1 : 0](left, right, result);
    multiply_matrices(product_.dtype, left, right, result);
    if (!product_.symmetric) return;
    const std::int64_t offset = (row - column) * rows_.step;
    copy_grid(grid.from(-offset, offset), grid.transposed(), result.columns, result.rows, size_, isa_);
  }

  const MatrixProduct& product_;
  Isa isa_;
  bool has_few_rows_;
  std::size_t batch_axes_;
  std::int64_t size_;
  Fold sum_;
  std::int64_t batch_ = 0;
  Cut rows_{};
  Cut columns_{};
  Cut inner_{};
};

}  // namespace

std::unique_ptr<Launch> prepare(const MatrixProduct& product, Isa isa, int threads) {
  if (is_small(product)) return std::make_unique<SmallLaunch>(product, isa);
  return std::make_unique<MatmulLaunch>(product, isa, std::min(threads, most_blas_threads()));
}

bool is_brief(const MatrixProduct& product) {
  return (is_small(product) ? small_cycles(product) : blas_cycles(product)) < parallel_threshold &&
         product.left.layout.shape.back() < 2 * shortest_inner_piece;
}

void multiply_briefly(const MatrixProduct& product, Buffers buffers, Isa isa) {
  const Arguments arguments{buffers, {}, nullptr};
  if (is_small(product)) return SmallLaunch(product, isa).run(arguments);
  check_blas_memory(1);
  MatmulLaunch(product, isa, 1).run(arguments);
}

}  // namespace fusible::detail::cpu
