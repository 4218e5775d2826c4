#include "ops/linalg/factorization.h"

namespace fusible {

using namespace detail;

namespace {

struct Eigen : Factorization {
  bool vectors = false;

  Fields fields() { return {{"vectors", &vectors}}; }

  Specs specs(const Array& x, DType values, DType dtype) const {
    Specs results{{stacked(x, {columns(x)}), values}};
    if (vectors) results.push_back({x.shape(), dtype});
    return results;
  }
};

struct Eigh : Eigen {
  static constexpr std::string_view name = "eigh";

  Specs infer(const Call& call) const {
    const DType dtype = inexact(call.array(0).dtype());
    return specs(square_operand(call), component(dtype), dtype);
  }

  static Arrays compute(const Call& call, const Specs& results) {
    const Array& x = call.array(0);
    if (x.size() == 0) return nothing(results);
    const DType dtype = working(x.dtype());
    const lapack::Routine routine = routine_for(call, lapack::eigh_routine, dtype, rows(x), results.size() > 1);
    const Array a = in_column_order(x, dtype);
    const Array values = room(results[0]);
    run_routine(call, routine, {a, values});
    if (results.size() == 1) return {in_dtype(values, results[0].dtype)};
    return {in_dtype(values, results[0].dtype), from_column_order(a, results[1].dtype)};
  }

  Arrays on_device(const DeviceCall& call) const {
    const DeviceStacks device(call);
    const Array a = device.in_columns(call.array(0));
    const Array values = device.room({1, rows(a)}, component(device.dtype));
    device.run(DeviceStacks::Routine::eigh, {a, values}, vectors);
    device.check();
    return vectors ? Arrays{DeviceStacks::flat(values), matrix_transpose(a)} : Arrays{DeviceStacks::flat(values)};
  }

  Sparse push(const Step& step, const Sparse& tangents) const {
    const Array v = vectors ? step.results[1] : linalg::eigh(step.array(0)).eigenvectors;
    const Array image = matmul(from_lower(tangents[0].value()), v);
    const Array values = real(vecdot(v, image, -2));
    if (!vectors) return {values};
    return {values, matmul(v, over_gaps(matmul(adjoint(v), image), step.results[0]))};
  }
};

struct Eig : Eigen {
  static constexpr std::string_view name = "eig";

  Specs infer(const Call& call) const {
    const DType dtype = promote_types(inexact(call.array(0).dtype()), DType::complex64);
    return specs(square_operand(call), dtype, dtype);
  }

  static Arrays compute(const Call& call, const Specs& results) {
    const Array& x = call.array(0);
    if (x.size() == 0) return nothing(results);
    const DType dtype = working(x.dtype());
    const lapack::Routine routine = routine_for(call, lapack::eig_routine, dtype, rows(x), results.size() > 1);
    Arrays operands{in_column_order(x, dtype)};
    for (const Spec& result : results) operands.push_back(room(result));
    run_routine(call, routine, operands);
    if (results.size() == 1) return {operands[1]};
    return {operands[1], from_column_order(operands[2], results[1].dtype)};
  }

  // LAPACK gives each vector unit length and makes its largest element real, and the change keeps both so.
  Sparse push(const Step& step, const Sparse& tangents) const {
    const Array v = vectors ? step.results[1] : linalg::eig(step.array(0)).eigenvectors;
    const Array e = matmul(quiet_inverse(v), tangents[0].value(), v);
    if (!vectors || columns(v) == 0) return {diagonal(e)};
    const Array change = matmul(v, over_gaps(e, step.results[0]));
    const Array is_pinned = coordinates(v, -2) == argmax(where(imag(v) == 0, abs(v), 0), -2, true);
    const Array turn = sum(masked_quotient(is_pinned, imag(change), real(v)), -2, true);
    return {diagonal(e), change - v * make_complex(as_row(real(vecdot(v, change, -2))), turn)};
  }
};

}  // namespace

linalg::EigResult linalg::eig(const Array& x) {
  const Arrays results = apply_all(Eig{{{}, true}}, {x});
  return {results[0], results[1]};
}

Array linalg::eigvals(const Array& x) {
  check_square("eigvals", x);
  return apply_all(Eig{}, {x})[0];
}

linalg::EigResult linalg::eigh(const Array& x) {
  const Arrays results = apply_all(Eigh{{{}, true}}, {x});
  return {results[0], results[1]};
}

Array linalg::eigvalsh(const Array& x) {
  check_square("eigvalsh", x);
  return apply_all(Eigh{}, {x})[0];
}

}  // namespace fusible
