#include "backend/cpu/jit/residents.h"

#include <algorithm>

namespace fusible::detail::cpu::jit {
namespace {

using Form = Instruction::Form;

// Folds are done with what they recall before they retain to the same accumulator, and use a total only to retain
// it.
void place_accumulators(const Block& block, const MachineCode& code, const Target& target, Residents& residents) {
  for (std::size_t i = 0; i < block.size(); ++i) {
    const Instruction& step = block[i];
    if ((step.form != Form::recall && step.form != Form::retain) || step.stream >= code.pinned) continue;
    const int reg = target.registers - 1 - step.stream;
    if (step.form == Form::recall) {
      residents.registers.emplace_back(step.result, reg);
    } else if (i > 0 && block[i - 1].form == Form::compute && block[i - 1].result == step.sources[0] &&
               !block[i - 1].overwrites) {
      residents.registers.emplace_back(step.sources[0], reg);
    }
  }
}

// The most values that are alive at once, among those that the block computes and that have no register yet.
int most_alive(const Block& block, const MachineCode& code, const Residents& residents) {
  std::vector<bool> is_placed(code.homes.size());
  for (const auto& resident : residents.registers) is_placed[resident.first] = true;
  std::vector<bool> is_alive(code.homes.size());
  int alive = 0;
  int most = 0;
  for (auto step = block.rbegin(); step != block.rend(); ++step) {
    if (step->result != no_vreg && is_alive[step->result]) alive -= 1;
    for (const Vreg source : step->sources) {
      if (source == no_vreg || is_alive[source] || is_placed[source] || code.homes[source].kind != Home::Kind::none)
        continue;
      is_alive[source] = true;
      alive += 1;
    }
    most = std::max(most, alive + 1);  // the result may need one more
  }
  return most;
}

// The values with homes, in the order of their first use. One that is only ever overwritten comes last, since
// loading it takes the place of a copy.
std::vector<Vreg> invariants_of(const Block& block, const MachineCode& code) {
  std::vector<Vreg> invariants;
  std::vector<bool> is_listed(code.homes.size());
  for (const bool overwritten : {false, true}) {
    for (const Instruction& step : block) {
      for (std::size_t i = 0; i < step.sources.size(); ++i) {
        const Vreg source = step.sources[i];
        if (source == no_vreg || is_listed[source] || code.homes[source].kind == Home::Kind::none ||
            (i == 0 && step.overwrites) != overwritten)
          continue;
        is_listed[source] = true;
        invariants.push_back(source);
      }
    }
  }
  return invariants;
}

}  // namespace

Residents choose_residents(const Block& block, const MachineCode& code, const Target& target, bool repeats) {
  Residents residents;
  place_accumulators(block, code, target, residents);
  if (!repeats || std::ranges::count(block, Form::call, &Instruction::form) > 0) return residents;
  const std::vector<Vreg> invariants = invariants_of(block, code);
  const int unpinned = target.registers - code.pinned;
  int spare = unpinned - most_alive(block, code, residents);
  if (spare < std::ssize(invariants)) spare -= 2;  // for loading the others
  for (int i = 0; i < spare && i < std::ssize(invariants); ++i) {
    const int reg = unpinned - 1 - i;
    residents.registers.emplace_back(invariants[i], reg);
    residents.loads.push_back(
        {.kind = Allocated::Kind::reload, .result = reg, .memory = code.homes[invariants[i]]});
  }
  return residents;
}

}  // namespace fusible::detail::cpu::jit
