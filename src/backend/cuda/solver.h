#pragma once

#include <cstddef>
#include <cstdint>
#include <exception>

#include "fusible/device.h"
#include "fusible/dtype.h"

// cuSOLVER, on stacks of matrices. The caller holds the engine lock.
namespace fusible::detail::cuda {

/// Dense matrices in column order on a GPU, one after another. No side is 0 or past 32 bits.
struct Matrices {
  std::byte* data;
  DType dtype;  ///< float32, float64 or complex; int64 for pivots
  std::int64_t rows;
  std::int64_t columns;

  template <class T = void>
  T* at(std::int64_t item) const {
    return reinterpret_cast<T*>(data + item * rows * columns * itemsize(dtype));
  }
};

/// cuSOLVER refuses matrices of this size, or its workspace for them does not fit on the GPU.
struct TooLarge : std::exception {};

/// Each function queues its routine once for each matrix, and does not wait. It may throw TooLarge.
struct Solvers {
  Device device;
  std::int64_t count;
  int* faults;  ///< on the GPU, one for each matrix: zero if the routine succeeded

  /// `a` becomes its LU factors. Pivots count from 1.
  void lu(const Matrices& a, const Matrices& pivots) const;

  /// `b` becomes the solution, for the factored matrix or its transpose.
  void lu_solve(const Matrices& factors, const Matrices& pivots, const Matrices& b, bool transposed) const;

  /// The lower triangle of `a` becomes its factor.
  void cholesky(const Matrices& a) const;

  /// `a` becomes the vectors, or is destroyed. Only its lower triangle is read.
  void eigh(const Matrices& a, const Matrices& values, bool vectors) const;

  /// `a` is destroyed, and must not be wide. `u` has as many columns as it, or as it has rows.
  void svd(const Matrices& a, const Matrices& values, const Matrices& u, const Matrices& vh, bool vectors) const;

  /// `a` becomes R, above the reflections that make Q.
  void reflect(const Matrices& a, const Matrices& scales) const;

  /// The reflections in the first columns of `q` become Q.
  void expand(const Matrices& q, const Matrices& scales) const;
};

}  // namespace fusible::detail::cuda
