// Forward mode through control flow. Each value in a body travels with its tangent, and with that one's mask if any
// operand has one.
#include "autodiff/tape.h"
#include "fusible/creation.h"
#include "fusible/elementwise.h"

namespace fusible::detail {
namespace {

// A backward rule is linear in its cotangents, so its own pullback is the forward rule.
Pushed push_custom(const Step& step, const Derivatives& tangents) {
  const CustomVjp rule = custom_of(step.attributes);
  const Arrays primals = step.arrays();
  const auto forward = run_custom_forward(rule, primals);
  const Arrays& results = forward.first;
  std::vector<bool> active;
  for (const auto& tangent : tangents) active.push_back(tangent.has_value());
  const auto backward = [&](const Arrays& cotangents) {
    return filled(run_custom_backward(rule, forward.second, cotangents, primals, active), primals);
  };
  const auto varies = map_arrays(results, [](const Array& result) { return is_inexact(result.dtype()); });
  return {results, unmasked(pull(record(backward, filled({}, results), varies), tangents))};
}

class ControlPush {
 public:
  ControlPush(const Step& step, const Derivatives& tangents)
      : attributes_(step.attributes),
        tangents_(tangents),
        operands_(step.arrays()),
        own_(own_operands(attributes_, operands_.size())),
        with_masks_(has_mask(tangents)) {}

  Pushed branches() {
    return results_of(cond(
        operands_[0], [&](const Arrays& x) { return pushed_body(0, 1, {x, tangents_}); },
        [&](const Arrays& x) { return pushed_body(1, 1, {x, tangents_}); }, operands_));
  }

  // A scan takes the tangents of only those rows that have any.
  Pushed loop(Op op) {
    const std::size_t carries = op == Op::scan ? static_cast<std::size_t>(attributes_.carries) : own_;
    Arrays state;
    Arrays rows;
    for (std::size_t i = 0; i < own_; ++i) {
      if (i < carries) live_.push_back(tangents_[i] || !is_inexact(operands_[i].dtype()));
      if (i < carries || tangents_[i]) {
        append(i < carries ? state : rows, operands_[i], tangents_[i]);
      } else {
        rows.push_back(operands_[i]);
      }
    }
    const auto turn = [&](const Arrays& x) {
      Reader reader(x);
      Pushed inputs;
      for (std::size_t i = 0; i < own_; ++i) {
        inputs.first.push_back(reader.next());
        inputs.second.emplace_back();
        if (i < carries || tangents_[i]) inputs.second.back() = reader.derivative(with_masks_);
        if (i < carries && !live_[i]) inputs.second.back().reset();
      }
      return pushed_body(attributes_.bodies.size() - 1, 0, inputs);
    };
    const auto goes_on = [&](const Arrays& x) {
      return bound_body(attributes_, 0, operands_)(results_of(x).first);
    };
    find_live_carries(live_, carries, turn, state, rows);
    return results_of(op == Op::scan ? scan(turn, state, rows, scan_length(attributes_), attributes_.reverse)
                                     : while_loop(goes_on, turn, state));
  }

 private:
  void append(Arrays& list, const Array& value, const std::optional<Derivative>& tangent) const {
    list.push_back(value);
    list.push_back(filled(values_of({tangent}), {value})[0]);
    if (with_masks_) list.push_back(tangent ? tangent->full_mask() : full_like(value, false, DType::boolean));
  }

  // One body, with the op's first operands replaced.
  Arrays pushed_body(std::size_t body, std::size_t first, Pushed inputs) {
    for (std::size_t i = inputs.first.size(); i < operands_.size(); ++i) {
      inputs.first.push_back(operands_[i]);
      inputs.second.push_back(tangents_[i]);
    }
    const auto whole = [&](const Arrays& x) { return bound_body(attributes_, body, x)(part(x, first, own_)); };
    const auto [results, pushed] = jvp_of_some(whole, inputs.first, inputs.second);
    live_.resize(std::max(live_.size(), results.size()));
    Arrays list;
    for (std::size_t i = 0; i < results.size(); ++i) {
      live_[i] = live_[i] || pushed[i];
      append(list, results[i], pushed[i]);
    }
    return list;
  }

  Pushed results_of(const Arrays& list) const {
    Pushed results;
    for (Reader reader(list); !reader.is_done();) {
      results.first.push_back(reader.next());
      const Derivative tangent = reader.derivative(with_masks_);
      results.second.push_back(live_[results.second.size()] ? std::optional(tangent) : std::nullopt);
    }
    return results;
  }

  const Attributes& attributes_;
  const Derivatives& tangents_;
  Arrays operands_;
  std::size_t own_;
  bool with_masks_;
  std::vector<bool> live_;  // for each result, whether a tangent reaches it
};

}  // namespace

Pushed push_forward_control(const Step& step, const Derivatives& tangents) {
  if (step.op == Op::custom_vjp) return push_custom(step, tangents);
  ControlPush push(step, tangents);
  return step.op == Op::cond ? push.branches() : push.loop(step.op);
}

}  // namespace fusible::detail
