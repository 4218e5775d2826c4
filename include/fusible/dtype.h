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
  bfloat16,  ///< the upper half of a float32
};

/// How many dtypes there are. They are numbered from zero.
inline constexpr int dtype_count = 15;

/// NumPy's name for a dtype, such as "float32".
std::string_view name(DType dtype);

namespace detail {

/// NumPy's kinds, in the order in which a "same kind" cast may go.
enum class Kind : std::uint8_t { boolean, unsigned_integer, signed_integer, floating, complex };

struct DTypeRow {
  DType dtype;
  Kind kind;
  std::uint8_t size;
  std::string_view name;
};

/// All that is known of each dtype, by its number.
inline constexpr auto dtype_table = [] {
  std::array<DTypeRow, dtype_count> table{};
  for (const DTypeRow& row : std::to_array<DTypeRow>({
           {DType::boolean, Kind::boolean, 1, "bool"},
           {DType::int8, Kind::signed_integer, 1, "int8"},
           {DType::int16, Kind::signed_integer, 2, "int16"},
           {DType::int32, Kind::signed_integer, 4, "int32"},
           {DType::int64, Kind::signed_integer, 8, "int64"},
           {DType::uint8, Kind::unsigned_integer, 1, "uint8"},
           {DType::uint16, Kind::unsigned_integer, 2, "uint16"},
           {DType::uint32, Kind::unsigned_integer, 4, "uint32"},
           {DType::uint64, Kind::unsigned_integer, 8, "uint64"},
           {DType::float16, Kind::floating, 2, "float16"},
           {DType::float32, Kind::floating, 4, "float32"},
           {DType::float64, Kind::floating, 8, "float64"},
           {DType::complex64, Kind::complex, 8, "complex64"},
           {DType::complex128, Kind::complex, 16, "complex128"},
           {DType::bfloat16, Kind::floating, 2, "bfloat16"},
       }))
    table[static_cast<std::size_t>(row.dtype)] = row;
  return table;
}();

constexpr Kind kind(DType dtype) { return dtype_table[static_cast<std::size_t>(dtype)].kind; }
constexpr bool is_signed(DType dtype) { return kind(dtype) == Kind::signed_integer; }
constexpr bool is_unsigned(DType dtype) { return kind(dtype) == Kind::unsigned_integer; }
constexpr bool is_integer(DType dtype) { return is_signed(dtype) || is_unsigned(dtype); }
constexpr bool is_float(DType dtype) { return kind(dtype) == Kind::floating; }
constexpr bool is_complex(DType dtype) { return kind(dtype) == Kind::complex; }
constexpr bool is_inexact(DType dtype) { return kind(dtype) >= Kind::floating; }

/// Whether it is a float of 16 bits, which is computed as a float32 and then rounded.
constexpr bool is_half(DType dtype) { return dtype == DType::float16 || dtype == DType::bfloat16; }

/// The bits in the significand of a real float, with the hidden one.
constexpr int digits(DType dtype) {
  return dtype == DType::bfloat16 ? 8 : dtype == DType::float16 ? 11 : dtype == DType::float32 ? 24 : 53;
}

/// The dtype of a complex number's parts. Any other dtype is its own.
constexpr DType component(DType dtype) {
  if (dtype == DType::complex64) return DType::float32;
  return dtype == DType::complex128 ? DType::float64 : dtype;
}

/// The range of an integer dtype.
constexpr std::uint64_t highest(DType dtype) {
  return ~std::uint64_t{0} >>
         (64 - 8 * dtype_table[static_cast<std::size_t>(dtype)].size + (is_signed(dtype) ? 1 : 0));
}
constexpr std::int64_t lowest(DType dtype) {
  return is_signed(dtype) ? -static_cast<std::int64_t>(highest(dtype)) - 1 : 0;
}

}  // namespace detail

/// The bytes in one element.
constexpr std::int64_t itemsize(DType dtype) { return detail::dtype_table[static_cast<std::size_t>(dtype)].size; }

/// The dtype that arithmetic on arrays of these two gives, as in NumPy 2.
DType promote_types(DType a, DType b);

/// The dtype whose elements are stored as the C++ type T.
template <class T>
consteval DType dtype_of() {
  if constexpr (std::is_same_v<T, bool>) {
    return DType::boolean;
  } else if constexpr (std::is_integral_v<T>) {
    static_assert(sizeof(T) <= 8, "no dtype holds this C++ type");
    const auto kind = std::is_signed_v<T> ? detail::Kind::signed_integer : detail::Kind::unsigned_integer;
    const auto* row = detail::dtype_table.begin();
    while (row->kind != kind || row->size != sizeof(T)) ++row;
    return row->dtype;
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
