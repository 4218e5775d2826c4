#pragma once

#include <cstdint>

#include "fusible/dtype.h"

namespace fusible::detail {

constexpr bool is_signed(DType dtype) { return kind(dtype) == Kind::signed_integer; }
constexpr bool is_unsigned(DType dtype) { return kind(dtype) == Kind::unsigned_integer; }
constexpr bool is_integer(DType dtype) { return is_signed(dtype) || is_unsigned(dtype); }
constexpr bool is_float(DType dtype) { return kind(dtype) == Kind::floating; }
constexpr bool is_complex(DType dtype) { return kind(dtype) == Kind::complex; }
constexpr bool is_inexact(DType dtype) { return kind(dtype) >= Kind::floating; }

/// The dtype of a complex number's parts. Any other dtype is its own.
constexpr DType component(DType dtype) {
  if (dtype == DType::complex64) return DType::float32;
  return dtype == DType::complex128 ? DType::float64 : dtype;
}

/// The range of an integer dtype.
constexpr std::uint64_t highest(DType dtype) {
  return ~std::uint64_t{0} >> (64 - 8 * itemsize(dtype) + (is_signed(dtype) ? 1 : 0));
}
constexpr std::int64_t lowest(DType dtype) {
  return is_signed(dtype) ? -static_cast<std::int64_t>(highest(dtype)) - 1 : 0;
}

}  // namespace fusible::detail
