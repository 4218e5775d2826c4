#include "schedule/passes.h"

namespace fusible::detail {
namespace {

// Past this, more streams slow the memory system and lengthen compilation, and save no reads.
constexpr std::size_t most_outputs = 12;

bool can_join(const Graph& graph, const Stage& stage, const Formula& formula) {
  if (!graph.fusion || stage.outputs.size() >= most_outputs) return false;
  if (formula.kind == NodeKind::concat || graph.entries[stage.outputs[0]].formula.kind == NodeKind::concat)
    return false;
  const Formula* other = formula.kind == NodeKind::reduce ? stage.reduction(graph) : nullptr;
  return other == nullptr || (other->axes == formula.axes && other->laned == formula.laned);
}

}  // namespace

const Formula* Stage::reduction(const Graph& graph) const {
  for (const std::int32_t output : outputs) {
    if (graph.entries[output].formula.kind == NodeKind::reduce) return &graph.entries[output].formula;
  }
  return nullptr;
}

// A value joins only the latest stage of its level and domain, which keeps it after all that it reads.
std::vector<Stage> make_stages(const Graph& graph, const std::vector<Storage>& storage) {
  std::vector<std::int32_t> roots;
  for (std::int32_t index = 0; index < graph.size(); ++index) {
    if (storage[index].stored && count(graph.entries[index].shape) > 0) roots.push_back(index);
  }
  std::ranges::stable_sort(roots, {}, [&](std::int32_t index) { return storage[index].level; });
  std::vector<Stage> stages;
  std::map<std::pair<std::int32_t, std::vector<std::int64_t>>, std::size_t> latest;
  for (const std::int32_t root : roots) {
    const Graph::Entry& entry = graph.entries[root];
    if (entry.formula.kind == NodeKind::matmul) {
      stages.push_back({{root}, true});
      continue;
    }
    const auto [slot, is_new] =
        latest.try_emplace({storage[root].level, {entry.domain().begin(), entry.domain().end()}}, stages.size());
    if (is_new || !can_join(graph, stages[slot->second], entry.formula)) {
      slot->second = stages.size();
      stages.emplace_back();
    }
    stages[slot->second].outputs.push_back(root);
  }
  return stages;
}

}  // namespace fusible::detail
