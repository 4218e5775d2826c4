#pragma once

#include <string_view>

// CUDA C++ that every source begins with, since none includes a header. CUDA's own math functions need none.
namespace fusible::detail::gpu {

extern const std::string_view prelude;

/// The `complex_` functions. Each takes the parts of its operands, and gives a Complex.
extern const std::string_view complex_prelude;

inline bool is_complex_function(std::string_view name) { return name.starts_with("complex_"); }

}  // namespace fusible::detail::gpu
