#pragma once

#include "backend/cpu/math/routines.h"

namespace fusible::detail::cpu {

/// The f64 routine "digamma_reflect": digamma(x) for a negative x, given x and digamma(1 - x).
Routine digamma_routine();

}  // namespace fusible::detail::cpu
