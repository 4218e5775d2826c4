#pragma once

#include "core/element.h"

namespace fusible::detail {

/// A kernel argument that the host works out from a scalar operand, so that a new scalar compiles nothing.
struct Parameter {
  enum class Part : std::uint8_t {
    real,
    imaginary,
    // With h = mul_high(n, multiplier), an unsigned n / abs(scalar) is (h + ((n - h) >> first)) >> second.
    multiplier,
    first_shift,
    second_shift,
    // These two take the places of theirs for an n of 16 bits, where h is the upper half of a 32-bit product.
    short_multiplier,
    short_second_shift,
  };

  std::int32_t scalar;  ///< which of the run's scalars
  DType dtype;
  Part part;

  friend bool operator==(const Parameter&, const Parameter&) = default;
};

/// `parameter_bits`, for any parameter.
std::uint64_t derived_bits(const Parameter& parameter, const Element& element);

/// The parameter's bits in its register type, when its scalar is `element`.
inline std::uint64_t parameter_bits(const Parameter& parameter, const Element& element) {
  const DType dtype = parameter.dtype;
  const bool is_plain = parameter.part == Parameter::Part::real && itemsize(component(dtype)) == 8;
  return is_plain ? std::bit_cast<std::array<std::uint64_t, 2>>(element)[0] : derived_bits(parameter, element);
}

}  // namespace fusible::detail
