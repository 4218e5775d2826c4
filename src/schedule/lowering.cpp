#include "schedule/lowering.h"

#include <ranges>

#include "core/fail.h"
#include "graph/lower/lower.h"

namespace fusible::detail {
namespace {

constexpr std::int64_t most_small_boxes = 64;
constexpr std::int64_t most_channels = 4;

// Part of a stage's loop nest, or of one of the gaps that its update leaves.
struct Box {
  Dims start;
  Shape extents;
  const Layout* gap = nullptr;
  std::int64_t channels =
      1;  // if more, it is one element wide, and one body computes as many such boxes side by side
};

// Why a box cannot be one pass: it must be cut before a position along an axis, or else the entry must be stored.
struct Obstacle {
  std::int32_t entry;
  std::optional<std::size_t> axis = {};
  std::int64_t position = 0;
};

// Turns a stage's outputs over one box into a body. An entry is lowered once for each index map through which it is
// reached.
class Lowerer {
 public:
  Lowerer(const Graph& graph, const std::vector<Storage>& storage, const Stage& stage, const Box& box)
      : graph_(graph), storage_(storage), stage_(stage), box_(box) {}

  // Fills in `pass` and `ops`, unless there is an obstacle.
  std::optional<Obstacle> run() {
    for (const std::int32_t output : stage_.outputs) {
      const Graph::Entry& entry = graph_.entries[output];
      const Route route = route_of(output);
      std::vector<Number> values;
      for (std::int64_t channel = 0; channel < box_.channels; ++channel) {
        values.push_back(value_of(route.source, in_box(route.from, channel)));
        if (obstacle_) return obstacle_;
      }
      if (entry.formula.is_whole() && box_.gap == nullptr) ops.push_back(name(entry.formula));
      const bool reduces = entry.formula.kind == NodeKind::reduce;
      for (std::int64_t channel = 0; channel < box_.channels; ++channel) {
        write(output, in_box(route.to, channel), cast(values[channel], entry.dtype),
              reduces ? std::optional(entry.formula.reduction()) : std::nullopt);
      }
    }
    pass.extents = box_.extents;
    pass.parameters = builder_.parameters();
    pass.body = builder_.finish();
    return std::nullopt;
  }

  Pass pass;
  std::vector<std::string_view> ops;

 private:
  struct Visit {
    std::int32_t entry;
    Layout map;
    std::vector<Number> inputs = {};
  };

  // Where the values of an output come from, and where they go.
  struct Route {
    std::int32_t source;
    Layout from;
    Layout to;
  };

  Route route_of(std::int32_t output) const {
    const Graph::Entry& entry = graph_.entries[output];
    const std::vector<Graph::Input>& inputs = entry.inputs;
    if (box_.gap != nullptr) return {inputs[0].entry, *box_.gap, *box_.gap};
    if (entry.formula.is_update()) return {inputs[1].entry, inputs[1].layout, inputs[0].layout};
    if (entry.formula.kind == NodeKind::reduce) return {inputs[0].entry, inputs[0].layout, folded_layout(entry)};
    const bool is_target = graph_.target && output == graph_.size() - 1;
    return {output, dense(entry.shape), is_target ? *graph_.target : dense(entry.shape)};
  }

  // Strides of axes of extent 1 mean nothing, and would hide that two maps are the same.
  Layout in_box(Layout layout, std::int64_t channel) const {
    if (channel > 0) layout.offset += channel * layout.strides.back();
    layout.shape = box_.extents;
    for (std::size_t axis = 0; axis < layout.shape.size(); ++axis) {
      layout.offset += box_.start[axis] * layout.strides[axis];
      if (layout.shape[axis] == 1) layout.strides[axis] = 0;
    }
    return layout;
  }

