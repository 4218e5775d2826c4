#include "runtime/usable_cpus.h"

#include <gtest/gtest.h>

#include "scratch_folder.h"

namespace fusible::detail {
namespace {

std::optional<int> quota_with(testing::Files files) { return testing::read_folder_with(files, cpu_quota); }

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
