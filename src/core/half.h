#pragma once

#include <bit>
#include <cstdint>

// float16 on the host. The compiler's conversions round once, to nearest, from either width.
namespace fusible::detail {

inline std::uint16_t to_half(float value) { return std::bit_cast<std::uint16_t>(static_cast<_Float16>(value)); }
inline std::uint16_t to_half(double value) { return std::bit_cast<std::uint16_t>(static_cast<_Float16>(value)); }
inline float from_half(std::uint16_t bits) { return static_cast<float>(std::bit_cast<_Float16>(bits)); }

}  // namespace fusible::detail
