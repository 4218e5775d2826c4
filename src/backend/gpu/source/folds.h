#pragma once

#include "backend/gpu/source/draft.h"

namespace fusible::detail::gpu {

/// Defines the functions of a reduction in a format, and gives the name that theirs begin with.
std::string define_fold(Draft& draft, Reduction reduction, DType format);

}  // namespace fusible::detail::gpu
