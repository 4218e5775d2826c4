#pragma once

#include "backend/cpu/isa.h"
#include "kernel/kernel.h"

namespace fusible::detail::cpu {

/// The same kernel, with each reduction of a few terms written out as elementwise work where that is faster. The
/// terms are then combined in registers, in the order that kernel.h lays down, and never pass through memory.
/// Nothing, if it has no such reduction.
std::optional<Kernel> unroll_short_reductions(const Kernel& kernel, Isa isa);

}  // namespace fusible::detail::cpu
