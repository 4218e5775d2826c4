// Matrix products, for a device with no BLAS.

#include "backend/gpu/library/sources.h"
#include "backend/gpu/source/draft.h"
#include "kernel/builder.h"

namespace fusible::detail::gpu {
namespace {

constexpr std::int64_t product_side = 64;

constexpr std::string_view real_text = R"(
typedef $T Number;
INLINE Number with_product(Number total, Number x, Number y) { return fma$S(x, y, total); }
)";

constexpr std::string_view complex_text = R"(
typedef struct { $T re, im; } Number;
INLINE Number with_product(Number total, Number x, Number y) {
  total.re = fma$S(-x.im, y.im, fma$S(x.re, y.re, total.re));
  total.im = fma$S(x.im, y.re, fma$S(x.re, y.im, total.im));
  return total;
}
)";

// A block makes a square of the result, and each of its threads 4 by 4 elements that lie 16 apart. The factors pass
// through shared memory, $D terms at a time, and are read along whichever axis is contiguous.
constexpr std::string_view tiles_text = R"(
  BLOCK_ARRAY Number lefts[$D][65];
  BLOCK_ARRAY Number rights[$D][65];
  const int thread = THREAD, down = thread / 16, across = thread % 16;
  const Number zero = {0};
  Number totals[4][4] = {0};
  i64 first = 0;
  do {
#pragma unroll
    for (int turn = 0; turn < $D * 64 / block_threads; ++turn) {
      const int e = thread + turn * block_threads;
      const int i = left_step == 1 ? e / $D : e % 64, k = left_step == 1 ? e % $D : e / 64;
      const int j = right_step == 1 ? e / $D : e % 64, l = right_step == 1 ? e % $D : e / 64;
      lefts[k][i] = zero;
      rights[l][j] = zero;
      if (top + i < rows && first + k < inner) lefts[k][i] = left[in_left + (top + i) * row_step + (first + k) * left_step];
      if (edge + j < columns && first + l < inner) rights[l][j] = right[in_right + (edge + j) * column_step + (first + l) * right_step];
    }
    BARRIER;
#pragma unroll
    for (int k = 0; k < $D; ++k) {
#pragma unroll
      for (int u = 0; u < 4; ++u) {
#pragma unroll
        for (int v = 0; v < 4; ++v) totals[u][v] = with_product(totals[u][v], lefts[k][down + 16 * u], rights[k][across + 16 * v]);
      }
    }
    BARRIER;
    first += $D;
  } while (first < inner);
#pragma unroll
  for (int u = 0; u < 4; ++u) {
#pragma unroll
    for (int v = 0; v < 4; ++v) {
      const i64 row = top + down + 16 * u, column = edge + across + 16 * v;
      if (row < rows && column < columns) result[(item * rows + row) * columns + column] = totals[u][v];
    }
  }
)";

// A product as a loop nest, whose last axes are its rows, its columns and its terms.
struct Nest {
  explicit Nest(const MatrixProduct& product) {
    const Layout& x = product.left.layout;
    const Layout& y = product.right.layout;
    const std::size_t last = x.shape.size() - 1;
    for (std::size_t axis = 0; axis + 1 < last; ++axis) {
      if (x.shape[axis] > 1) add(x.shape[axis], x.strides[axis], y.strides[axis]);
    }
    add(x.shape[last - 1], x.strides[last - 1], 0);
    add(y.shape[last], 0, y.strides[last]);
    add(x.shape[last], x.strides[last], y.strides[last - 1]);
  }

  void add(std::int64_t extent, std::int64_t in_left, std::int64_t in_right) {
    extents.push_back(extent);
    left.push_back(in_left);
    right.push_back(in_right);
  }

  std::size_t batch_axes() const { return extents.size() - 3; }
  std::int64_t rows() const { return extents[batch_axes()]; }
  std::int64_t columns() const { return extents[batch_axes() + 1]; }
  std::int64_t tiles() const {
    return count(Shape(std::span(extents).first(batch_axes()))) * ceil_div(rows(), product_side) *
           ceil_div(columns(), product_side);
  }

  Shape extents;
  Dims left;
  Dims right;
};

