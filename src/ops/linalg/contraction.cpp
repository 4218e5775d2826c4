#include "ops/linalg/contraction.h"

#include <numeric>

#include "fusible/matmul.h"
#include "ops/linalg/matrices.h"
#include "runtime/cell.h"

namespace fusible {

using namespace detail;

namespace {

constexpr double smallest_blas_product = 64;  // multiplications; below this, a call for each of a batch costs more

Dims among(const Dims& labels, const Labels& set) {
  Dims found;
  for (const std::int64_t label : labels) {
    if (set[label]) found.push_back(label);
  }
  return found;
}

Dims chained(std::initializer_list<Dims> lists) {
  Dims all;
  for (const Dims& list : lists) std::ranges::copy(list, std::back_inserter(all));
  return all;
}

Shape extents(const Term& term, const Dims& labels) {
  Shape shape;
  for (const std::int64_t label : labels)
    shape.push_back(term.array.shape()[std::ranges::find(term.labels, label) - term.labels.begin()]);
  return shape;
}

// The extent of these axes as one, where that can be written down.
std::int64_t merged(const Shape& shape) {
  return shape.size() == 1 ? shape[0] : is_fixed(shape) ? count(shape) : unknown_extent;
}

Array with_shape(const Array& x, const Shape& shape) { return x.shape() == shape ? x : reshape(x, shape); }

void check_paired(std::string_view function, const Array& a, std::size_t a_axis, const Array& b,
                  std::size_t b_axis) {
  if (pair_up(a.shape()[a_axis], b.shape()[b_axis])) return;
  fail<ValueError>("{}: shapes {} and {} do not align: {} != {}", function, describe(a.shape()),
                   describe(b.shape()), describe_extent(a.shape()[a_axis]), describe_extent(b.shape()[b_axis]));
}

}  // namespace

Labels detail::set_of(const Dims& labels) {
  Labels set;
  for (const std::int64_t label : labels) set.set(label);
  return set;
}

DType detail::summing_dtype(DType dtype) { return is_half(dtype) ? DType::float32 : dtype; }

Array detail::arranged(const Term& term, const Dims& labels) {
  Dims order;
  std::vector<Index> index;
  for (const std::int64_t label : labels) {
    const auto* found = std::ranges::find(term.labels, label);
    if (found != term.labels.end()) order.push_back(found - term.labels.begin());
    index.push_back(found != term.labels.end() ? Index(Slice{}) : Index(newaxis));
  }
  const Array x = std::ranges::is_sorted(order) ? term.array : permute_dims(term.array, order);
  return order.size() == labels.size() ? x : x[index];
}

Term detail::summed(const Term& term, const Labels& kept) {
  Dims axes;
  for (std::int64_t axis = 0; axis < std::ssize(term.labels); ++axis) {
    if (!kept[term.labels[axis]]) axes.push_back(axis);
  }
  return axes.empty() ? term : Term{sum(term.array, axes, false, term.array.dtype()), among(term.labels, kept)};
}

Term detail::contracted(const Term& first, const Term& second, const Labels& kept) {
  const Labels shared = set_of(first.labels) & set_of(second.labels);
  const Term a = summed(first, kept | shared);
  const Term b = summed(second, kept | shared);
  const Dims batch = among(a.labels, shared & kept);
  const Dims inner = among(a.labels, shared & ~kept);
  const Dims left = among(a.labels, ~shared);
  const Dims right = among(b.labels, ~shared);
  const Dims labels = chained({batch, left, right});

  const Shape sides{merged(extents(a, left)), merged(extents(a, inner)), merged(extents(b, right))};
  const Shape shape = chained({extents(a, batch), extents(a, left), extents(b, right)});
  const auto [m, k, n] = std::tuple(sides[0], sides[1], sides[2]);
  const bool is_tiny = !batch.empty() && is_fixed(sides) && static_cast<double>(m) * k * n <= smallest_blas_product;
  const bool can_merge = !has_unknown(sides) && !has_unknown(shape) && !has_unknown(b.array.shape());
  // Without an axis of its own on either side there is nothing to reuse, and the sum fuses with what it reads.
  if (k != 1 && (m != 1 || n != 1) && !is_tiny && can_merge) {
    const Array x = with_shape(arranged(a, chained({batch, left, inner})), chained({extents(a, batch), {m, k}}));
    const Array y = with_shape(arranged(b, chained({batch, inner, right})), chained({extents(b, batch), {k, n}}));
    return {with_shape(matmul(x, y), shape), labels};
  }
  const Dims all = chained({labels, inner});
  return summed({arranged(a, all) * arranged(b, all), all}, kept);
}

Array vecdot(const Array& a, const Array& b, std::int64_t axis) {
  check_paired("vecdot", a, normalize_axis("vecdot", axis, a.shape()), b,
               normalize_axis("vecdot", axis, b.shape()));
  const DType dtype = promote_types(a.dtype(), b.dtype());
  const auto last = [&](const Array& x) {
    return in_dtype(axis == -1 ? x : moveaxis(x, axis, -1), summing_dtype(dtype));
  };
  const Array x = last(a);
  const Array y = last(b);
  if (!try_broadcast(x.shape(), y.shape()))
    fail<ValueError>("vecdot: shapes {} and {} could not be broadcast together", describe(a.shape()),
                     describe(b.shape()));
  return in_dtype(sum(conjugate(x) * y, -1, false, x.dtype()), dtype);
}

Array tensordot(const Array& a, const Array& b, const Dims& a_axes, const Dims& b_axes) {
  if (a_axes.size() != b_axes.size())
    fail<ValueError>("tensordot: axes {} and {} differ in number", describe(a_axes), describe(b_axes));
  axis_mask("tensordot", a_axes, a.shape());
  axis_mask("tensordot", b_axes, b.shape());
  if (const std::size_t rank = a.ndim() + b.ndim() - 2 * a_axes.size(); rank > max_rank)
    fail<ValueError>("tensordot: the result would have {} axes, and the limit is {}", rank, max_rank);
  const DType dtype = promote_types(a.dtype(), b.dtype());
  Term left{in_dtype(a, summing_dtype(dtype)), a.shape()};
  Term right{in_dtype(b, summing_dtype(dtype)), b.shape()};
  std::iota(left.labels.begin(), left.labels.end(), 0);
  std::iota(right.labels.begin(), right.labels.end(), a.ndim());
  for (std::size_t i = 0; i < a_axes.size(); ++i) {
    const std::size_t from = normalize_axis("tensordot", a_axes[i], a.shape());
    const std::size_t to = normalize_axis("tensordot", b_axes[i], b.shape());
    check_paired("tensordot", a, from, b, to);
    right.labels[to] = left.labels[from];
  }
  return in_dtype(contracted(left, right, set_of(left.labels) ^ set_of(right.labels)).array, dtype);
}

Array tensordot(const Array& a, const Array& b, std::int64_t axes) {
  if (axes < 0 || std::cmp_greater(axes, std::min(a.ndim(), b.ndim()))) {
    fail<ValueError>("tensordot: cannot sum over {} axes of shapes {} and {}", axes, describe(a.shape()),
                     describe(b.shape()));
  }
  Dims last;
  Dims first;
  for (std::int64_t axis = 0; axis < axes; ++axis) {
    last.push_back(axis - axes);
    first.push_back(axis);
  }
  return tensordot(a, b, last, first);
}

}  // namespace fusible
