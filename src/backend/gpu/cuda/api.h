#pragma once

#include <cstddef>

#include "backend/gpu/cuda/library.h"
#include "fusible/dtype.h"

// The parts of NVIDIA's C interfaces that Fusible calls, declared here so that building needs no toolkit.
// tests/cuda/stand_in/declarations.cpp checks each against NVIDIA's headers.
namespace fusible::detail::cuda {

using Status = int;             ///< CUresult, or the status of a library; zero is success
using Opaque = void*;           ///< a context, stream, event, pool, module, function, program or handle
using Pointer = std::uint64_t;  ///< CUdeviceptr

inline Pointer pointer_of(const std::byte* address) { return reinterpret_cast<Pointer>(address); }

/// The legacy default stream, on which all work is queued. CuPy and PyTorch use it too, unless told otherwise.
inline constexpr std::nullptr_t default_stream = nullptr;

inline constexpr Status invalid_value = 1;
inline constexpr Status out_of_memory = 2;
inline constexpr Status not_ready = 600;
inline constexpr unsigned event_without_timing = 2;

inline constexpr int multiprocessor_count = 16;
inline constexpr int capability_major = 75;
inline constexpr int capability_minor = 76;
inline constexpr int has_memory_pools = 115;

inline constexpr int pointer_ordinal = 9;

inline constexpr int pool_release_threshold = 4;
inline constexpr int pool_reserved_bytes = 5;
inline constexpr int pool_used_bytes = 7;

/// CUmemPoolProps, for ordinary memory on one GPU.
struct alignas(8) PoolProperties {
  int allocation_type = 1;
  int handle_types = 0;
  int location_type = 1;
  int device = 0;
  std::array<std::byte, 72> rest{};
};

struct Driver {
  Library library;
  Status (*init)(unsigned) = library["cuInit"];
  Status (*version)(int*) = library["cuDriverGetVersion"];
  Status (*error_name)(Status, const char**) = library["cuGetErrorName"];
  Status (*error_text)(Status, const char**) = library["cuGetErrorString"];
  Status (*device_count)(int*) = library["cuDeviceGetCount"];
  Status (*device)(int*, int) = library["cuDeviceGet"];
  Status (*device_name)(char*, int, int) = library["cuDeviceGetName"];
  Status (*device_attribute)(int*, int, int) = library["cuDeviceGetAttribute"];
  Status (*retain_context)(Opaque*, int) = library["cuDevicePrimaryCtxRetain"];
  Status (*get_context)(Opaque*) = library["cuCtxGetCurrent"];
  Status (*set_context)(Opaque) = library["cuCtxSetCurrent"];
  Status (*create_pool)(Opaque*, const PoolProperties*) = library["cuMemPoolCreate"];
  Status (*set_pool_attribute)(Opaque, int, void*) = library["cuMemPoolSetAttribute"];
  Status (*get_pool_attribute)(Opaque, int, void*) = library["cuMemPoolGetAttribute"];
  Status (*trim_pool)(Opaque, std::size_t) = library["cuMemPoolTrimTo"];
  Status (*allocate_from_pool)(Pointer*, std::size_t, Opaque, Opaque) = library["cuMemAllocFromPoolAsync"];
  Status (*free_to_pool)(Pointer, Opaque) = library["cuMemFreeAsync"];
  Status (*allocate)(Pointer*, std::size_t) = library["cuMemAlloc_v2"];
  Status (*free)(Pointer) = library["cuMemFree_v2"];
  Status (*pointer_attribute)(void*, int, Pointer) = library.if_present("cuPointerGetAttribute");
  Status (*upload)(Pointer, const void*, std::size_t) = library["cuMemcpyHtoD_v2"];
  Status (*download)(void*, Pointer, std::size_t) = library["cuMemcpyDtoH_v2"];
  Status (*copy)(Pointer, Pointer, std::size_t, Opaque) = library["cuMemcpyDtoDAsync_v2"];
  Status (*synchronize)(Opaque) = library["cuStreamSynchronize"];
  Status (*wait_for_event)(Opaque, Opaque, unsigned) = library["cuStreamWaitEvent"];
  Status (*create_event)(Opaque*, unsigned) = library["cuEventCreate"];
  Status (*record_event)(Opaque, Opaque) = library["cuEventRecord"];
  Status (*query_event)(Opaque) = library["cuEventQuery"];
  Status (*destroy_event)(Opaque) = library["cuEventDestroy_v2"];
  Status (*load_module)(Opaque*, const void*) = library["cuModuleLoadData"];
  Status (*unload_module)(Opaque) = library["cuModuleUnload"];
  Status (*find_function)(Opaque*, Opaque, const char*) = library["cuModuleGetFunction"];
  Status (*launch)(Opaque, unsigned, unsigned, unsigned, unsigned, unsigned, unsigned, unsigned, Opaque, void**,
                   void**) = library["cuLaunchKernel"];
};

struct Nvrtc {
  static Component component() { return {"nvrtc", "cuda_nvrtc"}; }

