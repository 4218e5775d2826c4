// Making arrays, viewing them and writing through the views.
#include "support.h"

namespace fusible::testing {
namespace {

TEST(Creation, FillsRangesAndDiagonals) {
  EXPECT_EQ(doubles(zeros({2})), (Doubles{0, 0}));
  EXPECT_EQ(integers(full({2, 2}, arange(2))), (Integers{0, 1, 0, 1}));
  EXPECT_EQ(integers(arange(5, -2, -3)), (Integers{5, 2, -1}));
  EXPECT_EQ(doubles(linspace(0, 1, 3)), (Doubles{0, 0.5, 1}));
  EXPECT_EQ(doubles(linspace(0, 1, 4, false)), (Doubles{0, 0.25, 0.5, 0.75}));
  EXPECT_EQ(doubles(eye(2, 3, 1)), (Doubles{0, 1, 0, 0, 0, 1}));
  EXPECT_TRUE(throws<ValueError>("step", [] { arange(0, 1, 0); }));
  EXPECT_TRUE(throws<ValueError>("negative", [] { ones({-1}); }));
}

TEST(Indexing, FollowsPython) {
  const Array x = counting({3, 4});
  EXPECT_EQ(integers(x[-1]), (Integers{8, 9, 10, 11}));
  EXPECT_EQ(integers(x[{1, 2}]), Integers{6});
  EXPECT_EQ(integers(x[{ellipsis, 1}]), (Integers{1, 5, 9}));
  EXPECT_EQ(integers(x[{Slice{.step = -2}, Slice{1, 99, 2}}]), (Integers{9, 11, 1, 3}));
  EXPECT_EQ((x[{newaxis, Slice{2, 1}, newaxis}].shape()), (Shape{1, 0, 1, 4}));
}

TEST(Indexing, BadIndicesThrow) {
  const Array x = counting({3, 4});
  EXPECT_TRUE(throws<IndexError>("out of bounds for axis 1", [&] { x[{0, -5}]; }));
  EXPECT_TRUE(throws<IndexError>("too many", [&] { x[{0, 0, 0}]; }));
  EXPECT_TRUE(throws<IndexError>("ellipsis", [&] { x[{ellipsis, ellipsis}]; }));
  EXPECT_TRUE(throws<ValueError>("step", [&] { x[Slice{.step = 0}]; }));
}

TEST(Views, ReshapeKeepsCOrderAndCopiesOnlyWhenItMust) {
  const Array x = counting({2, 3});
  const Array transposed = permute_dims(x, {1, 0});
  const Array view = x.reshape({-1});
  const Array copied = transposed.reshape({6});
  x.set({0, 0}, 9);
  EXPECT_EQ(integers(view), (Integers{9, 1, 2, 3, 4, 5}));
  EXPECT_EQ(integers(copied), (Integers{0, 3, 1, 4, 2, 5}));
  EXPECT_TRUE(throws<ValueError>("without a copy", [&] { reshape(transposed, {6}, false); }));
  EXPECT_TRUE(throws<ValueError>("reshape", [&] { x.reshape({4}); }));
}

TEST(Views, ABroadcastViewIsReadOnly) {
  const Array repeated = broadcast_to(arange(2), {2, 2});
  EXPECT_TRUE(throws<ValueError>("read-only", [&] { repeated.set({0}, 1); }));
  EXPECT_EQ(integers(repeated), (Integers{0, 1, 0, 1}));
}

TEST(Writes, ShowInHandlesAndViewsButNotInCopiesOrEarlierResults) {
  Array x = counting({4});
  const Array handle = x;
  const Array view = x[Slice{2}];
  const Array duplicate = x.copy();
  const Array pending = x * 10;
  view.set({0}, -1);
  x += 1;
  EXPECT_EQ(integers(handle), (Integers{1, 2, 0, 4}));
  EXPECT_EQ(integers(view), (Integers{0, 4}));
  EXPECT_EQ(integers(duplicate), (Integers{0, 1, 2, 3}));
  EXPECT_EQ(integers(pending), (Integers{0, 10, 20, 30}));
}

TEST(Writes, BroadcastAndCastTheValue) {
  const Array x = zeros({2, 3}, DType::int64);
  x.set({Slice{}, Slice{1}}, asarray<double>({1.9, -2.9}));
  EXPECT_EQ(integers(x), (Integers{0, 1, -2, 0, 1, -2}));
}

TEST(Writes, ThatOverlapReadTheOldValues) {
  const Array x = counting({5});
  Array tail = x[Slice{1}];
  tail += x[Slice{0, -1}];
  EXPECT_EQ(integers(x), (Integers{0, 1, 3, 5, 7}));
  Array matrix = counting({2, 2});
  matrix += matrix_transpose(matrix);
  EXPECT_EQ(integers(matrix), (Integers{0, 3, 3, 6}));
}

TEST(Writes, AnElementIsACopyThatInPlaceOperatorsRebind) {
  const Array x = counting({3});
  Array element = x[1];
  const Array other = element;
  element += 10;
  EXPECT_EQ(integers(element), Integers{11});
  EXPECT_EQ(integers(other), Integers{1});
  EXPECT_EQ(integers(x), (Integers{0, 1, 2}));
}

TEST(Writes, EachInPlaceOperatorAppliesItsOp) {
  Array x = asarray<std::int64_t>({7});
  EXPECT_EQ(integers(x -= 2), Integers{5});
  EXPECT_EQ(integers(x *= 5), Integers{25});
  EXPECT_EQ(integers(x %= 14), Integers{11});
  EXPECT_EQ(integers(x &= 6), Integers{2});
  EXPECT_EQ(integers(x |= 3), Integers{3});
  EXPECT_EQ(integers(x ^= 5), Integers{6});
  EXPECT_EQ(integers(x <<= 3), Integers{48});
  EXPECT_EQ(integers(x >>= 4), Integers{3});
  Array matrix = counting({2, 2}, DType::float64);
  EXPECT_EQ(doubles(matrix.update(Op::matmul, matrix) /= 2), (Doubles{1, 1.5, 3, 5.5}));
}

TEST(Writes, ThatFailChangeNothing) {
  Array x = counting({3});
  EXPECT_TRUE(throws<TypeError>("float64", [&] { x /= 2; }));
  EXPECT_TRUE(throws<ValueError>("(2, 3)", [&] { x += counting({2, 3}); }));
  EXPECT_TRUE(throws<ValueError>("(2,)", [&] { x.set({ellipsis}, arange(2)); }));
  EXPECT_EQ(integers(x), (Integers{0, 1, 2}));
}

}  // namespace
}  // namespace fusible::testing
