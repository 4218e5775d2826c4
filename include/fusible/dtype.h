#pragma once

#include <array>
#include <complex>
#include <cstdint>
#include <string_view>
#include <type_traits>

namespace fusible {

/// The type of an array's elements.
enum class DType : std::uint8_t {
  boolean,
  int8,
  int16,
  int32,
  int64,
  uint8,
  uint16,
  uint32,
  uint64,
  float16,
  float32,
  float64,
  complex64,
  complex128,
};

/// How many dtypes there are. They are numbered from zero.
inline constexpr int dtype_count = 14;

/// NumPy's name for a dtype, such as "float32".
std::string_view name(DType dtype);

namespace detail {
inline constexpr std::array<std::uint8_t, dtype_count> item_sizes{1, 1, 2, 4, 8, 1, 2, 4, 8, 2, 4, 8, 8, 16};
}

/// The bytes in one element.
constexpr std::int64_t itemsize(DType dtype) { return detail::item_sizes[static_cast<std::size_t>(dtype)]; }

/// The dtype that arithmetic on arrays of these two gives, as in NumPy 2.
DType promote_types(DType a, DType b);

/// The dtype whose elements are stored as the C++ type T.
template <class T>
consteval DType dtype_of() {
  if constexpr (std::is_same_v<T, bool>) {
    return DType::boolean;
  } else if constexpr (std::is_integral_v<T>) {
    static_assert(sizeof(T) <= 8, "no dtype holds this C++ type");
    const int rank = (sizeof(T) >= 2 ? 1 : 0) + (sizeof(T) >= 4 ? 1 : 0) + (sizeof(T) >= 8 ? 1 : 0);
    return static_cast<DType>(static_cast<int>(std::is_signed_v<T> ? DType::int8 : DType::uint8) + rank);
  } else if constexpr (std::is_same_v<T, float>) {
    return DType::float32;
  } else if constexpr (std::is_same_v<T, double>) {
    return DType::float64;
  } else if constexpr (std::is_same_v<T, std::complex<float>>) {
    return DType::complex64;
  } else {
    static_assert(std::is_same_v<T, std::complex<double>>, "no dtype holds this C++ type");
    return DType::complex128;
  }
}

}  // namespace fusible
