// The public functions that control and observe evaluation.
#include "core/counters.h"
#include "fusible/runtime.h"
#include "runtime/cell.h"
#include "runtime/evaluate.h"

namespace fusible {

using namespace detail;

namespace {

std::vector<Node*> nodes_of(std::span<const Array> arrays) {
  std::vector<Node*> nodes;
  nodes.reserve(arrays.size());
  for (const Array& array : arrays) nodes.push_back(&Handle::node(array));
  return nodes;
}

}  // namespace

void eval(std::span<const Array> arrays) {
  const EngineLock lock;
  evaluate({.roots = nodes_of(arrays)});
}

void synchronize() { const EngineLock lock; }

std::string explain(std::span<const Array> arrays, bool ir) {
  const EngineLock lock;
  return describe(plan_for({.roots = nodes_of(arrays)}), ir);
}

Stats stats() {
  const EngineLock lock;
  return counters();
}

std::int64_t Array::size() const { return count(shape()); }

Device Array::device() const { return {}; }  // NOLINT(readability-convert-member-functions-to-static)

Array Array::to_device(const Device& /*device*/) const { return *this; }

}  // namespace fusible
