#include "ops/linalg/factorization.h"

namespace fusible {

using namespace detail;

namespace {

Array solved(const Operation& op, const Array& a, const Array& b) {
  return apply_all({op, std::array<Operand, 2>{a, b}})[0];
}

// The right-hand sides that share a matrix are more columns. That is one factorization, and the matrix's gradient
// one product. `own` lists the leading axes of `b` along which the matrices differ, and `shared` the others.
Array solve_side_by_side(const Operation& op, const Array& a, const Array& b, const Dims& own, const Dims& shared) {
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
  const Array solution = solved(op, matrices, matrix_transpose(reshape(vectors, sides)));
  return copy(permute_dims(reshape(matrix_transpose(solution), vectors.shape()), inverse(order)));
}

Array solve_stacks(const Operation& op, const Array& a, const Array& b, const Shape& batch) {
  const bool is_known = is_fixed(batch) && is_fixed(b.shape()) && (a.ndim() == 2 || is_fixed(a.shape()));
  const double size = is_known ? static_cast<double>(count(batch)) * static_cast<double>(rows(b) * columns(b)) : 0;
  Dims own;
  Dims shared;
  for (std::int64_t axis = 0; axis < std::ssize(batch); ++axis) {
    const std::int64_t in_a = axis + std::ssize(a.shape()) - 2 - std::ssize(batch);
    (in_a < 0 || a.shape()[in_a] != batch[axis] ? shared : own).push_back(axis);
  }
  if (!shared.empty() && size > 0 && size <= std::numeric_limits<int>::max())
    return solve_side_by_side(op, a, with_stack(b, batch), own, shared);
  const auto widened = [&](const Array& x) {
    return std::ranges::equal(stacked(x), batch, pair_up) ? x : with_stack(x, batch);
  };
  return solved(op, widened(a), widened(b));
}

// Either solver, on operands that broadcast.
Array solve_system(const Operation& op, const Array& a, const Array& b) {
  check_square(op.name(), a);
  const bool is_vector = b.ndim() == 1;
  const Array sides = is_vector ? as_column(b) : b;
  const std::optional<Shape> batch = b.ndim() == 0 ? std::nullopt : try_broadcast(stacked(a), stacked(sides));
  if (!batch || !pair_up(rows(a), rows(sides)))
    fail<ValueError>("{}: shapes {} and {} do not align", op.name(), describe(a.shape()), describe(b.shape()));
  const Array solution = solve_stacks(op, a, sides, *batch);
  return is_vector ? solution[{ellipsis, 0}] : solution;
}

Arrays substitute(const DeviceStacks& device, const std::pair<Array, Array>& lu, const Array& sides,
                  bool transposed = false) {
  const Array solution = device.in_columns(sides);
  device.run(DeviceStacks::Routine::lu_solve, {lu.first, lu.second, solution}, transposed);
  return {matrix_transpose(solution)};
}

bool has_dense_matrices(const Array& x) {
  const Layout& layout = Handle::layout(x);
  return rows(x) == 1 || (layout.strides.back() == 1 && layout.strides[x.ndim() - 2] == columns(x));
}

// If it is `quiet`, as in a derivative, a singular matrix gives NaN or infinity.
struct Inv : Factorization {
  static constexpr std::string_view name = "inv";
  bool quiet = false;

  Fields fields() { return {{"quiet", &quiet}}; }
  static Spec infer(const Call& call) { return {square_operand(call).shape(), inexact(call.array(0).dtype())}; }

  Arrays compute(const Call& call, const Specs& results) const {
    const Array& x = call.array(0);
    if (x.size() == 0) return nothing(results);
    const DType dtype = working(x.dtype());
    const lapack::Routine routine = routine_for(call, lapack::inverse_routine, dtype, rows(x));
    const Array inverse = room(results[0]);
    const lapack::Outcome outcome = run_on_stacks(routine, stacked(x), {in_column_order(x, dtype), inverse});
    if (!quiet) check_outcome(call, outcome);
    return {in_dtype(inverse, results[0].dtype)};
  }

  static Arrays on_device(const DeviceCall& call) {
    const DeviceStacks device(call);
    return substitute(device, device.lu(), broadcast_to(on_diagonal(call.array(0)), call.array(0).shape()));
  }

  static Sparse push(const Step& step, const Sparse& tangents) {
    return {-matmul(step.results[0], tangents[0].value(), step.results[0])};
  }

  static Sparse pull(const Step& step, const Active& /*active*/, const Sparse& cotangents) {
    const Array inverse = adjoint(step.results[0]);
    return {-matmul(inverse, cotangents[0].value(), inverse)};
  }
};

// `Self` has `part_read`, the part of a matrix that it reads, and `for_adjoint`, the op that solves with that.
template <class Self>
struct Solver : Factorization {
  static constexpr Nature nature{.fewest = 2, .most = 2};

  const Self& self() const { return static_cast<const Self&>(*this); }

  // Both operands have the same leading axes.
  static Specs infer(const Call& call) {
    const Array& a = square_operand(call);
    const Array& b = call.array(1);
    if (b.ndim() != a.ndim() || !may_equal(b.shape(), stacked(a, {rows(a), columns(b)})))
      fail<ValueError>("{}: shapes {} and {} do not align", Self::name, describe(a.shape()), describe(b.shape()));
    return {{b.shape(), promote_types(inexact(a.dtype()), inexact(b.dtype()))}};
  }

