// How each op hands the tangents of its operands on to its results.
#include "autodiff/op_rules.h"
#include "autodiff/overflow.h"
#include "core/fail.h"
#include "fusible/creation.h"
#include "fusible/elementwise.h"

namespace fusible::detail {
namespace {

bool selects(Op op) { return op == Op::where || op == Op::maximum || op == Op::minimum || op == Op::clip; }

Derivative push_pointwise(const Step& step, std::size_t operand, const Derivative& tangent) {
  Array value = partial(step, operand, tangent.value, false);
  if (is_saturating(step, operand)) value = where(saturated_for(step, operand, tangent.value), 0, value);
  if (!tangent.mask || keeps_zeros(step.op)) return {value, tangent.mask};
  if (!selects(step.op)) return {where(*tangent.mask, value, 0), tangent.mask};
  return {value, *tangent.mask & (partial(step, operand, ones({}, value.dtype()), false) != 0)};
}

Derivative push_each_operand(const Step& step, const Derivatives& tangents) {
  std::optional<Derivative> total;
  for (std::size_t i = 0; i < tangents.size(); ++i) {
    if (!tangents[i]) continue;
    const Derivative term =
        (step.op == Op::matmul ? push_forward_matmul : push_pointwise)(step, i, tangents[i].value());
    total = total ? combined(*total, term) : term;
  }
  return total.value();
}

Derivative push_reduction(const Step& step, Derivative tangent) {
  const std::optional<Array> weights = reduction_weights(step);
  const Attributes along{.dims = step.attributes.dims, .keepdims = step.attributes.keepdims};
  if (weights) {
    tangent.value = (is_complex(weights->dtype()) ? conj(*weights) : *weights) * tangent.value;
    std::optional<Array> counts = tangent.mask;
    // What min and max did not take counts for nothing, even if its tangent is NaN.
    if (step.op == Op::min || step.op == Op::max) counts = counts ? *counts & (*weights != 0) : *weights != 0;
    if (counts) tangent.value = where(*counts, tangent.value, 0);
    if (tangent.mask) tangent.mask = counts;
  }
  return {apply(Op::sum, {tangent.value}, weights ? along : step.attributes),
          tangent.mask ? std::optional(apply(Op::any, {tangent.full_mask()}, along)) : std::nullopt};
}

Derivative push_update(const Step& step, const Derivatives& tangents) {
  const std::optional<Derivative>& base = tangents[0];
  const std::optional<Derivative>& part = tangents[1];
  const std::vector<Index>& index = step.attributes.index;
  const Array value =
      updated(filled(values_of(tangents), {step.array(0)})[0], index, part ? Operand(part->value) : Operand(0));
  if (!has_mask(tangents)) return {value};
  return {value, updated(base ? base->full_mask() : full_like(value, false, DType::boolean), index,
                         part ? Held(part->full_mask()) : Held(Scalar(false)))};
}

Derivative push_computed(const Step& step, const Derivatives& tangents) {
  if (is_pointwise(step.op) || step.op == Op::matmul) return push_each_operand(step, tangents);
  if (is_reduction(step.op)) return push_reduction(step, tangents[0].value());
  if (step.op == Op::full || step.op == Op::full_like) return tangents.back().value();
  internal_error(fmt::format("{} has no rule for forward mode", name(step.op)));
}

}  // namespace

Derivatives push_forward(const Step& step, const Derivatives& tangents) {
  if (has_definition(step.op)) return push_forward_all(step, tangents);
  if (is_view(step.op))
    return {moved(tangents[0].value(), [&](const Array& x) { return apply(step.op, {x}, step.attributes); })};
  if (step.op == Op::update) return {push_update(step, tangents)};
  const Derivative tangent = push_computed(step, tangents);
  return {Derivative{spread(projected(tangent.value, step.results[0].dtype()), step.results[0]), tangent.mask}};
}

}  // namespace fusible::detail
