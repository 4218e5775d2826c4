// Instruction selection. A boolean is a mask of all ones or all zeros, as wide as the values that were compared.
#include <algorithm>
#include <cstring>
#include <map>

#include "backend/cpu/x86/avx2.h"
#include "backend/cpu/x86/machine.h"

namespace fusible::detail::cpu::x86 {
namespace {

using Form = Instruction::Form;

enum class Variation : std::uint8_t { none, by_row, by_column };

// The registers of one vector of a value. If every lane is the same, one register serves as both halves.
struct Parts {
  std::array<Vreg, 2> regs{no_vreg, no_vreg};
  bool wide = false;
};

// Enough independent work to hide the latency of a long chain, without a loop too large to decode quickly.
int choose_unroll(const Body& body, const std::vector<Variation>& variation) {
  int narrow = 0;
  int wide = 0;
  for (std::size_t id = 0; id < body.instrs.size(); ++id) {
    if (variation[id] == Variation::by_column) (is_wide(body.instrs[id].type) ? wide : narrow) += 1;
  }
  return std::clamp(720 / (narrow + 2 * wide + 1), 1, wide > narrow / 2 ? 2 : 4);
}

class Selector {
 public:
  Selector(const Body& body, const std::vector<bool>& repeated, const Target& target)
      : body_(body), target_(target), routine_of_(body.instrs.size()) {
    code_.repeated = repeated;
    for (const DType format : body.streams) code_.element_bytes.push_back(static_cast<int>(itemsize(format)));
    for (const Instr& instr : body.instrs) {
      Variation variation = Variation::none;
      if (instr.prim == Prim::load)
        variation = repeated[instr.immediate] ? Variation::by_row : Variation::by_column;
      for (const ValueId arg : instr.args) {
        if (arg != no_value) variation = std::max(variation, variation_[arg]);
      }
      if (instr.prim == Prim::call) {
        routine_of_[variation_.size()] = static_cast<std::int32_t>(code_.routines.size());
        code_.routines.push_back(find_routine(body, instr, target.isa));
      }
      variation_.push_back(variation);
    }
    code_.unroll = choose_unroll(body, variation_);
    values_.resize(body.instrs.size() * code_.unroll);
  }

  MachineCode run() {
    select_block(code_.once, Variation::none, 1);
    select_block(code_.each_row, Variation::by_row, 1);
    select_block(code_.unrolled, Variation::by_column, code_.unroll);
    // Masks cost a long body next to nothing, so it leaves all its last columns to the partial block.
    constexpr std::size_t long_body = 100;
    if (code_.unroll > 1 && body_.instrs.size() < long_body) select_block(code_.single, Variation::by_column, 1);
    select_block(code_.partial, Variation::by_column, 1);
    return std::move(code_);
  }

 private:
  // The copies of an unrolled block are interleaved, so that neighbouring instructions are independent.
  void select_block(Block& block, Variation variation, int copies) {
    block_ = &block;
    block.reserve(2 * body_.instrs.size() * (variation == Variation::by_column ? copies : 0));
    copies_ = copies;
    hoisting_ = variation != Variation::by_column;
    for (ValueId id = 0; id < std::ssize(body_.instrs); ++id) {
      const Instr& instr = body_.instrs[id];
      if (variation_[id] != variation || instr.prim == Prim::second) continue;
      if (instr.prim == Prim::call) {
        select_call(id);
        continue;
      }
      for (copy_ = 0; copy_ < copies; ++copy_) define(id, select(instr));
    }
    if (hoisting_) return;
    for (const Store& store : body_.stores) {
      for (copy_ = 0; copy_ < copies; ++copy_) select_store(store);
    }
  }

  const Parts& value(ValueId id) const {
    return values_[id * code_.unroll + (variation_[id] == Variation::by_column ? copy_ : 0)];
  }

