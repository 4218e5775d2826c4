#include "transforms/derive/tape.h"

#include "ops/index/assign.h"
#include "ops/index/index_arrays.h"
#include "ops/view/views.h"
#include "transforms/control/ops.h"
#include "transforms/derive/overflow.h"

namespace fusible::detail {
namespace {

// Reads and writes need no values on the way back. Keeping them would keep a whole array for each element that a
// loop writes.
void forget_values(Step& step) {
  const Operation& op = *step.op;
  const bool is_read = op.as<Subscript>() != nullptr || op.as<Gather>() != nullptr;
  if (!is_read && !(is_write(op) && (op.nature.only_moves || op.nature.follows_masks))) return;
  const TransformScope none(nullptr);
  const auto forget = [](Array& x) {
    if (!x.is_traced() && !x.is_weak()) x = zeros(x.shape(), x.dtype());
  };
  forget(step.operands[0].array.value());
  if (!is_read && step.operands[1].array) forget(step.operands[1].array.value());
  if (op.as<Subscript>() == nullptr && op.as<Update>() == nullptr) return forget(step.results[0]);
  step.results.clear();
}

class Recording final : public Transform {
 public:
  Recording() : Transform(Kind::derivative) {}

  Array track(const Array& value, const Marks& marks, bool is_argument = false) {
    const Id id = tape.values();
    const bool may_overflow = !marks.exponentials.empty();
    tape.may_overflow.push_back(may_overflow);
    if (is_argument) is_written_.push_back(false);
    return wrap(value.spec(),
                {nullptr, value, {}, id, may_overflow ? std::make_shared<const Marks>(marks) : nullptr},
                is_argument);
  }

  Arrays process(const Call& call) override {
    Entry entry{{call.op.clone(), {}}, {}};
    for (const Operand& operand : call.operands) {
      const Tracer* tracer = own(operand);
      entry.sources.push_back(tracer != nullptr && call.op.depends_on(call, entry.sources.size()) ? tracer->id
                                                                                                  : inactive);
      entry.step.operands.push_back(held_inside(operand));
    }
    const bool is_active = std::ranges::count(entry.sources, inactive) < std::ssize(entry.sources);
    if (const auto* custom = call.op.as<Custom>()) {
      std::tie(entry.step.results, entry.residuals) = custom->run_forward(entry.step.arrays());
    } else if (call.op.is_control()) {
      entry.step.results = run_control(call.op, entry.step.arrays());
    } else {
      entry.step.results = apply_all({call.op, operands_of(entry.step.operands)});
    }
    if (reads_little_of_written(entry)) entry.step.results[0] = copy(entry.step.results[0]);
    const auto varies = [](const Array& result) { return is_inexact(result.dtype()); };
    if (!is_active || std::ranges::none_of(entry.step.results, varies)) return entry.step.results;
    entry.first = tape.values();
    const Marks marks = follow_overflow(*this, call, entry.step);
    Arrays results;
    for (const Array& result : entry.step.results) {
      const Array tracked = track(result, marks);
      results.push_back(varies(result) ? tracked : snapshot(result));
    }
    is_written_.resize(tape.values(), is_write(call.op));
    forget_values(entry.step);
    tape.entries.push_back(std::move(entry));
    return results;
  }

  Tape tape;

 private:
  // An array that was written will probably be written again. A view on the tape would make that copy all of it.
  bool reads_little_of_written(const Entry& entry) const {
    constexpr std::int64_t small_share = 8;
    if (entry.step.op->as<Subscript>() == nullptr || entry.sources[0] == inactive || !is_written_[entry.sources[0]])
      return false;
    const Array& whole = entry.step.array(0);
    return is_fixed(whole.shape()) && is_contiguous(Handle::layout(whole)) &&
           entry.step.results[0].size() <= whole.size() / small_share;
  }

  std::vector<bool> is_written_;  // for each value, whether it is the result of a write
};

}  // namespace

std::vector<bool> Entry::active() const {
  return each_of(sources, [&](Id source) { return source != inactive; });
}

Tape record(const Function& f, const Arrays& arguments, const std::vector<bool>& active) {
  const auto recording = std::make_shared<Recording>();
  Tape& tape = recording->tape;
  Arrays inputs = snapshot(arguments);
  recording->run([&] {
    for (std::size_t i = 0; i < inputs.size(); ++i) {
      tape.argument_ids.push_back(active[i] ? tape.values() : inactive);
      if (active[i]) inputs[i] = recording->track(inputs[i], {}, true);
    }
    for (const Array& result : snapshot(f(inputs))) {
      const Tracer* tracer = recording->own(result);
      tape.results.push_back(recording->held_inside(result).array.value());
      tape.result_ids.push_back(tracer != nullptr ? tracer->id : inactive);
    }
  });
  tape.results = each_of(tape.results, released);
  return std::move(tape);
}

}  // namespace fusible::detail
