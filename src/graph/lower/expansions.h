#pragma once

#include "kernel/builder.h"

// Real math functions as primitives. A call would spill every register, and these stay in them.
namespace fusible::detail {

Value expand_acos(Value x);
Value expand_acosh(Value x);
Value expand_asin(Value x);
Value expand_asinh(Value x);
Value expand_atan(Value x);
Value expand_atanh(Value x);
Value expand_cosh(Value x);
Value expand_exp(Value x);
Value expand_log(Value x);
Value expand_sinh(Value x);
Value expand_tanh(Value x);
Value expand_pow(Value x, Value y);

}  // namespace fusible::detail
