#include "runtime/devices.h"

#include <charconv>
#include <cstring>

#include "backend/cuda/gpu.h"
#include "backend/cuda/library.h"
#include "core/fail.h"
#include "core/lock.h"
#include "fusible/runtime.h"
#include "runtime/settings.h"

namespace fusible {

using namespace detail;

namespace {

constinit thread_local int host_scopes = 0;

std::optional<std::uint8_t> gpu_number(std::string_view name) {
  constexpr std::string_view prefix = "cuda:";
  if (name == "cuda") return 0;
  if (!name.starts_with(prefix)) return std::nullopt;
  std::uint8_t number = 0;
  const auto [end, error] = std::from_chars(name.data() + prefix.size(), name.data() + name.size(), number);
  return error == std::errc() && end == name.data() + name.size() ? std::optional(number) : std::nullopt;
}

}  // namespace

Device::Device(std::string_view name) {
  if (name == "cpu") return;
  const std::optional<std::uint8_t> number = gpu_number(name);
  if (!number) fail<ValueError>("unknown device '{}'; use 'cpu', 'cuda' or a numbered GPU such as 'cuda:1'", name);
  const EngineLock lock;
  if (const std::string missing = cuda::what_is_missing(*number); !missing.empty())
    fail<ValueError>("device '{}' is not available: {}", name, missing);
  gpu_ = *number;
}

std::string Device::name() const { return gpu_ < 0 ? "cpu" : fmt::format("cuda:{}", gpu_); }

std::vector<Device> devices() {
  const EngineLock lock;
  std::vector<Device> found(1);
  for (int gpu = 0; gpu < cuda::gpu_count(); ++gpu) {
    if (cuda::what_is_missing(gpu).empty()) found.emplace_back(fmt::format("cuda:{}", gpu));
  }
  return found;
}

void set_package_folders(std::vector<std::filesystem::path> folders) {
  const EngineLock lock;
  cuda::package_folders() = std::move(folders);
}

Device detail::default_device() { return cuda::is_in_use() && host_scopes == 0 ? settings().device : Device(); }

HostScope::HostScope() { host_scopes += 1; }

HostScope::~HostScope() { host_scopes -= 1; }

Buffer detail::copied(const Buffer& source, std::int64_t first, std::int64_t bytes, DeviceMemory* memory) {
  // Going through the host needs no access between the two GPUs.
  if (source.memory() != nullptr && memory != nullptr && source.memory() != memory)
    return copied(copied(source, first, bytes, nullptr), 0, bytes, memory);
  Buffer copy = Buffer::allocate(bytes, memory);
  if (bytes == 0) return copy;
  const std::byte* from = source.data() + first;
  if (source.memory() == nullptr && memory == nullptr) {
    std::memcpy(copy.data(), from, bytes);
  } else if (source.memory() == nullptr) {
    cuda::upload(copy.device(), copy.data(), from, bytes);
  } else if (memory == nullptr) {
    cuda::download(source.device(), copy.data(), from, bytes);
  } else {
    cuda::copy(copy.device(), copy.data(), from, bytes);
  }
  return copy;
}

void detail::fail_mixed_devices(std::string_view function, Device a, Device b) {
  fail<ValueError>("{}: operands are on {} and {}; move one with to_device", function, a.name(), b.name());
}

}  // namespace fusible
