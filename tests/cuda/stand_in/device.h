// What CUDA C++ has built in, for a kernel that is compiled for the host. No header is included, to save time.
#pragma once

#include "thread.h"

#define __device__
#define __global__
#define __shared__
#define __forceinline__ inline
#define __noinline__
#define __launch_bounds__(threads)
#define __align__(bytes) __attribute__((aligned(bytes)))
#define threadIdx (stand_in_thread.thread)
#define blockIdx (stand_in_thread.block)

extern "C" {
ThreadView stand_in_thread;
__align__(16) unsigned char block_memory[most_shared_bytes];

#define UNARY(name)    \
  double name(double); \
  float name##f(float);
#define BINARY(name)           \
  double name(double, double); \
  float name##f(float, float);
// clang-format off
UNARY(acos) UNARY(acosh) UNARY(asin) UNARY(asinh) UNARY(atan) UNARY(atanh) UNARY(cbrt) UNARY(ceil) UNARY(cos)
UNARY(cosh) UNARY(erf) UNARY(erfc) UNARY(exp) UNARY(exp2) UNARY(expm1) UNARY(fabs) UNARY(floor) UNARY(lgamma)
UNARY(log) UNARY(log10) UNARY(log1p) UNARY(log2) UNARY(rint) UNARY(sin) UNARY(sinh) UNARY(sqrt) UNARY(tan)
UNARY(tanh) UNARY(trunc) BINARY(atan2) BINARY(copysign) BINARY(fmax) BINARY(fmin) BINARY(fmod) BINARY(hypot)
BINARY(nextafter) BINARY(pow) BINARY(remainder)
double fma(double, double, double);
// clang-format on
float fmaf(float, float, float);
double ldexp(double, int);
double frexp(double, int*);
}

inline double sinpi(double x) {
  const double whole = rint(x);
  return sin(3.141592653589793 * (x - whole)) * (fmod(whole, 2) == 0 ? 1 : -1);
}
inline double cospi(double x) { return sinpi(0.5 - fabs(remainder(x, 2))); }

inline unsigned __float_as_uint(float x) { return __builtin_bit_cast(unsigned, x); }
inline float __uint_as_float(unsigned x) { return __builtin_bit_cast(float, x); }
inline long long __double_as_longlong(double x) { return __builtin_bit_cast(long long, x); }
inline double __longlong_as_double(long long x) { return __builtin_bit_cast(double, x); }
inline unsigned __umulhi(unsigned x, unsigned y) { return static_cast<unsigned long long>(x) * y >> 32; }
inline unsigned long long __umul64hi(unsigned long long x, unsigned long long y) {
  return static_cast<unsigned __int128>(x) * y >> 64;
}
inline int __clz(int x) { return x == 0 ? 32 : __builtin_clz(x); }
inline int __clzll(long long x) { return x == 0 ? 64 : __builtin_clzll(x); }

// The launcher turns each line of PTX into a call of the function of its name.
inline float cvt_f32_f16(unsigned short bits) { return __builtin_bit_cast(_Float16, bits); }
inline unsigned short cvt_rn_f16_f32(float x) {
  return __builtin_bit_cast(unsigned short, static_cast<_Float16>(x));
}

inline void __syncthreads() { stand_in_thread.barrier(); }

template <class T>
T __shfl_down_sync(unsigned mask, T x, unsigned apart) {
  unsigned long long word = 0;
  __builtin_memcpy(&word, &x, sizeof x);
  word = stand_in_thread.shuffle_down(mask, word, apart);
  __builtin_memcpy(&x, &word, sizeof x);
  return x;
}

template <class Argument>
Entry entry_of(void (*kernel)(Argument)) {
  static const auto saved = kernel;
  return {[](const void* argument) { saved(*static_cast<const Argument*>(argument)); }, sizeof(Argument),
          &stand_in_thread, block_memory};
}
