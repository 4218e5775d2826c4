#pragma once

#include "schedule/chains.h"
#include "schedule/plan.h"

namespace fusible::detail {

/// Gives each stored value its memory: scratch if it never leaves its kernel, else the buffer of a value that is
/// no longer needed, else a fresh one. This is the only place that decides to overwrite a buffer.
Plan assign_slots(const Graph& graph, const std::vector<Storage>& storage, std::vector<Chain> chains);

}  // namespace fusible::detail
