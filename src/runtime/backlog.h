#pragma once

#include "graph/node.h"

namespace fusible::detail {

/// Evaluates something if a new node leaves too many ops pending behind it, or if pending work keeps too much
/// memory alive. So nobody has to call `eval`. It takes constant time otherwise.
void limit_backlog(Node& node);

}  // namespace fusible::detail
