// Reverse mode through `scan`.

#include "ops/index/assign.h"
#include "transforms/control/passage.h"
#include "transforms/program/passes.h"

namespace fusible::detail {
namespace {

// One scan recomputes the carry that each turn began with. A second goes the other way. It carries the cotangents
// of the carries and the running sums for what the body captured, and stacks those of the rows and of small reads.
class ScanPullback {
 public:
  ScanPullback(const Scan& op, const Step& step, std::vector<bool> active, const Derivatives& cotangents,
               std::vector<bool> need_masks)
      : op_(op),
        cotangents_(cotangents),
        operands_(step.arrays()),
        carries_(static_cast<std::size_t>(op.carries)),
        own_(own_operands(op.bodies, operands_.size())),
        active_(std::move(active)),
        need_masks_(std::move(need_masks)),
        is_detailed_(has_mask(cotangents)) {
    const std::optional<std::int64_t> given = op.given_length();
    length_ = given ? *given : operands_[carries_].shape()[0];
    for (std::size_t i = 0; i < carries_; ++i) {
      active_[i] = is_inexact(operands_[i].dtype());
      need_masks_[i] = is_detailed_;
      live_.push_back(cotangents[i] || !active_[i]);
    }
  }

  Terms run() {
    Arrays state;
    for (std::size_t i = 0; i < operands_.size(); ++i) {
      if (is_carried(i)) append(state, i, i < carries_ ? cotangents_[i] : std::nullopt, operands_[i]);
    }
    const bool is_sparing = may_spare_history();
    Arrays rows = joined(is_sparing ? blank_history() : history(std::vector(carries_, true)),
                         part(operands_, carries_, own_));
    for (const auto& cotangent : std::span(cotangents_).subspan(carries_)) {
      if (cotangent) rows.push_back(cotangent->value);
      if (cotangent && cotangent->mask) rows.push_back(mask_rows(*cotangent));
    }
    Function each_turn = [&](const Arrays& x) { return turn(x); };
    find_live_carries(live_, carries_, each_turn, state, rows);
    if (is_sparing) each_turn = with_needed_history(each_turn, state, rows);
    const Arrays results = scan(each_turn, state, rows, op_.given_length(), !op_.reverse);
    Reader reader(results);
    Terms terms;
    for (std::size_t i = 0; i < operands_.size(); ++i) {
      if (!is_carried(i)) continue;
      Derivative sum = reader.derivative(carries_mask(i));
      if (i >= carries_ && !(sums_[i] && sums_[i].value().mask)) sum.mask.reset();
      if (i < carries_ ? live_[i] : sums_[i].has_value()) terms.emplace_back(i, Gradient{sum});
    }
    refill(stacked_, reader);
    for (auto& term : stacked_) {
      for (Read& read : term.second.reads) {
        if (read.indices.empty()) read.cotangent = fit_to_one_turn(read.cotangent);
      }
      terms.push_back(std::move(term));
    }
    return terms;
  }

 private:
  bool is_carried(std::size_t i) const { return active_[i] && (i < carries_ || i >= own_); }

  // Masks of whole arrays take time in each turn, so carries have them only if some result does. Otherwise a carry
  // whose last value is not used has one flag, which tells whether a cotangent has reached it yet.
  bool carries_mask(std::size_t i) const { return need_masks_[i] || (i < carries_ && !cotangents_[i]); }

  void append(Arrays& list, std::size_t i, const std::optional<Derivative>& cotangent, const Array& model) const {
    list.push_back(filled(values_of({cotangent}), {model})[0]);
    if (need_masks_[i]) {
      list.push_back(cotangent ? cotangent->full_mask() : full_like(model, false, DType::boolean));
    } else if (carries_mask(i)) {
      const bool has_flag = cotangent && cotangent->mask && cotangent->mask->ndim() == 0;
      list.push_back(has_flag ? *cotangent->mask : full({}, cotangent.has_value()));
    }
  }

  // A carry that the body writes to is often large, and not needed on the way back.
  bool may_spare_history() const {
    const auto writes = [](const Instruction& step) { return is_write(*step.op); };
    return length_ >= 0 && std::ranges::any_of(op_.bodies[0]->instructions, writes) &&
           std::ranges::all_of(part(operands_, 0, carries_), [](const Array& x) { return is_fixed(x.shape()); });
  }

  Arrays blank_history() const {
    return each_of(part(operands_, 0, carries_), [&](const Array& carry) {
      return broadcast_to(zeros({}, carry.dtype()), prepended(length_, carry.shape()));
    });
  }

