#pragma once

#include "backend/backend.h"
#include "dispatch/apply.h"
#include "runtime/evaluate.h"

// What an op needs to compute at once: it lays its operands out, and gives `call_library` a step. The caller holds
// the engine lock.
namespace fusible::detail {

/// `on_device` or else `compute`, in a form that a profile and a dry run can see.
Arrays compute_at_once(const Call& call, const Specs& results);

/// Runs `compute` on a call whose operands are in host memory, and gives its results on the operands' device.
Arrays through_host(const Call& call, const std::function<Arrays(const Call&)>& compute);

/// `x` in a cell of its own, so that another thread's write goes to a copy.
inline Array pinned(const Array& x) { return Handle::make(NodeRef(&Handle::node(x)), Handle::layout(x), false); }

/// The values of `x`, computed and in C order. They may be in its own memory, so they must not be written.
Array contiguous(const Array& x, Device device = {});

/// The values of `x` as `dtype`, computed and in C order, in new memory that may be written.
Array writable_copy(const Array& x, DType dtype, Device device = {});

/// A new C-ordered array, whose elements the caller must write.
Array uninitialized(const Spec& spec, Device device = {});

/// Runs a loop on arrays that those gave. It takes about so many cycles on one thread.
void run_on_host(std::initializer_list<Array> arrays, double cycles, const auto& loop) {
  call_library(HostLoop{cycles, std::cref(loop)}, arrays);
}

/// A call whose operands have elements, and are fixed to a device that is not the host.
struct DeviceCall : Call {
  const Specs& results;
  Device device;
};

}  // namespace fusible::detail
