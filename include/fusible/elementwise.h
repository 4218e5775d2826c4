#pragma once

#include "fusible/array.h"

namespace fusible {

/// Applies an elementwise op that is chosen at run time. Operands are broadcast and promoted as in NumPy 2.
Array elementwise(Op op, std::span<const Operand> operands);

/// `elementwise` as Python's operators have it: arithmetic among scalars and weak arrays gives a weak array.
Array elementwise_operator(Op op, std::span<const Operand> operands);

// One function for each row of the op table in op.h, which documents them.
#define FUSIBLE_UNARY(name, ...) Array name(const Operand& x);
#define FUSIBLE_BINARY(name, ...) Array name(const Operand& x, const Operand& y);
#define FUSIBLE_TERNARY(name, ...) Array name(const Operand& x, const Operand& y, const Operand& z);
FUSIBLE_ELEMENTWISE_OPS(FUSIBLE_UNARY, FUSIBLE_BINARY, FUSIBLE_TERNARY)
#undef FUSIBLE_UNARY
#undef FUSIBLE_BINARY
#undef FUSIBLE_TERNARY

/// Another name for `reciprocal`.
inline Array recip(const Operand& x) { return reciprocal(x); }

/// `x` limited to the bounds that are given, in the dtype of `x`. NaN in any operand gives NaN.
Array clip(const Array& x, const std::optional<Operand>& min, const std::optional<Operand>& max);

/// A copy of `x` in another dtype. Floats saturate when they become integers, and NaN gives 0.
Array astype(const Array& x, DType dtype);

/// A new C-ordered array with the values of `x`.
Array copy(const Array& x);

/// The dtype that arithmetic on these operands gives.
DType result_type(std::span<const Operand> operands);

/// @name The operators, with Python's meaning: `/` is a true division and `%` has the sign of the divisor.
/// @{
inline Array operator-(const Array& x) { return negative(x); }
inline Array operator+(const Array& x) { return positive(x); }
inline Array operator~(const Array& x) { return bitwise_invert(x); }
inline Array operator!(const Array& x) { return logical_not(x); }
inline Array operator+(const Operand& x, const Operand& y) { return add(x, y); }
inline Array operator-(const Operand& x, const Operand& y) { return subtract(x, y); }
inline Array operator*(const Operand& x, const Operand& y) { return multiply(x, y); }
inline Array operator/(const Operand& x, const Operand& y) { return divide(x, y); }
inline Array operator%(const Operand& x, const Operand& y) { return remainder(x, y); }
inline Array operator&(const Operand& x, const Operand& y) { return bitwise_and(x, y); }
inline Array operator|(const Operand& x, const Operand& y) { return bitwise_or(x, y); }
inline Array operator^(const Operand& x, const Operand& y) { return bitwise_xor(x, y); }
inline Array operator<<(const Operand& x, const Operand& y) { return bitwise_left_shift(x, y); }
inline Array operator>>(const Operand& x, const Operand& y) { return bitwise_right_shift(x, y); }
inline Array operator==(const Operand& x, const Operand& y) { return equal(x, y); }
inline Array operator!=(const Operand& x, const Operand& y) { return not_equal(x, y); }
inline Array operator<(const Operand& x, const Operand& y) { return less(x, y); }
inline Array operator<=(const Operand& x, const Operand& y) { return less_equal(x, y); }
inline Array operator>(const Operand& x, const Operand& y) { return greater(x, y); }
inline Array operator>=(const Operand& x, const Operand& y) { return greater_equal(x, y); }
inline Array& operator+=(Array& x, const Operand& y) { return x.update(Op::add, y); }
inline Array& operator-=(Array& x, const Operand& y) { return x.update(Op::subtract, y); }
inline Array& operator*=(Array& x, const Operand& y) { return x.update(Op::multiply, y); }
inline Array& operator/=(Array& x, const Operand& y) { return x.update(Op::divide, y); }
inline Array& operator%=(Array& x, const Operand& y) { return x.update(Op::remainder, y); }
inline Array& operator&=(Array& x, const Operand& y) { return x.update(Op::bitwise_and, y); }
inline Array& operator|=(Array& x, const Operand& y) { return x.update(Op::bitwise_or, y); }
inline Array& operator^=(Array& x, const Operand& y) { return x.update(Op::bitwise_xor, y); }
inline Array& operator<<=(Array& x, const Operand& y) { return x.update(Op::bitwise_left_shift, y); }
inline Array& operator>>=(Array& x, const Operand& y) { return x.update(Op::bitwise_right_shift, y); }
/// @}

}  // namespace fusible
