#include "autodiff/op_rules.h"

#include "autodiff/tape.h"
#include "core/fail.h"
#include "fusible/creation.h"
#include "fusible/elementwise.h"
#include "fusible/reduction.h"
#include "ops/cumulative.h"
#include "ops/shape_rules.h"

namespace fusible::detail {
namespace {

const OpRules& rules_of(Op op) {
  for (const auto family : {indexing_rules(), cumulative_rules(), sorting_rules(), linalg_rules(), fft_rules()}) {
    const auto found = std::ranges::find(family, op, &OpRules::op);
    if (found != family.end()) return *found;
  }
  internal_error(fmt::format("{} has no rules", name(op)));
}

Sparse pushed(const OpRules& rules, const Step& step, const Sparse& tangents) {
  Sparse results = rules.push(step, tangents);
  results.resize(step.results.size());
  for (std::size_t i = 0; i < results.size(); ++i) {
    if (results[i]) results[i] = spread(projected(results[i].value(), step.results[i].dtype()), step.results[i]);
  }
  return results;
}

// The transpose of the forward rule, which is linear in the tangents.
Sparse transposed(const OpRules& rules, const Step& step, const std::vector<bool>& active,
                  const Derivatives& cotangents) {
  const auto linear = [&](const Arrays& inputs) {
    Sparse tangents(inputs.size());
    for (std::size_t i = 0; i < inputs.size(); ++i) {
      if (active[i]) tangents[i] = inputs[i];
    }
    return filled(pushed(rules, step, tangents), step.results);
  };
  return pull(record(linear, filled({}, step.arrays()), active), cotangents);
}

Sparse pulled(const OpRules& rules, const Step& step, const std::vector<bool>& active,
              const Derivatives& cotangents) {
  if (rules.pull == nullptr) return transposed(rules, step, active, cotangents);
  Sparse gradients = rules.pull(step, active, values_of(cotangents));
  gradients.resize(active.size());
  for (std::size_t i = 0; i < active.size(); ++i) {
    gradients[i] =
        active[i] && gradients[i] ? std::optional(fit({gradients[i].value()}, step.array(i)).value) : std::nullopt;
  }
  return gradients;
}

// Which matrices, lines or parts of lines the derivatives reach, unless one of them has no mask.
std::optional<Array> reached(Reach reach, const Step& step, const Derivatives& derivatives, bool backward) {
  const Direction direction{step.attributes.options[0], (step.attributes.options[1] != 0) != backward};
  std::optional<Array> all;
  for (const auto& derivative : derivatives) {
    if (!derivative) continue;
    if (!derivative->mask) return std::nullopt;
    Array mask = derivative->full_mask();
    if (reach == Reach::line) mask = any(mask, direction.axis, true);
    if (reach == Reach::earlier) mask = running(Op::cumulative_sum, {astype(mask, DType::float32)}, direction) > 0;
    while (reach == Reach::matrix && mask.ndim() + 2 > step.array(0).ndim()) mask = any(mask, -1);
    all = all ? *all | mask : mask;
  }
  return all;
}

// Each value, with zeros wherever the mask's leading axes are false.
Derivatives confined(const Sparse& values, const std::optional<Array>& mask) {
  Derivatives derivatives = unmasked(values);
  for (auto& derivative : derivatives) {
    if (!derivative || !mask) continue;
    std::vector<Index> index(1 + derivative->value.ndim() - mask->ndim(), newaxis);
    index[0] = ellipsis;
    const Array own = (*mask)[index];
    derivative = {where(own, derivative->value, 0), own};
  }
  return derivatives;
}

const OpRules& derivative_of(Op op) {
  const OpRules& rules = rules_of(op);
  if (rules.push == nullptr) internal_error(fmt::format("{} has no derivative", name(op)));
  return rules;
}

}  // namespace

Array Batched::batch(std::size_t operand) const {
  const Array& x = operands[operand];
  if (mapped[operand]) return x;
  return broadcast_to(x, prepended(size, x.shape()));
}

Array with_rank(const Array& batch, std::size_t rank) {
  if (batch.ndim() > rank) return batch;
  std::vector<Index> index(rank + 2 - batch.ndim(), newaxis);
  index[0] = Slice{};
  return batch[index];
}

Derivatives push_forward_all(const Step& step, const Derivatives& tangents) {
  const OpRules& rules = derivative_of(step.op);
  const Sparse values = pushed(rules, step, values_of(tangents));
  if (!has_mask(tangents)) return unmasked(values);
  if (rules.reach != Reach::moved) return confined(values, reached(rules.reach, step, tangents, false));
  Sparse masks;
  for (const auto& tangent : tangents)
    masks.push_back(tangent ? std::optional(astype(tangent->full_mask(), tangent->value.dtype())) : std::nullopt);
  return {Derivative{values[0].value(), rules.push(step, masks)[0].value() != 0}};
}

Derivatives pull_back_all(const Step& step, const std::vector<bool>& active, const Derivatives& cotangents,
                          bool with_masks) {
  const OpRules& rules = derivative_of(step.op);
  const Sparse values = pulled(rules, step, active, cotangents);
  if (rules.reach != Reach::moved) return confined(values, reached(rules.reach, step, cotangents, true));
  Derivatives gradients = unmasked(values);
  if (!with_masks) return gradients;
  const Sparse masks = rules.pull(step, active, {cotangents[0].value().full_mask()});
  for (std::size_t i = 0; i < masks.size(); ++i) {
    if (gradients[i] && masks[i]) gradients[i].value().mask = summed_to(masks[i].value(), step.array(i).shape());
  }
  return gradients;
}

Arrays batch_all(const Batched& batched) {
  const Call& call = batched.call;
  infer_all(call);  // so that a mistake is reported with the shapes of items
  if (const auto rule = rules_of(call.op).batch) return rule(batched);
  Arrays batches;
  for (std::size_t i = 0; i < batched.operands.size(); ++i) batches.push_back(batched.batch(i));
  return apply_all(call.op, batches, call.attributes.options);
}

}  // namespace fusible::detail
