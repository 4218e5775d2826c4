#pragma once

#include "backend/backend.h"
#include "graph/node.h"

// Which device a node is computed on. The caller holds the engine lock.
//
// A node with a home is computed there. One with none floats: it is computed with whatever reads it, or alone on
// the default device. Where a buffer lies is another matter, since a plan moves its inputs to its own device.
namespace fusible::detail {

/// The device of a floating node.
Device default_device();

/// While one lives, this thread's default device is the CPU. It needs no lock.
class HostScope : Immovable {
 public:
  HostScope();
  ~HostScope();
};

inline Device device_of(const Node& node) {
  if (node.is_shared()) return node.buffer.device();
  return node.home ? *node.home : default_device();
}

/// Whether the host computes it, and so can read it afterwards.
inline bool is_on_host(const Node& node) { return !Backend::has_other_devices || is_host(device_of(node)); }

inline DeviceMemory* memory_of(Device device) {
  return is_host(device) ? nullptr : Backend::of(device).memory(device);
}

/// Some bytes of a buffer, in a new one.
Buffer copied(const Buffer& source, std::int64_t first, std::int64_t bytes, Device device);

/// Gives a data node a copy of its buffer on another device.
void move_buffer(Node& node, Device device);

[[noreturn]] void fail_mixed_devices(std::string_view function, Device a, Device b);

}  // namespace fusible::detail
