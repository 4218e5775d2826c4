#pragma once

#include "backend/cpu/program.h"

// The x86-64 code generator. A body goes through `legalize`, then `select_instructions`, then `assemble`.
namespace fusible::detail::cpu::x86 {

/// Null if the system refuses executable memory.
std::unique_ptr<Program> generate(const Body& body, const std::vector<Walk>& walks, Isa isa);

bool can_execute_memory();

}  // namespace fusible::detail::cpu::x86
