#include "schedule/plan.h"

#include "schedule/chains.h"
#include "schedule/passes.h"
#include "schedule/slots.h"
#include "schedule/storage.h"

namespace fusible::detail {

Plan make_plan(const Snapshot& snapshot) {
  const Graph original(snapshot.words());
  Graph graph = original;
  if (graph.fusion) merge_duplicates(graph);
  const std::vector<Storage> storage = choose_storage(graph, original);
  std::vector<Stage> stages = make_stages(graph, storage);
  std::vector<Chain> chains = make_chains(graph, std::move(stages));
  return assign_slots(graph, storage, std::move(chains));
}

}  // namespace fusible::detail
