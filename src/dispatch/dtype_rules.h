#pragma once

#include "fusible/array.h"

// The dtypes that ops compute in and give, and the errors of dtypes.
namespace fusible::detail {

/// NumPy 2's promotion, with weak scalars.
DType promote(std::span<const Operand> operands);

struct Signature {
  DType operand;  ///< what the operands are cast to
  DType result;
};

/// Applies an elementwise op's rule. Throws TypeError if it refuses the operands.
Signature signature(Op op, std::span<const Operand> operands);

/// Throws TypeError if a cast would silently drop imaginary parts.
void check_cast(std::string_view function, DType from, DType to);

}  // namespace fusible::detail
