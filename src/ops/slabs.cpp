#include "ops/slabs.h"

#include "core/symbols.h"
#include "fusible/creation.h"
#include "fusible/elementwise.h"
#include "fusible/indexing.h"
#include "fusible/reduction.h"

namespace fusible::detail {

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

Array extent_along(const Array& x, std::size_t axis) {
  return x.shape()[axis] >= 0 ? full({}, x.shape()[axis]) : sum(full_like(positions_along(x, axis), 1));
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
