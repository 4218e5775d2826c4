#pragma once

#include "schedule/storage.h"

// Gathers stored values into stages, each of which is one loop nest or one matrix product.
namespace fusible::detail {

/// Until buffers are assigned, a place's id is the number of a graph entry.
struct Stage {
  std::vector<std::int32_t> outputs;
  bool is_matmul = false;
  std::vector<Pass> passes = {};                        ///< several where a concat cuts the nest into boxes
  std::vector<std::vector<std::string_view>> ops = {};  ///< of each pass, for `explain`
  std::size_t gaps = 0;  ///< how many of the last passes fill in the elements that an update does not change

  /// Its product, if that is tiled, or null.
  const TiledProduct* tiled(const Graph& graph) const;

  /// The entry of its update, which is then its only output, or null.
  const Graph::Entry* update(const Graph& graph) const;

  /// The formula of one of its reductions, which all have the same axes, or null.
  const Formula* reduction(const Graph& graph) const;
};

/// The stages, each after those that it reads. They have no passes yet.
std::vector<Stage> make_stages(const Graph& graph, const std::vector<Storage>& storage);

/// The entries that a lowered stage reads from memory, with repeats.
std::vector<std::int32_t> entries_read(const Graph& graph, const Stage& stage);

/// Moves each update after the other readers of what it starts from, where it can, so that it may overwrite that.
void delay_updates(const Graph& graph, std::vector<Stage>& stages);

}  // namespace fusible::detail
