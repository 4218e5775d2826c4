#pragma once

#include "kernel/builder.h"

namespace fusible::detail {

/// A polynomial's coefficients, with the highest power first.
using Polynomial = std::initializer_list<double>;

inline Value horner(Value x, Polynomial coefficients) {
  Value sum = like(x, *coefficients.begin());
  for (const double coefficient : std::span(coefficients).subspan(1)) sum = fma(sum, x, coefficient);
  return sum;
}

/// One of two polynomials, by the type of `x`.
inline Value horner(Value x, Polynomial for_f32, Polynomial for_f64) {
  return horner(x, is_wide(x.type()) ? for_f64 : for_f32);
}

}  // namespace fusible::detail
