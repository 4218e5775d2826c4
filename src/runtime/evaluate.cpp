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
#include "runtime/backlog.h"
#include "runtime/devices.h"
#include "runtime/profiler.h"
#include "runtime/settings.h"

namespace fusible::detail {
namespace {

// A run cannot be interrupted once it has begun to overwrite what was there before. So it may do that only if the
// rest is short, or about as fast as a copy of what it overwrites, which would be the price of doing otherwise.
constexpr double longest_unstoppable_cycles = 1e8;  // on each thread
constexpr double copy_cycles_per_byte = 0.5;

// Planning many results together takes more than linear time, and past this they have nothing more to share.
constexpr std::ptrdiff_t most_roots = 1024;

constinit thread_local DryRun* dry_run = nullptr;

struct PreparedPlan {
  PreparedPlan(const Snapshot& snapshot, Device device) : plan(make_plan(snapshot)) {
    for (const Plan::Step& step : plan.steps) {
      if (device.gpu()) {
        const auto prepare = [&](const auto& work) { return cuda::prepare(work, device); };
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
    if (device.gpu()) cuda::compile(gpu_launches, device, settings().cache_dir, settings().threads);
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

std::vector<NodeRef> handles_on(std::span<Node* const> nodes) { return {nodes.begin(), nodes.end()}; }

// Callers go on using the nodes that they asked for, though a signal handler may have dropped the last handles.
void keep_while_locked(std::span<Node* const> nodes) {
  const auto drop = [](const std::vector<NodeRef>* handles) {
    const EngineLock lock;
    delete handles;
  };
  EngineLock::drop_later(std::shared_ptr<std::vector<NodeRef>>(new std::vector(handles_on(nodes)), drop));
}

// The system's fresh pages are zeros already, and take no memory until they are written.
void take_fresh_zeros(Node& node) {
  if (node.formula.kind != NodeKind::constant) return;
  const std::span value = std::span(node.value.bytes).first(itemsize(node.dtype));
  if (std::ranges::any_of(value, [](std::byte part) { return part != std::byte{0}; })) return;
  if (Buffer zeros = Buffer::fresh_zeros(node.bytes()); zeros.data() != nullptr) node.adopt(std::move(zeros));
}

class Evaluator;
constinit Evaluator* free_evaluator = nullptr;  // the first is never destroyed: arrays may be used during exit

// Its vectors keep their capacity, so a small evaluation whose plan is known allocates only its results.
class Evaluator final : Pausable {
 public:
  const Snapshot& capture(const Request& request, Device device, bool may_stretch = false) {
    const Settings& now = settings();
    const std::optional<int> gpu = device.gpu();
    const int back_end = gpu ? ~*gpu : now.threads << 8 | static_cast<int>(now.isa);
    snapshot_.capture(request, back_end * 2 + (now.fusion ? 1 : 0), may_stretch);
    return snapshot_;
  }

  // Returns whether it wrote to the target, rather than making its root data.
  bool run(Request request, Device device, std::byte* target) {
    if (!device.gpu() && request.target == nullptr && dry_run == nullptr) {
      for (Node* root : request.roots) take_fresh_zeros(*root);
    }
    for (; !std::ranges::all_of(request.roots, &Node::is_data); request.target = nullptr) {
      capture(request, device, !device.gpu() && dry_run == nullptr && !is_profiling);
      if (dry_run != nullptr) {
        pretend();
        return request.target != nullptr;
      }
      const std::optional<Stopwatch> stopwatch = is_profiling ? std::optional(Stopwatch()) : std::nullopt;
      const StandardFloatMode mode;
      const PreparedPlan& prepared = *plans_.get(snapshot_.key(), [&] { return prepare(device); });
      if (prepared.overwrites_slowly && !request.spare_inputs && !request.frugal) {
        request.spare_inputs = true;
      } else if (run_plan(prepared, request, device, target)) {
        if (stopwatch) stopwatch->report_evaluation(request.cause);
        return request.target != nullptr;
      }
    }
    return false;
  }

 private:
  // Returns false if a signal handler made it give up.
  bool run_plan(const PreparedPlan& prepared, const Request& request, Device device, std::byte* target) {
    request_ = &request;
    running_ = &prepared.plan;
    bool is_done = true;
    try {
      if (device.gpu()) {
        run_on_gpu(prepared, device, target);
      } else {
        is_done = run_on_cpu(prepared, target);
      }
    } catch (...) {
      owned_.clear();
      held_.clear();
      throw;
    }
    if (!held_.empty()) keep_while_locked(request.roots);
    owned_.clear();
    held_.clear();
    return is_done;
  }

  bool run_on_cpu(const PreparedPlan& prepared, std::byte* target) {
    const bool is_long = prepared.cycles > long_run_cycles;
    if (is_long) held_.reserve(snapshot_.items().size() + request_->roots.size());
    std::byte* shared = cpu::reserve_workers(settings().threads, prepared.scratch_bytes, prepared.shared_bytes);
    bind(prepared.plan, nullptr, target);
    if (prepared.blas_threads > 0) cpu::check_blas_memory(prepared.blas_threads);

    // Nothing can fail from here on, so buffers may be overwritten.
    if (is_long) EngineLock::release_host();
    bool is_whole = true;
    each_step(prepared.plan, [&](std::size_t step) {
      if (!is_whole) return;
      const cpu::Arguments arguments{buffers_, scalars_, shared, snapshot_.length()};
      if (!is_long || step >= prepared.stoppable_steps) return prepared.launches[step]->run(arguments);
      Abandonable watch(*this);
      prepared.launches[step]->run(arguments);
      is_whole = watch.has_finished();
    });
    if (!is_whole) return false;
    counters().kernels_launched += std::ssize(prepared.launches);
    hand_over(prepared.plan);
    return true;
  }

  // With a handle on each, the nodes are neither freed nor overwritten: a write to one goes to a copy.
  void set_aside(const std::atomic<int>& parked) noexcept override {
    workers_.emplace(parked);
    free_evaluator = nullptr;
    if (!held_.empty()) return;
    for (const Snapshot::Item& item : snapshot_.items()) held_.emplace_back(item.node);
    for (Node* root : request_->roots) held_.emplace_back(root);
  }

  // A target may have gained readers or been replaced, and an input may have moved to a GPU.
  bool take_up() noexcept override {
    delete std::exchange(free_evaluator, this);
    workers_.reset();
    for (std::size_t index = 0; index < running_->slots.size(); ++index) {
      const Plan::Slot& slot = running_->slots[index];
      if (slot.source == Plan::Slot::Source::target) return false;
      if (slot.source == Plan::Slot::Source::fresh || owned_[index].data() != nullptr) continue;
      const Snapshot::Item& item = snapshot_.items()[slot.item];
      if (buffers_[index] != item.node->buffer.data() + item.offset * itemsize(item.node->dtype)) return false;
    }
    return true;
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
    for (const Plan::Result& result : plan.results) {
      Node& node = *items[result.item].node;
      if (!node.is_data()) node.adopt(std::move(owned_[result.slot]));  // a signal handler may have computed it
    }
    owned_.clear();
  }

  Snapshot snapshot_;
  BoundedCache<const PreparedPlan> plans_{1 << 20};
  std::vector<const Element*> scalars_;
  std::vector<std::byte*> buffers_;
  std::vector<Buffer> owned_;
  const Request* request_ = nullptr;
  const Plan* running_ = nullptr;
  std::vector<NodeRef> held_;  // from the first time that the run is set aside
  std::optional<cpu::WorkersAside> workers_;
};

Evaluator& evaluator() {
  if (free_evaluator == nullptr) free_evaluator = new Evaluator;
  return *free_evaluator;
}

// On the CPU, running out of memory changes nothing. So it is tried once more, with all that can be done without.
bool run(const Request& request, Device device, std::byte* target = nullptr) {
  const std::uint64_t loans = EngineLock::loans_taken();
  try {
    return evaluator().run(request, device, target);
  } catch (const MemoryError&) {
    if (request.frugal || device.gpu()) throw;
  }
  {
    const std::vector<NodeRef> roots = handles_on(request.roots);
    compute_small_holders();
    if (EngineLock::loans_taken() != loans) keep_while_locked(request.roots);
  }
  Request again = request;
  again.frugal = true;
  if (EngineLock::loans_taken() != loans) again.target = nullptr;
  return evaluator().run(again, device, target);
}

}  // namespace

bool evaluate_into(const Request& request, std::byte* target) {
  return run(request, cuda::is_in_use() ? device_of(*request.roots[0]) : Device(), target);
}

void evaluate(const Request& request) {
  if (!cuda::is_in_use() && std::ssize(request.roots) <= most_roots) {
    run(request, Device());
    return;
  }
  const std::vector<NodeRef> handles = handles_on(request.roots);
  std::vector<Node*> roots(request.roots.begin(), request.roots.end());
  for (auto first = roots.begin(); first != roots.end();) {
    const Device device = device_of(**first);
    const auto last = std::stable_partition(first, first + std::min(roots.end() - first, most_roots),
                                            [&](const Node* root) { return device_of(*root) == device; });
    Request part = request;
    part.roots = {first, last};
    run(part, device);
    first = last;
  }
}

void evaluate(Node& node) {
  if (!node.is_data()) evaluate({.roots = std::array{&node}});
  if (node.buffer.memory() != nullptr) compute_on(node, device_of(node));
}

void compute_on(Node& node, Device device) {
  if (!node.is_data()) run({.roots = std::array{&node}}, device);
  if (node.buffer.device() != device && dry_run == nullptr)
    node.buffer = copied(node.buffer, 0, node.bytes(), cuda::memory(device));
}

DryRun::DryRun(bool with_ir) : with_ir(with_ir) { dry_run = this; }

DryRun::~DryRun() { dry_run = nullptr; }

bool DryRun::is_active() { return dry_run != nullptr; }

void DryRun::note(std::string_view line) { dry_run->text += line; }

Plan plan_for(const Request& request) { return make_plan(evaluator().capture(request, Device())); }

}  // namespace fusible::detail
