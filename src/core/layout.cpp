#include "core/layout.h"

#include <fmt/format.h>

#include <numeric>

#include "core/fail.h"
#include "core/symbols.h"

namespace fusible::detail {
namespace {

Dims coordinates(std::int64_t position, const Shape& shape) {
  Dims result = shape;
  for (std::size_t axis = shape.size(); axis-- > 0;) {
    result[axis] = position % shape[axis];
    position /= shape[axis];
  }
  return result;
}

// One step along each axis of `outer` moves the coordinates by a fixed amount. That holds for the whole walk
// exactly when its corners stay inside the shape.
std::optional<Layout> compose_by_axis(const Layout& outer, const Layout& inner) {
  Layout result{outer.shape, Dims::filled(outer.shape.size(), 0), inner.offset};
  if (count(outer.shape) == 0) return result;
  const Dims origin = coordinates(outer.offset, inner.shape);
  Dims low = origin;
  Dims high = origin;
  for (std::size_t step = 0; step < outer.shape.size(); ++step) {
    if (outer.shape[step] == 1) continue;
    const Dims next = coordinates(outer.offset + outer.strides[step], inner.shape);
    for (std::size_t axis = 0; axis < next.size(); ++axis) {
      const std::int64_t move = next[axis] - origin[axis];
      (move < 0 ? low : high)[axis] += move * (outer.shape[step] - 1);
      result.strides[step] += move * inner.strides[axis];
    }
  }
  for (std::size_t axis = 0; axis < origin.size(); ++axis) {
    if (low[axis] < 0 || high[axis] >= inner.shape[axis]) return std::nullopt;
    result.offset += origin[axis] * inner.strides[axis];
  }
  return result;
}

// Whether no position of one layout has the same remainder as one of the other. Steps that are multiples of the
// modulus do not change that, and the others cover an interval.
bool are_apart_modulo(const Layout& a, const Layout& b, std::int64_t modulus) {
  const auto rest_of = [&](Layout layout) {
    for (std::int64_t& stride : layout.strides) stride %= modulus;
    return span_of(layout);
  };
  const Span first = rest_of(a);
  const Span second = rest_of(b);
  const std::int64_t distance = ((second.first - first.first) % modulus + modulus) % modulus;
  return distance > first.last - first.first && distance + second.last - second.first < modulus;
}

}  // namespace

void check_shape(std::string_view function, const Shape& shape, DType dtype) {
  if (shape.size() > max_rank)
    fail<ValueError>("{}: {} axes are more than the limit of {}", function, shape.size(), max_rank);
  std::int64_t bytes = itemsize(dtype);
  for (const std::int64_t extent : shape) {
    if (is_symbol(extent))
      fail<TypeError>("{}: shape {} has a name for an extent, which only trace allows", function, describe(shape));
    if (extent < 0) fail<ValueError>("{}: shape {} has a negative extent", function, describe(shape));
    if (extent > 0 && __builtin_mul_overflow(bytes, extent, &bytes)) {
      fail<ValueError>("{}: the size of a {} array of shape {} overflows 64 bits", function, name(dtype),
                       describe(shape));
    }
  }
}

Layout dense(const Shape& shape) {
  Layout layout{shape, shape, 0};
  std::int64_t stride = 1;
  for (std::size_t axis = shape.size(); axis-- > 0;) {
    layout.strides[axis] = stride;
    stride *= std::max<std::int64_t>(shape[axis], 1);
  }
  return layout;
}

bool is_contiguous(const Layout& layout) {
  std::int64_t stride = 1;
  for (std::size_t axis = layout.shape.size(); axis-- > 0;) {
    if (layout.shape[axis] != 1 && layout.strides[axis] != stride) return false;
    stride *= layout.shape[axis];
  }
  return true;
}

Dims axes_by_stride(const Layout& layout) {
  Dims axes = layout.shape;
  std::iota(axes.begin(), axes.end(), 0);
  std::ranges::sort(axes, {}, [&](std::int64_t axis) { return std::pair(-std::abs(layout.strides[axis]), axis); });
  return axes;
}

bool is_broadcast(const Layout& layout) {
  for (std::size_t axis = 0; axis < layout.shape.size(); ++axis) {
    if (layout.shape[axis] > 1 && layout.strides[axis] == 0) return true;
  }
  return false;
}

Span span_of(const Layout& layout) {
  Span span{layout.offset, layout.offset};
  for (std::size_t axis = 0; axis < layout.shape.size(); ++axis) {
    const std::int64_t reach = layout.strides[axis] * (layout.shape[axis] - 1);
    (reach < 0 ? span.first : span.last) += reach;
  }
  return span;
}

// Two columns of a matrix span the same range, as do its red and its black squares.
bool may_overlap(const Layout& a, const Layout& b) {
  const Span first = span_of(a);
  const Span second = span_of(b);
  if (first.first > second.last || second.first > first.last) return false;
  std::int64_t common = 0;
  for (const Layout* layout : {&a, &b}) {
    for (std::size_t axis = 0; axis < layout->shape.size(); ++axis) {
      const std::int64_t step = std::abs(layout->strides[axis]);
      if (layout->shape[axis] == 1 || step == 0) continue;
      if (step > 1 && are_apart_modulo(a, b, step)) return false;
      common = std::gcd(common, step);
    }
  }
  return common == 0 || (a.offset - b.offset) % common == 0;
}

bool is_rising(const Layout& layout) {
  std::int64_t length = 1;  // of what the later axes span
  for (std::size_t axis = layout.shape.size(); axis-- > 0;) {
    if (layout.shape[axis] > 1 && layout.strides[axis] < length) return false;
    length += layout.strides[axis] * (layout.shape[axis] - 1);
  }
  return true;
}

std::vector<Layout> gaps_of(const Layout& layout, std::int64_t size) {
  std::vector<Layout> gaps;
  const auto add = [&](Layout starts, std::int64_t length) {
    starts.shape.push_back(length);
    starts.strides.push_back(1);
    if (length > 0) gaps.push_back(std::move(starts));
  };
  add({}, layout.offset);
  const Layout whole = with_fewest_axes(layout);
  std::int64_t length = 1;
  for (std::size_t axis = whole.shape.size(); axis-- > 0;) {
    Layout ends{Shape(std::span(whole.shape).first(axis + 1)), Dims(std::span(whole.strides).first(axis + 1)),
                whole.offset + length};
    ends.shape[axis] -= 1;
    add(ends, whole.strides[axis] - length);
    length += whole.strides[axis] * ends.shape[axis];
  }
  add({{}, {}, layout.offset + length}, size - layout.offset - length);
  return gaps;
}

Layout broadcast(const Layout& layout, const Shape& shape) {
  Layout result{shape, Dims::filled(shape.size(), 0), layout.offset};
  const std::size_t added = shape.size() - layout.shape.size();
  for (std::size_t axis = 0; axis < layout.shape.size(); ++axis) {
    if (layout.shape[axis] != 1) result.strides[added + axis] = layout.strides[axis];
  }
  return result;
}

Layout permute(const Layout& layout, const Dims& axes) {
  Layout result{{}, {}, layout.offset};
  for (const std::int64_t axis : axes) {
    result.shape.push_back(layout.shape[axis]);
    result.strides.push_back(layout.strides[axis]);
  }
  return result;
}

Layout with_fewest_axes(const Layout& layout) {
  Layout result{{}, {}, layout.offset};
  for (std::size_t axis = 0; axis < layout.shape.size(); ++axis) {
    const std::int64_t extent = layout.shape[axis];
    if (extent == 1) continue;
    if (!result.shape.empty() && result.strides.back() == layout.strides[axis] * extent) {
      result.shape.back() *= extent;
      result.strides.back() = layout.strides[axis];
    } else {
      result.shape.push_back(extent);
      result.strides.push_back(layout.strides[axis]);
    }
  }
  return result;
}

std::optional<Layout> compose(const Layout& outer, const Layout& inner) {
  return compose_by_axis(outer, with_fewest_axes(inner));
}

bool walks_axes(const Layout& outer, const Shape& shape) {
  return compose_by_axis(outer, dense(shape)).has_value();
}

std::string describe(const Shape& shape) {
  std::vector<std::string> extents;
  for (const std::int64_t extent : shape)
    extents.push_back(is_symbol(extent) ? symbol_name(extent) : std::to_string(extent));
  return fmt::format("({}{})", fmt::join(extents, ", "), shape.size() == 1 ? "," : "");
}

}  // namespace fusible::detail
