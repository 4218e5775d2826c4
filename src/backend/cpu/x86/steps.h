#pragma once

#include "backend/cpu/jit/registers.h"
#include "backend/cpu/x86/assembler.h"

namespace fusible::detail::cpu::jit {

// The general registers of generated code. These survive calls; rax, rcx and rdx are free for any instruction.
inline constexpr Xbyak::Reg64 cursors = Xbyak::util::rbx;
inline constexpr Xbyak::Reg64 column = Xbyak::util::r12;
inline constexpr Xbyak::Reg64 columns = Xbyak::util::r13;
inline constexpr Xbyak::Reg64 tile = Xbyak::util::r14;
inline constexpr Xbyak::Reg64 streaming = Xbyak::util::r15;

inline constexpr auto far = Xbyak::CodeGenerator::T_NEAR;

/// How a block moves the elements of streams.
enum class Mode : std::uint8_t { whole, streaming, partial };

/// Encodes the steps of blocks, which make every access to memory.
/// The frame has three counts, a vector to bounce through, calls, then slots.
class StepEncoder {
 public:
  StepEncoder(Assembler& assembler, const MachineCode& code, const Target& target);

  /// No step of this kind takes more.
  static std::size_t most_bytes(const Allocated& step);

  static Xbyak::Address rows_left() { return Xbyak::util::qword[Xbyak::util::rsp]; }
  static Xbyak::Address partial_count() { return Xbyak::util::qword[Xbyak::util::rsp + 8]; }
  static Xbyak::Address rows_unscouted() { return Xbyak::util::qword[Xbyak::util::rsp + 16]; }
  static Xbyak::Address cursor(std::size_t stream, std::size_t field = offsetof(Cursor, address)) {
    return Xbyak::util::qword[cursors + stream * sizeof(Cursor) + field];
  }
  int slot(int index) const { return call_area() + (4 * 2 * code_.unroll + index) * target_.vector_bytes; }

  /// Loads the registers that hold the row addresses of the first streams.
  void load_row_registers();

  /// Prefetches the inputs of `width` columns, as far ahead as the tile asks.
  void emit_prefetches(int width);

  /// Prefetches the start of each Run of this row.
  void emit_run_prefetches();

  /// The address of an element of a row. It may use rax.
  Xbyak::RegExp indexed(const Xbyak::Reg64& row, const Xbyak::Reg64& index, int size);

  void emit(std::span<const Allocated> steps, Mode mode);

 private:
  int bounce() const { return target_.vector_bytes; }
  int call_area() const { return 2 * target_.vector_bytes; }
  Xbyak::Address address(const Home& home) const;
  Xbyak::Ymm vector(int number) const;
  Xbyak::Ymm pinned(int accumulator) const { return vector(target_.registers - 1 - accumulator); }
  Xbyak::Reg64 row_of(std::int32_t stream);
  Xbyak::RegExp element(const Instruction& move);

  void emit(const Instruction& instruction, const Allocated& step, Mode mode);
  void emit_broadcast(const Xbyak::Ymm& result, const Xbyak::Operand& source, int bytes);
  void emit_deposit(const Instruction& instruction, const Xbyak::Ymm& lanes);
  void emit_position(const Instruction& instruction, const Xbyak::Ymm& result);
  void emit_locate(const Instruction& instruction, const Xbyak::Ymm& strays, Mode mode);
  void aim(const Run& run);
  void emit_call(const Instruction& instruction, const Xbyak::Ymm& flags);
  void jump_if_zero(const Xbyak::Ymm& value, const Xbyak::Label& label);
  void emit_load(const Instruction& move, const Xbyak::Ymm& result, const Xbyak::Ymm& mask, Mode mode);
  void emit_store(const Instruction& move, const Xbyak::Ymm& value, const Xbyak::Ymm& mask, Mode mode);
  template <class To, class From>
  void move_elements(const To& to, const From& from, int size);
  void copy_partial(const Xbyak::RegExp& to, const Xbyak::RegExp& from, int size, int spacing = 0);

  Assembler& x_;
  const MachineCode& code_;
  const Target& target_;
  std::vector<std::int32_t> in_registers_;
  std::vector<std::int32_t> prefetched_;
};

}  // namespace fusible::detail::cpu::jit
