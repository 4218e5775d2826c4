#include "backend/gpu/cuda/driver.h"

#include <fmt/format.h>
#include <pthread.h>

#include "backend/gpu/cuda/gpu.h"
#include "core/fail.h"

namespace fusible::detail::cuda {
namespace {

constexpr int oldest_card_of_13 = 75;  // CUDA 13 has no code for Maxwell, Pascal or Volta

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

// The major versions of CUDA that both the driver and a card can run, the newest first.
std::vector<int> majors_for(int capability) {
  int version = 0;
  check(driver().version(&version), "asking for the driver's version");
  if (version / 1000 < 12)
    fail<DeviceError>("the driver is for CUDA {}, and 12 or later is needed", version / 1000);
  return version / 1000 > 12 && capability >= oldest_card_of_13 ? std::vector{13, 12} : std::vector{12};
}

// A CUBIN runs on later minor versions of its architecture, so an older NVRTC can still serve a newer card.
int architecture_for(const Nvrtc& nvrtc, int capability) {
  int count = 0;
  nvrtc.architecture_count(&count);
  std::vector<int> known(count);
  nvrtc.architectures(known.data());
  std::erase_if(known, [&](int number) { return number / 10 != capability / 10 || number > capability; });
  return known.empty() ? 0 : std::ranges::max(known);
}

Nvrtc nvrtc_for(int capability, std::span<const int> majors) {
  const auto knows_it = [&](const Library& library) { return architecture_for({library}, capability) != 0; };
  const std::optional<Library> library = Library::find(Nvrtc::component(), majors, knows_it);
  if (!library) {
    fail<DeviceError>("no NVRTC for compute capability {}.{} was found; {}", capability / 10, capability % 10,
                      how_to_install(majors[0]));
  }
  library->open_neighbours("nvrtcVersion", "libnvrtc-builtins.so.");
  return {*library};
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
  const int capability = 10 * attribute(capability_major) + attribute(capability_minor);
  std::vector<int> majors = majors_for(capability);
  const Nvrtc nvrtc = nvrtc_for(capability, majors);
  std::ranges::rotate(majors, std::ranges::find(majors, nvrtc.library.major()));
  return {handle,
          architecture_for(nvrtc, capability),
          attribute(multiprocessor_count),
          attribute(has_memory_pools) != 0,
          name.data(),
          nvrtc,
          majors};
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

bool is_forked() { return forked; }

void check(Status status, std::string_view action) {
  if (status == out_of_memory) fail<MemoryError>("the GPU ran out of memory while {}", action);
  if (status != 0) fail<DeviceError>("CUDA failed while {}: {}", action, explain(driver(), status));
}

const Card& card(Device device) { return card_numbered(Backend::number(device)); }

int Cuda::count() {
  try {
    return counted();
  } catch (const DeviceError&) {
    return 0;
  }
}

std::string Cuda::what_is_missing(int gpu) {
  try {
    if (const int count = counted(); gpu >= count)
      return fmt::format("the driver has {} GPU{}", count, count == 1 ? "" : "s");
    card_numbered(gpu);
  } catch (const DeviceError& error) {
    return error.what();
  }
  return "";
}

std::optional<int> Cuda::holder_of(const void* address) {
  const auto ask = driver().pointer_attribute;
  if (address == nullptr || ask == nullptr) return std::nullopt;
  int gpu = 0;
  const Status status = ask(&gpu, pointer_ordinal, reinterpret_cast<Pointer>(address));
  if (status == invalid_value) fail<ValueError>("CUDA has no memory at the address {}", address);
  check(status, "finding the GPU of an address");
  return gpu;
}

Abilities Cuda::abilities(int gpu) {
  return {fmt::format("{} (sm_{})", card_numbered(gpu).name, card_numbered(gpu).architecture), {}};
}

// The primary context is the one that CUDA's runtime uses, so memory can pass to and from other libraries.
Current::Current(Device device) {
  const Driver& api = driver();
  Card& gpu = card_numbered(Backend::number(device));
  if (gpu.context == nullptr) check(api.retain_context(&gpu.context, gpu.handle), "opening a GPU");
  Opaque current = nullptr;
  check(api.get_context(&current), "choosing a GPU");
  if (current == gpu.context) return;
  check(api.set_context(gpu.context), "choosing a GPU");
  before_ = current;
}

Current::~Current() {
  if (before_) opened->set_context(*before_);
}

}  // namespace fusible::detail::cuda
