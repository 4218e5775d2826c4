#pragma once

#include <array>
#include <span>
#include <vector>

#include "backend/cpu/library.h"
#include "kernel/body.h"

// What the stages of the x86 generator hand to one another: straight-line instructions on virtual registers.
namespace fusible::detail::cpu::x86 {

/// The size of an instruction set's register file.
/// A kernel has one lane count: a 32-bit value takes one register, and a 64-bit value takes two.
struct Target {
  Isa isa;
  int vector_bytes;
  int registers;

  constexpr int lanes() const { return vector_bytes / 4; }
};

inline constexpr Target avx2{Isa::avx2, 32, 16};

using Vreg = std::int32_t;
inline constexpr Vreg no_vreg = -1;

class Assembler;
struct Operands;

/// Writes one machine instruction, once its operands have registers.
using Encoder = void (*)(Assembler&, const Operands&);

struct Instruction {
  enum class Form : std::uint8_t {
    compute,    ///< `encode`; sources[1] may be left in memory
    load,       ///< `bytes` from a stream, `offset` past the current column
    store,      ///< likewise, of sources[0]
    repeat,     ///< the first element of a stream's row, of `bytes`, in every lane
    parameter,  ///< likewise for the parameter numbered by `stream`
    count,      ///< in a partial block, the number of columns in every 32-bit lane
    put,        ///< sources[0] into the area for calls, at `offset`
    get,        ///< the reverse
    call,       ///< the routine numbered by `stream`, on `offset` lanes
  };

  Form form = Form::compute;
  Vreg result = no_vreg;
  /// In a partial block, sources[2] of a load or store of a whole vector is the mask of the lanes that exist.
  std::array<Vreg, 3> sources{no_vreg, no_vreg, no_vreg};
  Encoder encode = nullptr;
  std::int32_t immediate = 0;
  std::int32_t stream = 0;
  std::int32_t offset = 0;
  std::int32_t bytes = 0;
};

using Block = std::vector<Instruction>;

/// Where a virtual register's value can be found when no block that is running has computed it.
struct Home {
  enum class Kind : std::uint8_t { none, constant, frame };
  Kind kind = Kind::none;
  std::int32_t index = 0;
};

struct MachineCode {
  Block once;      ///< values that are the same for the whole call
  Block each_row;  ///< values that are the same along a row
  Block unrolled;  ///< `unroll` vectors of columns
  Block single;    ///< one vector of columns; it may be empty
  Block partial;   ///< at most one vector of columns, with masks
  int unroll = 1;

  std::vector<Home> homes;              ///< for each virtual register
  std::vector<std::uint8_t> constants;  ///< whole vectors, one after another
  std::int32_t frame_homes = 0;
  std::vector<Routine> routines;
  std::vector<int> element_bytes;  ///< for each stream
  std::vector<bool> repeated;
};

/// Position-independent code, with its constants.
struct Assembly {
  std::vector<std::uint8_t> bytes;
  std::int64_t entry;
};

/// Rewrites the primitives that AVX2 has no instruction for.
Body legalize(const Body& body);

/// Chooses instructions, hoists what does not vary, and unrolls.
MachineCode select_instructions(const Body& body, const std::vector<bool>& repeated, const Target& target);

/// Allocates registers, and wraps the blocks in the loops of a Program.
Assembly assemble(const MachineCode& code, const Target& target);

}  // namespace fusible::detail::cpu::x86
