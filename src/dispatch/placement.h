#pragma once

#include "dispatch/apply.h"
#include "runtime/cell.h"
#include "runtime/devices.h"

// Which device an op's results are on, and arrays on their way between devices.
namespace fusible::detail {

/// `x`, fixed to the device of the first model that is fixed to one, if `x` floats and is not traced. It takes the
/// engine lock, which the callers of the other functions here must hold.
Array placed_like(Array x, std::span<const Array> models);

/// The device that the operands are fixed to, if any is. Throws ValueError if there are two.
inline std::optional<Device> common_home(const Call& call) {
  const Device* home = nullptr;
  for (const Operand& operand : call.operands) {
    const Node* node = operand.array() != nullptr ? Handle::cell(*operand.array()).node.get() : nullptr;
    if (node == nullptr || !node->home) continue;
    if (home != nullptr && *home != *node->home) fail_mixed_devices(call.op.name(), *home, *node->home);
    home = &*node->home;
  }
  return home != nullptr ? std::optional(*home) : std::nullopt;
}

/// Throws TypeError, with the remedy, if the dtype needs float64 and the device has none.
void check_dtype_on(std::string_view function, DType dtype, Device device);

/// The widest real float that work on `x` may use.
DType widest_float(const Array& x);

/// An array with the values and strides of `x`, and this home. Other arrays keep theirs.
Array with_home(Array x, std::optional<Device> home);

/// `x`, fixed to `home` if it floats.
inline Array fixed(Array x, std::optional<Device> home) {
  if (!home || Handle::node(x).home) return x;
  return with_home(std::move(x), home);
}

/// A copy of `x` that is fixed to `device`. It keeps the strides, or if they leave gaps, their order.
Array transferred(const Array& x, Device device);

/// `x` if it is on the CPU, and otherwise a copy there. After `evaluate`, the host can read its elements.
inline Array on_host(const Array& x) { return is_on_host(Handle::node(x)) ? x : transferred(x, Device()); }

/// While one lives, this thread runs a program. If it or one around it has arrays on a GPU, constants follow them.
class ProgramOnGpu : Immovable {
 public:
  explicit ProgramOnGpu(const Arrays& inputs, bool has_constant_there = false);
  ~ProgramOnGpu();

 private:
  bool before_;
};

/// Whether a program's constant is fixed to the CPU, and must follow the program to another device.
bool should_float(const Array& x);

}  // namespace fusible::detail
