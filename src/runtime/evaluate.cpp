#include "runtime/evaluate.h"

#include "core/bounded_cache.h"
#include "core/claim.h"
#include "core/counters.h"
#include "core/fail.h"
#include "core/float_mode.h"
#include "runtime/backlog.h"
#include "runtime/devices.h"
#include "runtime/profiler.h"
#include "runtime/run.h"
#include "runtime/settings.h"

namespace fusible::detail {
namespace {

// Planning many results together takes more than linear time, and past this they have nothing more to share.
constexpr std::ptrdiff_t most_roots = 1024;

constinit thread_local DryRun* dry_run = nullptr;

// The system's fresh pages are zeros already, and take no memory until they are written.
void take_fresh_zeros(Node& node) {
  if (node.formula.kind != NodeKind::constant) return;
  const std::span value = std::span(node.value.bytes).first(itemsize(node.dtype));
  if (std::ranges::any_of(value, [](std::byte part) { return part != std::byte{0}; })) return;
  if (Buffer zeros = Buffer::fresh_zeros(node.bytes()); zeros.data() != nullptr) node.adopt(std::move(zeros));
}

// Pending results, such as a probe or the energy of each time step, that would each keep a whole version of an
// array alive, and have the next update copy it.
std::vector<Node*> small_readers(std::span<Node* const> versions, Device device) {
  const std::int64_t bytes = std::ranges::max(versions, {}, &Node::bytes)->bytes();
  std::vector<Node*> readers = holders(versions);
  std::erase_if(readers, [&](const Node* reader) {
    return reader->bytes() > bytes / 2 || reader->formula.is_update() || device_of(*reader) != device;
  });
  if (std::ssize(readers) > most_roots) readers.resize(most_roots);
  return readers;
}

std::shared_ptr<const PreparedPlan> prepare(const Snapshot& snapshot, Device device) {
  const auto start = std::chrono::steady_clock::now();
  auto prepared = std::make_shared<const PreparedPlan>(make_plan(snapshot), device);
  for (const Plan::Step& step : prepared->plan.steps) {
    if (snapshot.length() > 0 && std::get<Kernel>(step.work).rows != snapshot.stretched_length())
      internal_error("a stretched kernel does not have a row for each element");
  }
  counters().plans_made += 1;
  counters().compile_seconds += std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count();
  return prepared;
}

// What one evaluation works with. They are kept for the next, and never destroyed: arrays may be used during exit.
class Evaluator {
 public:
  struct Return {
    void operator()(Evaluator* evaluator) const {
      evaluator->roots_.clear();
      evaluator->next_ = std::exchange(first_free, evaluator);
    }
  };

  static std::unique_ptr<Evaluator, Return> lease(std::span<Node* const> roots = {}) {
    std::unique_ptr<Evaluator, Return> evaluator(
        first_free != nullptr ? std::exchange(first_free, first_free->next_) : new Evaluator);
    for (Node* root : roots) evaluator->roots_.emplace_back(root);
    return evaluator;
  }

  const Snapshot& capture(const Request& request, Device device, bool may_stretch = false) {
    const Settings& now = settings();
    const std::int64_t place = std::bit_cast<std::uint16_t>(device);
    const std::int64_t key = place << 32 | now.threads << 8 | static_cast<int>(now.isa) << 2 |
                             (is_host(device) ? Snapshot::joins_sweeps : 0) | (now.fusion ? Snapshot::fuses : 0) |
                             (is_host(device) && cpu::has_tiles() ? Snapshot::has_tiles : 0);
    snapshot_.capture(request, key, may_stretch);
    if (snapshot_.updated().empty() || request.frugal) return snapshot_;
    std::vector<Node*> roots = small_readers(snapshot_.updated(), device);
    std::erase_if(roots, [&](const Node* root) { return std::ranges::count(request.roots, root) > 0; });
    if (roots.empty()) return snapshot_;
    for (Node* root : roots) roots_.emplace_back(root);
    roots.insert(roots.end(), request.roots.begin(), request.roots.end());
    Request wider = request;
    wider.roots = roots;
    snapshot_.capture(wider, key, may_stretch);
    return snapshot_;
  }

