#include "core/layout.h"

#include <algorithm>
#include <random>

#include "support.h"

namespace fusible::detail {
namespace {

using namespace testing;

// Every position that a layout visits, in C order.
Integers positions(const Layout& layout) {
  Integers result{layout.offset};
  for (std::size_t axis = 0; axis < layout.shape.size(); ++axis) {
    Integers longer;
    for (const std::int64_t start : result) {
      for (std::int64_t i = 0; i < layout.shape[axis]; ++i) longer.push_back(start + i * layout.strides[axis]);
    }
    result = std::move(longer);
  }
  return result;
}

Integers looked_up(const Layout& outer, const Layout& inner) {
  const Integers table = positions(inner);
  Integers result = positions(outer);
  for (std::int64_t& position : result) position = table.at(position);
  return result;
}

Layout random_layout(std::mt19937& random) {
  const auto between = [&](int low, int high) { return std::uniform_int_distribution(low, high)(random); };
  Layout layout{{}, {}, between(0, 12)};
  for (int rank = between(0, 3); rank > 0; --rank) {
    layout.shape.push_back(between(1, 4));
    layout.strides.push_back(between(-4, 8));
  }
  return layout;
}

TEST(Dims, KeepsItsValuesWhenItOutgrowsItsInlineStorage) {
  Dims dims;
  Integers expected;
  for (std::int64_t i = 0; i < 10; ++i) {
    dims.push_back(i * i);
    expected.push_back(i * i);
    const Dims copy = dims;
    EXPECT_EQ(Integers(copy.begin(), copy.end()), expected);
  }
}

TEST(Layout, DenseCountsInCOrder) {
  EXPECT_EQ(dense({2, 3, 4}).strides, (Dims{12, 4, 1}));
  EXPECT_EQ(positions(dense({2, 1, 3})), (Integers{0, 1, 2, 3, 4, 5}));
  EXPECT_EQ(positions(dense({})), Integers{0});
}

TEST(Layout, SpanAndContiguityMatchTheVisitedPositions) {
  std::mt19937 random(1);
  for (int trial = 0; trial < 2000; ++trial) {
    const Layout layout = random_layout(random);
    const Integers visited = positions(layout);
    ASSERT_EQ(count(layout.shape), std::ssize(visited));
    ASSERT_EQ(span_of(layout).first, std::ranges::min(visited));
    ASSERT_EQ(span_of(layout).last, std::ranges::max(visited));
    const auto gap = std::ranges::adjacent_find(visited, [](auto a, auto b) { return b != a + 1; });
    ASSERT_EQ(is_contiguous(layout), gap == visited.end());
  }
}

TEST(Layout, BroadcastRepeatsNewAndUnitAxes) {
  const Layout repeated = broadcast({{2, 1}, {5, 1}, 3}, {2, 2, 2});
  EXPECT_EQ(positions(repeated), (Integers{3, 3, 8, 8, 3, 3, 8, 8}));
  EXPECT_TRUE(is_broadcast(repeated));
  EXPECT_FALSE(is_broadcast(broadcast(dense({3}), {1, 3})));
}

TEST(Layout, PermuteTransposes) {
  EXPECT_EQ(positions(permute(dense({2, 3}), {1, 0})), (Integers{0, 3, 1, 4, 2, 5}));
}

TEST(Layout, ComposeEqualsLookingOneMapUpInTheOther) {
  std::mt19937 random(2);
  int composed = 0;
  int refused = 0;
  for (int trial = 0; trial < 40'000; ++trial) {
    const Layout outer = random_layout(random);
    const Layout inner = random_layout(random);
    if (span_of(outer).first < 0 || span_of(outer).last >= count(inner.shape)) continue;
    const std::optional<Layout> result = compose(outer, inner);
    ++(result ? composed : refused);
    if (result) {
      ASSERT_EQ(result->shape, outer.shape);
      ASSERT_EQ(positions(*result), looked_up(outer, inner)) << "trial " << trial;
    } else {
      ASSERT_FALSE(walks_axes(outer, inner.shape)) << "trial " << trial;
    }
  }
  EXPECT_GT(composed, 1000);
  EXPECT_GT(refused, 100);
}

TEST(Layout, ComposeCarriesOnlyBetweenAxesThatMerge) {
  EXPECT_EQ(compose(dense({6}), {{2, 3}, {6, 2}, 1}), (Layout{{6}, {2}, 1}));
  EXPECT_FALSE(compose(dense({6}), permute(dense({2, 3}), {1, 0})));
}

TEST(Layout, ImpossibleShapesAreRejected) {
  constexpr std::int64_t huge = std::int64_t{1} << 31;
  EXPECT_TRUE(throws<ValueError>("f: shape (2, -1)", [] { check_shape("f", {2, -1}, DType::int8); }));
  EXPECT_TRUE(throws<ValueError>("overflows", [] { check_shape("f", {huge, huge}, DType::int16); }));
  EXPECT_TRUE(throws<ValueError>("33 axes", [] { check_shape("f", Dims::filled(33, 1), DType::int8); }));
  EXPECT_NO_THROW(check_shape("f", {huge, huge}, DType::int8));
}

TEST(Layout, ShapesPrintAsPythonTuples) {
  EXPECT_EQ(describe(Shape{}), "()");
  EXPECT_EQ(describe(Shape{3}), "(3,)");
  EXPECT_EQ(describe(Shape{2, 3}), "(2, 3)");
}

std::set<std::int64_t> places_of(const Layout& layout) {
  std::set<std::int64_t> places;
  for (std::int64_t element = 0; element < count(layout.shape); ++element) {
    std::int64_t place = layout.offset;
    for (std::int64_t axis = std::ssize(layout.shape) - 1, rest = element; axis >= 0; rest /= layout.shape[axis--])
      place += rest % layout.shape[axis] * layout.strides[axis];
    places.insert(place);
  }
  return places;
}

Layout random_part(std::minstd_rand& random, const Shape& shape) {
  Layout part = dense(shape);
  for (std::size_t axis = 0; axis < shape.size(); ++axis) {
    const auto start = static_cast<std::int64_t>(random() % shape[axis]);
    const auto step = static_cast<std::int64_t>(1 + random() % 3);
    part.offset += start * part.strides[axis];
    part.shape[axis] = static_cast<std::int64_t>(1 + random() % ceil_div(shape[axis] - start, step));
    part.strides[axis] *= step;
  }
  return part;
}

TEST(Layout, APartAndItsGapsCoverTheArrayOnce) {
  std::minstd_rand random(3);
  for (int round = 0; round < 300; ++round) {
    const Layout part = random_part(random, {4, 5, 6});
    ASSERT_TRUE(is_rising(part));
    std::set<std::int64_t> places = places_of(part);
    std::int64_t elements = count(part.shape);
    for (const Layout& gap : gaps_of(part, 120)) {
      places.merge(places_of(gap));
      elements += count(gap.shape);
    }
    ASSERT_EQ(places, places_of(dense({120})));
    ASSERT_EQ(elements, 120);
  }
}

TEST(Layout, PartsThatAreSaidNotToOverlapDoNot) {
  std::minstd_rand random(4);
  int apart = 0;
  for (int round = 0; round < 3000; ++round) {
    const Layout a = random_part(random, {6, 8});
    Layout b = random_part(random, round % 4 == 0 ? Shape{8, 6} : Shape{6, 8});
    if (round % 3 == 0) b = {b.shape, {b.strides[0], -b.strides[1]}, b.offset + b.strides[1] * (b.shape[1] - 1)};
    if (may_overlap(a, b)) continue;
    apart += 1;
    for (const std::int64_t place : places_of(a)) ASSERT_FALSE(places_of(b).contains(place)) << round;
  }
  EXPECT_GT(apart, 2000);
}

}  // namespace
}  // namespace fusible::detail
