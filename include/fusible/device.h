#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "fusible/error.h"

namespace fusible {

/// Where an array lives and is computed: the CPU, or an NVIDIA GPU.
///
/// `to_device` fixes an array to a device, and so does any op with a fixed operand. Operands that are fixed to
/// two devices are a ValueError. Any other array floats: it follows the fixed operands that it meets, and alone it
/// is on the default device.
class Device {
 public:
  /// The CPU.
  Device() = default;

  /// "cpu", "cuda" or "cuda:1". Throws ValueError, saying what is missing, if there is no such device.
  explicit Device(std::string_view name);

  /// "cpu", or "cuda:" and a number.
  std::string name() const;

  /// CUDA's number for the GPU, or nothing for the CPU.
  std::optional<int> gpu() const { return gpu_ >= 0 ? std::optional<int>(gpu_) : std::nullopt; }

  friend bool operator==(const Device&, const Device&) = default;

 private:
  std::int16_t gpu_ = -1;
};

/// The CPU, then each GPU that can be used.
std::vector<Device> devices();

/// The device of an array that is fixed to none. The default is FUSIBLE_DEVICE, or else the CPU.
Device get_default_device();
void set_default_device(const Device& device);

/// A GPU, its driver or one of NVIDIA's libraries failed or is missing.
struct DeviceError : Error {
  using Error::Error;
};

}  // namespace fusible
