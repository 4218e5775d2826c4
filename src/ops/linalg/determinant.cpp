#include "ops/linalg/factorization.h"

namespace fusible {

using namespace detail;

namespace {

Array per_matrix(const Array& x) { return as_column(as_column(x)); }

Array trace_of_product(const Array& a, const Array& b) { return sum(matrix_transpose(a) * b, {-2, -1}); }

// With A = U S V^H, the adjugate is det(U V^H) V adj(S) U^H, and adj(S) needs no division.
Array adjugate_by_svd(const Array& x) {
  const auto [u, s, vh] = linalg::svd(x);
  const Array others = prod(where(on_diagonal(x), 1, as_row(s)), -1);
  return matmul(adjoint(vh) * as_row(others * as_column(orientation(u, vh))), adjoint(u));
}

// It is the derivative of the determinant.
struct Adjugate : Factorization {
  static constexpr std::string_view name = "adjugate";

  static Spec infer(const Call& call) { return {square_operand(call).shape(), inexact(call.array(0).dtype())}; }

  // The determinant times the inverse is accurate even near a singular matrix, since their errors cancel. It fails
  // only where one of them is out of range.
  static Arrays compute(const Call& call, const Specs& results) {
    const Array x = in_dtype(call.array(0), working(results[0].dtype));
    if (x.size() == 0) return nothing(results);
    const Array determinant = as_column(as_column(linalg::det(x)));
    const Array product = determinant * quiet_inverse(x);
    const double tiny = component(x.dtype()) == DType::float32 ? std::numeric_limits<float>::min()
                                                               : std::numeric_limits<double>::min();
    const Array stands =
        (all(isfinite(product), {-2, -1}, true) & (abs(determinant) >= tiny)) | !all(isfinite(x), {-2, -1}, true);
    if (holds_everywhere(stands)) return {in_dtype(product, results[0].dtype)};
    return {in_dtype(where(stands, product, adjugate_by_svd(where(stands, 0, x))), results[0].dtype)};
  }

  static Arrays on_device(const DeviceCall& call) { return compute(call, call.results); }

  // In the bases of the singular vectors this needs only products of all but two singular values, so it holds at a
  // singular matrix too.
  static Sparse push(const Step& step, const Sparse& tangents) {
    const auto [u, s, vh] = linalg::svd(step.array(0));
    const Array e = matmul(adjoint(u), tangents[0].value(), adjoint(vh));
    const Array is_same = on_diagonal(e);
    const Array is_left_out = as_row(is_same) | is_same[{ellipsis, newaxis, Slice{}, Slice{}}];
    const Array others = where(is_same, 0, prod(where(is_left_out, 1, as_row(as_row(s))), -1));
    const Array change = where(is_same, sum(others * as_row(diagonal(e)), -1, true), -others * e);
    return {per_matrix(orientation(u, vh)) * matmul(adjoint(vh), change, adjoint(u))};
  }
};

Array adjugate(const Array& x) { return apply_all(Adjugate{}, {x})[0]; }

// With two results, they are the sign and the logarithm.
struct Determinant : Factorization {
  static Arrays compute(const Call& call, const Specs& results) {
    const Array& x = call.array(0);
    Arrays values = nothing(results);
    if (x.size() == 0) {
      values[0] = ones(results[0].shape, results[0].dtype);
      return values;
    }
    const DType dtype = working(x.dtype());
    const lapack::Routine routine =
        routine_for(call, lapack::determinant_routine, dtype, rows(x), results.size() > 1);
    Arrays operands{in_column_order(x, dtype)};
    for (const Spec& result : results) operands.push_back(room(result));
    run_routine(call, routine, operands);
    for (std::size_t i = 0; i < results.size(); ++i) values[i] = in_dtype(operands[i + 1], results[i].dtype);
    return values;
  }

  // The determinant comes from its logarithm, as NumPy's does, so no partial product overflows.
  static Arrays on_device(const DeviceCall& call) {
    const auto [a, pivots] = DeviceStacks(call).lu();
    const Array terms = astype(diagonal(a), promote_types(a.dtype(), DType::float64));
    const Array factors = where(DeviceStacks::flat(pivots) == coordinates(terms, -1) + 1, terms, -terms);
    const Array signs = is_complex(a.dtype()) ? exp(make_complex(0, sum(atan2(imag(factors), real(factors)), -1)))
                                              : prod(sign(factors), -1);
    const Array logarithm = sum(log(abs(terms)), -1);
    return call.results.size() == 1 ? Arrays{signs * exp(logarithm)} : Arrays{signs, logarithm};
  }
};

struct Det : Determinant {
  static constexpr std::string_view name = "det";

  static Spec infer(const Call& call) { return {stacked(square_operand(call)), inexact(call.array(0).dtype())}; }

  static Sparse push(const Step& step, const Sparse& tangents) {
    return {trace_of_product(adjugate(step.array(0)), tangents[0].value())};
  }

  static Sparse pull(const Step& step, const Active& /*active*/, const Sparse& cotangents) {
    return {per_matrix(cotangents[0].value()) * adjoint(adjugate(step.array(0)))};
  }
};

struct Slogdet : Determinant {
  static constexpr std::string_view name = "slogdet";

  static Specs infer(const Call& call) {
    const Spec sign = Det::infer(call);
    return {sign, {sign.shape, component(sign.dtype)}};
  }

  static Sparse push(const Step& step, const Sparse& tangents) {
    const Array change = trace_of_product(quiet_inverse(step.array(0)), tangents[0].value());
    if (!is_complex(change.dtype())) return {std::nullopt, change};
    return {step.results[0] * i_unit * imag(change), real(change)};
  }

  static Sparse pull(const Step& step, const Active& /*active*/, const Sparse& cotangents) {
    const Array& sign = step.results[0];
    std::optional<Array> g = cotangents[1];
    if (cotangents[0] && is_complex(sign.dtype())) {
      const Array turn = i_unit * imag(conj(sign) * cotangents[0].value());
      g = g ? *g + turn : turn;
    }
    if (!g) return {};
    return {per_matrix(*g) * adjoint(quiet_inverse(step.array(0)))};
  }
};

}  // namespace

Array linalg::det(const Array& x) { return apply_all(Det{}, {x})[0]; }

linalg::SlogdetResult linalg::slogdet(const Array& x) {
  const Arrays results = apply_all(Slogdet{}, {x});
  return {results[0], results[1]};
}

}  // namespace fusible
