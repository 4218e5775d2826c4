#include "transforms/derive/steps.h"

#include "transforms/derive/tape.h"

namespace fusible::detail {
namespace {

Sparse pushed(const Step& step, const Sparse& tangents) {
  Sparse results = step.op->push(step, tangents);
  results.resize(step.results.size());
  for (std::size_t i = 0; i < results.size(); ++i) {
    if (results[i]) results[i] = spread(projected(results[i].value(), step.results[i].dtype()), step.results[i]);
  }
  return results;
}

// The transpose of the forward rule, which is linear in the tangents.
Sparse transposed(const Step& step, const Active& active, const Derivatives& cotangents) {
  const auto linear = [&](const Arrays& inputs) {
    Sparse tangents(inputs.size());
    for (std::size_t i = 0; i < inputs.size(); ++i) {
      if (active[i]) tangents[i] = inputs[i];
    }
    return filled(pushed(step, tangents), step.results);
  };
  return pull(record(linear, filled({}, step.arrays()), active), cotangents);
}

Sparse pulled(const Step& step, const Active& active, const Derivatives& cotangents) {
  if (!step.op->nature.has_pull) return transposed(step, active, cotangents);
  Sparse gradients = step.op->pull(step, active, values_of(cotangents));
  gradients.resize(active.size());
  for (std::size_t i = 0; i < active.size(); ++i) {
    gradients[i] =
        active[i] && gradients[i] ? std::optional(fit({gradients[i].value()}, step.array(i)).value) : std::nullopt;
  }
  return gradients;
}

// Where the derivatives reach, unless one of them has no mask.
std::optional<Array> reached(const Step& step, const Derivatives& derivatives, bool backward) {
  std::optional<Array> all;
  for (const auto& derivative : derivatives) {
    if (!derivative) continue;
    const auto mask = derivative->mask ? step.op->reached(step, derivative->full_mask(), backward) : std::nullopt;
    if (!mask) return std::nullopt;
    all = all ? *all | *mask : mask;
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

}  // namespace

Derivatives push_forward(const Step& step, const Derivatives& tangents) {
  if (step.op->nature.follows_masks) return {step.op->forward(step, tangents)};
  const Sparse values = pushed(step, values_of(tangents));
  if (!has_mask(tangents)) return unmasked(values);
  if (!step.op->nature.only_moves) return confined(values, reached(step, tangents, false));
  Sparse masks;
  for (const auto& tangent : tangents)
    masks.push_back(tangent ? std::optional(astype(tangent->full_mask(), tangent->value.dtype())) : std::nullopt);
  return {Derivative{values[0].value(), step.op->push(step, masks)[0].value() != 0}};
}

Derivatives pull_back(const Step& step, const Active& active, const Derivatives& cotangents, bool with_masks) {
  if (step.op->nature.follows_masks) {
    Derivatives gradients(active.size());
    for (std::size_t i = 0; i < active.size(); ++i) {
      if (active[i]) gradients[i] = fit(step.op->backward(step, i, cotangents[0].value()), step.array(i));
    }
    return gradients;
  }
  const Sparse values = pulled(step, active, cotangents);
  if (!step.op->nature.only_moves) return confined(values, reached(step, cotangents, true));
  Derivatives gradients = unmasked(values);
  if (!with_masks) return gradients;
  const Sparse masks = step.op->pull(step, active, {cotangents[0].value().full_mask()});
  for (std::size_t i = 0; i < masks.size(); ++i) {
    if (gradients[i] && masks[i]) gradients[i].value().mask = summed_to(masks[i].value(), step.array(i).shape());
  }
  return gradients;
}

void check_differentiable(std::string_view function, const Arrays& arguments) {
  for (const Array& argument : arguments) {
    if (is_inexact(argument.dtype())) continue;
    fail<TypeError>(
        "{}: cannot differentiate with respect to an input of {}, since integers and booleans have no gradient; "
        "cast it to a float",
        function, name(argument.dtype()));
  }
}

Array matched(std::string_view function, const Array& given, const Array& value) {
  if (!may_equal(given.shape(), value.shape())) {
    fail<ValueError>("{}: a derivative of shape {} does not match its value of shape {}", function,
                     describe(given.shape()), describe(value.shape()));
  }
  if (is_complex(given.dtype()) && !is_complex(value.dtype())) {
    fail<TypeError>("{}: a {} derivative does not match its {} value", function, name(given.dtype()),
                    name(value.dtype()));
  }
  return projected(snapshot(given), value.dtype());
}

}  // namespace fusible::detail
