#include "backend/cpu/x86/steps.h"

#include <algorithm>

namespace fusible::detail::cpu::jit {
namespace {

using namespace Xbyak::util;
using Form = Instruction::Form;
using Xbyak::Label;
using Xbyak::RegExp;
using Xbyak::Ymm;

// These are loaded again after a call.
constexpr std::array row_registers{rsi, rdi, r8, r9, r10, r11};

constexpr std::size_t most_prefetched = 8;
constexpr int most_scouted_bytes = 512;  // of a run; hardware follows it from there

// Holds the address of the `located` elements.
constexpr Xbyak::Reg64 found = rdx;

}  // namespace

StepEncoder::StepEncoder(Assembler& assembler, const MachineCode& code, const Target& target)
    : x_(assembler), code_(code), target_(target) {
  for (const Instruction& instruction : code.partial) {
    const bool moves = instruction.form == Form::load || instruction.form == Form::store;
    if (!moves || instruction.stream == located) continue;
    const auto note = [&](std::vector<std::int32_t>& streams, std::size_t most) {
      if (streams.size() < most && std::ranges::count(streams, instruction.stream) == 0)
        streams.push_back(instruction.stream);
    };
    note(in_registers_, row_registers.size());
    if (code.walks[instruction.stream].distant) note(prefetched_, most_prefetched);
  }
}

std::size_t StepEncoder::most_bytes(const Allocated& step) {
  if (step.instruction == nullptr || step.instruction->form == Form::compute) return 48;
  return step.instruction->form == Form::locate ? 512 : 128;
}

void StepEncoder::load_row_registers() {
  for (std::size_t i = 0; i < in_registers_.size(); ++i) x_.mov(row_registers[i], cursor(in_registers_[i]));
}

Xbyak::Address StepEncoder::address(const Home& home) const {
  if (home.kind == Home::Kind::constant)
    return ptr[rip + (x_.getCode() + std::ptrdiff_t{home.index} * target_.vector_bytes)];
  return ptr[rsp + slot(home.index)];
}

Ymm StepEncoder::vector(int number) const {
  return Ymm(number % Allocated::first_mask, target_.vector_bytes == 64 ? Xbyak::Operand::ZMM : Xbyak::Operand::YMM,
             8 * target_.vector_bytes);
}

Xbyak::Reg64 StepEncoder::row_of(std::int32_t stream) {
  const auto index = static_cast<std::size_t>(std::ranges::find(in_registers_, stream) - in_registers_.begin());
  if (index < in_registers_.size()) return row_registers[index];
  x_.mov(rax, cursor(stream));
  return rax;
}

RegExp StepEncoder::indexed(const Xbyak::Reg64& row, const Xbyak::Reg64& index, int size) {
  if (size <= 8 && size != 3) return row + index * size;
  x_.lea(rax, ptr[row + index * (size - size / 2)]);
  return rax + index * (size / 2);
}

RegExp StepEncoder::element(const Instruction& move) {
  if (move.stream == located) return found + move.offset;
  return indexed(row_of(move.stream), column, code_.element_bytes[move.stream]) + move.offset;
}

void StepEncoder::emit_prefetches(int width) {
  if (prefetched_.empty()) return;
  Label done;
  x_.mov(rcx, ptr[tile + offsetof(Tile, traffic) + offsetof(Traffic, ahead)]);
  x_.test(rcx, rcx);
  x_.jz(done, far);
  x_.add(rcx, column);
  for (const std::int32_t stream : prefetched_) {
    const RegExp first = indexed(row_of(stream), rcx, code_.element_bytes[stream]);
    for (int offset = 0; offset < width * code_.element_bytes[stream]; offset += 64)
      x_.prefetcht1(ptr[first + offset]);
  }
  x_.L(done);
}

void StepEncoder::emit(std::span<const Allocated> steps, Mode mode) {
  for (const Allocated& step : steps) {
    if (step.kind == Allocated::Kind::instruction) {
      emit(*step.instruction, step, mode);
      continue;
    }
    const Ymm reg = vector(step.result);
    const Xbyak::Address home = address(step.memory);
    const bool reloads = step.kind == Allocated::Kind::reload;
    if (step.result >= Allocated::first_mask) {
      reloads ? x_.kmovq(as_mask(reg), home) : x_.kmovq(home, as_mask(reg));
    } else {
      reloads ? x_.vmovaps(reg, home) : x_.vmovaps(home, reg);
    }
  }
}

void StepEncoder::emit(const Instruction& instruction, const Allocated& step, Mode mode) {
  const Ymm result = vector(step.result);
  const Ymm first = vector(step.sources[0]);
  const Ymm third = vector(step.sources[2]);
  const auto encode = [&](const Xbyak::Operand& second) {
    instruction.encode(x_, {result, first, second, third, static_cast<std::uint8_t>(instruction.immediate)});
  };
  switch (instruction.form) {
    case Form::compute:
      return step.sources[1] == Allocated::in_memory ? encode(address(step.memory))
                                                     : encode(vector(step.sources[1]));
    case Form::load: return emit_load(instruction, result, third, mode);
    case Form::store: return emit_store(instruction, first, third, mode);
    case Form::repeat:
      if (instruction.stream != located) x_.mov(found, cursor(instruction.stream));
      return emit_broadcast(result, ptr[found], instruction.bytes);
    case Form::parameter:
      x_.mov(rax, ptr[tile + offsetof(Tile, parameters)]);
      return emit_broadcast(result, ptr[rax + instruction.stream * sizeof(std::uint64_t)], instruction.bytes);
    case Form::step:
      return emit_broadcast(result, ptr[cursor(instruction.stream, offsetof(Cursor, step)).getRegExp()],
                            instruction.bytes);
    case Form::position: return emit_position(instruction, result);
    case Form::count: return emit_broadcast(result, ptr[partial_count().getRegExp()], 4);
    case Form::existing:
      x_.mov(rcx, partial_count());
      x_.mov(rax, -1);
      x_.bzhi(rax, rax, rcx);
      return x_.kmovq(as_mask(result), rax);
    case Form::locate: return emit_locate(instruction, first, mode);
    case Form::aim: x_.lea(rax, ptr[column + instruction.offset]); return aim(code_.runs[instruction.immediate]);
    case Form::put: return x_.vmovaps(ptr[rsp + call_area() + instruction.offset], first);
    case Form::get: return x_.vmovaps(result, ptr[rsp + call_area() + instruction.offset]);
    case Form::recall:
      return instruction.stream < code_.pinned
                 ? x_.vmovaps(result, pinned(instruction.stream))
                 : x_.vmovaps(result, ptr[rsp + slot(instruction.stream - code_.pinned)]);
    case Form::retain:
      return instruction.stream < code_.pinned
                 ? x_.vmovaps(pinned(instruction.stream), first)
                 : x_.vmovaps(ptr[rsp + slot(instruction.stream - code_.pinned)], first);
    case Form::deposit: return emit_deposit(instruction, first);
    case Form::call: return emit_call(instruction, first);
  }
}

// The groups of lanes have moved round by one for each vector of columns.
void StepEncoder::emit_deposit(const Instruction& instruction, const Ymm& lanes) {
  x_.lea(eax, ptr[columns + (instruction.immediate + 1) * code_.lanes - 1]);
  x_.and_(eax, static_cast<int>(reduction_lanes) - code_.lanes);
  x_.mov(rcx, cursor(instruction.stream));
  x_.vmovups(ptr[rcx + rax * code_.element_bytes[instruction.stream] + instruction.offset], lanes);
}

void StepEncoder::emit_broadcast(const Ymm& result, const Xbyak::Operand& source, int bytes) {
  switch (bytes) {
    case 1: return x_.vpbroadcastb(result, source);
    case 2: return x_.vpbroadcastw(result, source);
    case 4: return x_.vpbroadcastd(result, source);
    default: return x_.vpbroadcastq(result, source);
  }
}

void StepEncoder::emit_position(const Instruction& instruction, const Ymm& result) {
  if (code_.walks[instruction.stream].repeated)
    return emit_broadcast(result, ptr[cursor(instruction.stream).getRegExp()], instruction.bytes);
  x_.lea(rax, ptr[column + instruction.offset]);
  x_.imul(rax, cursor(instruction.stream, offsetof(Cursor, step)));
  x_.add(rax, cursor(instruction.stream));
  if (target_.isa == Isa::avx512)
    return instruction.bytes == 4 ? x_.vpbroadcastd(result, eax) : x_.vpbroadcastq(result, rax);
  x_.vmovq(low_bytes(result, 8), rax);
  emit_broadcast(result, low_bytes(result, 8), instruction.bytes);
}

// A run of indices is read where it lies. Other elements are copied to the frame one at a time, which serves every
// format, and on many CPUs is no slower than a gather instruction.
void StepEncoder::emit_locate(const Instruction& instruction, const Ymm& strays, Mode mode) {
  const int size = code_.element_bytes[instruction.stream];
  const RegExp indices = rsp + call_area();
  const RegExp copies = indices + 2 * target_.vector_bytes;
  const auto copy = [&](const RegExp& index, const RegExp& to) {
    x_.mov(rax, ptr[index]);
    if (size < 4) {
      x_.movzx(eax, (size == 1 ? byte : word)[found + rax * size]);
    } else {
      x_.mov(rax.changeBit(8 * size), ptr[found + rax * size]);
    }
    x_.mov(ptr[to], rax.changeBit(8 * size));
  };
  Label run;
  Label done;
  x_.mov(found, cursor(instruction.stream));
  if (instruction.sources[0] != no_vreg) {
    jump_if_zero(strays, run);
    if (mode == Mode::partial) {
      Label loop;
      x_.mov(rcx, partial_count());
      x_.L(loop);
      x_.dec(rcx);
      copy(indices + rcx * 8, copies + rcx * size);
      x_.jnz(loop);
    } else {
      for (int lane = 0; lane < target_.lanes(); ++lane) copy(indices + lane * 8, copies + lane * size);
    }
    x_.lea(found, ptr[copies]);
    x_.jmp(done);
  }
  x_.L(run);
  x_.mov(rax, ptr[indices]);
  x_.lea(found, ptr[found + rax * size]);
  // A run is usually part of a row. Hardware would fetch its next lines only one miss at a time.
  for (int line = 1; line <= 3 && instruction.sources[0] != no_vreg && mode != Mode::partial; ++line)
    x_.prefetcht0(ptr[found + 64 * line]);
  x_.L(done);
}

// It takes a column in rax.
void StepEncoder::aim(const Run& run) {
  x_.add(rax, cursor(run.counter));
  x_.add(rax, address(code_.homes[run.start]));
  x_.mov(found, cursor(run.table));
  x_.lea(found, ptr[found + rax * code_.element_bytes[run.table]]);
}

void StepEncoder::emit_run_prefetches() {
  for (const Run& run : code_.runs) {
    Label done;
    x_.xor_(eax, eax);
    aim(run);
    for (int offset = 0; offset < most_scouted_bytes; offset += 64) {
      x_.prefetcht0(ptr[found + offset]);
      x_.cmp(columns, (offset + 64) / code_.element_bytes[run.table]);
      x_.jbe(done, far);
    }
    x_.L(done);
  }
}

void StepEncoder::jump_if_zero(const Ymm& value, const Label& label) {
  if (target_.isa == Isa::avx512) {
    x_.vptestmq(k0, value, value);
    x_.kortestb(k0, k0);
  } else {
    x_.vptest(value, value);
  }
  x_.jz(label, far);
}

void StepEncoder::emit_call(const Instruction& instruction, const Ymm& flags) {
  const Routine& routine = code_.routines[instruction.stream];
  Label done;
  if (instruction.sources[0] != no_vreg) jump_if_zero(flags, done);
  x_.mov(rdi, reinterpret_cast<std::uintptr_t>(&routine));
  x_.lea(rsi, ptr[rsp + call_area()]);
  x_.mov(edx, instruction.offset);
  x_.mov(rax, reinterpret_cast<std::uintptr_t>(routine.run));
  x_.vzeroupper();
  x_.call(rax);
  load_row_registers();
  x_.L(done);
}

// The move whose mask has a bit for each element of this size, or for each word of a larger one.
template <class To, class From>
void StepEncoder::move_elements(const To& to, const From& from, int size) {
  switch (size) {
    case 1: return x_.vmovdqu8(to, from);
    case 2: return x_.vmovdqu16(to, from);
    case 8: return x_.vmovdqu64(to, from);
    default: return x_.vmovdqu32(to, from);
  }
}

void StepEncoder::emit_load(const Instruction& move, const Ymm& result, const Ymm& mask, Mode mode) {
  RegExp source = element(move);
  const Xbyak::Xmm packed = low_bytes(result, move.bytes);
  if (mode == Mode::partial) {
    const int spacing = move.stream == located ? 0 : code_.walks[move.stream].spacing;
    if (target_.isa == Isa::avx512 && spacing == 0)
      return move_elements(packed | as_mask(mask) | T_z, ptr[source], move.immediate);
    if (move.immediate >= 4) return x_.vmaskmovps(result, mask, ptr[source]);
    x_.vxorps(packed, packed, packed);
    x_.vmovaps(ptr[rsp + bounce()], packed);
    x_.lea(rax, ptr[source]);
    copy_partial(rsp + bounce(), rax, move.immediate, spacing);
    source = rsp + bounce();
  }
  return move.bytes == 8 ? x_.vmovq(packed, ptr[source]) : x_.vmovups(packed, ptr[source]);
}

void StepEncoder::emit_store(const Instruction& move, const Ymm& value, const Ymm& mask, Mode mode) {
  const RegExp target = element(move);
  const Xbyak::Xmm packed = low_bytes(value, move.bytes);
  if (mode == Mode::streaming && move.bytes == target_.vector_bytes) return x_.vmovntps(ptr[target], value);
  if (mode != Mode::partial)
    return move.bytes == 8 ? x_.vmovq(ptr[target], packed) : x_.vmovups(ptr[target], packed);
  if (target_.isa == Isa::avx512) return move_elements(ptr[target] | as_mask(mask), packed, move.immediate);
  if (move.immediate >= 4) return x_.vmaskmovps(ptr[target], mask, value);
  x_.vmovaps(ptr[rsp + bounce()], packed);
  x_.lea(rax, ptr[target]);
  copy_partial(rax, rsp + bounce(), move.immediate);
}

// AVX2 has no masks for elements narrower than 32 bits, so they are moved one at a time. So are those that are read
// with a spacing.
void StepEncoder::copy_partial(const RegExp& to, const RegExp& from, int size, int spacing) {
  const Xbyak::Reg part = edx.changeBit(8 * size);
  Label loop;
  x_.mov(rcx, partial_count());
  x_.L(loop);
  x_.dec(rcx);
  x_.imul(rdx, rcx, std::max(size, spacing));
  x_.mov(part, ptr[from + rdx]);
  x_.mov(ptr[to + rcx * size], part);
  x_.jnz(loop);
}

}  // namespace fusible::detail::cpu::jit
