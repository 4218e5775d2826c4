#include "ops/linalg/matmul.h"
#include "backend/cpu/loops/loops.h"
#include "core/counters.h"
#include "core/float_mode.h"
#include "dispatch/library.h"
#include "dispatch/transform.h"
#include "fusible/detail/elements.h"
#include "fusible/matmul.h"
#include "runtime/small/small.h"

namespace fusible {

using namespace detail;

namespace {

constexpr std::int64_t longest_direct_dot = 8192;

std::int64_t step_of(const Array& vector) { return Handle::layout(vector).strides[0]; }

// The product of two short vectors, at once. The choice rests on shapes and dtypes alone, since BLAS sums a dot and
// a product in different orders.
std::optional<Element> short_dot(const Array& x, const Array& y) {
  const DType dtype = x.dtype();
  const bool is_short = x.ndim() == 1 && x.shape() == y.shape() && x.shape()[0] > 0 &&
                        x.shape()[0] <= longest_direct_dot && dtype == y.dtype() && is_inexact(dtype) &&
                        !is_half(dtype);
  if (!is_short || DryRun::is_active() || !is_on_host(Handle::node(x)) || !is_on_host(Handle::node(y)))
    return std::nullopt;
  const auto is_too_far = [&](const Array& v) { return !cpu::fits_dot(dtype, v.shape()[0], step_of(v)); };
  if (is_too_far(x)) return short_dot(writable_copy(x, dtype), y);
  if (is_too_far(y)) return short_dot(x, writable_copy(y, dtype));
  const auto is_ready = [](const Array& v) { return store_small(Handle::node(v)); };
  while (!is_ready(x) || !is_ready(y)) {
    if (!is_on_host(Handle::node(is_ready(x) ? y : x))) return std::nullopt;  // another thread has moved it
    evaluate(Handle::node(is_ready(x) ? y : x));
  }
  const StandardFloatMode mode;
  Element product;
  cpu::dot(dtype, x.shape()[0], cpu::address_of(Handle::data(x)), step_of(x), cpu::address_of(Handle::data(y)),
           step_of(y), cpu::address_of(product.bytes.data()));
  counters().kernels_launched += 1;
  return product;
}

// The operand as a stack of matrices. It is copied only if its dtype differs or BLAS cannot walk it. A cast
// keeps the order of memory, so that the product can read its source.
Array as_matrices(const Array& x, bool on_left, DType dtype, const Shape& batch) {
  Array matrices = x;
  if (x.ndim() == 1) matrices = on_left ? x[{newaxis, Slice{}}] : x[{Slice{}, newaxis}];
  if (is_inexact(dtype) && !fits_blas(Handle::layout(matrices))) {
    matrices = astype(matrices, dtype);
  } else if (x.dtype() != dtype) {
    const bool is_transposed = is_inexact(dtype) && Handle::layout(matrices).strides.back() != 1;
    matrices =
        is_transposed ? matrix_transpose(astype(matrix_transpose(matrices), dtype)) : astype(matrices, dtype);
  }
  if (batch.empty()) return matrices;
  Shape shape = batch;
  shape.push_back(matrices.shape()[matrices.ndim() - 2]);
  shape.push_back(matrices.shape().back());
  check_shape("matmul", shape, dtype);
  return broadcast_to(matrices, shape);
}

// A stack that meets one matrix is one tall matrix, if its strides allow. Stacks of tiny ones are quicker as they
// are.
std::optional<Array> as_one_matrix(const Array& stack, const Array& matrix) {
  if (stack.ndim() <= 2 || matrix.ndim() > 2 || std::ranges::max(matrix.shape()) <= cpu::SmallProducts::longest)
    return std::nullopt;
  const std::int64_t inner = stack.shape().back();
  const std::optional<Layout> rows = compose(dense({stack.size() / inner, inner}), Handle::layout(stack));
  return rows && fits_blas(*rows) ? std::optional(Handle::view(stack, *rows)) : std::nullopt;
}

// Integers have no BLAS, so theirs is a fused sum of products. The batch's axes of extent 1 make room for the new
// one.
Array sum_of_products(const Array& left, const Array& right) {
  const auto squeezed = [](const Array& x) {
    std::vector<Index> index;
    for (std::size_t axis = 0; axis + 2 < x.ndim(); ++axis)
      index.push_back(x.shape()[axis] == 1 ? Index(0) : Index(Slice{}));
    return x[index];
  };
  const Array products =
      squeezed(left)[{ellipsis, newaxis}] * squeezed(right)[{ellipsis, newaxis, Slice{}, Slice{}}];
  return sum(products, -2, false, left.dtype());
}

// It is decided here, where fusion cannot change it, since BLAS may sum half a product in another order.
bool is_symmetric(const Array& left, const Array& right) {
  constexpr std::int64_t fewest_rows = 64;
  return left.ndim() == 2 && is_float(left.dtype()) && left.shape()[0] >= fewest_rows &&
         &Handle::node(left) == &Handle::node(right) &&
         Handle::layout(right) == permute(Handle::layout(left), {1, 0});
}

}  // namespace

Spec Matmul::infer(const Call& call) {
  const Array& a = call.array(0);
  return {matmul_shapes(a.shape(), call.array(1).shape()).result, promote_types(a.dtype(), call.array(1).dtype())};
}

Array Matmul::record(const Call& call) {
  const Array& a = call.array(0);
  const Array& b = call.array(1);
  if (const std::optional<Element> dot = short_dot(a, b))
    return Handle::make_result(Node::constant(*dot, a.dtype(), {}));
  const MatmulShapes shapes = matmul_shapes(a.shape(), b.shape());
  const DType dtype = promote_types(a.dtype(), b.dtype());
  const DType working = is_half(dtype) ? DType::float32 : dtype;
  check_shape("matmul", shapes.result, working);
  if (shapes.inner == 0 || count(shapes.result) == 0) return Handle::result(zeros(shapes.result, dtype));

  const std::optional<Array> rows = is_inexact(dtype) ? as_one_matrix(a, b) : std::nullopt;
  const Shape batch = rows ? Shape() : shapes.batch;
  const std::array factors{as_matrices(rows ? *rows : a, true, working, batch),
                           as_matrices(b, false, working, batch)};
  const Formula formula{NodeKind::matmul, static_cast<std::uint8_t>(is_symmetric(factors[0], factors[1])), working};
  Array product = is_inexact(dtype) ? Handle::make(record_whole(formula, working, shapes.result, factors))
                                    : reshape(sum_of_products(factors[0], factors[1]), shapes.result);
  return Handle::result(working == dtype ? std::move(product) : astype(product, dtype));
}

Array Matmul::batch(const Batched& batched) {
  const bool left_is_vector = batched.call.array(0).ndim() == 1;
  const bool right_is_vector = batched.call.array(1).ndim() == 1;
  if (left_is_vector && !batched.mapped[1] && batched.call.array(1).ndim() <= 2)
    return matmul(batched.array(0), batched.array(1));
  if (right_is_vector && !batched.mapped[0] && batched.call.array(0).ndim() <= 2)
    return matmul(batched.array(1), left_is_vector ? batched.array(0) : matrix_transpose(batched.array(0)));
  const std::size_t rank = std::max({batched.call.array(0).ndim(), batched.call.array(1).ndim(), std::size_t{2}});
  const Array a = left_is_vector ? batched.array(0)[{ellipsis, newaxis, Slice{}}] : batched.array(0);
  const Array b = right_is_vector ? batched.array(1)[{ellipsis, newaxis}] : batched.array(1);
  const Array product =
      matmul(batched.mapped[0] ? with_rank(a, rank) : a, batched.mapped[1] ? with_rank(b, rank) : b);
  return product[{ellipsis, left_is_vector ? Index(0) : Index(Slice{}),
                  right_is_vector ? Index(0) : Index(Slice{})}];
}

bool detail::read_dot(const Array& x, const Array& y, void* value) {
  if (x.ndim() != 1 || !is_ordinary(x) || !is_ordinary(y) || innermost_transform() != nullptr) return false;
  const EngineLock lock;
  const std::optional<Element> product = short_dot(x, y);
  if (product) copy_element(static_cast<std::byte*>(value), product->bytes.data(), x.dtype());
  return product.has_value();
}

Array matmul(const Array& a, const Array& b) { return apply(Matmul{}, {a, b}); }

Array Array::matmul(const Array& other) const { return fusible::matmul(*this, other); }

}  // namespace fusible
