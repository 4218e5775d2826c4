#pragma once

#include <limits>

#include "kernel/builder.h"

namespace fusible::detail {

inline constexpr double infinity = std::numeric_limits<double>::infinity();
inline constexpr double not_a_number = std::numeric_limits<double>::quiet_NaN();

/// One element of any dtype, as values in a kernel. A narrow integer is held extended and a float of 16 bits as a
/// float32. A lowering returns just the values: `lower` wraps or rounds them and fills in the dtype.
struct Number {
  Number() = default;
  Number(Value real) : re(real) {}
  Number(Value real, Value imaginary) : re(real), im(imaginary) {}

  bool is_complex() const { return im.builder != nullptr; }

  Value re;
  Value im;
  DType dtype = DType::boolean;
};

/// Converts as `astype` does.
Number cast(const Number& x, DType to);

/// Wraps an integer or rounds a float to `dtype`, from a register of the type that holds it.
Number narrow(Number x, DType dtype);

/// The float32 from which rounding to 16 bits gives the same as rounding the float64 `x` directly.
Value round_to_odd(Value x);

inline Value isinf(Value x) { return fabs(x) == infinity; }
inline Value isfinite(Value x) { return fabs(x) < infinity; }

inline Number select(Value condition, const Number& a, const Number& b) {
  if (a.is_complex()) return {select(condition, a.re, b.re), select(condition, a.im, b.im)};
  return select(condition, a.re, b.re);
}

/// `function` applied to each part.
template <class Function>
Number each_part(const Number& x, Function function) {
  return x.is_complex() ? Number(function(x.re), function(x.im)) : Number(function(x.re));
}

/// A function of the back end's library.
template <std::same_as<Value>... Rest>
Value call(std::string_view function, Value first, Rest... rest) {
  return first.builder->call(function, {first, rest...});
}

/// The two results of a call, as a complex number.
inline Number both_results(Value call) { return {call, unary(Prim::second, call)}; }

}  // namespace fusible::detail
