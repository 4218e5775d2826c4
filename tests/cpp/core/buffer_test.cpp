#include "core/buffer.h"

#include <cstring>

#include "core/lock.h"
#include "core/poison.h"
#include "support.h"

namespace fusible::detail {
namespace {

using namespace testing;

constexpr std::array<std::int64_t, 7> sizes{0, 1, 64, 65, 100'000, 2 << 20, (5 << 20) + 1};

TEST(Buffer, IsAlignedWritableAndWastesAtMostAnEighth) {
  const EngineLock lock;
  for (const std::int64_t bytes : sizes) {
    const std::int64_t before = stats().live_bytes;
    const Buffer buffer = Buffer::allocate(bytes);
    EXPECT_EQ(reinterpret_cast<std::uintptr_t>(buffer.data()) % 64, 0U);
    std::memset(buffer.data(), 1, bytes);
    EXPECT_GE(stats().live_bytes - before, bytes);
    EXPECT_LE(stats().live_bytes - before, bytes + bytes / 8 + 64);
  }
}

TEST(Buffer, ReusesAFreedBlockButNeverALiveOne) {
  const EngineLock lock;
  for (const std::int64_t bytes : sizes) {
    const std::byte* freed = Buffer::allocate(bytes).data();
    const Buffer first = Buffer::allocate(bytes);
    const Buffer second = Buffer::allocate(bytes);
    EXPECT_EQ(first.data(), freed);
    EXPECT_NE(second.data(), freed);
  }
}

TEST(Buffer, NearbySizesShareABlock) {
  const EngineLock lock;
  const std::byte* freed = Buffer::allocate(1'000'000).data();
  EXPECT_EQ(Buffer::allocate(1'000'100).data(), freed);
}

TEST(Buffer, BytesMoveFromLiveToCachedOnce) {
  const EngineLock lock;
  Stats held;
  {
    Buffer first = Buffer::allocate(4096);
    const Buffer second = std::move(first);
    held = stats();
  }
  EXPECT_EQ(stats().live_bytes, held.live_bytes - 4096);
  EXPECT_EQ(stats().cached_bytes, held.cached_bytes + 4096);
}

TEST(Buffer, AnImpossibleSizeIsAMemoryErrorThatCountsNothing) {
  const EngineLock lock;
  const Stats before = stats();
  EXPECT_TRUE(throws<MemoryError>("cannot allocate", [] { Buffer::allocate(std::int64_t{1} << 62); }));
  EXPECT_EQ(stats().allocations, before.allocations);
  EXPECT_EQ(stats().live_bytes, before.live_bytes);
}

TEST(Buffer, ABorrowedOwnerIsDroppedOnlyOnceTheLockIsFree) {
  auto owner = std::make_shared<std::byte>();
  std::byte* data = owner.get();
  const std::weak_ptr<std::byte> watch = owner;
  {
    const EngineLock lock;
    EXPECT_TRUE(Buffer::borrow(data, std::move(owner)).borrowed());
    EXPECT_FALSE(watch.expired());
  }
  EXPECT_TRUE(watch.expired());
}

#ifdef FUSIBLE_ASAN
TEST(Buffer, AddressSanitizerAllowsOnlyTheBytesOfALiveOne) {
  const EngineLock lock;
  for (const std::int64_t bytes : sizes) {
    std::byte* data = nullptr;
    for (int use = 0; use < 2; ++use) {  // a new block, and then the same from the cache
      const Buffer buffer = Buffer::allocate(bytes);
      data = buffer.data();
      EXPECT_EQ(__asan_region_is_poisoned(data, bytes), nullptr);
      EXPECT_TRUE(__asan_address_is_poisoned(data + bytes)) << bytes;
    }
    EXPECT_TRUE(__asan_address_is_poisoned(data) && __asan_address_is_poisoned(data + bytes / 2)) << bytes;
  }
}
#endif

}  // namespace
}  // namespace fusible::detail
