// A graph of scalar code as instructions for a CPU with AVX2 and BMI2.
#include <xbyak/xbyak.h>

#include <deque>

#include "backend/cpu/jit/pages.h"
#include "backend/cpu/scalar/places.h"

namespace fusible::detail::cpu::scalar {
namespace {

using Xbyak::CodeGenerator;
using Xbyak::Label;
using Xbyak::Operand;
using Xbyak::Reg64;
using Xbyak::Xmm;

// rax, rdx, xmm14 and xmm15 are scratch. A call changes all the others but the first three of these.
constexpr std::array word_registers{Operand::RBP, Operand::R12, Operand::R15, Operand::RSI, Operand::RDI,
                                    Operand::RCX, Operand::R8,  Operand::R9,  Operand::R10, Operand::R11};
constexpr int lasting_registers = 3;
constexpr int float_registers = 14;
constexpr int slots_for_calls = word_registers.size() + float_registers;

struct Condition {
  void (CodeGenerator::*jump)(const Label&, CodeGenerator::LabelType);
  void (CodeGenerator::*move)(const Xbyak::Reg&, const Operand&);
  void (CodeGenerator::*set)(const Operand&);
};

// For each Test, and then for its negation.
constexpr std::array<std::array<Condition, 2>, 5> conditions = [] {
  using X = CodeGenerator;
  return std::array<std::array<Condition, 2>, 5>{{
      {{{&X::je, &X::cmove, &X::sete}, {&X::jne, &X::cmovne, &X::setne}}},
      {{{&X::jl, &X::cmovl, &X::setl}, {&X::jge, &X::cmovge, &X::setge}}},
      {{{&X::jle, &X::cmovle, &X::setle}, {&X::jg, &X::cmovg, &X::setg}}},
      {{{&X::jb, &X::cmovb, &X::setb}, {&X::jae, &X::cmovae, &X::setae}}},
      {{{&X::jbe, &X::cmovbe, &X::setbe}, {&X::ja, &X::cmova, &X::seta}}},
  }};
}();

struct Flags {
  Test test;
  bool is_negated;

  Flags operator!() const { return {test, !is_negated}; }
  const Condition* operator->() const { return &conditions[static_cast<int>(test)][is_negated ? 1 : 0]; }
};

class ScalarAssembler : public CodeGenerator {
 public:
  ScalarAssembler(const Graph& graph, std::span<const std::int32_t> order, std::span<std::uint8_t> memory)
      : CodeGenerator(memory.size(), memory.data()),
        graph_(graph),
        order_(order),
        places_(allocate(graph, order, {word_registers.size(), float_registers})),
        operands_(graph.instrs.size()),
        labels_(graph.blocks.size()) {}

  // Gives the offset of the entry, which follows the constants.
  std::size_t write() {
    L(constants_);
    for (Id id = 0; std::cmp_less(id, operands_.size()); ++id) locate(id);
    dq(0);  // a bitwise op on floats reads 16 bytes
    align(16);
    const std::size_t entry = getSize();
    const std::array kept{rbx, rbp, r12, r13, r14, r15};
    const int stack_bytes = 8 * ((slots_for_calls + places_.slots + 1) | 1);
    for (const Reg64& reg : kept) push(reg);
    sub(rsp, stack_bytes);
    mov(frame_, rdi);
    read_counters();
    for (const auto& [id, home] : preloaded_) copy(graph_.instrs[id].bank, at(id), *home);
    write_blocks();
    for (auto& [status, label] : failures_) {
      L(label);
      mov(eax, status);
      jmp(end_, T_NEAR);
    }
    L(end_);
    write_counters();
    add(rsp, stack_bytes);
    std::for_each(kept.rbegin(), kept.rend(), [&](const Reg64& reg) { pop(reg); });
    ret();
    return entry;
  }

 private:
  // ---- places

  Xbyak::Address word(std::int64_t number) const { return qword[frame_ + 8 * number]; }
  Xbyak::Address slot(int number) const { return qword[rsp + 8 * number]; }

