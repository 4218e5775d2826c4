#include "loops/write/inputs.h"

namespace fusible::detail::loops {

Chart::Chart(const Form& form)
    : is_assigned(form.registers),
      is_joint(form.steps.size()),
      depths(form.steps.size()),
      stride(form.registers / 64 + 1),
      live((form.steps.size() + 1) * stride) {
  const auto jumps = [](const Step& step) {
    return step.verb == Verb::jump || step.verb == Verb::branch || step.verb == Verb::next;
  };
  const auto goes_on = [](Verb verb) {
    return verb != Verb::jump && verb != Verb::give && verb != Verb::finish && verb != Verb::refuse;
  };
  std::fill_n(is_assigned.begin(), form.parameters, true);
  std::map<int, int> loops;  // the first and last step of each
  for (int at = 0; const Step& step : form.steps) {
    if (step.to >= 0) is_assigned[step.to] = true;
    if (step.verb == Verb::jump || step.verb == Verb::branch) is_joint[step.number] = true;
    if (jumps(step) && step.number <= at) loops[step.number] = at;
    ++at;
  }
  for (const auto& [first, last] : loops) {
    for (int at = first; at <= last; ++at) ++depths[at];
  }
  std::vector<std::uint64_t> row(stride);
  for (bool has_changed = true; std::exchange(has_changed, false);) {
    for (std::size_t at = form.steps.size(); at-- > 0;) {
      const Step& step = form.steps[at];
      for (std::size_t i = 0; i < stride; ++i) row[i] = goes_on(step.verb) ? live[(at + 1) * stride + i] : 0;
      if (step.to >= 0) row[step.to / 64] &= ~(std::uint64_t{1} << step.to % 64);
      for (std::size_t i = 0; i < stride && jumps(step); ++i) row[i] |= live[step.number * stride + i];
      for (const int reg : step.from) row[reg / 64] |= std::uint64_t{1} << reg % 64;
      for (std::size_t i = 0; i < stride; ++i)
        has_changed |= std::exchange(live[at * stride + i], row[i]) != row[i];
    }
  }
}

}  // namespace fusible::detail::loops
