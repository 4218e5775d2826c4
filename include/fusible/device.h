#pragma once

#include <string>
#include <string_view>

namespace fusible {

/// Where an array lives and is computed. The CPU is the only device.
class Device {
 public:
  /// The CPU.
  Device() = default;

  /// The device with this name. Throws ValueError if there is none.
  explicit Device(std::string_view name);

  /// The name that the constructor takes.
  const std::string& name() const { return name_; }

  friend bool operator==(const Device&, const Device&) = default;

 private:
  std::string name_ = "cpu";
};

}  // namespace fusible
