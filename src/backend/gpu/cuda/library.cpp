#include "backend/gpu/cuda/library.h"

#include <dlfcn.h>

#include "backend/backend.h"
#include "core/fail.h"

namespace fusible::detail::cuda {
namespace {

namespace fs = std::filesystem;

void* open(const fs::path& file, int flags = 0) { return dlopen(file.c_str(), RTLD_NOW | RTLD_LOCAL | flags); }

std::string file_name(const Component& component, int major) {
  return fmt::format("lib{}.so.{}", component.name, major - component.lag);
}

// CUDA 12's wheels have a folder each, and later ones have one for all.
fs::path in_wheel(const fs::path& packages, const Component& component, int major) {
  const std::string folder = major == 12 ? std::string(component.wheel) : fmt::format("cu{}", major);
  return packages / "nvidia" / folder / "lib" / file_name(component, major);
}

// A copy that the process has loaded is shared, since two of one name would each get the other's dependencies.
// Those are opened first, or else a toolkit on the library path would supply them.
void* open_from_wheel(const fs::path& packages, const Component& component, int major) {
  const fs::path file = in_wheel(packages, component, major);
  if (std::error_code ignored; !fs::exists(file, ignored)) return nullptr;
  for (const fs::path& name : {file, file.filename()}) {
    if (void* loaded = open(name, RTLD_NOLOAD)) return loaded;
  }
  for (const Component& need : component.needs) open_from_wheel(packages, need, major);
  return open(file);
}

// The empty path is the system's own search.
std::vector<fs::path> system_folders() {
  std::vector<fs::path> folders(1);
  for (const char* variable : {"CUDA_HOME", "CUDA_PATH"}) {
    if (const char* home = std::getenv(variable)) folders.push_back(fs::path(home) / "lib64");
  }
  folders.emplace_back("/usr/local/cuda/lib64");
  return folders;
}

}  // namespace

Library Library::driver() {
  const char* name = "libcuda.so.1";
  void* handle = open(name);
  if (handle == nullptr) fail<DeviceError>("NVIDIA's driver is not installed ({})", dlerror());
  return {handle, name, 0};
}

std::optional<Library> Library::find(const Component& component, std::span<const int> majors,
                                     const std::function<bool(const Library&)>& suits) {
  std::optional<Library> found;
  const auto accepts = [&](void* handle, int major) {
    if (handle != nullptr) found = Library(handle, file_name(component, major), major);
    return handle != nullptr && suits(*found);
  };
  for (const int major : majors) {
    for (const fs::path& packages : package_folders()) {
      if (accepts(open_from_wheel(packages, component, major), major)) return found;
    }
  }
  for (const int major : majors) {
    for (const fs::path& folder : system_folders()) {
      if (accepts(open(folder / file_name(component, major)), major)) return found;
    }
  }
  return std::nullopt;
}

Library Library::toolkit(const Component& component, std::span<const int> majors) {
  if (std::optional<Library> found = find(component, majors, [](const Library&) { return true; }))
    return *std::move(found);
  fail<DeviceError>("{} was not found; {}", file_name(component, majors[0]), how_to_install(majors[0]));
}

Library::Symbol Library::operator[](const char* name) const {
  const Symbol symbol = if_present(name);
  if (symbol.address == nullptr) fail<DeviceError>("{} is too old: it has no {}", name_, name);
  return symbol;
}

Library::Symbol Library::if_present(const char* name) const { return {dlsym(handle_, name)}; }

void Library::open_neighbours(const char* symbol, std::string_view prefix) const {
  Dl_info info{};
  if (dladdr((*this)[symbol].address, &info) == 0) return;
  std::error_code ignored;
  for (const auto& entry : fs::directory_iterator(fs::path(info.dli_fname).parent_path(), ignored)) {
    if (entry.path().filename().native().starts_with(prefix)) open(entry.path());
  }
}

std::string how_to_install(int major) {
  return fmt::format("install fusible[{}] or the CUDA {} toolkit", major == 12 ? "cuda12" : "cuda", major);
}

}  // namespace fusible::detail::cuda
