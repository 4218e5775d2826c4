#include "ops/linalg/factorization.h"

namespace fusible {

using namespace detail;

namespace {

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

struct Svd : Factorization {
  static constexpr std::string_view name = "svd";
  bool vectors = false;
  bool full = false;

  Fields fields() { return {{"vectors", &vectors}, {"full", &full}}; }

  // The values come first, since they are always there.
  Specs infer(const Call& call) const {
    const Array& x = matrix_operand(call);
    const DType dtype = inexact(x.dtype());
    const std::int64_t k = shorter_side(x);
    Specs results{{stacked(x, {k}), component(dtype)}};
    if (!vectors) return results;
    results.push_back({stacked(x, {rows(x), full ? rows(x) : k}), dtype});
    results.push_back({stacked(x, {full ? columns(x) : k, columns(x)}), dtype});
    return results;
  }

  Arrays compute(const Call& call, const Specs& results) const {
    const Array& x = call.array(0);
    if (x.size() == 0)
      return vectors ? Arrays{nothing(results)[0], identities(results[1]), identities(results[2])}
                     : nothing(results);
    const DType dtype = working(x.dtype());
    const lapack::Routine routine =
        routine_for(call, lapack::svd_routine, dtype, rows(x), columns(x), vectors, vectors && full);
    Arrays operands{in_column_order(x, dtype), room(results[0])};
    for (std::size_t i = 1; i < results.size(); ++i) operands.push_back(room_in_column_order(results[i]));
    run_routine(call, routine, operands);
    Arrays factors{in_dtype(operands[1], results[0].dtype)};
    for (std::size_t i = 1; i < results.size(); ++i)
      factors.push_back(from_column_order(operands[i + 1], results[i].dtype));
    return factors;
  }

  // The routine takes no wide matrix, so it is given the transpose, whose factors are the other's transposed.
  Arrays on_device(const DeviceCall& call) const {
    const DeviceStacks device(call);
    const Array& x = call.array(0);
    const bool is_wide = rows(x) < columns(x);
    const Array a = device.in_columns(is_wide ? matrix_transpose(x) : x);
    const std::int64_t m = columns(a);
    const std::int64_t n = rows(a);
    const Array values = device.room({1, n}, component(device.dtype));
    const Array u = device.room(vectors ? Dims{full ? m : n, m} : Dims{1, 1}, device.dtype);
    const Array vh = vectors ? device.room({n, n}, device.dtype) : u;
    device.run(DeviceStacks::Routine::svd, {a, values, u, vh}, vectors);
    device.check();
    const Array s = DeviceStacks::flat(values);
    if (!vectors) return {s};
    return is_wide ? Arrays{s, vh, u} : Arrays{s, matrix_transpose(u), matrix_transpose(vh)};
  }

  Sparse push(const Step& step, const Sparse& tangents) const {
    const Array& s = step.results[0];
    const auto values = [&](const Array& u, const Array& v) {
      return real(vecdot(u, matmul(tangents[0].value(), v), -2));
    };
    if (!vectors) {
      const linalg::SvdResult thin = linalg::svd(step.array(0), false);
      return {values(thin.u, adjoint(thin.vh))};
    }
    const Array& u = step.results[1];
    const Array v = adjoint(step.results[2]);
    const bool is_full = full && build_of(step) != Build::square;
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
};

struct Pinv : Factorization {
  static constexpr std::string_view name = "pinv";
  static constexpr Nature nature{.fewest = 2, .most = 2};

  // The second operand is each matrix's tolerance.
  static Specs infer(const Call& call) {
    const Array& x = matrix_operand(call);
    const Array& rtol = call.array(1);
    if (!is_float(rtol.dtype()) || !may_equal(rtol.shape(), stacked(x)))
      fail<ValueError>("pinv: {} is not a tolerance for each matrix of {}", to_string(rtol.spec()),
                       describe(x.shape()));
    return {{stacked(x, {columns(x), rows(x)}), inexact(x.dtype())}};
  }

  static Arrays compute(const Call& call, const Specs& results) {
    const Array x = in_dtype(call.array(0), working(results[0].dtype));
    if (x.size() == 0) return nothing(results);
    if (!holds_everywhere(isfinite(x))) check_outcome(call, lapack::Outcome::not_finite);
    const auto [u, s, vh] = linalg::svd(x, false);
    return {in_dtype(matmul(adjoint(vh) * as_row(inverted_above(s, call.array(1))), adjoint(u)), results[0].dtype)};
  }

  static Arrays on_device(const DeviceCall& call) { return compute(call, call.results); }

  // The divided differences of 1 / s have no gap in them where both values are kept, so those may be equal.
  static Sparse push(const Step& step, const Sparse& tangents) {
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
};

}  // namespace

Array detail::pseudoinverse(const Array& x, const Array& rtol) { return apply_all(Pinv{}, {x, rtol})[0]; }

linalg::SvdResult linalg::svd(const Array& x, bool full_matrices) {
  const Arrays results = apply_all(Svd{{}, true, full_matrices}, {x});
  return {results[1], results[0], results[2]};
}

Array linalg::svdvals(const Array& x) {
  check_matrices("svdvals", x);
  return apply_all(Svd{}, {x})[0];
}

}  // namespace fusible
