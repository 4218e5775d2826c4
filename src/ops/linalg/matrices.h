#pragma once

#include "ops/view/along_axis.h"

// What the linear algebra functions, the Fourier transforms and their derivatives share. All of it takes traced
// values.
namespace fusible::detail {

/// The dtype of a result: float64 for integers and booleans.
constexpr DType inexact(DType dtype) { return is_inexact(dtype) ? dtype : DType::float64; }

/// The dtype that it is computed in.
inline DType working(DType dtype) { return promote_types(inexact(dtype), DType::float32); }

/// The conjugate, with no op for a real `x`.
Array conjugate(const Array& x);

/// The conjugate transpose.
Array adjoint(const Array& x);

inline std::int64_t rows(const Array& x) { return x.shape()[x.ndim() - 2]; }
inline std::int64_t columns(const Array& x) { return x.shape().back(); }

/// The axes before the matrix's own, followed by `inner`.
Shape stacked(const Array& x, const Dims& inner = {});

/// `x` broadcast to have these axes before the matrix's own.
Array with_stack(const Array& x, Shape batch);

/// Vectors as matrices of one row or one column.
inline Array as_row(const Array& x) { return x[{ellipsis, newaxis, Slice{}}]; }
inline Array as_column(const Array& x) { return x[{ellipsis, newaxis}]; }

/// A boolean matrix that is true on the diagonal of `x`.
Array on_diagonal(const Array& x);

/// These throw LinAlgError.
void check_matrices(std::string_view function, const Array& x);
void check_square(std::string_view function, const Array& x);

/// Whether two extents can be summed over together, which they never are by broadcasting.
bool pair_up(std::int64_t a, std::int64_t b);

/// `inv` and `solve_triangular` for derivatives: a singular matrix gives NaN or infinity.
Array quiet_inverse(const Array& x);
Array quiet_substitute(const Array& a, const Array& b, bool upper, bool unit_diagonal = false);

/// `pinv`, with a tolerance for each matrix.
Array pseudoinverse(const Array& x, const Array& rtol);

/// 1 / s where a singular value exceeds `rtol` times the greatest, and 0 elsewhere.
Array inverted_above(const Array& s, const Array& rtol);

/// Whether each singular value exceeds `rtol` times the greatest.
Array is_significant(const Array& s, const Array& rtol);

/// The determinant of U V^H, by which that of a matrix differs from the product of its singular values.
Array orientation(const Array& u, const Array& vh);

}  // namespace fusible::detail
