// The loops of a Program. The code is `void (const Tile*)` in the AAPCS64 convention. It leaves a tile's `traffic`
// to the hardware.
#include <algorithm>

#include "backend/cpu/arm/steps.h"
#include "backend/cpu/arm/target.h"
#include "backend/cpu/jit/residents.h"

namespace fusible::detail::cpu::jit {
namespace {

using a64::Label;
using a64::MemOperand;
using a64::sp;
using a64::x13;
using a64::x14;

constexpr int columns_read_beyond = 2;  // by the load of a stream with a spacing

// A block with its registers.
struct Steps : Immovable {
  Steps(Block instructions, const MachineCode& code, const Target& target, std::int32_t& slots,
        bool repeats = false)
      : block(std::move(instructions)),
        residents(choose_residents(block, code, target, repeats)),
        list(allocate_registers(block, code, target, slots, residents)) {}

  Block block;
  Residents residents;
  std::vector<Allocated> list;  // it points into the block
};

struct Blocks {
  Blocks(const MachineCode& code, const Target& target)
      : slots(code.frame_homes),
        once(code.once, code, target, slots),
        each_row(code.each_row, code, target, slots),
        unrolled(pruned(code.unrolled, code), code, target, slots, true),
        single(pruned(code.single, code), code, target, slots),
        partial(pruned(code.partial, code), code, target, slots),
        row_end(code.row_end, code, target, slots) {}

  std::size_t most_bytes() const {
    std::size_t bytes = 0;
    for (const Steps* steps : {&once, &each_row, &unrolled, &single, &partial, &row_end}) {
      for (const Allocated& step : steps->residents.loads) bytes += StepEncoder::most_bytes(step);
      for (const Allocated& step : steps->list) bytes += StepEncoder::most_bytes(step);
    }
    return bytes;
  }

  std::int32_t slots;
  Steps once;
  Steps each_row;
  Steps unrolled;
  Steps single;
  Steps partial;
  Steps row_end;
};

class LoopEncoder {
 public:
  LoopEncoder(Assembler& assembler, const MachineCode& code, const Target& target)
      : x_(assembler), code_(code), steps_(assembler, code, target) {}

  // The constants end where the code begins.
  void emit_function(const Blocks& blocks) {
    Label entry;
    x_.Bind(&entry);
    x_.Adr(x13, &entry);
    x_.Stp(a64::x29, a64::x30, MemOperand(sp, -saved_bytes, a64::PreIndex));
    x_.Mov(a64::x29, sp);
    move_saved(true);
    x_.Sub(sp, sp, steps_.slot(blocks.slots));
    x_.Sub(constants, x13, std::ssize(code_.constants));
    x_.Mov(tile, a64::x0);
    x_.Ldr(cursors, MemOperand(tile, offsetof(Tile, cursors)));
    x_.Ldr(columns, MemOperand(tile, offsetof(Tile, columns)));
    x_.Ldr(rows_left, MemOperand(tile, offsetof(Tile, rows)));
    steps_.emit(blocks.once.list, Mode::whole);

    Label row;
    x_.Bind(&row);
    steps_.emit(blocks.each_row.list, Mode::whole);
    steps_.start_row();
    emit_loop(blocks.unrolled, code_.unroll * code_.lanes);
    if (!blocks.single.list.empty()) emit_loop(blocks.single, code_.lanes);
    emit_last_columns(blocks.partial);
    steps_.emit(blocks.row_end.list, Mode::whole);
    emit_next_row();
    x_.Subs(rows_left, rows_left, 1);
    x_.B(a64::ne, &row);

    x_.Mov(sp, a64::x29);
    move_saved(false);
    x_.Ldp(a64::x29, a64::x30, MemOperand(sp, saved_bytes, a64::PostIndex));
    x_.Ret();
    x_.FinalizeCode();
  }

 private:
  static constexpr int saved_bytes = 16 + 8 * 16;

  // The caller keeps values in x19 to x26, and in the low halves of v8 to v15.
  void move_saved(bool stores) {
    const auto move = [&](const a64::CPURegister& first, const a64::CPURegister& second, int offset) {
      stores ? x_.Stp(first, second, MemOperand(sp, offset)) : x_.Ldp(first, second, MemOperand(sp, offset));
    };
    for (int i = 0; i < 8; i += 2) {
      move(a64::XRegister(19 + i), a64::XRegister(20 + i), 16 + 8 * i);
      move(a64::DRegister(8 + i), a64::DRegister(9 + i), 80 + 8 * i);
    }
  }

  void emit_loop(const Steps& steps, int width) {
    const auto is_spaced = [](const Walk& walk) { return walk.spacing != 0; };
    const int margin = std::ranges::any_of(code_.walks, is_spaced) ? columns_read_beyond : 0;
    Label loop;
    Label done;
    x_.Sub(last_start, columns, width + margin);
    x_.Cmp(column, last_start);
    x_.B(a64::gt, &done);
    steps_.emit(steps.residents.loads, Mode::whole);
    x_.Bind(&loop);
    steps_.emit(steps.list, Mode::whole);
    steps_.advance(width);
    x_.Cmp(column, last_start);
    x_.B(a64::le, &loop);
    x_.Bind(&done);
  }

  void emit_last_columns(const Steps& partial) {
    Label loop;
    Label done;
    x_.Subs(partial_count, columns, column);
    x_.B(a64::le, &done);
    x_.Bind(&loop);
    x_.Mov(x13, code_.lanes);
    x_.Cmp(partial_count, x13);
    x_.Csel(partial_count, partial_count, x13, a64::lt);
    steps_.emit(partial.list, Mode::partial);
    steps_.advance(code_.lanes);
    x_.Subs(partial_count, columns, column);
    x_.B(a64::gt, &loop);
    x_.Bind(&done);
  }

  void emit_next_row() {
    static_assert(offsetof(Cursor, row_stride) == offsetof(Cursor, address) + 8);
    for (std::size_t stream = 0; stream < code_.walks.size(); ++stream) {
      if (std::ranges::count(code_.runs, static_cast<std::int32_t>(stream), &Run::table) > 0) continue;
      x_.Ldp(x13, x14, StepEncoder::cursor(stream));
      x_.Add(x13, x13, x14);
      x_.Str(x13, StepEncoder::cursor(stream));
    }
  }

  Assembler& x_;
  const MachineCode& code_;
  StepEncoder steps_;
};

Assembly assemble(const MachineCode& code, const Target& target) {
  const Blocks blocks(code, target);
  Assembly assembly{code.constants, std::ssize(code.constants)};
  assembly.bytes.resize(code.constants.size() + 2048 + 64 * code.walks.size() + blocks.most_bytes());
  Assembler assembler(std::span(assembly.bytes).subspan(code.constants.size()));
  LoopEncoder(assembler, code, target).emit_function(blocks);
  assembly.bytes.resize(code.constants.size() + assembler.GetSizeOfCodeGenerated());
  return assembly;
}

}  // namespace

const Target* target_for(Isa isa) {
  static constexpr Target neon{Isa::neon, 16, 32, 0, 4, false, legalize_neon, make_neon_writer, assemble};
  return isa == Isa::neon ? &neon : nullptr;
}

}  // namespace fusible::detail::cpu::jit
