#include <fusible/creation.h>
#include <fusible/sorting.h>
#include <gtest/gtest.h>
#include <hwy/targets.h>

#include <algorithm>
#include <random>

namespace fusible {
namespace {

template <class T>
void expect_sorted_rows(std::int64_t rows, std::int64_t length) {
  std::mt19937_64 random(length);
  std::vector<T> values(rows * length);
  for (T& value : values) value = static_cast<T>(random()) >> (random() % 32);
  const Array sorted = sort(reshape(asarray(values), {rows, length}));
  for (auto row = values.begin(); row != values.end(); row += length) std::sort(row, row + length);
  EXPECT_EQ(sorted.to_vector<T>(), values) << length;
}

// Highway picks the best that the CPU has, so no other test reaches the rest.
TEST(Sorting, EveryInstructionSetSorts) {
  for (const std::int64_t target : hwy::SupportedAndGeneratedTargets()) {
    SCOPED_TRACE(hwy::TargetName(target));
    hwy::SetSupportedTargetsForTest(target);
    for (const std::int64_t length : {3, 16, 17, 100, 1000, 70'000}) {
      expect_sorted_rows<std::int32_t>(70'000 / length, length);
      expect_sorted_rows<std::int64_t>(70'000 / length, length);
    }
  }
  hwy::SetSupportedTargetsForTest(0);
}

}  // namespace
}  // namespace fusible
