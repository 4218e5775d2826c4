// cuBLAS's general matrix product as its manual defines it: column-major, with the checks that it makes.
#include <cublas_v2.h>

#include <algorithm>
#include <bit>
#include <complex>

#include "stand_in.h"

struct cublasContext {
  int gpu;
};

namespace {

struct Operand {
  const void* data;
  cublasOperation_t operation;
  long long leading;
  long long stride;

  long long at(long long batch, long long row, long long column) const {
    return batch * stride + (operation == CUBLAS_OP_N ? row + column * leading : column + row * leading);
  }
};

template <class T>
T rounded(T x, bool to_tf32) {
  if constexpr (std::is_same_v<T, float>) {
    if (to_tf32) return std::bit_cast<float>(std::bit_cast<std::uint32_t>(x) & ~0x1fffU);
  }
  return x;
}

template <class T>
cublasStatus_t multiply(int m, int n, int k, int count, const void* alpha, const Operand& a, const Operand& b,
                        const void* beta, const Operand& c, bool in_tf32) {
  stand_in::require(*static_cast<const T*>(beta) == T(0), "the result is not read");
  stand_in::Access access;
  for (const Operand& operand : {a, b, c})
    stand_in::require(access.open(reinterpret_cast<std::uint64_t>(operand.data)) > 0, "a matrix is on this GPU");
  const auto element = [](const Operand& x, int batch, int row, int column) -> T& {
    return static_cast<T*>(const_cast<void*>(x.data))[x.at(batch, row, column)];
  };
  for (int batch = 0; batch < count; ++batch) {
    for (int j = 0; j < n; ++j) {
      for (int i = 0; i < m; ++i) {
        T total = 0;
        for (int l = 0; l < k; ++l)
          total += rounded(element(a, batch, i, l), in_tf32) * rounded(element(b, batch, l, j), in_tf32);
        element(c, batch, i, j) = *static_cast<const T*>(alpha) == T(1) ? total : T(NAN);
      }
    }
  }
  return CUBLAS_STATUS_SUCCESS;
}

}  // namespace

cublasStatus_t cublasCreate(cublasHandle_t* handle) {
  *handle = new cublasContext{stand_in::current_gpu()};
  return CUBLAS_STATUS_SUCCESS;
}

const char* cublasGetStatusString(cublasStatus_t /*status*/) { return "the stand-in refused"; }

cublasStatus_t cublasGemmStridedBatchedEx(cublasHandle_t handle, cublasOperation_t transa, cublasOperation_t transb,
                                          int m, int n, int k, const void* alpha, const void* left,
                                          cudaDataType a_type, int lda, long long int stride_a, const void* right,
                                          cudaDataType b_type, int ldb, long long int stride_b, const void* beta,
                                          void* result, cudaDataType c_type, int ldc, long long int stride_c,
                                          int batch_count, cublasComputeType_t compute_type,
                                          cublasGemmAlgo_t algo) {
  stand_in::require(handle->gpu == stand_in::current_gpu(), "a handle is used on its own GPU");
  if (lda < std::max(1, transa == CUBLAS_OP_N ? m : k) || ldb < std::max(1, transb == CUBLAS_OP_N ? k : n) ||
      ldc < std::max(1, m) || std::min({stride_a, stride_b, stride_c}) < 0 || algo != CUBLAS_GEMM_DEFAULT)
    return CUBLAS_STATUS_INVALID_VALUE;
  const bool is_wide = a_type == CUDA_R_64F || a_type == CUDA_C_64F;
  const bool in_tf32 = compute_type == CUBLAS_COMPUTE_32F_FAST_TF32;
  if (a_type != b_type || a_type != c_type ||
      (is_wide ? compute_type != CUBLAS_COMPUTE_64F : compute_type != CUBLAS_COMPUTE_32F && !in_tf32))
    return CUBLAS_STATUS_NOT_SUPPORTED;
  const auto in = [&]<class T>(T) {
    return multiply<T>(m, n, k, batch_count, alpha, {left, transa, lda, stride_a}, {right, transb, ldb, stride_b},
                       beta, {result, CUBLAS_OP_N, ldc, stride_c}, in_tf32);
  };
  switch (a_type) {
    case CUDA_R_32F: return in(float{});
    case CUDA_R_64F: return in(double{});
    case CUDA_C_32F: return in(std::complex<float>());
    case CUDA_C_64F: return in(std::complex<double>());
    default: return CUBLAS_STATUS_NOT_SUPPORTED;
  }
}

cublasStatus_t cublasGemmEx(cublasHandle_t handle, cublasOperation_t transa, cublasOperation_t transb, int m, int n,
                            int k, const void* alpha, const void* left, cudaDataType a_type, int lda,
                            const void* right, cudaDataType b_type, int ldb, const void* beta, void* result,
                            cudaDataType c_type, int ldc, cublasComputeType_t compute_type, cublasGemmAlgo_t algo) {
  return cublasGemmStridedBatchedEx(handle, transa, transb, m, n, k, alpha, left, a_type, lda, 0, right, b_type,
                                    ldb, 0, beta, result, c_type, ldc, 0, 1, compute_type, algo);
}
