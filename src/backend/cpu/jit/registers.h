#pragma once

#include "backend/cpu/jit/machine.h"

namespace fusible::detail::cpu::jit {

/// An instruction with real registers, or a move between a register and memory that the allocator has added.
struct Allocated {
  enum class Kind : std::uint8_t { instruction, reload, spill };
  static constexpr int in_memory = -1;
  static constexpr int first_mask = 32;  ///< mask register n has this number plus n; k0 is never given out

  Kind kind = Kind::instruction;
  const Instruction* instruction = nullptr;
  int result = 0;                ///< also the register of a reload or spill
  std::array<int, 3> sources{};  ///< sources[1] may be `in_memory`
  Home memory{};
};

/// Values that are in one register all through a block, which the allocator leaves alone.
struct Residents {
  std::vector<std::pair<Vreg, int>> registers;
  /// Brings in those that have homes, before the block. They take the registers just below the pinned ones.
  std::vector<Allocated> loads;
};

/// Gives a block's values registers. It starts and ends with all but the residents' free, and saves each value that
/// has a home in the frame. Spills go after those homes, and `frame_slots` is raised to cover them.
std::vector<Allocated> allocate_registers(const Block& block, const MachineCode& code, const Target& target,
                                          std::int32_t& frame_slots, const Residents& residents = {});

}  // namespace fusible::detail::cpu::jit