  void define(ValueId id, Parts parts) {
    if (hoisting_) {
      parts.regs[1] = parts.regs[0];
      Home& home = code_.homes[parts.regs[0]];
      if (home.kind == Home::Kind::none) home = {Home::Kind::frame, code_.frame_homes++};
    }
    values_[id * code_.unroll + copy_] = parts;
  }

  Vreg add(Instruction instruction) {
    instruction.result = static_cast<Vreg>(code_.homes.size());
    code_.homes.emplace_back();
    block_->push_back(instruction);
    return instruction.result;
  }

  Vreg compute(Encoder encode, Vreg a, Vreg b = no_vreg, Vreg c = no_vreg, std::int32_t immediate = 0) {
    return add({.sources = {a, b, c}, .encode = encode, .immediate = immediate});
  }

  Vreg compute(const Opcode& opcode, Vreg a, Vreg b, Vreg c = no_vreg) {
    const bool a_is_in_memory = code_.homes[a].kind != Home::Kind::none;
    if (opcode.reversed || (opcode.commutes && a_is_in_memory)) std::swap(a, b);
    return compute(opcode.encode, a, b, c, opcode.immediate);
  }

  // A constant vector whose 32-bit word i is `word(i)`.
  template <class Word>
  Vreg pattern(Word word) {
    std::vector<std::uint32_t> words(target_.lanes());
    for (std::size_t i = 0; i < words.size(); ++i) words[i] = static_cast<std::uint32_t>(word(i));
    const auto [entry, is_new] = patterns_.try_emplace(words, static_cast<Vreg>(code_.homes.size()));
    if (is_new) {
      code_.homes.push_back({Home::Kind::constant, static_cast<std::int32_t>(patterns_.size() - 1)});
      const auto* bytes = reinterpret_cast<const std::uint8_t*>(words.data());
      code_.constants.insert(code_.constants.end(), bytes, bytes + target_.vector_bytes);
    }
    return entry->second;
  }

  Vreg constant(std::uint64_t bits, bool wide = false) {
    return pattern([&](std::size_t i) { return wide && i % 2 == 1 ? bits >> 32 : bits; });
  }

  template <class Make>
  Parts each_part(bool wide, Make make) {
    const Vreg first = make(0);
    return {{first, wide && !hoisting_ ? make(1) : first}, wide};
  }

  Parts widen(const Parts& x, Encoder encode) {
    return each_part(
        true, [&](int part) { return compute(encode, part == 0 ? x.regs[0] : compute(high_half, x.regs[0])); });
  }

  Parts low_words(const Parts& x) {
    const Vreg words = compute(pick_quads, compute(even_words, x.regs[0], x.regs[1]), no_vreg, no_vreg, 0xd8);
    return {{words, words}, false};
  }

  // A mask that is the same in every lane is right at either width.
  Parts mask(ValueId id, bool wide) {
    const Parts& parts = value(id);
    if (parts.wide == wide || variation_[id] != Variation::by_column) return {parts.regs, wide};
    return wide ? widen(parts, widening(Type::i32, Type::i64)) : low_words(parts);
  }

  bool is_constant(ValueId id, std::uint64_t bits) const {
    return body_.instrs[id].prim == Prim::constant && body_.instrs[id].immediate == bits;
  }

  Parts select(const Instr& instr) {
    const bool wide = is_wide(instr.type);
    switch (instr.prim) {
      case Prim::constant: {
        const Vreg reg = constant(instr.type == Type::boolean ? -instr.immediate : instr.immediate, wide);
        return {{reg, reg}, wide};
      }
      case Prim::parameter: {
        const DType format = instr.type == Type::boolean ? DType::boolean : wide ? DType::uint64 : DType::uint32;
        return select_load(Form::parameter, static_cast<std::int32_t>(instr.immediate), format);
      }
      case Prim::load:
        return select_load(hoisting_ ? Form::repeat : Form::load, static_cast<std::int32_t>(instr.immediate),
                           body_.streams[instr.immediate]);
      case Prim::bitcast: return value(instr.args[0]);
      case Prim::convert: return select_convert(value(instr.args[0]), body_.instrs[instr.args[0]].type, instr.type);
      case Prim::select: return select_choice(instr);
      case Prim::round_half:
        return each_part(false, [&](int) {
          return compute(unpacking(DType::float16), compute(pack_half, value(instr.args[0]).regs[0]));
        });
      default: return select_arithmetic(instr);
    }
  }

