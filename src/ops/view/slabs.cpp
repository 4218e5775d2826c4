#include "ops/view/slabs.h"

#include "core/symbols.h"
#include "dispatch/op.h"

namespace fusible::detail {

Array flattened(const Array& x) { return x.ndim() == 1 ? x : reshape(x, {is_fixed(x.shape()) ? x.size() : -1}); }

Array index_along(const Array& x, std::size_t axis, const Index& part) {
  std::vector<Index> index(axis, Slice{});
  index.push_back(part);
  if (x.ndim() == 1 && std::holds_alternative<std::int64_t>(part)) index.emplace_back(ellipsis);
  return x[index];
}

Array positions_along(const Array& x, std::size_t axis) {
  if (x.shape()[axis] >= 0) return arange(x.shape()[axis]);
  std::vector<Index> index(x.ndim(), Index(0));
  index[axis] = Slice{};
  return coordinates(x, static_cast<std::int64_t>(axis))[index];
}

Array extent_of(const Array& x, std::int64_t axis) {
  const std::int64_t extent = x.shape()[normalize_axis("shape", axis, x.shape())];
  return extent >= 0 ? full({}, extent) : sum(coordinates(x, axis) >= 0);
}

Array slab_along(const Array& x, std::size_t axis, std::int64_t width, const Operand& value, DType dtype) {
  Shape shape = x.shape();
  shape[axis] = width;
  if (!has_unknown(shape)) return full(shape, value, dtype);
  // A shape that cannot be written down is taken from a model, which is never computed.
  Shape line = Shape::filled(x.ndim(), 1);
  line[axis] = width;
  return full_like(any(x, static_cast<std::int64_t>(axis), true) | zeros(line, DType::boolean), value, dtype);
}

}  // namespace fusible::detail
