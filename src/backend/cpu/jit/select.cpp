// Instruction selection: which block computes each value, and the instructions that do.
#include <algorithm>
#include <numeric>

#include "backend/cpu/jit/folds.h"

namespace fusible::detail::cpu::jit {
namespace {

using Form = Instruction::Form;

enum class Variation : std::uint8_t { none, by_row, by_column };

// A loop takes `rounds` of `copies` vectors each.
struct Unroll {
  int copies;
  int rounds;
};

// Enough independent work to hide the latency of a long chain, without a loop too large to decode quickly. If a
// fold has more groups than that, further rounds complete their turn, which saves moving them.
Unroll choose_unroll(const Body& body, const std::vector<Variation>& variation, bool folds, const Target& target) {
  int narrow = 0;
  int wide = 0;
  for (std::size_t id = 0; id < body.instrs.size(); ++id) {
    if (variation[id] == Variation::by_column) (is_wide(body.instrs[id].type) ? wide : narrow) += 1;
  }
  const int length = narrow + 2 * wide + 1;
  const bool is_roomy = target.chains > 4 && length > 16;
  const int chains = is_roomy ? target.chains : 4;
  const int copies = std::clamp((is_roomy ? 2048 : 720) / length, 1, wide > narrow / 2 ? chains / 2 : chains);
  const int groups = static_cast<int>(reduction_lanes) / target.lanes();
  const bool completes = folds && groups > target.chains && groups % copies == 0 && groups * length <= 1024;
  return {copies, completes ? groups / copies : 1};
}

// The body's order, except that a value waits for its first use if its operands are alive until then anyway. A long
// recurrence would otherwise compute the small terms of all its steps first, and spill them.
std::vector<ValueId> choose_order(const Body& body, const std::vector<Variation>& variation) {
  constexpr ValueId shortest_wait = 8;
  const auto size = static_cast<ValueId>(body.instrs.size());
  std::vector<ValueId> first_use(size, size);
  std::vector<ValueId> last_use(size);
  for (ValueId id = 0; id < size; ++id) {
    for (const ValueId arg : body.instrs[id].args) {
      if (arg != no_value) std::tie(first_use[arg], last_use[arg]) = std::pair(std::min(first_use[arg], id), id);
    }
  }
  std::vector<ValueId> place(size);
  for (ValueId id = 0; id < size; ++id) {
    const Instr& instr = body.instrs[id];
    const auto lasts = [&](ValueId arg) {
      return arg == no_value || variation[arg] != Variation::by_column ||
             (place[arg] == arg && last_use[arg] >= first_use[id]);
    };
    const bool waits = variation[id] == Variation::by_column && instr.prim > Prim::gather &&
                       instr.prim < Prim::call && first_use[id] - id >= shortest_wait &&
                       std::ranges::all_of(instr.args, lasts);
    place[id] = waits ? first_use[id] : id;
  }
  std::vector<ValueId> order(size);
  std::iota(order.begin(), order.end(), 0);
  std::ranges::sort(order, {}, [&](ValueId id) { return std::pair(place[id], id); });
  return order;
}

MachineCode empty_code(const Target& target, int lane_bytes) {
  MachineCode code;
  code.lane_bytes = lane_bytes;
  code.lanes = target.vector_bytes / lane_bytes;
  return code;
}

class Selector {
 public:
  Selector(const Body& body, const std::vector<Walk>& walks, const Target& target, int lane_bytes)
      : body_(body),
        target_(target),
        code_(empty_code(target, lane_bytes)),
        out_(target.make_writer(code_, target)),
        routine_of_(body.instrs.size()),
        ramps_(walks.size(), no_vreg) {
    code_.walks = walks;
    for (std::size_t stream = 0; stream < walks.size(); ++stream) {
      const int size = static_cast<int>(itemsize(body.streams[stream])) * (walks[stream].part != 0 ? 2 : 1);
      code_.element_bytes.push_back(walks[stream].spacing != 0 ? walks[stream].spacing : size);
    }
    for (const Instr& instr : body.instrs) {
      Variation variation = Variation::none;
      if (instr.prim == Prim::load)
        variation = walks[instr.immediate].repeated ? Variation::by_row : Variation::by_column;
      for (const ValueId arg : instr.args) {
        if (arg != no_value) variation = std::max(variation, variation_[arg]);
      }
      if (instr.prim == Prim::call) {
        routine_of_[variation_.size()] = static_cast<std::int32_t>(code_.routines.size());
        code_.routines.push_back(find_routine(body, instr, target.isa));
      }
      variation_.push_back(variation);
    }
    find_needed();
    order_ = choose_order(body, variation_);
    unroll_ = choose_unroll(body, variation_, std::ranges::any_of(walks, &Walk::folds), target);
    code_.unroll = unroll_.copies * unroll_.rounds;
    values_.resize(body.instrs.size() * code_.unroll);
    folds_.emplace(body, code_, target, *out_);
  }