  // The width of the first of these masks that varies, since changing the others' may be free.
  bool mask_width(std::span<const ValueId> ids) const {
    for (const ValueId id : ids) {
      if (id != no_value && variation_[id] == Variation::by_column) return value(id).wide;
    }
    return false;
  }

  Parts select_arithmetic(const Instr& instr) {
    const Type type = body_.instrs[instr.args[0]].type;
    const bool wide = type == Type::boolean ? mask_width(instr.args) : is_wide(type);
    std::array<Parts, 3> x;
    for (std::size_t i = 0; i < x.size() && instr.args[i] != no_value; ++i) x[i] = mask(instr.args[i], wide);
    if ((instr.prim == Prim::shl || instr.prim == Prim::shr) &&
        body_.instrs[instr.args[1]].prim == Prim::constant) {
      const auto count = static_cast<std::int32_t>(body_.instrs[instr.args[1]].immediate);
      return each_part(wide, [&](int part) {
        return compute(shift_by_immediate(instr.prim, type), x[0].regs[part], no_vreg, no_vreg, count);
      });
    }
    const Opcode opcode = opcode_for(instr.prim, type);
    return each_part(wide,
                     [&](int part) { return compute(opcode, x[0].regs[part], x[1].regs[part], x[2].regs[part]); });
  }

  Parts select_choice(const Instr& instr) {
    const bool wide = instr.type == Type::boolean ? mask_width(instr.args) : is_wide(instr.type);
    const Parts condition = mask(instr.args[0], wide);
    const Parts yes = mask(instr.args[1], wide);
    const Parts no = mask(instr.args[2], wide);
    const bool else_zero = is_constant(instr.args[2], 0);
    if (else_zero && is_constant(instr.args[1], ~std::uint64_t{0} >> (wide ? 0 : 32))) return condition;
    return each_part(wide, [&](int part) {
      if (else_zero) return compute(opcode_for(Prim::bit_and, Type::u32), condition.regs[part], yes.regs[part]);
      if (is_constant(instr.args[1], 0)) return compute(and_not, condition.regs[part], no.regs[part]);
      return compute(blend, no.regs[part], yes.regs[part], condition.regs[part]);
    });
  }

  Parts select_convert(const Parts& x, Type from, Type to) {
    if (is_wide(to)) return widen(x, widening(from, to));
    if (is_wide(from) && is_integer(from)) return low_words(x);
    return each_part(false, [&](int) {
      if (!is_wide(from)) return compute(same_width_conversion(to), x.regs[0]);
      const Vreg first = compute(narrowing(to), x.regs[0]);
      return compute(join_halves, first, no_vreg, compute(narrowing(to), x.regs[1]));
    });
  }

  // One part of the current copy, on its way to or from a stream.
  Instruction transfer(Form form, std::int32_t stream, int size, int part) {
    Instruction move{.form = form, .stream = stream, .bytes = size};
    if (hoisting_) return move;
    move.bytes = std::min(size * target_.lanes(), target_.vector_bytes);
    move.offset = copy_ * size * target_.lanes() + part * target_.vector_bytes;
    if (block_ == &code_.partial && size >= 4) move.sources[2] = existing_lanes(size, part);
    return move;
  }

  Vreg existing_lanes(int size, int part) {
    Vreg& lanes = existing_lanes_[size == 4 ? 0 : 1 + part];
    if (lanes == no_vreg) {
      const Vreg columns = pattern(
          [&](std::size_t i) { return (i + static_cast<std::size_t>(part * target_.lanes())) / (size / 4); });
      lanes = compute(opcode_for(Prim::lt, Type::i32), columns, add({.form = Form::count}));
    }
    return lanes;
  }

