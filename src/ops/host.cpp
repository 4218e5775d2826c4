#include "ops/host.h"

#include "backend/cpu/threads.h"
#include "core/counters.h"
#include "runtime/evaluate.h"
#include "runtime/record.h"
#include "runtime/settings.h"

namespace fusible::detail {

Arrays through_host(const Call& call, const std::function<Arrays(const Call&)>& compute) { return compute(call); }

Array contiguous(const Array& x) {
  if (x.size() == 0 || !is_contiguous(Handle::layout(x))) return writable_copy(x, x.dtype());
  evaluate(Handle::node(x));
  return x;
}

Array writable_copy(const Array& x, DType dtype) {
  if (x.size() == 0) return uninitialized({x.shape(), dtype});
  NodeRef node = record_cast(x, dtype, x.shape());
  evaluate(*node);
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
