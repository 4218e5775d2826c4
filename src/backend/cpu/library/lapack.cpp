// The routines that take a fixed number of steps.
#include "backend/cpu/library/lapack.h"

#include <algorithm>
#include <numbers>

#include "backend/cpu/library/lapack_calls.h"

namespace fusible::detail::lapack {
namespace {

double cube(double n) { return n * n * n; }

template <class T>
Outcome factor(int n, T* a, int* pivots) {
  return FUSIBLE_LAPACK(getrf, getrf)(by_columns, n, n, a, n, pivots) == 0 ? Outcome::done : Outcome::singular;
}

// A product with its power of two kept apart, so that no partial product overflows or underflows.
template <class Number>
struct ScaledProduct {
  Number fraction = 1;
  std::int64_t exponent = 0;

  static Number shifted(Number x, std::int64_t by) {
    const auto places = static_cast<int>(std::clamp<std::int64_t>(by, -5000, 5000));
    if constexpr (is_real<Number>) {
      return std::ldexp(x, places);
    } else {
      return {std::ldexp(x.real(), places), std::ldexp(x.imag(), places)};
    }
  }

  Number reduced(Number x) {
    const double size = std::max(std::abs(std::real(x)), std::abs(std::imag(x)));
    if (size == 0 || !std::isfinite(size) || (size > 0x1p-400 && size < 0x1p400)) return x;
    exponent += std::ilogb(size);
    return shifted(x, -std::ilogb(size));
  }