  Parts select_load(Form form, std::int32_t stream, DType format) {
    const auto size = static_cast<int>(itemsize(format));
    return each_part(size == 8, [&](int part) {
      const Vreg packed = add(transfer(form, stream, size, part));
      const Vreg lanes = size < 4 ? compute(unpacking(format), packed) : packed;
      return format == DType::boolean ? compute(opcode_for(Prim::lt, Type::i32), constant(0), lanes) : lanes;
    });
  }

  Vreg pack(Vreg lanes, DType format) {
    if (format == DType::float16) return compute(pack_half, lanes);
    if (format == DType::boolean) lanes = compute(opcode_for(Prim::bit_and, Type::u32), lanes, constant(1));
    if (itemsize(format) == 2) {
      const Vreg pairs = compute(shuffle_bytes, lanes, constant(0x0d0c090805040100, true));
      return compute(pick_quads, pairs, no_vreg, no_vreg, 0x08);
    }
    const Vreg quads = compute(shuffle_bytes, lanes, constant(0x0c080400));
    return compute(pick_words, constant(0x0000000400000000, true), quads);
  }

  void select_store(const Store& store) {
    const DType format = body_.streams[store.stream];
    const auto size = static_cast<int>(itemsize(format));
    const Parts parts = mask(store.value, size == 8);
    for (int part = 0; part < (size == 8 ? 2 : 1); ++part) {
      const Vreg packed = size < 4 ? pack(parts.regs[0], format) : parts.regs[part];
      Instruction move = transfer(Form::store, store.stream, size, part);
      move.sources[0] = packed;
      block_->push_back(move);
    }
  }

  // Every copy goes into one call, which spreads the cost of saving the registers.
  void select_call(ValueId id) {
    const Instr& instr = body_.instrs[id];
    const bool wide = is_wide(instr.type);
    const int parts = wide ? 2 : 1;
    const auto offset = [&](int argument, int part) {
      return ((argument * copies_ + copy_) * parts + part) * target_.vector_bytes;
    };
    for (int argument = 0; argument < 4 && instr.args[argument] != no_value; ++argument) {
      for (copy_ = 0; copy_ < copies_; ++copy_) {
        for (int part = 0; part < parts; ++part) {
          const Vreg source = value(instr.args[argument]).regs[part];
          block_->push_back(
              {.form = Form::put, .sources = {source, no_vreg, no_vreg}, .offset = offset(argument, part)});
        }
      }
    }
    block_->push_back({.form = Form::call, .stream = routine_of_[id], .offset = copies_ * target_.lanes()});
    const auto fetch = [&](ValueId result, int index) {
      for (copy_ = 0; copy_ < copies_; ++copy_) {
        define(result,
               each_part(wide, [&](int part) { return add({.form = Form::get, .offset = offset(index, part)}); }));
      }
    };
    fetch(id, 0);
    const auto second = std::find_if(body_.instrs.begin() + id, body_.instrs.end(), [&](const Instr& other) {
      return other.prim == Prim::second && other.args[0] == id;
    });
    if (second != body_.instrs.end()) fetch(static_cast<ValueId>(second - body_.instrs.begin()), 1);
  }

  const Body& body_;
  const Target& target_;
  MachineCode code_;
  std::vector<Variation> variation_;
  std::vector<std::int32_t> routine_of_;
  std::vector<Parts> values_;  // for each value, each copy
  std::map<std::vector<std::uint32_t>, Vreg> patterns_;
  std::array<Vreg, 3> existing_lanes_{no_vreg, no_vreg, no_vreg};
  Block* block_ = nullptr;
  bool hoisting_ = false;
  int copies_ = 1;
  int copy_ = 0;
};

}  // namespace

MachineCode select_instructions(const Body& body, const std::vector<bool>& repeated, const Target& target) {
  return Selector(body, repeated, target).run();
}

}  // namespace fusible::detail::cpu::x86
