// The loops of a Program, and every access to memory. The code is `void (const Tile*)` in the System V convention.
#include <algorithm>
#include <bit>

#include "backend/cpu/program.h"
#include "backend/cpu/x86/assembler.h"
#include "backend/cpu/x86/registers.h"
#include "core/layout.h"

namespace fusible::detail::cpu::x86 {
namespace {

using namespace Xbyak::util;
using Form = Instruction::Form;
using Xbyak::Label;
using Xbyak::Reg64;
using Steps = std::span<const Allocated>;

// These survive calls. rax, rcx and rdx are free for any instruction to use.
constexpr Reg64 cursors = rbx;
constexpr Reg64 column = r12;
constexpr Reg64 columns = r13;
constexpr Reg64 tile = r14;
constexpr Reg64 streaming = r15;
// These hold the row addresses of the first streams, and are loaded again after a call.
constexpr std::array row_registers{rsi, rdi, r8, r9, r10, r11};

constexpr auto far = Xbyak::CodeGenerator::T_NEAR;

enum class Mode : std::uint8_t { whole, streaming, partial };

class Emitter {
 public:
  Emitter(const MachineCode& code, const Target& target)
      : code_(code), target_(target), frame_slots_(code.frame_homes) {}

  Assembly run() {
    const auto allocate = [&](const Block& block) {
      return allocate_registers(block, code_, target_, frame_slots_);
    };
    const std::array blocks{allocate(code_.once), allocate(code_.each_row), allocate(code_.unrolled),
                            allocate(code_.single), allocate(code_.partial)};
    std::size_t most_bytes = code_.constants.size() + 1024 + 64 * code_.repeated.size();
    for (const auto& block : blocks) {
      for (const Allocated& step : block)
        most_bytes += step.instruction != nullptr && step.instruction->form != Form::compute ? 96 : 48;
    }
    Assembly assembly{std::vector<std::uint8_t>(most_bytes), std::ssize(code_.constants)};
    Assembler assembler(assembly.bytes);
    x_ = &assembler;
    assembler.db(code_.constants.data(), code_.constants.size());
    assign_row_registers();
    emit_function(blocks[0], blocks[1], blocks[2], blocks[3], blocks[4]);
    assembly.bytes.resize(assembler.getSize());
    return assembly;
  }

 private:
  // ---- the frame: the rows left, the columns of a partial block, a vector to bounce through, calls, then slots

  static Xbyak::Address rows_left() { return qword[rsp]; }
  static Xbyak::Address partial_count() { return qword[rsp + 8]; }
  int bounce() const { return target_.vector_bytes; }
  int call_area() const { return 2 * target_.vector_bytes; }
  int slot(int index) const { return call_area() + (4 * 2 * code_.unroll + index) * target_.vector_bytes; }

  Xbyak::Address address(const Home& home) const {
    if (home.kind == Home::Kind::constant)
      return ptr[rip + (x_->getCode() + std::ptrdiff_t{home.index} * target_.vector_bytes)];
    return ptr[rsp + slot(home.index)];
  }

  Xbyak::Ymm vector(int index) const {
    return Xbyak::Ymm(index, target_.vector_bytes == 64 ? Xbyak::Operand::ZMM : Xbyak::Operand::YMM,
                      8 * target_.vector_bytes);
  }

  static Xbyak::Address row_address(std::size_t stream) { return qword[cursors + stream * sizeof(Cursor)]; }

  // ---- loops

  void assign_row_registers() {
    for (std::size_t stream = 0; stream < code_.repeated.size() && in_registers_.size() < row_registers.size();
         ++stream) {
      if (!code_.repeated[stream]) in_registers_.push_back(stream);
    }
  }

  void load_row_registers() {
    for (std::size_t i = 0; i < in_registers_.size(); ++i) x_->mov(row_registers[i], row_address(in_registers_[i]));
  }

  void emit_function(Steps once, Steps each_row, Steps unrolled, Steps single, Steps partial) {
    constexpr std::array saved{rbp, cursors, column, columns, tile, streaming};
    for (const Reg64& reg : saved) x_->push(reg);
    x_->mov(rbp, rsp);
    x_->sub(rsp, slot(frame_slots_));
    x_->and_(rsp, -target_.vector_bytes);
    x_->mov(tile, rdi);
    x_->mov(cursors, ptr[tile + offsetof(Tile, cursors)]);
    x_->mov(columns, ptr[tile + offsetof(Tile, columns)]);
    x_->mov(rax, ptr[tile + offsetof(Tile, rows)]);
    x_->mov(rows_left(), rax);
    emit(once, Mode::whole);

    Label row;
    x_->L(row);
    emit(each_row, Mode::whole);
    load_row_registers();
    emit_columns(unrolled, single, partial);
    for (std::size_t stream = 0; stream < code_.repeated.size(); ++stream) {
      x_->mov(rax, ptr[cursors + stream * sizeof(Cursor) + offsetof(Cursor, row_stride)]);
      x_->add(row_address(stream), rax);
    }
    x_->dec(rows_left());
    x_->jnz(row, far);

    x_->mov(rsp, rbp);
    std::for_each(saved.rbegin(), saved.rend(), [&](const Reg64& reg) { x_->pop(reg); });
    x_->vzeroupper();
    x_->ret();
  }

