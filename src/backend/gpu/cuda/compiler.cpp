#include "backend/gpu/cuda/compiler.h"

#include <fmt/format.h>

#include <thread>

#include "backend/gpu/cuda/disk_cache.h"
#include "backend/gpu/cuda/driver.h"
#include "backend/gpu/cuda/gpu.h"
#include "backend/gpu/source/source.h"
#include "core/bounded_cache.h"
#include "core/counters.h"
#include "core/fail.h"
#include "core/lock.h"

namespace fusible::detail::cuda {
namespace {

void check_nvrtc(const Nvrtc& nvrtc, Status status) {
  if (status != 0) fail<DeviceError>("NVRTC failed: {}", nvrtc.error_text(status));
}

// Machine code is made here, since a driver cannot read the PTX of an NVRTC that is newer than it.
std::string compile(const Nvrtc& nvrtc, const std::string& source, std::span<const char* const> options) {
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

// One module's way to its machine code.
struct Job {
  Module* module;
  std::string key;  // in the cache on disk
  std::string cubin = {};
  std::exception_ptr error = nullptr;
};

// NVRTC may compile separate programs at once. This thread takes part, so a system with no threads to spare loses
// only time.
template <class Work>
void in_parallel(std::size_t jobs, int threads, Work work) {
  constexpr int most_threads = 8;  // each holds a compiler's memory
  std::atomic<std::size_t> next = 0;
  const auto take_jobs = [&] {
    for (std::size_t job = next++; job < jobs; job = next++) work(job);
  };
  std::vector<std::jthread> helpers;
  for (int started = 1; started < std::min(threads, most_threads) && std::cmp_less(started, jobs); ++started) {
    try {
      helpers.emplace_back(take_jobs);
    } catch (const std::system_error&) {
      break;
    }
  }
  take_jobs();
}

}  // namespace

void Module::load(const std::string& cubin) {
  const Current current(device_);
  Opaque module = nullptr;
  check(driver().load_module(&module, cubin.data()), "loading a kernel");
  const Status status = driver().find_function(&function_, module, gpu::kernel_name);
  if (status != 0) driver().unload_module(module);
  check(status, "loading a kernel");
  module_ = module;
  std::string().swap(source_);
}

// This is rare: only a cache that is full lets go of a module.
Module::~Module() {
  if (!is_loaded()) return;
  quietly(device_, [&] {
    driver().synchronize(default_stream);
    driver().unload_module(module_);
  });
}

void Module::launch(std::int64_t blocks, std::int64_t shared_bytes, void* argument) const {
  if (blocks > std::numeric_limits<int>::max())
    fail<DeviceError>("a kernel of {} blocks is too large for a GPU", blocks);
  check(driver().launch(function_, static_cast<unsigned>(blocks), 1, 1, gpu::block_threads, 1, 1,
                        static_cast<unsigned>(shared_bytes), default_stream, &argument, nullptr),
        "launching a kernel");
  counters().kernels_launched += 1;
}

std::shared_ptr<Module> get_module(const std::string& source, Device device) {
  static auto* modules = new BoundedCache<Module>(32 << 20);  // never destroyed: it is used during exit
  return modules->get(device.name() + source, [&] { return std::make_shared<Module>(source, device); });
}

void load_all(std::span<Module* const> modules, Device device, const std::filesystem::path& cache, int threads) {
  if (std::ranges::all_of(modules, &Module::is_loaded)) return;
  EngineLock::release_host();
  const Nvrtc& nvrtc = card(device).nvrtc;
  const std::string architecture = fmt::format("--gpu-architecture=sm_{}", card(device).architecture);
  // Each operation rounds once, as on the CPU.
  const std::array options{architecture.c_str(), "--std=c++17",     "--fmad=false",
                           "--ftz=false",        "--prec-div=true", "--prec-sqrt=true"};
  int major = 0;
  int minor = 0;
  check_nvrtc(nvrtc, nvrtc.version(&major, &minor));
  const std::filesystem::path folder = cache / "cuda";
  std::vector<Job> jobs;
  for (Module* module : modules) {
    if (module->is_loaded() || std::ranges::count(jobs, module, &Job::module) > 0) continue;
    std::string key = fmt::format("NVRTC {}.{} {}\n{}", major, minor, fmt::join(options, " "), module->source());
    if (const std::optional<std::string> known = read_cached(folder, key)) {
      module->load(*known);
    } else {
      jobs.push_back({module, std::move(key)});
    }
  }
  in_parallel(jobs.size(), threads, [&](std::size_t job) {
    try {
      jobs[job].cubin = compile(nvrtc, jobs[job].module->source(), options);
    } catch (...) {
      jobs[job].error = std::current_exception();
    }
  });
  for (const Job& job : jobs) {
    if (job.error) std::rethrow_exception(job.error);
    counters().kernels_compiled += 1;
    write_cached(folder, job.key, job.cubin);
    job.module->load(job.cubin);
  }
}

}  // namespace fusible::detail::cuda
