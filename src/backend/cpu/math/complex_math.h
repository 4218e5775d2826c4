#pragma once

#include "backend/cpu/math/routines.h"

namespace fusible::detail::cpu {

/// The routine for the complex form of a function such as "log", or one with no `run` if there is none.
Routine complex_routine(std::string_view name, Type type);

}  // namespace fusible::detail::cpu
