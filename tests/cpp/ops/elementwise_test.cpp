#include <cmath>
#include <complex>
#include <limits>
#include <numeric>

#include "support.h"

namespace fusible::testing {
namespace {

TEST(Elementwise, FunctionsAndMethodsMatchTheStandardLibrary) {
  struct Row {
    Array (*function)(const Operand&);
    Array (Array::*method)() const;
    double (*expected)(double);
    double shift = 0;  // moves the inputs into the function's domain
  };
  const std::vector<Row> rows{
      {abs, &Array::abs, std::fabs},
      {acos, &Array::acos, std::acos},
      {acosh, &Array::acosh, std::acosh, 2},
      {asin, &Array::asin, std::asin},
      {asinh, &Array::asinh, std::asinh},
      {atan, &Array::atan, std::atan},
      {atanh, &Array::atanh, std::atanh},
      {ceil, &Array::ceil, std::ceil},
      {cos, &Array::cos, std::cos},
      {cosh, &Array::cosh, std::cosh},
      {exp, &Array::exp, std::exp},
      {floor, &Array::floor, std::floor},
      {log, &Array::log, std::log, 1},
      {round, &Array::round, std::rint, 2},
      {sin, &Array::sin, std::sin},
      {sinh, &Array::sinh, std::sinh},
      {sqrt, &Array::sqrt, std::sqrt, 1},
      {tan, &Array::tan, std::tan},
      {tanh, &Array::tanh, std::tanh},
      {trunc, &Array::trunc, std::trunc, -1},
      {recip, &Array::recip, [](double x) { return 1 / x; }},
      {rsqrt, &Array::rsqrt, [](double x) { return 1 / std::sqrt(x); }, 1},
      {sigmoid, &Array::sigmoid, [](double x) { return 1 / (1 + std::exp(-x)); }},
      {sign, &Array::sign, [](double x) { return std::copysign(1.0, x); }},
  };
  for (const Row& row : rows) {
    SCOPED_TRACE(&row - rows.data());
    Doubles inputs{-0.9, -0.5, -1e-3, 1e-9, 0.3, 0.5, 0.99};
    for (double& input : inputs) input += row.shift;
    const Array x = asarray(inputs);
    const Doubles results = doubles(row.function(x));
    for (std::size_t i = 0; i < inputs.size(); ++i) EXPECT_DOUBLE_EQ(results[i], row.expected(inputs[i]));
    EXPECT_EQ(doubles((x.*row.method)()), results);
  }
}

TEST(Elementwise, ArithmeticOperatorsTakeAScalarOnEitherSide) {
  const Array x = asarray<double>({1, 2, -4});
  EXPECT_EQ(doubles(2 * x + 1), (Doubles{3, 5, -7}));
  EXPECT_EQ(doubles(1 - x), (Doubles{0, -1, 5}));
  EXPECT_EQ(doubles(1 / -x), (Doubles{-1, -0.5, 0.25}));
  EXPECT_EQ(doubles(x / 49), (Doubles{1.0 / 49, 2.0 / 49, -4.0 / 49}));
  EXPECT_EQ(doubles(pow(2, x)), (Doubles{2, 4, 0.0625}));
}

TEST(Elementwise, ComparisonAndBitwiseOperatorsMeanWhatTheyDoOnIntegers) {
  const Array x = asarray<std::int64_t>({-6, 3, 12});
  EXPECT_EQ(bools(x < 3), (Bools{true, false, false}));
  EXPECT_EQ(bools(x <= 3), (Bools{true, true, false}));
  EXPECT_EQ(bools(x > 3), (Bools{false, false, true}));
  EXPECT_EQ(bools(x >= 3), (Bools{false, true, true}));
  EXPECT_EQ(bools(x == 3), (Bools{false, true, false}));
  EXPECT_EQ(bools(!(x != 3)), (Bools{false, true, false}));
  EXPECT_EQ(integers(x & 6), (Integers{-6 & 6, 3 & 6, 12 & 6}));
  EXPECT_EQ(integers(x | 6), (Integers{-6 | 6, 3 | 6, 12 | 6}));
  EXPECT_EQ(integers(x ^ 6), (Integers{-6 ^ 6, 3 ^ 6, 12 ^ 6}));
  EXPECT_EQ(integers(~x), (Integers{5, -4, -13}));
  EXPECT_EQ(integers(x << 2), (Integers{-24, 12, 48}));
  EXPECT_EQ(integers(x >> 2), (Integers{-2, 0, 3}));
}

TEST(Elementwise, IntegerDivisionRoundsDownAndNeverTraps) {
  constexpr std::int64_t least = std::numeric_limits<std::int64_t>::min();
  const Array x = asarray<std::int64_t>({-3, 3, 7, 5, least});
  const Array y = asarray<std::int64_t>({2, -2, 2, 0, -1});
  EXPECT_EQ(integers(floor_divide(x, y)), (Integers{-2, -2, 3, 0, least}));
  EXPECT_EQ(integers(x % y), (Integers{1, -1, 1, 0, 0}));
  EXPECT_EQ(integers(x % 4), (Integers{1, 3, 3, 1, 0}));
}

TEST(Elementwise, GcdAndLcmBroadcastAndMatchTheStandardLibrary) {
  const Array values = arange(-20, 21);
  const Array column = values[{Slice{}, newaxis}];
  Integers divisors;
  Integers multiples;
  for (int a = -20; a <= 20; ++a) {
    for (int b = -20; b <= 20; ++b) {
      divisors.push_back(std::gcd(a, b));
      multiples.push_back(std::lcm(a, b));
    }
  }
  EXPECT_EQ(integers(gcd(column, values)), divisors);
  EXPECT_EQ(integers(column.lcm(values)), multiples);
}

TEST(Elementwise, OnlyFmaRoundsAProductAndASumOnce) {
  const Array x = asarray<double>({1 + 0x1p-30});
  EXPECT_EQ(doubles(fma(x, x, -1)), Doubles{0x1p-29 + 0x1p-60});
  EXPECT_EQ(doubles(x * x - 1), Doubles{0x1p-29});
}

TEST(Elementwise, ComplexNumbersMultiplyAndHaveAModulus) {
  using Complex = std::complex<double>;
  const Array z = asarray<Complex>({{3, 4}, {0, -2}});
  EXPECT_EQ((z * Complex(1, 2)).to_vector<Complex>(), (std::vector<Complex>{{-5, 10}, {4, -2}}));
  EXPECT_EQ(doubles(abs(z)), (Doubles{5, 2}));
}

TEST(Elementwise, WhereAndClipChooseElements) {
  const Array x = arange(5);
  EXPECT_EQ(integers(where(x % 2 == 0, x, -1)), (Integers{0, -1, 2, -1, 4}));
  EXPECT_EQ(integers(clip(x, 1, 3)), (Integers{1, 1, 2, 3, 3}));
  EXPECT_EQ(integers(x.clip(std::nullopt, 2)), (Integers{0, 1, 2, 2, 2}));
  EXPECT_EQ(integers(x.clip(2, std::nullopt)), (Integers{2, 2, 2, 3, 4}));
}

TEST(Elementwise, ArraysPromoteAndScalarsAreWeak) {
  const Array bytes = asarray<std::int8_t>({127});
  EXPECT_EQ((bytes + 1).to_vector<std::int8_t>(), std::vector<std::int8_t>{-128});
  EXPECT_EQ((bytes + ones({1}, DType::uint8)).to_vector<std::int16_t>(), std::vector<std::int16_t>{128});
  EXPECT_EQ(doubles(bytes / 2), Doubles{63.5});
  EXPECT_EQ((ones({1}, DType::float32) * 0.1).dtype(), DType::float32);
  EXPECT_EQ(promote_types(DType::int64, DType::uint64), DType::float64);
}

TEST(Elementwise, CastsToIntegersSaturateAndNanGivesZero) {
  const Array x = asarray<double>({-1e30, -2.9, NAN, 2.9, INFINITY});
  EXPECT_EQ(x.astype(DType::int16).to_vector<std::int16_t>(), (std::vector<std::int16_t>{-32768, -2, 0, 2, 32767}));
}

TEST(Elementwise, MistakesThrowAtTheCallAndLeaveArraysUsable) {
  const Array x = arange(3);
  EXPECT_TRUE(throws<ValueError>("add: shapes (3,) and (4,)", [&] { x + arange(4); }));
  EXPECT_TRUE(throws<TypeError>("gcd", [&] { gcd(x, 1.5); }));
  EXPECT_TRUE(throws<OverflowError>("300", [&] { x.astype(DType::int8) + 300; }));
  EXPECT_TRUE(throws<ValueError>("pow", [&] { pow(x, -1); }));
  EXPECT_TRUE(throws<TypeError>("elementwise", [&] { elementwise(Op::add, std::array{Operand(x)}); }));
  EXPECT_EQ(integers(x), (Integers{0, 1, 2}));
}

}  // namespace
}  // namespace fusible::testing