Source in_tiles(const MatrixProduct& product, const Nest& nest, const Target& target) {
  const DType part = component(product.dtype);
  const std::int64_t size = itemsize(product.dtype);
  const std::size_t batch = nest.batch_axes();
  Draft draft(target);
  draft.define(
      filled(is_complex(product.dtype) ? complex_text : real_text,
             {{'T', memory_type(part)}, {'S', part == DType::float32 ? target.dialect->single_suffix : ""}}));
  draft.input("Number", "left", in_buffer(product.left.buffer, product.left.layout.offset * size));
  draft.input("Number", "right", in_buffer(product.right.buffer, product.right.layout.offset * size));
  draft.output("Number", "result", in_buffer(product.result));
  draft.number("rows", nest.rows());
  draft.number("columns", nest.columns());
  draft.number("inner", nest.extents.back());
  draft.number("row_step", nest.left[batch]);
  draft.number("column_step", nest.right[batch + 1]);
  draft.number("left_step", nest.left.back());
  draft.number("right_step", nest.right.back());
  draft.line("const i64 block = BLOCK, high = (rows + 63) / 64, wide = (columns + 63) / 64;");
  draft.line("const i64 edge = block % wide * 64, top = block / wide % high * 64, item = block / wide / high;");
  draft.line("i64 rest = item, in_left = 0, in_right = 0;");
  for (std::size_t axis = batch; axis-- > 0;) {
    const std::string extent = draft.argument("i64", {.value = nest.extents[axis]});
    draft.line("in_left += rest % {} * {};", extent, draft.argument("i64", {.value = nest.left[axis]}));
    draft.line("in_right += rest % {} * {};", extent, draft.argument("i64", {.value = nest.right[axis]}));
    draft.line("rest /= {};", extent);
  }
  draft.add(filled(tiles_text, {{'D', size > 8 ? "8" : "16"}}));
  return draft.finish(nest.tiles());
}

// Neighbouring threads take neighbouring terms, unless a wide factor is contiguous the other way.
Kernel as_reduction(const MatrixProduct& product, const Nest& nest) {
  const std::size_t batch = nest.batch_axes();
  const std::int64_t parts = is_complex(product.dtype) ? 2 : 1;
  const bool runs_across = (nest.columns() >= reduction_lanes / 2 && nest.right[batch + 1] == 1) ||
                           (nest.columns() == 1 && nest.rows() >= reduction_lanes / 2 && nest.left[batch] == 1);
  Pass pass{nest.extents, 1, nest.extents.back() >= reduction_lanes && !runs_across, {}, {}, {}};
  Builder builder;
  const auto stream = [&](std::int32_t buffer, std::int64_t offset, Dims strides, std::int64_t part) {
    for (std::int64_t& stride : strides) stride *= parts;
    pass.accesses.push_back({{Place::Kind::buffer, buffer}, offset * parts + part, strides, false, std::nullopt});
    return builder.add_stream(component(product.dtype));
  };
  std::vector<Value> x;
  std::vector<Value> y;
  for (std::int64_t part = 0; part < parts; ++part) {
    x.push_back(builder.load(stream(product.left.buffer, product.left.layout.offset, nest.left, part)));
    y.push_back(builder.load(stream(product.right.buffer, product.right.layout.offset, nest.right, part)));
  }
  Dims strides = dense(Shape(std::span(nest.extents).first(batch + 2))).strides;
  strides.push_back(0);
  for (std::int64_t part = 0; part < parts; ++part) {
    const Value term = parts == 1 ? x[0] * y[0] : part == 0 ? x[0] * y[0] - x[1] * y[1] : x[0] * y[1] + x[1] * y[0];
    builder.store(stream(product.result, 0, strides, part), term);
    pass.accesses.back().written = true;
    pass.accesses.back().reduction = Reduction::sum;
  }
  pass.body = builder.finish();
  return {1, {std::move(pass)}, {}};
}

}  // namespace

// A narrow result would leave most of a tile empty, and a few tiles of many terms most of the device idle.
Sources write_sources(const MatrixProduct& product, const Target& target) {
  constexpr std::int64_t many_terms = 1024;
  const Nest nest(product);
  const bool is_narrow = std::min(nest.rows(), nest.columns()) < product_side / 4 ||
                         std::max(nest.rows(), nest.columns()) < product_side / 2;
  const bool leaves_idle = nest.extents.back() > many_terms && 8 * nest.tiles() < target.multiprocessors;
  if (is_narrow || leaves_idle) return write_sources(as_reduction(product, nest), target);
  return {{in_tiles(product, nest, target)}};
}

}  // namespace fusible::detail::gpu
