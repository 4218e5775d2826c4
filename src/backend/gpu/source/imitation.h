#pragma once

#include "backend/gpu/source/target.h"
#include "kernel/kernel.h"

// What a device lacks, done with what it has. Some ops on float32 work in float64 on the way, such as `pow`, and
// they keep their bits where that has to be done with integers.
namespace fusible::detail::gpu {

/// The kernel with only primitives that the target rounds correctly. Without float64, such a value is its bits,
/// and a library function that a float32 op calls in float64 is called in float32. Throws TypeError if the kernel
/// has reductions or library functions of float64 operands.
Kernel with_imitations(Kernel kernel, const Target& target);

/// The functions that such a kernel calls.
inline bool is_imitation(std::string_view name) { return name.starts_with("wide_"); }
extern const std::string_view imitations;

}  // namespace fusible::detail::gpu
