// Views that add, drop, move, reverse or broadcast axes.

#include "dispatch/op.h"
#include "dispatch/transform.h"
#include "ops/view/slabs.h"

namespace fusible {

using namespace detail;

namespace {

// Indexes `rank` axes, with `part` for those in the mask. The result is a view even when it has no axes.
Array index_axes(const Array& x, std::size_t rank, std::uint32_t mask, const Index& part) {
  std::vector<Index> index;
  index.reserve(rank + 1);
  for (std::size_t axis = 0; axis < rank; ++axis) index.push_back((mask >> axis & 1U) != 0 ? part : Slice{});
  index.emplace_back(ellipsis);
  return x[index];
}

Shape common_shape(std::string_view function, const std::vector<Shape>& shapes) {
  Shape result;
  for (const Shape& shape : shapes) {
    check_spec(function, {shape, DType::boolean});
    std::optional<Shape> wider = try_broadcast(result, shape);
    if (!wider) {
      const auto other = std::ranges::find_if(shapes, [&](const Shape& s) { return !try_broadcast(s, shape); });
      fail<ValueError>("{}: shapes {} and {} could not be broadcast together", function,
                       describe(other != shapes.end() ? *other : result), describe(shape));
    }
    result = *std::move(wider);
  }
  check_spec(function, {result, DType::boolean});
  return result;
}

Dims distinct_axes(std::string_view function, const Axes& axes, const Shape& shape) {
  axis_mask(function, axes.list(), shape);
  Dims list;
  for (std::size_t i = 0; i < (axes.list() ? axes.list()->size() : shape.size()); ++i)
    list.push_back(static_cast<std::int64_t>(axes.list() ? normalize_axis(function, (*axes.list())[i], shape) : i));
  return list;
}

// Where a diagonal of the last two axes lies.
struct Diagonal {
  Diagonal(const Shape& shape, std::int64_t offset) {
    const std::int64_t rows = shape[shape.size() - 2];
    length = std::max<std::int64_t>(
        0, offset < 0 ? std::min(rows + offset, shape.back()) : std::min(rows, shape.back() - offset));
    if (length > 0) (offset < 0 ? first_row : first_column) = std::abs(offset);
  }

