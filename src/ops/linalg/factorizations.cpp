// The ops that call LAPACK: their checks, their results' specs and their functions.
#include "core/fail.h"
#include "core/layout.h"
#include "core/symbols.h"
#include "fusible/creation.h"
#include "fusible/elementwise.h"
#include "fusible/linalg.h"
#include "ops/linalg/matrices.h"
#include "ops/linalg/stacks.h"
#include "ops/shape_rules.h"

namespace fusible {

using namespace detail;

namespace {

const Array& square_operand(const Call& call) {
  check_square(name(call.op), call.array(0));
  return call.array(0);
}

const Array& matrix_operand(const Call& call) {
  check_matrices(name(call.op), call.array(0));
  return call.array(0);
}

std::int64_t shorter_side(const Array& x) {
  const auto [least, greatest] = std::minmax({rows(x), columns(x)});
  return least >= 0 || least == greatest ? least : greatest == 0 ? 0 : unknown_extent;
}

Specs infer_same(const Call& call) { return {{square_operand(call).shape(), inexact(call.array(0).dtype())}}; }

Specs infer_det(const Call& call) {
  const Array& x = square_operand(call);
  Specs results{{stacked(x), inexact(x.dtype())}};
  if (call.op == Op::slogdet) results.push_back({stacked(x), component(inexact(x.dtype()))});
  return results;
}

Specs infer_eigen(const Call& call) {
  const Array& x = square_operand(call);
  const bool is_general = call.op == Op::eig;
  const DType dtype = is_general ? promote_types(inexact(x.dtype()), DType::complex64) : inexact(x.dtype());
  Specs results{{stacked(x, {columns(x)}), is_general ? dtype : component(dtype)}};
  if (call.attributes.options[0] != 0) results.push_back({x.shape(), dtype});
  return results;
}

Specs infer_qr(const Call& call) {
  const Array& x = matrix_operand(call);
  const std::int64_t kept = call.attributes.options[0] != 0 ? rows(x) : shorter_side(x);
  return {{stacked(x, {rows(x), kept}), inexact(x.dtype())}, {stacked(x, {kept, columns(x)}), inexact(x.dtype())}};
}

// The values come first, since they are always there.
Specs infer_svd(const Call& call) {
  const Array& x = matrix_operand(call);
  const DType dtype = inexact(x.dtype());
  const std::int64_t k = shorter_side(x);
  const bool full = call.attributes.options[1] != 0;
  Specs results{{stacked(x, {k}), component(dtype)}};
  if (call.attributes.options[0] == 0) return results;
  results.push_back({stacked(x, {rows(x), full ? rows(x) : k}), dtype});
  results.push_back({stacked(x, {full ? columns(x) : k, columns(x)}), dtype});
  return results;
}

// Both operands have the same leading axes.
Specs infer_solve(const Call& call) {
  const Array& a = square_operand(call);
  const Array& b = call.array(1);
  if (b.ndim() != a.ndim() || !may_equal(b.shape(), stacked(a, {rows(a), columns(b)})))
    fail<ValueError>("{}: shapes {} and {} do not align", name(call.op), describe(a.shape()), describe(b.shape()));
  return {{b.shape(), promote_types(inexact(a.dtype()), inexact(b.dtype()))}};
}

// The second operand is each matrix's tolerance.
Specs infer_pinv(const Call& call) {
  const Array& x = matrix_operand(call);
  const Array& rtol = call.array(1);
  if (!is_float(rtol.dtype()) || !may_equal(rtol.shape(), stacked(x)))
    fail<ValueError>("pinv: {} is not a tolerance for each matrix of {}", to_string(rtol.spec()),
                     describe(x.shape()));
  return {{stacked(x, {columns(x), rows(x)}), inexact(x.dtype())}};
}

constexpr auto on_host = Definition::Runs::on_host;

constexpr auto definitions = std::to_array<Definition>({
    {Op::adjugate, "adjugate", on_host, infer_same, execute_adjugate},
    {Op::cholesky, "cholesky", on_host, infer_same, execute_cholesky, 1, 1, {{{"upper", true}}}},
    {Op::det, "det", on_host, infer_det, execute_det},
    {Op::slogdet, "slogdet", on_host, infer_det, execute_det},
    {Op::eig, "eig", on_host, infer_eigen, execute_eig, 1, 1, {{{"vectors", true}}}},
    {Op::eigh, "eigh", on_host, infer_eigen, execute_eigh, 1, 1, {{{"vectors", true}}}},
    {Op::inv, "inv", on_host, infer_same, execute_inv, 1, 1, {{{"quiet", true}}}},
    {Op::pinv, "pinv", on_host, infer_pinv, execute_pinv, 2, 2},
    {Op::qr, "qr", on_host, infer_qr, execute_qr, 1, 1, {{{"complete", true}}}},
    {Op::solve, "solve", on_host, infer_solve, execute_solve, 2, 2},
    {Op::solve_triangular,
     "solve_triangular",
     on_host,
     infer_solve,
     execute_solve_triangular,
     2,
     2,
     {{{"upper", true}, {"unit_diagonal", true}, {"quiet", true}}}},
    {Op::svd, "svd", on_host, infer_svd, execute_svd, 1, 1, {{{"vectors", true}, {"full", true}}}},
});

// The right-hand sides that share a matrix are more columns. That is one factorization, and the matrix's gradient
// one product. `own` lists the leading axes of `b` along which the matrices differ, and `shared` the others.
Array solve_side_by_side(Op op, const Array& a, const Array& b, const Dims& own, const Dims& shared,
                         const Options& options) {
  const auto last = std::ssize(b.shape()) - 1;
  Dims order = own;
  std::ranges::copy(shared, std::back_inserter(order));
  order.push_back(last);
  order.push_back(last - 1);
  const Array vectors = permute_dims(b, order);
  Shape sides(std::span(vectors.shape()).first(own.size()));
  Shape squares = sides;
  for (const std::int64_t extent : {std::int64_t{-1}, rows(b)}) sides.push_back(extent);
  for (const std::int64_t extent : {rows(a), columns(a)}) squares.push_back(extent);
  const Array matrices = a.shape() == squares ? a : reshape(a, squares);
  const Array solution = apply_all(op, {matrices, matrix_transpose(reshape(vectors, sides))}, options)[0];
  return copy(permute_dims(reshape(matrix_transpose(solution), vectors.shape()), inverse(order)));
}

Array solve_stacks(Op op, const Array& a, const Array& b, const Shape& batch, const Options& options) {
  const bool is_known = is_fixed(batch) && is_fixed(b.shape()) && (a.ndim() == 2 || is_fixed(a.shape()));
  const double size = is_known ? static_cast<double>(count(batch)) * static_cast<double>(rows(b) * columns(b)) : 0;
  Dims own;
  Dims shared;
  for (std::int64_t axis = 0; axis < std::ssize(batch); ++axis) {
    const std::int64_t in_a = axis + std::ssize(a.shape()) - 2 - std::ssize(batch);
    (in_a < 0 || a.shape()[in_a] != batch[axis] ? shared : own).push_back(axis);
  }
  if (!shared.empty() && size > 0 && size <= std::numeric_limits<int>::max())
    return solve_side_by_side(op, a, with_stack(b, batch), own, shared, options);
  const auto widened = [&](const Array& x) {
    return std::ranges::equal(stacked(x), batch, pair_up) ? x : with_stack(x, batch);
  };
  return apply_all(op, {widened(a), widened(b)}, options)[0];
}

}  // namespace

std::span<const Definition> detail::linalg_definitions() { return definitions; }

Array detail::solve_system(Op op, const Array& a, const Array& b, const Options& options) {
  check_square(name(op), a);
  const bool is_vector = b.ndim() == 1;
  const Array sides = is_vector ? as_column(b) : b;
  const std::optional<Shape> batch = b.ndim() == 0 ? std::nullopt : try_broadcast(stacked(a), stacked(sides));
  if (!batch || !pair_up(rows(a), rows(sides)))
    fail<ValueError>("{}: shapes {} and {} do not align", name(op), describe(a.shape()), describe(b.shape()));
  const Array solution = solve_stacks(op, a, sides, *batch, options);
  return is_vector ? solution[{ellipsis, 0}] : solution;
}

namespace linalg {

Array cholesky(const Array& x, bool upper) { return apply_all(Op::cholesky, {x}, {upper})[0]; }

Array det(const Array& x) { return apply_all(Op::det, {x})[0]; }

SlogdetResult slogdet(const Array& x) {
  const Arrays results = apply_all(Op::slogdet, {x});
  return {results[0], results[1]};
}

EigResult eig(const Array& x) {
  const Arrays results = apply_all(Op::eig, {x}, {1});
  return {results[0], results[1]};
}

Array eigvals(const Array& x) {
  check_square("eigvals", x);
  return apply_all(Op::eig, {x})[0];
}

EigResult eigh(const Array& x) {
  const Arrays results = apply_all(Op::eigh, {x}, {1});
  return {results[0], results[1]};
}

Array eigvalsh(const Array& x) {
  check_square("eigvalsh", x);
  return apply_all(Op::eigh, {x})[0];
}

Array inv(const Array& x) { return apply_all(Op::inv, {x})[0]; }

QrResult qr(const Array& x, bool complete) {
  const Arrays results = apply_all(Op::qr, {x}, {complete});
  return {results[0], results[1]};
}

Array solve(const Array& a, const Array& b) { return solve_system(Op::solve, a, b, {}); }

Array solve_triangular(const Array& a, const Array& b, bool upper, bool unit_diagonal) {
  return solve_system(Op::solve_triangular, a, b, {upper, unit_diagonal});
}

SvdResult svd(const Array& x, bool full_matrices) {
  const Arrays results = apply_all(Op::svd, {x}, {1, full_matrices});
  return {results[1], results[0], results[2]};
}

Array svdvals(const Array& x) {
  check_matrices("svdvals", x);
  return apply_all(Op::svd, {x})[0];
}

}  // namespace linalg
}  // namespace fusible
