#include "transforms/control/passage.h"

namespace fusible {

using namespace detail;

namespace {

// The terms that one branch gives, which are zero and masked unless it was taken.
Terms pull_back_branch(const Step& step, std::size_t body, const Active& active, const Derivatives& cotangents,
                       const std::vector<bool>& need_masks) {
  const Arrays operands = step.arrays();
  Terms terms;
  const auto taken = [&](const Arrays& given) {
    std::vector<Total> totals =
        pull_totals(record(whole_body(step.op->bodies(), body, 1), given, active), cotangents, need_masks);
    for (std::size_t i = 0; i < totals.size(); ++i) {
      Gradient& gradient = terms.emplace_back(i, totals[i].take_with_reads()).second;
      if (gradient.whole && gradient.whole->mask && !is_fixed(gradient.whole->mask->shape()))
        gradient.whole->mask = gradient.whole->full_mask();
    }
    return flattened(terms);
  };
  const auto skipped = [&](const Arrays& given) {
    Arrays nothing;
    each_array(terms, [&](std::size_t operand, const Array& x) {
      nothing.push_back(is_fixed(x.shape()) ? zeros(x.shape(), x.dtype())
                                            : full_like(given[operand], false, x.dtype()));
    });
    return nothing;
  };
  const Array is_taken = body == 0 ? !logical_not(operands[0]) : logical_not(operands[0]);
  const Arrays results = cond(is_taken, taken, skipped, operands);
  Reader reader(results);
  refill(terms, reader);
  for (auto& [operand, gradient] : terms) {
    if (!need_masks[operand]) continue;
    if (gradient.whole && !gradient.whole->mask) gradient.whole->mask = is_taken;
    for (Read& read : gradient.reads) read.cotangent.mask = read.cotangent.mask.value_or(is_taken);
  }
  return terms;
}

}  // namespace

void Cond::check(const Arrays& operands, const std::vector<Staged>& staged) {
  check_count(name, staged, 2);
  for (const Staged& body : staged) check_body(name, body, specs_of(part(operands, 1)), false);
  check_predicate(name, {operands[0].spec()});
  check_same(name, "the results of the branches", results_of(staged[0]), results_of(staged[1]));
}

Arrays Cond::run(const Arrays& operands, const Bindings& bindings) const {
  return cond(operands[0], bound_body(bodies, 0, operands, bindings), bound_body(bodies, 1, operands, bindings),
              part(own(operands), 1));
}

// Where items disagree, both branches run. An item that is absent from one can neither raise nor loop there.
Arrays Cond::batch(const Batched& batched) const {
  // It takes all the operands. An op on an ordinary array that it captured would run even if the branch does not.
  const auto branch = [&](std::size_t which, const Items& items) -> Function {
    return [&batched, which, &items](const Arrays& all) { return mapped_body(batched, which, 1, all, 0, items); };
  };
  const Arrays operands = batched.arrays();
  const Items& items = batched.items;
  if (!batched.mapped[0]) return cond(operands[0], branch(0, items), branch(1, items), operands);
  const Array is_skipped = logical_not(operands[0]);
  const Array is_taken = !is_skipped;
  if (!bodies_contain(batched.call.op, &Operation::may_fail))
    return chosen(is_taken, branch(0, items)(operands), branch(1, items)(operands));

  // A branch that no item takes gives zeros. If their shapes cannot be written down, the other one stands in.
  const std::array sides{among(items, is_taken), among(items, is_skipped)};
  Specs specs = infer(batched.call);
  for (Spec& spec : specs) spec.shape = prepended(items.size, spec.shape);
  const auto if_any = [&](std::size_t which) {
    const auto nothing = [&](const Arrays& all) {
      if (std::ranges::any_of(specs, has_unknown, &Spec::shape)) return branch(1 - which, sides[1 - which])(all);
      return each_of(specs, [&](const Spec& spec) { return zeros(spec.shape, spec.dtype); });
    };
    return cond(any(sides[which].present.value()), branch(which, sides[which]), nothing, operands);
  };
  return chosen(is_taken, if_any(0), if_any(1));
}

Pushed Cond::run_forward_mode(const Step& step, const Derivatives& tangents) {
  ControlPush push(step, tangents);
  return push.results_of(cond(
      step.array(0), [&](const Arrays& x) { return push.body(0, 1, {x, tangents}); },
      [&](const Arrays& x) { return push.body(1, 1, {x, tangents}); }, step.arrays()));
}

// A body is run again on the way back.
Terms Cond::terms(const Step& step, const Active& active, const Derivatives& cotangents,
                  const std::vector<bool>& need_masks) {
  Terms both = pull_back_branch(step, 0, active, cotangents, need_masks);
  std::ranges::move(pull_back_branch(step, 1, active, cotangents, need_masks), std::back_inserter(both));
  return both;
}

Arrays cond(const Array& predicate, const Function& if_true, const Function& if_false, const Arrays& operands) {
  check_predicate("cond", {predicate.spec()});
  if (known_value(predicate))
    return each_of((is_true(predicate) ? if_true : if_false)(snapshot(operands)), released);
  Staged yes = stage(optional_body(if_true), specs_of(operands));
  Staged no = with_settled_results(stage(optional_body(if_false), specs_of(operands)), results_of(yes));
  yes = with_settled_results(std::move(yes), results_of(no));
  return apply_control(Described(Cond{}), joined({predicate}, operands), listed(std::move(yes), std::move(no)));
}

}  // namespace fusible
