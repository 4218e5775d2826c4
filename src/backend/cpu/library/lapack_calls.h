#pragma once

#include <cmath>
#include <limits>
#include <tuple>

// NOLINTBEGIN(readability-identifier-naming): LAPACKE chose these names
#define lapack_complex_float std::complex<float>
#define lapack_complex_double std::complex<double>
// NOLINTEND(readability-identifier-naming)
#include <cblas.h>
#include <lapacke.h>

#include "backend/cpu/library/blas.h"
#include "backend/cpu/library/lapack.h"
#include "core/fail.h"

// What the files that make Routines share.
namespace fusible::detail::lapack {

template <class T>
using Real = decltype(std::real(T()));

template <class T>
inline constexpr bool is_real = std::is_same_v<T, Real<T>>;

/// The one of four routines that takes elements of type T.
template <class T, class... Functions>
auto pick(Functions... functions) {
  return std::get<(is_real<T> ? 0 : 2) + (sizeof(Real<T>) == 4 ? 0 : 1)>(std::tuple(functions...));
}

// The `_work` routines in column order call LAPACK directly, with no copy and no allocation.
#define FUSIBLE_LAPACK(real, complex)                                                 \
  pick<T>(FUSIBLE_BLAS(LAPACKE_s##real##_work), FUSIBLE_BLAS(LAPACKE_d##real##_work), \
          FUSIBLE_BLAS(LAPACKE_c##complex##_work), FUSIBLE_BLAS(LAPACKE_z##complex##_work))

inline constexpr int by_columns = LAPACK_COL_MAJOR;

/// Calls `make` with a value of the dtype's C++ type.
template <class Make>
Routine for_dtype(DType dtype, Make make) {
  Routine routine = dtype == DType::float32     ? make(float())
                    : dtype == DType::float64   ? make(double())
                    : dtype == DType::complex64 ? make(std::complex<float>())
                                                : make(std::complex<double>());
  if (is_complex(dtype)) routine.flops *= 4;
  return routine;
}

template <class T>
T* as(std::byte* address) {
  return reinterpret_cast<T*>(address);
}

/// An extent, or the length of a workspace, as LAPACK takes it.
inline int narrowed(double count) {
  if (count > std::numeric_limits<int>::max())
    fail<ValueError>("LAPACK counts in 32 bits, and this needs an extent or a workspace of {:.0f}", count);
  return static_cast<int>(count);
}

/// The length of workspace that a query asked for, which may have been rounded down to fit a float32.
template <class T>
int asked_for(T answer, double least) {
  const double best = std::ceil(std::real(answer) * (1 + 0x1p-22));
  return narrowed(best > least && best <= std::numeric_limits<int>::max() ? best : least);
}

/// An array inside a workspace.
template <class T>
struct Part {
  /// Adds it to a workspace that has `bytes` so far.
  Part(std::int64_t& bytes, std::int64_t length) : offset(bytes) { bytes += (length * sizeof(T) + 63) / 64 * 64; }
  T* in(std::byte* workspace) const { return as<T>(workspace + offset); }

  std::int64_t offset;
};

}  // namespace fusible::detail::lapack
