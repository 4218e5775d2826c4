#pragma once

#include "backend/cpu/jit/machine.h"

// The members of the NEON target.
namespace fusible::detail::cpu::jit {

Value legalize_neon(Builder& builder, const Instr& instr);
std::unique_ptr<Writer> make_neon_writer(MachineCode& code, const Target& target);

}  // namespace fusible::detail::cpu::jit