  std::int64_t length;
  std::int64_t first_row = 0;
  std::int64_t first_column = 0;
};

Shape with_last_two_as(const Shape& shape, std::int64_t extent) {
  Shape result(std::span{shape}.first(shape.size() - 1));
  result.back() = extent;
  return result;
}

Array strided_diagonal(const Array& x, std::int64_t offset) {
  const Diagonal line(x.shape(), offset);
  const Layout& layout = Handle::layout(x);
  const std::int64_t down = layout.strides[x.ndim() - 2];
  const std::int64_t right = layout.strides.back();
  return Handle::view(x,
                      {with_last_two_as(x.shape(), line.length), with_last_two_as(layout.strides, down + right),
                       layout.offset + line.first_row * down + line.first_column * right},
                      false);
}

// Transforms know only the views that are ops. Where the reshape is a copy, it fuses away.
Array sliced_diagonal(const Array& x, std::int64_t offset) {
  const Dims& strides = Handle::layout(x).strides;
  if (std::abs(strides[x.ndim() - 2]) < std::abs(strides.back()))
    return sliced_diagonal(matrix_transpose(x), -offset);
  const Diagonal line(x.shape(), offset);
  const std::int64_t columns = x.shape().back();
  const std::int64_t start = line.first_row * columns + line.first_column;
  const Array flat = reshape(x, with_last_two_as(x.shape(), x.shape()[x.ndim() - 2] * columns));
  const Array elements = flat[{ellipsis, Slice{start, start + line.length * (columns + 1), columns + 1}}];
  return broadcast_to(elements, elements.shape());  // which makes it read-only
}

// Slicing leaves the rows that meet the diagonal, however many there turn out to be, and each gives one element.
Array gathered_diagonal(const Array& x, std::int64_t offset) {
  const std::int64_t rows = x.shape()[x.ndim() - 2];
  const std::int64_t columns = x.shape().back();
  if (columns < 0 && rows >= 0) return gathered_diagonal(matrix_transpose(x), -offset);
  if (columns < 0 && (rows != columns || !is_symbol(rows))) {
    fail<TypeError>("diagonal: cannot tell which side of a traced {} is shorter; give both one name, or fix one",
                    to_string(x.spec()));
  }
  Array corner = x;
  if (offset > 0) corner = x[{ellipsis, Slice{offset}}];
  if (offset < 0) corner = x[{ellipsis, Slice{-offset}, Slice{}}];
  if (columns >= 0 || offset > 0)
    corner = corner[{ellipsis, Slice{0, columns >= 0 ? corner.shape().back() : -offset}, Slice{}}];
  return take_along_axis(corner, coordinates(corner, -2), -1, Bounds::clamp)[{ellipsis, 0}];
}

}  // namespace

Shape broadcast_shapes(const std::vector<Shape>& shapes) { return common_shape("broadcast_shapes", shapes); }

std::vector<Array> broadcast_arrays(const std::vector<Array>& arrays) {
  auto shapes = each_of(arrays, [&](const Array& x) { return x.shape(); });
  const Shape shape = common_shape("broadcast_arrays", shapes);
  std::vector<Array> results = arrays;
  if (!has_unknown(shape)) {
    for (Array& x : results) {
      if (x.shape() != shape) x = broadcast_to(x, shape);
    }
    return results;
  }
  Array model = zeros({}, DType::boolean);
  for (const Array& x : arrays) model = model | full_like(x, false, DType::boolean);
  for (Array& x : results) x = full_like(model, x, x.dtype());
  return results;
}

Array expand_dims(const Array& x, const Axes& axis) {
  if (!axis.list()) fail<TypeError>("expand_dims: the positions of the new axes must be given");
  const Dims& axes = *axis.list();
  const Shape wider = Shape::filled(x.ndim() + axes.size(), 1);
  check_shape("expand_dims", wider, x.dtype());
  std::uint32_t mask = 0;
  for (const std::int64_t position : axes) {
    if (position < -std::ssize(wider) || position >= std::ssize(wider))
      fail<AxisError>("expand_dims: axis {} is out of bounds for a result with {} axes", position, wider.size());
    const std::uint32_t bit = 1U << normalize_axis("expand_dims", position, wider);
    if ((mask & bit) != 0) fail<ValueError>("expand_dims: axes {} repeat an axis", describe(axes));
    mask |= bit;
  }
  return index_axes(x, wider.size(), mask, newaxis);
}

Array squeeze(const Array& x, const Axes& axis) {
  std::uint32_t mask = axis_mask("squeeze", axis.list(), x.shape());
  for (std::size_t i = 0; i < x.ndim(); ++i) {
    if ((mask >> i & 1U) == 0 || x.shape()[i] == 1) continue;
    if (x.shape()[i] < 0)
      fail<TypeError>("squeeze: cannot tell whether axis {} of a traced {} has extent 1", i, to_string(x.spec()));
    if (axis.list())
      fail<ValueError>("squeeze: axis {} of shape {} does not have extent 1", i, describe(x.shape()));
    mask &= ~(1U << i);
  }
  return index_axes(x, x.ndim(), mask, 0);
}

Array flip(const Array& x, const Axes& axis) {
  return index_axes(x, x.ndim(), axis_mask("flip", axis.list(), x.shape()), Slice{.step = -1});
}

Array moveaxis(const Array& x, const Axes& source, const Axes& destination) {
  const Dims from = distinct_axes("moveaxis", source, x.shape());
  const Dims to = distinct_axes("moveaxis", destination, x.shape());
  if (from.size() != to.size())
    fail<ValueError>("moveaxis: there are {} axes to move and {} destinations", from.size(), to.size());
  Dims order = Dims::filled(x.ndim(), -1);
  for (std::size_t i = 0; i < from.size(); ++i) order[to[i]] = from[i];
  for (std::int64_t axis = 0; axis < std::ssize(order); ++axis) {
    if (std::ranges::count(from, axis) == 0) *std::ranges::find(order, -1) = axis;
  }
  return permute_dims(x, order);
}

std::vector<Array> unstack(const Array& x, std::int64_t axis) {
  const std::size_t along = normalize_axis("unstack", axis, x.shape());
  const std::int64_t extent = x.shape()[along];
  if (extent < 0) {
    fail<TypeError>("unstack: the extent of axis {} of a traced {} is not a number; loop with scan", axis,
                    to_string(x.spec()));
  }
  std::vector<Array> parts;
  if (static_cast<std::size_t>(extent) > parts.max_size())
    fail<MemoryError>("unstack: there is no memory for {} arrays", extent);
  parts.reserve(extent);
  for (std::int64_t i = 0; i < extent; ++i) parts.push_back(x.ndim() == 1 ? x[i] : index_along(x, along, i));
  return parts;
}

Array diagonal(const Array& x, std::int64_t offset, std::int64_t axis1, std::int64_t axis2) {
  if (x.ndim() < 2) fail<ValueError>("diagonal: an array of shape {} has fewer than 2 axes", describe(x.shape()));
  const Array matrices = moveaxis(x, distinct_axes("diagonal", {axis1, axis2}, x.shape()), {-2, -1});
  offset = std::max(offset, -std::numeric_limits<std::int64_t>::max());  // so that it can be negated
  if (!x.is_traced() && innermost_transform() == nullptr) return strided_diagonal(matrices, offset);
  const bool has_fixed_sides = matrices.shape()[x.ndim() - 2] >= 0 && matrices.shape().back() >= 0;
  return has_fixed_sides && !has_unknown(x.shape()) ? sliced_diagonal(matrices, offset)
                                                    : gathered_diagonal(matrices, offset);
}

}  // namespace fusible
