// The derivatives of the ops that call LAPACK. Where reverse mode has no rule, it transposes the forward one.
#include "autodiff/op_rules.h"
#include "core/fail.h"
#include "fusible/creation.h"
#include "fusible/elementwise.h"
#include "fusible/indexing.h"
#include "fusible/linalg.h"
#include "fusible/manipulation.h"
#include "fusible/matmul.h"
#include "fusible/reduction.h"
#include "ops/linalg/matrices.h"

namespace fusible::detail {
namespace {

using Active = std::vector<bool>;

constexpr std::complex<double> i_unit(0, 1);

using fusible::matmul;
Array matmul(const Array& a, const Array& b, const Array& c) { return matmul(matmul(a, b), c); }

Array per_matrix(const Array& x) { return as_column(as_column(x)); }

Array trace_of_product(const Array& a, const Array& b) { return sum(matrix_transpose(a) * b, {-2, -1}); }

// The lower triangle, with its diagonal halved.
Array lower_half(const Array& x) { return where(on_diagonal(x), 0.5 * x, tril(x)); }

// The Hermitian matrix that an op makes of the lower triangle.
Array from_lower(const Array& x) {
  const Array half = lower_half(x);
  return half + adjoint(half);
}

// x / y where the mask is true, and 0 elsewhere, in every derivative.
Array masked_quotient(const Array& mask, const Array& x, const Array& y) {
  return where(mask, x / where(mask, y, 1), 0);
}

// x[i, j] / (values[j] - values[i]) off the diagonal. Rounding pulls repeated values a little apart, and a quotient
// by such a gap would be any number at all, so it is NaN.
Array over_gaps(const Array& x, const Array& values) {
  if (columns(values) == 0) return x;
  const double rounding = component(values.dtype()) == DType::float64 ? 0x1p-49 : 0x1p-20;
  const Array gaps = as_row(values) - as_column(values);
  const Array least = rounding * as_column(max(abs(stop_gradient(values)), -1, true));
  const Array is_distinct = abs(stop_gradient(gaps)) > least;
  return masked_quotient(!on_diagonal(x), x, where(is_distinct, gaps, std::numeric_limits<double>::quiet_NaN()));
}

Array adjugate(const Array& x) { return apply_all(Op::adjugate, {x})[0]; }

Sparse push_det(const Step& step, const Sparse& tangents) {
  return {trace_of_product(adjugate(step.array(0)), tangents[0].value())};
}

Sparse pull_det(const Step& step, const Active& /*active*/, const Sparse& cotangents) {
  return {per_matrix(cotangents[0].value()) * adjoint(adjugate(step.array(0)))};
}

// In the bases of the singular vectors this needs only products of all but two singular values, so it holds at a
// singular matrix too.
Sparse push_adjugate(const Step& step, const Sparse& tangents) {
  const auto [u, s, vh] = linalg::svd(step.array(0));
  const Array e = matmul(adjoint(u), tangents[0].value(), adjoint(vh));
  const Array is_same = on_diagonal(e);
  const Array is_left_out = as_row(is_same) | is_same[{ellipsis, newaxis, Slice{}, Slice{}}];
  const Array others = where(is_same, 0, prod(where(is_left_out, 1, as_row(as_row(s))), -1));
  const Array change = where(is_same, sum(others * as_row(diagonal(e)), -1, true), -others * e);
  return {per_matrix(orientation(u, vh)) * matmul(adjoint(vh), change, adjoint(u))};
}

Sparse push_slogdet(const Step& step, const Sparse& tangents) {
  const Array change = trace_of_product(quiet_inverse(step.array(0)), tangents[0].value());
  if (!is_complex(change.dtype())) return {std::nullopt, change};
  return {step.results[0] * i_unit * imag(change), real(change)};
}

Sparse pull_slogdet(const Step& step, const Active& /*active*/, const Sparse& cotangents) {
  const Array& sign = step.results[0];
  std::optional<Array> g = cotangents[1];
  if (cotangents[0] && is_complex(sign.dtype())) {
    const Array turn = i_unit * imag(conj(sign) * cotangents[0].value());
    g = g ? *g + turn : turn;
  }
  if (!g) return {};
  return {per_matrix(*g) * adjoint(quiet_inverse(step.array(0)))};
}

Sparse push_inv(const Step& step, const Sparse& tangents) {
  return {-matmul(step.results[0], tangents[0].value(), step.results[0])};
}

Sparse pull_inv(const Step& step, const Active& /*active*/, const Sparse& cotangents) {
  const Array inverse = adjoint(step.results[0]);
  return {-matmul(inverse, cotangents[0].value(), inverse)};
}

// The part of a matrix that a solver reads.
Array part_read(const Step& step, const Array& a) {
  if (step.op == Op::solve) return a;
  const std::int64_t skipped = step.attributes.options[1] != 0 ? 1 : 0;
  return step.attributes.options[0] != 0 ? triu(a, skipped) : tril(a, -skipped);
}

Sparse push_solve(const Step& step, const Sparse& tangents) {
  std::optional<Array> change = tangents[1];
  if (tangents[0]) {
    const Array product = matmul(part_read(step, tangents[0].value()), step.results[0]);
    change = change ? *change - product : -product;
  }
  return {apply_all(step.op, {step.array(0), change.value()}, step.attributes.options)[0]};
}

Sparse pull_solve(const Step& step, const Active& active, const Sparse& cotangents) {
  Options options = step.attributes.options;
  if (step.op == Op::solve_triangular) options[0] = options[0] == 0 ? 1 : 0;
  const Array g = apply_all(step.op, {adjoint(step.array(0)), cotangents[0].value()}, options)[0];
  if (!active[0]) return {std::nullopt, g};
  return {part_read(step, matmul(-g, adjoint(step.results[0]))), g};
}

Arrays batch_solve(const Batched& batched) {
  return {solve_system(batched.call.op, batched.operands[0], batched.operands[1], batched.call.attributes.options)};
}

// The upper factor is the adjoint of the lower one of the adjoint.
Array as_lower(const Step& step, const Array& x) { return step.attributes.options[0] != 0 ? adjoint(x) : x; }

// T^-1 x T^-H for a Hermitian x and a triangular T.
Array between_inverses(const Array& t, bool upper, const Array& x) {
  return quiet_substitute(t, adjoint(quiet_substitute(t, x, upper)), upper);
}

Sparse push_cholesky(const Step& step, const Sparse& tangents) {
  const Array factor = as_lower(step, step.results[0]);
  const Array change = between_inverses(factor, false, from_lower(as_lower(step, tangents[0].value())));
  return {as_lower(step, matmul(factor, lower_half(change)))};
}

Sparse pull_cholesky(const Step& step, const Active& /*active*/, const Sparse& cotangents) {
  const Array factor = adjoint(as_lower(step, step.results[0]));
  const Array g = from_lower(matmul(factor, tril(as_lower(step, cotangents[0].value()))));
  return {as_lower(step, lower_half(between_inverses(factor, true, g)))};
}

Sparse push_eigh(const Step& step, const Sparse& tangents) {
  const bool has_vectors = step.results.size() > 1;
  const Array v = has_vectors ? step.results[1] : linalg::eigh(step.array(0)).eigenvectors;
  const Array image = matmul(from_lower(tangents[0].value()), v);
  const Array values = real(vecdot(v, image, -2));
  if (!has_vectors) return {values};
  return {values, matmul(v, over_gaps(matmul(adjoint(v), image), step.results[0]))};
}

// LAPACK gives each vector unit length and makes its largest element real, and the change keeps both so.
Sparse push_eig(const Step& step, const Sparse& tangents) {
  const bool has_vectors = step.results.size() > 1;
  const Array v = has_vectors ? step.results[1] : linalg::eig(step.array(0)).eigenvectors;
  const Array e = matmul(quiet_inverse(v), tangents[0].value(), v);
  if (!has_vectors || columns(v) == 0) return {diagonal(e)};
  const Array change = matmul(v, over_gaps(e, step.results[0]));
  const Array is_pinned = coordinates(v, -2) == argmax(where(imag(v) == 0, abs(v), 0), -2, true);
  const Array turn = sum(masked_quotient(is_pinned, imag(change), real(v)), -2, true);
  return {diagonal(e), change - v * make_complex(as_row(real(vecdot(v, change, -2))), turn)};
}

enum class Build : std::uint8_t { tall, square, wide };

Build build_of(const Step& step) {
  const Array& x = step.array(0);
  if (rows(x) == columns(x) && rows(x) != unknown_extent) return Build::square;
  if (rows(x) < 0 || columns(x) < 0) {
    fail<TypeError>("{}: its derivative must know which side of a traced {} is the longer", name(step.op),
                    to_string(x.spec()));
  }
  return rows(x) > columns(x) ? Build::tall : Build::wide;
}

Array first_columns(const Array& x, std::int64_t count) { return x[{ellipsis, Slice{0, count}}]; }

// The change in a square unitary matrix, from that in its first columns. The others turn no more than they must.
Array completed(const Array& whole, const Array& change) {
  const std::int64_t k = columns(change);
  const Array rest = whole[{ellipsis, Slice{k}}];
  return concat({change, -matmul(first_columns(whole, k), matmul(adjoint(change), rest))}, -1);
}

std::pair<Array, Array> push_tall_qr(const Array& q, const Array& r, const Array& tangent) {
  const Array b = matrix_transpose(quiet_substitute(matrix_transpose(r), matrix_transpose(tangent), false));
  const Array c = matmul(adjoint(q), b);
  const Array growth = adjoint(lower_half(c + adjoint(c)));
  return {b - matmul(q, growth), matmul(growth, r)};
}

Sparse push_qr(const Step& step, const Sparse& tangents) {
  const Array& q = step.results[0];
  const Array& r = step.results[1];
  const Array& tangent = tangents[0].value();
  const Build build = build_of(step);
  if (build == Build::wide) {
    const Array dq = push_tall_qr(q, first_columns(r, rows(r)), first_columns(tangent, rows(r))).first;
    return {dq, triu(matmul(adjoint(q), tangent - matmul(dq, r)))};
  }
  if (build == Build::square || step.attributes.options[0] == 0) {
    const auto [dq, dr] = push_tall_qr(q, r, tangent);
    return {dq, dr};
  }
  const std::int64_t n = columns(r);
  const auto [dq, dr] = push_tall_qr(first_columns(q, n), r[{ellipsis, Slice{0, n}, Slice{}}], tangent);
  return {completed(q, dq), concat({dr, zeros_like(r[{ellipsis, Slice{n}, Slice{}}])}, -2)};
}

// A change in a matrix, in the bases of its singular vectors.
struct SingularChange {
  SingularChange(Array left, Array right, Array change)
      : u(std::move(left)),
        v(std::move(right)),
        tangent(std::move(change)),
        image(matmul(tangent, v)),
        inside(matmul(adjoint(u), image)) {}

