#include "schedule/plan.h"

#include <algorithm>

#include "schedule/chains.h"
#include "schedule/lowering.h"
#include "schedule/passes.h"
#include "schedule/slots.h"
#include "schedule/storage.h"

namespace fusible::detail {

Plan make_plan(const Snapshot& snapshot) {
  const Graph original(snapshot.words());
  Graph graph = original;
  if (graph.fusion) merge_duplicates(graph);
  std::vector<Storage> storage;
  std::vector<Stage> stages;
  std::vector<std::int32_t> forced;
  do {
    storage = choose_storage(graph, original, forced);
    stages = make_stages(graph, storage);
  } while (!lower_stages(graph, storage, stages, forced));
  std::vector<Chain> chains = make_chains(graph, std::move(stages));
  return assign_slots(graph, storage, std::move(chains));
}

std::size_t first_overwrite(const Plan& plan) {
  const auto is_old = [&](std::int32_t slot) { return plan.slots[slot].source != Plan::Slot::Source::fresh; };
  const auto writes_old = [&](const Access& access) {
    return access.written && access.place.kind == Place::Kind::buffer && is_old(access.place.id);
  };
  const auto overwrites = [&](const Plan::Step& step) {
    if (const auto* product = std::get_if<MatrixProduct>(&step.work)) return is_old(product->result);
    return std::ranges::any_of(std::get<Kernel>(step.work).passes,
                               [&](const Pass& pass) { return std::ranges::any_of(pass.accesses, writes_old); });
  };
  return std::ranges::find_if(plan.steps, overwrites) - plan.steps.begin();
}

}  // namespace fusible::detail
