#pragma once

#include <optional>

#include "backend/cpu/arm/assembler.h"
#include "backend/cpu/jit/registers.h"

namespace fusible::detail::cpu::jit {

// The general registers of generated code. These survive calls. x0 to x11 follow streams, and x12 to x15 are free
// for any step.
inline const a64::XRegister cursors(19);
inline const a64::XRegister column(20);
inline const a64::XRegister columns(21);
inline const a64::XRegister tile(22);
inline const a64::XRegister constants(23);
inline const a64::XRegister rows_left(24);
inline const a64::XRegister last_start(25);     ///< the last column at which a loop may begin a turn
inline const a64::XRegister partial_count(26);  ///< the columns of a partial block

/// How a block moves the elements of streams.
enum class Mode : std::uint8_t { whole, partial };

/// Encodes the steps of blocks, which make every access to memory. The frame has the area for calls, then slots.
class StepEncoder {
 public:
  StepEncoder(Assembler& assembler, const MachineCode& code, const Target& target);

  /// No step of this kind takes more.
  static std::size_t most_bytes(const Allocated& step);

  static a64::MemOperand cursor(std::size_t stream, std::size_t field = offsetof(Cursor, address)) {
    return a64::MemOperand(cursors, static_cast<std::int64_t>(stream * sizeof(Cursor) + field));
  }
  int slot(int index) const { return (4 * 2 * code_.unroll + index) * target_.vector_bytes; }

  /// Goes to the first column of a row.
  void start_row();

  /// Goes on by this many columns.
  void advance(int width);

  void emit(std::span<const Allocated> steps, Mode mode);

 private:
  // One instruction's worth of memory. Two neighbours can be moved as a pair.
  struct Move {
    bool stores;
    int reg;
    std::int32_t base;  // a stream, `located`, or one of the two below
    int offset;
    int bytes;
  };
  static constexpr std::int32_t in_frame = -2;
  static constexpr std::int32_t in_constants = -3;

  std::optional<Move> as_move(const Allocated& step, Mode mode) const;
  Move move_at(const Home& home, bool stores, int reg) const;
  a64::Register base_of(std::int32_t base);
  void find_column(const a64::Register& to, std::int32_t stream);

  void emit(const Instruction& instruction, const Allocated& step, Mode mode);
  void emit_broadcast(int result, const a64::MemOperand& source, int bytes);
  void emit_repeat(const Instruction& instruction, int result);
  void emit_position(const Instruction& instruction, int result);
  void emit_aim(const Instruction& instruction);
  void emit_deposit(const Instruction& instruction, int lanes);
  void emit_call(const Instruction& instruction, int flags);
  void emit_lane_by_lane(const Instruction& move, int reg, Mode mode);

  Assembler& x_;
  const MachineCode& code_;
  const Target& target_;
  std::vector<std::int32_t> in_registers_;  // the streams that x0 and those after it follow
  bool is_indexed_ = false;                 // whether the `located` elements are a table's, rather than a run
};

}  // namespace fusible::detail::cpu::jit
