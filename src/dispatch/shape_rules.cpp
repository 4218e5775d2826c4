#include "dispatch/shape_rules.h"

#include <numeric>
#include "core/fail.h"
#include "core/layout.h"
#include "core/symbols.h"

namespace fusible::detail {
namespace {

// As Python's slice.indices.
void append_slice(Layout& view, const Slice& slice, std::int64_t extent, std::int64_t stride) {
  if (slice.step == 0) fail<ValueError>("index: a slice's step cannot be zero");
  const std::int64_t step = std::max(slice.step, -std::numeric_limits<std::int64_t>::max());
  if (extent < 0) {
    const bool is_whole =
        std::abs(step) == 1 && !slice.stop && slice.start.value_or(step > 0 ? 0 : -1) == (step > 0 ? 0 : -1);
    view.shape.push_back(is_whole ? extent : unknown_extent);
    view.strides.push_back(0);
    return;
  }
  const std::int64_t low = step > 0 ? 0 : -1;
  const std::int64_t high = extent + low;
  const auto bound = [&](const std::optional<std::int64_t>& given, std::int64_t otherwise) {
    return given ? std::clamp(*given < 0 ? *given + extent : *given, low, high) : otherwise;
  };
  const std::int64_t start = bound(slice.start, step > 0 ? low : high);
  const std::int64_t stop = bound(slice.stop, step > 0 ? high : low);
  const std::int64_t reach = step > 0 ? stop - start : start - stop;
  const std::int64_t length = reach <= 0 ? 0 : std::abs(step) == 1 ? reach : (reach - 1) / std::abs(step) + 1;
  view.shape.push_back(length);
  view.strides.push_back(length > 1 ? stride * step : stride);
  if (length > 0) view.offset += start * stride;
}

template <class Part>
std::size_t count_of(std::span<const Index> index) {
  return static_cast<std::size_t>(
      std::ranges::count_if(index, [](const Index& part) { return std::holds_alternative<Part>(part); }));
}

// Symbols that both shapes have cancel. What is left gives the missing extent, or nothing certain.
std::int64_t symbolic_quotient(const Shape& shape, const Shape& rest) {
  if (has_unknown(shape)) return unknown_extent;
  std::vector<std::int64_t> left;
  std::ranges::copy_if(shape, std::back_inserter(left), is_symbol);
  for (const std::int64_t extent : rest) {
    const auto match = std::ranges::find(left, extent);
    if (is_symbol(extent) && match == left.end()) return unknown_extent;
    if (is_symbol(extent)) left.erase(match);
  }
  check_shape("reshape", with_symbols_as_one(shape), DType::boolean);
  const std::int64_t have = count(with_symbols_as_one(shape));
  const std::int64_t known = count(with_symbols_as_one(rest));
  if (left.empty() && known > 0 && have % known == 0) return have / known;
  return left.size() == 1 && have == known ? left[0] : unknown_extent;
}

}  // namespace

bool has_ellipsis(std::span<const Index> index) { return count_of<Ellipsis>(index) > 0; }

void check_spec(std::string_view function, const Spec& spec) {
  Shape numbers = with_symbols_as_one(spec.shape);
  std::ranges::replace(numbers, unknown_extent, 1);
  check_shape(function, numbers, spec.dtype);
}

Dims prepended(std::int64_t first, const Dims& rest) {
  Dims dims{first};
  for (const std::int64_t value : rest) dims.push_back(value);
  return dims;
}

Shape with_symbols_as_one(Shape shape) {
  std::ranges::replace_if(shape, is_symbol, 1);
  return shape;
}

Layout indexed(const Layout& base, std::span<const Index> index) {
  const std::size_t rank = base.shape.size();
  const std::size_t named = count_of<std::int64_t>(index) + count_of<Slice>(index);
  if (named > rank)
    fail<IndexError>("index: {} indices are too many for an array of shape {}", named, describe(base.shape));
  if (count_of<Ellipsis>(index) > 1) fail<IndexError>("index: an index can have only one ellipsis");
  Layout view{{}, {}, base.offset};
  std::size_t axis = 0;
  const auto keep = [&](std::size_t axes) {
    for (; axes > 0; --axes, ++axis) append_slice(view, {}, base.shape[axis], base.strides[axis]);
  };
  for (const Index& part : index) {
    if (const auto* position = std::get_if<std::int64_t>(&part)) {
      const std::int64_t extent = base.shape[axis];
      if (extent >= 0 && (*position < -extent || *position >= extent)) {
        fail<IndexError>("index: {} is out of bounds for axis {} of an array of shape {}", *position, axis,
                         describe(base.shape));
      }
      if (extent >= 0) view.offset += (*position < 0 ? *position + extent : *position) * base.strides[axis];
      axis += 1;
    } else if (const auto* slice = std::get_if<Slice>(&part)) {
      append_slice(view, *slice, base.shape[axis], base.strides[axis]);
      axis += 1;
    } else if (std::holds_alternative<NewAxis>(part)) {
      append_slice(view, {}, 1, 0);
    } else {
      keep(rank - named);
    }
  }
  keep(rank - axis);
  if (view.shape.size() > max_rank)
    fail<IndexError>("index: the result would have {} axes, and the limit is {}", view.shape.size(), max_rank);
  return view;
}

Shape indexed_shape(const Shape& shape, std::span<const Index> index) {
  return indexed({shape, Dims::filled(shape.size(), 0)}, index).shape;
}

std::optional<Shape> try_broadcast(const Shape& a, const Shape& b) {
  if (a.size() < b.size()) return try_broadcast(b, a);
  Shape result = a;
  const std::size_t added = a.size() - b.size();
  for (std::size_t axis = 0; axis < b.size(); ++axis) {
    std::int64_t& extent = result[added + axis];
    if (b[axis] == 1) continue;
    if (extent != 1 && !may_equal(extent, b[axis])) return std::nullopt;
    if (extent == 1 || extent == unknown_extent || b[axis] >= 0) extent = b[axis];
  }
  return result;
}

Shape broadcast_shapes(std::string_view function, std::span<const Operand> operands) {
  std::array<const Shape*, 3> storage{};
  std::size_t arrays = 0;
  for (const Operand& operand : operands) {
    if (operand.array() != nullptr) storage.at(arrays++) = &operand.array()->shape();
  }
  const std::span shapes(storage.data(), arrays);
  if (shapes.empty()) return {};
  Shape result = *shapes[0];
  for (const Shape* shape : shapes.subspan(1)) {
    if (*shape == result) continue;
    std::optional<Shape> wider = try_broadcast(result, *shape);
    if (!wider) {
      std::string list = describe(*shapes[0]);
      for (std::size_t i = 1; i < shapes.size(); ++i)
        list += (i + 1 < shapes.size() ? ", " : " and ") + describe(*shapes[i]);
      fail<ValueError>("{}: shapes {} could not be broadcast together", function, list);
    }
    result = *std::move(wider);
  }
  return result;
}

void check_broadcasts_to(std::string_view function, const Shape& shape, const Shape& target) {
  bool fits = shape.size() <= target.size();
  for (std::size_t axis = 0; fits && axis < shape.size(); ++axis) {
    fits = shape[axis] == 1 || may_equal(shape[axis], target[target.size() - shape.size() + axis]);
  }
  if (!fits) fail<ValueError>("{}: shape {} does not broadcast to {}", function, describe(shape), describe(target));
}

void check_assignable(const Shape& shape, const Shape& target) {
  std::span<const std::int64_t> extents(shape);
  while (extents.size() > target.size() && extents[0] == 1) extents = extents.subspan(1);
  check_broadcasts_to("assign", Shape(extents), target);
}

std::size_t normalize_axis(std::string_view function, std::int64_t axis, const Shape& shape) {
  const auto rank = static_cast<std::int64_t>(shape.size());
  if (axis < -rank || axis >= rank) {
    fail<AxisError>("{}: axis {} is out of bounds for array of shape {}", function, axis, describe(shape));
  }
  return static_cast<std::size_t>(axis < 0 ? axis + rank : axis);
}

std::uint32_t axis_mask(std::string_view function, const std::optional<Dims>& axes, const Shape& shape) {
  if (!axes) return static_cast<std::uint32_t>((std::uint64_t{1} << shape.size()) - 1);
  std::uint32_t mask = 0;
  for (const std::int64_t axis : *axes) {
    const std::uint32_t bit = 1U << normalize_axis(function, axis, shape);
    if ((mask & bit) != 0)
      fail<ValueError>("{}: axes {} repeat an axis of shape {}", function, describe(*axes), describe(shape));
    mask |= bit;
  }
  return mask;
}

Shape reduced_shape(const Shape& shape, std::uint32_t axes, bool keepdims) {
  Shape result;
  for (std::size_t axis = 0; axis < shape.size(); ++axis) {
    const bool reduced = (axes >> axis & 1U) != 0;
    if (!reduced || keepdims) result.push_back(reduced ? 1 : shape[axis]);
  }
  return result;
}

Shape reshaped_shape(const Shape& shape, const Shape& wanted) {
  if (std::ranges::count(wanted, -1) > 1)
    fail<ValueError>("reshape: shape {} has more than one -1", describe(wanted));
  Shape result = wanted;
  std::int64_t* unknown = std::ranges::find(result, -1);
  if (unknown != result.end()) *unknown = 1;
  if (!is_fixed(shape) || has_symbol(wanted)) {
    check_shape("reshape", with_symbols_as_one(result), DType::boolean);
    if (unknown != result.end()) *unknown = symbolic_quotient(shape, result);
    return result;
  }
  check_shape("reshape", result, DType::boolean);
  const std::int64_t known = count(result);
  if (unknown != result.end() && known > 0) *unknown = count(shape) / known;
  if (count(result) != count(shape) || (unknown != result.end() && known == 0)) {
    fail<ValueError>("reshape: cannot give an array of shape {} the shape {}", describe(shape), describe(wanted));
  }
  return result;
}

Dims permutation(const Dims& axes, const Shape& shape) {
  if (axes.size() != shape.size()) {
    fail<ValueError>("permute_dims: axes {} do not match an array of shape {}", describe(axes), describe(shape));
  }
  axis_mask("permute_dims", axes, shape);
  Dims result;
  for (const std::int64_t axis : axes)
    result.push_back(static_cast<std::int64_t>(normalize_axis("permute_dims", axis, shape)));
  return result;
}

Dims inverse(const Dims& permutation) {
  Dims result = permutation;
  for (std::size_t axis = 0; axis < permutation.size(); ++axis)
    result[permutation[axis]] = static_cast<std::int64_t>(axis);
  return result;
}

Dims c_order(std::size_t rank) {
  Dims axes = Dims::filled(rank, 0);
  std::iota(axes.begin(), axes.end(), 0);
  return axes;
}

Dims rotation(std::size_t rank, std::size_t first, std::size_t middle, std::size_t last) {
  Dims axes = c_order(rank);
  std::rotate(axes.begin() + first, axes.begin() + middle, axes.begin() + last);
  return axes;
}

MatmulShapes matmul_shapes(const Shape& a, const Shape& b) {
  const auto mismatch = [&](std::string_view why) {
    fail<ValueError>("matmul: shapes {} and {} {}", describe(a), describe(b), why);
  };
  if (a.empty() || b.empty()) mismatch("include one with no axes; use * to multiply by a scalar");
  const std::int64_t inner = b[b.size() - std::min<std::size_t>(b.size(), 2)];
  if (!may_equal(a.back(), inner)) mismatch(fmt::format("do not align: {} != {}", a.back(), inner));
  const auto batch_of = [](const Shape& shape) {
    return Shape(std::span(shape).first(std::max<std::size_t>(shape.size(), 2) - 2));
  };
  const std::optional<Shape> batch = try_broadcast(batch_of(a), batch_of(b));
  if (!batch) mismatch("have batch axes that could not be broadcast together");
  MatmulShapes shapes{batch.value(), a.size() > 1 ? a[a.size() - 2] : 1, inner, b.size() > 1 ? b.back() : 1,
                      batch.value()};
  if (a.size() > 1) shapes.result.push_back(shapes.rows);
  if (b.size() > 1) shapes.result.push_back(shapes.columns);
  return shapes;
}

}  // namespace fusible::detail
