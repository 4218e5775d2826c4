// Lays each factorization out for cuSOLVER. What is unusual is left to the host, which has the errors and the rules
// for NaN: an operand that is not finite, and a routine that fails or refuses its size.
#include "fusible/linalg.h"

#include <algorithm>
#include <limits>

#include "backend/cuda/solver.h"
#include "fusible/creation.h"
#include "fusible/indexing.h"
#include "fusible/manipulation.h"
#include "fusible/reduction.h"
#include "fusible/views.h"
#include "ops/gpu/library_ops.h"
#include "ops/host.h"
#include "ops/linalg/matrices.h"
#include "ops/linalg/stacks.h"

namespace fusible::detail {
namespace {

// Each matrix costs several launches, so the host is quicker with many small ones.
constexpr std::int64_t many_matrices = 16;
constexpr std::int64_t small_matrix = 1024;

bool holds_everywhere(const Array& condition) { return std::get<bool>(all(condition).item().value()); }

// A stack in column order is kept as the C-ordered array of its transposes.
cuda::Matrices matrices(const Array& transposes) {
  return {elements(transposes), transposes.dtype(), columns(transposes), rows(transposes)};
}

class Factorization {
 public:
  explicit Factorization(const GpuCall& gpu)
      : gpu_(gpu),
        x_(gpu.call.array(0)),
        options_(gpu.call.attributes.options),
        dtype_(working(gpu.call.operands.size() > 1 ? gpu.results[0].dtype : x_.dtype())),
        faults_(gpu.room({stacked(x_), DType::int32})),
        solvers_{gpu.device, faults_.size(), elements<int>(faults_)} {}

  std::optional<Arrays> cholesky() const {
    const bool upper = options_[0] != 0;
    const Array a = in_columns(upper ? adjoint(x_) : x_);
    solvers_.cholesky(matrices(a));
    if (failed()) return std::nullopt;
    return Arrays{upper ? triu(conjugate(a)) : tril(matrix_transpose(a))};
  }

  // The determinant comes from its logarithm, as NumPy's does, so no partial product overflows.
  std::optional<Arrays> determinant() const {
    const Array a = in_columns(x_);
    const Array pivots = vectors(rows(x_), DType::int64);
    solvers_.lu(matrices(a), matrices(pivots));
    if (failed()) return std::nullopt;
    const Array terms = astype(diagonal(a), promote_types(dtype_, DType::float64));
    const Array factors = where(flat(pivots) == coordinates(terms, -1) + 1, terms, -terms);
    const Array signs = is_complex(dtype_) ? exp(make_complex(0, sum(atan2(imag(factors), real(factors)), -1)))
                                           : prod(sign(factors), -1);
    const Array logarithm = sum(log(abs(terms)), -1);
    return gpu_.call.op == Op::det ? Arrays{signs * exp(logarithm)} : Arrays{signs, logarithm};
  }

  std::optional<Arrays> solve(const Array& sides) const {
    const Array a = in_columns(x_);
    const Array pivots = vectors(rows(x_), DType::int64);
    solvers_.lu(matrices(a), matrices(pivots));
    if (failed()) return std::nullopt;
    return substitute(a, pivots, sides, false);
  }

  // An upper triangle is its own LU factorization, and a lower one is the transpose of such.
  std::optional<Arrays> solve_triangular() const {
    const bool upper = options_[0] != 0;
    const Array a = options_[1] != 0 ? where(on_diagonal(x_), 1, in_dtype(x_, dtype_)) : x_;
    if (!holds_everywhere(diagonal(a) != 0)) return std::nullopt;
    const Array in_order = broadcast_to(coordinates(x_, -1) + 1, stacked(x_, {1, rows(x_)}));
    return substitute(in_columns(triu(upper ? a : matrix_transpose(a))), gpu_.copy_of(in_order, DType::int64),
                      gpu_.call.array(1), !upper);
  }

  std::optional<Arrays> qr() const {
    const std::int64_t kept = gpu_.results[0].shape.back();
    const Array a = in_columns(x_);
    const Array scales = vectors(std::min(rows(x_), columns(x_)), dtype_);
    solvers_.reflect(matrices(a), matrices(scales));
    // The columns past the reflections are overwritten, so any may stand there.
    const Array q = gpu_.copy_of(take(a, arange(kept), -2, Bounds::clamp), dtype_);
    solvers_.expand(matrices(q), matrices(scales));
    if (failed()) return std::nullopt;
    return Arrays{matrix_transpose(q), triu(matrix_transpose(a)[slicing(-2, {.stop = kept})])};
  }

