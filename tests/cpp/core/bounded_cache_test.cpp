#include "core/bounded_cache.h"

#include <gtest/gtest.h>

#include <algorithm>
#include <stdexcept>
#include <vector>

namespace fusible::detail {
namespace {

class Cache : public ::testing::Test {
 protected:
  // Each value is the number of values that had been made before it.
  std::shared_ptr<int> get(const std::string& key) {
    return cache.get(key, [this] { return std::make_shared<int>(made++); });
  }

  BoundedCache<int> cache{10'000};
  int made = 0;
};

TEST_F(Cache, MakesEachValueOnce) {
  EXPECT_EQ(*get("a"), 0);
  EXPECT_EQ(*get(std::string("a\0b", 3)), 1);
  EXPECT_EQ(*get("a"), 0);
  EXPECT_EQ(made, 2);
}

TEST_F(Cache, GivesEachKeyItsOwnValueWhenALoopChangesItsOrder) {
  for (const char key : std::string("abcabcabcacbbbaacabc")) ASSERT_EQ(*get({key}), key - 'a');
}

TEST_F(Cache, KeepsWhatIsInUseAndForgetsWhatIsNot) {
  get("hot");
  get("cold");
  for (int i = 0; i < 1000; ++i) {
    get(std::to_string(i));
    ASSERT_EQ(*get("hot"), 0);
  }
  EXPECT_EQ(*get("cold"), 1002);
}

TEST_F(Cache, HoldsAboutTwoGenerationsOfKeyBytes) {
  std::vector<std::weak_ptr<int>> values(200);
  for (int i = 0; i < 200; ++i) values[i] = get(std::string(2000, 'x') + std::to_string(i));
  EXPECT_LE(std::ranges::count(values, false, &std::weak_ptr<int>::expired), 12);
  EXPECT_FALSE(values.back().expired());
}

TEST_F(Cache, LeavesAForgottenValueToThoseWhoHoldIt) {
  const std::shared_ptr<int> held = get("held");
  for (int i = 0; i < 1000; ++i) get(std::to_string(i));
  EXPECT_EQ(held.use_count(), 1);
  EXPECT_EQ(*held, 0);
}

TEST_F(Cache, StoresNothingWhenMakingFails) {
  const auto fail = []() -> std::shared_ptr<int> { throw std::runtime_error("no value"); };
  EXPECT_THROW(cache.get("a", fail), std::runtime_error);
  EXPECT_EQ(*get("a"), 0);
}

}  // namespace
}  // namespace fusible::detail
