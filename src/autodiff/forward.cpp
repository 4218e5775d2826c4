// Forward mode: each tracer carries its tangent.
#include <algorithm>

#include "autodiff/op_rules.h"
#include "core/fail.h"
#include "fusible/creation.h"
#include "fusible/elementwise.h"
#include "fusible/matmul.h"

namespace fusible {

using namespace detail;

namespace {

// The results of `f` followed by their tangents, which are zeros for integers. Each of the first results
// that has a tangent is flagged in `reached`.
Arrays jvp_of_some(const Function& f, const Arrays& arguments, const Sparse& tangents,
                   std::vector<bool>* reached = nullptr);

Array push_pointwise_or_matmul(const Step& step, const Sparse& tangents) {
  std::optional<Array> total;
  for (std::size_t i = 0; i < tangents.size(); ++i) {
    if (!tangents[i]) continue;
    const Array& tangent = tangents[i].value();
    const Array term = step.op != Op::matmul ? partial(step, i, tangent, false)
                       : i == 0              ? matmul(tangent, step.array(1))
                                             : matmul(step.array(0), tangent);
    total = total ? *total + term : term;
  }
  return total.value();
}

Array push_reduction(const Step& step, const Array& tangent) {
  const std::optional<Array> weights = reduction_weights(step);
  if (!weights) return apply(Op::sum, {tangent}, step.attributes);
  const Array terms = (is_complex(weights->dtype()) ? conj(*weights) : *weights) * tangent;
  // What min and max did not take counts for nothing, even if its tangent is NaN.
  const Array counted = step.op == Op::min || step.op == Op::max ? where(*weights != 0, terms, 0) : terms;
  return apply(Op::sum, {counted}, {.dims = step.attributes.dims, .keepdims = step.attributes.keepdims});
}

Array push_forward(const Step& step, const Sparse& tangents) {
  if (is_pointwise(step.op) || step.op == Op::matmul) return push_pointwise_or_matmul(step, tangents);
  if (is_reduction(step.op)) return push_reduction(step, tangents[0].value());
  if (step.op == Op::full || step.op == Op::full_like) return tangents.back().value();
  if (is_view(step.op)) return apply(step.op, {tangents[0].value()}, step.attributes);
  if (step.op != Op::update) internal_error(fmt::format("{} has no rule for forward mode", name(step.op)));
  return updated(filled(tangents, {step.array(0)})[0], step.attributes.index,
                 tangents[1] ? Operand(tangents[1].value()) : Operand(0));
}

// A backward rule is linear in its cotangents, so its own pullback is the forward rule.
Arrays push_custom(const Step& step, const Sparse& tangents) {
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
  return joined(results,
                filled(pull(vjp_of_some(backward, filled({}, results), varies).second, tangents), results));
}

// A loop carries the tangents beside its state, and scans over those of the rows that have any.
Arrays push_control(const Step& step, const Sparse& tangents) {
  const Attributes& attributes = step.attributes;
  const Arrays operands = step.arrays();
  const std::size_t own = own_operands(attributes, operands.size());
  std::vector<bool> live;  // for each carry
  const auto pushed_body = [&](std::size_t body, std::size_t first, const Arrays& values, Sparse directions) {
    directions.insert(directions.end(), tangents.begin() + std::ssize(directions), tangents.end());
    const auto whole = [&](const Arrays& x) { return bound_body(attributes, body, x)(part(x, first, own)); };
    return jvp_of_some(whole, joined(values, part(operands, values.size())), directions, &live);
  };
  if (step.op == Op::cond) {
    return cond(
        operands[0], [&](const Arrays&) { return pushed_body(0, 1, {}, {}); },
        [&](const Arrays&) { return pushed_body(1, 1, {}, {}); }, {});
  }
  const std::size_t carries = step.op == Op::scan ? static_cast<std::size_t>(attributes.carries) : own;
  const Arrays state = joined(part(operands, 0, carries), filled(tangents, part(operands, 0, carries)));
  Arrays rows = part(operands, carries, own);
  for (std::size_t i = carries; i < own; ++i) {
    if (tangents[i]) rows.push_back(tangents[i].value());
  }
  // (a, b, a', b') to (a, a', b, b'), or back.
  const auto regrouped = [](const Arrays& x, std::size_t first, std::size_t second, std::size_t third) {
    return joined(joined(part(x, 0, first), part(x, second, third)),
                  joined(part(x, first, second), part(x, third)));
  };
  const auto turn = [&](const Arrays& x) {
    Sparse directions;
    for (std::size_t i = 0; i < carries; ++i)
      directions.push_back(live[i] ? std::optional(x[carries + i]) : std::nullopt);
    for (std::size_t i = carries, next = carries + own; i < own; ++i)
      directions.push_back(tangents[i] ? std::optional(x[next++]) : std::nullopt);
    const Arrays both = pushed_body(attributes.bodies.size() - 1, 0,
                                    joined(part(x, 0, carries), part(x, 2 * carries, carries + own)), directions);
    return regrouped(both, carries, both.size() / 2, both.size() / 2 + carries);
  };
  for (std::size_t i = 0; i < carries; ++i) live.push_back(tangents[i] || !is_inexact(operands[i].dtype()));
  find_live_carries(live, turn, state, rows);
  if (step.op == Op::while_loop) {
    return while_loop([&](const Arrays& x) { return bound_body(attributes, 0, operands)(part(x, 0, carries)); },
                      turn, state);
  }
  const Arrays both = scan(turn, state, rows, scan_length(attributes), attributes.reverse);
  return regrouped(both, carries, 2 * carries, both.size() / 2 + carries);
}

class Forward final : public Transform {
 public:
  Forward() : Transform(Kind::derivative) {}

