#pragma once

#include "schedule/chains.h"

namespace fusible::detail {

/// The rows that a chain would have with a stage at its end, where either has a matrix product. There are none if
/// they must stay apart. A row of a product needs only that row of its left factor, and all of its right one.
std::optional<std::int64_t> rows_with_products(const Graph& graph, const Chain& chain, const Stage& next);

}  // namespace fusible::detail
