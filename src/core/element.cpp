#include "core/element.h"

#include <cmath>

#include <optional>
#include "core/fail.h"
#include "core/float_mode.h"
#include "core/half.h"

namespace fusible::detail {
namespace {

static_assert(std::endian::native == std::endian::little, "a narrow integer is stored as its low bytes");

using Complex = std::complex<double>;

template <class T>
Element element_of(T value) {
  Element element;
  std::memcpy(element.bytes.data(), &value, sizeof value);
  return element;
}

template <class T>
T read(const std::byte* address) {
  T value;
  std::memcpy(&value, address, sizeof value);
  return value;
}

// Python's int(value).
Scalar truncated(double value, DType dtype, std::string_view function) {
  if (std::isnan(value)) fail<ValueError>("{}: cannot convert NaN to {}", function, name(dtype));
  if (value >= -0x1p63 && value < 0x1p63) return static_cast<std::int64_t>(value);
  if (value > 0 && value < 0x1p64) return static_cast<std::uint64_t>(value);
  return BigInteger{value};
}

Element encode_integer(const Scalar& given, DType dtype, std::string_view function) {
  const auto* real = std::get_if<double>(&given.value());
  const Scalar scalar = real != nullptr ? truncated(*real, dtype, function) : given;
  if (range_side(scalar, dtype) != 0) {
    fail<OverflowError>("{}: {} is out of bounds for {}", function, describe(given), name(dtype));
  }
  if (const auto* flag = std::get_if<bool>(&scalar.value())) return element_of(*flag);
  if (const auto* small = std::get_if<std::int64_t>(&scalar.value())) return element_of(*small);
  return element_of(std::get<std::uint64_t>(scalar.value()));
}

}  // namespace

DType default_dtype(const Scalar& scalar) {
  using enum DType;
  static constexpr std::array by_alternative{boolean, int64, uint64, int64, float64, complex128};
  return by_alternative[scalar.value().index()];
}

DType promote_weak(DType array, const Scalar& scalar) {
  const DType own = default_dtype(scalar);
  if (is_complex(own)) return is_inexact(array) ? promote_types(array, DType::complex64) : own;
  if (is_float(own)) return is_inexact(array) ? array : own;
  return is_integer(own) && array == DType::boolean ? DType::int64 : array;
}

int range_side(const Scalar& scalar, DType dtype) {
  if (!is_integer(dtype)) return 0;
  if (const auto* small = std::get_if<std::int64_t>(&scalar.value())) {
    if (*small < lowest(dtype)) return -1;
    return std::cmp_greater(*small, highest(dtype)) ? 1 : 0;
  }
  if (const auto* large = std::get_if<std::uint64_t>(&scalar.value())) return *large > highest(dtype) ? 1 : 0;
  if (const auto* big = std::get_if<BigInteger>(&scalar.value())) return big->nearest < 0 ? -1 : 1;
  return 0;
}

Complex approximate(const Scalar& scalar) {
  return std::visit(
      []<class T>(const T& value) -> Complex {
        if constexpr (std::is_same_v<T, BigInteger>) {
          return value.nearest;
        } else if constexpr (std::is_same_v<T, Complex>) {
          return value;
        } else {
          return static_cast<double>(value);
        }
      },
      scalar.value());
}

Element encode(const Scalar& scalar, DType dtype, std::string_view function) {
  if (const auto* real = std::get_if<double>(&scalar.value()); real != nullptr && dtype == DType::float64)
    return element_of(*real);
  if (const auto* small = std::get_if<std::int64_t>(&scalar.value());
      small != nullptr && is_integer(dtype) && range_side(scalar, dtype) == 0)
    return element_of(*small);
  if (const auto* small = std::get_if<std::int64_t>(&scalar.value());
      small != nullptr && dtype == DType::float64 && *small == static_cast<std::int32_t>(*small))
    return element_of(static_cast<double>(*small));
  const StandardFloatMode mode;
  const Complex value = approximate(scalar);
  if (dtype == DType::boolean) return element_of(value != 0.0);
  if (std::holds_alternative<Complex>(scalar.value()) && !is_complex(dtype)) {
    fail<TypeError>("{}: cannot convert the complex number {} to {}", function, describe(scalar), name(dtype));
  }
  if (is_integer(dtype)) return encode_integer(scalar, dtype, function);
  if (std::holds_alternative<BigInteger>(scalar.value()) && std::isinf(value.real())) {
    fail<OverflowError>("{}: an integer is too large to convert to {}", function, name(dtype));
  }
  switch (dtype) {
    case DType::float16: return element_of(to_half(value.real()));
    case DType::bfloat16: return element_of(to_bfloat(value.real()));
    case DType::float32: return element_of(static_cast<float>(value.real()));
    case DType::complex64: return element_of(std::complex<float>(value));
    default: return element_of(value);
  }
}

Scalar decode(const std::byte* address, DType dtype) {
  std::optional<StandardFloatMode> mode;
  if (is_half(dtype) || component(dtype) == DType::float32) mode.emplace();  // widening could flush a subnormal
  switch (dtype) {
    case DType::boolean: return read<std::uint8_t>(address) != 0;
    case DType::int8: return read<std::int8_t>(address);
    case DType::int16: return read<std::int16_t>(address);
    case DType::int32: return read<std::int32_t>(address);
    case DType::int64: return read<std::int64_t>(address);
    case DType::uint8: return read<std::uint8_t>(address);
    case DType::uint16: return read<std::uint16_t>(address);
    case DType::uint32: return read<std::uint32_t>(address);
    case DType::uint64: return read<std::uint64_t>(address);
    case DType::float16: return from_half(read<std::uint16_t>(address));
    case DType::bfloat16: return from_bfloat(read<std::uint16_t>(address));
    case DType::float32: return read<float>(address);
    case DType::float64: return read<double>(address);
    case DType::complex64: return read<std::complex<float>>(address);
    case DType::complex128: return read<Complex>(address);
  }
  internal_error("unknown dtype");
}

std::string describe(const Scalar& scalar) {
  return std::visit(
      []<class T>(const T& value) {
        if constexpr (std::is_same_v<T, BigInteger>) {
          return fmt::format("an integer near {}", value.nearest);
        } else if constexpr (std::is_same_v<T, Complex>) {
          return fmt::format("({}{:+}j)", value.real(), value.imag());
        } else {
          return fmt::format("{}", value);
        }
      },
      scalar.value());
}

}  // namespace fusible::detail
