#pragma once

#include "backend/cpu/scalar/code.h"

// Register allocation. Each value keeps one place for all of its life.
namespace fusible::detail::cpu::scalar {

/// With neither a register nor a slot, the value is fixed, and is read where it always is.
struct Place {
  int reg = -1;   ///< among the registers for words, or among those for floats
  int slot = -1;  ///< on the stack

  friend bool operator==(const Place&, const Place&) = default;
};

struct Places {
  std::vector<Place> of;
  int slots = 0;
  /// For each call, a bit for every register whose value is needed after it: words first, then floats.
  std::map<Id, std::array<std::uint32_t, 2>> kept = {};
};

/// An instruction's result may share a register with an argument that it is the last to use.
Places allocate(const Graph& graph, std::span<const std::int32_t> order, std::array<int, 2> registers);

}  // namespace fusible::detail::cpu::scalar
