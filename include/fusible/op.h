#pragma once

#include <cstdint>

// The op table. A row makes the C++ function and method, the Python function and method and an entry of `Op`.
// Its columns are the name, the dtype rule (src/graph/op_table.h), the rough cost in additions, and the docstring.
// The op's mathematics is `lower_<name>` in src/graph/lower/.
// clang-format off
#define FUSIBLE_ELEMENTWISE_OPS(UNARY, BINARY, TERNARY) \
  UNARY(abs,                  component,       1, "The absolute value, or the modulus of a complex number.") \
  UNARY(acos,                 floating,       40, "The inverse cosine.") \
  UNARY(acosh,                floating,       90, "The inverse hyperbolic cosine.") \
  UNARY(asin,                 floating,       40, "The inverse sine.") \
  UNARY(asinh,                floating,       90, "The inverse hyperbolic sine.") \
  UNARY(atan,                 floating,       40, "The inverse tangent.") \
  UNARY(atanh,                floating,       90, "The inverse hyperbolic tangent.") \
  UNARY(bitwise_invert,       bitwise,         1, "Every bit flipped: ~x.") \
  UNARY(cbrt,                 real_floating,  60, "The real cube root.") \
  UNARY(ceil,                 real,            1, "The least whole number that is not below x.") \
  UNARY(conj,                 any,             1, "The complex conjugate.") \
  UNARY(cos,                  floating,       30, "The cosine of an angle in radians.") \
  UNARY(cosh,                 floating,       50, "The hyperbolic cosine.") \
  UNARY(digamma,              real_floating, 250, "The derivative of lgamma.") \
  UNARY(erf,                  real_floating,  80, "The error function.") \
  UNARY(erfc,                 real_floating, 120, "1 - erf(x), accurate in the upper tail.") \
  UNARY(exp,                  floating,       16, "e to the power x.") \
  UNARY(exp2,                 floating,       24, "2 to the power x.") \
  UNARY(expm1,                floating,       40, "exp(x) - 1, accurate near zero.") \
  UNARY(floor,                real,            1, "The greatest whole number that is not above x.") \
  UNARY(imag,                 component,       1, "The imaginary part.") \
  UNARY(isfinite,             predicate,       2, "Whether x is neither infinite nor NaN.") \
  UNARY(isinf,                predicate,       2, "Whether x is infinite.") \
  UNARY(isnan,                predicate,       1, "Whether x is NaN.") \
  UNARY(lgamma,               real_floating, 200, "The logarithm of the absolute value of the gamma function.") \
  UNARY(log,                  floating,       24, "The natural logarithm.") \
  UNARY(log10,                floating,       36, "The logarithm to base 10.") \
  UNARY(log1p,                floating,       36, "log(1 + x), accurate near zero.") \
  UNARY(log2,                 floating,       36, "The logarithm to base 2.") \
  UNARY(logical_not,          logical,         1, "Whether x is zero.") \
  UNARY(negative,             numeric,         1, "-x.") \
  UNARY(positive,             numeric,         1, "+x.") \
  UNARY(real,                 component,       1, "The real part.") \
  UNARY(reciprocal,           quotient,        6, "1 / x, so integers give floats.") \
  UNARY(round,                any,             1, "The nearest whole number; ties go to the even one.") \
  UNARY(rsqrt,                floating,       14, "1 / sqrt(x).") \
  UNARY(sigmoid,              floating,       26, "1 / (1 + exp(-x)), accurate in both tails.") \
  UNARY(sign,                 numeric,         4, "-1, 0 or 1; x / abs(x) for a complex number.") \
  UNARY(signbit,              sign_test,       1, "Whether the sign bit is set, as it is in -0.0.") \
  UNARY(sin,                  floating,       30, "The sine of an angle in radians.") \
  UNARY(sinh,                 floating,       50, "The hyperbolic sine.") \
  UNARY(sqrt,                 floating,        8, "The square root.") \
  UNARY(square,               counting,        1, "x * x.") \
  UNARY(tan,                  floating,       40, "The tangent of an angle in radians.") \
  UNARY(tanh,                 floating,       26, "The hyperbolic tangent.") \
  UNARY(trunc,                real,            1, "x without its fraction.") \
  BINARY(add,                 any,             1, "x1 + x2.") \
  BINARY(atan2,               real_floating,  70, "The angle in [-pi, pi] of the point with ordinate x1 and abscissa x2.") \
  BINARY(bitwise_and,         bitwise,         1, "x1 & x2.") \
  BINARY(bitwise_left_shift,  shift,           3, "x1 << x2; 0 when x2 is negative or past the width.") \
  BINARY(bitwise_or,          bitwise,         1, "x1 | x2.") \
  BINARY(bitwise_right_shift, shift,           3, "x1 >> x2; 0 or -1 when x2 is negative or past the width.") \
  BINARY(bitwise_xor,         bitwise,         1, "x1 ^ x2.") \
  BINARY(copysign,            real_floating,   2, "The magnitude of x1 with the sign bit of x2.") \
  BINARY(divide,              quotient,        6, "x1 / x2, a true division.") \
  BINARY(equal,               comparison,      1, "x1 == x2.") \
  BINARY(floor_divide,        modular,        30, "x1 // x2, rounded down. An integer divided by 0 gives 0.") \
  BINARY(fmod,                modular,        30, "The remainder with the sign of x1. An integer modulo 0 gives 0.") \
  BINARY(gcd,                 integer,       150, "The greatest common divisor of abs(x1) and abs(x2).") \
  BINARY(greater,             comparison,      1, "x1 > x2.") \
  BINARY(greater_equal,       comparison,      1, "x1 >= x2.") \
  BINARY(hypot,               real_floating,  20, "sqrt(x1**2 + x2**2), with no overflow or underflow on the way.") \
  BINARY(lcm,                 integer,       170, "The least common multiple of abs(x1) and abs(x2).") \
  BINARY(ldexp,               scaling,        16, "x1 * 2**x2 for an integer x2, rounded once.") \
  BINARY(less,                comparison,      1, "x1 < x2.") \
  BINARY(less_equal,          comparison,      1, "x1 <= x2.") \
  BINARY(logaddexp,           real_floating,  56, "log(exp(x1) + exp(x2)), with no overflow on the way.") \
  BINARY(logical_and,         logical,         1, "Whether both are nonzero.") \
  BINARY(logical_or,          logical,         1, "Whether either is nonzero.") \
  BINARY(logical_xor,         logical,         1, "Whether exactly one is nonzero.") \
  BINARY(make_complex,        parts,           1, "The complex number with exactly these real and imaginary parts.") \
  BINARY(maximum,             any,             2, "The greater of the two; NaN if either is.") \
  BINARY(minimum,             any,             2, "The lesser of the two; NaN if either is.") \
  BINARY(multiply,            any,             1, "x1 * x2.") \
  BINARY(nextafter,           real_floating,   8, "The next float after x1 in the direction of x2.") \
  BINARY(not_equal,           comparison,      1, "x1 != x2.") \
  BINARY(pow,                 counting,      120, "x1 ** x2. Integer powers are exact and wrap.") \
  BINARY(remainder,           modular,        30, "x1 % x2, with the sign of x2. An integer modulo 0 gives 0.") \
  BINARY(subtract,            numeric,         1, "x1 - x2.") \
  BINARY(threefry,            hashing,       120, "The Threefry-2x32-20 hash, as a uint64, of the counter x2 under the key x1.") \
  TERNARY(fma,                counting,        1, "x1 * x2 + x3, rounded once for real floats.") \
  TERNARY(where,              selection,       1, "x2 where x1 is true, and x3 elsewhere.")
// clang-format on

namespace fusible {

/// The rows of the op table, and `matmul`, which also has an operator. Their numbers may change between releases.
enum class Op : std::uint8_t {
#define FUSIBLE_ROW(name, ...) name,
  FUSIBLE_ELEMENTWISE_OPS(FUSIBLE_ROW, FUSIBLE_ROW, FUSIBLE_ROW)
#undef FUSIBLE_ROW
      matmul,
};

}  // namespace fusible
