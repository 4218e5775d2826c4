#pragma once

#include "backend/cpu/jit/machine.h"

// The members of the two x86 targets.
namespace fusible::detail::cpu::jit {

Value legalize_avx2(Builder& builder, const Instr& instr);
Value legalize_avx512(Builder& builder, const Instr& instr);
std::unique_ptr<Writer> make_avx2_writer(MachineCode& code, const Target& target);
std::unique_ptr<Writer> make_narrow_writer(MachineCode& code, const Target& target);
std::unique_ptr<Writer> make_avx512_writer(MachineCode& code, const Target& target);

}  // namespace fusible::detail::cpu::jit
