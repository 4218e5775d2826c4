#pragma once

#include <bit>
#include <cstdint>

// float16 on the host. The compiler's conversions round once, to nearest, from either width.
namespace fusible::detail {

#ifdef __aarch64__
using Half = __fp16;  // GCC 12 has the standard's name only in C there
#else
using Half = _Float16;
#endif

inline std::uint16_t to_half(float value) { return std::bit_cast<std::uint16_t>(static_cast<Half>(value)); }
inline std::uint16_t to_half(double value) { return std::bit_cast<std::uint16_t>(static_cast<Half>(value)); }
inline float from_half(std::uint16_t bits) { return static_cast<float>(std::bit_cast<Half>(bits)); }

}  // namespace fusible::detail
