#include "transforms/text/strides.h"

#include <cstdlib>

#include "dispatch/placement.h"
#include "fusible/memory.h"
#include "io/safetensors.h"
#include "runtime/evaluate.h"

namespace fusible::detail {

Dims compact_strides(const Layout& layout) {
  Dims strides = Dims::filled(layout.shape.size(), 1);
  std::vector<std::size_t> moving;
  for (std::size_t axis = 0; axis < strides.size(); ++axis) {
    if (layout.shape[axis] > 1) strides[axis] = 0;
    if (layout.shape[axis] > 1 && layout.strides[axis] != 0) moving.push_back(axis);
  }
  std::ranges::stable_sort(moving, {}, [&](std::size_t axis) { return std::abs(layout.strides[axis]); });
  __int128_t old_reach = 1;
  std::int64_t reach = 1;
  for (const std::size_t axis : moving) {
    const std::int64_t distance = std::abs(layout.strides[axis]);
    if (distance != old_reach) reach += 1;  // any gap is as good as another
    strides[axis] = layout.strides[axis] < 0 ? -reach : reach;
    old_reach = static_cast<__int128_t>(distance) * layout.shape[axis];
    reach *= layout.shape[axis];
  }
  return strides;
}

Shape listed_shape(const Layout& layout) {
  Shape shape = layout.shape;
  for (std::size_t axis = 0; axis < shape.size(); ++axis) {
    if (layout.strides[axis] == 0) shape[axis] = std::min<std::int64_t>(shape[axis], 1);
  }
  return shape;
}

Array laid_out(const std::vector<std::byte>& elements, DType dtype, Layout layout) {
  const Span span = span_of(layout);
  layout.offset = -span.first;
  const Shape listed = listed_shape(layout);
  const Shape flat{span.last - span.first + 1};
  const std::int64_t size = itemsize(dtype);
  std::vector<std::byte> memory(static_cast<std::size_t>(flat[0] * size));
  for (std::int64_t i = 0; i * size < std::ssize(elements); ++i) {
    const std::int64_t position = layout.offset + distance_to(listed, layout.strides, listed.size(), i);
    std::copy_n(elements.begin() + i * size, size, memory.begin() + position * size);
  }
  return Handle::view(copy_from({memory.data(), dtype, flat, dense(flat).strides}), layout, !is_broadcast(layout));
}

// The elements are read where they lie, since a kernel that copied them could change a NaN's bits.
Array packed(const Array& constant) {
  const Layout& own = Handle::layout(constant);
  if (is_contiguous(own)) return settled("save", constant);
  const EngineLock lock;
  const Array values = on_host(constant);
  const Layout& layout = Handle::layout(values);
  if (is_contiguous(permute(own, axes_by_stride(own))))
    return settled("save", Handle::view(values, {{values.size()}, {1}, layout.offset}));
  evaluate(Handle::node(values));
  const Shape listed = listed_shape(own);
  const std::int64_t size = itemsize(values.dtype());
  std::vector<std::byte> elements(static_cast<std::size_t>(count(listed) * size));
  for (std::int64_t i = 0; i < count(listed); ++i)
    std::copy_n(Handle::data(values) + distance_to(listed, layout.strides, listed.size(), i) * size, size,
                &elements[i * size]);
  const Array whole = laid_out(elements, values.dtype(), {own.shape, compact_strides(own)});
  return Handle::view(whole, dense(Handle::node(whole).shape));
}

}  // namespace fusible::detail
