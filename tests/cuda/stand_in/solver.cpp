// cuSOLVER's dense routines, which its manual defines as LAPACK's, with the limits that it adds.
#include <complex>
#define LAPACK_COMPLEX_CPP
#define HAVE_LAPACK_CONFIG_H
#include <cusolverDn.h>
#include <lapacke.h>

#include <algorithm>
#include <cstdlib>
#include <cstring>
#include <string_view>
#include <tuple>

#include "stand_in.h"

struct cusolverDnContext {
  int gpu;
};
struct cusolverDnParams {};

namespace {

constexpr std::size_t workspace_bytes = 96;
constexpr int expansion_length = 5;
constexpr int by_columns = LAPACK_COL_MAJOR;

template <class T>
auto pick(auto... forms) {
  constexpr bool is_wide = std::is_same_v<decltype(std::abs(T())), double>;
  return std::get<(std::is_floating_point_v<T> ? 0 : 2) + (is_wide ? 1 : 0)>(std::tuple(forms...));
}

#define FORMS(real, complex) pick<T>(LAPACKE_s##real, LAPACKE_d##real, LAPACKE_c##complex, LAPACKE_z##complex)

template <class T>
using Real = decltype(std::abs(T()));

cudaDataType real_type(cudaDataType type) {
  return type == CUDA_C_32F ? CUDA_R_32F : type == CUDA_C_64F ? CUDA_R_64F : type;
}

// STAND_IN_SOLVER_REFUSES names the step at which every matrix is treated as too large.
bool refuses(std::string_view step) {
  const char* refused = std::getenv("STAND_IN_SOLVER_REFUSES");
  return refused != nullptr && step == refused;
}

// Runs `routine` for the element type with these blocks open, and stores LAPACK's status.
cusolverStatus_t run(cusolverDnHandle_t handle, cudaDataType type, std::initializer_list<cudaDataType> alike,
                     std::initializer_list<const void*> blocks, int* info, auto routine) {
  stand_in::require(handle->gpu == stand_in::current_gpu(), "a handle is used on its own GPU");
  if (std::ranges::any_of(alike, [&](cudaDataType other) { return other != type; }))
    return CUSOLVER_STATUS_INVALID_VALUE;
  if (refuses("run")) return CUSOLVER_STATUS_NOT_SUPPORTED;
  stand_in::Access access;
  stand_in::require(access.open(reinterpret_cast<std::uint64_t>(info)) > 0, "the status is on this GPU");
  for (const void* block : blocks)
    stand_in::require(access.open(reinterpret_cast<std::uint64_t>(block)) > 0, "an operand is on this GPU");
  switch (type) {
    case CUDA_R_32F: *info = routine(float{}); break;
    case CUDA_R_64F: *info = routine(double{}); break;
    case CUDA_C_32F: *info = routine(std::complex<float>()); break;
    case CUDA_C_64F: *info = routine(std::complex<double>()); break;
    default: return CUSOLVER_STATUS_INVALID_VALUE;
  }
  return *info < 0 ? CUSOLVER_STATUS_INVALID_VALUE : CUSOLVER_STATUS_SUCCESS;
}

cusolverStatus_t ask(std::size_t* on_gpu, std::size_t* on_host) {
  *on_gpu = *on_host = workspace_bytes;
  if (refuses("workspace")) *on_gpu = std::size_t{1} << 50;
  return refuses("measure") ? CUSOLVER_STATUS_INVALID_VALUE : CUSOLVER_STATUS_SUCCESS;
}

void use(void* on_gpu, std::size_t gpu_bytes, void* on_host, std::size_t host_bytes) {
  stand_in::Access access;
  stand_in::require(access.open(reinterpret_cast<std::uint64_t>(on_gpu)) >= workspace_bytes &&
                        std::min(gpu_bytes, host_bytes) >= workspace_bytes,
                    "the workspaces are as large as was asked");
  std::memset(on_gpu, -1, workspace_bytes);
  std::memset(on_host, -1, workspace_bytes);
}

char letter(cublasFillMode_t half) { return half == CUBLAS_FILL_MODE_LOWER ? 'L' : 'U'; }

cusolverStatus_t expand(cusolverDnHandle_t handle, cudaDataType type, int m, int n, int k, void* a, int lda,
                        const void* tau, void* work, int length, int* info) {
  stand_in::require(length >= expansion_length, "the workspace is as large as was asked");
  return run(handle, type, {}, {a, tau, work}, info, [&]<class T>(T) {
    std::fill_n(static_cast<T*>(work), length, T());
    return FORMS(orgqr, ungqr)(by_columns, m, n, k, static_cast<T*>(a), lda, static_cast<const T*>(tau));
  });
}

}  // namespace

