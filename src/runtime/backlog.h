#pragma once

#include "graph/node.h"

namespace fusible::detail {

/// Evaluates something if a new node leaves too many ops pending behind it, or if pending work keeps too much
/// memory alive. So nobody has to call `eval`. It takes constant time otherwise.
void limit_backlog(Node& node);

/// For when memory is short. Computes the small pending results that keep a large array alive, as far as it can,
/// so that the array is freed or may be overwritten.
void compute_small_holders();

}  // namespace fusible::detail
