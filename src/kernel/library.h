#pragma once

#include <functional>

#include "kernel/kernel.h"

// The steps of a plan that are neither kernels nor matrix products. Each takes all the plan's buffers, in order.
namespace fusible::detail {

/// The address of each buffer of a run.
struct Buffers : std::span<std::byte* const> {
  using span::span;

  template <class T>
  T* as(std::size_t buffer) const {
    return reinterpret_cast<T*>((*this)[buffer]);
  }
};

/// Code of the op's own, which only the host can run. It may use the pool, and nothing that the engine lock guards.
struct HostLoop {
  double cycles;  ///< an estimate, on one thread
  std::function<void(Buffers)> run;
  int blas_threads = 0;     ///< how many may be inside BLAS at once
  bool is_counted = true;   ///< whether `stats` counts it as a kernel
  bool is_foreign = false;  ///< whether it calls the user's code, and so must not hold the lock however short it is
  std::int64_t scratch_bytes = 0;  ///< for each worker
};

/// Transforms of dense rows with no scaling, from the first buffer, which may be overwritten, to the second. The
/// complex side of a real transform has length / 2 + 1 terms.
struct RowTransforms {
  DType from;
  DType to;
  std::int64_t count;
  std::int64_t length;
  bool inverse;
};

/// One of LAPACK's routines, on stacks of `count` dense matrices in column order. No side is 0 or past 32 bits. The
/// last buffer gets an int32 for each matrix, which is zero if the routine succeeded.
struct Factoring {
  enum class Routine : std::uint8_t {
    lu,        ///< (a, int64 pivots): a becomes its LU factors. Pivots count from 1.
    lu_solve,  ///< (factors, pivots, b): b becomes the solution, with `option` for the transpose
    cholesky,  ///< (a): its lower triangle becomes its factor
    eigh,      ///< (a, values): with `option` a becomes the vectors. Only its lower triangle is read.
    svd,       ///< (a, values, u, vh), the vectors only with `option`. a is destroyed, and must not be wide.
    reflect,   ///< (a, scales): a becomes R, above the reflections that make Q
    expand,    ///< (q, scales): the reflections in the first columns of q become Q
  };

  struct Stack {
    DType dtype;
    std::int64_t rows;
    std::int64_t columns;
  };

  Routine routine;
  std::int64_t count;
  std::vector<Stack> stacks;
  bool option = false;
};

/// (rows, int64 positions): the stable order of each dense row. Its dtype is real, and has 32 bits or more.
struct RowOrders {
  DType dtype;
  std::int64_t count;
  std::int64_t length;
  bool descending;
};

/// What a scattered value does to the element that it lands on. `fmax` and `fmin` pass over a NaN. Only the first
/// two take complex numbers, and the last three take no floats.
enum class Landing : std::uint8_t { replaces, adds, multiplies, max, min, fmax, fmin, bit_and, bit_or, bit_xor };

/// (target, int64 starts, their stable order, int64 offsets, values): value (i, j) lands on the
/// element at `starts[i] + offsets[j]`, in order of i. Blocks with different starts have no element in common.
struct Scattering {
  DType dtype;
  Landing landing;
  std::int64_t count;
  std::int64_t block_size;
  bool is_run;         ///< whether the offsets are 0, 1, 2, ..., and are not read
  bool repeats_value;  ///< whether there is one value for all
};

/// (mask, int64 ends): how many elements are true up to the end of each piece.
struct TrueCounts {
  static constexpr std::int64_t piece_size = 4096;
  std::int64_t size;
};

/// (mask, those ends, int64 positions): where they are.
struct TruePositions {
  std::int64_t size;
  std::int64_t count;
};

/// What one step of a plan does.
using Work = std::variant<Kernel, MatrixProduct, HostLoop, RowTransforms, Factoring, RowOrders, Scattering,
                          TrueCounts, TruePositions>;

}  // namespace fusible::detail
