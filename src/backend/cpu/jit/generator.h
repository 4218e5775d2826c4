#pragma once

#include "backend/cpu/program.h"

// The code generator. A body goes through `legalize`, then `select_instructions`, then the target's `assemble`.
namespace fusible::detail::cpu::jit {

/// Null if `isa` has no target, or the system refuses executable memory.
std::unique_ptr<Program> generate(const Body& body, const std::vector<Walk>& walks, Isa isa);

bool can_execute_memory();

}  // namespace fusible::detail::cpu::jit
