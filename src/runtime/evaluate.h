#pragma once

#include "schedule/plan.h"

// Finds or makes the plan for a request, and runs it. The caller holds the engine lock.
namespace fusible::detail {

/// Work that is worth letting other Python threads run for.
inline constexpr double long_run_cycles = 200'000;

/// Makes the roots data nodes, or writes the one root to `target` if the request has a layout for it. That root
/// must then be dropped, since what it read may be gone. If this throws, or is interrupted, no value has changed.
void evaluate(const Request& request, std::byte* target = nullptr);

/// Makes it a data node. If its device is the CPU, its buffer is then in host memory.
void evaluate(Node& node);

/// Makes it a data node whose buffer is on `device`. Memory that is shared must be there already.
void compute_on(Node& node, Device device);

/// While one lives, evaluating describes its plan instead of running it, and leaves data nodes with no memory.
/// So only throw-away nodes may be evaluated. The engine lock must be held throughout.
class DryRun {
 public:
  explicit DryRun(bool with_ir);
  DryRun(const DryRun&) = delete;
  DryRun& operator=(const DryRun&) = delete;
  ~DryRun();

  /// Whether this thread is in one.
  static bool is_active();
  static void note(std::string_view line);

  bool with_ir;
  std::string text;
};

/// The plan that `evaluate` would run.
Plan plan_for(const Request& request);

}  // namespace fusible::detail
