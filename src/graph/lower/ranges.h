#pragma once

#include <cmath>

#include "graph/lower/number.h"
#include "kernel/polynomial.h"

// What the math functions that are written in primitives share: the float formats, and reductions to a small range.
namespace fusible::detail {

struct Format {
  int fraction_bits;
  int bias;
  double ln2_high;  // ends in enough zeros that a product with any exponent is exact
  double ln2_low;
  double exp_lowest;   // exp rounds to zero here
  double exp_highest;  // and to infinity here
  double tanh_limit;   // tanh rounds to one here
};

inline constexpr Format single{23, 127, 0x1.62e4p-1, 0x1.7f7d1cf79abcap-20, -105, 89, 10};
inline constexpr Format twice{52, 1023, 0x1.62e42feep-1, 0x1.a39ef35793c76p-33, -746, 710, 20};

inline const Format& format_of(Value x) { return is_wide(x.type()) ? twice : single; }
inline Value bits_of(Value x) { return bitcast(x, unsigned_type(x.type())); }

/// Keeps NaN, because min and max then give their second operand.
inline Value clamp(Value x, double low, double high) { return min(high, max(low, x)); }

/// Adding this to a small number rounds it to a whole one, and leaves that plus `offset` in the lowest bits.
inline double shifter(const Format& format, int offset) { return std::ldexp(1.5, format.fraction_bits) + offset; }

/// The power of two whose biased exponent lies in the lowest bits of `bits`.
inline Value power_of_two(Value bits, Value model) {
  return bitcast(bits << format_of(model).fraction_bits, model.type());
}

/// exp(x) = 2^n * (1 + excess).
struct Exponential {
  Value exponent_bits;  ///< n + offset, in the lowest bits
  Value excess;
};

Exponential reduce_exp(Value x, int offset);

/// `reduce_exp` of an f64 plus a small correction, with no rounding on the way to the excess.
Exponential reduce_exp(Value x, Value correction, int offset);

/// The value of an Exponential whose offset is twice the bias.
Value value_of(const Exponential& power);

/// x = 2^exponent * (1 + excess), with 1 + excess between sqrt(1/2) and sqrt(2).
/// The exponent alone carries the special cases: -inf for zero, inf for inf, and NaN for NaN or a negative x.
struct Logarithm {
  Value exponent;
  Value excess;
};

Logarithm reduce_log(Value x);

/// log(1 + f) - f, for the excess of a Logarithm.
Value log_tail(Value f);

}  // namespace fusible::detail
