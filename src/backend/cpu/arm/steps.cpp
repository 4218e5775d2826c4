#include "backend/cpu/arm/steps.h"

#include <algorithm>

#include "core/fail.h"

namespace fusible::detail::cpu::jit {
namespace {

using a64::MemOperand;
using a64::Operand;
using a64::sp;
using a64::x13;
using a64::x14;
using a64::XRegister;
using Form = Instruction::Form;

constexpr std::size_t stream_registers = 12;

// Holds the address of the `located` elements, or of their table.
const XRegister found(12);

a64::VRegister whole(int number) { return in_lanes(number, 1); }
a64::VRegister low_bytes(int number, int bytes) { return a64::VRegister(number, 8 * bytes); }

// An index, in bytes.
Operand scaled(const a64::Register& index, int size) {
  return {index, a64::LSL, static_cast<unsigned>(std::countr_zero(static_cast<unsigned>(size)))};
}

}  // namespace

StepEncoder::StepEncoder(Assembler& assembler, const MachineCode& code, const Target& target)
    : x_(assembler), code_(code), target_(target) {
  for (const Instruction& instruction : code.partial) {
    const bool moves = instruction.form == Form::load || instruction.form == Form::store;
    if (moves && instruction.stream != located && in_registers_.size() < stream_registers &&
        std::ranges::count(in_registers_, instruction.stream) == 0)
      in_registers_.push_back(instruction.stream);
  }
}

std::size_t StepEncoder::most_bytes(const Allocated& step) {
  if (step.instruction == nullptr || step.instruction->form == Form::compute) return 32;
  return step.instruction->form == Form::call ? 512 : step.instruction->immediate == 1 ? 384 : 256;
}

void StepEncoder::start_row() {
  x_.Mov(column, 0);
  for (int i = 0; i < std::ssize(in_registers_); ++i) x_.Ldr(XRegister(i), cursor(in_registers_[i]));
}

void StepEncoder::advance(int width) {
  for (int i = 0; i < std::ssize(in_registers_); ++i)
    x_.Add(XRegister(i), XRegister(i), width * code_.element_bytes[in_registers_[i]]);
  x_.Add(column, column, width);
}

void StepEncoder::find_column(const a64::Register& to, std::int32_t stream) {
  const int size = code_.element_bytes[stream];
  x_.Ldr(to, cursor(stream));
  x_.Add(to, to, scaled(column, size));  // by its lowest bit, so three bytes take a second step
  if (size == 3) x_.Add(to, to, scaled(column, 2));
}

a64::Register StepEncoder::base_of(std::int32_t base) {
  if (base == in_frame) return sp;
  if (base < 0) return base == located ? found : constants;
  const auto place = std::ranges::find(in_registers_, base);
  if (place != in_registers_.end()) return XRegister(static_cast<int>(place - in_registers_.begin()));
  find_column(x13, base);
  return x13;
}

StepEncoder::Move StepEncoder::move_at(const Home& home, bool stores, int reg) const {
  const int bytes = target_.vector_bytes;
  return home.kind == Home::Kind::constant ? Move{stores, reg, in_constants, home.index * bytes, bytes}
                                           : Move{stores, reg, in_frame, slot(home.index), bytes};
}

std::optional<StepEncoder::Move> StepEncoder::as_move(const Allocated& step, Mode mode) const {
  if (step.instruction == nullptr) return move_at(step.memory, step.kind == Allocated::Kind::spill, step.result);
  const Instruction& move = *step.instruction;
  const bool stores = move.result == no_vreg;
  const int reg = stores ? step.sources[0] : step.result;
  switch (move.form) {
    case Form::load:
    case Form::store:
      if (mode == Mode::partial || (move.stream == located && is_indexed_)) return std::nullopt;
      return Move{stores, reg, move.stream, move.offset, move.bytes};
    case Form::put:
    case Form::get: return Move{stores, reg, in_frame, move.offset, target_.vector_bytes};
    case Form::recall:
    case Form::retain:
      if (move.stream < code_.pinned) return std::nullopt;
      return move_at({Home::Kind::frame, move.stream - code_.pinned}, stores, reg);
    default: return std::nullopt;
  }
}

void StepEncoder::emit(std::span<const Allocated> steps, Mode mode) {
  for (std::size_t i = 0; i < steps.size(); ++i) {
    const std::optional<Move> move = as_move(steps[i], mode);
    if (!move) {
      emit(*steps[i].instruction, steps[i], mode);
      continue;
    }
    const MemOperand place(base_of(move->base), move->offset);
    const a64::VRegister reg = low_bytes(move->reg, move->bytes);
    const std::optional<Move> next = i + 1 < steps.size() ? as_move(steps[i + 1], mode) : std::nullopt;
    constexpr int reach_of_pairs = 64;  // in registers
    if (next && next->stores == move->stores && next->base == move->base && next->bytes == move->bytes &&
        next->offset == move->offset + move->bytes && move->offset < reach_of_pairs * move->bytes &&
        (move->stores || next->reg != move->reg)) {
      const a64::VRegister second = low_bytes(next->reg, next->bytes);
      move->stores ? x_.Stp(reg, second, place) : x_.Ldp(reg, second, place);
      i += 1;
    } else {
      move->stores ? x_.Str(reg, place) : x_.Ldr(reg, place);
    }
  }
}

void StepEncoder::emit(const Instruction& instruction, const Allocated& step, Mode mode) {
  const int result = step.result;
  const int first = step.sources[0];
  const auto pinned = [&] { return whole(target_.registers - 1 - instruction.stream); };
  switch (instruction.form) {
    case Form::compute: {
      const auto reg = [&](int number) { return in_lanes(number, instruction.bytes); };
      if (instruction.overwrites) x_.copy(whole(result), whole(first));
      return instruction.encode(
          x_, {reg(result), reg(first), reg(step.sources[1]), reg(step.sources[2]), instruction.immediate});
    }
    case Form::load: return emit_lane_by_lane(instruction, result, mode);
    case Form::store: return emit_lane_by_lane(instruction, first, mode);
    case Form::repeat: return emit_repeat(instruction, result);
    case Form::parameter:
      x_.Ldr(x13, MemOperand(tile, offsetof(Tile, parameters)));
      return emit_broadcast(result, MemOperand(x13, instruction.stream * std::int64_t{8}), instruction.bytes);
    case Form::step:
      return emit_broadcast(result, cursor(instruction.stream, offsetof(Cursor, step)), instruction.bytes);
    case Form::position: return emit_position(instruction, result);
    case Form::count: return x_.Dup(in_lanes(result, 4), partial_count.W());
    case Form::locate: is_indexed_ = true; return x_.Ldr(found, cursor(instruction.stream));
    case Form::aim: return emit_aim(instruction);
    case Form::recall: return x_.copy(whole(result), pinned());
    case Form::retain: return x_.copy(pinned(), whole(first));
    case Form::deposit: return emit_deposit(instruction, first);
    case Form::call: return emit_call(instruction, first);
    default: internal_error("NEON has no such step");
  }
}

// The instruction takes no offset.
void StepEncoder::emit_broadcast(int result, const MemOperand& source, int bytes) {
  x_.Add(x13, source.GetBaseRegister(), source.GetOffset());
  x_.Ld1r(in_lanes(result, bytes), MemOperand(x13));
}

void StepEncoder::emit_repeat(const Instruction& instruction, int result) {
  if (instruction.stream == located) {
    x_.Ldr(x13, MemOperand(sp));
    x_.Add(x13, found, scaled(x13, instruction.bytes));
  } else {
    x_.Ldr(x13, cursor(instruction.stream));
  }
  emit_broadcast(result, MemOperand(x13), instruction.bytes);
}

void StepEncoder::emit_position(const Instruction& instruction, int result) {
  if (code_.walks[instruction.stream].repeated)
    return emit_broadcast(result, cursor(instruction.stream), instruction.bytes);
  x_.Add(x13, column, instruction.offset);
  x_.Ldr(x14, cursor(instruction.stream, offsetof(Cursor, step)));
  x_.Ldr(a64::x15, cursor(instruction.stream));
  x_.Madd(x13, x13, x14, a64::x15);
  x_.Dup(in_lanes(result, instruction.bytes), instruction.bytes == 4 ? x13.W() : x13.X());
}

void StepEncoder::emit_aim(const Instruction& instruction) {
  const Run& run = code_.runs[instruction.immediate];
  const Move start = move_at(code_.homes[run.start], false, 0);
  x_.Add(x13, column, instruction.offset);
  x_.Ldr(x14, cursor(run.counter));
  x_.Add(x13, x13, x14);
  x_.Ldr(x14, MemOperand(base_of(start.base), start.offset));
  x_.Add(x13, x13, x14);
  x_.Ldr(found, cursor(run.table));
  x_.Add(found, found, scaled(x13, code_.element_bytes[run.table]));
  is_indexed_ = false;
}

// The groups of lanes have moved round by one for each vector of columns.
void StepEncoder::emit_deposit(const Instruction& instruction, int lanes) {
  x_.Add(x13, columns, (instruction.immediate + 1) * code_.lanes - 1);
  x_.And(x13, x13, reduction_lanes - code_.lanes);
  x_.Ldr(x14, cursor(instruction.stream));
  x_.Add(x13, x14, scaled(x13, code_.element_bytes[instruction.stream]));
  x_.Str(whole(lanes).Q(), MemOperand(x13, instruction.offset));
}

void StepEncoder::emit_call(const Instruction& instruction, int flags) {
  const Routine& routine = code_.routines[instruction.stream];
  a64::Label done;
  if (instruction.sources[0] != no_vreg) {
    x_.Umov(x13, in_lanes(flags, 8), 0);
    x_.Umov(x14, in_lanes(flags, 8), 1);
    x_.Orr(x13, x13, x14);
    x_.Cbz(x13, &done);
  }
  x_.Mov(a64::x0, reinterpret_cast<std::uintptr_t>(&routine));
  x_.Mov(a64::x1, sp);
  x_.Mov(a64::x2, instruction.offset);
  x_.Mov(x13, reinterpret_cast<std::uintptr_t>(routine.run));
  x_.Blr(x13);
  for (int i = 0; i < std::ssize(in_registers_); ++i) find_column(XRegister(i), in_registers_[i]);
  x_.Bind(&done);
}

// NEON has neither masks for memory nor gathers. A lane that does not exist is loaded as zero.
void StepEncoder::emit_lane_by_lane(const Instruction& move, int reg, Mode mode) {
  const int size = move.immediate;
  const int unit = std::min(size, 8);  // a pair of 64-bit elements takes two lanes
  const bool gathers = move.stream == located && is_indexed_;
  const int spacing = move.stream == located ? 0 : code_.walks[move.stream].spacing;
  const a64::VRegister lanes = in_lanes(reg, unit);
  a64::Label done;
  if (move.form == Form::load) x_.Movi(in_lanes(reg, 8), 0);
  if (!gathers) x_.Add(x13, base_of(move.stream), move.offset);
  for (int lane = 0; lane < move.bytes / unit; ++lane) {
    const int element = (move.offset + lane * unit) / size;
    if (mode == Mode::partial && element > 0) {
      x_.Cmp(partial_count, element);
      x_.B(a64::ls, &done);
    }
    if (gathers) {
      x_.Ldr(x13, MemOperand(sp, element * std::int64_t{8}));
      x_.Add(x13, found, scaled(x13, size));
    } else if (lane > 0 && spacing > unit) {
      x_.Add(x13, x13, spacing - unit);
    }
    const MemOperand place = gathers ? MemOperand(x13) : MemOperand(x13, unit, a64::PostIndex);
    move.form == Form::load ? x_.Ld1(lanes, lane, place) : x_.St1(lanes, lane, place);
  }
  x_.Bind(&done);
}

}  // namespace fusible::detail::cpu::jit
