#pragma once

#include "schedule/snapshot.h"

namespace fusible::detail {

/// Fills in `graph.tiled`. With fusion, a factor that is only copied, widened or scaled is read from its source,
/// which becomes the entry's input.
void tile_products(Graph& graph);

}  // namespace fusible::detail