  Array hermitian() const { return 0.5 * (inside + adjoint(inside)); }
  Array skew() const { return 0.5 * (inside - adjoint(inside)); }
  // What lies outside the span of the vectors on the longer side.
  Array outside_u() const { return image - matmul(u, inside); }
  Array outside_v() const { return matmul(adjoint(tangent), u) - matmul(v, adjoint(inside)); }

  Array u;
  Array v;
  Array tangent;
  Array image;
  Array inside;
};

Sparse push_svd(const Step& step, const Sparse& tangents) {
  const Array& s = step.results[0];
  const auto values = [&](const Array& u, const Array& v) {
    return real(vecdot(u, matmul(tangents[0].value(), v), -2));
  };
  if (step.results.size() == 1) {
    const linalg::SvdResult thin = linalg::svd(step.array(0), false);
    return {values(thin.u, adjoint(thin.vh))};
  }
  const Array& u = step.results[1];
  const Array v = adjoint(step.results[2]);
  const bool is_full = step.attributes.options[1] != 0 && build_of(step) != Build::square;
  const auto thin = [&](const Array& x) { return is_full ? first_columns(x, columns(s)) : x; };
  const SingularChange change(thin(u), thin(v), tangents[0].value());
  const Array together = over_gaps(change.hermitian(), s);
  const Array apart =
      masked_quotient(!on_diagonal(together) | is_complex(u.dtype()), change.skew(), as_row(s) + as_column(s));
  Array du = matmul(change.u, together + apart);
  Array dv = matmul(change.v, together - apart);
  if (rows(u) != columns(s) || rows(u) == unknown_extent) du = du + change.outside_u() / as_row(s);
  if (rows(v) != columns(s) || rows(v) == unknown_extent) dv = dv + change.outside_v() / as_row(s);
  const auto whole = [&](const Array& x, const Array& dx) {
    return is_full && columns(x) > columns(s) ? completed(x, dx) : dx;
  };
  return {real(diagonal(change.inside)), whole(u, du), adjoint(whole(v, dv))};
}

// The divided differences of 1 / s have no gap in them where both values are kept, so those may be equal.
Sparse push_pinv(const Step& step, const Sparse& tangents) {
  if (!tangents[0]) return {};
  const auto [u, s, vh] = linalg::svd(step.array(0), false);
  const SingularChange change(u, adjoint(vh), tangents[0].value());
  const Array g = inverted_above(s, step.array(1));
  const Array is_mixed = as_row(g == 0) != as_column(g == 0);
  const Array both = as_row(g) * as_column(g);
  const Array over_gap = masked_quotient(is_mixed, as_row(g) - as_column(g), as_row(s) - as_column(s)) - both;
  const Array over_sum = masked_quotient(is_mixed, as_row(g) + as_column(g), as_row(s) + as_column(s)) + both;
  Array left = matmul(change.v, over_gap * change.hermitian() - over_sum * change.skew());
  const auto has_outside = [&, k = columns(s)](const Array& x) { return rows(x) != k || k == unknown_extent; };
  const Array weights = as_row(g);
  if (has_outside(change.v)) left = left + change.outside_v() * weights * weights;
  const Array result = matmul(left, adjoint(u));
  return {has_outside(u) ? result + matmul(change.v, adjoint(change.outside_u() * weights * weights)) : result};
}

constexpr auto rules = std::to_array<OpRules>({
    {Op::adjugate, push_adjugate},
    {Op::cholesky, push_cholesky, pull_cholesky},
    {Op::det, push_det, pull_det},
    {Op::slogdet, push_slogdet, pull_slogdet},
    {Op::eig, push_eig},
    {Op::eigh, push_eigh},
    {Op::inv, push_inv, pull_inv},
    {Op::pinv, push_pinv},
    {Op::qr, push_qr},
    {Op::solve, push_solve, pull_solve, batch_solve},
    {Op::solve_triangular, push_solve, pull_solve, batch_solve},
    {Op::svd, push_svd},
});

}  // namespace

std::span<const OpRules> linalg_rules() { return rules; }

}  // namespace fusible::detail
