#include "runtime/evaluate.h"

#include <chrono>

#include "backend/cpu/launch.h"
#include "backend/cpu/threads.h"
#include "core/bounded_cache.h"
#include "core/counters.h"
#include "core/float_mode.h"
#include "core/lock.h"
#include "runtime/settings.h"

namespace fusible::detail {
namespace {

constinit DryRun* dry_run = nullptr;

struct PreparedPlan {
  explicit PreparedPlan(const Snapshot& snapshot) : plan(make_plan(snapshot)) {
    for (const Plan::Step& step : plan.steps) {
      const auto prepare = [](const auto& work) { return cpu::prepare(work, settings().isa, settings().threads); };
      const cpu::Launch& launch = *launches.emplace_back(std::visit(prepare, step.work));
      scratch_bytes = std::max(scratch_bytes, launch.scratch_bytes);
      shared_bytes = std::max(shared_bytes, launch.shared_bytes);
      cycles += launch.cycles;
    }
  }

  Plan plan;
  std::vector<std::unique_ptr<cpu::Launch>> launches;
  std::int64_t scratch_bytes = 0;
  std::int64_t shared_bytes = 0;
  double cycles = 0;
};

// Its vectors keep their capacity, so a small evaluation whose plan is known allocates only its results.
class Evaluator {
 public:
  const Snapshot& capture(const Request& request) {
    const Settings& now = settings();
    snapshot_.capture(request, now.threads << 8 | static_cast<int>(now.isa) << 1 | (now.fusion ? 1 : 0));
    return snapshot_;
  }

  void run(const Request& request, std::byte* target) {
    if (capture(request).items().empty()) return;
    if (dry_run != nullptr) return pretend();
    const StandardFloatMode mode;
    const std::shared_ptr<const PreparedPlan> prepared = plans_.get(snapshot_.key(), [&] { return prepare(); });
    std::byte* shared = cpu::reserve_workers(settings().threads, prepared->scratch_bytes, prepared->shared_bytes);
    bind(prepared->plan, target);

    // Nothing can fail from here on, so buffers may be overwritten.
    if (prepared->cycles > long_run_cycles) EngineLock::release_host();
    for (const auto& launch : prepared->launches) launch->run({buffers_, scalars_, shared});
    counters().kernels_launched += std::ssize(prepared->launches);
    hand_over(prepared->plan);
  }

 private:
  void pretend() {
    const Plan plan = make_plan(snapshot_);
    dry_run->text += describe(plan, dry_run->with_ir);
    owned_.resize(plan.slots.size());
    hand_over(plan);
  }

  std::shared_ptr<const PreparedPlan> prepare() const {
    const auto start = std::chrono::steady_clock::now();
    auto prepared = std::make_shared<const PreparedPlan>(snapshot_);
    counters().plans_made += 1;
    counters().compile_seconds += std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count();
    return prepared;
  }

  void bind(const Plan& plan, std::byte* target) {
    const std::span<const Snapshot::Item> items = snapshot_.items();
    scalars_.clear();
    for (const Snapshot::Item& item : items) scalars_.push_back(&item.node->value);
    buffers_.clear();
    owned_.resize(plan.slots.size());
    try {
      for (const Plan::Slot& slot : plan.slots) {
        if (slot.source == Plan::Slot::Source::item) {
          const Snapshot::Item& item = items[slot.item];
          buffers_.push_back(item.node->buffer.data() + item.offset * itemsize(item.node->dtype));
        } else if (slot.source == Plan::Slot::Source::fresh) {
          buffers_.push_back((owned_[buffers_.size()] = Buffer::allocate(slot.bytes)).data());
        } else {
          buffers_.push_back(target);
        }
      }
    } catch (...) {
      owned_.clear();
      throw;
    }
  }

  // Adopting a buffer frees nodes, so everything else that touches the items comes first.
  void hand_over(const Plan& plan) {
    const std::span<const Snapshot::Item> items = snapshot_.items();
    for (const Snapshot::Item& item : items) item.node->fused_before = true;
    for (const Plan::Result& result : plan.results) {
      const Plan::Slot& slot = plan.slots[result.slot];
      if (slot.source == Plan::Slot::Source::item) owned_[result.slot] = std::move(items[slot.item].node->buffer);
    }
    for (const Plan::Result& result : plan.results) items[result.item].node->adopt(std::move(owned_[result.slot]));
    owned_.clear();
  }

  Snapshot snapshot_;
  BoundedCache<const PreparedPlan> plans_{1 << 20};
  std::vector<const Element*> scalars_;
  std::vector<std::byte*> buffers_;
  std::vector<Buffer> owned_;
};

Evaluator& evaluator() {
  static auto* instance = new Evaluator;  // never destroyed: arrays may be used during exit
  return *instance;
}

}  // namespace

void evaluate(const Request& request, std::byte* target) { evaluator().run(request, target); }

DryRun::DryRun(bool with_ir) : with_ir(with_ir) { dry_run = this; }

DryRun::~DryRun() { dry_run = nullptr; }

bool DryRun::is_active() { return dry_run != nullptr; }

Plan plan_for(const Request& request) { return make_plan(evaluator().capture(request)); }

}  // namespace fusible::detail
