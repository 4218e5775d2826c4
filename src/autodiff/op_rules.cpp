#include "autodiff/op_rules.h"

#include "core/fail.h"
#include "fusible/creation.h"
#include "fusible/elementwise.h"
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

std::vector<bool> present(const Sparse& values) {
  std::vector<bool> flags;
  for (const std::optional<Array>& value : values) flags.push_back(value.has_value());
  return flags;
}

// Applies the transpose of a linear map from values like the active `sources` to values like `targets`.
Sparse transposed(const std::function<Sparse(const Sparse&)>& linear, const Arrays& sources,
                  const std::vector<bool>& active, const Arrays& targets, const Sparse& given) {
  const auto dense_map = [&](const Arrays& inputs) {
    Sparse sparse(inputs.size());
    for (std::size_t i = 0; i < inputs.size(); ++i) {
      if (active[i]) sparse[i] = inputs[i];
    }
    return filled(linear(sparse), targets);
  };
  return pull(vjp_of_some(dense_map, filled({}, sources), active).second, given);
}

Sparse pulled(const OpRules& rules, const Step& step, const std::vector<bool>& active, const Sparse& cotangents) {
  if (rules.pull == nullptr) {
    return transposed([&](const Sparse& tangents) { return push_forward_all(step, tangents); }, step.arrays(),
                      active, step.results, cotangents);
  }
  Sparse gradients = rules.pull(step, active, cotangents);
  gradients.resize(active.size());
  for (std::size_t i = 0; i < active.size(); ++i) {
    gradients[i] =
        active[i] && gradients[i] ? std::optional(fit({gradients[i].value()}, step.array(i)).value) : std::nullopt;
  }
  return gradients;
}

const OpRules& derivative_of(Op op) {
  const OpRules& rules = rules_of(op);
  if (rules.push == nullptr && rules.pull == nullptr) internal_error(fmt::format("{} has no derivative", name(op)));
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

Sparse push_forward_all(const Step& step, const Sparse& tangents) {
  const OpRules& rules = derivative_of(step.op);
  if (rules.push == nullptr) {
    const std::vector<bool> varies =
        map_arrays(step.results, [](const Array& result) { return is_inexact(result.dtype()); });
    return transposed([&](const Sparse& cotangents) { return pulled(rules, step, present(tangents), cotangents); },
                      step.results, varies, step.arrays(), tangents);
  }
  Sparse pushed = rules.push(step, tangents);
  pushed.resize(step.results.size());
  for (std::size_t i = 0; i < pushed.size(); ++i) {
    if (pushed[i]) pushed[i] = spread(projected(pushed[i].value(), step.results[i].dtype()), step.results[i]);
  }
  return pushed;
}

std::vector<std::optional<Cotangent>> pull_back_all(const Step& step, const std::vector<bool>& active,
                                                    const std::vector<std::optional<Cotangent>>& cotangents,
                                                    bool with_masks) {
  const OpRules& rules = derivative_of(step.op);
  Sparse values;
  for (const auto& cotangent : cotangents)
    values.push_back(cotangent ? std::optional(cotangent->value) : std::nullopt);
  const Sparse gradients = pulled(rules, step, active, values);
  Sparse masks;
  if (rules.moves && with_masks) {
    const Cotangent& result = cotangents[0].value();
    masks = rules.pull(
        step, active,
        {result.mask ? spread(*result.mask, result.value) : full_like(result.value, true, DType::boolean)});
  }
  masks.resize(active.size());

  std::vector<std::optional<Cotangent>> results(active.size());
  for (std::size_t i = 0; i < active.size(); ++i) {
    if (!active[i] || !gradients[i]) continue;
    results[i] = {gradients[i].value(),
                  masks[i] ? std::optional(summed_to(masks[i].value(), step.array(i).shape())) : std::nullopt};
  }
  return results;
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
