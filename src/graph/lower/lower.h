#pragma once

#include "graph/formula.h"
#include "graph/lower/number.h"

// Ops as primitives. Each is written once, here, and serves every back end.
namespace fusible::detail {

/// One element of an elementwise node of `dtype`, from the same element of its inputs.
Number lower(const Formula& formula, DType dtype, std::span<const Number> inputs);

// The operands of a row's lowering all have the dtype that its rule chose.
#define FUSIBLE_UNARY(name, ...) Number lower_##name(const Number& x);
#define FUSIBLE_BINARY(name, ...) Number lower_##name(const Number& x, const Number& y);
#define FUSIBLE_TERNARY(name, ...) Number lower_##name(const Number& x, const Number& y, const Number& z);
FUSIBLE_ELEMENTWISE_OPS(FUSIBLE_UNARY, FUSIBLE_BINARY, FUSIBLE_TERNARY)
#undef FUSIBLE_UNARY
#undef FUSIBLE_BINARY
#undef FUSIBLE_TERNARY

/// x ** exponent, for an exponent from 1 to 4.
Number lower_power(const Number& x, int exponent);

/// x ** 0.5, for a real float.
Number lower_half_power(const Number& x);

}  // namespace fusible::detail
