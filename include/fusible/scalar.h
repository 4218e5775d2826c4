#pragma once

#include <complex>
#include <concepts>
#include <cstdint>
#include <utility>
#include <variant>

namespace fusible {

/// An integer that needs more than 64 bits, as Python's may, known by its nearest double.
struct BigInteger {
  double nearest;
};

/// A number with no dtype of its own. Like a Python number in NumPy 2, it takes the dtype of the arrays beside it.
class Scalar {
 public:
  /// `uint64_t` holds only integers that `int64_t` cannot.
  using Value = std::variant<bool, std::int64_t, std::uint64_t, BigInteger, double, std::complex<double>>;

  template <std::integral T>
  Scalar(T value) {
    if constexpr (std::same_as<T, bool>) {
      value_ = value;
    } else if (std::in_range<std::int64_t>(+value)) {
      value_ = static_cast<std::int64_t>(value);
    } else {
      value_ = static_cast<std::uint64_t>(value);
    }
  }
  template <std::floating_point T>
  Scalar(T value) : value_(static_cast<double>(value)) {}
  template <std::floating_point T>
  Scalar(std::complex<T> value) : value_(std::complex<double>(value)) {}
  Scalar(BigInteger value) : value_(value) {}

  /// The number, in the widest type of its kind.
  const Value& value() const { return value_; }

 private:
  Value value_;
};

}  // namespace fusible
