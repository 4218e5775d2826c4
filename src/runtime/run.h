#pragma once

#include "backend/backend.h"
#include "runtime/cell.h"
#include "schedule/plan.h"

// Runs a plan. Its buffers are bound under the engine lock, and a long one then lets go of that for each step.
namespace fusible::detail {

/// Work for which it is worth letting other threads in.
inline constexpr double long_run_cycles = 200'000;

/// A plan whose steps are ready for a device.
struct PreparedPlan {
  PreparedPlan(Plan given, Device device);

  Plan plan;
  Device device;
  Overwrites overwrites;
  Launches launches;
  std::vector<const PackingWish*> wishes;  ///< null where the factor is not an input that the plan leaves alone
  Needs needs;
  double cycles = 0;
  bool overwrites_slowly = false;  ///< whether it would be deaf to an interrupt for too long
};

/// What one run of a plan is on.
struct Bound {
  std::span<const Snapshot::Item> items;
  const Array* target = nullptr;  ///< what it writes in place, whose node is computed and has no other reader
  std::int64_t length = 0;        ///< as a Snapshot's
  std::int64_t stretched_length = 0;
};

/// Its vectors keep their capacity, so a small run allocates only its results.
class Runner {
 public:
  /// Whether no other thread is changing any of them.
  static bool is_free(const Bound& bound);

  /// They must be free. Returns false if it gave up, having changed nothing, since others got at them meanwhile.
  /// That takes a signal handler, or a new reader of the target.
  bool run(const PreparedPlan& prepared, const Bound& bound);

  /// A loop that is too short to let go of the lock, on arrays in host memory, needs no plan.
  void run_briefly(const HostLoop& loop, std::span<const Array> arrays);

 private:
  void bind(const PreparedPlan& prepared, const Bound& bound);
  void grant_wishes(const PreparedPlan& prepared, const Bound& bound);
  bool run_unlocked(const PreparedPlan& prepared, const Bound& bound, const Arguments& arguments);
  void hand_over(const Plan& plan, std::span<const Snapshot::Item> items);
  void clear() noexcept;

  std::vector<const Element*> scalars_;
  std::vector<std::byte*> buffers_;
  std::vector<Buffer> owned_;
  std::vector<std::shared_ptr<Packed>> packed_;
  std::vector<NodeRef> held_;
  std::vector<const void*> claimed_;
  Workspace space_;
};

}  // namespace fusible::detail
