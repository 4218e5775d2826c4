#pragma once

#include <optional>

#include "fusible/array.h"

// Linear algebra on the matrices in an array's last two axes. Unless a function only moves, adds and multiplies
// elements, integers and booleans give float64, and float16 is computed in float32.
namespace fusible::linalg {

/// A matrix is singular, indefinite or of the wrong shape, or an iteration did not converge.
struct LinAlgError : ValueError {
  using ValueError::ValueError;
};

/// Eigenvalues, and in each column of `eigenvectors` a unit vector for one.
struct EigResult {
  Array eigenvalues;
  Array eigenvectors;
};

/// `q` has orthonormal columns, `r` is upper triangular, and their product is the matrix.
struct QrResult {
  Array q;
  Array r;
};

/// The determinant is `sign * exp(logabsdet)`.
struct SlogdetResult {
  Array sign;
  Array logabsdet;
};

/// The columns of `u` and the rows of `vh` are orthonormal, `s` descends, and the matrix is `u @ diag(s) @ vh`.
struct SvdResult {
  Array u;
  Array s;
  Array vh;
};

/// The lower triangular L for which `x` is L L^H, from the lower triangle of `x` alone. With `upper`, the U for
/// which it is U^H U, from the upper triangle.
Array cholesky(const Array& x, bool upper = false);

/// The determinant.
Array det(const Array& x);

/// The determinant's sign and the logarithm of its size. A singular matrix gives 0 and -inf.
SlogdetResult slogdet(const Array& x);

/// The eigenvalues, in no set order, and the right eigenvectors. Both are complex.
EigResult eig(const Array& x);
/// The eigenvalues of `eig`.
Array eigvals(const Array& x);

/// The ascending eigenvalues and the eigenvectors of a Hermitian matrix, from its lower triangle alone.
EigResult eigh(const Array& x);
/// The eigenvalues of `eigh`.
Array eigvalsh(const Array& x);

/// The inverse.
Array inv(const Array& x);

/// The QR factorization. `complete` makes Q square.
QrResult qr(const Array& x, bool complete = false);

/// The x for which `a @ x` is `b`. A `b` with one axis is a vector, and any other holds matrices.
Array solve(const Array& a, const Array& b);

/// `solve`, from one triangle of `a` alone. With `unit_diagonal`, the diagonal is taken to be ones.
Array solve_triangular(const Array& a, const Array& b, bool upper, bool unit_diagonal = false);

/// The singular value decomposition. `full_matrices` makes U and V^H square.
SvdResult svd(const Array& x, bool full_matrices = true);
/// The singular values of `svd`.
Array svdvals(const Array& x);

/// How many singular values exceed `rtol` times the greatest. `rtol` broadcasts against the leading axes, and by
/// default is the dtype's epsilon times the matrix's longer side.
Array matrix_rank(const Array& x, const std::optional<Operand>& rtol = {});

/// The pseudo-inverse, from the singular values that `matrix_rank` counts.
Array pinv(const Array& x, const std::optional<Operand>& rtol = {});

/// `x` multiplied by itself. A negative `n` takes the inverse first.
Array matrix_power(const Array& x, std::int64_t n);

/// The cross product of the vectors of 3 elements along an axis. The other axes broadcast.
Array cross(const Array& a, const Array& b, std::int64_t axis = -1);

/// The matrix of each element of one vector times each of another.
Array outer(const Array& a, const Array& b);

/// The `sum` of the diagonal that lies `offset` places right of the main one.
Array trace(const Array& x, std::int64_t offset = 0, std::optional<DType> dtype = {});

/// `sum(abs(x) ** ord) ** (1 / ord)` over the axes, with no overflow or underflow on the way. An `ord` of 0 counts
/// the nonzero elements, and the infinities give the greatest and least `abs(x)`.
Array vector_norm(const Array& x, const Axes& axis = {}, bool keepdims = false, double ord = 2);

/// Which `matrix_norm`, with NumPy's `ord` for it.
enum class MatrixNorm : std::uint8_t {
  frobenius,           ///< "fro"
  nuclear,             ///< "nuc", the sum of the singular values
  max_column_sum,      ///< 1
  min_column_sum,      ///< -1
  max_row_sum,         ///< inf
  min_row_sum,         ///< -inf
  max_singular_value,  ///< 2
  min_singular_value,  ///< -2
};

/// A norm of each matrix.
Array matrix_norm(const Array& x, MatrixNorm ord = MatrixNorm::frobenius, bool keepdims = false);

}  // namespace fusible::linalg
