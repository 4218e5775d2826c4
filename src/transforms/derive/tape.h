#pragma once

#include "transforms/derive/total.h"

// What a function did to its differentiated arguments. The tape holds snapshots, so later writes and buffer reuse
// cannot change what it replays.
namespace fusible::detail {

/// In place of the number of a value that no derivative reaches.
inline constexpr Id inactive = -1;

struct Entry {
  Step step;
  std::vector<Id> sources;  ///< for each operand
  Id first = 0;             ///< its results are numbered from here
  Arrays residuals = {};    ///< of a custom rule

  std::vector<bool> active() const;
};

struct Tape {
  std::vector<Entry> entries;
  std::vector<bool> may_overflow;  ///< for each value
  std::vector<Id> argument_ids;
  std::vector<Id> result_ids;
  Arrays results;

  Id values() const { return static_cast<Id>(may_overflow.size()); }
};

/// Calls `f`, and records what depends on its `active` arguments.
Tape record(const Function& f, const Arrays& arguments, const std::vector<bool>& active);

/// The cotangent of each argument, from those of the results.
Sparse pull(const Tape& tape, const Derivatives& cotangents);

/// Likewise for a body of control flow, whose arguments may have ops behind them that need masks.
std::vector<Total> pull_totals(const Tape& tape, const Derivatives& cotangents,
                               const std::vector<bool>& need_masks);

/// The tangent of each result, from those of the arguments.
Sparse push(const Tape& tape, const Derivatives& tangents);

}  // namespace fusible::detail