  void locate(Id id) {
    const Instr& instr = graph_.instrs[id];
    const Place place = places_.of[id];
    if (instr.code == Code::constant) {
      operands_[id] = &addresses_.emplace_back(qword[rip + constants_ + static_cast<int>(getSize())]);
      dq(instr.immediate);
    }
    if (instr.code == Code::input) operands_[id] = &addresses_.emplace_back(word(instr.immediate));
    if (place.slot >= 0) operands_[id] = &addresses_.emplace_back(slot(slots_for_calls + place.slot));
    if (place.reg < 0) return;
    if (instr.is_fixed()) preloaded_.emplace_back(id, operands_[id]);
    operands_[id] = &registers_.emplace_back(instr.bank == Bank::word ? Xbyak::Reg(Reg64(word_registers[place.reg]))
                                                                      : Xbyak::Reg(Xmm(place.reg)));
  }

  const Operand& at(Id id) const { return *operands_[id]; }
  bool is_in(Id id, const Operand& reg) const { return !at(id).isMEM() && at(id).getIdx() == reg.getIdx(); }

  std::optional<std::int32_t> small(Id id) const {
    const std::optional<std::int64_t> bits = graph_.instrs[id].bank == Bank::word ? graph_.known(id) : std::nullopt;
    return bits && std::in_range<std::int32_t>(*bits) ? std::optional<std::int32_t>(*bits) : std::nullopt;
  }

  // The upper half of the place of an f32 may hold anything.
  void copy(Bank bank, const Operand& to, const Operand& from) {
    if (to.isMEM() && from.isMEM()) {
      mov(rax, from);
      mov(to, rax);
    } else if (bank == Bank::word) {
      if (to.isMEM() || from.isMEM() || to.getIdx() != from.getIdx()) mov(to, from);
    } else if (to.isMEM()) {
      vmovsd(to.getAddress(), Xmm(from.getIdx()));
    } else if (from.isMEM()) {
      vmovsd(Xmm(to.getIdx()), from.getAddress());
    } else if (to.getIdx() != from.getIdx()) {
      vmovaps(Xmm(to.getIdx()), Xmm(from.getIdx()));
    }
  }

  // It leaves the flags alone.
  void copy(const Operand& to, Id from) {
    small(from) ? mov(to, static_cast<std::int64_t>(*small(from))) : copy(graph_.instrs[from].bank, to, at(from));
  }

  // The value's register, or `scratch`.
  template <class Register>
  Register register_for(Id id, const Register& scratch) const {
    return at(id).isMEM() ? scratch : Register(at(id).getIdx());
  }

  template <class Register>
  Register fetched(Id id, const Register& scratch) {
    const Register reg = register_for(id, scratch);
    copy(reg, id);
    return reg;
  }

  void read_counters() {
    mov(fuel_, word(fuel_word));
    mov(log_, word(log_word));
  }

  void write_counters() {
    mov(word(fuel_word), fuel_);
    mov(word(log_word), log_);
  }

  // ---- tests

  Flags set_flags(const Instr& instr) {
    const Id a = instr.args[0];
    const Id b = instr.args[1];
    const Bank bank = graph_.instrs[a].bank;
    if (bank == Bank::word) {
      small(b) ? cmp(at(a), *small(b)) : cmp(fetched(a, rax), at(b));
      return {instr.test, instr.is_negated};
    }
    if (instr.test == Test::equal) {
      bank == Bank::f32 ? vcmpeqss(xmm15, fetched(a, xmm15), at(b)) : vcmpeqsd(xmm15, fetched(a, xmm15), at(b));
      vmovd(eax, xmm15);
      test(eax, eax);
      return {Test::equal, !instr.is_negated};
    }
    // NaN sets the flags of "below", so b > a and b >= a are tested.
    bank == Bank::f32 ? vucomiss(fetched(b, xmm15), at(a)) : vucomisd(fetched(b, xmm15), at(a));
    return {instr.test == Test::less ? Test::below_equal : Test::below, !instr.is_negated};
  }

