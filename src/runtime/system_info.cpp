#include <fmt/format.h>

#include "backend/cpu/library/blas.h"
#include "fusible/device.h"
#include "fusible/runtime.h"

namespace fusible {

std::string system_info() {
  std::vector<std::string_view> features;
#ifdef __x86_64__
  if (__builtin_cpu_supports("avx2")) features.emplace_back("avx2");
  if (__builtin_cpu_supports("fma")) features.emplace_back("fma");
  if (__builtin_cpu_supports("f16c")) features.emplace_back("f16c");
  if (__builtin_cpu_supports("avx512f")) features.emplace_back("avx512f");
#elif defined(__aarch64__)
  features.emplace_back("neon");
#endif
  if (features.empty()) features.emplace_back("none that Fusible uses");
  std::string text =
      fmt::format("version: {}\nCPU features: {}\nCPU back end: {}\nthreads: {}\nfusion: {}\n", FUSIBLE_VERSION,
                  fmt::join(features, " "), get_cpu_backend(), get_num_threads(), get_fusion() ? "on" : "off");
  std::vector<std::string> gpus;
  for (const DeviceInfo& info : device_info()) {
    if (info.name == Device().name()) continue;
    gpus.push_back(info.problem.empty() ? fmt::format("{} is {}", info.name, info.model)
                                        : fmt::format("{} cannot be used, as {}", info.name, info.problem));
  }
  return fmt::format("{}BLAS: {}\nGPUs: {}\n", text, detail::cpu::blas_description(), fmt::join(gpus, "; "));
}

}  // namespace fusible