  // The turn without its dead code. The first rows become the history of each carry that it still reads.
  Function with_needed_history(const Function& each_turn, const Arrays& state, Arrays& rows) const {
    Specs specs = specs_of(state);
    std::ranges::transform(rows, std::back_inserter(specs), row_spec);
    Staged staged = stage(each_turn, specs);
    staged.code = without_dead_code(std::move(staged.code));
    const std::vector<bool> used = used_values(staged.code);
    std::vector<bool> wanted(carries_);
    for (std::size_t i = 0; i < carries_; ++i) wanted[i] = used[staged.code.inputs[state.size() + i]];
    const Arrays stacks = history(wanted);
    Reader reader(stacks);
    for (std::size_t i = 0; i < carries_; ++i) {
      if (wanted[i]) rows[i] = reader.next();
    }
    return [staged = std::move(staged)](const Arrays& x) {
      return detail::run(staged.code, joined(x, staged.captured));
    };
  }

  // The values that the wanted carries had at the start of each turn.
  Arrays history(const std::vector<bool>& wanted) const {
    if (std::ranges::count(wanted, true) == 0) return {};
    const Function body = bound_body(op_.bodies, 0, operands_);
    const auto remember = [&](const Arrays& x) {
      Arrays results = part(body(x), 0, carries_);
      for (std::size_t i = 0; i < carries_; ++i) {
        if (wanted[i]) results.push_back(x[i]);
      }
      return results;
    };
    return part(scan(remember, part(operands_, 0, carries_), part(operands_, carries_, own_), op_.given_length(),
                     op_.reverse),
                carries_);
  }

  static Array mask_rows(const Derivative& stack) {
    if (!is_fixed(stack.value.shape())) return stack.full_mask();
    const Array mask = with_leading_axes(stack.mask.value(), stack.value.ndim());
    return broadcast_to(mask, prepended(stack.value.shape()[0], Shape(std::span(mask.shape()).subspan(1))));
  }

  static Derivative fit_to_one_turn(const Derivative& stack) {
    const Shape shape(std::span(stack.value.shape()).subspan(1));
    return moved(stack, [&](const Array& x) { return summed_to(x, shape); });
  }

  // What broadcasts together in one turn must still do so once it is stacked.
  static void line_up(Gradient& gradient) {
    const auto line_up_mask = [](Derivative& cotangent) {
      if (cotangent.mask) cotangent.mask = with_leading_axes(*cotangent.mask, cotangent.value.ndim());
    };
    if (gradient.whole) line_up_mask(*gradient.whole);
    for (Read& read : gradient.reads) {
      line_up_mask(read.cotangent);
      std::size_t rank = 0;
      for (const Array& index : read.indices) rank = std::max(rank, index.ndim());
      for (Array& index : read.indices) index = with_leading_axes(index, rank);
    }
  }

  Arrays turn(const Arrays& arguments) {
    Reader reader(arguments);
    Derivatives carried(operands_.size());
    for (std::size_t i = 0; i < operands_.size(); ++i) {
      if (is_carried(i)) carried[i] = reader.derivative(carries_mask(i));
    }
    Arrays inputs = operands_;
    for (std::size_t i = 0; i < own_; ++i) inputs[i] = reader.next();
    Derivatives seeds(cotangents_.size());
    for (std::size_t i = 0; i < seeds.size(); ++i) {
      if (i < carries_ && live_[i]) seeds[i] = carried[i];
      if (i >= carries_ && cotangents_[i]) seeds[i] = reader.derivative(cotangents_[i].value().mask.has_value());
    }
    std::vector<Total> totals = pull_totals(record(whole_body(op_.bodies, 0), inputs, active_), seeds, need_masks_);

    Arrays next;
    stacked_.clear();
    sums_.assign(operands_.size(), std::nullopt);
    for (std::size_t i = 0; i < operands_.size(); ++i) {
      if (!active_[i]) continue;
      Gradient gradient = i >= own_ && length_ >= 0 ? totals[i].take_with_reads() : Gradient{totals[i].take()};
      if (i < carries_) {
        live_[i] = live_[i] || gradient.whole;
        append(next, i, gradient.whole, inputs[i]);
        continue;
      }
      if (gradient.whole && !need_masks_[i]) gradient.whole->mask.reset();
      if (i >= own_) {
        sums_[i] = std::exchange(gradient.whole, std::nullopt);
        append(next, i, sums_[i] ? combined(carried[i].value(), sums_[i].value()) : carried[i], inputs[i]);
      }
      line_up(gradient);
      stacked_.emplace_back(i, std::move(gradient));
    }
    return joined(next, flattened(stacked_));
  }

  const Scan& op_;
  const Derivatives& cotangents_;
  Arrays operands_;
  std::size_t carries_;
  std::size_t own_;
  std::vector<bool> active_;
  std::vector<bool> need_masks_;
  bool is_detailed_;
  std::int64_t length_;
  std::vector<bool> live_;  // for each carry, whether a cotangent ever reaches it
  Derivatives sums_;        // what a turn adds for each value that the body captured
  Terms stacked_;
};

}  // namespace

Terms Scan::terms(const Step& step, const Active& active, const Derivatives& cotangents,
                  const std::vector<bool>& need_masks) const {
  return ScanPullback(*this, step, active, cotangents, need_masks).run();
}

}  // namespace fusible::detail
