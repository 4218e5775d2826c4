// Compiles only if Fusible's own declarations agree with NVIDIA's headers.
#include <cublas_v2.h>
#include <cuda.h>
#include <cufftXt.h>
#include <cusolverDn.h>
#include <nvrtc.h>

#include <type_traits>

#include "backend/gpu/cuda/api.h"

namespace {

using namespace fusible::detail::cuda;

// A type as the calling convention sees it, behind any pointers.
template <class T>
struct Plain {
  using Type = std::conditional_t<std::is_enum_v<T>, int, std::conditional_t<std::is_class_v<T>, void, T>>;
  static_assert(!std::is_enum_v<T> || sizeof(std::conditional_t<std::is_enum_v<T>, T, int>) == sizeof(int));
};
template <>
struct Plain<unsigned long long> : Plain<std::uint64_t> {};
template <class T>
struct Plain<T*> {
  using Type = typename Plain<std::remove_const_t<T>>::Type*;
};
template <class Result, class... Parameters>
struct Plain<Result(Parameters...)> {
  using Type = typename Plain<Result>::Type(typename Plain<Parameters>::Type...);
};

template <class Table, class Own>
constexpr bool same(Own* Table::* /*member*/, auto* theirs) {
  return std::is_same_v<typename Plain<Own*>::Type, typename Plain<decltype(theirs)>::Type>;
}

// For C++, the header overloads these two with an older type for their last but one argument.
template <class... Rest>
using Gemm = cublasStatus_t (*)(cublasHandle_t, cublasOperation_t, cublasOperation_t, int, int, int, const void*,
                                const void*, cudaDataType, int, Rest..., cublasComputeType_t, cublasGemmAlgo_t);
constexpr Gemm<const void*, cudaDataType, int, const void*, void*, cudaDataType, int> gemm = cublasGemmEx;
constexpr Gemm<long long, const void*, cudaDataType, int, long long, const void*, void*, cudaDataType, int,
               long long, int>
    gemm_batch = cublasGemmStridedBatchedEx;

static_assert(same(&Driver::init, cuInit));
static_assert(same(&Driver::version, cuDriverGetVersion));
static_assert(same(&Driver::error_name, cuGetErrorName));
static_assert(same(&Driver::error_text, cuGetErrorString));
static_assert(same(&Driver::device_count, cuDeviceGetCount));
static_assert(same(&Driver::device, cuDeviceGet));
static_assert(same(&Driver::device_name, cuDeviceGetName));
static_assert(same(&Driver::device_attribute, cuDeviceGetAttribute));
static_assert(same(&Driver::retain_context, cuDevicePrimaryCtxRetain));
static_assert(same(&Driver::get_context, cuCtxGetCurrent));
static_assert(same(&Driver::set_context, cuCtxSetCurrent));
static_assert(same(&Driver::create_pool, cuMemPoolCreate));
static_assert(same(&Driver::set_pool_attribute, cuMemPoolSetAttribute));
static_assert(same(&Driver::get_pool_attribute, cuMemPoolGetAttribute));
static_assert(same(&Driver::trim_pool, cuMemPoolTrimTo));
static_assert(same(&Driver::allocate_from_pool, cuMemAllocFromPoolAsync));
static_assert(same(&Driver::free_to_pool, cuMemFreeAsync));
static_assert(same(&Driver::allocate, cuMemAlloc));
static_assert(same(&Driver::free, cuMemFree));
static_assert(same(&Driver::pointer_attribute, cuPointerGetAttribute));
static_assert(same(&Driver::upload, cuMemcpyHtoD));
static_assert(same(&Driver::download, cuMemcpyDtoH));
static_assert(same(&Driver::copy, cuMemcpyDtoDAsync));
static_assert(same(&Driver::synchronize, cuStreamSynchronize));
static_assert(same(&Driver::wait_for_event, cuStreamWaitEvent));
static_assert(same(&Driver::create_event, cuEventCreate));
static_assert(same(&Driver::record_event, cuEventRecord));
static_assert(same(&Driver::query_event, cuEventQuery));
static_assert(same(&Driver::destroy_event, cuEventDestroy));
static_assert(same(&Driver::load_module, cuModuleLoadData));
static_assert(same(&Driver::unload_module, cuModuleUnload));
static_assert(same(&Driver::find_function, cuModuleGetFunction));
static_assert(same(&Driver::launch, cuLaunchKernel));
static_assert(sizeof(Driver) == sizeof(Library) + 33 * sizeof(void*), "each function needs a line above");

static_assert(same(&Nvrtc::version, nvrtcVersion));
static_assert(same(&Nvrtc::error_text, nvrtcGetErrorString));
static_assert(same(&Nvrtc::architecture_count, nvrtcGetNumSupportedArchs));
static_assert(same(&Nvrtc::architectures, nvrtcGetSupportedArchs));
static_assert(same(&Nvrtc::create, nvrtcCreateProgram));
static_assert(same(&Nvrtc::destroy, nvrtcDestroyProgram));
static_assert(same(&Nvrtc::compile, nvrtcCompileProgram));
static_assert(same(&Nvrtc::log_size, nvrtcGetProgramLogSize));
static_assert(same(&Nvrtc::log, nvrtcGetProgramLog));
static_assert(same(&Nvrtc::cubin_size, nvrtcGetCUBINSize));
static_assert(same(&Nvrtc::cubin, nvrtcGetCUBIN));
static_assert(sizeof(Nvrtc) == sizeof(Library) + 11 * sizeof(void*), "each function needs a line above");

static_assert(same(&Blas::create, cublasCreate));
static_assert(same(&Blas::error_text, cublasGetStatusString));
static_assert(same(&Blas::multiply, gemm));
static_assert(same(&Blas::multiply_batch, gemm_batch));
static_assert(sizeof(Blas) == sizeof(Library) + 4 * sizeof(void*), "each function needs a line above");

static_assert(same(&Solver::create, cusolverDnCreate));
static_assert(same(&Solver::create_options, cusolverDnCreateParams));
static_assert(same(&Solver::lu_room, cusolverDnXgetrf_bufferSize));
static_assert(same(&Solver::lu, cusolverDnXgetrf));
static_assert(same(&Solver::lu_solve, cusolverDnXgetrs));
static_assert(same(&Solver::cholesky_room, cusolverDnXpotrf_bufferSize));
static_assert(same(&Solver::cholesky, cusolverDnXpotrf));
static_assert(same(&Solver::eigh_room, cusolverDnXsyevd_bufferSize));
static_assert(same(&Solver::eigh, cusolverDnXsyevd));
static_assert(same(&Solver::svd_room, cusolverDnXgesvd_bufferSize));
static_assert(same(&Solver::svd, cusolverDnXgesvd));
static_assert(same(&Solver::reflect_room, cusolverDnXgeqrf_bufferSize));
static_assert(same(&Solver::reflect, cusolverDnXgeqrf));
static_assert(same(&Solver::Expansion<float>::room, cusolverDnSorgqr_bufferSize));
static_assert(same(&Solver::Expansion<float>::run, cusolverDnSorgqr));
static_assert(same(&Solver::Expansion<double>::room, cusolverDnDorgqr_bufferSize));
static_assert(same(&Solver::Expansion<double>::run, cusolverDnDorgqr));
static_assert(same(&Solver::Expansion<void>::room, cusolverDnCungqr_bufferSize));
static_assert(same(&Solver::Expansion<void>::run, cusolverDnCungqr));
static_assert(same(&Solver::Expansion<void>::room, cusolverDnZungqr_bufferSize));
static_assert(same(&Solver::Expansion<void>::run, cusolverDnZungqr));
static_assert(sizeof(Solver) == sizeof(Library) + 21 * sizeof(void*), "each function needs a line above");

static_assert(same(&Fft::create, cufftCreate));
static_assert(same(&Fft::destroy, cufftDestroy));
static_assert(same(&Fft::set_allocation, cufftSetAutoAllocation));
static_assert(same(&Fft::plan, cufftMakePlanMany64));
static_assert(same(&Fft::set_workspace, cufftSetWorkArea));
static_assert(same(&Fft::run, cufftXtExec));
static_assert(sizeof(Fft) == sizeof(Library) + 6 * sizeof(void*), "each function needs a line above");

static_assert(out_of_memory == CUDA_ERROR_OUT_OF_MEMORY);
static_assert(invalid_value == CUDA_ERROR_INVALID_VALUE);
static_assert(pointer_ordinal == CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL);
static_assert(not_ready == CUDA_ERROR_NOT_READY);
static_assert(event_without_timing == CU_EVENT_DISABLE_TIMING);
static_assert(multiprocessor_count == CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT);
static_assert(capability_major == CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR);
static_assert(capability_minor == CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR);
static_assert(has_memory_pools == CU_DEVICE_ATTRIBUTE_MEMORY_POOLS_SUPPORTED);
static_assert(pool_release_threshold == CU_MEMPOOL_ATTR_RELEASE_THRESHOLD);
static_assert(pool_reserved_bytes == CU_MEMPOOL_ATTR_RESERVED_MEM_CURRENT);
static_assert(pool_used_bytes == CU_MEMPOOL_ATTR_USED_MEM_CURRENT);
static_assert(blas_out_of_memory == CUBLAS_STATUS_ALLOC_FAILED);
static_assert(blas_as_is == CUBLAS_OP_N);
static_assert(blas_transposed == CUBLAS_OP_T);
static_assert(blas_default_algorithm == CUBLAS_GEMM_DEFAULT);
static_assert(real_32 == CUDA_R_32F);
static_assert(real_64 == CUDA_R_64F);
static_assert(complex_32 == CUDA_C_32F);
static_assert(complex_64 == CUDA_C_64F);
static_assert(compute_32 == CUBLAS_COMPUTE_32F);
static_assert(compute_64 == CUBLAS_COMPUTE_64F);
static_assert(compute_tf32 == CUBLAS_COMPUTE_32F_FAST_TF32);
static_assert(solver_out_of_memory == CUSOLVER_STATUS_ALLOC_FAILED);
static_assert(solver_invalid_value == CUSOLVER_STATUS_INVALID_VALUE);
static_assert(solver_not_supported == CUSOLVER_STATUS_NOT_SUPPORTED);
static_assert(lower_triangle == CUBLAS_FILL_MODE_LOWER);
static_assert(fft_out_of_memory == CUFFT_ALLOC_FAILED);
static_assert(fft_forward == CUFFT_FORWARD && fft_inverse == CUFFT_INVERSE);
static_assert(fft_complex == CUFFT_C2C && fft_complex + fft_wide == CUFFT_Z2Z);
static_assert(fft_from_real == CUFFT_R2C && fft_from_real + fft_wide == CUFFT_D2Z);
static_assert(fft_to_real == CUFFT_C2R && fft_to_real + fft_wide == CUFFT_Z2D);
static_assert(sizeof(PoolProperties) == sizeof(CUmemPoolProps));

}  // namespace
