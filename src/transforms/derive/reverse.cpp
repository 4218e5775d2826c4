// Reverse mode: a walk back along a tape.

#include "ops/index/assign.h"
#include "ops/index/index_arrays.h"
#include "ops/view/views.h"
#include "transforms/control/ops.h"

namespace fusible {

using namespace detail;

namespace {

class Backward {
 public:
  Backward(const Tape& tape, const std::vector<bool>& need_masks)
      : tape_(tape), totals_(tape.values(), Total(true)) {
    for (std::size_t i = 0; i < tape.argument_ids.size(); ++i) {
      if (tape.argument_ids[i] != inactive) totals_[tape.argument_ids[i]] = Total(need_masks[i]);
    }
  }

  std::vector<Total> run(const Derivatives& cotangents) {
    for (std::size_t i = 0; i < cotangents.size(); ++i) {
      if (cotangents[i] && tape_.result_ids[i] != inactive) totals_[tape_.result_ids[i]].add(cotangents[i].value());
    }
    for (const Entry& entry : std::views::reverse(tape_.entries)) visit(entry);
    return each_of(tape_.argument_ids,
                   [&](Id id) { return id != inactive ? std::move(totals_[id]) : Total(false); });
  }

 private:
  void visit(const Entry& entry) {
    const Operation& op = *entry.step.op;
    if (const auto* update = op.as<Update>()) return visit_update(entry, as_view(update->at));
    if (landing_of(op) == Landing::replaces) return visit_scatter(entry);
    if (op.is_view() && !op.nature.broadcasts) return visit_view(entry);
    Derivatives cotangents(entry.step.results.size());
    for (Id i = 0; i < std::ssize(cotangents); ++i) cotangents[i] = totals_[entry.first + i].take();
    if (std::ranges::none_of(cotangents, &std::optional<Derivative>::has_value)) return;
    if (const auto* gather = op.as<Gather>()) {
      return totals_[entry.sources[0]].add(
          Read{{}, part(entry.step.arrays(), 1), bounds_of(gather->clamp), cotangents[0].value()},
          entry.step.array(0));
    }
    if (const auto* custom = op.as<Custom>()) return add(entry, custom->pull_saved(entry, cotangents));
    if (op.is_control()) return visit_control(entry, cotangents);
    const bool with_masks = op.nature.only_moves && std::ranges::count(need_masks(entry), true) > 0;
    add(entry, pull_back(entry.step, entry.active(), cotangents, with_masks));
  }

  void add(const Entry& entry, const Derivatives& gradients) {
    for (std::size_t i = 0; i < gradients.size(); ++i) {
      if (!gradients[i]) continue;
      const Derivative& gradient = gradients[i].value();
      const bool drops_mask = gradient.is_brief && !tape_.may_overflow[entry.sources[i]];
      totals_[entry.sources[i]].add(drops_mask ? Derivative{gradient.value} : gradient);
    }
  }

  std::vector<bool> need_masks(const Entry& entry) const {
    return each_of(entry.sources, [&](Id source) { return source != inactive && totals_[source].needs_mask(); });
  }

  // A read from a view is a read from what it views.
  void visit_view(const Entry& entry) {
    const Step& step = entry.step;
    Gradient gradient = totals_[entry.first].take_with_reads();
    if (gradient.whole && step.op->as<Subscript>() != nullptr) {
      gradient.reads.push_back({{}, {}, Bounds::check, std::exchange(gradient.whole, std::nullopt).value()});
    } else if (gradient.whole) {
      gradient.whole = step.op->backward(step, 0, *gradient.whole);
    }
    for (Read& read : gradient.reads) read.views.insert(read.views.begin(), step.op);
    totals_[entry.sources[0]].add(std::move(gradient), step.array(0));
  }