  Array pair(const Array& value, const Array& tangent, bool is_argument = false) {
    return is_inexact(value.dtype()) ? wrap(value.spec(), {nullptr, value, tangent}, is_argument) : value;
  }

  Arrays process(const Call& call) override {
    Step step{call.op, call.attributes, {}};
    Sparse tangents;
    for (const Operand& operand : call.operands) {
      const Tracer* tracer = own(operand);
      tangents.push_back(tracer != nullptr && depends_on(call, tangents.size()) ? tracer->tangent : std::nullopt);
      step.operands.push_back(held_inside(operand));
    }
    if (is_control(call.op)) {
      const Arrays both = call.op == Op::custom_vjp ? push_custom(step, tangents) : push_control(step, tangents);
      Arrays results;
      for (std::size_t i = 0; i < both.size() / 2; ++i) results.push_back(pair(both[i], both[both.size() / 2 + i]));
      return results;
    }
    step.results = apply_any(call.op, step.operands, call.attributes);
    Arrays results = step.results;
    const auto varies = [](const Array& result) { return is_inexact(result.dtype()); };
    if (std::ranges::none_of(results, varies) || std::ranges::none_of(tangents, &std::optional<Array>::has_value))
      return results;
    const Sparse pushed =
        has_definition(call.op)
            ? push_forward_all(step, tangents)
            : Sparse{spread(projected(push_forward(step, tangents), results[0].dtype()), results[0])};
    for (std::size_t i = 0; i < results.size(); ++i) {
      if (pushed[i]) results[i] = pair(results[i], pushed[i].value());
    }
    return results;
  }
};

Arrays jvp_of_some(const Function& f, const Arrays& arguments, const Sparse& tangents, std::vector<bool>* reached) {
  const auto forward = std::make_shared<Forward>();
  Arrays inputs = snapshot(arguments);
  Arrays results;
  Sparse result_tangents;
  forward->run([&] {
    for (std::size_t i = 0; i < inputs.size(); ++i) {
      if (tangents[i]) inputs[i] = forward->pair(inputs[i], tangents[i].value(), true);
    }
    for (const Array& result : snapshot(f(inputs))) {
      const Tracer* tracer = forward->own(result);
      if (tracer != nullptr && reached != nullptr && results.size() < reached->size())
        (*reached)[results.size()] = true;
      results.push_back(forward->held_inside(result).array.value());
      result_tangents.push_back(tracer != nullptr ? tracer->tangent : std::nullopt);
    }
  });
  return map_arrays(joined(results, filled(result_tangents, results)), released);
}

}  // namespace

std::pair<Arrays, Arrays> jvp(const Function& f, const Arrays& arguments, const Arrays& tangents) {
  check_differentiable("jvp", arguments);
  if (tangents.size() != arguments.size())
    fail<TypeError>("jvp: {} arguments need as many tangents, not {}", arguments.size(), tangents.size());
  Sparse directions;
  for (std::size_t i = 0; i < arguments.size(); ++i)
    directions.emplace_back(matched("jvp", tangents[i], arguments[i]));
  const Arrays both = map_arrays(jvp_of_some(f, arguments, directions), Handle::result);
  return {part(both, 0, both.size() / 2), part(both, both.size() / 2)};
}

}  // namespace fusible