  void jump_if(Flags flags, const Label& label) { (this->*flags->jump)(label, T_NEAR); }

  // ---- values

  Xbyak::RegExp address_of(const Instr& instr) {
    const Reg64 base = fetched(instr.args[0], rax);
    if (instr.code != Code::load || instr.args[1] == no_id) return base;
    if (small(instr.args[1]) && instr.immediate == 0)
      return base + static_cast<std::int64_t>(*small(instr.args[1]));
    return base + fetched(instr.args[1], rdx) * (1 << instr.immediate);
  }

  Xbyak::Address element(const Xbyak::RegExp& address, DType format) const {
    return Xbyak::AddressFrame(8 * itemsize(format))[address];
  }

  static Xbyak::Reg low(const Reg64& reg, DType format) {
    return reg.changeBit(8 * static_cast<int>(itemsize(format)));
  }

  void widen(const Reg64& to, const Operand& from, DType format) {
    const std::int64_t size = itemsize(format);
    if (size < 4) return is_signed(format) ? movsx(to, from) : movzx(to.cvt32(), from);
    size == 8 ? mov(to, from) : is_signed(format) ? movsxd(to, from) : mov(to.cvt32(), from);
  }

  // For the instructions that overwrite their first operand.
  Reg64 combine(const Instr& instr, Reg64 to) {
    using enum Code;
    auto [a, b] = std::pair(instr.args[0], instr.args[1]);
    const Code code = instr.code;
    if (is_in(b, to) && code != sub && code != checked_sub) std::swap(a, b);
    if (is_in(b, to) && !is_in(a, to)) to = rax;
    if (code == add && !at(a).isMEM() && !is_in(a, to) && (small(b) || !at(b).isMEM())) {
      const Reg64 first = fetched(a, rax);
      small(b) ? lea(to, ptr[first + static_cast<std::int64_t>(*small(b))]) : lea(to, ptr[first + fetched(b, rdx)]);
      return to;
    }
    if ((code == mul || code == checked_mul) && small(b)) {
      imul(to, at(a), *small(b));
    } else {
      copy(to, a);
      const auto apply = [&](const auto& other) {
        if (code == add || code == checked_add) CodeGenerator::add(to, other);
        if (code == sub || code == checked_sub) CodeGenerator::sub(to, other);
        if (code == bit_and) and_(to, other);
        if (code == bit_or) or_(to, other);
        if (code == bit_xor) xor_(to, other);
      };
      code == mul || code == checked_mul ? imul(to, at(b)) : small(b) ? apply(*small(b)) : apply(at(b));
    }
    if (instr.is_checked()) jo(failures_[instr.status], T_NEAR);
    return to;
  }

  void shift(const Instr& instr, const Reg64& to) {
    if (const std::optional<std::int32_t> count = small(instr.args[1])) {
      copy(to, instr.args[0]);
      return instr.code == Code::shl   ? shl(to, *count & 63)
             : instr.code == Code::shr ? shr(to, *count & 63)
                                       : sar(to, *count & 63);
    }
    const Reg64 count = fetched(instr.args[1], rdx);
    const Operand& x = at(instr.args[0]);
    instr.code == Code::shl   ? shlx(to, x, count)
    : instr.code == Code::shr ? shrx(to, x, count)
                              : sarx(to, x, count);
  }

