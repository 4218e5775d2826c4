#include "ops/linalg/factorization.h"

namespace fusible {

using namespace detail;

namespace {

std::pair<Array, Array> push_tall_qr(const Array& q, const Array& r, const Array& tangent) {
  const Array b = matrix_transpose(quiet_substitute(matrix_transpose(r), matrix_transpose(tangent), false));
  const Array c = matmul(adjoint(q), b);
  const Array growth = adjoint(lower_half(c + adjoint(c)));
  return {b - matmul(q, growth), matmul(growth, r)};
}

struct Qr : Factorization {
  static constexpr std::string_view name = "qr";
  bool complete = false;

  Fields fields() { return {{"complete", &complete}}; }

  Specs infer(const Call& call) const {
    const Array& x = matrix_operand(call);
    const std::int64_t kept = complete ? rows(x) : shorter_side(x);
    return {{stacked(x, {rows(x), kept}), inexact(x.dtype())},
            {stacked(x, {kept, columns(x)}), inexact(x.dtype())}};
  }

  static Arrays compute(const Call& call, const Specs& results) {
    const Array& x = call.array(0);
    if (x.size() == 0) return {identities(results[0]), nothing(results)[1]};
    const DType dtype = working(x.dtype());
    const std::int64_t kept = results[0].shape.back();
    const lapack::Routine routine = routine_for(call, lapack::qr_routine, dtype, rows(x), columns(x), kept);
    const Array a = in_column_order(x, dtype);
    const Array q = kept == columns(x) ? a : room_in_column_order(results[0]);
    const Array r = room(results[1]);
    run_routine(call, routine, {a, q, r});
    return {from_column_order(q, results[0].dtype), in_dtype(r, results[1].dtype)};
  }

  static Arrays on_device(const DeviceCall& call) {
    const DeviceStacks device(call);
    const std::int64_t kept = call.results[0].shape.back();
    const Array a = device.in_columns(call.array(0));
    const Array scales = device.room({1, shorter_side(a)}, device.dtype);
    device.run(DeviceStacks::Routine::reflect, {a, scales});
    // The columns past the reflections are overwritten, so any may stand there.
    const Array q = writable_copy(take(a, arange(kept), -2, Bounds::clamp), device.dtype, call.device);
    device.run(DeviceStacks::Routine::expand, {q, scales});
    device.check();
    return {matrix_transpose(q), triu(matrix_transpose(a)[slicing(-2, {.stop = kept})])};
  }

  Sparse push(const Step& step, const Sparse& tangents) const {
    const Array& q = step.results[0];
    const Array& r = step.results[1];
    const Array& tangent = tangents[0].value();
    const Build build = build_of(step);
    if (build == Build::wide) {
      const Array dq = push_tall_qr(q, first_columns(r, rows(r)), first_columns(tangent, rows(r))).first;
      return {dq, triu(matmul(adjoint(q), tangent - matmul(dq, r)))};
    }
    if (build == Build::square || !complete) {
      const auto [dq, dr] = push_tall_qr(q, r, tangent);
      return {dq, dr};
    }
    const std::int64_t n = columns(r);
    const auto [dq, dr] = push_tall_qr(first_columns(q, n), r[{ellipsis, Slice{0, n}, Slice{}}], tangent);
    return {completed(q, dq), concat({dr, zeros_like(r[{ellipsis, Slice{n}, Slice{}}])}, -2)};
  }
};

}  // namespace

linalg::QrResult linalg::qr(const Array& x, bool complete) {
  const Arrays results = apply_all(Qr{{}, complete}, {x});
  return {results[0], results[1]};
}

}  // namespace fusible
