// Which matrix products the host computes itself, and in which order it sums them.
#include "kernel/kernel.h"

namespace fusible::detail {
namespace {

constexpr double fewest_terms = 1 << 15;  // in all; BLAS starts sooner
constexpr std::int64_t shortest_large =
    1024;                               // with no side shorter, BLAS is at the CPU's peak and all else is small
constexpr std::int64_t narrowest = 16;  // fewer columns would leave lanes empty
constexpr std::int64_t narrowest_for_few = 64;  // or with few rows, would have to be packed first
constexpr std::int64_t shortest_laned = 32;

// A small result has work for many threads only along its inner axis.
constexpr std::int64_t shortest_group = 4096;
constexpr std::int64_t most_groups = 64;
constexpr std::int64_t most_partial_sums = 1 << 18;

TiledProduct::Factor as_factor(const MatrixProduct::Factor& factor, bool is_left) {
  const auto& [shape, strides, offset] = factor.layout;
  const std::size_t items = shape.size() - 2;
  const auto side = [&](std::size_t axis) { return Layout{{shape[axis]}, {shape[axis] > 1 ? strides[axis] : 1}}; };
  return {{Place::Kind::buffer, factor.buffer},
          DType::float32,
          offset,
          with_fewest_axes({Shape(std::span(shape).first(items)), Dims(std::span(strides).first(items))}),
          side(items + (is_left ? 0 : 1)),
          side(items + (is_left ? 1 : 0))};
}

}  // namespace

// A matrix times a vector is that vector times the transpose, and the results lie alike.
std::optional<TiledProduct> in_tiles(const MatrixProduct& given) {
  const auto size = static_cast<double>(count(given.left.layout.shape));
  if (given.dtype != DType::float32 || given.symmetric ||
      size * static_cast<double>(given.right.layout.shape.back()) < fewest_terms)
    return std::nullopt;
  TiledProduct product{
      as_factor(given.left, true), as_factor(given.right, false), {Place::Kind::buffer, given.result}, false, 0};
  if (product.columns() == 1) std::swap(product.left, product.right);
  const auto [m, k, n] = std::array{product.item_rows(), product.terms(), product.columns()};
  const bool has_few_rows = m <= TiledProduct::most_laned_rows;
  product.laned = has_few_rows && product.right.outer.strides[0] != 1;
  if (std::min({m, k, n}) >= shortest_large || n < narrowest) return std::nullopt;
  if (product.laned ? k < shortest_laned : has_few_rows && n < narrowest_for_few && product.items() == 1)
    return std::nullopt;
  const std::int64_t groups = std::min({k / shortest_group, most_partial_sums / (product.rows() * n), most_groups});
  product.group = round_up(ceil_div(k, std::max<std::int64_t>(groups, 1)), TiledProduct::block);
  return product;
}

}  // namespace fusible::detail
