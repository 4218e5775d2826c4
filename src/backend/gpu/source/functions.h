#pragma once

#include "backend/gpu/source/draft.h"

// The library functions that a body may call.
namespace fusible::detail::gpu {

/// Gives the name in a source of the function for results of this type, and defines it unless the dialect has it.
std::string define_function(Draft& draft, std::string_view function, Type type);

/// Each of these takes the parts of its operands, and gives a Complex.
inline bool is_complex_function(std::string_view name) { return name.starts_with("complex_"); }

/// They compute in `real`, which is the widest float that the target has.
extern const std::string_view complex_functions;

}  // namespace fusible::detail::gpu
