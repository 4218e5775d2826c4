// The loops of a Program. The code is `void (const Tile*)` in the System V convention.
#include <algorithm>

#include "backend/cpu/x86/steps.h"
#include "backend/cpu/x86/targets.h"

namespace fusible::detail::cpu::jit {
namespace {

using namespace Xbyak::util;
using Xbyak::Label;
using Xbyak::Reg64;
using Steps = std::span<const Allocated>;

constexpr int shortest_streamed_row = 128;
constexpr int shortest_aligned_row = 512;
constexpr int scouted_rows = 16;
constexpr int columns_read_beyond = 6;  // by the load of a stream with a spacing

class LoopEncoder {
 public:
  LoopEncoder(Assembler& assembler, const MachineCode& code, const Target& target)
      : x_(assembler), code_(code), target_(target), steps_(assembler, code, target) {}

  void emit_function(std::int32_t slots, Steps once, Steps each_row, Steps unrolled, Steps single, Steps partial,
                     Steps row_end) {
    constexpr std::array saved{rbp, cursors, column, columns, tile, streaming};
    for (const Reg64& reg : saved) x_.push(reg);
    x_.mov(rbp, rsp);
    x_.sub(rsp, steps_.slot(slots) + (code_.runs.empty() ? 0 : cursor_bytes()));
    x_.and_(rsp, -target_.vector_bytes);
    x_.mov(tile, rdi);
    x_.mov(cursors, ptr[tile + offsetof(Tile, cursors)]);
    x_.mov(columns, ptr[tile + offsetof(Tile, columns)]);
    steps_.emit(once, Mode::whole);
    x_.mov(rax, ptr[tile + offsetof(Tile, rows)]);
    x_.mov(StepEncoder::rows_left(), rax);

    Label row;
    if (code_.runs.empty()) {
      x_.L(row);
    } else {
      emit_scout(row, each_row, steps_.slot(slots));
    }
    steps_.emit(each_row, Mode::whole);
    steps_.load_row_registers();
    emit_columns(unrolled, single, partial);
    steps_.emit(row_end, Mode::whole);
    emit_next_row();
    x_.dec(StepEncoder::rows_left());
    x_.jnz(row, far);

    x_.mov(rsp, rbp);
    std::for_each(saved.rbegin(), saved.rend(), [&](const Reg64& reg) { x_.pop(reg); });
    x_.vzeroupper();
    x_.ret();
  }

 private:
  int cursor_bytes() const { return static_cast<int>(code_.walks.size() * sizeof(Cursor)); }

  void emit_next_row() {
    for (std::size_t stream = 0; stream < code_.walks.size(); ++stream) {
      if (std::ranges::count(code_.runs, static_cast<std::int32_t>(stream), &Run::table) > 0) continue;
      x_.mov(rax, StepEncoder::cursor(stream, offsetof(Cursor, row_stride)));
      x_.add(StepEncoder::cursor(stream), rax);
    }
  }

  // A scout, with its own cursors in the frame, keeps a few rows ahead and prefetches the runs that they gather.
  // Each row begins at `row`.
  void emit_scout(Label& row, Steps each_row, int own_cursors) {
    const Xbyak::Address unscouted = StepEncoder::rows_unscouted();
    Label done;
    x_.mov(unscouted, rax);
    for (int offset = 0; offset < cursor_bytes(); offset += 8) {
      x_.mov(rax, ptr[cursors + offset]);
      x_.mov(ptr[rsp + own_cursors + offset], rax);
    }
    x_.L(row);
    x_.cmp(unscouted, 0);
    x_.je(done, far);
    x_.lea(cursors, ptr[rsp + own_cursors]);
    steps_.emit(each_row, Mode::whole);
    steps_.emit_run_prefetches();
    emit_next_row();
    x_.mov(cursors, ptr[tile + offsetof(Tile, cursors)]);
    x_.dec(unscouted);
    x_.mov(rax, StepEncoder::rows_left());
    x_.sub(rax, unscouted);
    x_.cmp(rax, scouted_rows);
    x_.jb(row, far);
    x_.L(done);
  }

  // The partial block ends a row, and also begins one whose stores need alignment.
  void emit_columns(Steps unrolled, Steps single, Steps partial) {
    Label top;
    Label few;
    Label done;
    x_.xor_(column, column);
    emit_alignment(top, few);
    x_.L(top);
    emit_loop(unrolled, code_.unroll * code_.lanes);
    if (!single.empty()) emit_loop(single, code_.lanes);
    x_.mov(rcx, columns);
    x_.sub(rcx, column);
    x_.jz(done, far);
    x_.mov(eax, code_.lanes);
    x_.cmp(rcx, rax);
    x_.cmova(ecx, eax);
    x_.L(few);
    x_.mov(StepEncoder::partial_count(), rcx);
    steps_.emit(partial, Mode::partial);
    x_.add(column, StepEncoder::partial_count());
    x_.cmp(column, columns);
    x_.jb(top, far);
    x_.L(done);
  }

