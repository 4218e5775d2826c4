#include "program/scan.h"

#include "core/interrupt.h"
#include "fusible/creation.h"
#include "fusible/elementwise.h"
#include "fusible/runtime.h"
#include "ops/shape_rules.h"
#include "program/control.h"
#include "program/passes.h"

namespace fusible::detail {
namespace {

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
Function turn_of(const Attributes& attributes, const Arrays& operands, std::int64_t length) {
  constexpr std::int64_t fewest_turns = 8;
  const Code& code = *attributes.bodies[0];
  std::optional<Hoisted> parts = length >= fewest_turns ? hoist_invariants(code) : std::nullopt;
  if (!parts) return bound_body(attributes, 0, operands);
  const Arrays captured = part(operands, code.arguments);
  return [body = std::move(parts->each_turn), shared = joined(captured, run(parts->once, captured))](
             const Arrays& x) { return run(body, joined(x, shared)); };
}

}  // namespace

Arrays scan_directly(const Attributes& attributes, const Arrays& operands, std::int64_t length) {
  const auto carries = static_cast<std::size_t>(attributes.carries);
  const Code& code = *attributes.bodies[0];
  const Function body = turn_of(attributes, operands, length);
  const Arrays rows = part(operands, carries, code.arguments);
  Arrays carry = part(operands, 0, carries);
  if (length == 1) {
    for (const Array& source : rows) carry.push_back(source[0]);
    return only_turn(body(carry), carries);
  }
  Arrays stacks;
  for (const Spec& row : code.specs_of(std::span(code.outputs).subspan(carries)))
    stacks.push_back(zeros(prepended(length, row.shape), row.dtype));
  for (std::int64_t turn = 0; turn < length; ++turn) {
    check_interrupt();
    const std::int64_t at = attributes.reverse ? length - 1 - turn : turn;
    for (const Array& source : rows) carry.push_back(source[at]);
    carry = body(carry);
    for (std::size_t i = 0; i < stacks.size(); ++i) stacks[i].set({at}, carry[carries + i]);
    carry = part(carry, 0, carries);
  }
  return joined(map_arrays(carry, released), stacks);
}

}  // namespace fusible::detail
