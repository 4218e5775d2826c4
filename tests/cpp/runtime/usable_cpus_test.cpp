#include "runtime/usable_cpus.h"

#include <gtest/gtest.h>
#include <unistd.h>

#include <fstream>

namespace fusible::detail {
namespace {

std::optional<int> quota_with(std::initializer_list<std::pair<const char*, const char*>> files) {
  const auto root = std::filesystem::path(testing::TempDir()) / ("fusible-cgroups-" + std::to_string(getpid()));
  for (const auto& [name, text] : files) {
    std::filesystem::create_directories((root / name).parent_path());
    std::ofstream(root / name) << text;
  }
  const std::optional<int> quota = cpu_quota(root);
  std::filesystem::remove_all(root);
  return quota;
}

TEST(CpuQuota, IsTheLeastOfTheGroupsAboveTheProcessRoundedUp) {
  EXPECT_EQ(quota_with({{"proc/self/cgroup", "0::/a/b/c\n"},
                        {"sys/fs/cgroup/a/cpu.max", "250000 100000\n"},
                        {"sys/fs/cgroup/a/b/cpu.max", "800000 100000\n"},
                        {"sys/fs/cgroup/a/b/c/cpu.max", "max 100000\n"}}),
            3);
}

TEST(CpuQuota, ReadsVersionOneFromInsideAContainer) {
  EXPECT_EQ(quota_with({{"proc/self/cgroup", "5:cpuset:/\n4:cpu,cpuacct:/docker/1f\n"},
                        {"sys/fs/cgroup/cpu/cpu.cfs_quota_us", "50000\n"},
                        {"sys/fs/cgroup/cpu/cpu.cfs_period_us", "100000\n"}}),
            1);
}

TEST(CpuQuota, IsAbsentWithNoLimit) {
  EXPECT_EQ(quota_with({}), std::nullopt);
  EXPECT_EQ(quota_with({{"proc/self/cgroup", "4:cpu:/\n"},
                        {"sys/fs/cgroup/cpu/cpu.cfs_quota_us", "-1\n"},
                        {"sys/fs/cgroup/cpu/cpu.cfs_period_us", "100000\n"}}),
            std::nullopt);
}

}  // namespace
}  // namespace fusible::detail
