#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "fusible/error.h"

namespace fusible {

namespace detail {
class Backend;
}

/// Where an array lives and is computed: the CPU, or a GPU through CUDA or OpenCL.
///
/// `to_device` fixes an array to a device, and so does any op with a fixed operand. Operands that are fixed to
/// two devices are a ValueError. Any other array floats: it follows the fixed operands that it meets, and alone it
/// is on the default device.
class Device {
 public:
  /// The CPU.
  Device() = default;

  /// "cpu", "cuda", "opencl", or one with a number, such as "cuda:1". Throws ValueError, saying what is missing, if
  /// there is no such device.
  explicit Device(std::string_view name);

  /// "cpu", or "cuda:" or "opencl:" and a number.
  std::string name() const;

  /// Its back end's number for the GPU, or nothing for the CPU.
  std::optional<int> gpu() const { return backend_ > 0 ? std::optional<int>(number_) : std::nullopt; }

  friend bool operator==(const Device&, const Device&) = default;

 private:
  friend class detail::Backend;

  std::uint8_t backend_ = 0;
  std::uint8_t number_ = 0;
};

/// The CPU, then each GPU that can be used.
std::vector<Device> devices();

/// What `fusible devices` prints about one device, or about a back end that has none.
struct DeviceInfo {
  std::string name;
  std::string problem;  ///< why it cannot be used, or nothing if it can
  std::string model;
  std::vector<std::string> lacks;
};

/// In the order of `devices`, with those that cannot be used too.
std::vector<DeviceInfo> device_info();

/// The device of an array that is fixed to none. The default is FUSIBLE_DEVICE, or else the CPU.
Device get_default_device();
void set_default_device(const Device& device);

/// A GPU, its driver or one of its libraries failed or is missing.
struct DeviceError : Error {
  using Error::Error;
};

}  // namespace fusible