  // The partial block ends a row, and also begins one whose streaming stores need alignment.
  void emit_columns(Steps unrolled, Steps single, Steps partial) {
    Label top;
    Label few;
    Label done;
    x_->xor_(column, column);
    emit_streaming_choice(top, few);
    x_->L(top);
    emit_loop(unrolled, code_.unroll * target_.lanes());
    if (!single.empty()) emit_loop(single, target_.lanes());
    x_->mov(rcx, columns);
    x_->sub(rcx, column);
    x_->jz(done, far);
    x_->mov(eax, target_.lanes());
    x_->cmp(rcx, rax);
    x_->cmova(ecx, eax);
    x_->L(few);
    x_->mov(partial_count(), rcx);
    emit(partial, Mode::partial);
    x_->add(column, partial_count());
    x_->cmp(column, columns);
    x_->jb(top, far);
    x_->L(done);
  }

  // A row streams if it is long, and skipping the same few columns aligns every output. Those are left in rcx.
  void emit_streaming_choice(const Label& top, const Label& few) {
    std::vector<std::int32_t> outputs;
    for (const Instruction& instruction : code_.unrolled) {
      if (is_streamable(instruction) && instruction.offset == 0) outputs.push_back(instruction.stream);
    }
    if (outputs.empty()) return;
    x_->xor_(streaming, streaming);
    x_->cmp(qword[tile + offsetof(Tile, streaming)], 0);
    x_->je(top, far);
    x_->cmp(columns, 16 * target_.lanes());
    x_->jb(top, far);
    x_->mov(rcx, row_address(outputs[0]));
    x_->neg(rcx);
    x_->and_(ecx, target_.vector_bytes - 1);
    x_->shr(ecx, std::countr_zero(static_cast<unsigned>(code_.element_bytes[outputs[0]])));
    for (const std::int32_t stream : outputs) {
      x_->mov(rax, row_address(stream));
      x_->lea(rax, ptr[rax + rcx * code_.element_bytes[stream]]);
      x_->test(al, target_.vector_bytes - 1);
      x_->jnz(top, far);
    }
    x_->inc(streaming);
    x_->test(ecx, ecx);
    x_->jnz(few, far);
  }

  bool is_streamable(const Instruction& instruction) const {
    return instruction.form == Form::store && instruction.bytes == target_.vector_bytes;
  }

  // Stores come last in a block, so only that end is written twice, for the two kinds of store.
  void emit_loop(Steps steps, int width) {
    Label loop;
    Label streams;
    Label done;
    const auto is_store = [&](const Allocated& step) {
      return step.instruction != nullptr && is_streamable(*step.instruction);
    };
    const Steps stores(std::ranges::find_if(steps, is_store), steps.end());
    const auto fits = [&] {
      x_->lea(rax, ptr[column + width]);
      x_->cmp(rax, columns);
    };
    const auto finish = [&](Mode mode) {
      emit(stores, mode);
      x_->add(column, width);
      fits();
      x_->jbe(loop, far);
    };
    fits();
    x_->ja(done, far);
    x_->align(16);
    x_->L(loop);
    emit(steps.first(steps.size() - stores.size()), Mode::whole);
    if (!stores.empty()) {
      x_->test(streaming, streaming);
      x_->jnz(streams, far);
    }
    finish(Mode::whole);
    if (!stores.empty()) {
      x_->jmp(done, far);
      x_->L(streams);
      finish(Mode::streaming);
    }
    x_->L(done);
  }

  // ---- instructions

  void emit(Steps steps, Mode mode) {
    for (const Allocated& step : steps) {
      switch (step.kind) {
        case Allocated::Kind::reload: x_->vmovaps(vector(step.result), address(step.memory)); break;
        case Allocated::Kind::spill: x_->vmovaps(address(step.memory), vector(step.result)); break;
        case Allocated::Kind::instruction: emit(*step.instruction, step, mode); break;
      }
    }
  }

