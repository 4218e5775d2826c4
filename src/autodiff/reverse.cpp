// Reverse mode. The tape holds snapshots, so later writes and buffer reuse cannot change what it replays.
#include <algorithm>

#include "autodiff/op_rules.h"
#include "core/fail.h"
#include "fusible/creation.h"
#include "fusible/elementwise.h"
#include "ops/shape_rules.h"

namespace fusible {

using namespace detail;

namespace {

constexpr Id inactive = -1;

struct Entry {
  Step step;
  std::vector<Id> sources;  // for each operand
  Id first = 0;
  Arrays residuals = {};

  std::vector<bool> active() const {
    std::vector<bool> flags;
    flags.reserve(sources.size());
    for (const Id source : sources) flags.push_back(source != inactive);
    return flags;
  }
};

struct Tape {
  std::vector<Entry> entries;
  Id values = 0;
};

// Reads and writes need no values on the way back. Keeping them would keep a whole array for each element that a
// loop writes.
void forget_values(Step& step) {
  if (step.op != Op::index && step.op != Op::update) return;
  step.results.clear();
  if (step.array(0).is_traced()) return;
  const TransformScope none(nullptr);
  step.operands[0] = zeros(step.array(0).shape(), step.array(0).dtype());
}

class Recording final : public Transform {
 public:
  Recording() : Transform(Kind::derivative) {}

  Array track(const Array& value, bool is_argument = false) {
    return wrap(value.spec(), {nullptr, value, {}, tape.values++}, is_argument);
  }

  Arrays process(const Call& call) override {
    Entry entry{{call.op, call.attributes, {}}, {}};
    for (const Operand& operand : call.operands) {
      const Tracer* tracer = own(operand);
      entry.sources.push_back(tracer != nullptr && depends_on(call, entry.sources.size()) ? tracer->id : inactive);
      entry.step.operands.push_back(held_inside(operand));
    }
    const bool is_active = std::ranges::count(entry.sources, inactive) < std::ssize(entry.sources);
    if (call.op == Op::custom_vjp) {
      std::tie(entry.step.results, entry.residuals) =
          run_custom_forward(custom_of(call.attributes), entry.step.arrays());
    } else if (is_control(call.op)) {
      entry.step.results = run_control(call.op, call.attributes, entry.step.arrays());
    } else {
      entry.step.results = apply_any(call.op, entry.step.operands, call.attributes);
    }
    const auto varies = [](const Array& result) { return is_inexact(result.dtype()); };
    if (!is_active || std::ranges::none_of(entry.step.results, varies)) return entry.step.results;
    entry.first = tape.values;
    Arrays results;
    for (const Array& result : entry.step.results) {
      const Array tracked = track(result);
      results.push_back(varies(result) ? tracked : snapshot(result));
    }
    forget_values(entry.step);
    tape.entries.push_back(std::move(entry));
    return results;
  }

  Tape tape;
};

std::vector<Index> as_view(std::vector<Index> index) {
  if (!has_ellipsis(index)) index.emplace_back(ellipsis);
  return index;
}

// One walk back along a tape.
class Backward {
 public:
  explicit Backward(const Tape& tape)
      : slots_(tape.values), first_computed_(tape.entries.empty() ? 0 : tape.entries.front().first) {}

  void add(Id id, Cotangent part) {
    std::optional<Cotangent>& sum = slots_[id].sum;
    if (sum)
      part = {sum->value + part.value,
              sum->mask && part.mask ? std::optional(*sum->mask | *part.mask) : std::nullopt};
    slots_[id] = {std::move(part), false};
  }

  std::optional<Array> value(Id id) const {
    return slots_[id].sum ? std::optional(slots_[id].sum.value().value) : std::nullopt;
  }

  void visit(const Entry& entry) {
    if (is_control(entry.step.op)) return visit_control(entry);
    if (has_definition(entry.step.op)) return visit_defined(entry);
    Slot result = std::exchange(slots_[entry.first], {});
    if (!result.sum) return;
    if (entry.step.op == Op::index) return add_at(entry.sources[0], entry.step, *result.sum);
    if (entry.step.op == Op::update) return visit_update(entry, std::move(result));
    for (std::size_t i = 0; i < entry.sources.size(); ++i) {
      if (entry.sources[i] != inactive) add(entry.sources[i], pull_back(entry.step, i, *result.sum));
    }
  }

