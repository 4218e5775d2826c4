#include "runtime/usable_cpus.h"

#include <sched.h>

#include <algorithm>
#include <cmath>
#include <fstream>
#include <thread>

#include "core/control_groups.h"

namespace fusible::detail {
namespace {

// No limit is written "max" in version 2, and -1 in version 1.
std::optional<int> quota_of(const std::filesystem::path& group) {
  double quota = 0;
  double period = 0;
  if (std::ifstream both(group / "cpu.max"); both) {
    both >> quota >> period;
  } else {
    std::ifstream(group / "cpu.cfs_quota_us") >> quota;
    std::ifstream(group / "cpu.cfs_period_us") >> period;
  }
  if (quota <= 0 || period <= 0) return std::nullopt;
  return static_cast<int>(std::min(std::ceil(quota / period), 1e6));
}

}  // namespace

std::optional<int> cpu_quota(const std::filesystem::path& root) {
  std::optional<int> least;
  for (const std::filesystem::path& group : control_groups("cpu", root)) {
    if (const std::optional<int> quota = quota_of(group)) least = std::min(*quota, least.value_or(*quota));
  }
  return least;
}

int usable_cpus() {
  int count = std::max(static_cast<int>(std::thread::hardware_concurrency()), 1);
#ifdef __linux__
  cpu_set_t allowed;
  if (sched_getaffinity(0, sizeof allowed, &allowed) == 0) count = CPU_COUNT(&allowed);
#endif
  return std::min(count, cpu_quota().value_or(count));
}

}  // namespace fusible::detail
