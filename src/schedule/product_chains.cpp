#include "schedule/product_chains.h"

#include <numeric>

namespace fusible::detail {
namespace {

constexpr std::size_t most_stages = 32;
constexpr std::int64_t fewest_merged_rows = 8;      // that must be left if a stage takes several as one
constexpr std::int64_t most_rows_as_one = 128;      // of a product
constexpr std::int64_t shortest_sweep = 512;        // elements of a pass at one position of its outer axes
constexpr std::int64_t largest_lone_row = 1 << 16;  // elements

// How a stage walks an entry. The rows may span the kept axes.
struct Touch {
  std::int32_t entry;
  Layout layout;
  std::size_t kept;
};

std::vector<Touch> touches_of(const Graph& graph, const Stage& stage) {
  std::vector<Touch> touches;
  if (const TiledProduct* product = stage.tiled(graph)) {
    const std::vector<Graph::Input>& inputs = graph.entries[stage.outputs[0]].inputs;
    for (const Graph::Input& input : inputs) touches.push_back({input.entry, input.layout, 0});
    touches[0].kept = inputs[0].layout.shape.size() - product->left.inner.shape.size();
    touches.push_back({stage.outputs[0], dense({product->rows(), product->columns()}), 1});
    return touches;
  }
  const Pass& pass = stage.passes[0];
  for (const Access& access : pass.accesses) {
    if (access.place.kind != Place::Kind::buffer) continue;
    touches.push_back({access.place.id,
                       {pass.extents, access.strides, access.offset},
                       access.table ? 0 : pass.extents.size() - pass.reduced});
  }
  return touches;
}

bool is_row_local(const Graph& graph, const Touch& touch, std::int64_t rows) {
  return stays_in_rows(touch.layout, touch.kept, graph.entries[touch.entry], rows);
}

bool divides_well(const Graph& graph, const Stage& stage, std::int64_t rows) {
  if (const TiledProduct* product = stage.tiled(graph)) {
    return product->groups() == 1 && product->rows() % rows == 0 &&
           product->rows() / rows <= (rows > 1 ? most_rows_as_one : 1);
  }
  if (stage.passes.size() != 1) return false;
  const Pass& pass = stage.passes[0];
  if (rows == 1) return count(pass.extents) <= largest_lone_row;
  const std::optional<RowAxis> along = row_axis(pass.extents, pass.extents.size() - pass.reduced, rows);
  return along && (along->axis == 0 || count(pass.extents) / rows * along->rows >= shortest_sweep);
}

// Whether all that the reader takes from these stages is written and read row by row.
bool shares_rows(const Graph& graph, std::span<const Stage> earlier, const Stage& reader, std::int64_t rows) {
  for (const Touch& read : touches_of(graph, reader)) {
    for (const Stage& writer : earlier) {
      if (std::ranges::count(writer.outputs, read.entry) == 0) continue;
      if (!is_row_local(graph, read, rows)) return false;
      for (const Touch& written : touches_of(graph, writer)) {
        if (written.entry == read.entry && !is_row_local(graph, written, rows)) return false;
      }
    }
  }
  return true;
}

// From the most to the fewest.
std::vector<std::int64_t> candidates(const Graph& graph, const Chain& chain, const Stage& next) {
  if (const TiledProduct* product = next.tiled(graph))
    return {chain.has_product ? std::gcd(chain.rows, product->rows()) : product->rows()};
  std::vector<std::int64_t> found;
  std::int64_t outer = 1;
  for (const std::int64_t extent : next.passes[0].extents) {
    found.insert(found.begin(), outer * std::gcd(chain.rows / outer, extent));
    if (found[0] != outer * extent) break;
    outer = found[0];
  }
  return found;
}

}  // namespace

std::optional<std::int64_t> rows_with_products(const Graph& graph, const Chain& chain, const Stage& next) {
  const auto calls_blas = [&](const Stage& stage) { return stage.is_matmul && stage.tiled(graph) == nullptr; };
  const std::span stages = chain.stages;
  if (stages.size() >= most_stages || calls_blas(stages[0]) || calls_blas(next)) return std::nullopt;
  for (const std::int64_t rows : candidates(graph, chain, next)) {
    const bool is_new = !chain.has_product || rows != chain.rows;
    if (chain.has_product && is_new && rows < fewest_merged_rows) break;
    bool fits = divides_well(graph, next, rows) &&
                std::ranges::all_of(stages, [&](const Stage& stage) { return divides_well(graph, stage, rows); });
    fits = fits && shares_rows(graph, stages, next, rows);
    for (std::size_t i = 1; fits && is_new && i < stages.size(); ++i)
      fits = shares_rows(graph, stages.first(i), stages[i], rows);
    if (fits) return rows;
  }
  return std::nullopt;
}

}  // namespace fusible::detail