  // Elements that are overwritten are masked, like those that are never read.
  void visit_update(const Entry& entry, const std::vector<Index>& index) {
    const bool is_all_used = totals_[entry.first].reaches_all_of(index);
    std::optional<Derivative> sum = totals_[entry.first].take_private();
    if (!sum) return;
    if (entry.sources[1] != inactive) {
      const Derivative written =
          moved(is_all_used ? Derivative{sum->value} : *sum, [&](const Array& x) { return copy(x[index]); });
      totals_[entry.sources[1]].add(fit(written, entry.step.array(1)));
    }
    pass_on_rest(entry, *sum, [&](const Array& x) { x.set(index, false); });
  }

  void visit_scatter(const Entry& entry) {
    const std::optional<Derivative> sum = totals_[entry.first].take_private();
    if (!sum) return;
    if (entry.sources[1] != inactive) {
      Active value_alone(entry.sources.size());
      value_alone[1] = true;
      add(entry, pull_back(entry.step, value_alone, {sum}, totals_[entry.sources[1]].needs_mask()));
    }
    pass_on_rest(entry, *sum, [&](const Array& x) {
      scatter_in_place(Landing::replaces, x, zeros({}, x.dtype()), part(entry.step.arrays(), 2),
                       bounds_of(!entry.step.op->may_fail()));
    });
  }

  // What was not overwritten goes on to the array that was written to. `erase` zeros the other elements in place.
  void pass_on_rest(const Entry& entry, Derivative sum, const std::function<void(const Array&)>& erase) {
    if (entry.sources[0] == inactive) return;
    Total& base = totals_[entry.sources[0]];
    erase(sum.value);
    if (!sum.mask && base.needs_mask()) sum.mask = sum.full_mask();
    if (sum.mask) erase(*sum.mask);
    base.add_private(sum);
  }

  void visit_control(const Entry& entry, const Derivatives& cotangents) {
    for (auto& [operand, gradient] : pull_back_control(entry.step, entry.active(), cotangents, need_masks(entry))) {
      if (entry.sources[operand] != inactive)
        totals_[entry.sources[operand]].add(std::move(gradient), entry.step.array(operand));
    }
  }

  const Tape& tape_;
  std::vector<Total> totals_;
};

}  // namespace

std::vector<Total> detail::pull_totals(const Tape& tape, const Derivatives& cotangents,
                                       const std::vector<bool>& need_masks) {
  return Backward(tape, need_masks).run(cotangents);
}

Sparse detail::pull(const Tape& tape, const Derivatives& cotangents) {
  Derivatives gradients;
  for (Total& total : pull_totals(tape, cotangents, std::vector(tape.argument_ids.size(), false)))
    gradients.push_back(total.take());
  return values_of(gradients);
}

std::pair<Arrays, Function> vjp(const Function& f, const Arrays& arguments) {
  check_differentiable("vjp", arguments);
  const auto tape = std::make_shared<const Tape>(record(f, arguments, std::vector(arguments.size(), true)));
  return {snapshot(tape->results), [inputs = snapshot(arguments), tape](const Arrays& cotangents) {
            const Arrays& results = tape->results;
            if (cotangents.size() != results.size())
              fail<TypeError>("vjp: {} results need as many cotangents, not {}", results.size(), cotangents.size());
            Sparse seeds;
            for (std::size_t i = 0; i < results.size(); ++i)
              seeds.emplace_back(matched("vjp", cotangents[i], results[i]));
            return each_of(filled(pull(*tape, unmasked(seeds)), inputs), handed_out);
          }};
}

std::pair<Array, Arrays> value_and_grad(const Function& f, const Arrays& arguments) {
  check_differentiable("grad", arguments);
  const Tape tape = record(f, arguments, std::vector(arguments.size(), true));
  const Arrays& results = tape.results;
  if (results.size() != 1 || results[0].ndim() != 0 || !is_float(results[0].dtype())) {
    fail<TypeError>(
        "grad: the result must be one real floating-point scalar, but it is {}; reduce it with sum, or use vjp or "
        "jacobian",
        describe(each_of(results, &Array::spec)));
  }
  return {Handle::result(results[0]),
          each_of(filled(pull(tape, {Derivative{ones({}, results[0].dtype())}}), arguments), handed_out)};
}

}  // namespace fusible