  void emit(const Instruction& instruction, const Allocated& step, Mode mode) {
    const Xbyak::Ymm result = vector(step.result);
    const Xbyak::Ymm first = vector(step.sources[0]);
    const Xbyak::Ymm third = vector(step.sources[2]);
    const auto encode = [&](const Xbyak::Operand& second) {
      instruction.encode(*x_, {result, first, second, third, static_cast<std::uint8_t>(instruction.immediate)});
    };
    switch (instruction.form) {
      case Form::compute:
        return step.sources[1] == Allocated::in_memory ? encode(address(step.memory))
                                                       : encode(vector(step.sources[1]));
      case Form::load: return emit_load(instruction, result, third, mode);
      case Form::store: return emit_store(instruction, first, third, mode);
      case Form::repeat:
        x_->mov(rax, row_address(instruction.stream));
        return emit_broadcast(result, ptr[rax], instruction.bytes);
      case Form::parameter:
        x_->mov(rax, ptr[tile + offsetof(Tile, parameters)]);
        return emit_broadcast(result, ptr[rax + instruction.stream * sizeof(std::uint64_t)], instruction.bytes);
      case Form::count: return emit_broadcast(result, ptr[partial_count().getRegExp()], 4);
      case Form::put: return x_->vmovaps(ptr[rsp + call_area() + instruction.offset], first);
      case Form::get: return x_->vmovaps(result, ptr[rsp + call_area() + instruction.offset]);
      case Form::call: return emit_call(code_.routines[instruction.stream], instruction.offset);
    }
  }

  void emit_broadcast(const Xbyak::Ymm& result, const Xbyak::Address& source, int bytes) {
    switch (bytes) {
      case 1: return x_->vpbroadcastb(result, source);
      case 2: return x_->vpbroadcastw(result, source);
      case 4: return x_->vpbroadcastd(result, source);
      default: return x_->vpbroadcastq(result, source);
    }
  }

  void emit_call(const Routine& routine, int lanes) {
    x_->mov(rdi, reinterpret_cast<std::uintptr_t>(&routine));
    x_->lea(rsi, ptr[rsp + call_area()]);
    x_->mov(edx, lanes);
    x_->mov(rax, reinterpret_cast<std::uintptr_t>(routine.run));
    x_->vzeroupper();
    x_->call(rax);
    load_row_registers();
  }

  Xbyak::RegExp element(const Instruction& instruction) {
    const auto index =
        static_cast<std::size_t>(std::ranges::find(in_registers_, instruction.stream) - in_registers_.begin());
    if (index == in_registers_.size()) x_->mov(rax, row_address(instruction.stream));
    const Reg64 base = index < in_registers_.size() ? row_registers[index] : rax;
    return base + column * code_.element_bytes[instruction.stream] + instruction.offset;
  }

  void emit_load(const Instruction& instruction, const Xbyak::Ymm& result, const Xbyak::Ymm& mask, Mode mode) {
    Xbyak::RegExp source = element(instruction);
    if (instruction.bytes == target_.vector_bytes) {
      return mode == Mode::partial ? x_->vmaskmovps(result, mask, ptr[source]) : x_->vmovups(result, ptr[source]);
    }
    const Xbyak::Xmm packed(result.getIdx());
    if (mode == Mode::partial) {
      x_->vpxor(packed, packed, packed);
      x_->vmovaps(ptr[rsp + bounce()], packed);
      x_->lea(rax, ptr[source]);
      copy_partial(rsp + bounce(), rax, instruction);
      source = rsp + bounce();
    }
    return instruction.bytes == 8 ? x_->vmovq(packed, ptr[source]) : x_->vmovups(packed, ptr[source]);
  }

  void emit_store(const Instruction& instruction, const Xbyak::Ymm& value, const Xbyak::Ymm& mask, Mode mode) {
    const Xbyak::RegExp target = element(instruction);
    if (instruction.bytes == target_.vector_bytes) {
      if (mode == Mode::partial) return x_->vmaskmovps(ptr[target], mask, value);
      return mode == Mode::streaming ? x_->vmovntps(ptr[target], value) : x_->vmovups(ptr[target], value);
    }
    const Xbyak::Xmm packed(value.getIdx());
    if (mode != Mode::partial)
      return instruction.bytes == 8 ? x_->vmovq(ptr[target], packed) : x_->vmovups(ptr[target], packed);
    x_->vmovaps(ptr[rsp + bounce()], packed);
    x_->lea(rax, ptr[target]);
    copy_partial(rax, rsp + bounce(), instruction);
  }

  // AVX2 has no masks for elements narrower than 32 bits, so they are moved one at a time.
  void copy_partial(const Xbyak::RegExp& to, const Xbyak::RegExp& from, const Instruction& instruction) {
    const int size = code_.element_bytes[instruction.stream];
    const Xbyak::Reg part = edx.changeBit(8 * size);
    Label loop;
    x_->mov(rcx, partial_count());
    x_->L(loop);
    x_->dec(rcx);
    x_->mov(part, ptr[from + rcx * size]);
    x_->mov(ptr[to + rcx * size], part);
    x_->jnz(loop);
  }

  const MachineCode& code_;
  const Target& target_;
  std::int32_t frame_slots_;
  std::vector<std::size_t> in_registers_;
  Assembler* x_ = nullptr;
};

}  // namespace

Assembly assemble(const MachineCode& code, const Target& target) { return Emitter(code, target).run(); }

}  // namespace fusible::detail::cpu::x86
