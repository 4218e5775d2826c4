// The C++ spellings of rearranging and of statistics. Their values are tested at length from Python.
#include "fusible/statistics.h"
#include "support.h"

namespace fusible::testing {
namespace {

TEST(Manipulation, ViewsTakeOneAxisOrSeveral) {
  const Array x = counting({2, 3});
  EXPECT_EQ(expand_dims(x, {0, -1}).shape(), (Shape{1, 2, 3, 1}));
  EXPECT_EQ(squeeze(expand_dims(x, 1)).shape(), x.shape());
  EXPECT_EQ(integers(flip(x, 0)), (Integers{3, 4, 5, 0, 1, 2}));
  EXPECT_EQ(integers(moveaxis(x, 0, -1)), (Integers{0, 3, 1, 4, 2, 5}));
  EXPECT_EQ(integers(diagonal(x, 1)), (Integers{1, 5}));
  EXPECT_EQ(broadcast_shapes({{2, 1}, {3}}), x.shape());
}

TEST(Manipulation, CopiesRearrange) {
  const Array x = counting({3});
  EXPECT_EQ(integers(stack({x, x + 3}, 1)), (Integers{0, 3, 1, 4, 2, 5}));
  EXPECT_EQ(integers(roll(x, {INT64_MIN})), (Integers{2, 0, 1}));
  EXPECT_EQ(integers(repeat(x, 2)), (Integers{0, 0, 1, 1, 2, 2}));
  EXPECT_EQ(integers(repeat(x, x)), (Integers{1, 2, 2}));
  EXPECT_EQ(integers(tile(x, {2})), (Integers{0, 1, 2, 0, 1, 2}));
  EXPECT_EQ(integers(pad(x, {{1, 2, 7, x[1]}})), (Integers{7, 0, 1, 2, 1, 1}));
  EXPECT_EQ(integers(pad(x, {{2, 1}}, PadMode::reflect)), (Integers{2, 1, 0, 1, 2, 1}));
  EXPECT_TRUE(throws<ValueError>("pad: there are widths for 2 axes", [&] { pad(x, {{1, 1}, {1, 1}}); }));
}

TEST(Statistics, DefaultToTheLastAxisOrToAll) {
  const Array x = zeros({3, 2});
  EXPECT_EQ(doubles(softmax(x)), Doubles(6, 0.5));
  EXPECT_EQ(logsumexp(x).ndim(), 0);
  EXPECT_EQ(integers(diff(counting({2, 2}))), (Integers{1, 1}));
  EXPECT_EQ(integers(count_nonzero(counting({2, 2}))), Integers{3});
}

}  // namespace
}  // namespace fusible::testing
