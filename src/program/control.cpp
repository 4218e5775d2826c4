#include "program/control.h"

#include <algorithm>
#include <utility>

#include "core/fail.h"
#include "core/interrupt.h"
#include "fusible/creation.h"
#include "ops/shape_rules.h"
#include "program/scan.h"

namespace fusible {

using namespace detail;

namespace {

// Tracing a custom derivative traces the calls in it, which usually include the function itself. Past this depth
// only their primal is traced, and their rules wait as functions for a derivative of that order.
constexpr int deepest_custom_rule = 2;
constinit thread_local int custom_depth = 0;

std::vector<Spec> specs_of(const Arrays& arrays) { return map_arrays(arrays, &Array::spec); }
std::vector<Spec> results_of(const Staged& body) { return body.code.specs_of(body.code.outputs); }

std::vector<Spec> arguments_of(const Staged& body) {
  return body.code.specs_of(std::span(body.code.inputs).first(body.code.arguments));
}
Spec row_spec(const Array& source) { return {Shape(std::span(source.shape()).subspan(1)), source.dtype()}; }

// The dtype that a weak value takes when it must agree with `other`.
DType settled_dtype(const Spec& own, const Spec& other) {
  const bool fits = is_integer(own.dtype) ? other.dtype != DType::boolean : kind(other.dtype) >= kind(own.dtype);
  return fits ? other.dtype : own.dtype;
}

// Control flow carries no weak values: each takes the dtype of its counterpart in `models`, if it can.
Arrays settled(Arrays values, const std::vector<Spec>& models) {
  for (std::size_t i = 0; i < values.size(); ++i) {
    if (values[i].is_weak())
      values[i] =
          full({}, values[i], i < models.size() ? settled_dtype(values[i].spec(), models[i]) : values[i].dtype());
  }
  return values;
}

// A branch or a loop's body, which a run may not reach.
Function optional_body(Function body) {
  return [body = std::move(body)](const Arrays& arguments) {
    innermost_transform()->may_not_run = true;
    return body(arguments);
  };
}

Staged with_settled_results(Staged body, const std::vector<Spec>& models) {
  if (std::ranges::none_of(results_of(body), &Spec::weak)) return body;
  const auto again = [&](const Arrays& arguments) {
    return settled(run(body.code, joined(arguments, body.captured)), models);
  };
  return stage(optional_body(again), arguments_of(body));
}

void check_same(std::string_view function, std::string_view what, const std::vector<Spec>& a,
                const std::vector<Spec>& b) {
  const auto agree = [](const Spec& x, const Spec& y) { return x.dtype == y.dtype && may_equal(x.shape, y.shape); };
  if (!std::ranges::equal(a, b, agree))
    fail<TypeError>("{}: {} must be the same, but they are {} and {}", function, what, describe(a), describe(b));
}

std::vector<Spec> first_of(std::vector<Spec> specs, std::size_t count) {
  specs.resize(std::min(count, specs.size()));
  return specs;
}

// Settles some weak parts of a carry, given what the body makes of it. One part may feed another, so those that
// meet an array go first, then those that become another kind of number, and then the rest.
void settle_some(Arrays& carry, const std::vector<Spec>& results) {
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

// Traces a loop's body, whose first arguments are the carry. Weak parts of that are settled first.
Staged stage_loop(const Function& body, Arrays& carry, const std::vector<Spec>& others) {
  const auto trace_body = [&] {
    std::vector<Spec> specs = specs_of(carry);
    specs.insert(specs.end(), others.begin(), others.end());
    return stage(body, specs);
  };
  while (std::ranges::any_of(carry, &Array::is_weak)) settle_some(carry, results_of(trace_body()));
  return with_settled_results(trace_body(), specs_of(carry));
}

// A part of the carry that the body only hands on, such as a table, becomes its last capture instead. Reverse mode
// then does not keep it for each turn, nor vmap for each item. This gives the places of those parts, last first.
std::vector<std::size_t> capture_unchanged(Staged& body, Arrays& carry) {
  Code& code = body.code;
  std::vector<std::size_t> places;
  for (std::ptrdiff_t i = std::ssize(carry); i-- > 0;) {
    if (i >= std::ssize(code.outputs) || code.outputs[i] != code.inputs[i]) continue;
    places.push_back(i);
    body.captured.push_back(snapshot(carry[i]));
    carry.erase(carry.begin() + i);
    code.outputs.erase(code.outputs.begin() + i);
    std::rotate(code.inputs.begin() + i, code.inputs.begin() + i + 1, code.inputs.end());
    code.arguments -= 1;
  }
  return places;
}

void check_predicate(std::string_view function, const std::vector<Spec>& specs) {
  if (specs.size() != 1 || !specs[0].shape.empty())
    fail<TypeError>("{}: the predicate must be one 0-d array, not {}", function, describe(specs));
}

bool is_true(const Array& predicate) { return approximate(known_value(predicate).value().item()) != 0.0; }

Arrays loop_directly(const Function& condition, const Function& body, Arrays state) {
  while (true) {
    check_interrupt();
    const Arrays predicate = condition(snapshot(state));
    check_predicate("while_loop", specs_of(predicate));
    if (!is_true(predicate[0])) return map_arrays(state, released);
    Arrays next = body(snapshot(state));
    check_same("while_loop", "the state before and after the body", specs_of(settled(state, specs_of(next))),
               specs_of(settled(next, specs_of(state))));
    for (std::size_t i = 0; i < next.size(); ++i) {
      if (!state[i].is_weak()) next[i] = settled({next[i]}, {state[i].spec()})[0];
    }
    state = std::move(next);
  }
}

std::int64_t common_length(std::span<const Array> rows, std::optional<std::int64_t> length) {
  if (length && *length < 0 && !is_symbol(*length)) fail<ValueError>("scan: the length {} is negative", *length);
  for (const Array& source : rows) {
    if (source.ndim() == 0 || !may_equal(source.shape()[0], length.value_or(unknown_extent))) {
      fail<ValueError>("scan: {} do not have one length along their first axis{}",
                       describe(specs_of({rows.begin(), rows.end()})),
                       length ? fmt::format(" that is {}", describe_extent(*length)) : "");
    }
    if (!length || *length < 0) length = source.shape()[0];
  }
  if (!length) fail<ValueError>("scan: with nothing to scan over, it needs a length");
  return *length;
}

// A backward rule takes the residuals, then the cotangents of the results.
std::vector<Spec> backward_arguments(const Staged& primal, const Staged& forward) {
  std::vector<Spec> specs = results_of(forward);
  check_same("custom_vjp", "the results of the function and of its forward rule", results_of(primal),
             first_of(specs, primal.code.outputs.size()));
  std::rotate(specs.begin(), specs.begin() + std::ssize(primal.code.outputs), specs.end());
  return specs;
}

void check_bodies(Op op, const Attributes& attributes, const Arrays& operands, const std::vector<Staged>& bodies) {
  const std::string_view function = name(op);
  const std::size_t needed = op == Op::scan || (op == Op::custom_vjp && bodies.size() == 1) ? 1
                             : op == Op::custom_vjp                                         ? 3
                                                                                            : 2;
  if (bodies.size() != needed)
    fail<ValueError>("{}: it needs {} bodies, but has {}", function, needed, bodies.size());
  std::vector<Spec> arguments = specs_of(op == Op::cond ? part(operands, 1) : operands);
  if (op == Op::scan) {
    if (attributes.carries < 0 || attributes.carries > std::ssize(operands))
      fail<ValueError>("scan: {} of {} operands cannot be carries", attributes.carries, operands.size());
    const auto carries = static_cast<std::size_t>(attributes.carries);
    common_length(part(operands, carries), scan_length(attributes));
    std::ranges::transform(part(operands, carries), arguments.begin() + attributes.carries, row_spec);
    check_same(function, "the carry before and after the body", first_of(arguments, carries),
               first_of(results_of(bodies[0]), carries));
  }
  for (std::size_t i = 0; i < bodies.size(); ++i) {
    const std::vector<Spec> given = i < 2 ? arguments : backward_arguments(bodies[0], bodies[1]);
    if (given != arguments_of(bodies[i]))
      fail<TypeError>("{}: a body takes {}, but is given {}", function, describe(arguments_of(bodies[i])),
                      describe(given));
    const bool has_weak = std::ranges::any_of(results_of(bodies[i]), &Spec::weak) ||
                          (op != Op::cond && std::ranges::any_of(given, &Spec::weak));
    if (has_weak && op != Op::custom_vjp)
      fail<TypeError>("{}: a body cannot carry or return a weak number; give it a dtype with astype", function);
  }
  if (op == Op::cond) {
    check_predicate(function, {operands[0].spec()});
    check_same(function, "the results of the branches", results_of(bodies[0]), results_of(bodies[1]));
  }
  if (op == Op::while_loop) {
    check_predicate(function, results_of(bodies[0]));
    check_same(function, "the state before and after the body", arguments, results_of(bodies[1]));
  }
}

template <class... Bodies>
std::vector<Staged> listed(Bodies... bodies) {
  std::vector<Staged> list;
  (list.push_back(std::move(bodies)), ...);
  return list;
}

Arrays loop_traced(const Function& condition, const Function& body, Arrays state) {
  Staged next = stage_loop(optional_body(body), state, {});
  Staged test = with_settled_results(stage(condition, specs_of(state)), {});
  return apply_control(Op::while_loop, {}, state, listed(std::move(test), std::move(next)));
}

std::optional<Arrays> offer_control(Op op, const Attributes& attributes, const Arrays& operands) {
  const std::optional<Arrays> results =
      offer({op, std::vector<Operand>(operands.begin(), operands.end()), attributes});
  return results ? map_arrays(*results, Handle::result) : results;
}

}  // namespace

std::string detail::describe(const std::vector<Spec>& specs) {
  std::string text = "(";
  for (const Spec& spec : specs) text.append(text.size() > 1 ? ", " : "").append(to_string(spec));
  return text.append(")");
}

std::size_t detail::own_operands(const Attributes& attributes, std::size_t operands) {
  for (const auto& body : attributes.bodies) operands -= body->captures();
  return operands;
}

Arrays detail::arrays_of(const Call& call) {
  Arrays arrays;
  for (const Operand& operand : call.operands) arrays.push_back(*operand.array());
  return arrays;
}

Function detail::bound_body(const Attributes& attributes, std::size_t body, const Arrays& operands,
                            const Bindings& bindings) {
  std::size_t first = own_operands(attributes, operands.size());
  for (std::size_t earlier = 0; earlier < body; ++earlier) first += attributes.bodies[earlier]->captures();
  const std::shared_ptr<const Code> code = attributes.bodies[body];
  return [code, bindings, captured = part(operands, first, first + code->captures())](const Arrays& arguments) {
    return run(*code, joined(arguments, captured), bindings);
  };
}

CustomVjp detail::custom_of(const Attributes& attributes, const Bindings& bindings) {
  if (attributes.bodies.empty()) return *attributes.custom;
  const auto call = [attributes, bindings](std::size_t body, const Arrays& operands) {
    return bound_body(attributes, body, operands,
                      bindings)(part(operands, 0, own_operands(attributes, operands.size())));
  };
  CustomVjp function{[call](const Arrays& operands) { return call(0, operands); }, nullptr, nullptr};
  if (attributes.custom) return {function.primal, attributes.custom->forward, attributes.custom->backward};
  if (attributes.bodies.size() == 1) return function;
  // What the bodies captured travels to the backward rule after the residuals.
  const std::size_t results = attributes.bodies[0]->outputs.size();
  const std::size_t own = attributes.bodies[0]->arguments;
  const std::size_t residuals = attributes.bodies[1]->outputs.size() - results;
  function.forward = [=](const Arrays& operands) {
    const Arrays all = call(1, operands);
    return std::pair(part(all, 0, results), joined(part(all, results), part(operands, own)));
  };
  function.backward = [=](const Arrays& saved, const Arrays& cotangents) {
    return call(2, joined(joined(part(saved, 0, residuals), cotangents), part(saved, residuals)));
  };
  return function;
}

bool detail::bodies_contain(const Attributes& attributes, const std::function<bool(Op, const Attributes&)>& test) {
  return std::ranges::any_of(attributes.bodies, [&](const std::shared_ptr<const Code>& body) {
    return std::ranges::any_of(body->instructions, [&](const Instruction& inner) {
      return test(inner.op, inner.attributes) || bodies_contain(inner.attributes, test);
    });
  });
}

std::optional<std::int64_t> detail::scan_length(const Attributes& attributes) {
  return attributes.dims ? std::optional((*attributes.dims)[0]) : std::nullopt;
}

Arrays detail::run_control(Op op, const Attributes& attributes, const Arrays& operands, const Bindings& bindings) {
  const Arrays own = part(operands, 0, own_operands(attributes, operands.size()));
  const auto body = [&](std::size_t which) { return bound_body(attributes, which, operands, bindings); };
  const auto carries = static_cast<std::size_t>(attributes.carries);
  switch (op) {
    case Op::cond: return cond(own[0], body(0), body(1), part(own, 1));
    case Op::while_loop:
      return (innermost_transform() != nullptr ? loop_traced : loop_directly)(body(0), body(1), own);
    case Op::scan:
      return scan(body(0), part(own, 0, carries), part(own, carries), scan_length(attributes), attributes.reverse);
    default: return custom_vjp(custom_of(attributes, bindings), operands);
  }
}

std::vector<Spec> detail::infer_control(const Call& call) {
  const Code& body = *call.attributes.bodies[call.op == Op::while_loop ? 1 : 0];
  std::vector<Spec> specs = body.specs_of(body.outputs);
  if (call.op != Op::scan) return specs;
  const auto carries = static_cast<std::size_t>(call.attributes.carries);
  const std::int64_t length =
      common_length(part(arrays_of(call), carries, body.arguments), scan_length(call.attributes));
  for (Spec& spec : std::span(specs).subspan(carries)) {
    spec.shape = prepended(length, spec.shape);
    check_spec("scan", spec);
  }
  return specs;
}

Arrays detail::apply_control(Op op, Attributes attributes, Arrays operands, std::vector<Staged> bodies) {
  check_bodies(op, attributes, operands, bodies);
  const std::size_t own = operands.size();
  for (Staged& body : bodies) {
    operands = joined(std::move(operands), body.captured);
    attributes.bodies_use_symbol |=
        std::ranges::any_of(body.code.instructions, uses_symbol, &Instruction::attributes);
    attributes.bodies.push_back(std::make_shared<const Code>(std::move(body.code)));
  }
  if (std::optional<Arrays> results = offer_control(op, attributes, operands)) return *std::move(results);
  const TransformScope none(nullptr);
  operands = snapshot(operands);
  if (op != Op::scan) return run_control(op, attributes, operands);
  return scan_directly(attributes, operands,
                       common_length(part(operands, attributes.carries, own), scan_length(attributes)));
}

Arrays cond(const Array& predicate, const Function& if_true, const Function& if_false, const Arrays& operands) {
  check_predicate("cond", {predicate.spec()});
  if (known_value(predicate))
    return map_arrays((is_true(predicate) ? if_true : if_false)(snapshot(operands)), released);
  Staged yes = stage(optional_body(if_true), specs_of(operands));
  Staged no = with_settled_results(stage(optional_body(if_false), specs_of(operands)), results_of(yes));
  yes = with_settled_results(std::move(yes), results_of(no));
  return apply_control(Op::cond, {}, joined({predicate}, operands), listed(std::move(yes), std::move(no)));
}

Arrays while_loop(const Function& condition, const Function& body, const Arrays& state) {
  if (innermost_transform(Transform::Kind::trace) == nullptr &&
      innermost_transform(Transform::Kind::batch) == nullptr) {
    return loop_directly(condition, body, state);
  }
  return loop_traced(condition, body, state);
}

Arrays scan(const Function& step, const Arrays& carry, const Arrays& rows, std::optional<std::int64_t> length,
            bool reverse) {
  common_length(rows, length);
  Arrays first = carry;
  Staged body = stage_loop(step, first, map_arrays(rows, row_spec));
  const std::vector<std::size_t> unchanged = capture_unchanged(body, first);
  const Arrays kept = part(body.captured, body.captured.size() - unchanged.size());
  Attributes attributes{.carries = std::ssize(first), .reverse = reverse};
  if (length) attributes.dims = Dims{*length};
  Arrays results = apply_control(Op::scan, std::move(attributes), joined(first, rows), listed(std::move(body)));
  for (std::size_t i = unchanged.size(); i-- > 0;)
    results.insert(results.begin() + static_cast<std::ptrdiff_t>(unchanged[i]), released(kept[i]));
  return results;
}

Arrays custom_vjp(const CustomVjp& function, const Arrays& arguments) {
  if (std::ranges::none_of(snapshot(arguments), &Array::is_traced)) return function.primal(arguments);
  if (innermost_transform(Transform::Kind::trace) == nullptr) {
    return offer_control(Op::custom_vjp, {.custom = std::make_shared<const CustomVjp>(function)}, arguments)
        .value();
  }
  std::vector<Staged> bodies = listed(stage(function.primal, specs_of(arguments)));
  if (function.forward && custom_depth < deepest_custom_rule) {
    const std::unique_ptr<int, void (*)(int*)> deeper(&++custom_depth, [](int* depth) { --*depth; });
    bodies.push_back(
        stage([&](const Arrays& x) { return std::apply(joined, function.forward(x)); }, specs_of(arguments)));
    const std::vector<Spec> saved = backward_arguments(bodies[0], bodies[1]);
    const std::size_t residuals = saved.size() - bodies[0].code.outputs.size();
    bodies.push_back(stage(
        [&](const Arrays& x) { return function.backward(part(x, 0, residuals), part(x, residuals)); }, saved));
  }
  // Rules that run later could see neither what this trace captured nor what its symbols come to stand for.
  const bool can_wait = function.forward && bodies.size() == 1 && bodies[0].captured.empty() &&
                        std::ranges::all_of(arguments, [](const Array& x) { return is_fixed(x.shape()); });
  return apply_control(Op::custom_vjp, {.custom = can_wait ? std::make_shared<const CustomVjp>(function) : nullptr},
                       arguments, std::move(bodies));
}

}  // namespace fusible
