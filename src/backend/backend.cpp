// The list of back ends, and the names of their devices.
#include "backend/backend.h"

#include <charconv>

#include "core/fail.h"
#include "core/lock.h"
#include "fusible/runtime.h"

namespace fusible {

using namespace detail;

std::span<Backend* const> Backend::all() {
  static const std::array list{&cpu_backend(), &cuda_backend(), &opencl_backend()};
  return list;
}

Device Backend::device(int number) {
  Device found;
  found.backend_ = static_cast<std::uint8_t>(std::ranges::find(all(), this) - all().begin());
  if (found.backend_ == 0) return found;
  const EngineLock lock;
  if (const std::string missing = what_is_missing(number); !missing.empty())
    fail<ValueError>("device '{}:{}' is not available: {}", name(), number, missing);
  found.number_ = static_cast<std::uint8_t>(number);
  has_other_devices = true;
  has_narrow_devices |= !has_float64(found);
  return found;
}

Device::Device(std::string_view name) {
  if (name == cpu_backend().name()) return;
  const std::size_t colon = name.find(':');
  const std::string_view digits = colon != std::string_view::npos ? name.substr(colon + 1) : "0";
  std::uint8_t number = 0;
  const auto [end, error] = std::from_chars(digits.data(), digits.data() + digits.size(), number);
  const std::span others = Backend::all().subspan(1);
  const auto found = std::ranges::find(others, name.substr(0, colon), &Backend::name);
  if (found == others.end() || error != std::errc() || end != digits.data() + digits.size())
    fail<ValueError>("unknown device '{}'; use 'cpu', 'cuda', 'opencl' or a numbered GPU such as 'cuda:1'", name);
  const EngineLock lock;
  if (const std::string missing = (*found)->what_is_missing(number); !missing.empty())
    fail<ValueError>("device '{}' is not available: {}", name, missing);
  *this = (*found)->device(number);
}

std::string Device::name() const {
  const std::string_view kind = Backend::of(*this).name();
  return is_host(*this) ? std::string(kind) : fmt::format("{}:{}", kind, number_);
}

std::vector<DeviceInfo> device_info() {
  const EngineLock lock;
  std::vector<DeviceInfo> found;
  for (Backend* backend : Backend::all()) {
    for (int number = 0; number < std::max(backend->count(), 1); ++number) {
      DeviceInfo& info = found.emplace_back();
      info.name = backend->name();
      if (backend != &cpu_backend() && backend->count() > 0) info.name += fmt::format(":{}", number);
      info.problem = backend->what_is_missing(number);
      if (!info.problem.empty()) continue;
      Abilities abilities = backend->abilities(number);
      info.model = std::move(abilities.model);
      info.lacks = std::move(abilities.lacks);
    }
  }
  return found;
}

std::vector<Device> devices() {
  std::vector<Device> found;
  for (const DeviceInfo& info : device_info()) {
    if (info.problem.empty()) found.emplace_back(info.name);
  }
  return found;
}

std::vector<std::filesystem::path>& detail::package_folders() {
  static auto* folders = new std::vector<std::filesystem::path>;  // never destroyed: it is used during exit
  return *folders;
}

void set_package_folders(std::vector<std::filesystem::path> folders) {
  const EngineLock lock;
  package_folders() = std::move(folders);
}

}  // namespace fusible
