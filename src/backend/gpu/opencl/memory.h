#pragma once

#include "backend/gpu/opencl/api.h"

// OpenCL's buffers have no addresses, and the rest of Fusible adds offsets to addresses. So each buffer is given a
// range of numbers that no memory of the host's can have.
namespace fusible::detail::opencl {

struct Spot {
  cl_mem memory;
  std::int64_t offset;
  std::int64_t bytes;  ///< of the whole buffer
};

/// Throws ValueError unless the address is in or near a buffer.
Spot spot_at(std::uint64_t address);

}  // namespace fusible::detail::opencl
