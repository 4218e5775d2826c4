#pragma once

#include <string_view>
#include <vector>

#include "schedule/storage.h"

// Gathers stored values into passes, and lowers everything that fuses into them.
namespace fusible::detail {

/// One pass, or one matrix product. Until buffers are assigned, a place's id is the number of a graph entry.
struct Stage {
  std::vector<std::int32_t> outputs;
  bool is_matmul = false;
  Pass pass;
  std::vector<std::string_view> ops;  ///< for `explain`
};

/// The stages, each after those that it reads.
std::vector<Stage> make_stages(const Graph& graph, const std::vector<Storage>& storage);

}  // namespace fusible::detail