  Library library;
  Status (*version)(int*, int*) = library["nvrtcVersion"];
  const char* (*error_text)(Status) = library["nvrtcGetErrorString"];
  Status (*architecture_count)(int*) = library["nvrtcGetNumSupportedArchs"];
  Status (*architectures)(int*) = library["nvrtcGetSupportedArchs"];
  Status (*create)(Opaque*, const char*, const char*, int, const char* const*,
                   const char* const*) = library["nvrtcCreateProgram"];
  Status (*destroy)(Opaque*) = library["nvrtcDestroyProgram"];
  Status (*compile)(Opaque, int, const char* const*) = library["nvrtcCompileProgram"];
  Status (*log_size)(Opaque, std::size_t*) = library["nvrtcGetProgramLogSize"];
  Status (*log)(Opaque, char*) = library["nvrtcGetProgramLog"];
  Status (*cubin_size)(Opaque, std::size_t*) = library["nvrtcGetCUBINSize"];
  Status (*cubin)(Opaque, char*) = library["nvrtcGetCUBIN"];
};

inline constexpr Status blas_out_of_memory = 3;
inline constexpr int blas_as_is = 0;
inline constexpr int blas_transposed = 1;
inline constexpr int blas_default_algorithm = -1;

/// cudaDataType.
inline constexpr int real_32 = 0;
inline constexpr int real_64 = 1;
inline constexpr int complex_32 = 4;
inline constexpr int complex_64 = 5;

constexpr int data_type(DType dtype) {
  if (dtype == DType::float32) return real_32;
  return dtype == DType::float64 ? real_64 : dtype == DType::complex64 ? complex_32 : complex_64;
}

/// cublasComputeType_t.
inline constexpr int compute_32 = 68;
inline constexpr int compute_64 = 70;
inline constexpr int compute_tf32 = 77;

struct Blas {
  static Component component() { return {"cublas", "cublas", 0, {{"cublasLt", "cublas"}}}; }

  Library library;
  Status (*create)(Opaque*) = library["cublasCreate_v2"];
  const char* (*error_text)(Status) = library["cublasGetStatusString"];
  Status (*multiply)(Opaque, int, int, int, int, int, const void*, const void*, int, int, const void*, int, int,
                     const void*, void*, int, int, int, int) = library["cublasGemmEx"];
  Status (*multiply_batch)(Opaque, int, int, int, int, int, const void*, const void*, int, int, long long,
                           const void*, int, int, long long, const void*, void*, int, int, long long, int, int,
                           int) = library["cublasGemmStridedBatchedEx"];
};

inline constexpr Status solver_out_of_memory = 2;
inline constexpr Status solver_invalid_value = 3;
inline constexpr Status solver_not_supported = 9;
inline constexpr int lower_triangle = 0;

/// cuSOLVER's dense routines. The two handles are its own and its options'; the last argument is on the GPU.
struct Solver {
  using Size = std::size_t;
  using Long = std::int64_t;

  /// It has no form for any dtype, so this is the form for one.
  template <class T>
  struct Expansion {
    Status (*room)(Opaque, int, int, int, const T*, int, const T*, int*);
    Status (*run)(Opaque, int, int, int, T*, int, const T*, T*, int, int*);
  };

  static Component component() {
    const Component sparse{"cusparse", "cusparse", 1};
    const Component sparse_of_cuda_12{"cusparse", "cusparse"};
    return {"cusolver", "cusolver", 1, {{"nvJitLink", "nvjitlink"}, Blas::component(), sparse, sparse_of_cuda_12}};
  }

