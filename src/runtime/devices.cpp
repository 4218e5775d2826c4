#include "runtime/devices.h"

#include "core/claim.h"
#include "core/fail.h"
#include "runtime/settings.h"

namespace fusible::detail {
namespace {

constinit thread_local int host_scopes = 0;

}  // namespace

Device default_device() { return Backend::has_other_devices && host_scopes == 0 ? settings().device : Device(); }

HostScope::HostScope() { host_scopes += 1; }
HostScope::~HostScope() { host_scopes -= 1; }

Buffer copied(const Buffer& source, std::int64_t first, std::int64_t bytes, Device device) {
  const Device from = source.device();
  // Going through the host needs no access between two other devices.
  if (!is_host(from) && !is_host(device) && from != device)
    return copied(copied(source, first, bytes, Device()), 0, bytes, device);
  Buffer copy = Buffer::allocate(bytes, memory_of(device));
  if (bytes > 0)
    Backend::of(is_host(device) ? from : device).copy(device, copy.data(), from, source.data() + first, bytes);
  return copy;
}

void move_buffer(Node& node, Device device) {
  Claim::keep(std::make_shared<Buffer>(std::exchange(node.buffer, copied(node.buffer, 0, node.bytes(), device))));
}

void fail_mixed_devices(std::string_view function, Device a, Device b) {
  fail<ValueError>("{}: operands are on {} and {}; move one with to_device", function, a.name(), b.name());
}

}  // namespace fusible::detail
