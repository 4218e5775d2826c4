#include "runtime/run.h"

#include "core/claim.h"
#include "core/counters.h"
#include "core/interrupt.h"
#include "runtime/devices.h"
#include "runtime/packings.h"
#include "runtime/profiler.h"
#include "runtime/settings.h"

namespace fusible::detail {
namespace {

// A run cannot be interrupted once it has begun to overwrite what was there before. So it may do that only if the
// rest is short, or about as fast as a copy of what it overwrites, which would be the price of doing otherwise.
constexpr double longest_unstoppable_cycles = 1e8;  // on each thread
constexpr double copy_cycles_per_byte = 0.5;

// All that shows whether others have got at a node.
auto state_of(const Node& node) {
  return std::tuple(&node, node.handle_count(), node.reader_count(), node.exports, node.buffer.data());
}

// A library call is measured with its whole op.
template <class Launch>
void measured(const PreparedPlan& prepared, const Bound& bound, std::size_t index, Launch launch) {
  const Plan::Step& step = prepared.plan.steps[index];
  if (!is_profiling || step.last_item < 0) return launch();
  const Stopwatch stopwatch;
  launch();
  Backend::of(prepared.device).wait();
  stopwatch.report_step(step, bound.items[step.last_item].node->source);
}

}  // namespace

PreparedPlan::PreparedPlan(Plan given, Device device)
    : plan(std::move(given)), device(device), overwrites(overwrites_of(plan)) {
  Backend& backend = Backend::of(device);
  double unstoppable = 0;
  for (const Plan::Step& step : plan.steps) {
    Launch& launch = *launches.emplace_back(backend.prepare(step.work, device, settings()));
    for (PackingWish& wish : launch.wishes) {
      const bool stays = plan.slots[wish.buffer].source == Plan::Slot::Source::item &&
                         std::ranges::count(overwrites.slots, wish.buffer) == 0;
      wish.number = wishes.size();
      wishes.push_back(stays ? &wish : nullptr);
    }
    needs = {std::max(needs.scratch_bytes, launch.scratch_bytes), std::max(needs.shared_bytes, launch.shared_bytes),
             std::max(needs.blas_threads, launch.blas_threads)};
    cycles += launch.cycles;
    if (launches.size() > overwrites.first_step) unstoppable += launch.cycles;
  }
  backend.compile(launches, device, settings());
  overwrites_slowly =
      unstoppable > longest_unstoppable_cycles * settings().threads &&
      unstoppable > copy_cycles_per_byte * static_cast<double>(plan.steps[overwrites.first_step].bytes_written);
}

bool Runner::is_free(const Bound& bound) {
  return !Claim::is_any() || (std::ranges::none_of(bound.items, Claim::is_taken, &Snapshot::Item::node) &&
                              (bound.target == nullptr || !Claim::is_taken(&Handle::node(*bound.target))));
}

bool Runner::run(const PreparedPlan& prepared, const Bound& bound) {
  const std::unique_ptr<Runner, void (*)(Runner*)> cleared(this, [](Runner* self) { self->clear(); });
  bind(prepared, bound);
  const Settings& now = settings();
  std::byte* shared = Backend::of(prepared.device).reserve(space_, prepared.needs, prepared.device, now);
  grant_wishes(prepared, bound);
  // No kernel on the host can fail from here on, so buffers may be overwritten.
  const Arguments arguments{buffers_, scalars_, shared, bound.length, now.tf32, packed_};
  const auto* loop = prepared.plan.steps.empty() ? nullptr : std::get_if<HostLoop>(&prepared.plan.steps[0].work);
  if (prepared.cycles > long_run_cycles || (loop != nullptr && loop->is_foreign)) {
    if (!run_unlocked(prepared, bound, arguments)) return false;
  } else {
    for (std::size_t step = 0; step < prepared.launches.size(); ++step)
      measured(prepared, bound, step, [&] { prepared.launches[step]->run(arguments); });
  }
  counters().kernels_launched += std::ranges::count(prepared.launches, true, &Launch::is_counted);
  hand_over(prepared.plan, bound.items);
  return true;
}

void Runner::run_briefly(const HostLoop& loop, std::span<const Array> arrays) {
  const std::unique_ptr<Runner, void (*)(Runner*)> cleared(this, [](Runner* self) { self->clear(); });
  for (const Array& x : arrays) buffers_.push_back(Handle::data(x));
  cpu_backend().reserve(space_, {.scratch_bytes = loop.scratch_bytes, .blas_threads = loop.blas_threads}, Device(),
                        settings());
  loop.run(buffers_);
  counters().kernels_launched += loop.is_counted ? 1 : 0;
}

// Data that lies on another device moves to this one. Shared memory must stay, so it is copied for this run.
void Runner::bind(const PreparedPlan& prepared, const Bound& bound) {
  DeviceMemory* memory = memory_of(prepared.device);
  for (const Snapshot::Item& item : bound.items) scalars_.push_back(&item.node->value);
  owned_.resize(prepared.plan.slots.size());
  for (const Plan::Slot& slot : prepared.plan.slots) {
    Buffer& own = owned_[buffers_.size()];
    if (slot.source == Plan::Slot::Source::item) {
      const Snapshot::Item& item = bound.items[slot.item];
      Node& node = *item.node;
      if (node.buffer.memory() != memory && !node.is_shared()) move_buffer(node, prepared.device);
      if (node.buffer.memory() != memory) own = copied(node.buffer, 0, node.bytes(), prepared.device);
      buffers_.push_back((own.data() != nullptr ? own : node.buffer).data() + item.offset * itemsize(node.dtype));
    } else if (slot.source == Plan::Slot::Source::fresh) {
      const std::int64_t length = bound.length;
      own = Buffer::allocate(length > 0 ? slot.bytes / bound.stretched_length * length : slot.bytes, memory);
      buffers_.push_back(own.data());
    } else {
      buffers_.push_back(Handle::data(*bound.target));
    }
  }
}

void Runner::grant_wishes(const PreparedPlan& prepared, const Bound& bound) {
  Node* target = bound.target != nullptr ? &Handle::node(*bound.target) : nullptr;
  if (target != nullptr) target->packings = nullptr;
  for (const PackingWish* wish : prepared.wishes) {
    const Snapshot::Item* item = wish != nullptr ? &bound.items[prepared.plan.slots[wish->buffer].item] : nullptr;
    packed_.push_back(item != nullptr && item->node != target ? packed_for(*item->node, item->offset, *wish, this)
                                                              : nullptr);
  }
}

// With a handle on each, the nodes are neither freed nor overwritten by others: a write to one goes to a copy.
bool Runner::run_unlocked(const PreparedPlan& prepared, const Bound& bound, const Arguments& arguments) {
  const Plan& plan = prepared.plan;
  for (const Snapshot::Item& item : bound.items) held_.emplace_back(item.node);
  for (const Plan::Result& result : plan.results) claimed_.push_back(bound.items[result.item].node);
  if (bound.target != nullptr) {
    if (!held_.back()->is_data()) claimed_.push_back(held_.back().get());  // the value that is written
    claimed_.push_back(held_.emplace_back(&Handle::node(*bound.target)).get());
  }
  // A handler passes the claim, and any thread may add a reader, so what is overwritten is looked at again.
  const auto overwritten = [&] {
    std::vector<decltype(state_of(*held_[0]))> states;
    for (const std::int32_t index : prepared.overwrites.slots) {
      const Plan::Slot& slot = plan.slots[index];
      const bool is_target = slot.source == Plan::Slot::Source::target;
      states.push_back(state_of(is_target ? Handle::node(*bound.target) : *bound.items[slot.item].node));
    }
    return std::pair(states, bound.items.back().node->is_data());
  };
  const auto before = overwritten();
  for (const auto& state : before.first) claimed_.push_back(std::get<0>(state));
  const Claim claim(claimed_);
  if (prepared.cycles > long_run_cycles) EngineLock::release_host();
  bool is_whole = true;
  for (std::size_t step = 0; is_whole && step < plan.steps.size(); ++step) {
    if (step > 0 && step == prepared.overwrites.first_step && overwritten() != before) return false;
    measured(prepared, bound, step, [&] {
      EngineLock::Released released;
      if (step >= prepared.overwrites.first_step) return prepared.launches[step]->run(arguments);
      const Abandonable watch(released);
      prepared.launches[step]->run(arguments);
      is_whole = watch.has_finished();
    });
  }
  return is_whole;
}

// Adopting a buffer frees nodes, so everything else that touches the items comes first.
void Runner::hand_over(const Plan& plan, std::span<const Snapshot::Item> items) {
  for (const Snapshot::Item& item : items) item.node->fused_before = true;
  for (const Plan::Result& result : plan.results) {
    const Plan::Slot& slot = plan.slots[result.slot];
    if (slot.source == Plan::Slot::Source::item) owned_[result.slot] = std::move(items[slot.item].node->buffer);
  }
  for (const Plan::Result& result : plan.results) {
    Node& node = *items[result.item].node;
    if (!node.is_data()) node.adopt(std::move(owned_[result.slot]));  // a signal handler may have computed it
  }
}

void Runner::clear() noexcept {
  space_.workers.release();
  space_.memory = {};
  scalars_.clear();
  buffers_.clear();
  owned_.clear();
  packed_.clear();
  held_.clear();
  claimed_.clear();
}

}  // namespace fusible::detail
