#pragma once

#include "transforms/program/code.h"

// The rewrites of Code that the library uses itself.
namespace fusible::detail {

Code without_dead_code(Code code);

/// For each value, whether it is an operand or an output.
std::vector<bool> used_values(const Code& code);

/// A loop's body in two parts. The first makes, from what the body captured, the values that are the same in every
/// turn. The second is the body with those after its captures.
struct Hoisted {
  Code once;
  Code each_turn;
};

/// There is none unless some arithmetic would move out of the loop.
std::optional<Hoisted> hoist_invariants(const Code& body);

}  // namespace fusible::detail
