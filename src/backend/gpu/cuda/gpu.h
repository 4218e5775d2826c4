#pragma once

#include <string>

#include "backend/backend.h"

// The GPUs, their memory and their streams. The caller holds the engine lock. A failure of the driver is a
// DeviceError.
namespace fusible::detail::cuda {

/// How many GPUs the driver has, if there is a driver.
int gpu_count();

/// Why this GPU cannot be used, or nothing if it can.
std::string what_is_missing(int gpu);

/// The GPU that some memory is on, if the driver can tell. Throws ValueError if the memory is not CUDA's.
std::optional<int> gpu_holding(const void* address);

/// The GPUs, or why there are none, for `system_info`.
std::string description();

/// Makes a GPU's context this thread's, and afterwards puts back what was there, even if that was none. CUDA's
/// runtime takes the current context for the device that its user chose.
class Current : Immovable {
 public:
  explicit Current(Device device);
  ~Current();

 private:
  std::optional<void*> before_;  // nothing if it was current already
};

/// For destructors. A forked child, a failed GPU or a driver that has shut down has nothing left to release.
template <class Work>
void quietly(Device device, Work work) noexcept {
  try {
    const Current current(device);
    work();
  } catch (const std::exception&) {
    return;
  }
}

/// A GPU's memory pool.
DeviceMemory* memory(Device device);

/// The memory that the pools hold and no array uses.
std::int64_t cached_bytes();

/// Copies from the host, to the host and within a GPU. Each is done with host memory when it returns.
void upload(Device device, std::byte* to, const std::byte* from, std::int64_t bytes);
void download(Device device, std::byte* to, const std::byte* from, std::int64_t bytes);
void copy(Device device, std::byte* to, const std::byte* from, std::int64_t bytes);

/// Makes later work on another library's stream wait for the work that is queued. The host does not wait.
void order_before(Device device, void* stream);

/// Makes later work wait for what is queued on another library's stream. The host does not wait.
void order_after(Device device, void* stream);

/// Waits for each GPU that has been used.
void synchronize();

}  // namespace fusible::detail::cuda
