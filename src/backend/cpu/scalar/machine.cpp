// The register machine, which runs a graph on any CPU. Each value has a register of its own.
#include <cstring>

#include "backend/cpu/scalar/evaluate.h"

namespace fusible::detail::cpu::scalar {
namespace {

std::int64_t load(Address address, DType format) {
  const auto read = [&]<class T>(T value) -> std::int64_t {
    std::memcpy(&value, pointer_to(address), sizeof value);
    return value;
  };
  switch (itemsize(format)) {
    case 8: return read(std::int64_t{});
    case 4: return is_signed(format) ? read(std::int32_t{}) : read(std::uint32_t{});
    case 2: return is_signed(format) ? read(std::int16_t{}) : read(std::uint16_t{});
    default: return is_signed(format) ? read(std::int8_t{}) : read(std::uint8_t{});
  }
}

void store(Address address, DType format, std::int64_t bits) {
  switch (itemsize(format)) {
    case 8: std::memcpy(pointer_to(address), &bits, 8); break;
    case 4: std::memcpy(pointer_to(address), &bits, 4); break;
    case 2: std::memcpy(pointer_to(address), &bits, 2); break;
    default: std::memcpy(pointer_to(address), &bits, 1);
  }
}

class Machine final : public Executable {
 public:
  Machine(Graph graph, std::span<const std::int32_t> order)
      : calls_(std::move(graph.calls)), registers_(graph.instrs.size()) {
    const Id zero = spare();
    for (Id id = 0; const Instr& instr : graph.instrs) {
      if (instr.code == Code::constant) registers_[id] = instr.immediate;
      if (instr.code == Code::input)
        append({.code = Code::get, .bank = instr.bank, .immediate = instr.immediate}, id);
      ++id;
    }
    std::vector<std::int32_t> starts(graph.blocks.size());
    for (const std::int32_t number : order) {
      const Block& block = graph.blocks[number];
      starts[number] = static_cast<std::int32_t>(steps_.size());
      for (const Id id : block.instrs) {
        const Instr& instr = graph.instrs[id];
        if (instr.code == Code::jump) pass(block.passed, graph.blocks[block.next[0]].parameters);
        append(instr, id, instr.args[0] == no_id ? Bank::none : graph.instrs[instr.args[0]].bank);
      }
      steps_.back().next = block.next;
    }
    for (Step& step : steps_) {
      std::ranges::replace(step.args, no_id, zero);
      for (std::int32_t& next : step.next) next = next < 0 ? next : starts[next];
    }
  }

  std::int32_t run(Frame frame) const override {
    std::int64_t* const values = registers_.data();
    for (const Step* next = steps_.data();;) {
      const Step& step = *next++;
      const std::int64_t a = values[step.args[0]];
      const std::int64_t b = values[step.args[1]];
      std::int64_t& result = values[step.result];
      switch (step.code) {
        case Code::parameter: result = a; break;
        case Code::select: result = values[step.args[holds(step, step.from, a, b) ? 2 : 3]]; break;
        case Code::checked_add:
        case Code::checked_sub:
        case Code::checked_mul:
          if (overflows(step.code, a, b, result)) return step.status;
          break;
        case Code::guard:
          if (!holds(step, step.from, a, b)) return step.status;
          break;
        case Code::load: result = load(a + (b << step.immediate), step.format); break;
        case Code::store: store(a, step.format, b); break;
        case Code::save:
          *pointer_to<Saved>(frame[log_word]) = {static_cast<std::uint64_t>(load(a, step.format)),
                                                 static_cast<std::uint64_t>(a | itemsize(step.format) << 56)};
          frame[log_word] += sizeof(Saved);
          break;
        case Code::get:
          result = step.bank == Bank::f32 ? frame[step.immediate] & 0xffffffff : frame[step.immediate];
          break;
        case Code::put: frame[step.immediate] = a; break;
        case Code::spend:
          frame[fuel_word] -= step.immediate;
          if (static_cast<std::int64_t>(frame[fuel_word]) < 0) return step.status;
          break;
        case Code::call:
          if (!calls_[step.immediate].helper(calls_[step.immediate].context, frame)) return step.status;
          break;
        case Code::jump: next = &steps_[step.next[0]]; break;
        case Code::branch: next = &steps_[step.next[holds(step, step.from, a, b) ? 0 : 1]]; break;
        case Code::leave: return step.status;
        default: result = evaluate(step, step.from, a, b);
      }
    }
  }

 private:
  // Here a `parameter` copies its argument.
  struct Step : Instr {
    Id result;
    Bank from;
    std::array<std::int32_t, 2> next{-1, -1};
  };

  Id spare() {
    registers_.push_back(0);
    return static_cast<Id>(registers_.size() - 1);
  }

  void append(const Instr& instr, Id result, Bank from = Bank::none) { steps_.push_back({instr, result, from}); }

  // All the values are read before a parameter that is one of them changes.
  void pass(std::vector<Id> values, const std::vector<Id>& parameters) {
    const auto copy = [&](Id to, Id from) {
      if (to != from) append({.code = Code::parameter, .args = {from, no_id, no_id, no_id}}, to);
      return to;
    };
    for (auto parameter = parameters.begin(); Id & value : values) {
      if (std::find(parameters.begin(), parameter, value) != parameter) value = copy(spare(), value);
      ++parameter;
    }
    for (std::size_t i = 0; i < values.size(); ++i) copy(parameters[i], values[i]);
  }

  std::vector<Call> calls_;
  std::vector<Step> steps_;
  mutable std::vector<std::int64_t> registers_;  // so one run at a time
};

}  // namespace

std::unique_ptr<Executable> compile(Graph graph, [[maybe_unused]] Isa isa) {
  const std::vector<std::int32_t> order = optimise(graph);
#ifdef __x86_64__
  if (std::unique_ptr<Executable> code = isa != Isa::portable ? generate_x86(graph, order) : nullptr) return code;
#endif
  return std::make_unique<Machine>(std::move(graph), order);
}

}  // namespace fusible::detail::cpu::scalar
