#include "schedule/passes.h"

#include <algorithm>
#include <map>

#include "core/fail.h"
#include "graph/lower/lower.h"

namespace fusible::detail {
namespace {

// Past this, more streams slow the memory system and lengthen compilation, and save no reads.
constexpr std::size_t most_outputs = 12;

const Formula* reduction_in(const Graph& graph, const Stage& stage) {
  for (const std::int32_t output : stage.outputs) {
    if (graph.entries[output].formula.kind == NodeKind::reduce) return &graph.entries[output].formula;
  }
  return nullptr;
}

bool can_join(const Graph& graph, const Stage& stage, const Formula& formula) {
  if (!graph.fusion || stage.outputs.size() >= most_outputs) return false;
  const Formula* other = formula.kind == NodeKind::reduce ? reduction_in(graph, stage) : nullptr;
  return other == nullptr || (other->axes == formula.axes && other->laned == formula.laned);
}

// A value joins only the latest stage of its level and domain, which keeps it after all that it reads.
std::vector<Stage> gather(const Graph& graph, const std::vector<Storage>& storage) {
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
      stages.push_back({{root}, true, {}, {name(entry.formula)}});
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

// Strides of axes of extent 1 mean nothing, and would hide that two maps are the same.
Layout tidy(Layout layout) {
  for (std::size_t axis = 0; axis < layout.shape.size(); ++axis) {
    if (layout.shape[axis] == 1) layout.strides[axis] = 0;
  }
  return layout;
}

// Turns a stage's outputs into a body. An entry is lowered once for each index map through which it is reached.
class Lowerer {
 public:
  Lowerer(const Graph& graph, const std::vector<Storage>& storage, Stage& stage)
      : graph_(graph),
        storage_(storage),
        stage_(stage),
        whole_(tidy(dense(graph.entries[stage.outputs[0]].domain()))) {}

  void run() {
    for (const std::int32_t output : stage_.outputs) {
      const Graph::Entry& entry = graph_.entries[output];
      if (entry.formula.kind == NodeKind::reduce) {
        const Graph::Input& input = entry.inputs[0];
        const Number value = cast(value_of(input.entry, tidy(input.layout)), entry.dtype);
        stage_.ops.push_back(name(entry.formula));
        write(output, folded_layout(entry), value, entry.formula.reduction());
      } else {
        const bool is_target = graph_.target && output == graph_.size() - 1;
        write(output, is_target ? tidy(*graph_.target) : whole_, value_of(output, whole_), std::nullopt);
      }
    }
    stage_.pass.extents = whole_.shape;
    stage_.pass.parameters = builder_.parameters();
    stage_.pass.body = builder_.finish();
  }

 private:
  struct Visit {
    std::int32_t entry;
    Layout map;
    std::vector<Number> inputs;
  };

  Number value_of(std::int32_t root, const Layout& map) {
    std::vector<Visit> stack;
    stack.push_back({root, map, {}});
    while (true) {
      Visit& visit = stack.back();
      const Graph::Entry& entry = graph_.entries[visit.entry];
      const Number* result = visit.inputs.empty() ? lowered(visit) : nullptr;
      if (result == nullptr && is_computed_here(visit.entry) && visit.inputs.size() < entry.inputs.size()) {
        const Graph::Input& input = entry.inputs[visit.inputs.size()];
        stack.push_back({input.entry, through(visit.map, input), {}});
        continue;
      }
      const Number value = result != nullptr ? *result : compute(visit);
      if (result == nullptr) known_.emplace(visit.entry, std::pair(std::move(visit.map), value));
      stack.pop_back();
      if (stack.empty()) return value;
      stack.back().inputs.push_back(value);
    }
  }

  const Number* lowered(const Visit& visit) const {
    for (auto [match, end] = known_.equal_range(visit.entry); match != end; ++match) {
      if (match->second.first == visit.map) return &match->second.second;
    }
    return nullptr;
  }

  bool is_computed_here(std::int32_t index) const {
    if (graph_.entries[index].is_data()) return false;
    return !storage_[index].stored || std::ranges::find(stage_.outputs, index) != stage_.outputs.end();
  }

  static Layout through(const Layout& map, const Graph::Input& input) {
    if (input.identity) return map;
    std::optional<Layout> composed = compose(map, input.layout);
    if (!composed) internal_error("a fused view does not compose");
    return *std::move(composed);
  }

  Number compute(const Visit& visit) {
    const Graph::Entry& entry = graph_.entries[visit.entry];
    if (!is_computed_here(visit.entry)) return read({Place::Kind::buffer, visit.entry}, visit.map, entry.dtype);
    if (entry.formula.kind == NodeKind::position) return read({Place::Kind::position, 0}, visit.map, entry.dtype);
    if (entry.formula.kind == NodeKind::constant) {
      return from_parts(entry.dtype, [&](int part) {
        return builder_.parameter(
            {visit.entry, entry.dtype, part == 0 ? Parameter::Part::real : Parameter::Part::imaginary});
      });
    }
    stage_.ops.push_back(name(entry.formula));
    return lower(entry.formula, entry.dtype, visit.inputs);
  }

  template <class Make>
  static Number from_parts(DType dtype, Make make) {
    Number number = make(0);
    if (is_complex(dtype)) number.im = make(1);
    number.dtype = dtype;
    return number;
  }

  Number read(Place place, const Layout& map, DType dtype) {
    return from_parts(dtype, [&](int part) { return builder_.load(add_stream(place, map, dtype, part)); });
  }

  void write(std::int32_t output, const Layout& map, const Number& value, std::optional<Reduction> reduction) {
    for (int part = 0; part < (value.is_complex() ? 2 : 1); ++part) {
      builder_.store(add_stream({Place::Kind::buffer, output}, map, value.dtype, part),
                     part == 0 ? value.re : value.im);
      stage_.pass.accesses.back().written = true;
      stage_.pass.accesses.back().reduction = reduction;
    }
  }

  // Each part of a complex array is a stream of its own, which takes every second float.
  std::int32_t add_stream(Place place, const Layout& map, DType dtype, int part) {
    const std::int64_t parts = is_complex(dtype) ? 2 : 1;
    Access access{place, map.offset * parts + part, map.strides, false, std::nullopt};
    for (std::int64_t& stride : access.strides) stride *= parts;
    stage_.pass.accesses.push_back(std::move(access));
    return builder_.add_stream(component(dtype));
  }

  Layout folded_layout(const Graph::Entry& entry) const {
    Shape kept = whole_.shape;
    for (std::size_t axis = 0; axis < kept.size(); ++axis) {
      if (entry.formula.reduces(axis)) kept[axis] = 1;
    }
    return broadcast(dense(kept), whole_.shape);
  }

  const Graph& graph_;
  const std::vector<Storage>& storage_;
  Stage& stage_;
  Layout whole_;
  Builder builder_;
  std::multimap<std::int32_t, std::pair<Layout, Number>> known_;
};

// Puts the kept axes before the reduced ones, and within each kind joins neighbours that every stream steps as one.
void collapse(Pass& pass, const Formula& reduction) {
  Shape extents;
  std::vector<Dims> strides(pass.accesses.size());
  const auto append = [&](std::int64_t extent, auto stride_of) {
    extents.push_back(extent);
    for (std::size_t i = 0; i < strides.size(); ++i) strides[i].push_back(stride_of(i));
  };
  std::size_t first = 0;
  for (const bool reduced : {false, true}) {
    first = extents.size();
    for (std::size_t axis = 0; axis < pass.extents.size(); ++axis) {
      const std::int64_t extent = pass.extents[axis];
      if (reduction.reduces(axis) != reduced || extent == 1) continue;
      const auto stride_of = [&](std::size_t i) { return pass.accesses[i].strides[axis]; };
      bool joins = extents.size() > first;
      for (std::size_t i = 0; joins && i < strides.size(); ++i) joins = strides[i].back() == stride_of(i) * extent;
      if (!joins) {
        append(extent, stride_of);
        continue;
      }
      extents.back() *= extent;
      for (std::size_t i = 0; i < strides.size(); ++i) strides[i].back() = stride_of(i);
    }
    const bool needs_axis = !reduced || reduction.kind == NodeKind::reduce;
    if (needs_axis && extents.size() == first) append(1, [](std::size_t) { return 0; });
  }
  pass.reduced = extents.size() - first;
  pass.laned = reduction.laned;
  pass.extents = std::move(extents);
  for (std::size_t i = 0; i < strides.size(); ++i) pass.accesses[i].strides = std::move(strides[i]);
}

}  // namespace

std::vector<Stage> make_stages(const Graph& graph, const std::vector<Storage>& storage) {
  std::vector<Stage> stages = gather(graph, storage);
  for (Stage& stage : stages) {
    if (stage.is_matmul) continue;
    Lowerer(graph, storage, stage).run();
    const Formula* reduction = reduction_in(graph, stage);
    collapse(stage.pass, reduction != nullptr ? *reduction : Formula{});
  }
  return stages;
}

}  // namespace fusible::detail