  Number value_of(std::int32_t root, const Layout& map) {
    std::vector<Visit> stack{{root, map}};
    while (true) {
      Visit& visit = stack.back();
      const Number* result = visit.inputs.empty() ? lowered(visit) : nullptr;
      std::optional<Visit> next = result == nullptr ? next_input(visit) : std::nullopt;
      if (obstacle_) return {};
      if (next) {
        stack.push_back(*std::move(next));
        continue;
      }
      const Number value = result != nullptr ? *result : compute(visit);
      if (obstacle_) return {};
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

  // The next value that a visit needs, if there is one.
  std::optional<Visit> next_input(const Visit& visit) {
    const Graph::Entry& entry = graph_.entries[visit.entry];
    const std::size_t done = visit.inputs.size();
    if (!is_computed_here(visit.entry)) return std::nullopt;
    if (entry.formula.kind == NodeKind::concat) return done == 0 ? only_piece(visit) : std::nullopt;
    if (done == entry.inputs.size() || entry.formula.needs_stored(done)) return std::nullopt;
    const Graph::Input& input = entry.inputs[done];
    return Visit{input.entry, input.identity ? visit.map : through(visit, input.layout)};
  }

  Layout through(const Visit& visit, const Layout& layout) {
    std::optional<Layout> composed = compose(visit.map, layout);
    if (!composed) obstacle_ = {visit.entry};
    return composed ? *std::move(composed) : visit.map;
  }

  Number compute(const Visit& visit) {
    const Graph::Entry& entry = graph_.entries[visit.entry];
    if (!is_computed_here(visit.entry)) return read({Place::Kind::buffer, visit.entry}, visit.map, entry.dtype);
    if (entry.formula.kind == NodeKind::position) return read({Place::Kind::position, 0}, visit.map, entry.dtype);
    if (entry.formula.kind == NodeKind::constant) return constant(visit.entry);
    ops.push_back(name(entry.formula));
    if (entry.formula.kind == NodeKind::gather)
      return look_up(entry.inputs[1].entry, entry.inputs[1].layout.offset, visit.inputs[0].re);
    if (entry.formula.kind == NodeKind::concat)
      return visit.inputs.empty() ? select_piece(visit) : cast(visit.inputs[0], entry.dtype);
    const int calls = builder_.calls();
    const Number value = lower(entry.formula, entry.dtype, visit.inputs);
    pass.calls_on_float64 |= builder_.calls() > calls && component(entry.formula.operand) == DType::float64;
    return value;
  }

  // ---- concat

  // Each element's coordinate along the axis of a concat.
  Layout coordinate(const Visit& visit) {
    const Graph::Entry& entry = graph_.entries[visit.entry];
    Layout unit{entry.shape, Dims::filled(entry.shape.size(), 0)};
    unit.strides[entry.formula.code] = 1;
    return through(visit, unit);
  }

  // The map into the input of a concat that begins at `start`. It means nothing outside that input.
  Layout into_piece(const Visit& visit, const Layout& piece, std::int64_t start) {
    const Graph::Entry& entry = graph_.entries[visit.entry];
    return through(visit, {entry.shape, piece.strides, piece.offset - start * piece.strides[entry.formula.code]});
  }

  // The one input of a concat that the box reads. If there are more, the box is cut if it can be.
  std::optional<Visit> only_piece(const Visit& visit) {
    const Graph::Entry& entry = graph_.entries[visit.entry];
    const Layout along = coordinate(visit);
    if (obstacle_) return std::nullopt;
    const Span span = span_of(along);
    std::int64_t end = 0;
    for (const Graph::Input& input : entry.inputs) {
      const std::int64_t start = std::exchange(end, end + input.layout.shape[entry.formula.code]);
      if (span.first >= end) continue;
      if (span.last < end) return Visit{input.entry, into_piece(visit, input.layout, start)};
      break;
    }

    const auto moves = [](std::int64_t stride) { return stride != 0; };
    const auto axis = static_cast<std::size_t>(std::ranges::find_if(along.strides, moves) - along.strides.begin());
    const Formula* reduction = stage_.reduction(graph_);
    const auto is_at_hand = [&](const Graph::Input& input) {
      return !is_computed_here(input.entry) || graph_.entries[input.entry].formula.kind == NodeKind::constant;
    };
    if (std::ranges::count_if(along.strides, moves) == 1 && (reduction == nullptr || !reduction->reduces(axis))) {
      const std::int64_t step = along.strides[axis];
      obstacle_ = {visit.entry, axis,
                   step > 0 ? ceil_div(end - along.offset, step) : (along.offset - end) / -step + 1};
    } else if (!std::ranges::all_of(entry.inputs, is_at_hand)) {
      obstacle_ = {visit.entry};
    }
    return std::nullopt;
  }

  // Cutting a reduced axis would change the order of the fold, so there each element looks its input up.
  Number select_piece(const Visit& visit) {
    const Graph::Entry& entry = graph_.entries[visit.entry];
    const auto position = [&](const Layout& map) { return read({Place::Kind::position, 0}, map, DType::int64).re; };
    Layout past_start = coordinate(visit);
    past_start.offset -= entry.shape[entry.formula.code];
    std::int64_t start = entry.shape[entry.formula.code];
    std::optional<Value> is_later;
    Number value;
    for (auto input = entry.inputs.rbegin(); input != entry.inputs.rend(); ++input) {
      start -= input->layout.shape[entry.formula.code];
      past_start.offset += input->layout.shape[entry.formula.code];
      const Value has_begun = start > 0 ? position(past_start) >= 0 : builder_.constant(Type::boolean, true);
      Number piece;
      if (is_computed_here(input->entry)) {
        piece = constant(input->entry);
      } else {
        const Value is_inside = is_later ? has_begun & ~*is_later : has_begun;
        piece = look_up(input->entry, 0, select(is_inside, position(into_piece(visit, input->layout, start)), 0));
      }
      piece = cast(piece, entry.dtype);
      value = is_later ? select(*is_later, value, piece) : piece;
      is_later = has_begun;
    }
    value.dtype = entry.dtype;
    return value;
  }

  // ---- streams and scalars

  template <class Make>
  static Number from_parts(DType dtype, Make make) {
    Number number = make(0);
    if (is_complex(dtype)) number.im = make(1);
    number.dtype = dtype;
    return number;
  }

  Number constant(std::int32_t index) {
    const DType dtype = graph_.entries[index].dtype;
    return from_parts(dtype, [&](int part) {
      return builder_.parameter({index, dtype, part == 0 ? Parameter::Part::real : Parameter::Part::imaginary});
    });
  }

  Number read(Place place, const Layout& map, DType dtype) {
    return from_parts(dtype, [&](int part) { return builder_.load(add_stream(place, map, dtype, part)); });
  }

  Number look_up(std::int32_t table, std::int64_t offset, Value position) {
    const DType dtype = graph_.entries[table].dtype;
    const Layout origin{box_.extents, Dims::filled(box_.extents.size(), 0), offset};
    return from_parts(dtype, [&](int part) {
      const std::int32_t stream = add_stream({Place::Kind::buffer, table}, origin, dtype, part);
      pass.accesses.back().table = true;
      return builder_.gather(stream, is_complex(dtype) ? position + position : position);
    });
  }

  void write(std::int32_t output, const Layout& map, const Number& value, std::optional<Reduction> reduction) {
    for (int part = 0; part < (value.is_complex() ? 2 : 1); ++part) {
      builder_.store(add_stream({Place::Kind::buffer, output}, map, value.dtype, part),
                     part == 0 ? value.re : value.im);
      pass.accesses.back().written = true;
      pass.accesses.back().reduction = reduction;
    }
  }

  // Each part of a complex array is a stream of its own, which takes every second float.
  std::int32_t add_stream(Place place, const Layout& map, DType dtype, int part) {
    const std::int64_t parts = is_complex(dtype) ? 2 : 1;
    Access access{place, map.offset * parts + part, map.strides, false, std::nullopt};
    for (std::int64_t& stride : access.strides) stride *= parts;
    pass.accesses.push_back(std::move(access));
    return builder_.add_stream(component(dtype));
  }

  static Layout folded_layout(const Graph::Entry& entry) {
    Shape kept = entry.domain();
    for (std::size_t axis = 0; axis < kept.size(); ++axis) {
      if (entry.formula.reduces(axis)) kept[axis] = 1;
    }
    return broadcast(dense(kept), entry.domain());
  }

  const Graph& graph_;
  const std::vector<Storage>& storage_;
  const Stage& stage_;
  const Box& box_;
  Builder builder_;
  std::multimap<std::int32_t, std::pair<Layout, Number>> known_;
  std::optional<Obstacle> obstacle_;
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

// Walks the axes of a map in the direction in which most of its streams go forwards. One with a single axis may be
// cut short, and so must start at its beginning.
void face_forwards(Pass& pass) {
  for (std::size_t axis = 0; pass.reduced == 0 && pass.extents.size() > 1 && axis < pass.extents.size(); ++axis) {
    std::int64_t lead = 0;
    for (const Access& access : pass.accesses)
      lead += access.strides[axis] < 0 ? -1 : access.strides[axis] > 0 ? 1 : 0;
    if (lead >= 0) continue;
    for (Access& access : pass.accesses) {
      access.offset += access.strides[axis] * (pass.extents[axis] - 1);
      access.strides[axis] = -access.strides[axis];
    }
  }
}

// Gives a stage its passes, or else names an entry that must be stored first.
std::optional<std::int32_t> lower_stage(const Graph& graph, const std::vector<Storage>& storage, Stage& stage) {
  const Shape& domain = graph.entries[stage.outputs[0]].domain();
  const Formula* reduction = stage.reduction(graph);
  std::vector<Layout> gaps;
  if (const Graph::Entry* update = stage.update(graph))
    gaps = gaps_of(update->inputs[0].layout, count(update->shape));
  std::vector<Box> boxes;
  for (const Layout& gap : std::views::reverse(gaps))
    boxes.push_back({Dims::filled(gap.shape.size(), 0), gap.shape, &gap});
  boxes.push_back({Dims::filled(domain.size(), 0), domain});
  while (!boxes.empty()) {
    Lowerer lowerer(graph, storage, stage, boxes.back());
    const std::optional<Obstacle> obstacle = lowerer.run();
    if (!obstacle) {
      collapse(lowerer.pass, reduction != nullptr ? *reduction : Formula{});
      face_forwards(lowerer.pass);
      stage.passes.push_back(std::move(lowerer.pass));
      stage.ops.push_back(std::move(lowerer.ops));
      stage.gaps += boxes.back().gap != nullptr ? 1 : 0;
      boxes.pop_back();
      continue;
    }
    const bool has_room = std::ssize(stage.passes) + std::ssize(boxes) <
                          std::max(most_small_boxes, 2 * (count(domain) / smallest_large_piece));
    if (!storage[obstacle->entry].stored && !(obstacle->axis && has_room)) return obstacle->entry;
    if (!obstacle->axis) internal_error("a stored value cannot be lowered");
    Box first = boxes.back();
    if (*obstacle->axis + 1 == first.extents.size() && first.extents.size() > 1 &&
        first.extents.back() <= most_channels && reduction == nullptr && stage.outputs.size() == 1) {
      boxes.back().channels = std::exchange(boxes.back().extents.back(), 1);
      continue;
    }
    first.extents[*obstacle->axis] = obstacle->position;
    boxes.back().start[*obstacle->axis] += obstacle->position;
    boxes.back().extents[*obstacle->axis] -= obstacle->position;
    boxes.push_back(std::move(first));
  }
  return std::nullopt;
}

}  // namespace

bool lower_stages(const Graph& graph, const std::vector<Storage>& storage, std::vector<Stage>& stages,
                  std::vector<std::int32_t>& forced) {
  const std::size_t before = forced.size();
  for (Stage& stage : stages) {
    if (stage.is_matmul) continue;
    if (const std::optional<std::int32_t> entry = lower_stage(graph, storage, stage)) forced.push_back(*entry);
  }
  return forced.size() == before;
}

}  // namespace fusible::detail