  MachineCode run() {
    select_block(code_.once, Variation::none, 1);
    for (std::int32_t stream = 0; stream < std::ssize(ramps_); ++stream) {
      if (code_.walks[stream].position && !code_.walks[stream].repeated) ramps_[stream] = keep(select_ramp(stream));
    }
    select_block(code_.each_row, Variation::by_row, 1);
    folds_->start_row();
    for (int round = 0; round < unroll_.rounds; ++round)
      select_block(code_.unrolled, Variation::by_column, unroll_.copies, round * unroll_.copies);
    // Masks cost a long body next to nothing, so it leaves all its last columns to the partial block.
    constexpr std::size_t long_body = 100;
    if (code_.unroll > 1 && body_.instrs.size() < long_body) select_block(code_.single, Variation::by_column, 1);
    select_block(code_.partial, Variation::by_column, 1);
    out_->start(code_.row_end);
    folds_->end_row();
    return std::move(code_);
  }

 private:
  // If a gather's index is a value that is the same along a row plus positions that count up, those two.
  std::optional<std::pair<ValueId, ValueId>> run_terms(const Instr& instr) const {
    if (instr.prim != Prim::gather || body_.instrs[instr.args[0]].prim != Prim::add) return std::nullopt;
    const auto& terms = body_.instrs[instr.args[0]].args;
    for (const auto& [start, counter] : {std::pair(terms[0], terms[1]), std::pair(terms[1], terms[0])}) {
      const Instr& load = body_.instrs[counter];
      if (variation_[start] != Variation::by_column && load.prim == Prim::load &&
          code_.walks[load.immediate].counts)
        return std::pair(start, counter);
    }
    return std::nullopt;
  }

  // Such a gather has no use for the index itself.
  void find_needed() {
    needed_.resize(body_.instrs.size());
    for (const Store& store : body_.stores) needed_[store.value] = true;
    for (std::size_t id = needed_.size(); id-- > 0;) {
      if (!needed_[id]) continue;
      if (const auto terms = run_terms(body_.instrs[id])) {
        needed_[terms->first] = true;
        continue;
      }
      for (const ValueId arg : body_.instrs[id].args) {
        if (arg != no_value) needed_[arg] = true;
      }
    }
  }

  // The copies of an unrolled block are interleaved, so that neighbouring instructions are independent.
  void select_block(Block& block, Variation variation, int copies, int earlier = 0) {
    out_->start(block);
    block.reserve(2 * body_.instrs.size() * (variation == Variation::by_column ? copies : 0));
    copies_ = copies;
    earlier_ = earlier;
    for (const ValueId id : order_) {
      const Instr& instr = body_.instrs[id];
      if (variation_[id] != variation || instr.prim == Prim::second || !needed_[id]) continue;
      if (instr.prim == Prim::call) {
        select_call(id);
        continue;
      }
      for (copy_ = 0; copy_ < copies; ++copy_) define(id, select(instr));
    }
    if (out_->hoisting()) return;
    for (const Store& store : body_.stores) {
      if (!code_.walks[store.stream].folds) continue;
      std::vector<Parts> terms;
      for (copy_ = 0; copy_ < copies; ++copy_) terms.push_back(value(store.value));
      folds_->add(store.stream, terms, earlier, &block == &code_.unrolled ? code_.unroll : 1);
    }
    for (const Store& store : body_.stores) {
      for (copy_ = 0; copy_ < copies && !code_.walks[store.stream].folds; ++copy_) select_store(store);
    }
  }