 private:
  // A sum that is private is written in place, so that a loop over elements does not copy the array for each.
  struct Slot {
    std::optional<Cotangent> sum;
    bool is_private = false;
  };

  static Cotangent& make_private(Slot& slot) {
    Cotangent& sum = slot.sum.value();
    if (!std::exchange(slot.is_private, true))
      sum = {copy(sum.value), sum.mask ? std::optional(copy(spread(*sum.mask, sum.value))) : std::nullopt};
    return sum;
  }

  // Elements that are never read, or are overwritten, are masked like a branch that `where` did not take.
  // An argument has no ops behind it to protect.
  bool needs_mask(Id id) const { return id >= first_computed_; }

  void add_at(Id id, const Step& step, const Cotangent& part) {
    Slot& slot = slots_[id];
    const Array& base = step.array(0);
    const std::vector<Index> index = as_view(step.attributes.index);
    if (!slot.sum) slot = {Cotangent{zeros_like(base), full_like(base, false, DType::boolean)}, true};
    if (!needs_mask(id)) slot.sum.value().mask.reset();
    const Cotangent& sum = make_private(slot);
    sum.value[index].update(Op::add, part.value);
    if (sum.mask && part.mask) (*sum.mask)[index].update(Op::bitwise_or, *part.mask);
    if (sum.mask && !part.mask) sum.mask->set(index, true);
  }

  void visit_update(const Entry& entry, Slot result) {
    const std::vector<Index> index = as_view(entry.step.attributes.index);
    Cotangent& sum = make_private(result);
    if (entry.sources[1] != inactive) {
      add(entry.sources[1],
          fit({copy(sum.value[index]), sum.mask ? std::optional(copy((*sum.mask)[index])) : std::nullopt},
              entry.step.array(1)));
    }
    if (entry.sources[0] == inactive) return;
    sum.value.set(index, 0);
    if (!sum.mask && needs_mask(entry.sources[0])) sum.mask = full_like(sum.value, true, DType::boolean);
    if (sum.mask) sum.mask->set(index, false);
    if (slots_[entry.sources[0]].sum) return add(entry.sources[0], sum);
    slots_[entry.sources[0]] = std::move(result);
  }

  void visit_defined(const Entry& entry) {
    std::vector<std::optional<Cotangent>> cotangents(entry.step.results.size());
    for (Id i = 0; i < std::ssize(cotangents); ++i) cotangents[i] = std::exchange(slots_[entry.first + i], {}).sum;
    if (std::ranges::none_of(cotangents, &std::optional<Cotangent>::has_value)) return;
    const bool with_masks = std::ranges::any_of(entry.sources, [&](Id id) { return needs_mask(id); });
    const auto gradients = pull_back_all(entry.step, entry.active(), cotangents, with_masks);
    for (std::size_t i = 0; i < gradients.size(); ++i) {
      if (gradients[i]) add(entry.sources[i], gradients[i].value());
    }
  }

  void visit_control(const Entry& entry) {
    const Step& step = entry.step;
    Sparse cotangents;
    for (Id i = 0; i < std::ssize(step.results); ++i) cotangents.push_back(value(entry.first + i));
    if (std::ranges::none_of(cotangents, &std::optional<Array>::has_value)) return;
    const std::vector<bool> active = entry.active();
    const Sparse gradients = step.op == Op::custom_vjp
                                 ? run_custom_backward(custom_of(step.attributes), entry.residuals,
                                                       filled(cotangents, step.results), step.arrays(), active)
                                 : pull_back_control(step, active, cotangents);
    for (std::size_t i = 0; i < active.size(); ++i) {
      if (active[i] && gradients[i]) add(entry.sources[i], {gradients[i].value()});
    }
  }

