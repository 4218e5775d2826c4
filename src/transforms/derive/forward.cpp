// Forward mode: each tracer carries its tangent.

#include "transforms/control/control.h"
#include "transforms/derive/overflow.h"

namespace fusible {

using namespace detail;

namespace {

class Forward final : public Transform {
 public:
  Forward() : Transform(Kind::derivative) {}

  Array pair(const Array& value, const std::optional<Derivative>& tangent, Marks marks, bool is_argument = false) {
    if (!tangent || !is_inexact(value.dtype())) return value;
    marks.mask = tangent->mask;
    const bool has_marks = marks.mask || !marks.exponentials.empty();
    return wrap(
        value.spec(),
        {nullptr, value, tangent->value, 0, has_marks ? std::make_shared<const Marks>(std::move(marks)) : nullptr},
        is_argument);
  }

  std::optional<Derivative> tangent_of(const Operand& operand) const {
    const Tracer* tracer = own(operand);
    if (tracer == nullptr) return std::nullopt;
    return Derivative{tracer->tangent.value(), tracer->marks != nullptr ? tracer->marks->mask : std::nullopt};
  }

  Arrays process(const Call& call) override {
    Step step{call.op.clone(), {}};
    Derivatives tangents;
    for (const Operand& operand : call.operands) {
      tangents.push_back(call.op.depends_on(call, tangents.size()) ? tangent_of(operand) : std::nullopt);
      step.operands.push_back(held_inside(operand));
    }
    Derivatives pushed;
    Marks marks;
    if (call.op.is_control()) {
      std::tie(step.results, pushed) = push_forward_control(step, tangents);
    } else {
      step.results = apply_all({call.op, operands_of(step.operands)});
      const auto varies = [](const Array& result) { return is_inexact(result.dtype()); };
      if (std::ranges::none_of(step.results, varies) ||
          std::ranges::none_of(tangents, &std::optional<Derivative>::has_value))
        return step.results;
      marks = follow_overflow(*this, call, step);
      pushed = push_forward(step, tangents);
    }
    for (std::size_t i = 0; i < pushed.size(); ++i) step.results[i] = pair(step.results[i], pushed[i], marks);
    return std::move(step.results);
  }
};

}  // namespace

Pushed detail::jvp_of_some(const Function& f, const Arrays& arguments, const Derivatives& tangents) {
  const auto forward = std::make_shared<Forward>();
  Arrays inputs = snapshot(arguments);
  Arrays results;
  Derivatives pushed;
  forward->run([&] {
    for (std::size_t i = 0; i < inputs.size(); ++i) inputs[i] = forward->pair(inputs[i], tangents[i], {}, true);
    for (const Array& result : snapshot(f(inputs))) {
      results.push_back(forward->held_inside(result).array.value());
      pushed.push_back(forward->tangent_of(result));
    }
  });
  return {each_of(results, released), pushed};
}

std::pair<Arrays, Arrays> jvp(const Function& f, const Arrays& arguments, const Arrays& tangents) {
  check_differentiable("jvp", arguments);
  if (tangents.size() != arguments.size())
    fail<TypeError>("jvp: {} arguments need as many tangents, not {}", arguments.size(), tangents.size());
  Sparse directions;
  for (std::size_t i = 0; i < arguments.size(); ++i)
    directions.emplace_back(matched("jvp", tangents[i], arguments[i]));
  const auto [results, pushed] = jvp_of_some(f, arguments, unmasked(directions));
  return {each_of(results, Handle::result), each_of(filled(values_of(pushed), results), handed_out)};
}

}  // namespace fusible
