#pragma once

#include "kernel/builder.h"

// The hottest math functions as primitives. A call would spill every register, and these stay in them.
namespace fusible::detail {

Value expand_exp(Value x);
Value expand_log(Value x);
Value expand_tanh(Value x);

/// For f32 only: it gets its accuracy by working in f64.
Value expand_pow(Value x, Value y);

}  // namespace fusible::detail