  std::vector<Slot> slots_;
  Id first_computed_;
};

// A result for the user: a dense array of its own, with the value's exact spec.
Array as_gradient(const Array& gradient) { return Handle::result(released(gradient)); }

}  // namespace

std::pair<Arrays, Pullback> detail::vjp_of_some(const Function& f, const Arrays& arguments,
                                                const std::vector<bool>& active) {
  const auto recording = std::make_shared<Recording>();
  Arrays inputs = snapshot(arguments);
  std::vector<Id> input_ids;
  Arrays results;
  std::vector<Id> result_ids;
  recording->run([&] {
    for (std::size_t i = 0; i < inputs.size(); ++i) {
      input_ids.push_back(active[i] ? recording->tape.values : inactive);
      if (active[i]) inputs[i] = recording->track(inputs[i], true);
    }
    for (const Array& result : snapshot(f(inputs))) {
      const Tracer* tracer = recording->own(result);
      results.push_back(recording->held_inside(result).array.value());
      result_ids.push_back(tracer != nullptr ? tracer->id : inactive);
    }
  });
  const auto pullback = [tape = std::make_shared<const Tape>(std::move(recording->tape)), input_ids,
                         result_ids](const std::vector<std::optional<Cotangent>>& cotangents) {
    Backward backward(*tape);
    for (std::size_t i = 0; i < cotangents.size(); ++i) {
      if (cotangents[i] && result_ids[i] != inactive) backward.add(result_ids[i], cotangents[i].value());
    }
    std::for_each(tape->entries.rbegin(), tape->entries.rend(), [&](const Entry& entry) { backward.visit(entry); });
    Sparse gradients;
    for (const Id id : input_ids) gradients.push_back(id != inactive ? backward.value(id) : std::nullopt);
    return gradients;
  };
  return {map_arrays(results, released), pullback};
}

Sparse detail::pull(const Pullback& pullback, const Sparse& cotangents) {
  std::vector<std::optional<Cotangent>> seeds;
  for (const std::optional<Array>& cotangent : cotangents)
    seeds.push_back(cotangent ? std::optional(Cotangent{*cotangent}) : std::nullopt);
  return pullback(seeds);
}

std::pair<Arrays, Function> vjp(const Function& f, const Arrays& arguments) {
  check_differentiable("vjp", arguments);
  auto [results, pullback] = vjp_of_some(f, arguments, std::vector(arguments.size(), true));
  return {snapshot(results),
          [inputs = snapshot(arguments), results = results, pullback = pullback](const Arrays& cotangents) {
            if (cotangents.size() != results.size())
              fail<TypeError>("vjp: {} results need as many cotangents, not {}", results.size(), cotangents.size());
            Sparse seeds;
            for (std::size_t i = 0; i < results.size(); ++i)
              seeds.emplace_back(matched("vjp", cotangents[i], results[i]));
            return map_arrays(filled(pull(pullback, seeds), inputs), as_gradient);
          }};
}

std::pair<Array, Arrays> value_and_grad(const Function& f, const Arrays& arguments) {
  check_differentiable("grad", arguments);
  const auto [results, pullback] = vjp_of_some(f, arguments, std::vector(arguments.size(), true));
  if (results.size() != 1 || results[0].ndim() != 0 || !is_float(results[0].dtype())) {
    fail<TypeError>(
        "grad: the result must be one real floating-point scalar, but it is {}; reduce it with sum, or use vjp or "
        "jacobian",
        describe(map_arrays(results, &Array::spec)));
  }
  return {Handle::result(results[0]),
          map_arrays(filled(pull(pullback, {ones({}, results[0].dtype())}), arguments), as_gradient)};
}

// Each row of the identity is its own mask, so a singular element spoils only its own row.
std::vector<Arrays> jacobian(const Function& f, const Arrays& arguments) {
  check_differentiable("jacobian", arguments);
  const auto linearized = vjp_of_some(f, arguments, std::vector(arguments.size(), true));
  std::vector<Arrays> blocks;
  for (const Array& result : linearized.first) {
    if (!is_float(result.dtype()))
      fail<TypeError>("jacobian: a result is {}, but each must be a real float", to_string(result.spec()));
    const auto row = [&](const Arrays& basis) {
      std::vector<std::optional<Cotangent>> seeds(linearized.first.size());
      const Array mask = reshape(basis[0], result.shape());
      seeds[blocks.size()] = {astype(mask, result.dtype()), mask};
      return filled(linearized.second(seeds), arguments);
    };
    Arrays rows = vmap(row, {eye(result.size(), result.size(), 0, DType::boolean)}, {0});
    for (std::size_t i = 0; i < rows.size(); ++i) {
      Shape shape = result.shape();
      for (const std::int64_t extent : arguments[i].shape()) shape.push_back(extent);
      rows[i] = as_gradient(reshape(rows[i], shape));
    }
    blocks.push_back(std::move(rows));
  }
  return blocks;
}

std::vector<Arrays> hessian(const Function& f, const Arrays& arguments) {
  return jacobian([&](const Arrays& x) { return grad(f, x); }, arguments);
}

}  // namespace fusible
