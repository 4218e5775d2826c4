#pragma once

#include "runtime/small/small.h"
#include "schedule/plan.h"

// Finds or makes the plan for a request, and runs it. The caller holds the engine lock.
namespace fusible::detail {

/// Makes the roots data nodes. If this throws, or is interrupted, no value has changed.
///
/// Each function here may let go of the lock, so that other threads and signal handlers can do anything meanwhile.
/// A cell may then have another node, and a node lives on only if the caller has a handle on it.
void evaluate(const Request& request);

/// Writes the one root through `target`, whose layout is the request's. That uses the root up. If it is not safe,
/// this returns false, perhaps having computed the root, and the target must be prepared again.
[[nodiscard]] bool evaluate_into(const Request& request, const Array& target);

/// Makes it a data node that nobody is writing. If its device is the CPU, its buffer is then in host memory.
void evaluate(Node& node);

/// Likewise, with its buffer on `device`. Memory that is shared must be there already.
void compute_on(Node& node, Device device);

/// Runs a library call as a plan of one step, whose buffers are the first elements of these arrays. They are
/// computed, and no other thread can write them. `target` is the one that others can see, if that is written.
void call_library(Work call, std::span<const Array> arrays, Device device = {}, const Array* target = nullptr);

/// A new data node with the bytes of a contiguous array, on the host. It is not counted as a kernel.
NodeRef copy_on_host(const Array& x);

/// While one lives, evaluating describes its plan instead of running it, and leaves data nodes with no memory.
/// So only throw-away nodes may be evaluated. The engine lock must be held throughout.
class DryRun : Immovable {
 public:
  explicit DryRun(bool with_ir);
  ~DryRun();

  /// Whether this thread is in one.
  static bool is_active();
  static void note(std::string_view line);

  bool with_ir;
  std::string text;

 private:
  NothingSmall planned_;
};

/// The plan that `evaluate` would run.
Plan plan_for(const Request& request);

}  // namespace fusible::detail
