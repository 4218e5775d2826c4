#include "backend/cuda/compiler.h"

#include <fmt/format.h>

#include <limits>

#include "backend/cuda/disk_cache.h"
#include "backend/cuda/driver.h"
#include "backend/cuda/gpu.h"
#include "backend/cuda/source.h"
#include "core/bounded_cache.h"
#include "core/counters.h"
#include "core/fail.h"
#include "core/lock.h"

namespace fusible::detail::cuda {
namespace {

void check_nvrtc(Status status) {
  if (status != 0) fail<DeviceError>("NVRTC failed: {}", nvrtc().error_text(status));
}

// Machine code is made here, since a driver cannot read the PTX of an NVRTC that is newer than it.
std::string compile(const std::string& source, std::span<const char* const> options) {
  Opaque program = nullptr;
  check_nvrtc(nvrtc().create(&program, source.c_str(), "fusible.cu", 0, nullptr, nullptr));
  const std::unique_ptr<Opaque, Status (*)(Opaque*)> owner(&program, nvrtc().destroy);
  const auto fetch = [&](auto get_size, auto get) {
    std::size_t size = 0;
    check_nvrtc(get_size(program, &size));
    std::string bytes(size, '\0');
    check_nvrtc(get(program, bytes.data()));
    return bytes;
  };
  if (const Status status = nvrtc().compile(program, static_cast<int>(options.size()), options.data()); status != 0)
    fail<DeviceError>("NVRTC failed: {}\n{}", nvrtc().error_text(status),
                      fetch(nvrtc().log_size, nvrtc().log).c_str());
  counters().kernels_compiled += 1;
  return fetch(nvrtc().cubin_size, nvrtc().cubin);
}

std::string cubin_for(const std::string& source, Device device, const std::filesystem::path& cache) {
  const std::string architecture = fmt::format("--gpu-architecture=sm_{}", card(device).architecture);
  // Each operation rounds once, as on the CPU.
  const std::array options{architecture.c_str(), "--std=c++17",     "--fmad=false",
                           "--ftz=false",        "--prec-div=true", "--prec-sqrt=true"};
  int major = 0;
  int minor = 0;
  check_nvrtc(nvrtc().version(&major, &minor));
  const std::string key = fmt::format("NVRTC {}.{} {}\n{}", major, minor, fmt::join(options, " "), source);
  if (std::optional<std::string> known = read_cached(cache, key)) return *std::move(known);
  std::string cubin = compile(source, options);
  write_cached(cache, key, cubin);
  return cubin;
}

}  // namespace

Module::Module(const std::string& cubin, Device device) : device_(device) {
  const Current current(device);
  check(driver().load_module(&module_, cubin.data()), "loading a kernel");
  const Status status = driver().find_function(&function_, module_, kernel_name);
  if (status != 0) driver().unload_module(module_);
  check(status, "loading a kernel");
}

// This is rare: only a cache that is full lets go of a module.
Module::~Module() {
  quietly(device_, [&] {
    driver().synchronize(default_stream);
    driver().unload_module(module_);
  });
}

void Module::launch(std::int64_t blocks, std::int64_t shared_bytes, void* argument) const {
  if (blocks > std::numeric_limits<int>::max())
    fail<DeviceError>("a kernel of {} blocks is too large for a GPU", blocks);
  check(driver().launch(function_, static_cast<unsigned>(blocks), 1, 1, block_threads, 1, 1,
                        static_cast<unsigned>(shared_bytes), default_stream, &argument, nullptr),
        "launching a kernel");
  counters().kernels_launched += 1;
}

std::shared_ptr<const Module> get_module(const std::string& source, Device device,
                                         const std::filesystem::path& cache) {
  static auto* modules = new BoundedCache<const Module>(32 << 20);  // never destroyed: it is used during exit
  return modules->get(device.name() + source, [&] {
    EngineLock::release_host();
    return std::make_shared<const Module>(cubin_for(source, device, cache / "cuda"), device);
  });
}

}  // namespace fusible::detail::cuda
