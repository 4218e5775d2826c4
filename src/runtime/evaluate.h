#pragma once

#include "schedule/plan.h"

// Finds or makes the plan for a request, and runs it. The caller holds the engine lock.
namespace fusible::detail {

/// Work that is worth letting other Python threads run for.
inline constexpr double long_run_cycles = 200'000;

/// Makes the roots data nodes. If this throws, or is interrupted, no value has changed.
///
/// A signal handler may use Fusible in the middle of any evaluation, which shows in `EngineLock::loans_taken`. The
/// roots outlive that, and every cell that held data still does, but a cell may have another node or new readers.
void evaluate(const Request& request);

/// Writes the one root to `target`, through the request's layout. The root must then be dropped, since what it read
/// may be gone. If that is not safe, this only computes the root and returns false, and the target must be prepared
/// again.
[[nodiscard]] bool evaluate_into(const Request& request, std::byte* target);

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
