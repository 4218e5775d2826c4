#pragma once

#include "graph/node.h"

namespace fusible::detail {

/// Bounds on integers, both included.
struct Range {
  __int128_t low;
  __int128_t high;
};

/// Bounds on the elements of an integer node, from its dtype and the last few pending ops. It reads no element.
Range range_of(const Node& node);

}  // namespace fusible::detail
