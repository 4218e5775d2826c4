// A sort moves elements, and their derivatives move with them.
#include "autodiff/op_rules.h"
#include "fusible/indexing.h"
#include "fusible/sorting.h"

namespace fusible::detail {
namespace {

Array order_of(const Step& step) { return apply_all(Op::argsort, step.arrays(), step.attributes.options)[0]; }

Sparse push_sort(const Step& step, const Sparse& tangents) {
  return {take_along_axis(tangents[0].value(), order_of(step), step.attributes.options[0], Bounds::clamp)};
}

Sparse pull_sort(const Step& step, const std::vector<bool>& /*active*/, const Sparse& cotangents) {
  const std::int64_t axis = step.attributes.options[0];
  return {take_along_axis(cotangents[0].value(), argsort(order_of(step), axis), axis, Bounds::clamp)};
}

// One vector serves a whole batch of values as it is.
Arrays batch_search(const Batched& batched) {
  const Array& sorted = batched.operands[0];
  return apply_all(Op::searchsorted, {sorted.ndim() == 1 ? sorted : batched.batch(0), batched.batch(1)},
                   batched.call.attributes.options);
}

}  // namespace

std::span<const OpRules> sorting_rules() {
  static constexpr auto rows = std::to_array<OpRules>({
      {.op = Op::sort, .push = push_sort, .pull = pull_sort, .reach = Reach::moved},
      {.op = Op::argsort},
      {.op = Op::searchsorted, .batch = batch_search},
  });
  return rows;
}

}  // namespace fusible::detail
