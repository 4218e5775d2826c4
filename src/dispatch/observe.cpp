// The public functions that control and observe evaluation.
#include "backend/backend.h"
#include "core/claim.h"
#include "core/counters.h"
#include "core/fail.h"
#include "dispatch/transform.h"
#include "runtime/evaluate.h"

namespace fusible {

using namespace detail;

namespace {

// Calls `use` with the nodes of the arrays whose values are at hand. Under a trace or a batch, some have none.
template <class Use>
auto with_nodes(std::span<const Array> arrays, Use use) {
  Arrays behind;
  for (const Array& array : arrays) {
    if (!array.is_traced()) continue;
    if (std::optional<Array> value = known_value(array)) behind.push_back(*std::move(value));
  }
  const EngineLock lock;
  std::vector<Node*> nodes;
  nodes.reserve(arrays.size());
  for (const std::span<const Array> list : {arrays, std::span<const Array>(behind)}) {
    for (const Array& array : list) {
      if (!array.is_traced()) nodes.push_back(&Handle::node(array));
    }
  }
  return use(Request{.roots = nodes, .cause = "eval"});
}

}  // namespace

void eval(std::span<const Array> arrays) {
  with_nodes(arrays, [](const Request& request) { evaluate(request); });
}

void synchronize() {
  const EngineLock lock;
  Claim::wait_for_all();
  for (Backend* backend : Backend::all()) backend->wait();
}

std::string explain(std::span<const Array> arrays, bool ir) {
  return with_nodes(arrays, [&](const Request& request) { return describe(plan_for(request), ir); });
}

Stats stats() {
  const EngineLock lock;
  Stats totals = counters();
  for (Backend* backend : Backend::all()) totals.cached_bytes += backend->cached_bytes();
  return totals;
}

std::int64_t Array::size() const {
  if (!is_fixed(shape())) fail<TypeError>("size: a traced {} has no fixed size", to_string(spec()));
  return count(shape());
}

bool Array::is_traced() const { return cell_->tracer != nullptr; }

std::optional<Array> Array::peek() const {
  const std::optional<Array> value = known_value(*this);
  return value && is_traced() ? snapshot(*value) : value;
}

}  // namespace fusible
