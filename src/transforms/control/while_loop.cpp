#include "core/interrupt.h"
#include "transforms/control/passage.h"

namespace fusible {

using namespace detail;

namespace {

// The body is handed the state, so that a write to that need not copy it.
template <class Body>
Arrays loop_directly(const Function& condition, const Body& body, Arrays state) {
  while (true) {
    check_interrupt();
    const Arrays predicate = condition(snapshot(state));
    check_predicate("while_loop", specs_of(predicate));
    if (!is_true(predicate[0])) return each_of(state, released);
    const Specs before = specs_of(state);
    Arrays given = snapshot(state);
    if (std::ranges::none_of(before, &Spec::weak)) state.clear();
    Arrays next = body(std::move(given));
    check_same("while_loop", "the state before and after the body",
               state.empty() ? before : specs_of(settled(state, specs_of(next))), specs_of(settled(next, before)));
    for (std::size_t i = 0; i < next.size(); ++i) {
      if (!before[i].weak) next[i] = settled({next[i]}, {before[i]})[0];
    }
    state = std::move(next);
  }
}

Arrays loop_traced(const Function& condition, const Function& body, Arrays state) {
  Staged next = stage_loop(optional_body(body), state, {});
  Staged test = with_settled_results(stage(condition, specs_of(state)), {});
  return apply_control(Described(While{}), state, listed(std::move(test), std::move(next)));
}

}  // namespace

void While::check(const Arrays& operands, const std::vector<Staged>& staged) {
  check_count(name, staged, 2);
  for (const Staged& body : staged) check_body(name, body, specs_of(operands), true);
  check_predicate(name, results_of(staged[0]));
  check_same(name, "the state before and after the body", specs_of(operands), results_of(staged[1]));
}

Arrays While::run(const Arrays& operands, const Bindings& bindings) const {
  const Function condition = bound_body(bodies, 0, operands, bindings);
  if (innermost_transform() != nullptr)
    return loop_traced(condition, bound_body(bodies, 1, operands, bindings), own(operands));
  const Arrays captured = part(operands, operands.size() - bodies[1]->captures());
  const auto turn = [&](Arrays state) {
    return detail::run(*bodies[1], joined(std::move(state), captured), bindings);
  };
  return loop_directly(condition, turn, own(operands));
}

// It runs until every item is done. One that is absent from the body can neither raise nor loop there.
Arrays While::batch(const Batched& batched) const {
  const std::size_t size = own_operands(bodies, batched.operands.size());
  const auto going_on = [&](const Arrays& state) {
    return among(batched.items, !logical_not(mapped_body(batched, 0, 0, state, size, batched.items)[0]));
  };
  const auto turn = [&](const Arrays& state) {
    const Items going = going_on(state);
    return chosen(going.present.value(), mapped_body(batched, 1, 0, state, size, going), state);
  };
  return while_loop([&](const Arrays& state) { return Arrays{any(going_on(state).present.value())}; }, turn,
                    batched.batches(size));
}

Pushed While::run_forward_mode(const Step& step, const Derivatives& tangents) const {
  ControlPush push(step, tangents);
  const auto goes_on = [&](const Arrays& x) {
    return bound_body(bodies, 0, step.arrays())(push.results_of(x).first);
  };
  return push.loop(own_operands(bodies, step.operands.size()),
                   [&](const Function& turn, const Arrays& state, const Arrays& /*rows*/) {
                     return while_loop(goes_on, turn, state);
                   });
}

Arrays while_loop(const Function& condition, const Function& body, const Arrays& state) {
  if (innermost_transform(Transform::Kind::trace) == nullptr &&
      innermost_transform(Transform::Kind::batch) == nullptr) {
    return loop_directly(condition, body, state);
  }
  return loop_traced(condition, body, state);
}

}  // namespace fusible
