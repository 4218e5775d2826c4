#include "transforms/control/passage.h"

namespace fusible {

using namespace detail;

namespace {

// Tracing a custom derivative traces the calls in it, which usually include the function itself. Past this depth
// only their primal is traced, and their rules wait as functions for a derivative of that order.
constexpr int deepest_custom_rule = 2;
constinit thread_local int custom_depth = 0;

// A backward rule takes the residuals, then the cotangents of the results.
Specs backward_arguments(const Staged& primal, const Staged& forward) {
  Specs specs = results_of(forward);
  check_same("custom_vjp", "the results of the function and of its forward rule", results_of(primal),
             first_of(specs, primal.code.outputs.size()));
  std::rotate(specs.begin(), specs.begin() + std::ssize(primal.code.outputs), specs.end());
  return specs;
}

// Throws TypeError if a custom function took one of these values by closure from a transform that it runs outside.
void check_not_captured(const Arrays& values) {
  for (const Array& value : snapshot(values)) {
    if (!value.is_traced()) continue;
    const Transform* owner = Handle::cell(value).tracer->transform.get();
    const Transform* active = innermost_transform();
    while (active != nullptr && active != owner) active = active->outer();
    if (active == nullptr) {
      fail<TypeError>("custom_vjp: the function captures a {} value; pass it as an argument",
                      owner->kind() == Transform::Kind::batch ? "mapped" : "differentiated");
    }
  }
}

// Checks that the rule gives a fitting cotangent for each `active` argument.
Sparse run_custom_backward(const CustomVjp& rule, const Arrays& residuals, const Arrays& cotangents,
                           const Arrays& primals, const Active& active) {
  const Arrays given = rule.backward(snapshot(residuals), snapshot(cotangents));
  Sparse result(primals.size());
  for (std::size_t i = 0; i < primals.size(); ++i) {
    if (!active[i]) continue;
    if (i >= given.size()) {
      fail<TypeError>(
          "custom_vjp: the backward rule gives no cotangent for a differentiated {}; if the function captures it, "
          "pass it as an argument",
          to_string(primals[i].spec()));
    }
    result[i] = matched("custom_vjp", given[i], primals[i]);
  }
  return result;
}

}  // namespace

CustomVjp Custom::function(const Bindings& bindings) const {
  if (bodies.empty()) return *untraced;
  const auto call = [all = bodies, bindings](std::size_t body, const Arrays& operands) {
    return bound_body(all, body, operands, bindings)(part(operands, 0, own_operands(all, operands.size())));
  };
  CustomVjp whole{[call](const Arrays& operands) { return call(0, operands); }, nullptr, nullptr};
  if (untraced) return {whole.primal, untraced->forward, untraced->backward};
  if (bodies.size() == 1) return whole;
  // What the bodies captured travels to the backward rule after the residuals.
  const std::size_t results = bodies[0]->outputs.size();
  const std::size_t arguments = bodies[0]->arguments;
  const std::size_t residuals = bodies[1]->outputs.size() - results;
  whole.forward = [=](const Arrays& operands) {
    const Arrays all = call(1, operands);
    return std::pair(part(all, 0, results), joined(part(all, results), part(operands, arguments)));
  };
  whole.backward = [=](const Arrays& saved, const Arrays& cotangents) {
    return call(2, joined(joined(part(saved, 0, residuals), cotangents), part(saved, residuals)));
  };
  return whole;
}

void Custom::check(const Arrays& operands, const std::vector<Staged>& staged) {
  check_count(name, staged, staged.size() == 1 ? 1 : 3);
  for (std::size_t i = 0; i < staged.size(); ++i)
    check_arguments(name, staged[i], i < 2 ? specs_of(operands) : backward_arguments(staged[0], staged[1]));
}

// An operand that is not mapped stays as it is, so that it may be weak, and its cotangent sums over the batch.
Arrays Custom::batch(const Batched& batched) const {
  const CustomVjp rule = function();
  const auto map_operands = [mapped = batched.mapped, size = batched.items.size](const Function& f,
                                                                                 const Arrays& x) {
    Arrays results = map_over(f, x, mapped, {size});
    check_not_captured(results);
    return results;
  };
  CustomVjp each{[=](const Arrays& x) { return map_operands(rule.primal, x); }, nullptr, nullptr};
  if (rule.forward) {
    each.forward = [=](const Arrays& x) {
      std::size_t results = 0;
      const auto flat = [&](const Arrays& item) {
        const auto [outputs, residuals] = rule.forward(item);
        results = outputs.size();
        return joined(outputs, residuals);
      };
      const Arrays all = map_operands(flat, x);
      return std::pair(part(all, 0, results), part(all, results));
    };
    each.backward = [rule, mapped = batched.mapped, size = batched.items.size](const Arrays& residuals,
                                                                               const Arrays& cotangents) {
      const auto flat = [&](const Arrays& item) {
        return rule.backward(part(item, 0, residuals.size()), part(item, residuals.size()));
      };
      const Arrays all = joined(residuals, cotangents);
      Arrays gradients = map_over(flat, all, std::vector(all.size(), true), {size});
      for (std::size_t i = 0; i < std::min(gradients.size(), mapped.size()); ++i) {
        if (!mapped[i]) gradients[i] = sum(gradients[i], Dims{0});
      }
      return gradients;
    };
  }
  return custom_vjp(each, batched.arrays());
}

// A backward rule is linear in its cotangents, so its own pullback is the forward rule.
Pushed Custom::run_forward_mode(const Step& step, const Derivatives& tangents) const {
  const CustomVjp rule = function();
  const Arrays primals = step.arrays();
  const auto forward = run_forward(primals);
  const Arrays& results = forward.first;
  std::vector<bool> active;
  for (const auto& tangent : tangents) active.push_back(tangent.has_value());
  const auto backward = [&](const Arrays& cotangents) {
    return filled(run_custom_backward(rule, forward.second, cotangents, primals, active), primals);
  };
  const auto varies = each_of(results, [](const Array& result) { return is_inexact(result.dtype()); });
  return {results, unmasked(pull(record(backward, filled({}, results), varies), tangents))};
}

std::pair<Arrays, Arrays> Custom::run_forward(const Arrays& primals) const {
  const CustomVjp rule = function();
  if (!rule.forward) {
    fail<TypeError>(
        "custom_vjp: a rule that calls a custom_vjp function can be differentiated only twice once it is in a "
        "program's text, has a symbolic extent or captures a traced value; differentiate first, and then trace");
  }
  const auto [results, residuals] = rule.forward(snapshot(primals));
  check_not_captured(joined(results, residuals));
  const auto kept = [](const Array& result) { return result.is_weak() ? snapshot(result) : released(result); };
  return {each_of(results, kept), snapshot(residuals)};
}

Derivatives Custom::pull_saved(const Entry& entry, const Derivatives& cotangents) const {
  const Step& step = entry.step;
  return unmasked(run_custom_backward(function(), entry.residuals, filled(values_of(cotangents), step.results),
                                      step.arrays(), entry.active()));
}

Arrays custom_vjp(const CustomVjp& function, const Arrays& arguments) {
  if (std::ranges::none_of(snapshot(arguments), &Array::is_traced)) return function.primal(arguments);
  if (innermost_transform(Transform::Kind::trace) == nullptr) {
    const Described op(Custom{{}, std::make_shared<const CustomVjp>(function)});
    return each_of(offer({op, operands_of(arguments)}).value(), Handle::result);
  }
  std::vector<Staged> bodies = listed(stage(function.primal, specs_of(arguments)));
  if (function.forward && custom_depth < deepest_custom_rule) {
    const std::unique_ptr<int, void (*)(int*)> deeper(&++custom_depth, [](int* depth) { --*depth; });
    bodies.push_back(
        stage([&](const Arrays& x) { return std::apply(joined, function.forward(x)); }, specs_of(arguments)));
    const Specs saved = backward_arguments(bodies[0], bodies[1]);
    const std::size_t residuals = saved.size() - bodies[0].code.outputs.size();
    bodies.push_back(stage(
        [&](const Arrays& x) { return function.backward(part(x, 0, residuals), part(x, residuals)); }, saved));
  }
  // Rules that run later could see neither what this trace captured nor what its symbols come to stand for.
  const bool can_wait = function.forward && bodies.size() == 1 && bodies[0].captured.empty() &&
                        std::ranges::all_of(arguments, [](const Array& x) { return is_fixed(x.shape()); });
  return apply_control(Described(Custom{{}, can_wait ? std::make_shared<const CustomVjp>(function) : nullptr}),
                       arguments, std::move(bodies));
}

}  // namespace fusible
