#include "backend/gpu/source/prelude.h"

namespace fusible::detail::gpu {

constinit const std::string_view prelude = R"(
#define INLINE static __device__ __forceinline__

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

extern __shared__ __align__(16) unsigned char block_memory[];
static __shared__ u64 row_totals[block_threads];

template <class T, int N>
struct alignas(sizeof(T) * N < 16 ? sizeof(T) * N : 16) Vector { T at[N]; };

INLINE u32 bits(i32 x) { return x; }
INLINE u32 bits(u32 x) { return x; }
INLINE u32 bits(f32 x) { return __float_as_uint(x); }
INLINE u64 bits(i64 x) { return x; }
INLINE u64 bits(u64 x) { return x; }
INLINE u64 bits(f64 x) { return __double_as_longlong(x); }
INLINE i32 as_i32(u32 x) { return x; }
INLINE u32 as_u32(u32 x) { return x; }
INLINE f32 as_f32(u32 x) { return __uint_as_float(x); }
INLINE i64 as_i64(u64 x) { return x; }
INLINE u64 as_u64(u64 x) { return x; }
INLINE f64 as_f64(u64 x) { return __longlong_as_double(x); }
INLINE f32 from_half(u16 h) { f32 x; asm("cvt.f32.f16 %0, %1;" : "=f"(x) : "h"(h)); return x; }
INLINE u16 to_half(f32 x) { u16 h; asm("cvt.rn.f16.f32 %0, %1;" : "=h"(h) : "f"(x)); return h; }

template <class T> INLINE T least(T x, T y) { return x < y ? x : y; }
INLINE i32 quotient(i32 n, u32 multiplier, i32 shift) { return (__umulhi(n, multiplier) + n) >> shift; }
INLINE i64 quotient(i64 n, u64 multiplier, i32 shift) { return (__umul64hi(n, multiplier) + n) >> shift; }

// ---- library functions

INLINE int trailing_zeros(u32 x) { return __ffs(x) - 1; }
INLINE int trailing_zeros(u64 x) { return __ffsll(x) - 1; }

template <class T> INLINE T gcd(T x, T y) {
  if (x == 0 || y == 0) return x | y;
  const int twos = trailing_zeros(x | y);
  x >>= trailing_zeros(x);
  do {
    y >>= trailing_zeros(y);
    const T low = least(x, y);
    y = x + y - low - low;
    x = low;
  } while (y != 0);
  return x << twos;
}

template <class T> INLINE T integer_pow(T x, T exponent) {
  T product = 1;
  for (; exponent != 0; x *= x, exponent >>= 1) product *= exponent & 1 ? x : 1;
  return product;
}

INLINE f64 digamma_reflect(f64 x, f64 mirrored) {
  return x < 0 && x != floor(x) ? mirrored - 3.141592653589793 * cospi(x) / sinpi(x) : as_f64(0xfffull << 51);
}

// ---- reductions

template <class T> struct Range;
template <> struct Range<i32> { typedef u32 Wrapping; INLINE i32 high() { return 0x7fffffff; } INLINE i32 low() { return ~high(); } };
template <> struct Range<u32> { typedef u32 Wrapping; INLINE u32 high() { return ~0u; } INLINE u32 low() { return 0; } };
template <> struct Range<i64> { typedef u64 Wrapping; INLINE i64 high() { return ~0ull >> 1; } INLINE i64 low() { return ~high(); } };
template <> struct Range<u64> { typedef u64 Wrapping; INLINE u64 high() { return ~0ull; } INLINE u64 low() { return 0; } };
template <> struct Range<f32> { typedef f32 Wrapping; INLINE f32 high() { return as_f32(0xffu << 23); } INLINE f32 low() { return -high(); } };
template <> struct Range<f64> { typedef f64 Wrapping; INLINE f64 high() { return as_f64(0x7ffull << 52); } INLINE f64 low() { return -high(); } };

template <class T> struct Sum {
  typedef T Type;
  INLINE T identity() { return 0; }
  INLINE T combine(T total, T x) { return (typename Range<T>::Wrapping)total + x; }
};
template <class T> struct Product {
  typedef T Type;
  INLINE T identity() { return 1; }
  INLINE T combine(T total, T x) { return (typename Range<T>::Wrapping)total * x; }
};
template <class T> struct Min {
  typedef T Type;
  INLINE T identity() { return Range<T>::high(); }
  INLINE T combine(T total, T x) { return x < total || x != x ? x : total; }
};
template <class T> struct Max {
  typedef T Type;
  INLINE T identity() { return Range<T>::low(); }
  INLINE T combine(T total, T x) { return x > total || x != x ? x : total; }
};

// Level n holds the total of 2^n leaves when bit n of their count is set. Constant indices keep it in registers.
template <class Fold> struct Tree {
  typedef typename Fold::Type T;
  T levels[tree_levels] = {};
  __device__ __forceinline__ void add(T x, int count) {
    const int carries = trailing_zeros((u32)~count);
#pragma unroll
    for (int n = 0; n < tree_levels; ++n) {
      x = n < carries ? Fold::combine(levels[n], x) : x;
      levels[n] = n == carries ? x : levels[n];
    }
  }
  __device__ __forceinline__ T total(int count) const {
    T x = Fold::identity();
#pragma unroll
    for (int n = 0; n < tree_levels; ++n) x = count >> n & 1 ? Fold::combine(levels[n], x) : x;
    return x;
  }
};

template <class Fold, class T, int N, class I> INLINE T pairwise(T (&x)[N], I count) {
#pragma unroll
  for (int k = 0; k < N; ++k) x[k] = k < count ? x[k] : Fold::identity();
#pragma unroll
  for (int apart = 1; apart < N; apart *= 2) {
#pragma unroll
    for (int k = 0; k < N; k += 2 * apart) x[k] = Fold::combine(x[k], x[k + apart]);
  }
  return x[0];
}

// A row is 2^shift threads. The first row gets the totals.
template <class Fold, class T> INLINE T across_rows(T x, int shift) {
  T* const passed = (T*)row_totals;
  const int thread = threadIdx.x, row = thread >> shift;
  for (int apart = 1; apart << shift < block_threads; apart *= 2) {
    if ((row & (2 * apart - 1)) == apart) passed[thread] = x;
    __syncthreads();
    if ((row & (2 * apart - 1)) == 0) x = Fold::combine(x, passed[thread + (apart << shift)]);
  }
  if (1 << shift < block_threads) __syncthreads();
  return x;
}

template <class Fold, class T> INLINE T across_lanes(T x) {
#pragma unroll
  for (int apart = 16; apart > 0; apart /= 2) x = Fold::combine(x, __shfl_down_sync(~0u, x, apart));
  return x;
}
)";

}  // namespace fusible::detail::gpu
