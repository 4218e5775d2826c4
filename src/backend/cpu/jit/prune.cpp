#include <algorithm>
#include <map>
#include <numeric>

#include "backend/cpu/jit/machine.h"

namespace fusible::detail::cpu::jit {
namespace {

using Form = Instruction::Form;

// Whether the result depends only on the instruction's fields. No column is loaded after it has been stored.
bool is_pure(const Instruction& step) {
  return step.form == Form::compute || step.form == Form::count ||
         (step.form == Form::load && step.stream != located);
}

Block without_repeats(const Block& block, std::size_t values) {
  std::vector<Vreg> first(values);
  std::iota(first.begin(), first.end(), 0);
  std::map<std::array<std::int64_t, 9>, Vreg> known;
  Block kept;
  for (Instruction step : block) {
    for (Vreg& source : step.sources) source = source == no_vreg ? no_vreg : first[source];
    if (is_pure(step)) {
      const auto [a, b, c] = step.sources;
      const std::array<std::int64_t, 9> key{a,
                                            b,
                                            c,
                                            reinterpret_cast<std::intptr_t>(step.encode),
                                            static_cast<std::int64_t>(step.form),
                                            step.immediate,
                                            step.stream,
                                            step.offset,
                                            step.bytes};
      first[step.result] = known.try_emplace(key, step.result).first->second;
      if (first[step.result] != step.result) continue;
    }
    kept.push_back(step);
  }
  return kept;
}

}  // namespace

Block pruned(const Block& block, const MachineCode& code) {
  Block steps = without_repeats(block, code.homes.size());
  std::vector<bool> is_used(code.homes.size());
  const auto is_dead = [&](const Instruction& step) { return is_pure(step) && !is_used[step.result]; };
  for (auto step = steps.rbegin(); step != steps.rend(); ++step) {
    for (const Vreg source : step->sources) {
      if (source != no_vreg && !is_dead(*step)) is_used[source] = true;
    }
  }
  std::erase_if(steps, is_dead);
  return steps;
}

}  // namespace fusible::detail::cpu::jit
