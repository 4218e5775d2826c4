#pragma once

#include "schedule/plan.h"

// Finds or makes the plan for a request, and runs it. The caller holds the engine lock.
namespace fusible::detail {

/// Makes the roots data nodes, or writes the one root to `target` if the request has a layout for it. That root
/// must then be dropped, since what it read may be gone. If this throws, nothing has changed.
void evaluate(const Request& request, std::byte* target = nullptr);

inline void evaluate(Node& node) {
  if (!node.is_data()) evaluate({.roots = std::array{&node}});
}

/// The plan that `evaluate` would run.
Plan plan_for(const Request& request);

}  // namespace fusible::detail
