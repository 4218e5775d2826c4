#include "schedule/passes.h"

#include <list>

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

const TiledProduct* Stage::tiled(const Graph& graph) const {
  const auto found = is_matmul ? graph.tiled.find(outputs[0]) : graph.tiled.end();
  return found != graph.tiled.end() ? &found->second : nullptr;
}

const Graph::Entry* Stage::update(const Graph& graph) const {
  return graph.entries[outputs[0]].formula.is_update() ? &graph.entries[outputs[0]] : nullptr;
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
    if (entry.formula.kind == NodeKind::matmul || entry.formula.is_update()) {
      stages.push_back({{root}, entry.formula.kind == NodeKind::matmul});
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

std::vector<std::int32_t> entries_read(const Graph& graph, const Stage& stage) {
  std::vector<std::int32_t> entries;
  if (stage.is_matmul) {
    for (const Graph::Input& input : graph.entries[stage.outputs[0]].inputs) entries.push_back(input.entry);
  }
  for (const Pass& pass : stage.passes) {
    for (const Access& access : pass.accesses) {
      if (!access.written && access.place.kind == Place::Kind::buffer) entries.push_back(access.place.id);
    }
  }
  return entries;
}

void delay_updates(const Graph& graph, std::vector<Stage>& stages) {
  if (std::ranges::none_of(stages, [&](const Stage& stage) { return stage.update(graph) != nullptr; })) return;
  std::vector<std::int32_t> readers(graph.entries.size());  // among the stages that are not yet placed
  std::vector<bool> is_missing(graph.entries.size());
  std::list<std::pair<Stage, std::vector<std::int32_t>>> waiting;
  for (Stage& stage : std::exchange(stages, {})) {
    std::vector<std::int32_t> reads = entries_read(graph, stage);
    std::ranges::sort(reads);
    reads.erase(std::ranges::unique(reads).begin(), reads.end());
    for (const std::int32_t entry : reads) readers[entry] += 1;
    for (const std::int32_t output : stage.outputs) is_missing[output] = true;
    waiting.emplace_back(std::move(stage), std::move(reads));
  }
  const auto is_due = [&](const auto& candidate) {
    const Graph::Entry* update = candidate.first.update(graph);
    return (update == nullptr || readers[update->inputs[0].entry] <= 1) &&
           std::ranges::none_of(candidate.second, [&](std::int32_t entry) { return is_missing[entry]; });
  };
  while (!waiting.empty()) {
    auto next = std::ranges::find_if(waiting, is_due);
    if (next == waiting.end()) next = waiting.begin();
    for (const std::int32_t entry : next->second) readers[entry] -= 1;
    for (const std::int32_t output : next->first.outputs) is_missing[output] = false;
    stages.push_back(std::move(next->first));
    waiting.erase(next);
  }
}

}  // namespace fusible::detail
