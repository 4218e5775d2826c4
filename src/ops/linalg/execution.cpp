// Lays the operands of each factorization out for LAPACK, and its results out for the caller.
#include <algorithm>

#include "core/fail.h"
#include "fusible/creation.h"
#include "fusible/elementwise.h"
#include "fusible/linalg.h"
#include "fusible/matmul.h"
#include "fusible/reduction.h"
#include "ops/host.h"
#include "ops/linalg/matrices.h"
#include "ops/linalg/stacks.h"

namespace fusible::detail {
namespace {

// A routine is made before any operand is copied, so a size that LAPACK cannot take is refused at no cost.
template <class Make, class... Arguments>
lapack::Routine plan(const Call& call, Make make, Arguments... arguments) {
  try {
    return make(arguments...);
  } catch (const ValueError& error) {
    fail<ValueError>("{}: shape {} is too large: {}", name(call.op), describe(call.array(0).shape()), error.what());
  }
}

void run(const Call& call, const lapack::Routine& routine, const Arrays& operands) {
  check_outcome(call, run_on_stacks(routine, stacked(call.array(0)), operands));
}

// Memory for a result, in the dtype that it is computed in.
Array room(const Spec& result) { return uninitialized({result.shape, working(result.dtype)}); }

Array room_in_column_order(Spec result) {
  std::swap(result.shape.back(), result.shape[result.shape.size() - 2]);
  return room(result);
}

Array zeros_as(const Spec& spec) { return zeros(spec.shape, spec.dtype); }

// The square factor of a matrix with no elements.
Array identities(const Spec& spec) {
  if (count(spec.shape) == 0) return zeros_as(spec);
  return full(spec.shape, eye(spec.shape.back(), spec.shape.back()), spec.dtype);
}

Arrays nothing(const Specs& results) {
  Arrays arrays;
  for (const Spec& result : results) arrays.push_back(zeros_as(result));
  return arrays;
}

bool has_dense_matrices(const Array& x) {
  const Layout& layout = Handle::layout(x);
  return rows(x) == 1 || (layout.strides.back() == 1 && layout.strides[x.ndim() - 2] == columns(x));
}

// With A = U S V^H, the adjugate is det(U V^H) V adj(S) U^H, and adj(S) needs no division.
Array adjugate_by_svd(const Array& x) {
  const auto [u, s, vh] = linalg::svd(x);
  const Array others = prod(where(on_diagonal(x), 1, as_row(s)), -1);
  return matmul(adjoint(vh) * as_row(others * as_column(orientation(u, vh))), adjoint(u));
}

}  // namespace

Arrays execute_cholesky(const Call& call, const Specs& results) {
  const Array& x = call.array(0);
  if (x.size() == 0) return nothing(results);
  const DType dtype = working(x.dtype());
  const lapack::Routine routine =
      plan(call, lapack::cholesky_routine, dtype, rows(x), call.attributes.options[0] != 0);
  const Array factor = writable_copy(x, dtype);
  run(call, routine, {factor});
  return {in_dtype(factor, results[0].dtype)};
}

Arrays execute_det(const Call& call, const Specs& results) {
  const Array& x = call.array(0);
  Arrays values = nothing(results);
  if (x.size() == 0) {
    values[0] = ones(results[0].shape, results[0].dtype);
    return values;
  }
  const DType dtype = working(x.dtype());
  const lapack::Routine routine = plan(call, lapack::determinant_routine, dtype, rows(x), call.op == Op::slogdet);
  Arrays operands{in_column_order(x, dtype)};
  for (const Spec& result : results) operands.push_back(room(result));
  run(call, routine, operands);
  for (std::size_t i = 0; i < results.size(); ++i) values[i] = in_dtype(operands[i + 1], results[i].dtype);
  return values;
}

Arrays execute_inv(const Call& call, const Specs& results) {
  const Array& x = call.array(0);
  if (x.size() == 0) return nothing(results);
  const DType dtype = working(x.dtype());
  const lapack::Routine routine = plan(call, lapack::inverse_routine, dtype, rows(x));
  const Array inverse = room(results[0]);
  const lapack::Outcome outcome = run_on_stacks(routine, stacked(x), {in_column_order(x, dtype), inverse});
  if (call.attributes.options[0] == 0) check_outcome(call, outcome);
  return {in_dtype(inverse, results[0].dtype)};
}

// The determinant times the inverse is accurate even near a singular matrix, since their errors cancel. It fails
// only where one of them is out of range.
Arrays execute_adjugate(const Call& call, const Specs& results) {
  const Array x = in_dtype(call.array(0), working(results[0].dtype));
  if (x.size() == 0) return nothing(results);
  const Array determinant = as_column(as_column(linalg::det(x)));
  const Array product = determinant * quiet_inverse(x);
  const double tiny = component(x.dtype()) == DType::float32 ? std::numeric_limits<float>::min()
                                                             : std::numeric_limits<double>::min();
  const Array stands =
      (all(isfinite(product), {-2, -1}, true) & (abs(determinant) >= tiny)) | !all(isfinite(x), {-2, -1}, true);
  if (std::get<bool>(all(stands).item().value())) return {in_dtype(product, results[0].dtype)};
  return {in_dtype(where(stands, product, adjugate_by_svd(where(stands, 0, x))), results[0].dtype)};
}

Arrays execute_solve(const Call& call, const Specs& results) {
  const Array& b = call.array(1);
  if (b.size() == 0) return nothing(results);
  const Array a = without_repeats(call.array(0));
  const DType dtype = working(results[0].dtype);
  const std::int64_t n = rows(a);
  if (a.shape() == call.array(0).shape()) {
    const lapack::Routine routine = plan(call, lapack::solve_routine, dtype, n, columns(b));
    const Array x = in_column_order(b, dtype);
    run(call, routine, {in_column_order(a, dtype), x});
    return {from_column_order(x, results[0].dtype)};
  }
  // A matrix that is repeated is factored once.
  const lapack::Routine factor = plan(call, lapack::lu_routine, dtype, n);
  const lapack::Routine solve = plan(call, lapack::lu_solve_routine, dtype, n, columns(b));
  const Array x = in_column_order(b, dtype);
  const Array factors = in_column_order(a, dtype);
  const Array pivots = uninitialized({stacked(a, {n}), DType::int32});
  check_outcome(call, run_on_stacks(factor, stacked(a), {factors, pivots}));
  run_on_stacks(solve, stacked(b), {factors, pivots, x});
  return {from_column_order(x, results[0].dtype)};
}

Arrays execute_solve_triangular(const Call& call, const Specs& results) {
  const Array& b = call.array(1);
  if (b.size() == 0) return nothing(results);
  const auto [upper, unit_diagonal, quiet] = call.attributes.options;
  const DType dtype = working(results[0].dtype);
  Array a = without_repeats(call.array(0));
  const bool by_columns = !has_dense_matrices(a) && has_dense_matrices(matrix_transpose(a));
  const lapack::Routine routine = plan(call, lapack::triangular_routine, dtype, rows(a), columns(b),
                                       lapack::Triangle{upper != 0, unit_diagonal != 0, !by_columns});
  a = contiguous(in_dtype(by_columns ? matrix_transpose(a) : a, dtype));
  const Array x = writable_copy(b, dtype);
  const lapack::Outcome outcome = run_on_stacks(routine, stacked(b), {a, x});
  if (quiet == 0) check_outcome(call, outcome);
  return {in_dtype(x, results[0].dtype)};
}

Arrays execute_qr(const Call& call, const Specs& results) {
  const Array& x = call.array(0);
  if (x.size() == 0) return {identities(results[0]), zeros_as(results[1])};
  const DType dtype = working(x.dtype());
  const std::int64_t kept = results[0].shape.back();
  const lapack::Routine routine = plan(call, lapack::qr_routine, dtype, rows(x), columns(x), kept);
  const Array a = in_column_order(x, dtype);
  const Array q = kept == columns(x) ? a : room_in_column_order(results[0]);
  const Array r = room(results[1]);
  run(call, routine, {a, q, r});
  return {from_column_order(q, results[0].dtype), in_dtype(r, results[1].dtype)};
}

Arrays execute_eigh(const Call& call, const Specs& results) {
  const Array& x = call.array(0);
  if (x.size() == 0) return nothing(results);
  const DType dtype = working(x.dtype());
  const lapack::Routine routine = plan(call, lapack::eigh_routine, dtype, rows(x), results.size() > 1);
  const Array a = in_column_order(x, dtype);
  const Array values = room(results[0]);
  run(call, routine, {a, values});
  if (results.size() == 1) return {in_dtype(values, results[0].dtype)};
  return {in_dtype(values, results[0].dtype), from_column_order(a, results[1].dtype)};
}

Arrays execute_eig(const Call& call, const Specs& results) {
  const Array& x = call.array(0);
  if (x.size() == 0) return nothing(results);
  const DType dtype = working(x.dtype());
  const lapack::Routine routine = plan(call, lapack::eig_routine, dtype, rows(x), results.size() > 1);
  Arrays operands{in_column_order(x, dtype)};
  for (const Spec& result : results) operands.push_back(room(result));
  run(call, routine, operands);
  if (results.size() == 1) return {operands[1]};
  return {operands[1], from_column_order(operands[2], results[1].dtype)};
}

Arrays execute_svd(const Call& call, const Specs& results) {
  const Array& x = call.array(0);
  const bool vectors = results.size() > 1;
  if (x.size() == 0)
    return vectors ? Arrays{zeros_as(results[0]), identities(results[1]), identities(results[2])}
                   : nothing(results);
  const DType dtype = working(x.dtype());
  const lapack::Routine routine = plan(call, lapack::svd_routine, dtype, rows(x), columns(x), vectors,
                                       vectors && call.attributes.options[1] != 0);
  Arrays operands{in_column_order(x, dtype), room(results[0])};
  for (std::size_t i = 1; i < results.size(); ++i) operands.push_back(room_in_column_order(results[i]));
  run(call, routine, operands);
  Arrays factors{in_dtype(operands[1], results[0].dtype)};
  for (std::size_t i = 1; i < results.size(); ++i)
    factors.push_back(from_column_order(operands[i + 1], results[i].dtype));
  return factors;
}

Arrays execute_pinv(const Call& call, const Specs& results) {
  const Array x = in_dtype(call.array(0), working(results[0].dtype));
  if (x.size() == 0) return nothing(results);
  if (!std::get<bool>(all(isfinite(x)).item().value())) check_outcome(call, lapack::Outcome::not_finite);
  const auto [u, s, vh] = linalg::svd(x, false);
  return {in_dtype(matmul(adjoint(vh) * as_row(inverted_above(s, call.array(1))), adjoint(u)), results[0].dtype)};
}

}  // namespace fusible::detail
