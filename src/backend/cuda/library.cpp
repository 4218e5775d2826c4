#include "backend/cuda/library.h"

#include <dlfcn.h>

#include <algorithm>
#include <cstdlib>

#include "core/fail.h"
#include "fusible/device.h"

namespace fusible::detail::cuda {
namespace {

constexpr int oldest_major = 12;
constexpr int newest_major = 13;

void* open(const std::filesystem::path& file) { return dlopen(file.c_str(), RTLD_NOW | RTLD_LOCAL); }

// The empty path is the system's own search. It comes first, so a library that is already loaded is shared.
std::vector<std::filesystem::path> places(std::string_view folder, int major) {
  std::vector<std::filesystem::path> folders(1);
  for (const std::filesystem::path& packages : package_folders())
    folders.push_back(packages / "nvidia" / (major == 12 ? std::string(folder) : fmt::format("cu{}", major)) /
                      "lib");
  for (const char* variable : {"CUDA_HOME", "CUDA_PATH"}) {
    if (const char* home = std::getenv(variable)) folders.push_back(std::filesystem::path(home) / "lib64");
  }
  folders.emplace_back("/usr/local/cuda/lib64");
  return folders;
}

}  // namespace

Library Library::driver() {
  const char* name = "libcuda.so.1";
  void* handle = open(name);
  if (handle == nullptr) fail<DeviceError>("NVIDIA's driver is not installed ({})", dlerror());
  return {handle, name};
}

Library Library::toolkit(std::string_view name, std::string_view folder, int cuda_major, int lag) {
  const int newest = std::min(cuda_major, newest_major);
  for (int major = newest; major >= oldest_major; --major) {
    std::string file = fmt::format("lib{}.so.{}", name, major - lag);
    for (const std::filesystem::path& place : places(folder, major)) {
      if (void* handle = open(place / file)) return {handle, std::move(file)};
    }
  }
  fail<DeviceError>("lib{}.so.{} was not found; install fusible[{}] or the CUDA {} toolkit", name, newest - lag,
                    newest == 12 ? "cuda12" : "cuda", newest);
}

Library::Symbol Library::operator[](const char* name) const {
  void* address = dlsym(handle_, name);
  if (address == nullptr) fail<DeviceError>("{} is too old: it has no {}", name_, name);
  return {address};
}

void Library::open_neighbours(const char* symbol, std::string_view prefix) const {
  Dl_info info{};
  if (dladdr((*this)[symbol].address, &info) == 0) return;
  std::error_code ignored;
  for (const auto& entry :
       std::filesystem::directory_iterator(std::filesystem::path(info.dli_fname).parent_path(), ignored)) {
    if (entry.path().filename().native().starts_with(prefix)) open(entry.path());
  }
}

std::vector<std::filesystem::path>& package_folders() {
  static auto* folders = new std::vector<std::filesystem::path>;  // never destroyed: it is used during exit
  return *folders;
}

}  // namespace fusible::detail::cuda
