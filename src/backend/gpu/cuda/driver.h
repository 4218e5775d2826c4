#pragma once

#include <map>

#include "backend/backend.h"
#include "backend/gpu/cuda/api.h"

// The driver, NVRTC and the facts about each GPU, for the rest of the back end.
namespace fusible::detail::cuda {

/// Throws DeviceError if it is missing, or in the child of a process that had opened it.
const Driver& driver();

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
  Nvrtc nvrtc;               ///< one that knows its architecture
  std::vector<int> majors;   ///< the versions of CUDA whose libraries may run on it, that NVRTC's first
  Opaque context = nullptr;  ///< retained when it is first needed
};

const Card& card(Device device);

/// The functions of one of the toolkit's libraries, in a version for this GPU. Throws DeviceError if there is none.
template <class Api>
const Api& api_for(Device device) {
  static auto* all = new std::map<int, Api>;  // never destroyed: it is used during exit
  const int gpu = Backend::number(device);
  if (!all->contains(gpu)) all->emplace(gpu, Api{Library::toolkit(Api::component(), card(device).majors)});
  return all->at(gpu);
}

}  // namespace fusible::detail::cuda
