#pragma once

#include "backend/cpu/jit/registers.h"

namespace fusible::detail::cpu::jit {

/// For a target that pays an instruction for each copy and each read of memory. The pinned accumulators are used
/// where they are. If the block `repeats`, the registers that it can spare hold its constants and hoisted values.
Residents choose_residents(const Block& block, const MachineCode& code, const Target& target, bool repeats);

}  // namespace fusible::detail::cpu::jit
