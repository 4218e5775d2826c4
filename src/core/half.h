#pragma once

#include <bit>
#include <cmath>
#include <cstdint>

// float16 and bfloat16 on the host. The conversions round once, to nearest, from either width.
namespace fusible::detail {

#ifdef __aarch64__
using Half = __fp16;  // GCC 12 has the standard's name only in C there
#else
using Half = _Float16;
#endif

inline std::uint16_t to_half(float value) { return std::bit_cast<std::uint16_t>(static_cast<Half>(value)); }
inline std::uint16_t to_half(double value) { return std::bit_cast<std::uint16_t>(static_cast<Half>(value)); }
inline float from_half(std::uint16_t bits) { return static_cast<float>(std::bit_cast<Half>(bits)); }

/// A NaN keeps only its sign.
inline std::uint16_t to_bfloat(float value) {
  const auto bits = std::bit_cast<std::uint32_t>(value);
  return std::isnan(value) ? (bits >> 16 & 0x8000) | 0x7fc0 : (bits + 0x7fff + (bits >> 16 & 1)) >> 16;
}

/// It goes through the neighbouring float32 whose last bit is set, which is never a tie.
inline std::uint16_t to_bfloat(double value) {
  const auto nearest = static_cast<float>(value);
  const std::uint32_t toward_zero = std::bit_cast<std::uint32_t>(nearest) - (std::abs(nearest) > std::abs(value));
  return to_bfloat(nearest == value ? nearest : std::bit_cast<float>(toward_zero | 1));
}

inline float from_bfloat(std::uint16_t bits) { return std::bit_cast<float>(std::uint32_t{bits} << 16); }

}  // namespace fusible::detail
