#pragma once

#include "schedule/passes.h"

// Turns stages into passes, with everything that fuses into them. Where a stage reads a concat, its loop nest is
// cut into boxes that each see one input of it, so the concat costs nothing for each element.
namespace fusible::detail {

/// Gives each stage its passes, and returns true. Or else it finds values that cannot be fused after all, adds them
/// to `forced` and returns false.
bool lower_stages(const Graph& graph, const std::vector<Storage>& storage, std::vector<Stage>& stages,
                  std::vector<std::int32_t>& forced);

}  // namespace fusible::detail
