#include "core/memory_limits.h"

#include <gtest/gtest.h>

#include "core/block_cache.h"
#include "scratch_folder.h"

namespace fusible::detail {
namespace {

std::optional<std::int64_t> memory_with(testing::Files files) {
  return testing::read_folder_with(files, container_memory);
}

TEST(ContainerMemory, IsTheLeastLimitOfTheGroupsAboveTheProcess) {
  EXPECT_EQ(memory_with({{"proc/self/cgroup", "0::/a/b\n"},
                         {"sys/fs/cgroup/a/memory.max", "9000\n"},
                         {"sys/fs/cgroup/a/memory.high", "8000\n"},
                         {"sys/fs/cgroup/a/b/memory.max", "max\n"}}),
            8000);
}

TEST(ContainerMemory, ReadsVersionOneFromInsideAContainer) {
  EXPECT_EQ(memory_with({{"proc/self/cgroup", "5:cpu:/\n4:memory:/docker/1f\n"},
                         {"sys/fs/cgroup/memory/memory.limit_in_bytes", "7000\n"}}),
            7000);
}

TEST(ContainerMemory, IsAbsentWithNoLimit) {
  EXPECT_EQ(memory_with({}), std::nullopt);
  EXPECT_EQ(memory_with({{"proc/self/cgroup", "4:memory:/\n"},
                         {"sys/fs/cgroup/memory/memory.limit_in_bytes", "9223372036854771712\n"}}),
            std::nullopt);
}

TEST(BlockCache, KeepsNoMoreThanItsLimit) {
  BlockCache cache(3 << 10);
  std::vector<std::byte*> blocks(5);
  for (std::byte*& block : blocks) block = cache.take(1 << 10);
  for (std::byte* block : blocks) cache.give(block, 1 << 10);
  EXPECT_EQ(cache.cached_bytes(), 3 << 10);
}

}  // namespace
}  // namespace fusible::detail
