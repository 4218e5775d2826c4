#pragma once

#include "schedule/passes.h"

// Joins a pass to the kernel that feeds it when both can work on the same few rows, as the steps of a softmax can,
// or when it only finishes a small result, as the division in a mean does.
namespace fusible::detail {

/// The stages of one kernel, or a single call of BLAS.
struct Chain {
  std::int64_t rows = 1;
  bool has_product = false;
  std::vector<Stage> stages;
};

/// Whether row r of a walk touches only row r of the array, for every r. The rows may span its first `kept` axes.
bool stays_in_rows(Layout walk, std::size_t kept, const Graph::Entry& array, std::int64_t rows);

std::vector<Chain> make_chains(const Graph& graph, std::vector<Stage> stages);

}  // namespace fusible::detail
