#include "schedule/plan.h"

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

}  // namespace fusible::detail
