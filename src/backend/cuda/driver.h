#pragma once

#include <string>

#include "backend/cuda/api.h"
#include "fusible/device.h"

// The driver, NVRTC and the facts about each GPU, for the rest of the back end.
namespace fusible::detail::cuda {

/// These throw DeviceError if a library is missing, or in the child of a process that had opened the driver.
const Driver& driver();
const Nvrtc& nvrtc();

/// The newest major version of CUDA that the driver runs.
int driver_major();

/// Whether the driver was opened before a `fork` that made this process. It must then not be called.
bool is_forked();

/// Throws MemoryError or DeviceError unless the driver's call succeeded.
void check(Status status, std::string_view action);

struct Card {
  int handle;        ///< CUdevice
  int architecture;  ///< the number in "sm_90" for which its kernels are compiled
  int multiprocessors;
  bool has_pools;
  std::string name;
  Opaque context = nullptr;  ///< retained when it is first needed
};

const Card& card(Device device);

}  // namespace fusible::detail::cuda
