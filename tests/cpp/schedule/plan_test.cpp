// The scheduler's decisions, as `stats` and `explain` show them.
#include "support.h"

namespace fusible::testing {
namespace {

// The counters that evaluating these arrays adds to.
Stats cost_of(std::initializer_list<Array> arrays) {
  const Stats before = stats();
  eval(arrays);
  const Stats after = stats();
  return {.kernels_launched = after.kernels_launched - before.kernels_launched,
          .kernels_compiled = after.kernels_compiled - before.kernels_compiled,
          .plans_made = after.plans_made - before.plans_made,
          .allocations = after.allocations - before.allocations,
          .bytes_allocated = after.bytes_allocated - before.bytes_allocated};
}

bool contains(const std::string& text, std::string_view part) { return text.find(part) != std::string::npos; }

class Scheduler : public ::testing::Test {
 protected:
  Scheduler() { set_fusion(true); }
  ~Scheduler() override { set_fusion(was_fusing); }

  static constexpr std::int64_t bytes = 1024 * 64 * 8;
  const bool was_fusing = get_fusion();
  const Array x = counting({1024, 64}, DType::float64);
};

TEST_F(Scheduler, AnElementwiseChainIsOneKernelAndOneAllocation) {
  const Array chain = reciprocal(1 + exp(-x)) * square(x) / 7;
  const Stats cost = cost_of({chain});
  EXPECT_EQ(cost.kernels_launched, 1);
  EXPECT_EQ(cost.allocations, 1);
  EXPECT_EQ(cost.bytes_allocated, bytes);
}

TEST_F(Scheduler, ResultsThatShareWorkShareAKernel) {
  const auto results = [&] {
    const Array common = sqrt(x);
    return std::pair(common + 1, common * 2);
  }();
  const Stats cost = cost_of({results.first, results.second});
  EXPECT_EQ(cost.kernels_launched, 1);
  EXPECT_EQ(cost.allocations, 2);
}

TEST_F(Scheduler, ViewsOfAComputedArrayCostNothing) {
  const Stats cost = cost_of({matrix_transpose(x), x[Slice{.step = -2}], x.reshape({-1})});
  EXPECT_EQ(cost.kernels_launched, 0);
  EXPECT_EQ(cost.allocations, 0);
}

TEST_F(Scheduler, FusesThroughViews) {
  const Array result = matrix_transpose((x + 1)[Slice{.step = 2}]) * 2;
  const Stats cost = cost_of({result});
  EXPECT_EQ(cost.kernels_launched, 1);
  EXPECT_EQ(cost.bytes_allocated, bytes / 2);
}

TEST_F(Scheduler, AReductionDoesNotStoreItsOperand) {
  const Array deviation = exp(x / 1e5).std(0);
  EXPECT_LT(cost_of({deviation}).bytes_allocated, bytes / 100);
  const Array total = sum(arange(1'000'000));
  EXPECT_EQ(cost_of({total}).bytes_allocated, 8);
}

TEST_F(Scheduler, PairwiseDistancesStoreNoBroadcastTemporary) {
  const Array distances = sum(square(x[{Slice{}, newaxis}] - x[Slice{0, 16}]), -1);
  const Stats cost = cost_of({distances});
  EXPECT_EQ(cost.kernels_launched, 1);
  EXPECT_EQ(cost.bytes_allocated, 1024 * 16 * 8);
}

TEST_F(Scheduler, ASoftmaxOverRowsIsOneKernel) {
  const Array softmax = [&] {
    const Array e = exp(x - max(x, -1, true));
    return e / sum(e, -1, true);
  }();
  const Stats cost = cost_of({softmax});
  EXPECT_EQ(cost.kernels_launched, 1);
  EXPECT_EQ(cost.allocations, 1);
}

TEST_F(Scheduler, ATransposedFactorGoesToBlasWithoutACopy) {
  const Array gram = matmul(matrix_transpose(x), x);
  EXPECT_TRUE(contains(explain(gram), "BLAS")) << explain(gram);
  EXPECT_EQ(cost_of({gram}).bytes_allocated, 64 * 64 * 8);
}

TEST_F(Scheduler, ANewScalarReusesThePlanAndANewSizeReusesTheCode) {
  const auto scaled = [](const Array& values, double factor) { return values * factor + 0.25; };
  const Array longer = counting({2000, 64}, DType::float64);
  eval(scaled(x, 1.7));
  EXPECT_EQ(cost_of({scaled(x, 3.3)}).plans_made, 0);
  EXPECT_EQ(cost_of({scaled(longer, 5.1)}).kernels_compiled, 0);
}

TEST_F(Scheduler, WithoutFusionEachOpIsAKernelAndTheBitsAreTheSame) {
  const Doubles fused = doubles(sin(x) * x + 0.1);
  set_fusion(false);
  const std::int64_t before = stats().kernels_launched;
  const Array unfused = sin(x) * x + 0.1;
  eval(unfused);
  EXPECT_EQ(stats().kernels_launched - before, 3);
  EXPECT_EQ(doubles(unfused), fused);
}

TEST_F(Scheduler, ExplainDescribesThePlanAndComputesNothing) {
  const Array result = x / 7;
  const std::int64_t before = stats().kernels_launched;
  const std::string plan = explain(result);
  EXPECT_TRUE(contains(plan, "1 kernel, 1 allocation")) << plan;
  EXPECT_TRUE(contains(plan, "reads 524288 bytes, writes 524288 bytes")) << plan;
  EXPECT_TRUE(contains(plan, "divide")) << plan;
  EXPECT_FALSE(contains(plan, "div.f64")) << plan;
  EXPECT_TRUE(contains(explain(result, true), "div.f64"));
  EXPECT_EQ(stats().kernels_launched, before);
}

}  // namespace
}  // namespace fusible::testing
