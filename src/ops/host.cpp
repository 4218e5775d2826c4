#include "ops/host.h"

#include "backend/cpu/threads.h"
#include "backend/cuda/gpu.h"
#include "core/counters.h"
#include "ops/placement.h"
#include "runtime/devices.h"
#include "runtime/evaluate.h"
#include "runtime/record.h"
#include "runtime/settings.h"

namespace fusible::detail {

Arrays through_host(const Call& call, const std::function<Arrays(const Call&)>& compute) {
  std::optional<Device> home;
  Device device;
  Arrays copies;
  {
    const EngineLock lock;
    home = common_home(call);
    device = home.value_or(default_device());
    counters().host_fallbacks += device.gpu() ? 1 : 0;
    for (const Operand& operand : call.operands.first(cuda::is_in_use() ? call.operands.size() : 0)) {
      const Array& x = *operand.array();
      Node& node = Handle::node(copies.emplace_back(Handle::node(x).home ? on_host(x) : x));
      if (node.is_data()) compute_on(node, Device());  // an earlier plan may have taken it to a GPU
    }
  }
  Arrays results;
  {
    const HostScope scope;
    results = copies.empty()
                  ? compute(call)
                  : compute({call.op, std::vector<Operand>(copies.begin(), copies.end()), call.attributes});
  }
  const EngineLock lock;
  for (Array& result : results)
    result = device.gpu() ? transferred(result, device) : fixed(std::move(result), home);
  for (const Array& result : results) {
    if (device.gpu()) Handle::node(result).home = home;
  }
  return results;
}

Array contiguous(const Array& x) {
  if (x.size() == 0 || !is_contiguous(Handle::layout(x))) return writable_copy(x, x.dtype());
  compute_on(Handle::node(x), Device());
  return x;
}

Array writable_copy(const Array& x, DType dtype) {
  if (x.size() == 0) return uninitialized({x.shape(), dtype});
  NodeRef node = record_cast(x, dtype, x.shape());
  compute_on(*node, Device());
  return Handle::make(std::move(node));
}

Array uninitialized(const Spec& spec) {
  return Handle::make(
      Node::data(Buffer::allocate(count(spec.shape) * itemsize(spec.dtype)), spec.dtype, spec.shape));
}

void begin_host_work(double cycles, std::int64_t scratch_bytes) {
  cpu::reserve_workers(settings().threads, scratch_bytes, 0);
  counters().kernels_launched += 1;
  if (cycles > long_run_cycles) EngineLock::release_host();
}

}  // namespace fusible::detail
