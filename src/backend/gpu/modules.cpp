#include "backend/gpu/modules.h"

#include <thread>

#include "backend/gpu/disk_cache.h"
#include "core/bounded_cache.h"
#include "core/counters.h"
#include "core/lock.h"

namespace fusible::detail::gpu {
namespace {

// One module's way to its machine code.
struct Job {
  Module* module;
  std::string key;  // in the cache on disk
  std::string binary = {};
  std::exception_ptr error = nullptr;
};

// This thread takes part, so a system with no threads to spare loses only time.
template <class Work>
void in_parallel(std::size_t jobs, int threads, Work work) {
  std::atomic<std::size_t> next = 0;
  const auto take_jobs = [&] {
    for (std::size_t job = next++; job < jobs; job = next++) work(job);
  };
  std::vector<std::jthread> helpers;
  for (int started = 1; started < threads && std::cmp_less(started, jobs); ++started) {
    try {
      helpers.emplace_back(take_jobs);
    } catch (const std::system_error&) {
      break;
    }
  }
  take_jobs();
}

void load(Module& module, const std::string& binary, Gpu& gpu, Device device) {
  module.function = gpu.load(binary, device);
  std::string().swap(module.text);
}

// A driver may change without changing its version, and then refuse what it made before.
bool load_cached(Module& module, const std::optional<std::string>& binary, Gpu& gpu, Device device) {
  try {
    if (binary) load(module, *binary, gpu, device);
  } catch (const DeviceError&) {
    return false;
  }
  return binary.has_value();
}

}  // namespace

std::shared_ptr<Module> get_module(const std::string& text, Device device) {
  static auto* modules = new BoundedCache<Module>(32 << 20);  // never destroyed: it is used during exit
  return modules->get(device.name() + text, [&] { return std::make_shared<Module>(Module{text}); });
}

void load_all(std::span<Module* const> modules, Gpu& gpu, Device device, const Settings& settings) {
  if (std::ranges::all_of(modules, [](const Module* module) { return module->function != nullptr; })) return;
  EngineLock::release_host();
  const Compiler compiler = gpu.compiler(device);
  const std::filesystem::path folder = settings.cache_dir / gpu.name();
  std::vector<Module*> missing;
  std::vector<std::string> keys;
  for (Module* module : modules) {
    if (module->function || std::ranges::count(missing, module) > 0) continue;
    missing.push_back(module);
    keys.push_back(compiler.name + '\n' + module->text);
  }
  const KeyLock lock(folder, keys);
  std::vector<Job> jobs;
  for (std::size_t i = 0; i < missing.size(); ++i) {
    if (!load_cached(*missing[i], read_cached(folder, keys[i]), gpu, device))
      jobs.push_back({missing[i], std::move(keys[i])});
  }
  in_parallel(jobs.size(), std::min(settings.threads, compiler.most_threads), [&](std::size_t job) {
    try {
      jobs[job].binary = compiler.compile(jobs[job].module->text);
    } catch (...) {
      jobs[job].error = std::current_exception();
    }
  });
  for (const Job& job : jobs) {
    if (job.error) std::rethrow_exception(job.error);
    counters().kernels_compiled += 1;
    write_cached(folder, job.key, job.binary);
    load(*job.module, job.binary, gpu, device);
  }
}

}  // namespace fusible::detail::gpu
