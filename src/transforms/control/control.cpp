#include "transforms/control/control.h"

#include "dispatch/placement.h"
#include "transforms/control/ops.h"

namespace fusible::detail {
namespace {

template <class Visit>
auto visit_control(const Operation& op, Visit visit) {
  if (const auto* cond = op.as<Cond>()) return visit(*cond);
  if (const auto* loop = op.as<While>()) return visit(*loop);
  if (const auto* scan = op.as<Scan>()) return visit(*scan);
  return visit(*op.as<Custom>());
}

Specs arguments_of(const Staged& body) {
  return body.code.specs_of(std::span(body.code.inputs).first(body.code.arguments));
}

// The dtype that a weak value takes when it must agree with `other`.
DType settled_dtype(const Spec& own, const Spec& other) {
  const bool fits = is_integer(own.dtype) ? other.dtype != DType::boolean : kind(other.dtype) >= kind(own.dtype);
  return fits ? other.dtype : own.dtype;
}

// Settles some weak parts of a carry, given what the body makes of it. One part may feed another, so those that
// meet an array go first, then those that become another kind of number, and then the rest.
void settle_some(Arrays& carry, const Specs& results) {
  const auto urgency = [&](std::size_t i) {
    if (!carry[i].is_weak()) return 0;
    if (i >= results.size()) return 1;
    return !results[i].weak ? 3 : results[i].dtype != carry[i].dtype() ? 2 : 1;
  };
  int most = 1;
  for (std::size_t i = 0; i < carry.size(); ++i) most = std::max(most, urgency(i));
  for (std::size_t i = 0; i < carry.size(); ++i) {
    if (urgency(i) == most) carry[i] = settled({carry[i]}, {i < results.size() ? results[i] : carry[i].spec()})[0];
  }
}

}  // namespace

Arrays apply_control(const Operation& op, Arrays operands, std::vector<Staged> bodies) {
  visit_control(op, [&](const auto& own) { own.check(operands, bodies); });
  const std::shared_ptr<Operation> whole = op.clone();
  for (Staged& body : bodies) {
    operands = joined(std::move(operands), body.captured);
    for (const Instruction& instruction : body.code.instructions)
      whole->bodies().use_symbol |= uses_symbol(*instruction.op);
    whole->bodies().push_back(std::make_shared<const Code>(std::move(body.code)));
  }
  if (const std::optional<Arrays> results = offer({*whole, operands_of(operands)}))
    return each_of(*results, Handle::result);
  const TransformScope none(nullptr);
  const auto* scan = whole->as<Scan>();
  return scan != nullptr ? scan->run_directly(snapshot(operands)) : run_control(*whole, snapshot(operands));
}

Arrays run_control(const Operation& op, const Arrays& operands, const Bindings& bindings) {
  const ProgramOnGpu place(operands);
  return visit_control(op, [&](const auto& own) { return own.run(operands, bindings); });
}

Pushed push_forward_control(const Step& step, const Derivatives& tangents) {
  return visit_control(*step.op, [&](const auto& own) { return own.run_forward_mode(step, tangents); });
}

Terms pull_back_control(const Step& step, const Active& active, const Derivatives& cotangents,
                        const std::vector<bool>& need_masks) {
  if (const auto* scan = step.op->as<Scan>()) return scan->terms(step, active, cotangents, need_masks);
  if (const auto* cond = step.op->as<Cond>()) return cond->terms(step, active, cotangents, need_masks);
  fail<TypeError>(
      "grad: reverse mode cannot go through a traced while_loop, whose number of turns is unknown; use scan, or "
      "jvp");
}

bool bodies_contain(const Operation& op, const std::function<bool(const Operation&)>& test) {
  return std::ranges::any_of(op.bodies(), [&](const std::shared_ptr<const Code>& body) {
    return std::ranges::any_of(body->instructions, [&](const Instruction& inner) {
      return test(*inner.op) || bodies_contain(*inner.op, test);
    });
  });
}

std::size_t own_operands(const Bodies& bodies, std::size_t operands) {
  for (const auto& body : bodies) operands -= body->captures();
  return operands;
}

Function bound_body(const Bodies& bodies, std::size_t body, const Arrays& operands, const Bindings& bindings) {
  std::size_t first = own_operands(bodies, operands.size());
  for (std::size_t earlier = 0; earlier < body; ++earlier) first += bodies[earlier]->captures();
  const std::shared_ptr<const Code>& code = bodies[body];
  return [code, bindings, captured = part(operands, first, first + code->captures())](const Arrays& arguments) {
    return run(*code, joined(arguments, captured), bindings);
  };
}

Function whole_body(const Bodies& bodies, std::size_t body, std::size_t first) {
  return [&bodies, body, first](const Arrays& operands) {
    return bound_body(bodies, body, operands)(part(operands, first, own_operands(bodies, operands.size())));
  };
}

std::string describe(const Specs& specs) {
  std::string text = "(";
  for (const Spec& spec : specs) text.append(text.size() > 1 ? ", " : "").append(to_string(spec));
  return text.append(")");
}

Specs first_of(Specs specs, std::size_t count) {
  specs.resize(std::min(count, specs.size()));
  return specs;
}

Function optional_body(Function body) {
  return [body = std::move(body)](const Arrays& arguments) {
    innermost_transform()->may_not_run = true;
    return body(arguments);
  };
}

Arrays settled(Arrays values, const Specs& models) {
  for (std::size_t i = 0; i < values.size(); ++i) {
    if (values[i].is_weak())
      values[i] =
          full({}, values[i], i < models.size() ? settled_dtype(values[i].spec(), models[i]) : values[i].dtype());
  }
  return values;
}

Staged with_settled_results(Staged body, const Specs& models) {
  if (std::ranges::none_of(results_of(body), &Spec::weak)) return body;
  const auto again = [&](const Arrays& arguments) {
    return settled(run(body.code, joined(arguments, body.captured)), models);
  };
  return stage(optional_body(again), arguments_of(body));
}

Staged stage_loop(const Function& body, Arrays& carry, const Specs& others) {
  const auto trace_body = [&] {
    Specs specs = specs_of(carry);
    specs.insert(specs.end(), others.begin(), others.end());
    return stage(body, specs);
  };
  while (std::ranges::any_of(carry, &Array::is_weak)) settle_some(carry, results_of(trace_body()));
  return with_settled_results(trace_body(), specs_of(carry));
}

void check_same(std::string_view function, std::string_view what, const Specs& a, const Specs& b) {
  const auto agree = [](const Spec& x, const Spec& y) { return x.dtype == y.dtype && may_equal(x.shape, y.shape); };
  if (!std::ranges::equal(a, b, agree))
    fail<TypeError>("{}: {} must be the same, but they are {} and {}", function, what, describe(a), describe(b));
}

void check_predicate(std::string_view function, const Specs& specs) {
  if (specs.size() != 1 || !specs[0].shape.empty())
    fail<TypeError>("{}: the predicate must be one 0-d array, not {}", function, describe(specs));
}

void check_count(std::string_view function, const std::vector<Staged>& bodies, std::size_t needed) {
  if (bodies.size() != needed)
    fail<ValueError>("{}: it needs {} bodies, but has {}", function, needed, bodies.size());
}

void check_arguments(std::string_view function, const Staged& body, const Specs& given) {
  if (given != arguments_of(body))
    fail<TypeError>("{}: a body takes {}, but is given {}", function, describe(arguments_of(body)),
                    describe(given));
}

void check_body(std::string_view function, const Staged& body, const Specs& given, bool carried) {
  check_arguments(function, body, given);
  if (std::ranges::any_of(results_of(body), &Spec::weak) || (carried && std::ranges::any_of(given, &Spec::weak)))
    fail<TypeError>("{}: a body cannot carry or return a weak number; give it a dtype with astype", function);
}

bool is_true(const Array& predicate) { return approximate(known_value(predicate).value().item()) != 0.0; }

}  // namespace fusible::detail