  std::optional<Arrays> eigh() const {
    const bool with_vectors = gpu_.results.size() > 1;
    const Array a = in_columns(x_);
    const Array values = vectors(rows(x_), component(dtype_));
    solvers_.eigh(matrices(a), matrices(values), with_vectors);
    if (failed()) return std::nullopt;
    return with_vectors ? Arrays{flat(values), matrix_transpose(a)} : Arrays{flat(values)};
  }

  // cuSOLVER takes no wide matrix, so it is given the transpose, whose factors are the other's transposed.
  std::optional<Arrays> svd() const {
    const bool with_vectors = gpu_.results.size() > 1;
    const bool is_wide = rows(x_) < columns(x_);
    const Array a = in_columns(is_wide ? matrix_transpose(x_) : x_);
    const std::int64_t m = columns(a);
    const std::int64_t n = rows(a);
    const Array values = vectors(n, component(dtype_));
    const Array u =
        with_vectors ? gpu_.room({stacked(x_, {options_[1] != 0 ? m : n, m}), dtype_}) : vectors(1, dtype_);
    const Array vh = with_vectors ? gpu_.room({stacked(x_, {n, n}), dtype_}) : u;
    solvers_.svd(matrices(a), matrices(values), matrices(u), matrices(vh), with_vectors);
    if (failed()) return std::nullopt;
    if (!with_vectors) return Arrays{flat(values)};
    return is_wide ? Arrays{flat(values), vh, u} : Arrays{flat(values), matrix_transpose(u), matrix_transpose(vh)};
  }

 private:
  Array in_columns(const Array& x) const { return gpu_.copy_of(matrix_transpose(x), dtype_); }
  Array vectors(std::int64_t length, DType dtype) const { return gpu_.room({stacked(x_, {1, length}), dtype}); }
  static Array flat(const Array& vectors) { return reshape(vectors, stacked(vectors, {columns(vectors)})); }
  bool failed() const { return !holds_everywhere(faults_ == 0); }

  Arrays substitute(const Array& factors, const Array& pivots, const Array& sides, bool transposed) const {
    const Array solution = in_columns(sides);
    solvers_.lu_solve(matrices(factors), matrices(pivots), matrices(solution), transposed);
    return {matrix_transpose(solution)};
  }

  const GpuCall& gpu_;
  const Array& x_;
  const Options& options_;
  DType dtype_;
  Array faults_;
  cuda::Solvers solvers_;
};

bool suits_cusolver(const Call& call) {
  const Array& x = call.array(0);
  if (call.op == Op::eig || (count(stacked(x)) > many_matrices && rows(x) * columns(x) < small_matrix))
    return false;
  return std::ranges::all_of(call.operands, [](const Operand& operand) {
    const Array& a = *operand.array();
    return rows(a) * columns(a) <= std::numeric_limits<int>::max() &&
           holds_everywhere(isfinite(is_complex(a.dtype()) ? abs(a) : a));
  });
}

std::optional<Arrays> factorize(const GpuCall& gpu) {
  const Call& call = gpu.call;
  const Factorization factorization(gpu);
  switch (call.op) {
    case Op::cholesky: return factorization.cholesky();
    case Op::inv: return factorization.solve(broadcast_to(on_diagonal(call.array(0)), call.array(0).shape()));
    case Op::solve: return factorization.solve(call.array(1));
    case Op::solve_triangular: return factorization.solve_triangular();
    case Op::qr: return factorization.qr();
    case Op::eigh: return factorization.eigh();
    case Op::svd: return factorization.svd();
    default: return factorization.determinant();
  }
}

}  // namespace

std::optional<Arrays> linalg_on_gpu(const GpuCall& gpu) {
  const Call& call = gpu.call;
  if (call.op == Op::pinv) return execute_pinv(call, gpu.results);
  if (call.op == Op::adjugate) return execute_adjugate(call, gpu.results);
  if (!suits_cusolver(call)) return std::nullopt;
  try {
    return factorize(gpu);
  } catch (const cuda::TooLarge&) {
    return std::nullopt;
  }
}

}  // namespace fusible::detail
