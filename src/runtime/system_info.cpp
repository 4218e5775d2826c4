#include <fmt/format.h>

#include "backend/backend.h"
#include "core/lock.h"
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
  const detail::EngineLock lock;
  for (detail::Backend* backend : detail::Backend::all()) text += backend->description();
  return text;
}

}  // namespace fusible