  // Which of the block's vectors the current copy is.
  int place() const { return earlier_ + copy_; }

  const Parts& value(ValueId id) const {
    return values_[id * code_.unroll + (variation_[id] == Variation::by_column ? copy_ : 0)];
  }

  // Saves a hoisted value for the blocks that follow.
  Vreg keep(Vreg reg) {
    Home& home = code_.homes[reg];
    if (home.kind == Home::Kind::none) home = {Home::Kind::frame, code_.frame_homes++};
    return reg;
  }

  void define(ValueId id, Parts parts) {
    if (out_->hoisting()) {
      if (body_.instrs[id].type == Type::boolean && parts.wide) parts = out_->resize_mask(parts);
      parts.regs[1] = keep(parts.regs[0]);
    }
    values_[id * code_.unroll + copy_] = parts;
  }

  // A value, at this width if it is a mask. A hoisted mask has a lane for every column, and suits either.
  Parts operand(ValueId id, bool wide) {
    const Parts& parts = value(id);
    if (parts.wide == wide || variation_[id] != Variation::by_column) return {parts.regs, wide};
    return out_->resize_mask(parts);
  }

  std::optional<std::uint64_t> constant_bits(ValueId id) const {
    const Instr& instr = body_.instrs[id];
    return instr.prim == Prim::constant ? std::optional(instr.immediate) : std::nullopt;
  }

