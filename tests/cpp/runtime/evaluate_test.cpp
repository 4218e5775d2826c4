#include <thread>

#include "support.h"

namespace fusible::testing {
namespace {

TEST(Evaluation, ALongLoopNeedsNoEvalToKeepMemoryFlat) {
  const Doubles step(1000, 1);
  const std::int64_t before = stats().live_bytes;
  Array total = zeros({1000});
  for (int i = 0; i < 10'000; ++i) {
    total = total + asarray(step);
    ASSERT_LT(stats().live_bytes - before, 8000 * 2500);
  }
  EXPECT_EQ(doubles(total), Doubles(1000, 10'000));
}

TEST(Evaluation, RunningOutOfMemoryLeavesArraysUsable) {
  const Array huge = arange(std::int64_t{1} << 58) + 1;
  EXPECT_TRUE(throws<MemoryError>("cannot allocate", [&] { eval(huge); }));
  EXPECT_EQ(integers(huge[Slice{0, 3}] * 2), (Integers{2, 4, 6}));
}

TEST(Evaluation, ThreadsMayWriteToDisjointViews) {
  const Array x = zeros({4, 500}, DType::int64);
  {
    std::array<std::jthread, 4> threads;
    for (int row = 0; row < 4; ++row) {
      threads[row] = std::jthread([&x, row] {
        Array mine = x[row];
        for (int i = 0; i < 100; ++i) mine += row;
      });
    }
  }
  EXPECT_EQ(integers(sum(x, 1)), (Integers{0, 50'000, 100'000, 150'000}));
}

TEST(Settings, NeitherThreadsNorTheBackEndChangeASum) {
  const auto compute = [] { return doubles(sum(sin(counting({300'001}, DType::float64)))); };
  const Doubles expected = compute();
  const int threads = get_num_threads();
  const std::string backend = get_cpu_backend();
  for (const int count : {1, 3}) {
    set_num_threads(count);
    EXPECT_EQ(get_num_threads(), count);
    EXPECT_EQ(compute(), expected);
  }
  set_cpu_backend("portable");
  EXPECT_EQ(get_cpu_backend(), "portable");
  EXPECT_EQ(compute(), expected);
  set_cpu_backend(backend);
  set_num_threads(threads);
}

TEST(Settings, BadValuesAreRejected) {
  EXPECT_TRUE(throws<ValueError>("set_num_threads", [] { set_num_threads(0); }));
  EXPECT_TRUE(throws<ValueError>("abacus", [] { set_cpu_backend("abacus"); }));
  EXPECT_TRUE(throws<ValueError>("abacus", [] { return Device("abacus"); }));
}

}  // namespace
}  // namespace fusible::testing
