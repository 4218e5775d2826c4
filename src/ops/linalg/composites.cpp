// Functions of matrices and vectors that are built from other ops.
#include "core/layout.h"
#include "fusible/linalg.h"
#include "fusible/matmul.h"
#include "ops/linalg/matrices.h"
#include "ops/view/slabs.h"

namespace fusible::linalg {

using namespace detail;

namespace {

Array tolerance(std::string_view function, const Array& x, const std::optional<Operand>& rtol) {
  check_matrices(function, x);
  if (!rtol) {
    const DType dtype = component(inexact(x.dtype()));
    const double epsilon = std::ldexp(1.0, 1 - digits(dtype));
    return maximum(extent_of(x, -2), extent_of(x, -1)) * epsilon;
  }
  const Array given = rtol->array() != nullptr ? *rtol->array() : full({}, *rtol);
  if (is_complex(given.dtype())) fail<TypeError>("{}: rtol must be real, not {}", function, name(given.dtype()));
  if (!try_broadcast(given.shape(), stacked(x))) {
    fail<ValueError>("{}: an rtol of shape {} does not broadcast with the leading axes of {}", function,
                     describe(given.shape()), describe(x.shape()));
  }
  return in_dtype(given, DType::float64);
}

}  // namespace

Array matrix_rank(const Array& x, const std::optional<Operand>& rtol) {
  const Array limit = tolerance("matrix_rank", x, rtol);
  return sum(is_significant(svdvals(stop_gradient(in_dtype(x, working(x.dtype())))), limit), -1);
}

Array pinv(const Array& x, const std::optional<Operand>& rtol) {
  const Array limit = stop_gradient(tolerance("pinv", x, rtol));
  const Shape batch = try_broadcast(limit.shape(), stacked(x)).value();
  return pseudoinverse(with_stack(x, batch), limit.shape() == batch ? limit : broadcast_to(limit, batch));
}

Array matrix_power(const Array& x, std::int64_t n) {
  check_square("matrix_power", x);
  if (n == 0) return full_like(x, on_diagonal(x));
  if (n == 1) return copy(x);
  const DType dtype = n < 0 ? inexact(x.dtype()) : x.dtype();
  Array square = is_inexact(dtype) ? in_dtype(x, working(dtype)) : x;
  if (n < 0) square = inv(square);
  std::optional<Array> product;
  for (auto left = n < 0 ? -static_cast<std::uint64_t>(n) : n; left > 0; left >>= 1) {
    if ((left & 1U) != 0) product = product ? matmul(*product, square) : square;
    if (left > 1) square = matmul(square, square);
  }
  return in_dtype(product.value(), dtype);
}

Array cross(const Array& a, const Array& b, std::int64_t axis) {
  const DType dtype = promote_types(a.dtype(), b.dtype());
  if (dtype == DType::boolean) fail<TypeError>("cross: it takes numbers, not bool");
  const auto parts = [&](const Array& x) {
    const std::size_t position = normalize_axis("cross", axis, x.shape());
    if (x.shape()[position] != 3)
      fail<ValueError>("cross: axis {} of shape {} does not have 3 elements", axis, describe(x.shape()));
    return unstack(in_dtype(x, is_inexact(dtype) ? working(dtype) : dtype), axis);
  };
  const Arrays u = parts(a);
  const Arrays v = parts(b);
  if (!try_broadcast(u[0].shape(), v[0].shape()))
    fail<ValueError>("cross: shapes {} and {} could not be broadcast together", describe(a.shape()),
                     describe(b.shape()));
  return in_dtype(stack({u[1] * v[2] - u[2] * v[1], u[2] * v[0] - u[0] * v[2], u[0] * v[1] - u[1] * v[0]}, axis),
                  dtype);
}

Array outer(const Array& a, const Array& b) {
  if (a.ndim() != 1 || b.ndim() != 1)
    fail<ValueError>("outer: shapes {} and {} are not both vectors", describe(a.shape()), describe(b.shape()));
  return as_column(a) * b;
}

Array trace(const Array& x, std::int64_t offset, std::optional<DType> dtype) {
  check_matrices("trace", x);
  return sum(diagonal(x, offset), -1, false, dtype);
}

}  // namespace fusible::linalg
