#include "support.h"

namespace fusible::testing {
namespace {

TEST(Layers, ConvolveAndPool) {
  const Array x = reshape(arange(1, 7, 1, DType::float32), {1, 1, 6});
  const Array w = reshape(arange(1, 3, 1, DType::float32), {1, 1, 2});
  EXPECT_EQ(nn::conv(x, w, {}, {.stride = {2}, .padding = {1}}).to_vector<float>(),
            (std::vector<float>{2, 8, 14, 6}));
  EXPECT_EQ(nn::conv_transpose(w, w, {}, {.stride = {3}}).to_vector<float>(), (std::vector<float>{1, 2, 0, 2, 4}));
  EXPECT_EQ(nn::max_pool(x, {4}, {}, true).to_vector<float>(), (std::vector<float>{4, 6}));
  EXPECT_EQ(nn::avg_pool(x, {3}).to_vector<float>(), (std::vector<float>{2, 5}));
}

TEST(Layers, HaveGradients) {
  const Array w = ones({1, 1, 3});
  const auto loss = [&](const Arrays& x) { return Arrays{sum(nn::max_pool(nn::conv(x[0], w), {2}))}; };
  const Array x = reshape(arange(0.0, 6.0), {1, 1, 6});
  EXPECT_EQ(grad(loss, {x})[0].to_vector<double>(), (std::vector<double>{0, 1, 1, 2, 1, 1}));
}

TEST(BFloat16, RoundsToEvenAndSumsInFloat32) {
  const Array x = astype(arange(255, 261), DType::bfloat16);
  EXPECT_EQ(astype(x, DType::int32).to_vector<int>(), (std::vector<int>{255, 256, 256, 258, 260, 260}));
  EXPECT_EQ(astype(sum(ones({1000}, DType::bfloat16)), DType::int32).to_vector<int>(), std::vector<int>{1000});
}

}  // namespace
}  // namespace fusible::testing