cusolverStatus_t cusolverDnCreate(cusolverDnHandle_t* handle) {
  *handle = new cusolverDnContext{stand_in::current_gpu()};
  return CUSOLVER_STATUS_SUCCESS;
}

cusolverStatus_t cusolverDnCreateParams(cusolverDnParams_t* params) {
  *params = new cusolverDnParams;
  return CUSOLVER_STATUS_SUCCESS;
}

cusolverStatus_t cusolverDnXgetrf_bufferSize(cusolverDnHandle_t, cusolverDnParams_t, int64_t, int64_t, cudaDataType,
                                             const void*, int64_t, cudaDataType, size_t* on_gpu, size_t* on_host) {
  return ask(on_gpu, on_host);
}

cusolverStatus_t cusolverDnXgetrf(cusolverDnHandle_t handle, cusolverDnParams_t, int64_t m, int64_t n,
                                  cudaDataType type, void* a, int64_t lda, int64_t* pivots, cudaDataType compute,
                                  void* on_gpu, size_t gpu_bytes, void* on_host, size_t host_bytes, int* info) {
  use(on_gpu, gpu_bytes, on_host, host_bytes);
  return run(handle, type, {compute}, {a, pivots}, info, [&]<class T>(T) {
    std::vector<int> narrow(std::min(m, n));
    const int status = FORMS(getrf, getrf)(by_columns, m, n, static_cast<T*>(a), lda, narrow.data());
    std::ranges::copy(narrow, pivots);
    return status;
  });
}

cusolverStatus_t cusolverDnXgetrs(cusolverDnHandle_t handle, cusolverDnParams_t, cublasOperation_t operation,
                                  int64_t n, int64_t sides, cudaDataType type, const void* a, int64_t lda,
                                  const int64_t* pivots, cudaDataType b_type, void* b, int64_t ldb, int* info) {
  return run(handle, type, {b_type}, {a, pivots, b}, info, [&]<class T>(T) {
    const std::vector<int> narrow(pivots, pivots + n);
    return FORMS(getrs, getrs)(by_columns, "NTC"[operation], n, sides, static_cast<const T*>(a), lda, narrow.data(),
                               static_cast<T*>(b), ldb);
  });
}

cusolverStatus_t cusolverDnXpotrf_bufferSize(cusolverDnHandle_t, cusolverDnParams_t, cublasFillMode_t, int64_t,
                                             cudaDataType, const void*, int64_t, cudaDataType, size_t* on_gpu,
                                             size_t* on_host) {
  return ask(on_gpu, on_host);
}

cusolverStatus_t cusolverDnXpotrf(cusolverDnHandle_t handle, cusolverDnParams_t, cublasFillMode_t half, int64_t n,
                                  cudaDataType type, void* a, int64_t lda, cudaDataType compute, void* on_gpu,
                                  size_t gpu_bytes, void* on_host, size_t host_bytes, int* info) {
  use(on_gpu, gpu_bytes, on_host, host_bytes);
  return run(handle, type, {compute}, {a}, info,
             [&]<class T>(T) { return FORMS(potrf, potrf)(by_columns, letter(half), n, static_cast<T*>(a), lda); });
}

cusolverStatus_t cusolverDnXsyevd_bufferSize(cusolverDnHandle_t, cusolverDnParams_t, cusolverEigMode_t,
                                             cublasFillMode_t, int64_t, cudaDataType, const void*, int64_t,
                                             cudaDataType, const void*, cudaDataType, size_t* on_gpu,
                                             size_t* on_host) {
  return ask(on_gpu, on_host);
}

cusolverStatus_t cusolverDnXsyevd(cusolverDnHandle_t handle, cusolverDnParams_t, cusolverEigMode_t mode,
                                  cublasFillMode_t half, int64_t n, cudaDataType type, void* a, int64_t lda,
                                  cudaDataType w_type, void* w, cudaDataType compute, void* on_gpu,
                                  size_t gpu_bytes, void* on_host, size_t host_bytes, int* info) {
  use(on_gpu, gpu_bytes, on_host, host_bytes);
  if (w_type != real_type(type)) return CUSOLVER_STATUS_INVALID_VALUE;
  return run(handle, type, {compute}, {a, w}, info, [&]<class T>(T) {
    return FORMS(syevd, heevd)(by_columns, mode == CUSOLVER_EIG_MODE_VECTOR ? 'V' : 'N', letter(half), n,
                               static_cast<T*>(a), lda, static_cast<Real<T>*>(w));
  });
}

