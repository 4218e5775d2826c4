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

/// c = a @ b, where the rows of c are contiguous and every extent fits an int.
void multiply_matrices(DType dtype, const Matrix& a, const Matrix& b, const Matrix& c);

/// OpenBLAS's version and the kernels that it chose.
const char* blas_description();

/// Keeps BLAS on the calling thread for as long as it lives. Fusible shares products out over its own pool, since
/// two pools whose idle workers spin would fight for the cores.
class SerialBlas {
 public:
  SerialBlas();
  ~SerialBlas();
  SerialBlas(const SerialBlas&) = delete;
  SerialBlas& operator=(const SerialBlas&) = delete;

 private:
  int saved_;
};

}  // namespace fusible::detail::cpu
