#pragma once

#include "ops/apply.h"
#include "runtime/cell.h"

// What an op needs to compute at once in host memory. The caller holds the engine lock, except where it says not.
namespace fusible::detail {

/// Runs `compute` on a call whose operands are in host memory, and gives its results on the operands' device.
/// It needs no lock.
Arrays through_host(const Call& call, const std::function<Arrays(const Call&)>& compute);

/// The values of `x`, computed and in C order. It may be `x` itself, so it must not be written.
Array contiguous(const Array& x);

/// The values of `x` as `dtype`, computed and in C order, in new memory that may be written.
Array writable_copy(const Array& x, DType dtype);

/// A new C-ordered array in host memory, whose elements the caller must write.
Array uninitialized(const Spec& spec);

/// Element (0, 0, ...) of an array that one of those gave.
template <class T = std::byte>
T* elements(const Array& x) {
  return reinterpret_cast<T*>(Handle::data(x));
}

/// Call it once the arrays are at hand, before the work. It counts a launch, readies the thread pool with this much
/// scratch for each worker, and lets other Python threads run if the work takes many cycles.
void begin_host_work(double cycles, std::int64_t scratch_bytes = 0);

}  // namespace fusible::detail
