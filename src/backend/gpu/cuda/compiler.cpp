// Compiles sources with NVRTC, and loads and launches their kernels.

#include <fmt/format.h>

#include "backend/gpu/cuda/driver.h"
#include "backend/gpu/cuda/gpu.h"
#include "core/fail.h"

namespace fusible::detail::cuda {
namespace {

void check_nvrtc(const Nvrtc& nvrtc, Status status) {
  if (status != 0) fail<DeviceError>("NVRTC failed: {}", nvrtc.error_text(status));
}

// Machine code is made here, since a driver cannot read the PTX of an NVRTC that is newer than it.
std::string cubin_of(const Nvrtc& nvrtc, const std::string& source, std::span<const char* const> options) {
  Opaque program = nullptr;
  check_nvrtc(nvrtc, nvrtc.create(&program, source.c_str(), "fusible.cu", 0, nullptr, nullptr));
  const std::unique_ptr<Opaque, Status (*)(Opaque*)> owner(&program, nvrtc.destroy);
  const auto fetch = [&](auto get_size, auto get) {
    std::size_t size = 0;
    check_nvrtc(nvrtc, get_size(program, &size));
    std::string bytes(size, '\0');
    check_nvrtc(nvrtc, get(program, bytes.data()));
    return bytes;
  };
  if (const Status status = nvrtc.compile(program, static_cast<int>(options.size()), options.data()); status != 0)
    fail<DeviceError>("NVRTC failed: {}\n{}", nvrtc.error_text(status), fetch(nvrtc.log_size, nvrtc.log).c_str());
  return fetch(nvrtc.cubin_size, nvrtc.cubin);
}

class Loaded final : public gpu::Function {
 public:
  Loaded(const std::string& cubin, Device device) : device_(device) {
    const Current current(device);
    check(driver().load_module(&module_, cubin.data()), "loading a kernel");
    const Status status = driver().find_function(&function_, module_, gpu::kernel_name);
    if (status != 0) driver().unload_module(module_);
    check(status, "loading a kernel");
  }

  // This is rare: only a cache that is full lets go of a module.
  ~Loaded() override {
    quietly(device_, [&] {
      driver().synchronize(default_stream);
      driver().unload_module(module_);
    });
  }

  void launch(const gpu::Source& source, std::span<std::uint64_t> words, std::byte* room) const override {
    if (source.blocks > std::numeric_limits<int>::max())
      fail<DeviceError>("a kernel of {} blocks is too large for a GPU", source.blocks);
    const Current current(device_);
    if (source.is_indirect)
      cuda_backend().copy(device_, room, Device(), std::as_bytes(words).data(), 8 * std::ssize(words));
    void* argument = source.is_indirect ? static_cast<void*>(&room) : words.data();
    check(driver().launch(function_, static_cast<unsigned>(source.blocks), 1, 1, gpu::block_threads, 1, 1,
                          static_cast<unsigned>(source.shared_bytes), default_stream, &argument, nullptr),
          "launching a kernel");
  }

 private:
  Device device_;
  Opaque module_ = nullptr;
  Opaque function_ = nullptr;
};

}  // namespace

// Every GPU and driver takes this much, with no opting in.
gpu::Target Cuda::target(Device device) {
  return {.dialect = &gpu::cuda_dialect,
          .multiprocessors = card(device).multiprocessors,
          .parameter_bytes = 4 << 10,
          .shared_bytes = 48 << 10};
}

gpu::Compiler Cuda::compiler(Device device) {
  const Nvrtc& nvrtc = card(device).nvrtc;
  const std::string architecture = fmt::format("--gpu-architecture=sm_{}", card(device).architecture);
  // Each operation rounds once, as on the CPU.
  static constexpr std::array options{"--std=c++17", "--fmad=false", "--ftz=false", "--prec-div=true",
                                      "--prec-sqrt=true"};
  constexpr int most_threads = 8;  // each holds a compiler's memory
  int major = 0;
  int minor = 0;
  check_nvrtc(nvrtc, nvrtc.version(&major, &minor));
  return {fmt::format("NVRTC {}.{} {} {}", major, minor, architecture, fmt::join(options, " ")),
          [&nvrtc, architecture](const std::string& source) {
            std::vector all{architecture.c_str()};
            all.insert(all.end(), options.begin(), options.end());
            return cubin_of(nvrtc, source, all);
          },
          most_threads};
}

std::unique_ptr<gpu::Function> Cuda::load(const std::string& binary, Device device) {
  return std::make_unique<Loaded>(binary, device);
}

}  // namespace fusible::detail::cuda