  // A long row starts with the few columns that align its first output, which are left in rcx. It can stream if
  // they align every output. A row that folds must keep each column in its lane.
  void emit_alignment(const Label& top, const Label& few) {
    std::vector<std::int32_t> outputs;
    for (const Instruction& instruction : code_.unrolled) {
      if (is_streamable(instruction) && instruction.offset == 0) outputs.push_back(instruction.stream);
    }
    if (outputs.empty()) return;
    Label aligns;
    Label chosen;
    x_.xor_(streaming, streaming);
    if (!code_.row_end.empty()) return;
    x_.cmp(columns, shortest_streamed_row);
    x_.jb(top, far);
    x_.mov(rdx, ptr[tile + offsetof(Tile, traffic) + offsetof(Traffic, streaming)]);
    x_.test(rdx, rdx);
    x_.jnz(aligns);
    x_.cmp(columns, shortest_aligned_row);
    x_.jb(top, far);
    x_.L(aligns);
    x_.mov(rcx, StepEncoder::cursor(outputs[0]));
    x_.neg(rcx);
    x_.and_(ecx, target_.vector_bytes - 1);
    x_.shr(ecx, std::countr_zero(static_cast<unsigned>(code_.element_bytes[outputs[0]])));
    for (const std::int32_t stream : outputs) {
      x_.mov(rax, StepEncoder::cursor(stream));
      x_.lea(rax, ptr[steps_.indexed(rax, rcx, code_.element_bytes[stream])]);
      x_.test(al, target_.vector_bytes - 1);
      x_.jnz(chosen, far);
    }
    x_.mov(streaming, rdx);
    x_.L(chosen);
    x_.test(ecx, ecx);
    x_.jnz(few, far);
  }

  bool is_streamable(const Instruction& instruction) const {
    return instruction.form == Instruction::Form::store && instruction.bytes == target_.vector_bytes;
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
    const auto is_spaced = [](const Walk& walk) { return walk.spacing != 0; };
    const int margin = std::ranges::any_of(code_.walks, is_spaced) ? columns_read_beyond : 0;
    const auto fits = [&] {
      x_.lea(rax, ptr[column + width + margin]);
      x_.cmp(rax, columns);
    };
    const auto finish = [&](Mode mode) {
      steps_.emit(stores, mode);
      x_.add(column, width);
      fits();
      x_.jbe(loop, far);
    };
    fits();
    x_.ja(done, far);
    x_.align(16);
    x_.L(loop);
    steps_.emit_prefetches(width);
    steps_.emit(steps.first(steps.size() - stores.size()), Mode::whole);
    if (!stores.empty()) {
      x_.test(streaming, streaming);
      x_.jnz(streams, far);
    }
    finish(Mode::whole);
    if (!stores.empty()) {
      x_.jmp(done, far);
      x_.L(streams);
      finish(Mode::streaming);
    }
    x_.L(done);
  }

  Assembler& x_;
  const MachineCode& code_;
  const Target& target_;
  StepEncoder steps_;
};

Assembly assemble(const MachineCode& code, const Target& target) {
  std::int32_t slots = code.frame_homes;
  const auto allocate = [&](const Block& block) { return allocate_registers(block, code, target, slots); };
  const std::array blocks{allocate(code.once),   allocate(code.each_row), allocate(code.unrolled),
                          allocate(code.single), allocate(code.partial),  allocate(code.row_end)};
  std::size_t most_bytes = code.constants.size() + 1024 + 512 * (code.walks.size() + code.runs.size());
  for (const Allocated& step : blocks[1]) most_bytes += StepEncoder::most_bytes(step);  // scouting repeats these
  for (const auto& block : blocks) {
    for (const Allocated& step : block) most_bytes += StepEncoder::most_bytes(step);
  }
  Assembly assembly{std::vector<std::uint8_t>(most_bytes), std::ssize(code.constants)};
  Assembler assembler(assembly.bytes);
  assembler.db(code.constants.data(), code.constants.size());
  LoopEncoder(assembler, code, target)
      .emit_function(slots, blocks[0], blocks[1], blocks[2], blocks[3], blocks[4], blocks[5]);
  assembly.bytes.resize(assembler.getSize());
  return assembly;
}

}  // namespace

const Target* target_for(Isa isa) {
  static constexpr Target avx2{Isa::avx2, 32, 16, 0, 4, true, legalize_avx2, make_avx2_writer, assemble};
  static constexpr Target avx512{Isa::avx512, 64, 32, 7, 8, true, legalize_avx512, make_avx512_writer, assemble};
  return isa == Isa::avx512 ? &avx512 : isa == Isa::avx2 ? &avx2 : nullptr;
}

}  // namespace fusible::detail::cpu::jit
