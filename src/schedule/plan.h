#pragma once

#include "kernel/library.h"
#include "schedule/snapshot.h"

namespace fusible::detail {

/// How to compute one snapshot. It names items by their number and holds no node, so it serves every snapshot
/// that has the same key.
struct Plan {
  /// One of the run's buffers.
  struct Slot {
    enum class Source : std::uint8_t { item, fresh, target };
    Source source;
    std::int32_t item;   ///< the data that it starts as
    std::int64_t bytes;  ///< the size of a fresh one
  };
  /// A node that takes a slot's buffer once everything has run.
  struct Result {
    std::int32_t item;
    std::int32_t slot;
  };
  struct Step {
    Work work;
    std::vector<std::vector<std::string_view>> ops;  ///< for each pass
    std::int32_t last_item = 0;                      ///< the last that it computes, or -1 for a library call
    std::int64_t bytes_read = 0;
    std::int64_t bytes_written = 0;
    bool is_update = false;
  };

  std::vector<Slot> slots;
  std::vector<Step> steps;
  std::vector<Result> results;  ///< each after the results that it was computed from
};

/// Runs the scheduler's passes, in order.
Plan make_plan(const Snapshot& snapshot);

/// A plan of one library call, whose buffers are its first so many items.
Plan plan_of_call(Work call, std::size_t items);

/// What a plan overwrites that was there before it: inputs, or its target.
struct Overwrites {
  std::size_t first_step;  ///< or the number of steps. Until then, a run that stops has changed nothing.
  std::vector<std::int32_t> slots;
};

Overwrites overwrites_of(const Plan& plan);

/// The names of a step's ops, each once.
std::string summary(const Plan::Step& step);

/// The text of `explain`.
std::string describe(const Plan& plan, bool with_ir);

}  // namespace fusible::detail
