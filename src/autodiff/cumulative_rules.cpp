// Each total is a factor times the one before, plus a term. In a product the elements are the factors. A change in
// any total therefore travels on as a sum with those factors, which needs no division and so is right at zeros.
#include "autodiff/op_rules.h"
#include "fusible/elementwise.h"
#include "ops/cumulative.h"

namespace fusible::detail {
namespace {

Direction direction_of(const Step& step) { return {step.attributes.options[0], step.attributes.options[1] != 0}; }

bool is_plain_sum(const Step& step) { return step.op == Op::cumulative_sum && step.operands.size() == 1; }

// What each factor multiplies.
Array totals_before(const Step& step) {
  return delayed(step.results[0], direction_of(step), step.op == Op::cumulative_prod ? 1 : 0);
}

Sparse push_running(const Step& step, const Sparse& tangents) {
  const Direction direction = direction_of(step);
  if (is_plain_sum(step)) return {running(Op::cumulative_sum, {tangents[0].value()}, direction)};
  std::optional<Array> change;
  if (tangents.back()) change = tangents.back().value() * totals_before(step);
  if (step.op == Op::cumulative_sum && tangents[0]) change = change ? *change + *tangents[0] : *tangents[0];
  return {running(Op::cumulative_sum, {change.value(), step.arrays().back()}, direction)};
}

Sparse pull_running(const Step& step, const std::vector<bool>& active, const Sparse& cotangents) {
  const Direction back = direction_of(step).opposite();
  Arrays operands{spread(cotangents[0].value(), step.results[0])};
  if (is_plain_sum(step)) return {running(Op::cumulative_sum, operands, back)};
  operands.push_back(delayed(conj(step.arrays().back()), back, 0));
  const Array influence = running(Op::cumulative_sum, operands, back);
  Sparse gradients(active.size(), influence);
  if (active.back()) gradients.back() = influence * conj(totals_before(step));
  return gradients;
}

}  // namespace

std::span<const OpRules> cumulative_rules() {
  static constexpr auto rows = std::to_array<OpRules>({
      {Op::cumulative_sum, push_running, pull_running, nullptr, Reach::earlier},
      {Op::cumulative_prod, push_running, pull_running, nullptr, Reach::earlier},
  });
  return rows;
}

}  // namespace fusible::detail