  // Returns whether it wrote to the target.
  bool run(Request request, Device device, const Array* target) {
    static auto* plans = new BoundedCache<const PreparedPlan>(1 << 20);
    if (is_host(device) && target == nullptr && dry_run == nullptr) {
      for (Node* root : request.roots) {
        if (!store_small(*root)) take_fresh_zeros(*root);
      }
    }
    for (; !std::ranges::all_of(request.roots, &Node::is_data); target = nullptr, request.target = nullptr) {
      capture(request, device, is_host(device) && dry_run == nullptr && !is_profiling);
      const Bound bound{snapshot_.items(), target, snapshot_.length(), snapshot_.stretched_length()};
      if (dry_run != nullptr) {
        pretend();
        return target != nullptr;
      }
      if (!Runner::is_free(bound)) {
        EngineLock::wait();
        if (target != nullptr) return false;
        continue;
      }
      const std::optional<Stopwatch> stopwatch = is_profiling ? std::optional(Stopwatch()) : std::nullopt;
      const StandardFloatMode mode;
      const auto& prepared = plans->get(snapshot_.key(), [&] { return prepare(snapshot_, device); });
      const auto kept = prepared->cycles > long_run_cycles ? prepared : nullptr;  // other threads may evict it
      if (prepared->overwrites_slowly && !request.spare_inputs && !request.frugal) {
        request.spare_inputs = true;
      } else if (runner.run(*prepared, bound)) {
        if (stopwatch) stopwatch->report_evaluation(request.cause);
        if (target != nullptr) request.roots[0]->adopt({});  // what it read may be gone, and a waiter may hold it
        return target != nullptr;
      }
    }
    return false;
  }

  Runner runner;
  std::vector<Snapshot::Item> call_items;

 private:
  void pretend() {
    const Plan plan = make_plan(snapshot_);
    dry_run->text += describe(plan, dry_run->with_ir);
    for (const Snapshot::Item& item : snapshot_.items()) item.node->fused_before = true;
    for (const Plan::Result& result : plan.results) snapshot_.items()[result.item].node->adopt({});
  }

  static inline constinit Evaluator* first_free = nullptr;

  Snapshot snapshot_;
  std::vector<NodeRef> roots_;
  Evaluator* next_ = nullptr;
};

// On the host, running out of memory changes nothing. So it is tried once more, with all that can be done without.
bool run(const Request& request, Device device, const Array* target = nullptr) {
  const auto evaluator = Evaluator::lease(request.roots);
  try {
    return evaluator->run(request, device, target);
  } catch (const MemoryError&) {
    if (request.frugal || !is_host(device) || target != nullptr) throw;
  }
  compute_small_holders();
  Request again = request;
  again.frugal = true;
  return evaluator->run(again, device, nullptr);
}

}  // namespace

bool evaluate_into(const Request& request, const Array& target) {
  return run(request, device_of(*request.roots[0]), &target);
}

void evaluate(const Request& request) {
  if (!Backend::has_other_devices && std::ssize(request.roots) <= most_roots) {
    run(request, Device());
    return;
  }
  const std::vector<NodeRef> handles(request.roots.begin(), request.roots.end());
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
  if (node.is_data() && node.buffer.memory() == nullptr && !Claim::is_any()) return;
  const NodeRef held(&node);
  if (!node.is_data()) run({.roots = std::array{&node}}, device_of(node));
  Claim::wait_for(&node);
  if (node.buffer.memory() != nullptr) compute_on(node, device_of(node));
}

void compute_on(Node& node, Device device) {
  const NodeRef held(&node);
  if (!node.is_data()) run({.roots = std::array{&node}}, device);
  Claim::wait_for(&node);
  if (node.buffer.device() != device && dry_run == nullptr) move_buffer(node, device);
}

void call_library(Work call, std::span<const Array> arrays, Device device, const Array* target) {
  const auto evaluator = Evaluator::lease();
  const auto* loop = std::get_if<HostLoop>(&call);
  if (loop != nullptr && loop->cycles <= long_run_cycles && !loop->is_foreign && !Backend::has_other_devices)
    return evaluator->runner.run_briefly(*loop, arrays);
  std::vector<Snapshot::Item>& items = evaluator->call_items;
  items.clear();
  for (const Array& x : arrays) items.push_back({&Handle::node(x), Handle::layout(x).offset, -1});
  evaluator->runner.run({plan_of_call(std::move(call), items.size()), device}, {items, target});
}

NodeRef copy_on_host(const Array& x) {
  constexpr double bytes_per_cycle = 8;
  const std::int64_t bytes = x.size() * itemsize(x.dtype());
  NodeRef copy = Node::data(Buffer::allocate(bytes), x.dtype(), x.shape());
  const auto run = [bytes](Buffers at) { cpu::copy_bytes(at[1], at[0], bytes); };
  call_library(HostLoop{.cycles = static_cast<double>(bytes) / bytes_per_cycle, .run = run, .is_counted = false},
               std::array{x, Handle::make(NodeRef(copy.get()))});
  return copy;
}

DryRun::DryRun(bool with_ir) : with_ir(with_ir) { dry_run = this; }

DryRun::~DryRun() { dry_run = nullptr; }

bool DryRun::is_active() { return dry_run != nullptr; }

void DryRun::note(std::string_view line) { dry_run->text += line; }

Plan plan_for(const Request& request) { return make_plan(Evaluator::lease()->capture(request, Device())); }

}  // namespace fusible::detail
