#include "runtime/evaluate.h"

#include <algorithm>
#include <chrono>

#include "backend/cpu/blas.h"
#include "backend/cpu/launch.h"
#include "backend/cpu/threads.h"
#include "backend/cuda/gpu.h"
#include "backend/cuda/launch.h"
#include "core/bounded_cache.h"
#include "core/counters.h"
#include "core/fail.h"
#include "core/float_mode.h"
#include "core/interrupt.h"
#include "core/lock.h"
#include "fusible/interrupt.h"
#include "runtime/devices.h"
#include "runtime/profiler.h"
#include "runtime/settings.h"

namespace fusible::detail {
namespace {

// A run cannot be interrupted once it has begun to overwrite what was there before. So it may do that only if the
// rest is short, or about as fast as a copy of what it overwrites, which would be the price of doing otherwise.
constexpr double longest_unstoppable_cycles = 1e8;  // on each thread
constexpr double copy_cycles_per_byte = 0.5;

constinit thread_local DryRun* dry_run = nullptr;

struct PreparedPlan {
  PreparedPlan(const Snapshot& snapshot, Device device) : plan(make_plan(snapshot)) {
    for (const Plan::Step& step : plan.steps) {
      if (device.gpu()) {
        const auto prepare = [&](const auto& work) { return cuda::prepare(work, device, settings().cache_dir); };
        scratch_bytes =
            std::max(scratch_bytes, gpu_launches.emplace_back(std::visit(prepare, step.work))->scratch_bytes);
        continue;
      }
      if (snapshot.length() > 0 && std::get<Kernel>(step.work).rows != snapshot.stretched_length())
        internal_error("a stretched kernel does not have a row for each element");
      const auto prepare = [](const auto& work) { return cpu::prepare(work, settings().isa, settings().threads); };
      const cpu::Launch& launch = *launches.emplace_back(std::visit(prepare, step.work));
      scratch_bytes = std::max(scratch_bytes, launch.scratch_bytes);
      shared_bytes = std::max(shared_bytes, launch.shared_bytes);
      blas_threads = std::max(blas_threads, launch.blas_threads);
      cycles += launch.cycles;
    }
    double unstoppable = 0;
    for (std::size_t step = stoppable_steps; step < launches.size(); ++step) unstoppable += launches[step]->cycles;
    overwrites_slowly =
        unstoppable > longest_unstoppable_cycles * settings().threads &&
        unstoppable > copy_cycles_per_byte * static_cast<double>(plan.steps[stoppable_steps].bytes_written);
  }

  Plan plan;
  std::size_t stoppable_steps = first_overwrite(plan);
  bool overwrites_slowly = false;
  std::vector<std::unique_ptr<cpu::Launch>> launches;
  std::vector<std::unique_ptr<cuda::Launch>> gpu_launches;
  std::int64_t scratch_bytes = 0;
  std::int64_t shared_bytes = 0;
  int blas_threads = 0;
  double cycles = 0;
};

// Its vectors keep their capacity, so a small evaluation whose plan is known allocates only its results.
class Evaluator {
 public:
  const Snapshot& capture(const Request& request, Device device, bool may_stretch = false) {
    const Settings& now = settings();
    const std::optional<int> gpu = device.gpu();
    const int back_end = gpu ? ~*gpu : now.threads << 8 | static_cast<int>(now.isa);
    snapshot_.capture(request, back_end * 2 + (now.fusion ? 1 : 0), may_stretch);
    return snapshot_;
  }

  void run(const Request& request, Device device, std::byte* target) {
    if (std::ranges::all_of(request.roots, &Node::is_data)) return;
    capture(request, device, !device.gpu() && dry_run == nullptr && !is_profiling);
    if (dry_run != nullptr) return pretend();
    const std::optional<Stopwatch> stopwatch = is_profiling ? std::optional(Stopwatch()) : std::nullopt;
    const StandardFloatMode mode;
    const PreparedPlan& prepared = *plans_.get(snapshot_.key(), [&] { return prepare(device); });
    if (prepared.overwrites_slowly && !request.spare_inputs) return run_out_of_place(request, target);
    try {
      device.gpu() ? run_on_gpu(prepared, device, target) : run_on_cpu(prepared, target);
    } catch (...) {
      owned_.clear();
      throw;
    }
    if (stopwatch) stopwatch->report_evaluation(request.cause);
  }

 private:
  // A value for a target is computed beside it, and then copied in.
  void run_out_of_place(Request request, std::byte* target) {
    request.spare_inputs = true;
    const Layout* layout = std::exchange(request.target, nullptr);
    run(request, Device(), nullptr);
    if (layout == nullptr) return;
    Node& value = *request.roots[0];
    const NodeRef copy = Node::make(Formula::cast(value.dtype), value.dtype, value.shape);
    copy->connect(value, nullptr);
    run({.roots = std::array{copy.get()}, .spare_inputs = true, .target = layout, .cause = request.cause}, Device(),
        target);
  }

