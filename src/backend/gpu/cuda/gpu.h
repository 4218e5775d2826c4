#pragma once

#include "backend/gpu/gpu.h"

// The GPUs, their memory and their streams. The caller holds the engine lock. A failure of the driver is a
// DeviceError.
namespace fusible::detail::cuda {

class Cuda final : public gpu::Gpu {
 public:
  // These are in driver.cpp.
  std::string_view name() const override { return "cuda"; }
  int count() override;
  std::string what_is_missing(int gpu) override;
  Abilities abilities(int gpu) override;
  std::vector<int> dlpack_types() const override { return {2, 13}; }  // the second is managed memory
  std::optional<int> holder_of(const void* address) override;

  // These are in memory.cpp.
  DeviceMemory* memory(Device device) override;
  std::int64_t cached_bytes() override;
  void copy(Device to_device, std::byte* to, Device from_device, const std::byte* from,
            std::int64_t bytes) override;
  void wait() override;
  void order_before(Device device, void* stream) override;
  void order_after(Device device, void* stream) override;

  // These are in compiler.cpp.
  gpu::Target target(Device device) override;
  gpu::Compiler compiler(Device device) override;
  std::unique_ptr<gpu::Function> load(const std::string& binary, Device device) override;

  std::unique_ptr<Launch> library_call(const Work& work, Device device) override;
};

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

}  // namespace fusible::detail::cuda
