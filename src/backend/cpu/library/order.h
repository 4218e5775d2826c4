#pragma once

#include <bit>
#include <cmath>
#include <complex>
#include <cstdint>
#include <limits>
#include <tuple>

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

}  // namespace fusible::detail::cpu
