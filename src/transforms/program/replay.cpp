// Running code that writes to its caller's arrays, or returns views of them.

#include "dispatch/placement.h"
#include "fusible/detail/sharing.h"
#include "fusible/detail/tracing.h"
#include "fusible/runtime.h"
#include "transforms/program/code.h"

namespace fusible::detail {
namespace {

bool may_overlap(const Array& a, const Array& b) {
  if (are_views_of_one_array(a, b)) return true;
  if (!is_shared(a) || !is_shared(b) || a.size() == 0 || b.size() == 0) return false;
  const auto addresses = [](const Array& x) {
    const Span span = span_of(Handle::layout(x));
    const std::byte* start = Handle::node(x).buffer.data();
    return std::pair(start + span.first * itemsize(x.dtype()), start + (span.last + 1) * itemsize(x.dtype()));
  };
  const auto [first, second] = std::pair(addresses(a), addresses(b));
  return std::less()(first.first, second.second) && std::less()(second.first, first.second);
}

// The trace took each argument to be in C order and apart from the others, which only a write can tell.
bool can_replay(const InPlace& staged, const Arrays& arrays) {
  const EngineLock lock;
  for (std::size_t i = 0; i < staged.written.size(); ++i) {
    const Array& x = arrays[i];
    if (!staged.written[i] && !staged.viewed[i]) continue;
    if (innermost_transform() != nullptr || x.is_traced()) return false;
    if (!staged.written[i]) continue;
    if (!Handle::writable(x) || !is_contiguous(Handle::layout(x))) return false;
    if (std::ranges::any_of(arrays, [&](const Array& other) { return &other != &x && may_overlap(x, other); }))
      return false;
  }
  return true;
}

// As `run`. When an argument gets a new version, the views of the old one that are still needed keep their values.
Arrays run_with_writes(const InPlace& staged, const Arrays& inputs) {
  const Code& code = staged.code;
  const ProgramOnGpu place(inputs, has_constant_on_gpu(code));
  std::vector<std::optional<Array>> values(code.specs.size());
  std::map<const Cell*, std::vector<Id>> views;
  for (std::size_t i = 0; i < inputs.size(); ++i) {
    values[code.inputs[i]] = inputs[i];
    if (staged.written[i]) views[&Handle::cell(inputs[i])] = {code.inputs[i]};
  }
  for (const Instruction& instruction : code.instructions) {
    if (instruction.op->as<Renew>() != nullptr) {
      values[instruction.first] = values[std::get<Id>(instruction.operands[0])];
      for (const Id id : instruction.last_uses) values[id].reset();
      for (const Id id : std::exchange(views[&Handle::cell(values[instruction.first].value())], {})) {
        if (values[id]) values[id] = snapshot(values[id].value());
      }
    } else {
      step(code, instruction, values, {});
    }
    for (Id id = instruction.first; id < instruction.first + instruction.results; ++id) {
      if (const auto found = views.find(&Handle::cell(values[id].value())); found != views.end())
        found->second.push_back(id);
    }
    for (const Id id : instruction.last_uses) values[id].reset();
  }
  Arrays results;
  for (std::size_t i = 0; i < staged.is_view.size(); ++i) results.push_back(values[code.outputs[i]].value());
  return results;
}

}  // namespace

Replay::Replay(const Function& f, const Arrays& models) {
  InPlace staged = stage_in_place(f, models);
  staged.code = ProgramHandle::code(ProgramHandle::make(std::move(staged.code)).optimize());
  staged_ = std::make_shared<const InPlace>(std::move(staged));
}

bool Replay::writes() const { return staged_->code.outputs.size() > staged_->is_view.size(); }

std::optional<Arrays> Replay::operator()(const Arrays& arguments) const {
  const InPlace& staged = *staged_;
  if (!can_replay(staged, arguments)) return std::nullopt;
  const bool is_direct = innermost_transform() == nullptr;
  Arrays inputs;
  Arrays pending;  // all that may read lent memory must be computed before the caller can change that
  for (std::size_t i = 0; i < staged.written.size(); ++i) {
    const Array& x = arguments[i];
    const bool is_callers = staged.written[i] || staged.viewed[i];
    inputs.push_back(x.is_traced() ? snapshot(x) : is_direct && !is_callers ? lent(x) : x);
    if (staged.written[i]) pending.push_back(x);
  }
  Arrays results;
  try {
    results = writes() ? run_with_writes(staged, inputs) : run(staged.code, inputs);
  } catch (...) {
    eval(pending);
    throw;
  }
  for (std::size_t i = 0; i < results.size(); ++i) {
    if (staged.is_view[i]) continue;
    results[i] = placed_like(owned(results[i]), inputs);
    if (!results[i].is_weak()) pending.push_back(results[i]);
  }
  if (is_direct) eval(pending);
  return results;
}

}  // namespace fusible::detail
