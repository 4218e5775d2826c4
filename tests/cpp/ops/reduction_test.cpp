// Reductions and matrix products.
#include <cmath>

#include "support.h"

namespace fusible::testing {
namespace {

TEST(Reduction, SumsOverAnySetOfAxes) {
  const Array x = counting({2, 3, 2});
  EXPECT_EQ(integers(sum(x)), Integers{66});
  EXPECT_EQ(integers(sum(x, 0)), (Integers{6, 8, 10, 12, 14, 16}));
  EXPECT_EQ(integers(x.sum(-1)), (Integers{1, 5, 9, 13, 17, 21}));
  EXPECT_EQ(integers(sum(x, {0, 2})), (Integers{14, 22, 30}));
  EXPECT_EQ(integers(sum(x, Dims{})), integers(x));
  EXPECT_EQ(sum(x, {0, 2}, true).shape(), (Shape{1, 3, 1}));
}

TEST(Reduction, NarrowIntegersWidenUnlessADtypeIsGiven) {
  const Array x = full({300}, 100, DType::int8);
  EXPECT_EQ(integers(sum(x)), Integers{30'000});
  EXPECT_EQ(sum(x, {}, false, DType::int8).to_vector<std::int8_t>()[0], 30'000 % 256);
}

TEST(Reduction, ALongSumStaysAccurate) {
  const std::vector<float> values(3'000'000, 0.1F);
  EXPECT_NEAR(sum(asarray(values)).to_vector<float>()[0], 3e6 * 0.1F, 0.25);
}

TEST(Reduction, VarianceSurvivesALargeOffset) {
  const Array x = asarray<double>({2, 4, 4, 4, 5, 5, 7, 9}) + 1e12;
  EXPECT_EQ(doubles(mean(x)), Doubles{1e12 + 5});
  EXPECT_EQ(doubles(var(x)), Doubles{4});
  EXPECT_EQ(doubles(x.std()), Doubles{2});
  EXPECT_EQ(doubles(var(x, {}, false, 1)), Doubles{32.0 / 7});
  EXPECT_TRUE(std::isnan(doubles(var(x, {}, false, 8))[0]));
}

TEST(Reduction, ExtremaFindTheFirstOfEqualsAndAnyNan) {
  const Array x = asarray<double>({3, 1, 1, 7, 2, 7}).reshape({2, 3});
  EXPECT_EQ(doubles(min(x, 1)), (Doubles{1, 2}));
  EXPECT_EQ(doubles(x.max(0)), (Doubles{7, 2, 7}));
  EXPECT_EQ(integers(argmin(x, 1)), (Integers{1, 1}));
  EXPECT_EQ(integers(x.argmax()), Integers{3});
  const Array with_nan = asarray<double>({1, NAN, 9, NAN});
  EXPECT_TRUE(std::isnan(doubles(max(with_nan))[0]));
  EXPECT_EQ(integers(argmin(with_nan)), Integers{1});
}

TEST(Reduction, AllAndAnyTestForNonzero) {
  const Array x = asarray<int>({0, 0, 0, 2, -1, 3}).reshape({3, 2});
  EXPECT_EQ(bools(all(x, 1)), (Bools{false, false, true}));
  EXPECT_EQ(bools(x.any(1)), (Bools{false, true, true}));
}

TEST(Reduction, AnEmptyAxisGivesTheIdentityIfThereIsOne) {
  const Array x = zeros({2, 0});
  EXPECT_EQ(doubles(sum(x, 1)), (Doubles{0, 0}));
  EXPECT_TRUE(std::isnan(doubles(mean(x))[0]));
  EXPECT_TRUE(throws<ValueError>("max: an array of shape (2, 0)", [&] { max(x, 1); }));
}

TEST(Reduction, BadAxesThrow) {
  EXPECT_TRUE(throws<AxisError>("sum: axis 2", [] { sum(zeros({2, 3}), 2); }));
  EXPECT_TRUE(throws<ValueError>("repeat", [] { mean(zeros({2, 3}), {1, -1}); }));
}

TEST(Matmul, MultipliesMatricesVectorsAndBatchesOfEveryKind) {
  for (const DType dtype : {DType::int32, DType::float32, DType::float64}) {
    SCOPED_TRACE(name(dtype));
    const auto product = [&](const Array& a, const Array& b) {
      return integers(matmul(a, b).astype(DType::int64));
    };
    const Array matrix = counting({2, 3}, dtype);
    const Array vector = counting({3}, dtype);
    EXPECT_EQ(product(matrix, matrix_transpose(matrix)), (Integers{5, 14, 14, 50}));
    EXPECT_EQ(product(matrix, vector), (Integers{5, 14}));
    EXPECT_EQ(product(vector, vector), Integers{5});
    EXPECT_EQ(product(counting({2, 1, 2}, dtype), matrix), (Integers{3, 4, 5, 9, 14, 19}));
    EXPECT_EQ(matrix.matmul(vector).shape(), Shape{2});
    EXPECT_EQ(matrix.matmul(vector).dtype(), dtype);
  }
}

TEST(Matmul, ALargeProductMatchesThreeLoops) {
  constexpr std::int64_t rows = 70;
  constexpr std::int64_t depth = 90;
  constexpr std::int64_t columns = 50;
  Doubles expected(rows * columns);
  for (std::int64_t i = 0; i < rows; ++i) {
    for (std::int64_t j = 0; j < columns; ++j) {
      for (std::int64_t k = 0; k < depth; ++k) expected[i * columns + j] += (k * rows + i) * (k * columns + j);
    }
  }
  const Array left = matrix_transpose(counting({depth, rows}, DType::float64));
  EXPECT_EQ(doubles(matmul(left, counting({depth, columns}, DType::float64))), expected);
}

TEST(Matmul, ShapesThatDoNotAlignThrow) {
  EXPECT_TRUE(throws<ValueError>("matmul: shapes (2, 3) and (4, 5)", [] { matmul(ones({2, 3}), ones({4, 5})); }));
}

}  // namespace
}  // namespace fusible::testing