  void multiply(Number x) { fraction = reduced(fraction * reduced(x)); }
  Number value() const { return exponent == 0 ? fraction : shifted(fraction, exponent); }
};

template <class T>
auto determinant(int n, T* a, int* pivots) {
  factor(n, a, pivots);
  ScaledProduct<std::conditional_t<is_real<T>, double, std::complex<double>>> product;
  for (std::int64_t i = 0; i < n; ++i) product.multiply(pivots[i] == i + 1 ? a[i * n + i] : -a[i * n + i]);
  if (product.fraction == 0.0) product.fraction = 0;  // a singular matrix has no sign
  return product;
}

// BLAS takes a real factor by value and a complex one by address.
template <class T>
void substitute(int n, int columns, Triangle triangle, const T* a, T* b) {
  const CBLAS_UPLO half = triangle.upper == triangle.in_row_order ? CblasUpper : CblasLower;
  const CBLAS_TRANSPOSE transpose = triangle.in_row_order ? CblasNoTrans : CblasTrans;
  const CBLAS_DIAG diagonal = triangle.unit_diagonal ? CblasUnit : CblasNonUnit;
  if (columns == 1) {
    return pick<T>(FUSIBLE_BLAS(cblas_strsv), FUSIBLE_BLAS(cblas_dtrsv), FUSIBLE_BLAS(cblas_ctrsv),
                   FUSIBLE_BLAS(cblas_ztrsv))(CblasRowMajor, half, transpose, diagonal, n, a, n, b, 1);
  }
  const T one = 1;
  pick<T>(FUSIBLE_BLAS(cblas_strsm), FUSIBLE_BLAS(cblas_dtrsm), FUSIBLE_BLAS(cblas_ctrsm),
          FUSIBLE_BLAS(cblas_ztrsm))(CblasRowMajor, CblasLeft, half, transpose, diagonal, n, columns,
                                     pick<T>(one, one, &one, &one), a, n, b, columns);
}

}  // namespace

Routine solve_routine(DType dtype, std::int64_t n, std::int64_t columns) {
  return for_dtype(dtype, [n = narrowed(n), columns = narrowed(columns)]<class T>(T) -> Routine {
    std::int64_t bytes = 0;
    const Part<int> pivots(bytes, n);
    return {cube(n) * 2 / 3 + 2.0 * n * n * columns, bytes, [=](const Addresses& x, std::byte* workspace) {
              const auto solve = FUSIBLE_LAPACK(gesv, gesv);
              const int info = solve(by_columns, n, columns, as<T>(x[0]), n, pivots.in(workspace), as<T>(x[1]), n);
              return info == 0 ? Outcome::done : Outcome::singular;
            }};
  });
}

Routine lu_routine(DType dtype, std::int64_t n) {
  return for_dtype(dtype, [n = narrowed(n)]<class T>(T) -> Routine {
    return {cube(n) * 2 / 3, 0,
            [n](const Addresses& x, std::byte*) { return factor(n, as<T>(x[0]), as<int>(x[1])); }};
  });
}

Routine lu_solve_routine(DType dtype, std::int64_t n, std::int64_t columns) {
  return for_dtype(dtype, [n = narrowed(n), columns = narrowed(columns)]<class T>(T) -> Routine {
    return {2.0 * n * n * columns, 0, [=](const Addresses& x, std::byte*) {
              FUSIBLE_LAPACK(getrs, getrs)(by_columns, 'N', n, columns, as<T>(x[0]), n, as<int>(x[1]), as<T>(x[2]),
                                           n);
              return Outcome::done;
            }};
  });
}

// The inverse of the transpose in column order is the inverse in row order.
Routine inverse_routine(DType dtype, std::int64_t n) {
  return for_dtype(dtype, [n = narrowed(n)]<class T>(T) -> Routine {
    std::int64_t bytes = 0;
    const Part<int> pivots(bytes, n);
    return {cube(n) * 8 / 3, bytes, [=](const Addresses& x, std::byte* workspace) {
              T* inverse = as<T>(x[1]);
              const Outcome outcome = factor(n, as<T>(x[0]), pivots.in(workspace));
              std::fill_n(inverse, std::int64_t{n} * n, T(outcome == Outcome::done ? 0 : NAN));
              if (outcome != Outcome::done) return outcome;
              for (std::int64_t i = 0; i < n; ++i) inverse[i * n + i] = 1;
              FUSIBLE_LAPACK(getrs, getrs)(by_columns, 'T', n, n, as<T>(x[0]), n, pivots.in(workspace), inverse, n);
              return outcome;
            }};
  });
}

Routine determinant_routine(DType dtype, std::int64_t n, bool as_logarithm) {
  return for_dtype(dtype, [n = narrowed(n), as_logarithm]<class T>(T) -> Routine {
    std::int64_t bytes = 0;
    const Part<int> pivots(bytes, n);
    return {cube(n) * 2 / 3, bytes, [=](const Addresses& x, std::byte* workspace) {
              const auto product = determinant(n, as<T>(x[0]), pivots.in(workspace));
              if (!as_logarithm) {
                *as<T>(x[1]) = static_cast<T>(product.value());
                return Outcome::done;
              }
              const double size = std::abs(product.fraction);
              const bool has_plain_sign = size == 0 || (is_real<T> && std::isinf(size));
              *as<T>(x[1]) = has_plain_sign ? T(std::clamp(std::real(product.fraction), -1.0, 1.0))
                                            : static_cast<T>(product.fraction / size);
              *as<Real<T>>(x[2]) = std::log(size) + product.exponent * std::numbers::ln2;
              return Outcome::done;
            }};
  });
}

// LAPACK sees the transpose, whose factor of the other kind is the transpose of the one that is wanted.
Routine cholesky_routine(DType dtype, std::int64_t n, bool upper) {
  return for_dtype(dtype, [n = narrowed(n), upper]<class T>(T) -> Routine {
    return {cube(n) / 3, 0, [=](const Addresses& x, std::byte*) {
              T* a = as<T>(x[0]);
              if (FUSIBLE_LAPACK(potrf, potrf)(by_columns, upper ? 'L' : 'U', n, a, n) != 0)
                return Outcome::indefinite;
              for (std::int64_t i = 0; i < n; ++i)
                std::fill_n(a + i * n + (upper ? 0 : i + 1), upper ? i : n - 1 - i, T());
              return Outcome::done;
            }};
  });
}

Routine triangular_routine(DType dtype, std::int64_t n, std::int64_t columns, Triangle triangle) {
  return for_dtype(dtype, [n = narrowed(n), columns = narrowed(columns), triangle]<class T>(T) -> Routine {
    return {1.0 * n * n * columns, 0, [=](const Addresses& x, std::byte*) {
              const T* a = as<T>(x[0]);
              substitute(n, columns, triangle, a, as<T>(x[1]));
              for (std::int64_t i = 0; i < n && !triangle.unit_diagonal; ++i) {
                if (a[i * n + i] == T()) return Outcome::singular;
              }
              return Outcome::done;
            }};
  });
}

Routine qr_routine(DType dtype, std::int64_t m, std::int64_t n, std::int64_t kept) {
  return for_dtype(dtype, [m = narrowed(m), n = narrowed(n), kept = narrowed(kept)]<class T>(T) -> Routine {
    const auto reflect = FUSIBLE_LAPACK(geqrf, geqrf);
    const auto expand = FUSIBLE_LAPACK(orgqr, ungqr);
    const int k = std::min(m, n);
    T first{};
    T second{};
    reflect(by_columns, m, n, nullptr, m, nullptr, &first, -1);
    expand(by_columns, m, kept, k, nullptr, m, nullptr, &second, -1);
    const int length = std::max(asked_for(first, n), asked_for(second, kept));
    std::int64_t bytes = 0;
    const Part<T> scales(bytes, k);
    const Part<T> work(bytes, length);
    return {2.0 * m * k * (1.0 * n + kept), bytes, [=](const Addresses& x, std::byte* workspace) {
              T* a = as<T>(x[0]);
              T* q = as<T>(x[1]);
              T* r = as<T>(x[2]);
              reflect(by_columns, m, n, a, m, scales.in(workspace), work.in(workspace), length);
              for (std::int64_t i = 0; i < kept; ++i) {
                for (std::int64_t j = 0; j < n; ++j) r[i * n + j] = j < i ? T() : a[j * m + i];
              }
              if (q != a) std::copy_n(a, std::int64_t{m} * k, q);
              expand(by_columns, m, kept, k, q, m, scales.in(workspace), work.in(workspace), length);
              return Outcome::done;
            }};
  });
}

}  // namespace fusible::detail::lapack
