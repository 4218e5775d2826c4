#pragma once

#include <array>
#include <numeric>

#include "backend/cpu/library.h"

// The library's routines on unsigned integers, whose number of steps depends on the data.
namespace fusible::detail::cpu {

template <class T>
void integer_pow(const Routine* /*self*/, void* lanes, std::int64_t count) {
  T* x = static_cast<T*>(lanes);
  for (std::int64_t i = 0; i < count; ++i) {
    T product = 1;
    for (T square = x[i], exponent = x[count + i]; exponent != 0; square *= square, exponent >>= 1) {
      product *= (exponent & 1) != 0 ? square : 1;
    }
    x[i] = product;
  }
}

template <class T>
void integer_divide(const Routine* /*self*/, void* lanes, std::int64_t count) {
  T* x = static_cast<T*>(lanes);
  for (std::int64_t i = 0; i < count; ++i) x[i] /= x[count + i];
}

template <class T>
void gcd_scalar(const Routine* /*self*/, void* lanes, std::int64_t count) {
  T* x = static_cast<T*>(lanes);
  for (std::int64_t i = 0; i < count; ++i) x[i] = std::gcd(x[i], x[count + i]);
}

/// The number of trailing zero bits in each lane, and 0 for zero.
/// AVX2 cannot count bits, but the lowest set bit, converted to a float, has the count as its exponent.
template <class T>
FUSIBLE_TARGET_AVX2 inline Vector<T> trailing_zeros(Vector<T> x) {
  using Words = Vector<std::int32_t>;
  const auto lowest = __builtin_convertvector(reinterpret_cast<Words>(x & -x), Vector<float>);
  const Words exponents = reinterpret_cast<Words>(lowest) >> 23 & 0xff;
  if constexpr (sizeof(T) == 4) {
    const Words counts = exponents - 127;
    return reinterpret_cast<Vector<T>>(counts > 0 ? counts : 0);
  } else {
    const Words counts = exponents - Words{127, 95, 127, 95, 127, 95, 127, 95};
    const auto halves = reinterpret_cast<Vector<T>>(counts > 0 ? counts : 0);
    return (halves | halves >> 32) & 0xff;
  }
}

/// Stein's algorithm on `Group` vectors at once, which hides the latency of each step.
template <class T, int Group>
FUSIBLE_TARGET_AVX2 void gcd_group(Vector<T>* x, const Vector<T>* y) {
  using V = Vector<T>;
  V a[Group];
  V b[Group];
  for (int i = 0; i < Group; ++i) {
    const V first = x[i] == 0 ? y[i] : x[i];
    const V second = y[i] == 0 ? x[i] : y[i];
    a[i] = first >> trailing_zeros<T>(first);
    b[i] = second >> trailing_zeros<T>(second);
  }
  // Both stay odd, and a lane is done when they are equal.
  for (V pending = ~V{}; any_lane(pending);) {
    pending = V{};
    for (int i = 0; i < Group; ++i) {
      const V low = a[i] < b[i] ? a[i] : b[i];
      const V gap = (a[i] < b[i] ? b[i] : a[i]) - low;
      a[i] = low;
      b[i] = gap == 0 ? low : gap >> trailing_zeros<T>(gap);
      pending |= a[i] ^ b[i];
    }
  }
  for (int i = 0; i < Group; ++i) x[i] = a[i] << trailing_zeros<T>(x[i] | y[i]);
}

template <class T>
void gcd_vector(const Routine* /*self*/, void* lanes, std::int64_t count) {
  auto* x = static_cast<Vector<T>*>(lanes);
  const std::int64_t vectors = count * std::int64_t{sizeof(T)} / std::int64_t{sizeof(Vector<T>)};
  std::int64_t i = 0;
  for (; i + 4 <= vectors; i += 4) gcd_group<T, 4>(x + i, x + vectors + i);
  for (; i < vectors; ++i) gcd_group<T, 1>(x + i, x + vectors + i);
}

}  // namespace fusible::detail::cpu
