#include "backend/cuda/driver.h"

#include <fmt/format.h>
#include <pthread.h>

#include <algorithm>
#include <map>

#include "backend/cuda/gpu.h"
#include "core/fail.h"
#include "core/lock.h"

namespace fusible::detail::cuda {
namespace {

constexpr int oldest_driver = 12;

constinit const Driver* opened = nullptr;
constinit bool forked = false;

std::string explain(const Driver& api, Status status) {
  const char* name = nullptr;
  const char* text = nullptr;
  if (api.error_name(status, &name) != 0 || api.error_text(status, &text) != 0)
    return fmt::format("error {}", status);
  return fmt::format("{} ({})", text, name);
}

const Driver* open_driver() {
  auto api = std::make_unique<const Driver>(Driver{Library::driver()});
  if (const Status status = api->init(0); status != 0)
    fail<DeviceError>("NVIDIA's driver did not start: {}", explain(*api, status));
  pthread_atfork(nullptr, nullptr, [] { forked = true; });
  return api.release();
}

// A CUBIN runs on later minor versions of its architecture, so an older NVRTC can still serve a newer card.
int architecture_for(int major, int minor) {
  int count = 0;
  nvrtc().architecture_count(&count);
  std::vector<int> known(count);
  nvrtc().architectures(known.data());
  std::erase_if(known, [&](int number) { return number / 10 != major || number % 10 > minor; });
  if (known.empty()) fail<DeviceError>("this NVRTC cannot compile for compute capability {}.{}", major, minor);
  return std::ranges::max(known);
}

Card describe_card(int gpu) {
  int handle = 0;
  check(driver().device(&handle, gpu), "finding a GPU");
  const auto attribute = [&](int which) {
    int value = 0;
    check(driver().device_attribute(&value, which, handle), "asking about a GPU");
    return value;
  };
  std::array<char, 256> name{};
  check(driver().device_name(name.data(), name.size() - 1, handle), "asking about a GPU");
  return {handle, architecture_for(attribute(capability_major), attribute(capability_minor)),
          attribute(multiprocessor_count), attribute(has_memory_pools) != 0, name.data()};
}

Card& card_numbered(int gpu) {
  static auto* cards = new std::map<int, Card>;  // never destroyed: it is used during exit
  const auto known = cards->find(gpu);
  return known != cards->end() ? known->second : cards->emplace(gpu, describe_card(gpu)).first->second;
}

int counted() {
  int count = 0;
  check(driver().device_count(&count), "counting the GPUs");
  return count;
}

}  // namespace

const Driver& driver() {
  if (forked) {
    fail<DeviceError>(
        "CUDA cannot be used in a forked child of a process that has used it; start the child with 'spawn'");
  }
  if (opened == nullptr) opened = open_driver();
  return *opened;
}

int driver_major() {
  int version = 0;
  check(driver().version(&version), "asking for the driver's version");
  if (version / 1000 < oldest_driver)
    fail<DeviceError>("the driver is for CUDA {}, and {} or later is needed", version / 1000, oldest_driver);
  return version / 1000;
}

const Nvrtc& nvrtc() {
  static const Nvrtc* const api = [] {
    const Library library = Library::toolkit("nvrtc", "cuda_nvrtc", driver_major());
    library.open_neighbours("nvrtcVersion", "libnvrtc-builtins.so.");
    return new Nvrtc{library};
  }();
  return *api;
}

bool is_forked() { return forked; }

void check(Status status, std::string_view action) {
  if (status == out_of_memory) fail<MemoryError>("the GPU ran out of memory while {}", action);
  if (status != 0) fail<DeviceError>("CUDA failed while {}: {}", action, explain(driver(), status));
}

const Card& card(Device device) { return card_numbered(device.gpu().value()); }

int gpu_count() {
  try {
    return counted();
  } catch (const DeviceError&) {
    return 0;
  }
}

std::string what_is_missing(int gpu) {
  try {
    if (const int count = counted(); gpu >= count)
      return fmt::format("the driver has {} GPU{}", count, count == 1 ? "" : "s");
    card_numbered(gpu);
  } catch (const DeviceError& error) {
    return error.what();
  }
  is_in_use() = true;
  return "";
}

std::string description() {
  const EngineLock lock;
  if (gpu_count() == 0) return fmt::format("none; {}", what_is_missing(0));
  std::vector<std::string> lines;
  for (int gpu = 0; gpu < gpu_count(); ++gpu) {
    const std::string missing = what_is_missing(gpu);
    lines.push_back(missing.empty() ? fmt::format("cuda:{} is {} (sm_{})", gpu, card_numbered(gpu).name,
                                                  card_numbered(gpu).architecture)
                                    : fmt::format("cuda:{} cannot be used, as {}", gpu, missing));
  }
  return fmt::format("{}", fmt::join(lines, "; "));
}

// The primary context is the one that CUDA's runtime uses, so memory can pass to and from other libraries.
Current::Current(Device device) {
  const Driver& api = driver();
  Card& gpu = card_numbered(device.gpu().value());
  if (gpu.context == nullptr) check(api.retain_context(&gpu.context, gpu.handle), "opening a GPU");
  Opaque current = nullptr;
  check(api.get_context(&current), "choosing a GPU");
  if (current == gpu.context) return;
  check(api.set_context(gpu.context), "choosing a GPU");
  before_ = current;
}

Current::~Current() {
  if (before_ != nullptr) opened->set_context(before_);
}

}  // namespace fusible::detail::cuda