  static Array batch(const Batched& batched) {
    return solve_system(batched.call.op, batched.array(0), batched.array(1));
  }

  Sparse push(const Step& step, const Sparse& tangents) const {
    std::optional<Array> change = tangents[1];
    if (tangents[0]) {
      const Array product = matmul(self().part_read(tangents[0].value()), step.results[0]);
      change = change ? *change - product : -product;
    }
    return {solved(*step.op, step.array(0), change.value())};
  }

  Sparse pull(const Step& step, const Active& active, const Sparse& cotangents) const {
    const Array g = apply_all(self().for_adjoint(), {adjoint(step.array(0)), cotangents[0].value()})[0];
    if (!active[0]) return {std::nullopt, g};
    return {self().part_read(matmul(-g, adjoint(step.results[0]))), g};
  }
};

struct Solve : Solver<Solve> {
  static constexpr std::string_view name = "solve";

  static Array part_read(const Array& a) { return a; }
  static Solve for_adjoint() { return {}; }

  static Arrays compute(const Call& call, const Specs& results) {
    const Array& b = call.array(1);
    if (b.size() == 0) return nothing(results);
    const Array a = without_repeats(call.array(0));
    const DType dtype = working(results[0].dtype);
    const std::int64_t n = rows(a);
    if (a.shape() == call.array(0).shape()) {
      const lapack::Routine routine = routine_for(call, lapack::solve_routine, dtype, n, columns(b));
      const Array x = in_column_order(b, dtype);
      run_routine(call, routine, {in_column_order(a, dtype), x});
      return {from_column_order(x, results[0].dtype)};
    }
    // A matrix that is repeated is factored once.
    const lapack::Routine factor = routine_for(call, lapack::lu_routine, dtype, n);
    const lapack::Routine solve = routine_for(call, lapack::lu_solve_routine, dtype, n, columns(b));
    const Array x = in_column_order(b, dtype);
    const Array factors = in_column_order(a, dtype);
    const Array pivots = uninitialized({stacked(a, {n}), DType::int32});
    check_outcome(call, run_on_stacks(factor, stacked(a), {factors, pivots}));
    run_on_stacks(solve, stacked(b), {factors, pivots, x});
    return {from_column_order(x, results[0].dtype)};
  }

  static Arrays on_device(const DeviceCall& call) {
    const DeviceStacks device(call);
    return substitute(device, device.lu(), call.array(1));
  }
};

struct SolveTriangular : Solver<SolveTriangular> {
  static constexpr std::string_view name = "solve_triangular";
  bool upper = false;
  bool unit_diagonal = false;
  bool quiet = false;

  Fields fields() { return {{"upper", &upper}, {"unit_diagonal", &unit_diagonal}, {"quiet", &quiet}}; }
  SolveTriangular for_adjoint() const { return {{}, !upper, unit_diagonal, quiet}; }
  Array part_read(const Array& a) const {
    return upper ? triu(a, unit_diagonal ? 1 : 0) : tril(a, unit_diagonal ? -1 : 0);
  }

  Arrays compute(const Call& call, const Specs& results) const {
    const Array& b = call.array(1);
    if (b.size() == 0) return nothing(results);
    const DType dtype = working(results[0].dtype);
    Array a = without_repeats(call.array(0));
    const bool by_columns = !has_dense_matrices(a) && has_dense_matrices(matrix_transpose(a));
    const lapack::Routine routine = routine_for(call, lapack::triangular_routine, dtype, rows(a), columns(b),
                                                lapack::Triangle{upper, unit_diagonal, !by_columns});
    a = contiguous(in_dtype(by_columns ? matrix_transpose(a) : a, dtype));
    const Array x = writable_copy(b, dtype);
    const lapack::Outcome outcome = run_on_stacks(routine, stacked(b), {a, x});
    if (!quiet) check_outcome(call, outcome);
    return {in_dtype(x, results[0].dtype)};
  }

  // An upper triangle is its own LU factorization, and a lower one is the transpose of such.
  Arrays on_device(const DeviceCall& call) const {
    const DeviceStacks device(call);
    const Array& x = call.array(0);
    const Array a = unit_diagonal ? where(on_diagonal(x), 1, in_dtype(x, device.dtype)) : x;
    if (!holds_everywhere(diagonal(a) != 0)) throw Refused();
    const Array in_order = broadcast_to(coordinates(x, -1) + 1, stacked(x, {1, rows(x)}));
    return substitute(device,
                      {device.in_columns(triu(upper ? a : matrix_transpose(a))),
                       writable_copy(in_order, DType::int64, call.device)},
                      call.array(1), !upper);
  }
};

}  // namespace

Array detail::quiet_inverse(const Array& x) { return apply_all(Inv{{}, true}, {x})[0]; }

Array detail::quiet_substitute(const Array& a, const Array& b, bool upper, bool unit_diagonal) {
  return apply_all(SolveTriangular{{}, upper, unit_diagonal, true}, {a, b})[0];
}

Array linalg::inv(const Array& x) { return apply_all(Inv{}, {x})[0]; }
Array linalg::solve(const Array& a, const Array& b) { return solve_system(Described(Solve{}), a, b); }

Array linalg::solve_triangular(const Array& a, const Array& b, bool upper, bool unit_diagonal) {
  return solve_system(Described(SolveTriangular{{}, upper, unit_diagonal}), a, b);
}

}  // namespace fusible