  Parts select(const Instr& instr) {
    const bool wide = is_wide(instr.type);
    const auto number = static_cast<std::int32_t>(instr.immediate);
    switch (instr.prim) {
      case Prim::constant: {
        const Vreg reg =
            instr.type == Type::boolean ? out_->constant_mask(number != 0) : out_->constant(instr.immediate, wide);
        return {{reg, reg}, wide};
      }
      case Prim::parameter: {
        constexpr std::array formats{DType::uint8, DType::uint16, DType::uint32, DType::uint64};
        const DType format = formats[std::countr_zero(wide ? 8U : static_cast<unsigned>(code_.lane_bytes))];
        return select_load(Form::parameter, number, instr.type == Type::boolean ? DType::boolean : format);
      }
      case Prim::load:
        if (code_.walks[number].position) return select_position(number, instr.type);
        if (code_.walks[number].part != 0) return select_part(number);
        if (code_.walks[number].spacing != 0) return select_spaced(number);
        return select_load(out_->hoisting() ? Form::repeat : Form::load, number, body_.streams[number]);
      case Prim::gather:
        if (const auto terms = run_terms(instr)) return select_run(number, terms->first, terms->second);
        return select_gather(number, value(instr.args[0]));
      case Prim::bitcast: return value(instr.args[0]);
      case Prim::convert: return out_->convert(value(instr.args[0]), body_.instrs[instr.args[0]].type, instr.type);
      case Prim::select: return select_choice(instr);
      case Prim::round_half:
        return out_->each_part(false, [&](int) {
          return out_->unpack(out_->pack(value(instr.args[0]).regs[0], DType::float16), DType::float16);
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
    for (std::size_t i = 0; i < x.size() && instr.args[i] != no_value; ++i) x[i] = operand(instr.args[i], wide);
    const bool shifts = instr.prim == Prim::shl || instr.prim == Prim::shr;
    const std::optional<std::uint64_t> count = shifts ? constant_bits(instr.args[1]) : std::nullopt;
    return out_->each_part(wide, [&](int part) {
      if (count) return out_->shift(instr.prim, type, x[0].regs[part], *count);
      return out_->apply(instr.prim, type, x[0].regs[part], x[1].regs[part], x[2].regs[part]);
    });
  }

  Parts select_choice(const Instr& instr) {
    const bool wide = instr.type == Type::boolean ? mask_width(instr.args) : is_wide(instr.type);
    const Parts condition = operand(instr.args[0], wide);
    const Parts yes = operand(instr.args[1], wide);
    const Parts no = operand(instr.args[2], wide);
    return out_->each_part(wide, [&](int part) {
      return out_->choose(condition.regs[part], {yes.regs[part], constant_bits(instr.args[1])},
                          {no.regs[part], constant_bits(instr.args[2])}, wide);
    });
  }

  // Each lane's position, less that of the register's first.
  Vreg select_ramp(std::int32_t stream) {
    const int size = code_.element_bytes[stream];
    const Vreg step = out_->add({.form = Form::step, .stream = stream, .bytes = size});
    const Vreg lanes = out_->lane_numbers(size == 8, 0);
    if (size == 4) return out_->apply(Prim::mul, Type::u32, step, lanes);
    const Vreg low = out_->apply(Prim::mul_halves, Type::u64, step, lanes);
    const Vreg high = out_->apply(Prim::mul_halves, Type::u64, out_->shift(Prim::shr, Type::u64, step, 32), lanes);
    return out_->apply(Prim::add, Type::u64, low, out_->shift(Prim::shl, Type::u64, high, 32));
  }

  Parts select_position(std::int32_t stream, Type type) {
    return out_->each_part(is_wide(type), [&](int part) {
      const Vreg first = out_->add({.form = Form::position,
                                    .stream = stream,
                                    .offset = (2 * place() + part) * target_.lanes() / 2,
                                    .bytes = code_.element_bytes[stream]});
      return out_->hoisting() ? first : out_->apply(Prim::add, type, first, ramps_[stream]);
    });
  }

  void put(Vreg reg, int vector) {
    out_->append({.form = Form::put, .sources = {reg, no_vreg, no_vreg}, .offset = vector * target_.vector_bytes});
  }

  Parts select_gather(std::int32_t table, const Parts& index) {
    Vreg strays = no_vreg;
    put(index.regs[0], 0);
    if (!out_->hoisting()) {
      put(index.regs[1], 1);
      strays = out_->strays(index);
    }
    out_->append({.form = Form::locate, .sources = {strays, no_vreg, no_vreg}, .stream = table});
    return select_load(out_->hoisting() ? Form::repeat : Form::load, located, body_.streams[table]);
  }

  Parts select_run(std::int32_t table, ValueId start, ValueId counter) {
    const Run run{table, value(start).regs[0], static_cast<std::int32_t>(body_.instrs[counter].immediate)};
    const auto number = static_cast<std::int32_t>(std::ranges::find(code_.runs, run) - code_.runs.begin());
    if (number == std::ssize(code_.runs)) code_.runs.push_back(run);
    out_->append({.form = Form::aim, .immediate = number, .offset = place() * target_.lanes()});
    return select_load(Form::load, located, body_.streams[table]);
  }

  // One part of the current copy, on its way to or from a stream.
  Instruction transfer(Form form, std::int32_t stream, int size, int part) {
    Instruction move{.form = form, .immediate = size, .stream = stream, .bytes = size};
    if (out_->hoisting()) return move;
    move.bytes = std::min(size * code_.lanes, target_.vector_bytes);
    move.offset = (stream == located ? 0 : place() * size * code_.lanes) + part * target_.vector_bytes;
    if (out_->partial()) move.sources[2] = out_->mask_for_move(size, part);
    return move;
  }

  Parts select_load(Form form, std::int32_t stream, DType format) {
    const auto size = static_cast<int>(itemsize(format));
    return out_->each_part(size == 8, [&](int part) {
      const Vreg packed = out_->add(transfer(form, stream, size, part));
      return size < 4 ? out_->unpack(packed, format) : packed;
    });
  }

  // A whole vector is read with its gaps, and with what follows up to the size of a register.
  Parts select_spaced(std::int32_t stream) {
    const DType format = body_.streams[stream];
    const int spacing = code_.element_bytes[stream];
    if (out_->partial()) return select_load(Form::load, stream, format);
    Instruction move = transfer(Form::load, stream, spacing, 0);
    move.bytes = static_cast<int>(std::bit_ceil(static_cast<unsigned>(move.bytes)));
    const Vreg lanes = out_->unpack_spaced(out_->add(move), format, spacing);
    return {{lanes, lanes}, false};
  }

  Parts select_part(std::int32_t stream) {
    const int which = code_.walks[stream].part - 1;
    const int size = code_.element_bytes[stream];
    return out_->each_part(size == 16, [&](int part) {
      const Vreg low = out_->add(transfer(Form::load, stream - which, size, 2 * part));
      const Vreg high = out_->add(transfer(Form::load, stream - which, size, 2 * part + 1));
      return out_->split_pairs(low, high, size / 2, which);
    });
  }

  void select_pair_store(const Store& first) {
    const Store& second = *std::ranges::find(body_.stores, first.stream + 1, &Store::stream);
    const int size = code_.element_bytes[first.stream];
    for (int part = 0; part < size / 8; ++part) {
      const auto pairs = out_->join_pairs(value(first.value).regs[part], value(second.value).regs[part], size / 2);
      for (int half = 0; half < 2; ++half) {
        Instruction move = transfer(Form::store, first.stream, size, 2 * part + half);
        move.sources[0] = pairs[half];
        out_->append(move);
      }
    }
  }

  void select_store(const Store& store) {
    if (code_.walks[store.stream].part == 1) return select_pair_store(store);
    if (code_.walks[store.stream].part == 2) return;
    const DType format = body_.streams[store.stream];
    const auto size = static_cast<int>(itemsize(format));
    const Parts parts = operand(store.value, size == 8);
    for (int part = 0; part < (size == 8 ? 2 : 1); ++part) {
      const Vreg packed = size < 4 ? out_->pack(parts.regs[0], format) : parts.regs[part];
      Instruction move = transfer(Form::store, store.stream, size, part);
      move.sources[0] = packed;
      out_->append(move);
    }
  }

  // Every copy goes into one call, which spreads the cost of saving the registers.
  void select_call(ValueId id) {
    const Instr& instr = body_.instrs[id];
    const bool wide = is_wide(instr.type);
    const int parts = wide ? 2 : 1;
    const auto vector = [&](int argument, int part) { return (argument * copies_ + copy_) * parts + part; };
    for (int argument = 0; argument < 4 && instr.args[argument] != no_value; ++argument) {
      for (copy_ = 0; copy_ < copies_; ++copy_) {
        for (int part = 0; part < parts; ++part)
          put(value(instr.args[argument]).regs[part], vector(argument, part));
      }
    }
    Vreg flags = no_vreg;
    for (copy_ = 0; copy_ < copies_ && code_.routines[routine_of_[id]].is_rare(); ++copy_) {
      for (const Vreg flag : std::span(value(instr.args[2]).regs).first(parts))
        flags = flags == no_vreg ? flag : out_->apply(Prim::bit_or, Type::u32, flags, flag);
    }
    out_->append({.form = Form::call,
                  .sources = {flags, no_vreg, no_vreg},
                  .stream = routine_of_[id],
                  .offset = copies_ * target_.lanes()});
    const auto fetch = [&](ValueId result, int index) {
      for (copy_ = 0; copy_ < copies_; ++copy_) {
        define(result, out_->each_part(wide, [&](int part) {
          return out_->add({.form = Form::get, .offset = vector(index, part) * target_.vector_bytes});
        }));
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
  std::unique_ptr<Writer> out_;
  std::optional<Folds> folds_;
  std::vector<Variation> variation_;
  std::vector<bool> needed_;
  std::vector<ValueId> order_;
  std::vector<std::int32_t> routine_of_;
  std::vector<Vreg> ramps_;    // for each stream of positions
  std::vector<Parts> values_;  // for each value, each copy
  Unroll unroll_{};
  int earlier_ = 0;  // vectors that the block took in its earlier rounds
  int copies_ = 1;
  int copy_ = 0;
};

}  // namespace

MachineCode select_instructions(const Body& body, const std::vector<Walk>& walks, const Target& target,
                                int lane_bytes) {
  return Selector(body, walks, target, lane_bytes).run();
}

}  // namespace fusible::detail::cpu::jit
