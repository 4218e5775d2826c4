#include "backend/cpu/library/roots.h"

#include <gtest/gtest.h>

#include <cmath>
#include <numbers>

namespace fusible::detail::cpu {
namespace {

long double ulps(double got, long double exact) {
  return std::abs(got - exact) / std::ldexp(1.0L, std::ilogb(exact) - 52);
}

// Further round, the long double angle would have too few digits to judge by.
TEST(Roots, AreWithinHalfAnUlpAndAHundredthInTheFirstOctant) {
  for (const std::int64_t n : {9L, 1000L, 65'537L, 1'000'000'007L, (1L << 50) + 1}) {
    for (std::int64_t k = 1; 8 * k <= n; k += 1 + k / 500) {
      const long double angle = 2 * std::numbers::pi_v<long double> * k / n;
      ASSERT_LT(ulps(root(k, n).real(), std::cos(angle)), 0.51) << k << " / " << n;
      ASSERT_LT(ulps(root(k, n).imag(), -std::sin(angle)), 0.51) << k << " / " << n;
    }
  }
}

TEST(Roots, AreExactWhereTheyCanBe) {
  using Complex = std::complex<double>;
  const double half_root_two = std::sqrt(0.5);
  const double half_root_three = std::sqrt(0.75);
  EXPECT_EQ(root(0, 7), Complex(1, 0));
  EXPECT_EQ(root(3, 12), Complex(0, -1));
  EXPECT_EQ(root(5, 10), Complex(-1, 0));
  EXPECT_EQ(root(15, 24), Complex(-half_root_two, half_root_two));
  EXPECT_EQ(root(1, 3), Complex(-0.5, -half_root_three));
  EXPECT_EQ(root(11, 12), Complex(half_root_three, 0.5));
}

}  // namespace
}  // namespace fusible::detail::cpu