  // Gives the register that has the result, which may be another than `to`.
  Reg64 compute_word(const Instr& instr, const Reg64& to) {
    const auto [a, b, if_true, if_false] = instr.args;
    switch (instr.code) {
      case Code::div:
      case Code::mul_high:
        copy(rax, a);
        if (instr.code == Code::div) xor_(edx, edx);
        instr.code == Code::div ? div(at(b)) : mul(at(b));
        return instr.code == Code::div ? rax : rdx;
      case Code::shl:
      case Code::shr:
      case Code::sar: shift(instr, to); break;
      case Code::extend: widen(to, low(fetched(a, rax), instr.format), instr.format); break;
      case Code::convert: graph_.instrs[a].bank == Bank::f32 ? vcvttss2si(to, at(a)) : vcvttsd2si(to, at(a)); break;
      case Code::bitcast:
        graph_.instrs[a].bank == Bank::f32 ? vmovd(to.cvt32(), fetched(a, xmm15)) : vmovq(to, fetched(a, xmm15));
        break;
      case Code::compare: {
        xor_(edx, edx);
        const Flags flags = set_flags(instr);
        (this->*flags->set)(dl);
        return rdx;
      }
      case Code::select: {
        const Flags flags = set_flags(instr);
        const bool has_true = is_in(if_true, to);
        copy(to, has_true ? if_true : if_false);
        (this->*(has_true ? !flags : flags)->move)(to, at(has_true ? if_false : if_true));
        break;
      }
      case Code::load: widen(to, element(address_of(instr), instr.format), instr.format); break;
      case Code::get:
        mov(to, instr.immediate == fuel_word ? static_cast<const Operand&>(fuel_)
                                             : addresses_.emplace_back(word(instr.immediate)));
        break;
      default: return combine(instr, to);
    }
    return to;
  }

  void compute_float(const Instr& instr, const Xmm& to) {
    using X = CodeGenerator;
    using Binary = void (X::*)(const Xmm&, const Operand&, const Operand&);
    const auto [a, b, if_true, if_false] = instr.args;
    const bool is_narrow = instr.bank == Bank::f32;
    const auto binary = [&, a = a, b = b](Binary narrow, Binary wide) {
      (this->*(is_narrow ? narrow : wide))(to, fetched(a, xmm15), at(b));
    };
    switch (instr.code) {
      case Code::add: return binary(&X::vaddss, &X::vaddsd);
      case Code::sub: return binary(&X::vsubss, &X::vsubsd);
      case Code::mul: return binary(&X::vmulss, &X::vmulsd);
      case Code::div: return binary(&X::vdivss, &X::vdivsd);
      case Code::min: return binary(&X::vminss, &X::vminsd);
      case Code::max: return binary(&X::vmaxss, &X::vmaxsd);
      case Code::bit_and: return binary(&X::vandps, &X::vandpd);
      case Code::bit_xor: return binary(&X::vxorps, &X::vxorpd);
      case Code::bitcast: return vmovq(to, fetched(a, rax));
      case Code::get: return vmovsd(to, word(instr.immediate));
      case Code::load: return is_narrow ? vmovss(to, ptr[address_of(instr)]) : vmovsd(to, ptr[address_of(instr)]);
      case Code::select: {
        Label done;
        const Flags flags = set_flags(instr);
        copy(xmm15, if_true);
        jump_if(flags, done);
        copy(xmm15, if_false);
        L(done);
        return vmovaps(to, xmm15);
      }
      default: break;
    }
    if (graph_.instrs[a].bank == Bank::word) {
      vxorps(xmm15, xmm15, xmm15);
      return is_narrow ? vcvtsi2ss(to, xmm15, fetched(a, rax)) : vcvtsi2sd(to, xmm15, fetched(a, rax));
    }
    const Xmm x = fetched(a, xmm15);
    const auto mode = static_cast<std::uint8_t>(instr.immediate | 8);  // which raises no "inexact"
    if (instr.code == Code::convert) return is_narrow ? vcvtsd2ss(to, x, x) : vcvtss2sd(to, x, x);
    if (instr.code == Code::sqrt) return is_narrow ? vsqrtss(to, x, x) : vsqrtsd(to, x, x);
    is_narrow ? vroundss(to, x, x, mode) : vroundsd(to, x, x, mode);
  }

  // ---- effects

