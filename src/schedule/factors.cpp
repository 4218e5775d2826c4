#include "schedule/factors.h"

namespace fusible::detail {
namespace {

using Factor = TiledProduct::Factor;

constexpr std::int64_t shortest_run = 8;  // a kernel gathers shorter ones faster than a product would

// The side, with an axis for each axis of this shape that it crosses.
Layout split(const Layout& side, const Shape& shape) {
  const Dims steps = dense(shape).strides;
  Layout parts;
  for (std::size_t axis = 0; axis < side.shape.size(); ++axis) {
    std::int64_t extent = side.shape[axis];
    const std::int64_t stride = side.strides[axis];
    for (const std::int64_t step : steps) {
      const std::int64_t within = stride > 0 && step % stride == 0 ? step / stride : 0;
      if (within <= 1 || within >= extent || extent % within != 0) continue;
      parts.shape.push_back(extent / within);
      parts.strides.push_back(step);
      extent = within;
    }
    parts.shape.push_back(extent);
    parts.strides.push_back(stride);
  }
  return parts;
}

Layout as_one_layout(const Factor& factor) {
  Layout whole{{}, {}, factor.offset};
  for (const Layout* side : {&factor.items, &factor.outer, &factor.inner}) {
    std::ranges::copy(side->shape, std::back_inserter(whole.shape));
    std::ranges::copy(side->strides, std::back_inserter(whole.strides));
  }
  return whole;
}

// The elements of an input from which the factor's are computed.
std::optional<Factor> source_of(const Graph& graph, Factor factor, const Graph::Input& input) {
  const std::array sides{&factor.items, &factor.outer, &factor.inner};
  for (Layout* side : sides) *side = split(*side, graph.entries[factor.place.id].shape);
  const std::optional<Layout> whole = compose(as_one_layout(factor), input.layout);
  if (!whole) return std::nullopt;
  const std::int64_t* stride = whole->strides.begin();
  for (Layout* side : sides) {
    for (std::int64_t& own : side->strides) own = *stride++;
    *side = count(side->shape) > 1 ? with_fewest_axes(*side) : Layout{{1}, {1}};
  }
  factor.place.id = input.entry;
  factor.dtype = graph.entries[input.entry].dtype;
  factor.offset = whole->offset;
  return factor;
}

bool has_runs(const Layout& side) {
  return side.strides.back() == 1 && (side.shape.size() == 1 || side.shape.back() >= shortest_run);
}

// A value that the user holds is skipped once, like any other.
bool can_skip(const Graph::Entry& entry) {
  return entry.dtype == DType::float32 && !entry.traits.wanted &&
         !(entry.traits.escapes && entry.traits.fused_before);
}

// What the product reads must be stored, so it should be no larger than what it stands for.
bool can_read(const Graph& graph, const Factor& source, const Graph::Entry& skipped, bool is_laned) {
  const Graph::Entry& entry = graph.entries[source.place.id];
  const bool is_stored = entry.is_data() || entry.formula.is_whole();
  if (!(source.dtype == DType::float32 || is_half(source.dtype) || source.dtype == DType::int8) ||
      !(is_stored || count(entry.shape) <= count(skipped.shape)))
    return false;
  const auto is_along = [](const Layout& side) { return has_runs(side) && count(side.shape) > 1; };
  return is_laned ? source.outer.shape.size() == 1 && source.inner.shape.size() == 1 && has_runs(source.inner)
                  : is_along(source.inner) || is_along(source.outer);
}

void skip_casts(const Graph& graph, Factor& factor, bool is_laned) {
  const Graph::Entry& entry = graph.entries[factor.place.id];
  if (entry.formula.kind != NodeKind::cast || !can_skip(entry)) return;
  const std::optional<Factor> source = source_of(graph, factor, entry.inputs[0]);
  if (!source || !can_read(graph, *source, entry, is_laned)) return;
  factor = *source;
  skip_casts(graph, factor, is_laned);
}

void skip_scaling(const Graph& graph, TiledProduct& product) {
  const Graph::Entry& entry = graph.entries[product.right.place.id];
  if (entry.formula != Formula::map(Op::multiply, DType::float32) || !can_skip(entry)) return;
  for (const std::size_t i : {0, 1}) {
    std::optional<Factor> weights = source_of(graph, product.right, entry.inputs[i]);
    const std::optional<Factor> scales = source_of(graph, product.right, entry.inputs[1 - i]);
    if (!weights || !scales || scales->dtype != DType::float32 || scales->inner.strides != Dims{0} ||
        graph.entries[scales->place.id].bytes() > entry.bytes() / 4)
      continue;
    skip_casts(graph, *weights, product.laned);
    if (weights->dtype != DType::int8 || !can_read(graph, *weights, entry, product.laned)) continue;
    product.right = *weights;
    product.scales = scales;
    return;
  }
}

}  // namespace

void tile_products(Graph& graph) {
  for (std::int32_t index = 0; index < graph.size(); ++index) {
    Graph::Entry& entry = graph.entries[index];
    if (entry.formula.kind != NodeKind::matmul) continue;
    std::vector<Graph::Input>& inputs = entry.inputs;
    std::optional<TiledProduct> product = in_tiles({entry.dtype,
                                                    {inputs[0].entry, inputs[0].layout},
                                                    {inputs[1].entry, inputs[1].layout},
                                                    index,
                                                    entry.formula.code != 0});
    if (!product) continue;
    if (graph.fusion) {
      skip_casts(graph, product->left, false);
      skip_casts(graph, product->right, product->laned);
      skip_scaling(graph, *product);
    }
    inputs.clear();
    for (const Factor* factor : {&product->left, &product->right, product->scales ? &*product->scales : nullptr}) {
      if (factor != nullptr) inputs.push_back({factor->place.id, as_one_layout(*factor), false});
    }
    graph.tiled.emplace(index, *std::move(product));
  }
}

}  // namespace fusible::detail
