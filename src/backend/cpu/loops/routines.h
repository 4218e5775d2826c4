#pragma once

#include "backend/cpu/loops/copies.h"
#include "backend/cpu/loops/folds.h"
#include "backend/cpu/loops/masks.h"
#include "backend/cpu/loops/products.h"

namespace fusible::detail::cpu {

/// The library's routines, on whole vectors of T.
template <class Simd, class T>
struct Routines {
  using V = Vector<T, Simd::bytes>;
  static constexpr std::int64_t width = Simd::bytes / sizeof(T);

  template <int Arity>
  static void real(const Routine* self, void* lanes, std::int64_t count) {
    V* x = static_cast<V*>(lanes);
    const V* y = x + (Arity - 1) * count / width;
    const auto lowest = static_cast<T>(self->lowest);
    const auto highest = static_cast<T>(self->highest);
    for (std::int64_t i = 0; i < count / width; ++i) {
      V result;
      if constexpr (Arity == 1) {
        result = reinterpret_cast<V (*)(V)>(self->fast)(x[i]);
      } else {
        result = reinterpret_cast<V (*)(V, V)>(self->fast)(x[i], y[i]);
      }
      if (Simd::any((result * 0 != 0) | (x[i] < lowest) | (x[i] > highest))) [[unlikely]] {
        for (int lane = 0; lane < width; ++lane)
          result[lane] = checked<T, Arity>(*self, result[lane], x[i][lane], y[i][lane]);
      }
      x[i] = result;
    }
  }

  static void integer_pow(const Routine* /*self*/, void* lanes, std::int64_t count) {
    V* x = static_cast<V*>(lanes);
    for (std::int64_t i = 0; i < count / width; ++i) {
      V product = V{} + 1;
      for (V square = x[i], exponent = x[count / width + i]; Simd::any(exponent); square *= square, exponent >>= 1)
        product = (exponent & 1) != 0 ? product * square : product;
      x[i] = product;
    }
  }

  // Stein's algorithm on `Group` vectors at once, which hides the latency of each step.
  template <int Group>
  static void gcd_group(V* x, const V* y) {
    V a[Group];
    V b[Group];
    for (int i = 0; i < Group; ++i) {
      const V first = x[i] == 0 ? y[i] : x[i];
      const V second = y[i] == 0 ? x[i] : y[i];
      a[i] = first >> Simd::trailing_zeros(first);
      b[i] = second >> Simd::trailing_zeros(second);
    }
    // Both stay odd, and a lane is done when they are equal.
    for (V pending = ~V{}; Simd::any(pending);) {
      pending = V{};
      for (int i = 0; i < Group; ++i) {
        const V low = a[i] < b[i] ? a[i] : b[i];
        const V gap = (a[i] < b[i] ? b[i] : a[i]) - low;
        a[i] = low;
        b[i] = gap == 0 ? low : gap >> Simd::trailing_zeros(gap);
        pending |= a[i] ^ b[i];
      }
    }
    for (int i = 0; i < Group; ++i) x[i] = a[i] << Simd::trailing_zeros(x[i] | y[i]);
  }

  static void gcd(const Routine* /*self*/, void* lanes, std::int64_t count) {
    V* x = static_cast<V*>(lanes);
    const std::int64_t vectors = count / width;
    std::int64_t i = 0;
    for (; i + 4 <= vectors; i += 4) gcd_group<4>(x + i, x + vectors + i);
    for (; i + 2 <= vectors; i += 2) gcd_group<2>(x + i, x + vectors + i);
    for (; i < vectors; ++i) gcd_group<1>(x + i, x + vectors + i);
  }
};

template <class Simd>
inline constexpr Loops vector_loops{
    fold_of<Simd>,
    copy_with<Simd>,
    {small_products<Simd, float>, small_products<Simd, double>},
    {FewRowsProduct<Simd, float>::run, FewRowsProduct<Simd, double>::run},
    MaskLoops<Simd>::count,
    MaskLoops<Simd>::list,
    split_with<Simd>,
    {Routines<Simd, float>::template real<1>, Routines<Simd, double>::template real<1>},
    {Routines<Simd, float>::template real<2>, Routines<Simd, double>::template real<2>},
    {Routines<Simd, std::uint32_t>::gcd, Routines<Simd, std::uint64_t>::gcd},
    {Routines<Simd, std::uint32_t>::integer_pow, Routines<Simd, std::uint64_t>::integer_pow}};

}  // namespace fusible::detail::cpu