  void store(const Instr& instr) {
    const Xbyak::Address to = element(address_of(instr), instr.format);
    const Id value = instr.args[1];
    if (graph_.instrs[value].bank == Bank::word) return mov(to, low(fetched(value, rdx), instr.format));
    instr.format == DType::float32 ? vmovss(to, fetched(value, xmm15)) : vmovsd(to, fetched(value, xmm15));
  }

  void save(const Instr& instr) {
    const Reg64 address = fetched(instr.args[0], rax);
    widen(rdx, element(address, instr.format), instr.format);
    mov(qword[log_ + offsetof(Saved, bits)], rdx);
    mov(qword[log_ + offsetof(Saved, place)], address);
    mov(byte[log_ + (sizeof(Saved) - 1)], itemsize(instr.format));
    add(log_, sizeof(Saved));
  }

  void call_helper(Id id, const Instr& instr) {
    const std::array<std::uint32_t, 2> kept = places_.kept.at(id);
    const auto each_kept = [&](auto visit) {
      for (int i = lasting_registers; std::cmp_less(i, word_registers.size()); ++i) {
        if ((kept[0] >> i & 1) != 0) visit(Bank::word, Reg64(word_registers[i]), slot(float_registers + i));
      }
      for (int i = 0; i < float_registers; ++i) {
        if ((kept[1] >> i & 1) != 0) visit(Bank::f64, Xmm(i), slot(i));
      }
    };
    each_kept([&](Bank bank, const Operand& reg, const Operand& memory) { copy(bank, memory, reg); });
    write_counters();
    mov(rdi, cpu::address_of(graph_.calls[instr.immediate].context));
    mov(rsi, frame_);
    mov(rax, reinterpret_cast<std::uint64_t>(graph_.calls[instr.immediate].helper));
    call(rax);
    read_counters();
    test(al, al);
    jz(failures_[instr.status], T_NEAR);
    each_kept([&](Bank bank, const Operand& reg, const Operand& memory) { copy(bank, reg, memory); });
  }

  void write_instr(Id id) {
    const Instr& instr = graph_.instrs[id];
    switch (instr.code) {
      case Code::guard: return jump_if(!set_flags(instr), failures_[instr.status]);
      case Code::store: return store(instr);
      case Code::save: return save(instr);
      case Code::put: return copy(word(instr.immediate), instr.args[0]);
      case Code::call: return call_helper(id, instr);
      case Code::spend:
        sub(fuel_, static_cast<std::uint32_t>(instr.immediate));
        return jl(failures_[instr.status], T_NEAR);
      default: break;
    }
    if (instr.bank == Bank::word) return copy(Bank::word, at(id), compute_word(instr, register_for(id, rax)));
    compute_float(instr, register_for(id, xmm15));
    copy(instr.bank, at(id), register_for(id, xmm15));
  }

  // ---- blocks

  bool is_same_place(Id a, Id b) const {
    return places_.of[a] == places_.of[b] && (places_.of[a].slot >= 0 || (graph_.instrs[a].bank == Bank::word) ==
                                                                             (graph_.instrs[b].bank == Bank::word));
  }

  // Each is a parameter and its value.
  std::vector<std::pair<Id, Id>> moves_after(const Block& block) const {
    std::vector<std::pair<Id, Id>> moves;
    for (std::size_t i = 0; const Id value : block.passed) {
      const Id parameter = graph_.blocks[block.next[0]].parameters[i++];
      if (!is_same_place(parameter, value)) moves.emplace_back(parameter, value);
    }
    return moves;
  }

