#include "transforms/control/passage.h"

namespace fusible::detail {

void find_live_carries(const std::vector<bool>& live, std::size_t carries, const Function& turn,
                       const Arrays& state, const Arrays& rows) {
  Specs specs = each_of(state, &Array::spec);
  for (const Array& source : rows) specs.push_back(row_spec(source));
  const auto dead = [&] {
    return std::count(live.begin(), live.begin() + static_cast<std::ptrdiff_t>(carries), false);
  };
  for (std::ptrdiff_t before = 0; dead() > 0 && dead() != before;) {
    before = dead();
    stage(turn, specs);
  }
}

void each_array(Terms& terms, const std::function<void(std::size_t, Array&)>& visit) {
  for (auto& term : terms) {
    const auto visit_both = [&](Derivative& cotangent) {
      visit(term.first, cotangent.value);
      if (cotangent.mask) visit(term.first, *cotangent.mask);
    };
    if (term.second.whole) visit_both(*term.second.whole);
    for (Read& read : term.second.reads) {
      for (Array& index : read.indices) visit(term.first, index);
      visit_both(read.cotangent);
    }
  }
}

Arrays flattened(Terms& terms) {
  Arrays list;
  each_array(terms, [&](std::size_t /*operand*/, const Array& x) { list.push_back(x); });
  return list;
}

void refill(Terms& terms, Reader& reader) {
  each_array(terms, [&](std::size_t /*operand*/, Array& x) { x = reader.next(); });
}

Arrays mapped_body(const Batched& batched, std::size_t body, std::size_t first, const Arrays& leading,
                   std::size_t batches, const Items& items) {
  std::vector<bool> flags = batched.mapped;
  std::fill_n(flags.begin(), batches, true);
  return map_over(whole_body(batched.call.op.bodies(), body, first),
                  joined(leading, part(batched.arrays(), leading.size())), flags, items);
}

Items among(const Items& items, const Array& flags) {
  return {items.size, items.present ? flags & *items.present : flags};
}

Arrays chosen(const Array& flags, Arrays yes, const Arrays& no) {
  for (std::size_t i = 0; i < yes.size(); ++i) yes[i] = for_items(flags, yes[i], no[i]);
  return yes;
}

ControlPush::ControlPush(const Step& step, const Derivatives& tangents)
    : bodies_(step.op->bodies()),
      tangents_(tangents),
      operands_(step.arrays()),
      own_(own_operands(bodies_, operands_.size())),
      with_masks_(has_mask(tangents)) {}

Arrays ControlPush::body(std::size_t which, std::size_t first, Pushed inputs) {
  for (std::size_t i = inputs.first.size(); i < operands_.size(); ++i) {
    inputs.first.push_back(operands_[i]);
    inputs.second.push_back(tangents_[i]);
  }
  const auto [results, pushed] = jvp_of_some(whole_body(bodies_, which, first), inputs.first, inputs.second);
  live_.resize(std::max(live_.size(), results.size()));
  Arrays list;
  for (std::size_t i = 0; i < results.size(); ++i) {
    live_[i] = live_[i] || pushed[i];
    append(list, results[i], pushed[i]);
  }
  return list;
}

Pushed ControlPush::loop(std::size_t carries,
                         const std::function<Arrays(const Function&, const Arrays&, const Arrays&)>& run) {
  Arrays state;
  Arrays rows;
  for (std::size_t i = 0; i < own_; ++i) {
    if (i < carries) live_.push_back(tangents_[i] || !is_inexact(operands_[i].dtype()));
    if (i < carries || tangents_[i]) {
      append(i < carries ? state : rows, operands_[i], tangents_[i]);
    } else {
      rows.push_back(operands_[i]);
    }
  }
  const auto turn = [&](const Arrays& x) {
    Reader reader(x);
    Pushed inputs;
    for (std::size_t i = 0; i < own_; ++i) {
      inputs.first.push_back(reader.next());
      inputs.second.emplace_back();
      if (i < carries || tangents_[i]) inputs.second.back() = reader.derivative(with_masks_);
      if (i < carries && !live_[i]) inputs.second.back().reset();
    }
    return body(bodies_.size() - 1, 0, inputs);
  };
  find_live_carries(live_, carries, turn, state, rows);
  return results_of(run(turn, state, rows));
}

Pushed ControlPush::results_of(const Arrays& list) const {
  Pushed results;
  for (Reader reader(list); !reader.is_done();) {
    results.first.push_back(reader.next());
    const Derivative tangent = reader.derivative(with_masks_);
    results.second.push_back(live_[results.second.size()] ? std::optional(tangent) : std::nullopt);
  }
  return results;
}

void ControlPush::append(Arrays& list, const Array& value, const std::optional<Derivative>& tangent) const {
  list.push_back(value);
  list.push_back(filled(values_of({tangent}), {value})[0]);
  if (with_masks_) list.push_back(tangent ? tangent->full_mask() : full_like(value, false, DType::boolean));
}

}  // namespace fusible::detail
