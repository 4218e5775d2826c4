#pragma once

#include <bit>
#include <cmath>
#include <complex>
#include <cstdint>
#include <limits>
#include <tuple>

#include "core/fail.h"
#include "fusible/dtype.h"

// NumPy's order of elements, as keys that compare with `<`.
namespace fusible::detail::cpu {

template <class T>
using KeyOf = std::conditional_t<sizeof(T) <= 4, std::int32_t, std::int64_t>;

/// A signed integer in the order of `x`. Both zeros have one key, and every NaN has the greatest.
template <class T>
  requires std::is_arithmetic_v<T>
[[gnu::always_inline]] inline KeyOf<T> key_of(T x) {
  using Key = KeyOf<T>;
  using Limits = std::numeric_limits<Key>;
  if constexpr (std::is_floating_point_v<T>) {
    const Key bits = std::bit_cast<Key>(x);
    const Key magnitude = bits & Limits::max();
    const Key sign = bits >> Limits::digits;
    return magnitude > std::bit_cast<Key>(std::numeric_limits<T>::infinity()) ? Limits::max()
                                                                              : (magnitude ^ sign) - sign;
  } else {
    return static_cast<Key>(x) ^ (std::is_unsigned_v<T> ? Limits::min() : 0);
  }
}

/// Numbers come first, then those whose imaginary part is NaN, whose real part is, and whose parts both are.
template <class T>
auto key_of(std::complex<T> x) {
  return std::tuple(std::isnan(x.real()), std::isnan(x.imag()), key_of(x.real()), key_of(x.imag()));
}

/// Calls `work` with a zero of a real dtype that rows are sorted in.
template <class Work>
auto for_sorted_real(DType dtype, const Work& work) {
  switch (dtype) {
    case DType::int32: return work(std::int32_t{});
    case DType::int64: return work(std::int64_t{});
    case DType::uint32: return work(std::uint32_t{});
    case DType::uint64: return work(std::uint64_t{});
    case DType::float32: return work(float{});
    case DType::float64: return work(double{});
    default: internal_error("a sort has an unsupported dtype");
  }
}

}  // namespace fusible::detail::cpu
