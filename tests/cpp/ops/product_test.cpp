// Tiled products, on whole numbers so that every sum is exact.
#include "support.h"

namespace fusible::testing {
namespace {

Array whole_numbers(const Shape& shape, DType dtype) {
  Array x = astype(counting(shape) * 7919 % 13 - 6, dtype);
  eval(x);
  return x;
}

// Integers have no tiles.
Array exact_product(const Array& a, const Array& b) {
  return matmul(astype(a, DType::int32), astype(b, DType::int32));
}

bool are_equal(const Array& a, const Array& b) { return integers(count_nonzero(a != b)) == Integers{0}; }

TEST(Tiles, ReadEachDtypeAndLayoutToItsLastElement) {
  for (const DType dtype : {DType::float32, DType::bfloat16, DType::float16, DType::int8}) {
    for (const std::int64_t rows : {1, 2, 3, 4, 5, 13, 23}) {
      const Array x = whole_numbers({rows, 275}, DType::float32);
      const Array scales = whole_numbers({141}, DType::float32);
      for (const Array& w :
           {whole_numbers({275, 141}, dtype), matrix_transpose(whole_numbers({141, 275}, dtype))}) {
        const Array expected = exact_product(x, w);
        for (int turn = 0; turn < 4; ++turn) EXPECT_TRUE(are_equal(matmul(x, w), expected)) << name(dtype) << rows;
        EXPECT_TRUE(are_equal(matmul(x, w * scales), expected * scales)) << name(dtype) << rows;
      }
    }
  }
}

TEST(Tiles, TakeLongRowsAndLongSums) {
  for (const auto [m, k, n] : {std::array{1, 20, 2300}, std::array{1, 9000, 70}, std::array{17, 8500, 19}}) {
    const Array x = matrix_transpose(whole_numbers({k, m}, DType::float32));
    const Array w = whole_numbers({k, n}, DType::float32);
    EXPECT_TRUE(are_equal(matmul(x, w), exact_product(x, w))) << m << ' ' << k << ' ' << n;
  }
}

TEST(Tiles, RunBlocksOfRowsThroughAChain) {
  const Array q = whole_numbers({2, 3, 290, 16}, DType::float32);
  const Array seen = whole_numbers({2, 1, 1, 290}, DType::int8) > 0;
  const auto attend = [&](const auto& multiply) {
    const Array scores = where(seen, multiply(q, matrix_transpose(q)), 0);
    return multiply(scores - max(scores, -1, true), q);
  };
  EXPECT_TRUE(
      are_equal(attend([](const Array& a, const Array& b) { return matmul(a, b); }), attend(exact_product)));
}

}  // namespace
}  // namespace fusible::testing
