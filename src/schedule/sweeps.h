#pragma once

#include "schedule/plan.h"

namespace fusible::detail {

/// Makes one kernel of successive sweeps over a grid, and of the small passes between them, such as the writes to a
/// boundary. The passes keep their order and their buffers, and a back end may run them tile by tile.
void join_sweeps(Plan& plan);

}  // namespace fusible::detail
