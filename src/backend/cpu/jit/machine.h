#pragma once

#include "backend/cpu/math/routines.h"
#include "backend/cpu/program.h"
#include "kernel/builder.h"

// What the stages of the generator hand to one another: straight-line instructions on virtual registers.
namespace fusible::detail::cpu::jit {

using Vreg = std::int32_t;
inline constexpr Vreg no_vreg = -1;

/// Stands for a stream in a `load` or `repeat` of the elements that the `locate` or `aim` before it found.
inline constexpr std::int32_t located = -1;

// The folder of the CPU family that is being built defines these.
class Assembler;
struct Operands;

/// Writes one machine instruction, once its operands have registers.
using Encoder = void (*)(Assembler&, const Operands&);

struct Instruction {
  enum class Form : std::uint8_t {
    compute,    ///< `encode`; x86 may leave sources[1] in memory, so it is never in a mask register
    load,       ///< `bytes` from a stream, `offset` past the current column; `immediate` is the size of an element
    store,      ///< likewise, of sources[0]
    repeat,     ///< the first element of a stream's row, of `bytes`, in every lane
    parameter,  ///< likewise for the parameter numbered by `stream`
    step,       ///< likewise for the step of a stream of positions
    position,   ///< likewise for the position `offset` columns past the current one
    count,      ///< in a partial block, the number of columns in every 32-bit lane
    existing,   ///< in a partial block, the lanes that exist, in a mask register
    locate,     ///< finds a table's elements, whose indices have been `put`; sources[0] is their `strays`
    aim,        ///< likewise for a Run, numbered by `immediate`, from `offset` columns past the current one
    put,        ///< sources[0] into the area for calls, at `offset`
    get,        ///< the reverse
    recall,     ///< the accumulator numbered by `stream`
    retain,     ///< sources[0] into it
    deposit,  ///< sources[0], which was group `immediate` of a fold's lanes, `offset` bytes into its place in a row
    call,     ///< the routine numbered by `stream`, on `offset` lanes; if sources[0] is zero, it is skipped
  };

  Form form = Form::compute;
  bool overwrites = false;  ///< whether the result starts as sources[0], and so can share no other's register
  Vreg result = no_vreg;
  /// In a partial block, sources[2] of a load or store is the mask of the lanes that exist, if it can take one.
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

/// The indices of a gather that is known to read neighbouring elements all along a row.
struct Run {
  std::int32_t table;
  Vreg start;            ///< a hoisted value
  std::int32_t counter;  ///< the stream of positions that is added to it

  friend bool operator==(const Run&, const Run&) = default;
};

struct MachineCode {
  Block once;      ///< values that are the same for the whole call
  Block each_row;  ///< values that are the same along a row
  Block unrolled;  ///< `unroll` vectors of columns
  Block single;    ///< one vector of columns; it may be empty
  Block partial;   ///< at most one vector of columns, with masks
  Block row_end;   ///< writes out the folds
  int unroll = 1;
  int lane_bytes = 4;  ///< see narrow.h
  int lanes = 0;       ///< the columns in one vector

  /// Folds keep their lanes in accumulators, which last from one block to the next. The first few are the last
  /// registers, which the allocator leaves alone, and the others are the first homes in the frame.
  int pinned = 0;

  std::vector<Home> homes;              ///< for each virtual register
  std::vector<bool> is_mask;            ///< likewise, whether it needs a mask register
  std::vector<std::uint8_t> constants;  ///< whole vectors, one after another
  std::int32_t frame_homes = 0;
  std::vector<Routine> routines;
  std::vector<Run> runs;
  std::vector<int> element_bytes;  ///< for each stream; a pair counts as one element
  std::vector<Walk> walks;
};

/// Position-independent code, with its constants.
struct Assembly {
  std::vector<std::uint8_t> bytes;
  std::int64_t entry;
};

class Writer;

/// All that the generator knows of an instruction set.
/// A kernel has one lane count: a 32-bit value takes one register, and a 64-bit value takes two. The exception is a
/// kernel in narrow lanes, where every value takes one.
struct Target {
  Isa isa;
  int vector_bytes;
  int registers;
  int mask_registers;  ///< that can govern an instruction; with none, masks are vectors
  int chains;          ///< the most vectors of columns that a loop interleaves
  bool reads_memory;   ///< whether a `compute` can take sources[1] from memory
  /// Emits a primitive, or others in its place if there is no instruction for it.
  Value (*legalize)(Builder& builder, const Instr& instr);
  std::unique_ptr<Writer> (*make_writer)(MachineCode& code, const Target& target);
  /// Encodes the blocks, with the registers of `allocate_registers`, inside the loops of a Program.
  Assembly (*assemble)(const MachineCode& code, const Target& target);

  constexpr int lanes() const { return vector_bytes / 4; }
};

/// Null if this build generates no code for `isa`.
const Target* target_for(Isa isa);

/// Rewrites the primitives that the target has no instruction for.
Body legalize(const Body& body, const Target& target);

/// Chooses instructions, hoists what does not vary, and unrolls.
MachineCode select_instructions(const Body& body, const std::vector<Walk>& walks, const Target& target,
                                int lane_bytes);

/// A block of columns, without the instructions that repeat an earlier one or whose result is not used.
Block pruned(const Block& block, const MachineCode& code);

}  // namespace fusible::detail::cpu::jit
