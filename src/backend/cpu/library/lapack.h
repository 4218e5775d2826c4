#pragma once

#include <cstddef>
#include <functional>

#include "fusible/dtype.h"

// LAPACK, one matrix at a time. Matrices are dense, have elements, and are in column order unless it says not. The
// dtype is float32, float64 or complex. A size that LAPACK's 32-bit integers cannot count throws ValueError.
namespace fusible::detail::lapack {

/// The address of each of a routine's operands.
using Addresses = std::array<std::byte*, 4>;

enum class Outcome : std::uint8_t { done, singular, indefinite, not_finite, not_converged };

/// A job on matrices of one shape. Threads may run it at once, each with a workspace of its own.
struct Routine {
  double flops;  ///< a rough count, which for a routine that iterates includes its overhead
  std::int64_t workspace_bytes;
  std::function<Outcome(const Addresses& operands, std::byte* workspace)> run;
};

/// (a, b): a is destroyed, and b becomes the solution.
Routine solve_routine(DType dtype, std::int64_t n, std::int64_t columns);

/// (a, int32 pivots): a becomes its LU factors. If it is singular, they are still complete.
Routine lu_routine(DType dtype, std::int64_t n);

/// (factors, pivots, b): b becomes the solution.
Routine lu_solve_routine(DType dtype, std::int64_t n, std::int64_t columns);

/// (a, inverse in row order): a is destroyed. A singular one gives NaN.
Routine inverse_routine(DType dtype, std::int64_t n);

/// (a, determinant), or with `as_logarithm` (a, sign, real logarithm): a is destroyed.
Routine determinant_routine(DType dtype, std::int64_t n, bool as_logarithm);

/// (a in row order): a becomes its factor.
Routine cholesky_routine(DType dtype, std::int64_t n, bool upper);

struct Triangle {
  bool upper;
  bool unit_diagonal;
  bool in_row_order;
};

/// (a, b in row order): b becomes the solution, even if that is not finite because a is singular.
Routine triangular_routine(DType dtype, std::int64_t n, std::int64_t columns, Triangle triangle);

/// (a, q, r in row order), where q has `kept` columns and r as many rows. a is destroyed, and is q if it has the
/// shape.
Routine qr_routine(DType dtype, std::int64_t m, std::int64_t n, std::int64_t kept);

/// (a, real values): a becomes the vectors, or is destroyed. Only its lower triangle is read.
Routine eigh_routine(DType dtype, std::int64_t n, bool vectors);

/// (a, complex values, complex vectors): a is destroyed.
Routine eig_routine(DType dtype, std::int64_t n, bool vectors);

/// (a, real values, u, vh): a is destroyed.
Routine svd_routine(DType dtype, std::int64_t m, std::int64_t n, bool vectors, bool full);

}  // namespace fusible::detail::lapack
