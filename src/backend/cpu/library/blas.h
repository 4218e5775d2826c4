#pragma once

#include "backend/cpu/program.h"

// The OpenBLAS that Python builds link has a prefix on every symbol.
#ifdef FUSIBLE_SCIPY_OPENBLAS
#define FUSIBLE_BLAS(name) scipy_##name
#else
#define FUSIBLE_BLAS(name) name
#endif

namespace fusible::detail::cpu {

/// A matrix whose rows or columns are contiguous. Strides are in elements.
struct Matrix {
  Address address;
  std::int64_t rows;
  std::int64_t columns;
  std::int64_t row_stride;
  std::int64_t column_stride;
};

/// c = a @ b, where the rows of c are contiguous and every extent fits an int. The strides need not.
void multiply_matrices(DType dtype, const Matrix& a, const Matrix& b, const Matrix& c);

/// The lower triangle of c = a @ a.T, for a real dtype. The rest of c may be written too.
void multiply_by_transpose(DType dtype, const Matrix& a, const Matrix& c);

/// Whether `dot` can walk a vector.
bool fits_dot(DType dtype, std::int64_t count, std::int64_t step);

/// The sum of products of `count` elements, with no conjugate, on this thread. `x` and `y` are the first elements,
/// and the steps count elements and may be negative. A step other than 1 must pass `fits_dot`. Past 8192 elements
/// it needs a BlasThreads.
void dot(DType dtype, std::int64_t count, Address x, std::int64_t x_step, Address y, std::int64_t y_step,
         Address result);

/// How many threads may be inside OpenBLAS at once. It is built with a table of work buffers for so many.
int most_blas_threads();

/// OpenBLAS ends the process if it cannot map a work buffer for a thread. So call this after every other
/// allocation, before that many threads use it at once. Throws MemoryError.
void check_blas_memory(int threads);

/// OpenBLAS's version and the kernels that it chose.
const char* blas_description();

/// Lets BLAS use this many threads of its own for as long as it lives. Fusible shares products out over its own
/// pool and asks for one, since two pools whose idle workers spin would fight for the cores. OpenBLAS has one
/// setting for the whole process, so it is one while several callers are inside. No more of them enter than it has
/// buffers for.
class BlasThreads : Immovable {
 public:
  explicit BlasThreads(int threads);
  ~BlasThreads();
};

}  // namespace fusible::detail::cpu
