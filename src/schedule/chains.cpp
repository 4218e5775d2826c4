#include "schedule/chains.h"

#include <numeric>

#include "schedule/product_chains.h"

namespace fusible::detail {
namespace {

constexpr std::int64_t largest_block = 1 << 16;     // elements in one pass over the fewest rows that can run
constexpr std::int64_t largest_epilogue = 1 << 14;  // elements in a pass that follows a whole kernel

bool is_row_local(const Pass& pass, const Access& access, const Graph::Entry& array, std::int64_t rows) {
  return stays_in_rows({pass.extents, access.strides, access.offset}, 1, array, rows);
}

// Whether what `reader` takes from the chain is written and read row by row.
bool shares_rows(const Graph& graph, const Chain& chain, const Pass& reader, std::int64_t rows) {
  for (const Stage& stage : chain.stages) {
    const Pass& writer = stage.passes[0];
    for (const Access& written : writer.accesses) {
      if (!written.written) continue;
      const Graph::Entry& array = graph.entries[written.place.id];
      for (const Access& read : reader.accesses) {
        if (read.place != written.place) continue;
        if (!is_row_local(writer, written, array, rows) || !is_row_local(reader, read, array, rows)) return false;
      }
    }
  }
  return true;
}

// The boxes of a stage have no rows in common.
std::int64_t rows_of(const Stage& stage) { return stage.passes.size() == 1 ? stage.passes[0].extents[0] : 1; }

std::int64_t elements_of(const Stage& stage) {
  std::int64_t total = 0;
  for (const Pass& pass : stage.passes) total += count(pass.extents);
  return total;
}

bool fits_in_blocks(const Stage& stage, std::int64_t rows) {
  return elements_of(stage) / rows * fewest_rows(stage.passes[0], rows) <= largest_block;
}

// The number of rows that the chain would have with the stage at its end, or nothing if they should stay apart.
// A chain is awaited if a large reduction that is still to come reads it.
std::optional<std::int64_t> joined_rows(const Graph& graph, const Chain& chain, const Stage& next,
                                        bool is_awaited) {
  for (const std::int64_t rows : {std::gcd(chain.rows, rows_of(next)), std::int64_t{1}}) {
    const auto fits = [&](const Stage& stage) { return fits_in_blocks(stage, rows); };
    if (fits(next) && std::ranges::all_of(chain.stages, fits) && shares_rows(graph, chain, next.passes[0], rows))
      return rows;
  }
  // Finishing a reduction must not cost the chain its blocks, nor make scratch memory of something large.
  const auto is_small = [&](std::int32_t entry) { return count(graph.entries[entry].shape) <= largest_epilogue; };
  const bool follows_whole = chain.rows == 1 || (chain.stages.size() == 1 && !is_awaited);
  if (follows_whole && elements_of(next) <= largest_epilogue &&
      std::ranges::all_of(chain.stages.back().outputs, is_small))
    return 1;
  return std::nullopt;
}

}  // namespace

bool stays_in_rows(Layout walk, std::size_t kept, const Graph::Entry& array, std::int64_t rows) {
  if (rows == 1) return true;
  const std::optional<RowAxis> along = row_axis(walk.shape, kept, rows);
  if (!along || count(array.shape) % rows != 0) return false;
  const std::int64_t row_size = count(array.shape) / rows * (is_complex(array.dtype) ? 2 : 1);
  Layout& first_row = walk;
  first_row.shape[along->axis] /= along->rows;
  if (first_row.strides[along->axis] * first_row.shape[along->axis] != row_size) return false;
  std::int64_t step = row_size * along->rows;
  for (std::size_t axis = along->axis; axis-- > 0; step *= std::exchange(first_row.shape[axis], 1)) {
    if (first_row.shape[axis] > 1 && first_row.strides[axis] != step) return false;
  }
  const Span span = span_of(first_row);
  return span.first >= 0 && span.last < row_size;
}

std::vector<Chain> make_chains(const Graph& graph, std::vector<Stage> stages) {
  std::vector<Chain> chains;
  std::vector<std::int64_t> chain_of(graph.entries.size(), -1);
  std::vector<const Stage*> last_large_reader(graph.entries.size(), stages.data());
  for (const Stage& stage : stages) {
    if (stage.reduction(graph) == nullptr || elements_of(stage) <= largest_epilogue) continue;
    for (const std::int32_t entry : entries_read(graph, stage)) last_large_reader[entry] = &stage;
  }
  for (Stage& stage : stages) {
    const auto is_awaited = [&](std::int32_t entry) { return last_large_reader[entry] > &stage; };
    std::int64_t home = -1;
    for (const std::int32_t entry : entries_read(graph, stage)) home = std::max(home, chain_of[entry]);
    std::optional<std::int64_t> rows;
    if (graph.fusion && home >= 0 && !stage.update(graph) && !chains[home].stages[0].update(graph)) {
      const Chain& chain = chains[home];
      rows = chain.has_product || stage.is_matmul
                 ? rows_with_products(graph, chain, stage)
                 : joined_rows(graph, chain, stage, std::ranges::any_of(chain.stages[0].outputs, is_awaited));
    }
    if (!rows) {
      home = std::ssize(chains);
      chains.emplace_back();
      const TiledProduct* tiled = stage.tiled(graph);
      rows = tiled != nullptr && tiled->groups() == 1 ? tiled->rows() : rows_of(stage);
    }
    for (const std::int32_t output : stage.outputs) chain_of[output] = home;
    chains[home].rows = *rows;
    chains[home].has_product |= stage.is_matmul;
    chains[home].stages.push_back(std::move(stage));
  }
  return chains;
}

}  // namespace fusible::detail
