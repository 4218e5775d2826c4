// Real powers, as exp(y * log(x)). The product magnifies the logarithm's error, so that needs extra digits.
#include <numbers>

#include "graph/lower/expansions.h"
#include "graph/lower/ranges.h"

namespace fusible::detail {
namespace {

// Float32 gets them by working in f64.
Value single_power(Value x, Value y) {
  const auto widen = [](Value value) { return convert(value, Type::f64); };
  const auto [exponent, excess] = reduce_log(x);
  const Value f = widen(excess);
  const Value s = f / (2 + f);
  constexpr double log2e = std::numbers::log2e;
  const Value series = horner(s * s, {0.2357749185019769 * log2e, 0.2853760653840834 * log2e,
                                      0.40000329275229063 * log2e, 0.6666666568079571 * log2e, 2 * log2e});
  const Value t = clamp(widen(y) * fma(s, series, widen(exponent)), -200, 200);

  const Value shifted = t + shifter(twice, twice.bias);
  const Value r = t - (shifted - shifter(twice, twice.bias));
  const Value two_to_r = horner(r, {0.00015351967050332177, 0.0013398294781802262, 0.009618439853531363,
                                    0.05550334408310516, 0.240226479275493, 0.693147201466863, 1});
  return convert(two_to_r * power_of_two(bits_of(shifted), t), Type::f32);
}

// A number as the sum of an f64 and a much smaller one.
struct Pair {
  Value high;
  Value low;
};

// Exact if a is zero or not smaller than b.
Pair exact_sum(Value a, Value b) {
  const Value sum = a + b;
  return {sum, (a - sum) + b};
}

Pair product(Value a, const Pair& b) {
  const Value high = a * b.high;
  return {high, fma(a, b.low, fma(a, b.high, -high))};
}

// log(1 + f) = 2s + 2/3 s^3 + ... with s = f / (2 + f). The first two terms are kept as pairs, which gives 64 bits.
Pair precise_log(Value x) {
  const auto [exponent, f] = reduce_log(x);
  const Pair divisor = exact_sum(like(f, 2), f);
  const Value inverse = 1 / divisor.high;
  const Value s = f * inverse;
  const Value s_low = fma(-s, divisor.low, fma(-s, divisor.high, f)) * inverse;
  const Value z = s * s;
  const Pair cube = product(s, {z, fma(s, s, -z)});
  const Pair second = product(like(f, 2.0 / 3), cube);
  // (2 * atanh(s) - 2s - 2/3 s^3) / s^5
  const Value series =
      horner(z, {0.11992851875213395, 0.11674310707629065, 0.13336345264964364, 0.15384556055006218,
                 0.18181818884017042, 0.22222222217405838, 0.28571428571445756, 0.39999999999999974});
  constexpr double rest_of_two_thirds = 0x1p-53 / 3;
  const Value rest =
      fma(cube.high, fma(z, series, rest_of_two_thirds), fma(s_low + s_low, fma(z, z + 1, 1), second.low));
  const Pair fraction = exact_sum(s + s, second.high);
  const Pair whole = exact_sum(exponent * twice.ln2_high, fraction.high);
  const Pair total = exact_sum(whole.high, fma(exponent, twice.ln2_low, whole.low + fraction.low) + rest);
  return {select(isfinite(exponent), total.high, exponent), total.low};
}

Value double_power(Value x, Value y) {
  const Pair t = product(y, precise_log(x));
  const Value inside = clamp(t.high, twice.exp_lowest, twice.exp_highest);
  return value_of(reduce_exp(inside, select(inside == t.high, t.low, 0), 2 * twice.bias));
}

}  // namespace

Value expand_pow(Value x, Value y) {
  const Value size = select(fabs(x) == 1, 1, (is_wide(x.type()) ? double_power : single_power)(fabs(x), y));
  const Value is_whole = floor(y) == y;
  const Value is_odd = is_whole & (floor(0.5 * y) != 0.5 * y);
  const Value is_undefined = ~is_whole & (x < 0) & (x > -infinity);
  return select(y == 0, 1, select(is_undefined, not_a_number, select(is_odd, copysign(size, x), size)));
}

}  // namespace fusible::detail
