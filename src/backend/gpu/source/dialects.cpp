#include "backend/gpu/source/target.h"

namespace fusible::detail::gpu {

constinit const Dialect cuda_dialect{
    .prelude = R"(
#define INLINE static __device__ __forceinline__
#define OUTLINE static __device__ __noinline__
#define ALIGNED(bytes) __align__(bytes)
#define GLOBAL
#define LOCAL
#define BLOCK_ARRAY static __shared__
#define BLOCK blockIdx.x
#define THREAD threadIdx.x
#define BARRIER __syncthreads()
#define SHUFFLE_DOWN(x, apart) __shfl_down_sync(~0u, x, apart)

typedef signed char i8;
typedef short i16;
typedef int i32;
typedef long long i64;
typedef unsigned char u8;
typedef unsigned short u16;
typedef unsigned u32;
typedef unsigned long long u64;
typedef float f32;
typedef double f64;

extern __shared__ __align__(16) u8 block_memory[];

#define f32_of __uint_as_float
#define bits_of_f32 __float_as_uint
#define f64_of __longlong_as_double
#define bits_of_f64 (u64)__double_as_longlong
#define mul_high_u32 __umulhi
#define mul_high_u64 __umul64hi
#define leading_zeros_u32 __clz
#define leading_zeros_u64 __clzll
INLINE f32 from_half(u16 h) { f32 x; asm("cvt.f32.f16 %0, %1;" : "=f"(x) : "h"(h)); return x; }
INLINE u16 to_half(f32 x) { u16 h; asm("cvt.rn.f16.f32 %0, %1;" : "=h"(h) : "f"(x)); return h; }
)",
    .kernel = R"(extern "C" __global__ void __launch_bounds__(block_threads))",
    .shared_memory = "",
    .single_suffix = "f",
    .has_addresses = true,
};

// OpenCL C 1.2, with no extension but float64's.
constinit const Dialect opencl_dialect{
    .prelude = R"(
#pragma OPENCL FP_CONTRACT OFF
#define INLINE static inline __attribute__((always_inline))
#define OUTLINE static __attribute__((noinline))
#define ALIGNED(bytes) __attribute__((aligned(bytes)))
#define GLOBAL __global
#define LOCAL __local
#define BLOCK_ARRAY __local
#define BLOCK get_group_id(0)
#define THREAD get_local_id(0)
#define BARRIER barrier(CLK_LOCAL_MEM_FENCE | CLK_GLOBAL_MEM_FENCE)

typedef char i8;
typedef short i16;
typedef int i32;
typedef long i64;
typedef uchar u8;
typedef ushort u16;
typedef uint u32;
typedef ulong u64;
typedef float f32;
#ifdef HAS_FLOAT64
#pragma OPENCL EXTENSION cl_khr_fp64 : enable
typedef double f64;
#define f64_of(x) as_double((u64)(x))
#define bits_of_f64 as_ulong
#endif

#define f32_of(x) as_float((u32)(x))
#define bits_of_f32 as_uint
#define mul_high_u32(x, y) mul_hi((u32)(x), (u32)(y))
#define mul_high_u64(x, y) mul_hi((u64)(x), (u64)(y))
#define leading_zeros_u32(x) (int)clz((u32)(x))
#define leading_zeros_u64(x) (int)clz((u64)(x))
INLINE f32 from_half(u16 h) { return vload_half(0, (const half*)&h); }
INLINE u16 to_half(f32 x) { u16 h; vstore_half_rte(x, 0, (half*)&h); return h; }
)",
    .kernel = "__kernel __attribute__((reqd_work_group_size(block_threads, 1, 1))) void",
    .shared_memory = "__local uint4* block_memory",
    .single_suffix = "",
    .has_addresses = false,
};

}  // namespace fusible::detail::gpu