  Library library;
  Status (*create)(Opaque*) = library["cusolverDnCreate"];
  Status (*create_options)(Opaque*) = library["cusolverDnCreateParams"];
  Status (*lu_room)(Opaque, Opaque, Long, Long, int, const void*, Long, int, Size*,
                    Size*) = library["cusolverDnXgetrf_bufferSize"];
  Status (*lu)(Opaque, Opaque, Long, Long, int, void*, Long, Long*, int, void*, Size, void*, Size,
               int*) = library["cusolverDnXgetrf"];
  Status (*lu_solve)(Opaque, Opaque, int, Long, Long, int, const void*, Long, const Long*, int, void*, Long,
                     int*) = library["cusolverDnXgetrs"];
  Status (*cholesky_room)(Opaque, Opaque, int, Long, int, const void*, Long, int, Size*,
                          Size*) = library["cusolverDnXpotrf_bufferSize"];
  Status (*cholesky)(Opaque, Opaque, int, Long, int, void*, Long, int, void*, Size, void*, Size,
                     int*) = library["cusolverDnXpotrf"];
  Status (*eigh_room)(Opaque, Opaque, int, int, Long, int, const void*, Long, int, const void*, int, Size*,
                      Size*) = library["cusolverDnXsyevd_bufferSize"];
  Status (*eigh)(Opaque, Opaque, int, int, Long, int, void*, Long, int, void*, int, void*, Size, void*, Size,
                 int*) = library["cusolverDnXsyevd"];
  Status (*svd_room)(Opaque, Opaque, signed char, signed char, Long, Long, int, const void*, Long, int, const void*,
                     int, const void*, Long, int, const void*, Long, int, Size*,
                     Size*) = library["cusolverDnXgesvd_bufferSize"];
  Status (*svd)(Opaque, Opaque, signed char, signed char, Long, Long, int, void*, Long, int, void*, int, void*,
                Long, int, void*, Long, int, void*, Size, void*, Size, int*) = library["cusolverDnXgesvd"];
  Status (*reflect_room)(Opaque, Opaque, Long, Long, int, const void*, Long, int, const void*, int, Size*,
                         Size*) = library["cusolverDnXgeqrf_bufferSize"];
  Status (*reflect)(Opaque, Opaque, Long, Long, int, void*, Long, int, void*, int, void*, Size, void*, Size,
                    int*) = library["cusolverDnXgeqrf"];
  Expansion<float> expand_float32{library["cusolverDnSorgqr_bufferSize"], library["cusolverDnSorgqr"]};
  Expansion<double> expand_float64{library["cusolverDnDorgqr_bufferSize"], library["cusolverDnDorgqr"]};
  Expansion<void> expand_complex64{library["cusolverDnCungqr_bufferSize"], library["cusolverDnCungqr"]};
  Expansion<void> expand_complex128{library["cusolverDnZungqr_bufferSize"], library["cusolverDnZungqr"]};
};

inline constexpr Status fft_out_of_memory = 2;
inline constexpr int fft_forward = -1;
inline constexpr int fft_inverse = 1;

/// cufftType. Adding `fft_wide` gives the same for float64.
inline constexpr int fft_complex = 0x29;
inline constexpr int fft_from_real = 0x2a;
inline constexpr int fft_to_real = 0x2c;
inline constexpr int fft_wide = 0x40;

struct Fft {
  static Component component() { return {"cufft", "cufft", 1, {{"nvJitLink", "nvjitlink"}}}; }

  Library library;
  Status (*create)(int*) = library["cufftCreate"];
  Status (*destroy)(int) = library["cufftDestroy"];
  Status (*set_allocation)(int, int) = library["cufftSetAutoAllocation"];
  Status (*plan)(int, int, long long*, long long*, long long, long long, long long*, long long, long long, int,
                 long long, std::size_t*) = library["cufftMakePlanMany64"];
  Status (*set_workspace)(int, void*) = library["cufftSetWorkArea"];
  Status (*run)(int, void*, void*, int) = library["cufftXtExec"];
};

}  // namespace fusible::detail::cuda
