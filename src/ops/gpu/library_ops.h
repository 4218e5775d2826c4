#pragma once

#include "ops/definition.h"

// The ops that compute at once, where their operands are on a GPU.
namespace fusible::detail {

/// The results of a call, or nothing if it is on the CPU or must go through the host. It needs no lock.
std::optional<Arrays> try_on_gpu(const Call& call, const Specs& results);

/// A call whose operands have elements, and are fixed to `device`. The engine lock is held.
struct GpuCall {
  const Call& call;
  const Specs& results;
  Device device;

  /// The values of `x` as `dtype`, computed and in C order, in new memory that may be written.
  Array copy_of(const Array& x, DType dtype) const;

  /// A new C-ordered array, whose elements the caller must write.
  Array room(const Spec& spec) const;
};

/// Each gives arrays that may still need a cast to the results' dtypes.
std::optional<Arrays> linalg_on_gpu(const GpuCall& gpu);
Array fourier_on_gpu(const GpuCall& gpu);
Array running_sum_on_gpu(const GpuCall& gpu);

}  // namespace fusible::detail
