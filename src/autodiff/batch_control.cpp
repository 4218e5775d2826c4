// Control flow under vmap. Where items disagree about a branch, both run, and a loop runs until every item is done.
// An item that is absent from a body can neither raise nor loop there.
#include <algorithm>

#include "autodiff/batch.h"
#include "fusible/creation.h"
#include "fusible/elementwise.h"
#include "fusible/indexing.h"
#include "fusible/reduction.h"
#include "ops/index_arrays.h"
#include "ops/shape_rules.h"

namespace fusible::detail {
namespace {

// Where the indices of a gather or a scatter begin among its operands.
std::optional<std::size_t> first_index(Op op) {
  if (op == Op::gather) return 1;
  return op == Op::scatter || op == Op::scatter_add ? std::optional<std::size_t>(2) : std::nullopt;
}

// Whether some values make the op raise, or run for ever.
bool may_fail(Op op, const Attributes& attributes) {
  if (first_index(op)) return bounds_of(Call{op, {}, attributes}) == Bounds::check;
  const std::span<const Definition> factorizations = linalg_definitions();
  return op == Op::while_loop || op == Op::custom_vjp ||
         std::ranges::count(factorizations, op, &Definition::op) > 0;
}

Array for_items(const Array& flags, const Array& yes, const Operand& no) {
  return where(with_rank(flags, yes.ndim() - 1), yes, no);
}

Arrays chosen(const Array& flags, Arrays yes, const Arrays& no) {
  for (std::size_t i = 0; i < yes.size(); ++i) yes[i] = for_items(flags, yes[i], no[i]);
  return yes;
}

// An operand that is not mapped stays as it is, so that it may be weak, and its cotangent sums over the batch.
Arrays batch_custom(const Batched& given) {
  const CustomVjp rule = custom_of(given.call.attributes);
  const auto map_operands = [mapped = given.mapped, size = given.size](const Function& f, const Arrays& x) {
    Arrays results = map_over(f, x, mapped, {size});
    check_not_captured(results);
    return results;
  };
  CustomVjp batched{[=](const Arrays& x) { return map_operands(rule.primal, x); }, nullptr, nullptr};
  if (rule.forward) {
    batched.forward = [=](const Arrays& x) {
      std::size_t results = 0;
      const auto flat = [&](const Arrays& item) {
        const auto [outputs, residuals] = rule.forward(item);
        results = outputs.size();
        return joined(outputs, residuals);
      };
      const Arrays all = map_operands(flat, x);
      return std::pair(part(all, 0, results), part(all, results));
    };
    batched.backward = [rule, mapped = given.mapped, size = given.size](const Arrays& residuals,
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
  return custom_vjp(batched, given.operands);
}

class Control {
 public:
  Control(const Batched& batched, const Items& items)
      : batched_(batched),
        attributes_(batched.call.attributes),
        items_(items),
        own_(own_operands(attributes_, batched.operands.size())) {}

  Arrays branches() const {
    const Arrays& operands = batched_.operands;
    const Array& predicate = operands[0];
    if (!batched_.mapped[0]) return cond(predicate, branch(0, items_), branch(1, items_), operands);
    const Array is_skipped = logical_not(predicate);
    const Array is_taken = !is_skipped;
    if (!bodies_contain(attributes_, may_fail))
      return chosen(is_taken, branch(0, items_)(operands), branch(1, items_)(operands));
    const std::array sides{among(is_taken), among(is_skipped)};
    return chosen(is_taken, if_any(0, sides), if_any(1, sides));
  }

  Arrays loop() const {
    const auto going_on = [&](const Arrays& state) {
      return among(!logical_not(body(0, 0, state, own_, items_)[0]));
    };
    const auto turn = [&](const Arrays& state) {
      const Items going = going_on(state);
      return chosen(going.present.value(), body(1, 0, state, own_, going), state);
    };
    return while_loop([&](const Arrays& state) { return Arrays{any(going_on(state).present.value())}; }, turn,
                      batches(own_));
  }

  Arrays scanned() const {
    const auto carries = static_cast<std::size_t>(attributes_.carries);
    Arrays rows;
    for (std::size_t i = carries; i < own_; ++i)
      rows.push_back(axis_to_front(batched_.operands[i], batched_.mapped[i] ? 1 : 0));
    Arrays results = scan([&](const Arrays& x) { return body(0, 0, x, carries, items_); }, batches(carries), rows,
                          scan_length(attributes_), attributes_.reverse);
    for (Array& stack : std::span(results).subspan(carries)) stack = axis_to_front(stack, 1);
    return results;
  }

 private:
  Items among(const Array& flags) const { return {items_.size, items_.present ? flags & *items_.present : flags}; }

  Arrays batches(std::size_t count) const {
    Arrays list;
    for (std::size_t i = 0; i < count; ++i) list.push_back(batched_.batch(i));
    return list;
  }

  // One body, with the op's first operands replaced. The first `batched` of those are batches.
  Arrays body(std::size_t which, std::size_t first, const Arrays& leading, std::size_t batched,
              const Items& items) const {
    std::vector<bool> flags = batched_.mapped;
    std::fill_n(flags.begin(), batched, true);
    const auto whole = [&](const Arrays& x) { return bound_body(attributes_, which, x)(part(x, first, own_)); };
    return map_over(whole, joined(leading, part(batched_.operands, leading.size())), flags, items);
  }

  // It takes all the operands. An op on an ordinary array that it captured would run even if the branch does not.
  Function branch(std::size_t which, const Items& items) const {
    return [this, which, &items](const Arrays& operands) { return body(which, 1, operands, 0, items); };
  }

  // A branch that no item takes gives zeros. If their shapes cannot be written down, the other one stands in.
  Arrays if_any(std::size_t which, const std::array<Items, 2>& sides) const {
    std::vector<Spec> specs = infer_control(batched_.call);
    for (Spec& spec : specs) spec.shape = prepended(items_.size, spec.shape);
    const auto nothing = [&](const Arrays& operands) {
      if (std::ranges::any_of(specs, has_unknown, &Spec::shape))
        return branch(1 - which, sides[1 - which])(operands);
      Arrays list;
      for (const Spec& spec : specs) list.push_back(zeros(spec.shape, spec.dtype));
      return list;
    };
    return cond(any(sides[which].present.value()), branch(which, sides[which]), nothing, batched_.operands);
  }

  const Batched& batched_;
  const Attributes& attributes_;
  const Items& items_;
  std::size_t own_;
};

}  // namespace

// An absent item looks up the first element of its table, and otherwise takes a copy of a present item's operands.
void protect_absent(Batched& batched, const Items& items) {
  const Op op = batched.call.op;
  if (!items.present || op == Op::while_loop || !may_fail(op, batched.call.attributes)) return;
  const std::optional<std::size_t> first = first_index(op);
  for (std::size_t i = first.value_or(0); i < batched.operands.size(); ++i) {
    if (!batched.mapped[i] || items.size == 0) continue;
    Array& operand = batched.operands[i];
    const Held spare =
        first ? Held(Scalar(0)) : Held(take(stop_gradient(operand), argmax(*items.present), 0, Bounds::clamp));
    operand = for_items(*items.present, operand, spare);
  }
}

Arrays batch_control(const Batched& batched, const Items& items) {
  const Control control(batched, items);
  switch (batched.call.op) {
    case Op::cond: return control.branches();
    case Op::while_loop: return control.loop();
    case Op::scan: return control.scanned();
    default: return batch_custom(batched);
  }
}

}  // namespace fusible::detail