cusolverStatus_t cusolverDnXgesvd_bufferSize(cusolverDnHandle_t, cusolverDnParams_t, signed char, signed char,
                                             int64_t, int64_t, cudaDataType, const void*, int64_t, cudaDataType,
                                             const void*, cudaDataType, const void*, int64_t, cudaDataType,
                                             const void*, int64_t, cudaDataType, size_t* on_gpu, size_t* on_host) {
  return ask(on_gpu, on_host);
}

cusolverStatus_t cusolverDnXgesvd(cusolverDnHandle_t handle, cusolverDnParams_t, signed char job_u,
                                  signed char job_vt, int64_t m, int64_t n, cudaDataType type, void* a, int64_t lda,
                                  cudaDataType s_type, void* s, cudaDataType u_type, void* u, int64_t ldu,
                                  cudaDataType vt_type, void* vt, int64_t ldvt, cudaDataType compute, void* on_gpu,
                                  size_t gpu_bytes, void* on_host, size_t host_bytes, int* info) {
  use(on_gpu, gpu_bytes, on_host, host_bytes);
  if (m < n || ldu < m || ldvt < n || s_type != real_type(type)) return CUSOLVER_STATUS_INVALID_VALUE;
  return run(handle, type, {u_type, vt_type, compute}, {a, s, u, vt}, info, [&]<class T>(T) {
    std::vector<Real<T>> unconverged(n);
    // OpenBLAS reads one step past the end of a complex row, where a GPU's block has its guard page.
    std::vector<T> roomy_a(lda * (n + 2));
    std::vector<T> roomy_vt(ldvt * (n + 2));
    std::copy_n(static_cast<T*>(a), lda * n, roomy_a.begin());
    const int status =
        FORMS(gesvd, gesvd)(by_columns, job_u, job_vt, m, n, roomy_a.data(), lda, static_cast<Real<T>*>(s),
                            static_cast<T*>(u), ldu, roomy_vt.data(), ldvt, unconverged.data());
    std::copy_n(roomy_a.begin(), lda * n, static_cast<T*>(a));
    if (job_vt != 'N') std::copy_n(roomy_vt.begin(), ldvt * n, static_cast<T*>(vt));
    return status;
  });
}

cusolverStatus_t cusolverDnXgeqrf_bufferSize(cusolverDnHandle_t, cusolverDnParams_t, int64_t, int64_t, cudaDataType,
                                             const void*, int64_t, cudaDataType, const void*, cudaDataType,
                                             size_t* on_gpu, size_t* on_host) {
  return ask(on_gpu, on_host);
}

cusolverStatus_t cusolverDnXgeqrf(cusolverDnHandle_t handle, cusolverDnParams_t, int64_t m, int64_t n,
                                  cudaDataType type, void* a, int64_t lda, cudaDataType tau_type, void* tau,
                                  cudaDataType compute, void* on_gpu, size_t gpu_bytes, void* on_host,
                                  size_t host_bytes, int* info) {
  use(on_gpu, gpu_bytes, on_host, host_bytes);
  return run(handle, type, {tau_type, compute}, {a, tau}, info, [&]<class T>(T) {
    return FORMS(geqrf, geqrf)(by_columns, m, n, static_cast<T*>(a), lda, static_cast<T*>(tau));
  });
}

// NOLINTBEGIN(bugprone-macro-parentheses): T is a type
#define EXPANSION(name, T, type)                                                                                \
  cusolverStatus_t name##_bufferSize(cusolverDnHandle_t, int, int, int, const T*, int, const T*, int* length) { \
    *length = expansion_length;                                                                                 \
    return CUSOLVER_STATUS_SUCCESS;                                                                             \
  }                                                                                                             \
  cusolverStatus_t name(cusolverDnHandle_t handle, int m, int n, int k, T* a, int lda, const T* tau, T* work,   \
                        int length, int* info) {                                                                \
    return expand(handle, type, m, n, k, a, lda, tau, work, length, info);                                      \
  }
// NOLINTEND(bugprone-macro-parentheses)

EXPANSION(cusolverDnSorgqr, float, CUDA_R_32F)
EXPANSION(cusolverDnDorgqr, double, CUDA_R_64F)
EXPANSION(cusolverDnCungqr, cuComplex, CUDA_C_32F)
EXPANSION(cusolverDnZungqr, cuDoubleComplex, CUDA_C_64F)
