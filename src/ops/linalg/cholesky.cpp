#include "ops/linalg/factorization.h"

namespace fusible {

using namespace detail;

namespace {

// T^-1 x T^-H for a Hermitian x and a triangular T.
Array between_inverses(const Array& t, bool upper, const Array& x) {
  return quiet_substitute(t, adjoint(quiet_substitute(t, x, upper)), upper);
}

struct Cholesky : Factorization {
  static constexpr std::string_view name = "cholesky";
  bool upper = false;

  Fields fields() { return {{"upper", &upper}}; }
  static Spec infer(const Call& call) { return {square_operand(call).shape(), inexact(call.array(0).dtype())}; }

  Arrays compute(const Call& call, const Specs& results) const {
    const Array& x = call.array(0);
    if (x.size() == 0) return nothing(results);
    const DType dtype = working(x.dtype());
    const lapack::Routine routine = routine_for(call, lapack::cholesky_routine, dtype, rows(x), upper);
    const Array factor = writable_copy(x, dtype);
    run_routine(call, routine, {factor});
    return {in_dtype(factor, results[0].dtype)};
  }

  Arrays on_device(const DeviceCall& call) const {
    const DeviceStacks device(call);
    const Array a = device.in_columns(as_lower(call.array(0)));
    device.run(DeviceStacks::Routine::cholesky, {a});
    device.check();
    return {upper ? triu(conjugate(a)) : tril(matrix_transpose(a))};
  }

  // The upper factor is the adjoint of the lower one of the adjoint.
  Array as_lower(const Array& x) const { return upper ? adjoint(x) : x; }

  Sparse push(const Step& step, const Sparse& tangents) const {
    const Array factor = as_lower(step.results[0]);
    const Array change = between_inverses(factor, false, from_lower(as_lower(tangents[0].value())));
    return {as_lower(matmul(factor, lower_half(change)))};
  }

  Sparse pull(const Step& step, const Active& /*active*/, const Sparse& cotangents) const {
    const Array factor = adjoint(as_lower(step.results[0]));
    const Array g = from_lower(matmul(factor, tril(as_lower(cotangents[0].value()))));
    return {as_lower(lower_half(between_inverses(factor, true, g)))};
  }
};

}  // namespace

Array linalg::cholesky(const Array& x, bool upper) { return apply_all(Cholesky{{}, upper}, {x})[0]; }

}  // namespace fusible