  // A cycle is broken by putting one value aside. It is `no_id` in the moves that read it.
  void pass_values(const Block& block) {
    for (std::vector<std::pair<Id, Id>> moves = moves_after(block); !moves.empty();) {
      const auto reads = [&](Id parameter) {
        return [this, parameter](std::pair<Id, Id> move) {
          return move.second != no_id && is_same_place(parameter, move.second);
        };
      };
      auto next =
          std::ranges::find_if(moves, [&](auto move) { return std::ranges::none_of(moves, reads(move.first)); });
      const Id to = (next == moves.end() ? moves.front() : *next).first;
      const Bank bank = graph_.instrs[to].bank;
      const Xbyak::Reg aside = bank == Bank::word ? Xbyak::Reg(rdx) : Xbyak::Reg(xmm14);
      if (next == moves.end()) {
        copy(aside, to);
        for (auto& move : moves) move.second = reads(to)(move) ? no_id : move.second;
        continue;
      }
      next->second == no_id ? copy(bank, at(to), aside) : copy(at(to), next->second);
      moves.erase(next);
    }
  }

  // Every loop spends fuel, so there is no cycle of empty blocks.
  std::int32_t past_empty(std::int32_t number) const {
    const Block& block = graph_.blocks[number];
    const bool is_empty =
        number > 0 && graph_.instrs[block.instrs[0]].code == Code::jump && moves_after(block).empty();
    return is_empty ? past_empty(block.next[0]) : number;
  }

  void write_blocks() {
    std::vector<std::int32_t> order;
    std::ranges::copy_if(order_, std::back_inserter(order),
                         [&](std::int32_t one) { return past_empty(one) == one; });
    for (std::size_t i = 0; i < order.size(); ++i) {
      const Block& block = graph_.blocks[order[i]];
      const std::int32_t following = i + 1 < order.size() ? order[i + 1] : -1;
      L(labels_[order[i]]);
      for (const Id id : std::span(block.instrs).first(block.instrs.size() - 1)) write_instr(id);
      const Instr& last = graph_.instrs[block.instrs.back()];
      if (last.code == Code::leave) {
        jmp(failures_[last.status], T_NEAR);
        continue;
      }
      std::int32_t next = past_empty(block.next[0]);
      if (last.code == Code::branch) {
        std::int32_t other = past_empty(block.next[1]);
        const bool is_swapped = other == following;
        if (is_swapped) std::swap(next, other);
        const Flags flags = set_flags(last);
        jump_if(is_swapped ? flags : !flags, labels_[other]);
      }
      pass_values(block);
      if (next != following) jmp(labels_[next], T_NEAR);
    }
  }

  const Reg64 frame_ = rbx;
  const Reg64 fuel_ = r13;
  const Reg64 log_ = r14;
  const Graph& graph_;
  std::span<const std::int32_t> order_;
  Places places_;
  std::deque<Xbyak::Address> addresses_;
  std::deque<Xbyak::Reg> registers_;
  std::vector<const Operand*> operands_;
  std::vector<std::pair<Id, const Operand*>> preloaded_;
  std::vector<Label> labels_;
  std::map<std::int32_t, Label> failures_;
  Label constants_;
  Label end_;
};

class GeneratedLoop final : public Executable {
 public:
  GeneratedLoop(std::span<const std::uint8_t> code, std::size_t entry) : pages_(code), entry_(entry) {}

  bool can_run() const { return pages_.executable(); }
  std::int32_t run(Frame frame) const override {
    return reinterpret_cast<std::int32_t (*)(Frame)>(pages_.address() + entry_)(frame);
  }

 private:
  jit::CodePages pages_;
  std::size_t entry_;
};

}  // namespace

std::unique_ptr<Executable> generate_x86(const Graph& graph, std::span<const std::int32_t> order) {
  std::size_t bytes = 1024 + 96 * graph.instrs.size() + 512 * graph.calls.size();
  for (const Block& block : graph.blocks) bytes += 32 * block.passed.size();
  const auto memory = std::make_unique_for_overwrite<std::uint8_t[]>(bytes);
  ScalarAssembler assembler(graph, order, {memory.get(), bytes});
  const std::size_t entry = assembler.write();
  auto code = std::make_unique<GeneratedLoop>(std::span(memory.get(), assembler.getSize()), entry);
  return code->can_run() ? std::move(code) : nullptr;
}

}  // namespace fusible::detail::cpu::scalar
