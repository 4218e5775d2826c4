#include "dispatch/library.h"

#include "core/counters.h"
#include "core/fail.h"
#include "dispatch/placement.h"
#include "fusible/elementwise.h"
#include "runtime/profiler.h"
#include "runtime/record.h"

namespace fusible::detail {
namespace {

std::optional<Arrays> try_on_device(const Call& call, const Specs& results) {
  if (!Backend::has_other_devices) return std::nullopt;
  const std::optional<Device> home = common_home(call);
  const Device device = home.value_or(default_device());
  if (is_host(device) ||
      std::ranges::any_of(call.operands, [](const Operand& x) { return x.array()->size() == 0; }))
    return std::nullopt;
  Arrays placed;
  for (const Operand& operand : call.operands) placed.push_back(fixed(*operand.array(), device));
  std::optional<Arrays> arrays;
  try {
    arrays = call.op.on_device({{call.op, operands_of(placed)}, results, device});
  } catch (const Refused&) {
    return std::nullopt;
  }
  for (std::size_t i = 0; arrays && i < results.size(); ++i) {
    Array& result = (*arrays)[i];
    const bool is_in_order = call.op.nature.keeps_order || is_contiguous(Handle::layout(result));
    if (result.dtype() != results[i].dtype || !is_in_order) result = astype(result, results[i].dtype);
    if (Handle::node(result).home != home) result = with_home(std::move(result), home);
  }
  return arrays;
}

Array on(Device device, NodeRef node) {
  if (!is_host(device)) node->home = device;
  compute_on(*node, device);
  return Handle::make(std::move(node));
}

}  // namespace

Arrays compute_at_once(const Call& call, const Specs& results) {
  Arrays arrays;
  if (DryRun::is_active()) {  // arrays have no memory there
    for (const Operand& operand : call.operands) evaluate(Handle::node(*operand.array()));
    DryRun::note(fmt::format("{}: runs at once\n", call.op.name()));
    for (const Spec& result : results) arrays.push_back(Handle::make(Node::data({}, result.dtype, result.shape)));
    return arrays;
  }
  const std::optional<Stopwatch> stopwatch = is_profiling ? std::optional(Stopwatch()) : std::nullopt;
  std::optional<Arrays> found = try_on_device(call, results);
  arrays = found ? *std::move(found)
                 : through_host(call, [&](const Call& on_host) { return call.op.compute(on_host, results); });
  if (!stopwatch) return arrays;
  std::int64_t bytes = 0;
  for (const Operand& operand : call.operands)
    bytes += operand.array()->size() * itemsize(operand.array()->dtype());
  for (const Array& result : arrays) bytes += result.size() * itemsize(result.dtype());
  stopwatch->report_library_call(call.op.name(), bytes);
  return arrays;
}

Arrays through_host(const Call& call, const std::function<Arrays(const Call&)>& compute) {
  const std::optional<Device> home = common_home(call);
  const Device device = home.value_or(default_device());
  counters().host_fallbacks += is_host(device) ? 0 : 1;
  Arrays copies;
  for (const Operand& operand : call.operands.first(Backend::has_other_devices ? call.operands.size() : 0)) {
    const Array& x = *operand.array();
    Node& node = Handle::node(copies.emplace_back(Handle::node(x).home ? on_host(x) : x));
    if (node.is_data()) compute_on(node, Device());  // an earlier plan may have taken it elsewhere
  }
  Arrays results;
  {
    const HostScope scope;
    results = copies.empty() ? compute(call) : compute({call.op, operands_of(copies)});
  }
  for (Array& result : results) {
    result = is_host(device) ? fixed(std::move(result), home) : transferred(result, device);
    if (!is_host(device)) Handle::node(result).home = home;
  }
  return results;
}

Array contiguous(const Array& x, Device device) {
  const bool must_stay = !is_host(device) && Handle::node(x).is_shared() && device_of(Handle::node(x)) != device;
  if (x.size() == 0 || must_stay || !is_contiguous(Handle::layout(x))) return writable_copy(x, x.dtype(), device);
  Array values = pinned(x);
  compute_on(Handle::node(values), device);
  return values;
}

Array writable_copy(const Array& x, DType dtype, Device device) {
  return x.size() == 0 ? uninitialized({x.shape(), dtype}, device) : on(device, record_cast(x, dtype, x.shape()));
}

Array uninitialized(const Spec& spec, Device device) {
  const std::int64_t bytes = count(spec.shape) * itemsize(spec.dtype);
  return on(device, Node::data(Buffer::allocate(bytes, memory_of(device)), spec.dtype, spec.shape));
}

}  // namespace fusible::detail