  void run_on_cpu(const PreparedPlan& prepared, std::byte* target) {
    std::byte* shared = cpu::reserve_workers(settings().threads, prepared.scratch_bytes, prepared.shared_bytes);
    bind(prepared.plan, nullptr, target);
    if (prepared.blas_threads > 0) cpu::check_blas_memory(prepared.blas_threads);

    // Nothing can fail from here on, so buffers may be overwritten.
    const bool is_long = prepared.cycles > long_run_cycles;
    if (is_long) EngineLock::release_host();
    each_step(prepared.plan, [&](std::size_t step) {
      const cpu::Arguments arguments{buffers_, scalars_, shared, snapshot_.length()};
      if (!is_long || step >= prepared.stoppable_steps) return prepared.launches[step]->run(arguments);
      const Abandonable watch;
      prepared.launches[step]->run(arguments);
      if (Abandonable::is_abandoned()) throw Interrupted();
    });
    counters().kernels_launched += std::ssize(prepared.launches);
    hand_over(prepared.plan);
  }

  template <class Launch>
  void each_step(const Plan& plan, Launch launch) const {
    if (!is_profiling) {
      for (std::size_t step = 0; step < plan.steps.size(); ++step) launch(step);
      return;
    }
    for (std::size_t step = 0; step < plan.steps.size(); ++step) {
      const Stopwatch stopwatch;
      launch(step);
      if (cuda::is_in_use()) synchronize();
      stopwatch.report_step(plan.steps[step], snapshot_.items()[plan.steps[step].last_item].node->source);
    }
  }

  void run_on_gpu(const PreparedPlan& prepared, Device device, std::byte* target) {
    const cuda::Current current(device);
    DeviceMemory* memory = cuda::memory(device);
    const Buffer scratch = prepared.scratch_bytes > 0 ? Buffer::allocate(prepared.scratch_bytes, memory) : Buffer();
    bind(prepared.plan, memory, target);
    each_step(prepared.plan, [&](std::size_t step) {
      prepared.gpu_launches[step]->run({buffers_, scalars_, scratch.data(), settings().tf32});
    });
    hand_over(prepared.plan);
  }

  void pretend() {
    const Plan plan = make_plan(snapshot_);
    dry_run->text += describe(plan, dry_run->with_ir);
    owned_.resize(plan.slots.size());
    hand_over(plan);
  }

  std::shared_ptr<const PreparedPlan> prepare(Device device) const {
    const auto start = std::chrono::steady_clock::now();
    auto prepared = std::make_shared<const PreparedPlan>(snapshot_, device);
    counters().plans_made += 1;
    counters().compile_seconds += std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count();
    return prepared;
  }

  // Data that lies on another device moves to this one. Shared memory must stay, so it is copied for this run.
  std::byte* data_of(Node& node, DeviceMemory* memory) {
    if (node.buffer.memory() == memory) return node.buffer.data();
    Buffer& place = node.is_shared() ? owned_[buffers_.size()] : node.buffer;
    place = copied(node.buffer, 0, node.bytes(), memory);
    return place.data();
  }

  void bind(const Plan& plan, DeviceMemory* memory, std::byte* target) {
    const std::span<const Snapshot::Item> items = snapshot_.items();
    scalars_.clear();
    for (const Snapshot::Item& item : items) scalars_.push_back(&item.node->value);
    buffers_.clear();
    owned_.resize(plan.slots.size());
    for (const Plan::Slot& slot : plan.slots) {
      if (slot.source == Plan::Slot::Source::item) {
        const Snapshot::Item& item = items[slot.item];
        buffers_.push_back(data_of(*item.node, memory) + item.offset * itemsize(item.node->dtype));
      } else if (slot.source == Plan::Slot::Source::fresh) {
        const std::int64_t length = snapshot_.length();
        const std::int64_t bytes = length > 0 ? slot.bytes / snapshot_.stretched_length() * length : slot.bytes;
        buffers_.push_back((owned_[buffers_.size()] = Buffer::allocate(bytes, memory)).data());
      } else {
        buffers_.push_back(target);
      }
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

void evaluate(const Request& request, std::byte* target) {
  if (!cuda::is_in_use()) return evaluator().run(request, Device(), target);
  std::vector<Node*> roots(request.roots.begin(), request.roots.end());
  for (auto first = roots.begin(); first != roots.end();) {
    const Device device = device_of(**first);
    const auto last =
        std::stable_partition(first, roots.end(), [&](const Node* root) { return device_of(*root) == device; });
    Request part = request;
    part.roots = {first, last};
    evaluator().run(part, device, target);
    first = last;
  }
}

void evaluate(Node& node) {
  if (!node.is_data()) evaluate({.roots = std::array{&node}});
  if (node.buffer.memory() != nullptr) compute_on(node, device_of(node));
}

void compute_on(Node& node, Device device) {
  if (!node.is_data()) evaluator().run({.roots = std::array{&node}}, device, nullptr);
  if (node.buffer.device() != device && dry_run == nullptr)
    node.buffer = copied(node.buffer, 0, node.bytes(), cuda::memory(device));
}

DryRun::DryRun(bool with_ir) : with_ir(with_ir) { dry_run = this; }

DryRun::~DryRun() { dry_run = nullptr; }

bool DryRun::is_active() { return dry_run != nullptr; }

void DryRun::note(std::string_view line) { dry_run->text += line; }

Plan plan_for(const Request& request) { return make_plan(evaluator().capture(request, Device())); }

}  // namespace fusible::detail
