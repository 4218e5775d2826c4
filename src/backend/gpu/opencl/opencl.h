#pragma once

#include "backend/gpu/gpu.h"
#include "backend/gpu/opencl/api.h"

// The devices of every OpenCL platform. The caller holds the engine lock.
namespace fusible::detail::opencl {

class OpenCl final : public gpu::Gpu {
 public:
  // These are in devices.cpp.
  std::string_view name() const override { return "opencl"; }
  int count() override;
  std::string what_is_missing(int number) override;
  Abilities abilities(int number) override;
  std::vector<int> dlpack_types() const override { return {4}; }
  gpu::Target target(Device device) override;

  // These are in memory.cpp.
  DeviceMemory* memory(Device device) override;
  std::int64_t cached_bytes() override;
  std::pair<void*, std::int64_t> handle_of(Device device, void* address) override;
  void* address_of(Device device, void* handle) override;
  void copy(Device to_device, std::byte* to, Device from_device, const std::byte* from,
            std::int64_t bytes) override;

  // This is in queue.cpp.
  void wait() override;

  // These are in programs.cpp.
  gpu::Compiler compiler(Device device) override;
  std::unique_ptr<gpu::Function> load(const std::string& binary, Device device) override;
};

struct Card {
  cl_platform_id platform;
  cl_device_id id;
  std::string model;    ///< with its platform's name
  std::string driver;   ///< the versions of both
  std::string problem;  ///< why it cannot be used, or nothing
  gpu::Target target;
  bool has_subnormals;  ///< in float32
  std::int64_t memory_bytes;
  std::int64_t largest_block;
};

const Card& card(Device device);

}  // namespace fusible::detail::opencl
