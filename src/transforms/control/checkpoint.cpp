// A checkpoint is a `scan` of one turn. Reverse mode keeps only the operands of that and runs its body again, no
// pass merges it with another, and it runs at once, so that nothing inside it outlives it.

#include "transforms/control/ops.h"
#include "transforms/program/passes.h"

namespace fusible {

using namespace detail;

namespace {

// The function with only these of its results.
Staged narrowed(Staged staged, const std::vector<std::size_t>& results) {
  std::vector<Id> outputs;
  outputs.reserve(results.size());
  for (const std::size_t result : results) outputs.push_back(staged.code.outputs[result]);
  staged.code.outputs = std::move(outputs);
  staged.code = without_dead_code(std::move(staged.code));
  return staged;
}

Array only_row(const Array& stack) {
  const Shape shape(std::span(stack.shape()).subspan(1));
  return released(has_unknown(shape) ? stack[0] : reshape(stack, shape));
}

}  // namespace

Arrays checkpoint(const Function& f, const Arrays& arguments) {
  if (innermost_transform() == nullptr) return f(arguments);
  Arrays results;
  std::vector<std::size_t> places;  // of the results that the trace computes; the others are returned as they are
  std::uint64_t start = 0;
  const auto computed = [&](const Arrays& /*none*/) {
    start = innermost_transform()->start();
    results = f(arguments);
    Arrays own;
    for (std::size_t i = 0; i < results.size(); ++i) {
      if (innermost_transform()->own(results[i]) == nullptr) continue;
      places.push_back(i);
      own.push_back(results[i]);
    }
    return own;
  };
  const Staged staged = stage(computed, {});

  // A body cannot give a Python number, and computing one outside it costs nothing.
  std::vector<std::size_t> numbers;
  std::vector<std::size_t> arrays;
  for (std::size_t i = 0; i < places.size(); ++i) (results[places[i]].is_weak() ? numbers : arrays).push_back(i);
  Arrays values = results;
  if (!numbers.empty()) {
    const Arrays given = run(narrowed(staged, numbers).code, staged.captured);
    for (std::size_t i = 0; i < given.size(); ++i) values[places[numbers[i]]] = given[i];
  }
  if (arrays.empty()) return values;
  const Arrays stacks = apply_control(Described(Scan{{}, Dims{1}}), {}, {narrowed(staged, arrays)});
  for (std::size_t i = 0; i < stacks.size(); ++i) {
    const Array& model = results[places[arrays[i]]];
    Array& value = values[places[arrays[i]]] = Handle::with_flags(only_row(stacks[i]), model);
    // A result is no longer a view of an argument or of another result, so a write would be lost to that.
    const auto is_alias = [&](const Array& other) { return &Handle::cell(other) == &Handle::cell(model); };
    const bool is_own = Handle::writable(model) && Handle::cell(model).birth >= start;
    Handle::set_writable(value, is_own && std::ranges::count_if(results, is_alias) == 1);
  }
  return values;
}

}  // namespace fusible
