#include "core/interrupt.h"
#include "fusible/runtime.h"
#include "transforms/control/passage.h"
#include "transforms/program/passes.h"

namespace fusible {

using namespace detail;

namespace {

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

// A scan of one turn is a checkpoint. Its results are computed together and at once, which frees all that led to
// them, and they need no copy to be stacks.
Arrays only_turn(Arrays results, std::size_t carries) {
  Arrays pending;
  const EngineLock lock;
  for (std::size_t i = 0; i < results.size(); ++i) {
    const Array& result = results[i];
    const bool is_whole = is_contiguous(Handle::layout(result)) && !Handle::node(result).lent &&
                          result.size() == count(Handle::node(result).shape);
    results[i] = released(is_whole ? result : copy(result));
    if (i >= carries) results[i] = results[i][{newaxis, ellipsis}];
    if (Handle::node(results[i]).formula.kind != NodeKind::constant) pending.push_back(results[i]);
  }
  eval(pending);
  return results;
}

// The body of a scan. If that is long enough to repay it, what is the same in every turn is computed once.
class Turn {
 public:
  Turn(const Code& body, const Arrays& operands, std::int64_t length)
      : body_(body), captured_(part(operands, body.arguments)) {
    constexpr std::int64_t fewest_turns = 8;
    if (length >= fewest_turns) parts_ = hoist_invariants(body);
    if (parts_) captured_ = joined(captured_, run(parts_->once, captured_));
  }

  // It takes the carry over, so that a write to that need not copy it.
  Arrays operator()(Arrays arguments) const {
    return run(parts_ ? parts_->each_turn : body_, joined(std::move(arguments), captured_));
  }

 private:
  const Code& body_;
  Arrays captured_;
  std::optional<Hoisted> parts_;
};

}  // namespace

void Scan::check_text(const Call& /*call*/) const {
  if (length && length->size() != 1) fail<ValueError>("scan needs one number for length");
}

Specs Scan::infer(const Call& call) const {
  Specs specs = Control::infer(call);
  const std::int64_t turns = common_length(part(own(call.arrays()), carries), given_length());
  for (Spec& spec : std::span(specs).subspan(carries)) spec.shape = prepended(turns, spec.shape);
  return specs;
}

void Scan::check(const Arrays& operands, const std::vector<Staged>& staged) const {
  check_count(name, staged, 1);
  if (carries < 0 || carries > std::ssize(operands))
    fail<ValueError>("scan: {} of {} operands cannot be carries", carries, operands.size());
  common_length(part(operands, carries), given_length());
  Specs arguments = specs_of(operands);
  std::ranges::transform(part(operands, carries), arguments.begin() + carries, row_spec);
  check_same(name, "the carry before and after the body", first_of(arguments, carries),
             first_of(results_of(staged[0]), carries));
  check_body(name, staged[0], arguments, true);
}

Arrays Scan::run(const Arrays& operands, const Bindings& bindings) const {
  return scan(bound_body(bodies, 0, operands, bindings), part(operands, 0, carries), part(own(operands), carries),
              given_length(), reverse);
}

Arrays Scan::run_directly(const Arrays& operands) const {
  const Code& code = *bodies[0];
  const Arrays rows = part(own(operands), carries);
  const std::int64_t turns = common_length(rows, given_length());
  const Turn body(code, operands, turns);
  Arrays carry = part(operands, 0, carries);
  if (turns == 1) {
    for (const Array& source : rows) carry.push_back(source[0]);
    return only_turn(body(carry), carries);
  }
  Arrays stacks;
  for (const Spec& row : code.specs_of(std::span(code.outputs).subspan(carries)))
    stacks.push_back(zeros(prepended(turns, row.shape), row.dtype));
  for (std::int64_t turn = 0; turn < turns; ++turn) {
    check_interrupt();
    const std::int64_t at = reverse ? turns - 1 - turn : turn;
    for (const Array& source : rows) carry.push_back(source[at]);
    carry = body(std::move(carry));
    for (std::size_t i = 0; i < stacks.size(); ++i) stacks[i].set({at}, carry[carries + i]);
    carry = part(carry, 0, carries);
  }
  return joined(each_of(carry, released), stacks);
}

Arrays Scan::batch(const Batched& batched) const {
  Arrays rows;
  for (std::size_t i = carries; i < own_operands(bodies, batched.operands.size()); ++i)
    rows.push_back(axis_to_front(batched.array(i), batched.mapped[i] ? 1 : 0));
  Arrays results = scan([&](const Arrays& x) { return mapped_body(batched, 0, 0, x, carries, batched.items); },
                        batched.batches(carries), rows, given_length(), reverse);
  for (Array& stack : std::span(results).subspan(carries)) stack = axis_to_front(stack, 1);
  return results;
}

Pushed Scan::run_forward_mode(const Step& step, const Derivatives& tangents) const {
  return ControlPush(step, tangents)
      .loop(carries, [&](const Function& turn, const Arrays& state, const Arrays& rows) {
        return scan(turn, state, rows, given_length(), reverse);
      });
}

Arrays scan(const Function& step, const Arrays& carry, const Arrays& rows, std::optional<std::int64_t> length,
            bool reverse) {
  common_length(rows, length);
  Arrays first = carry;
  Staged body = stage_loop(step, first, each_of(rows, row_spec));
  const std::vector<std::size_t> unchanged = capture_unchanged(body, first);
  const Arrays kept = part(body.captured, body.captured.size() - unchanged.size());
  const Scan op{{}, length ? std::optional(Dims{*length}) : std::nullopt, std::ssize(first), reverse};
  Arrays results = apply_control(Described(op), joined(first, rows), listed(std::move(body)));
  for (std::size_t i = unchanged.size(); i-- > 0;)
    results.insert(results.begin() + static_cast<std::ptrdiff_t>(unchanged[i]), released(kept[i]));
  return results;
}

}  // namespace fusible
