#include "schedule/plan.h"

#include "schedule/factors.h"
#include "schedule/lowering.h"
#include "schedule/slots.h"
#include "schedule/sweeps.h"

namespace fusible::detail {

Plan make_plan(const Snapshot& snapshot) {
  const Graph original(snapshot.words());
  Graph graph = original;
  if (graph.fusion) merge_duplicates(graph);
  if (graph.has_tiles) tile_products(graph);
  std::vector<Storage> storage;
  std::vector<Stage> stages;
  std::vector<std::int32_t> forced;
  do {
    storage = choose_storage(graph, original, forced);
    stages = make_stages(graph, storage);
  } while (!lower_stages(graph, storage, stages, forced));
  delay_updates(graph, stages);
  Plan plan = assign_slots(graph, storage, make_chains(graph, std::move(stages)));
  if (graph.fusion && graph.joins_sweeps) join_sweeps(plan);
  return plan;
}

Plan plan_of_call(Work call, std::size_t items) {
  Plan plan;
  plan.slots.reserve(items);
  for (std::int32_t item = 0; std::cmp_less(item, items); ++item)
    plan.slots.push_back({Plan::Slot::Source::item, item, 0});
  plan.steps.push_back({std::move(call), {}, -1});
  return plan;
}

// A library call cannot be stopped, and whoever makes one knows what it writes.
Overwrites overwrites_of(const Plan& plan) {
  Overwrites found{plan.steps.size(), {}};
  for (std::size_t step = plan.steps.size(); step-- > 0;) {
    const auto note = [&](std::int32_t slot) {
      if (plan.slots[slot].source == Plan::Slot::Source::fresh) return;
      found.first_step = step;
      found.slots.push_back(slot);
    };
    if (const auto* product = std::get_if<MatrixProduct>(&plan.steps[step].work)) {
      note(product->result);
    } else if (const auto* kernel = std::get_if<Kernel>(&plan.steps[step].work)) {
      for (const TiledProduct& tiled : kernel->products) {
        if (tiled.result.kind == Place::Kind::buffer) note(tiled.result.id);
      }
      for (const Pass& pass : kernel->passes) {
        for (const Access& access : pass.accesses) {
          if (access.written && access.place.kind == Place::Kind::buffer) note(access.place.id);
        }
      }
    } else {
      found.first_step = step;
    }
  }
  return found;
}

}  // namespace fusible::detail
