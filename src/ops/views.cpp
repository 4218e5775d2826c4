#include "fusible/views.h"

#include <numeric>

#include "core/fail.h"
#include "fusible/elementwise.h"
#include "ops/apply.h"
#include "ops/shape_rules.h"
#include "runtime/cell.h"

namespace fusible {

using namespace detail;

namespace {

Array reshaped(const Array& x, const Shape& wanted, std::optional<bool> must_copy) {
  const Shape shape = reshaped_shape(x.shape(), wanted);
  check_shape("reshape", shape, x.dtype());
  const Layout whole = dense(shape);
  std::optional<Layout> view = compose(whole, Handle::layout(x));
  if (view && must_copy != true) return Handle::view(x, *view);
  if (must_copy == false) {
    fail<ValueError>("reshape: this view of shape {} cannot become {} without a copy", describe(x.shape()),
                     describe(wanted));
  }
  return Handle::view(copy(x), whole);
}

}  // namespace

Array detail::execute_view(const Call& call) {
  const Array& x = call.array(0);
  const Dims& dims = call.attributes.dims.value();
  if (call.op == Op::reshape) return reshaped(x, dims, call.attributes.copy);
  if (call.op == Op::permute_dims) return Handle::view(x, permute(Handle::layout(x), permutation(dims, x.shape())));
  check_shape("broadcast_to", dims, x.dtype());
  check_broadcasts_to("broadcast_to", x.shape(), dims);
  return Handle::view(x, broadcast(Handle::layout(x), dims), false);
}

Array reshape(const Array& x, const Shape& shape, std::optional<bool> copy) {
  return apply(Op::reshape, {x}, {.dims = shape, .copy = copy});
}

Array permute_dims(const Array& x, const Dims& axes) { return apply(Op::permute_dims, {x}, {.dims = axes}); }

Array matrix_transpose(const Array& x) {
  if (x.ndim() < 2)
    fail<ValueError>("matrix_transpose: an array of shape {} has fewer than 2 axes", describe(x.shape()));
  Dims axes = x.shape();
  std::iota(axes.begin(), axes.end(), 0);
  std::swap(axes[x.ndim() - 2], axes.back());
  return permute_dims(x, axes);
}

Array broadcast_to(const Array& x, const Shape& shape) { return apply(Op::broadcast_to, {x}, {.dims = shape}); }

Array Array::reshape(const Shape& shape) const { return fusible::reshape(*this, shape); }

}  // namespace fusible
