#pragma once

#include <cstddef>
#include <cstdint>

#include "fusible/device.h"
#include "fusible/dtype.h"

// cuFFT. The caller holds the engine lock.
namespace fusible::detail::cuda {

/// Transforms of dense rows, with no scaling. The complex side of a real transform has length / 2 + 1 terms.
struct RowTransforms {
  std::byte* from;  ///< may be overwritten
  DType from_dtype;
  std::byte* to;
  DType to_dtype;
  std::int64_t count;
  std::int64_t length;
  bool inverse;
};

/// Queues them.
void run(const RowTransforms& job, Device device);

}  // namespace fusible::detail::cuda
