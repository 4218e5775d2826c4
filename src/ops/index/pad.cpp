#include "core/element.h"
#include "core/layout.h"
#include "core/symbols.h"
#include "dispatch/dtype_rules.h"
#include "dispatch/op.h"
#include "ops/view/slabs.h"

namespace fusible {

using namespace detail;

namespace {

enum class End : std::uint8_t { before, after };

void check_value(const Operand& value, DType dtype) {
  const Array* array = value.array();
  if (array == nullptr) {
    encode(value.scalar(), dtype, "pad");
    return;
  }
  if (array->ndim() > 0) fail<ValueError>("pad: a value of shape {} is not a number", describe(array->shape()));
  check_cast("pad", array->dtype(), dtype);
}

void check_padding(const Array& x, const std::vector<Padding>& padding, PadMode mode) {
  if (padding.size() != 1 && padding.size() != x.ndim())
    fail<ValueError>("pad: there are widths for {} axes, but the shape is {}", padding.size(), describe(x.shape()));
  for (const Padding& ends : padding) {
    if (ends.before < 0 || ends.after < 0)
      fail<ValueError>("pad: the width {} is negative", std::min(ends.before, ends.after));
    if (mode != PadMode::constant) continue;
    check_value(ends.value_before, x.dtype());
    check_value(ends.value_after, x.dtype());
  }
  Shape shape = x.shape();
  for (std::size_t axis = 0; axis < x.ndim(); ++axis) {
    const Padding& ends = padding[axis % padding.size()];
    std::int64_t& extent = shape[axis];
    if (extent == 0 && mode != PadMode::constant && (ends.before > 0 || ends.after > 0))
      fail<ValueError>("pad: axis {} of shape {} is empty, so only constants can pad it", axis,
                       describe(x.shape()));
    extent = std::max<std::int64_t>(extent, 0);
    if (__builtin_add_overflow(extent, ends.before, &extent) || __builtin_add_overflow(extent, ends.after, &extent))
      fail<ValueError>("pad: the extent of axis {} overflows 64 bits", axis);
  }
  check_shape("pad", shape, x.dtype());
}

// A border that may be wider than `x`, so that the pattern has to repeat.
Array gathered_border(const Array& x, std::size_t axis, std::int64_t width, End end, PadMode mode) {
  const Array extent = extent_of(x, static_cast<std::int64_t>(axis));
  const Array positions = end == End::before ? arange(-width, 0) : extent + arange(width);
  const Array period = mode == PadMode::wrap ? extent : 2 * extent - (mode == PadMode::reflect ? 2 : 0);
  Array sources = positions % period;  // which is 0 where one element reflects with a period of 0
  if (mode != PadMode::wrap) sources = minimum(sources, period - sources - (mode == PadMode::symmetric ? 1 : 0));
  return take(x, sources, static_cast<std::int64_t>(axis), x.shape()[axis] > 0 ? Bounds::clamp : Bounds::check);
}

Array border(const Array& x, std::size_t axis, const Padding& ends, End end, PadMode mode) {
  const bool is_before = end == End::before;
  const std::int64_t width = is_before ? ends.before : ends.after;
  if (mode == PadMode::constant)
    return slab_along(x, axis, width, is_before ? ends.value_before : ends.value_after, x.dtype());
  if (mode == PadMode::edge) {
    const Array edge = index_along(index_along(x, axis, is_before ? 0 : -1), axis, newaxis);
    return slab_along(x, axis, width, edge, x.dtype());
  }
  const std::int64_t extent = x.shape()[axis];
  const std::int64_t skipped = mode == PadMode::reflect ? 1 : 0;
  if (extent < 0 || width > extent - skipped) return gathered_border(x, axis, width, end, mode);
  const bool is_from_start = is_before != (mode == PadMode::wrap);
  const std::int64_t start = is_from_start ? skipped : extent - skipped - width;
  const Array part = index_along(x, axis, Slice{start, start + width});
  return mode == PadMode::wrap ? part : flip(part, static_cast<std::int64_t>(axis));
}

}  // namespace

Array pad(const Array& x, const std::vector<Padding>& padding, PadMode mode) {
  check_padding(x, padding, mode);
  std::optional<Array> result;
  for (std::size_t axis = 0; axis < x.ndim(); ++axis) {
    const Padding& ends = padding[axis % padding.size()];
    const Array middle = result.value_or(x);
    std::vector<Array> parts;
    if (ends.before > 0) parts.push_back(border(middle, axis, ends, End::before, mode));
    parts.push_back(middle);
    if (ends.after > 0) parts.push_back(border(middle, axis, ends, End::after, mode));
    if (parts.size() > 1) result = concat(parts, static_cast<std::int64_t>(axis));
  }
  return result ? *result : copy(x);
}

}  // namespace fusible
