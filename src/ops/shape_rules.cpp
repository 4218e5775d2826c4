#include "ops/shape_rules.h"

#include <algorithm>

#include "core/fail.h"
#include "core/layout.h"

namespace fusible::detail {

std::optional<Shape> try_broadcast(const Shape& a, const Shape& b) {
  if (a.size() < b.size()) return try_broadcast(b, a);
  Shape result = a;
  const std::size_t added = a.size() - b.size();
  for (std::size_t axis = 0; axis < b.size(); ++axis) {
    std::int64_t& extent = result[added + axis];
    if (extent == 1) extent = b[axis];
    if (b[axis] != extent && b[axis] != 1) return std::nullopt;
  }
  return result;
}

Shape broadcast_shapes(std::string_view function, std::span<const Shape* const> shapes) {
  if (shapes.empty()) return {};
  Shape result = *shapes[0];
  for (const Shape* shape : shapes.subspan(1)) {
    if (*shape == result) continue;
    std::optional<Shape> wider = try_broadcast(result, *shape);
    if (!wider) {
      std::string list = describe(*shapes[0]);
      for (std::size_t i = 1; i < shapes.size(); ++i)
        list += (i + 1 < shapes.size() ? ", " : " and ") + describe(*shapes[i]);
      fail<ValueError>("{}: shapes {} do not broadcast", function, list);
    }
    result = *std::move(wider);
  }
  return result;
}

void check_broadcasts_to(std::string_view function, const Shape& shape, const Shape& target) {
  if (try_broadcast(shape, target) != target) {
    fail<ValueError>("{}: shape {} does not broadcast to {}", function, describe(shape), describe(target));
  }
}

std::size_t normalize_axis(std::string_view function, std::int64_t axis, const Shape& shape) {
  const auto rank = static_cast<std::int64_t>(shape.size());
  if (axis < -rank || axis >= rank) {
    fail<AxisError>("{}: axis {} is out of bounds for an array of shape {}", function, axis, describe(shape));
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

MatmulShapes matmul_shapes(const Shape& a, const Shape& b) {
  const auto mismatch = [&](std::string_view why) {
    fail<ValueError>("matmul: shapes {} and {} {}", describe(a), describe(b), why);
  };
  if (a.empty() || b.empty()) mismatch("include one with no axes; use * to multiply by a scalar");
  const std::int64_t inner = b[b.size() - std::min<std::size_t>(b.size(), 2)];
  if (a.back() != inner) mismatch(fmt::format("do not align: {} != {}", a.back(), inner));
  const auto batch_of = [](const Shape& shape) {
    return Shape(std::span(shape).first(std::max<std::size_t>(shape.size(), 2) - 2));
  };
  const std::optional<Shape> batch = try_broadcast(batch_of(a), batch_of(b));
  if (!batch) mismatch("have batch axes that do not broadcast");
  MatmulShapes shapes{batch.value(), a.size() > 1 ? a[a.size() - 2] : 1, inner, b.size() > 1 ? b.back() : 1,
                      batch.value()};
  if (a.size() > 1) shapes.result.push_back(shapes.rows);
  if (b.size() > 1) shapes.result.push_back(shapes.columns);
  return shapes;
}

}  // namespace fusible::detail
