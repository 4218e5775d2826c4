// New arrays from the elements of others. Slices, broadcasts and `concat` are tried before a gather, which reads
// one element at a time and needs its source stored.
#include "fusible/manipulation.h"

#include "dispatch/op.h"
#include "dispatch/transform.h"
#include "ops/view/slabs.h"

namespace fusible {

using namespace detail;

namespace {

// An array with no elements that has the dtype and the device of `x`.
Array empty_beside(const Array& x, const Shape& shape) { return full(shape, any(x), x.dtype()); }

Array rolled(const Array& x, std::int64_t shift, std::size_t axis) {
  const std::int64_t extent = x.shape()[axis];
  if (extent < 0) {
    const Array length = extent_of(x, static_cast<std::int64_t>(axis));
    const Array sources = (positions_along(x, axis) - shift % length) % length;
    return take(x, sources, static_cast<std::int64_t>(axis), Bounds::clamp);
  }
  if (extent == 0 || shift % extent == 0) return copy(x);
  const std::int64_t cut = -(shift % extent);
  return concat({index_along(x, axis, Slice{cut}), index_along(x, axis, Slice{0, cut})},
                static_cast<std::int64_t>(axis));
}

// Which comes first along an axis: the copies of one element, or one copy of every element.
enum class Copies : std::uint8_t { of_each, of_all };

Array repeated_by_gather(const Array& x, std::size_t axis, std::int64_t times, Copies copies) {
  const Array positions = positions_along(x, axis);
  const Array table = copies == Copies::of_each ? expand_dims(positions, 1) + zeros({times}, DType::int64)
                                                : positions + zeros({times, 1}, DType::int64);
  return take(x, flattened(table), static_cast<std::int64_t>(axis), Bounds::clamp);
}

// An axis gets a neighbour, along which it is broadcast, and the two are merged.
Array repeated(std::string_view function, const Array& x, const Dims& times, Copies copies) {
  Shape shape = x.shape();
  for (std::size_t axis = 0; axis < x.ndim(); ++axis) {
    if (times[axis] < 0) fail<ValueError>("{}: the count {} is negative", function, times[axis]);
    if (shape[axis] >= 0 && __builtin_mul_overflow(shape[axis], times[axis], &shape[axis]))
      fail<ValueError>("{}: {} copies of shape {} overflow 64 bits", function, times[axis], describe(x.shape()));
  }
  check_spec(function, {shape, x.dtype()});
  if (is_fixed(shape) && count(shape) == 0) return empty_beside(x, shape);

  Shape spread;
  Dims added;
  Dims left_over;  // the axes whose product cannot be written down, or for whose neighbour there is no room
  for (std::size_t axis = 0; axis < x.ndim(); ++axis) {
    const std::int64_t extent = x.shape()[axis];
    if (times[axis] == 1 || extent < 0 || has_unknown(shape) || x.ndim() + added.size() == max_rank) {
      if (times[axis] != 1) left_over.push_back(static_cast<std::int64_t>(axis));
      spread.push_back(shape[axis] = extent);
      continue;
    }
    added.push_back(std::ssize(spread) + (copies == Copies::of_each ? 1 : 0));
    spread.push_back(copies == Copies::of_each ? extent : times[axis]);
    spread.push_back(copies == Copies::of_each ? times[axis] : extent);
  }
  if (added.empty() && left_over.empty()) return copy(x);
  Array result = added.empty() ? x : reshape(full(spread, expand_dims(x, added)), shape);
  for (const std::int64_t axis : left_over) result = repeated_by_gather(result, axis, times[axis], copies);
  return result;
}

std::vector<std::int64_t> read_counts(const Array& counts) {
  if (counts.ndim() > 1) fail<ValueError>("repeat: counts of shape {} are not a vector", describe(counts.shape()));
  if (is_inexact(counts.dtype()) && counts.shape() != Shape{0})
    fail<TypeError>("repeat: counts must be integers, not {}", name(counts.dtype()));
  const std::optional<Array> known = known_value(counts);
  if (!known) {
    fail<TypeError>(
        "repeat: the result's shape depends on the counts, and a traced {} has no value yet under trace, compile "
        "or vmap; pass a number, or counts that are not traced",
        to_string(counts.spec()));
  }
  const TransformScope none(nullptr);
  std::vector<std::int64_t> values = astype(*known, DType::int64).to_vector<std::int64_t>();
  if (const auto bad = std::ranges::find_if(values, [](std::int64_t n) { return n < 0; }); bad != values.end()) {
    if (is_unsigned(counts.dtype())) fail<ValueError>("repeat: a count overflows 64 bits");
    fail<ValueError>("repeat: the count {} is negative", *bad);
  }
  return values;
}

// How far right of the main diagonal each element lies, in a type no wider than it needs.
Array diagonal_numbers(std::string_view function, const Array& x) {
  if (x.ndim() < 2)
    fail<ValueError>("{}: an array of shape {} has fewer than 2 axes", function, describe(x.shape()));
  const auto is_short = [](std::int64_t extent) { return extent >= 0 && extent <= INT32_MAX; };
  const DType dtype = is_short(x.shape()[x.ndim() - 2]) && is_short(x.shape().back()) ? DType::int32 : DType::int64;
  return astype(coordinates(x, -1), dtype) - astype(coordinates(x, -2), dtype);
}

}  // namespace

Array stack(const std::vector<Array>& arrays, std::int64_t axis) {
  if (arrays.empty()) fail<ValueError>("stack: it needs at least one array");
  const Shape& shape = arrays[0].shape();
  if (axis < -std::ssize(shape) - 1 || axis > std::ssize(shape))
    fail<AxisError>("stack: axis {} is out of bounds for a result with {} axes", axis, shape.size() + 1);
  std::vector<Array> layers;
  layers.reserve(arrays.size());
  check_spec("stack", {prepended(std::ssize(arrays), shape), arrays[0].dtype()});
  for (const Array& x : arrays) {
    if (!may_equal(x.shape(), shape))
      fail<ValueError>("stack: shapes {} and {} differ", describe(shape), describe(x.shape()));
    layers.push_back(expand_dims(x, axis));
  }
  return concat(layers, axis);
}

Array roll(const Array& x, const Dims& shift, const Axes& axis) {
  if (!axis.list()) {
    if (x.ndim() == 1) return roll(x, shift, 0);
    if (has_unknown(x.shape()))
      fail<TypeError>("roll: a traced {} has an extent with no name, so it needs an axis", to_string(x.spec()));
    return reshape(roll(flattened(x), shift, 0), x.shape());
  }
  const Dims& axes = *axis.list();
  if (shift.size() != axes.size() && shift.size() != 1 && axes.size() != 1)
    fail<ValueError>("roll: there are {} shifts for {} axes", shift.size(), axes.size());
  for (const std::int64_t along : axes) normalize_axis("roll", along, x.shape());
  const std::size_t moves = shift.size() == 1 ? axes.size() : shift.size();
  Array result = moves == 0 ? copy(x) : x;
  for (std::size_t i = 0; i < moves; ++i)
    result = rolled(result, shift[i % shift.size()], normalize_axis("roll", axes[i % axes.size()], x.shape()));
  return result;
}

Array repeat(const Array& x, std::int64_t count, std::optional<std::int64_t> axis) {
  if (!axis) return x.ndim() == 0 ? repeat(flattened(x), count, 0) : flattened(repeat(x, count, -1));
  Dims times = Dims::filled(x.ndim(), 1);
  times[normalize_axis("repeat", *axis, x.shape())] = count;
  return repeated("repeat", x, times, Copies::of_each);
}

Array repeat(const Array& x, const Array& counts, std::optional<std::int64_t> axis) {
  const std::vector<std::int64_t> times = read_counts(counts);
  if (times.size() == 1) return repeat(x, times[0], axis);
  const Array source = axis ? x : flattened(x);
  Shape shape = source.shape();
  std::int64_t& extent = shape[normalize_axis("repeat", axis.value_or(0), shape)];
  if (extent < 0)
    fail<TypeError>("repeat: a count for each element needs a fixed extent, unlike {}", to_string(x.spec()));
  if (extent != std::ssize(times))
    fail<ValueError>("repeat: there are {} counts for {} elements of shape {}", times.size(), extent,
                     describe(x.shape()));
  extent = 0;
  for (const std::int64_t n : times) {
    if (__builtin_add_overflow(extent, n, &extent)) fail<ValueError>("repeat: the counts' sum overflows 64 bits");
  }
  check_spec("repeat", {shape, x.dtype()});
  if (is_fixed(shape) && count(shape) == 0) return empty_beside(x, shape);
  check_shape("repeat", {extent}, DType::int64);
  std::vector<std::int64_t> sources;
  sources.reserve(extent);
  for (std::int64_t i = 0; i < std::ssize(times); ++i) sources.insert(sources.end(), times[i], i);
  return take(source, asarray(sources), axis.value_or(0), Bounds::clamp);
}

Array tile(const Array& x, const Dims& repetitions) {
  check_shape("tile", Shape::filled(repetitions.size(), 1), x.dtype());
  Array source = x;
  while (source.ndim() < repetitions.size()) source = expand_dims(source, 0);
  Dims times = repetitions;
  while (times.size() < x.ndim()) times = prepended(1, times);
  return repeated("tile", source, times, Copies::of_all);
}

std::vector<Array> meshgrid(const std::vector<Array>& arrays, GridOrder order) {
  check_shape("meshgrid", Shape::filled(arrays.size(), 1), DType::boolean);
  std::vector<Array> lines;
  Shape shape = Shape::filled(arrays.size(), 1);
  for (std::size_t i = 0; i < arrays.size(); ++i) {
    const std::size_t axis = order == GridOrder::xy && arrays.size() > 1 && i < 2 ? 1 - i : i;
    std::vector<Index> index(arrays.size(), newaxis);
    index[axis] = Slice{};
    shape[axis] = lines.emplace_back(flattened(arrays[i])[index]).shape()[axis];
  }
  for (const Array& x : arrays) check_spec("meshgrid", {shape, x.dtype()});
  std::vector<Array> grids = broadcast_arrays(lines);
  for (Array& grid : grids) grid = copy(grid);
  return grids;
}

Array tril(const Array& x, std::int64_t k) { return where(diagonal_numbers("tril", x) <= k, x, false); }

Array triu(const Array& x, std::int64_t k) { return where(diagonal_numbers("triu", x) >= k, x, false); }

}  // namespace fusible
