#pragma once

#include "schedule/snapshot.h"

// Decides which values are written to memory. Everything else is fused into whatever reads it.
namespace fusible::detail {

/// The elements in a piece of a concat that repay planning a loop for it, however many pieces there are.
inline constexpr std::int64_t smallest_large_piece = 8192;

struct Storage {
  bool live = false;        ///< the request depends on it
  bool stored = false;      ///< a pass or a library call writes it
  bool persists = false;    ///< it is stored, and its node takes the buffer afterwards
  bool expendable = false;  ///< it is in memory, and nothing needs it once the plan is done
  std::int32_t level = 0;   ///< stored values of one level and domain can share a pass
};

/// Makes readers of a repeated computation read its first occurrence.
void merge_duplicates(Graph& graph);

/// One Storage for each entry. `original` is the graph before `merge_duplicates`. The `forced` entries are stored.
std::vector<Storage> choose_storage(const Graph& graph, const Graph& original,
                                    std::span<const std::int32_t> forced);

}  // namespace fusible::detail
