// Each polynomial is a minimax fit (Remez) over its reduced range, with the highest power first.
#include "graph/lower/expansions.h"

#include <numbers>

#include "graph/lower/ranges.h"

namespace fusible::detail {

Value expand_exp(Value x) {
  const Format& format = format_of(x);
  return value_of(reduce_exp(clamp(x, format.exp_lowest, format.exp_highest), 2 * format.bias));
}

Value expand_log(Value x) {
  const Format& format = format_of(x);
  const auto [exponent, f] = reduce_log(x);
  return fma(exponent, format.ln2_high, f + fma(exponent, format.ln2_low, log_tail(f)));
}

// tanh(a) = t / (t + 2) with t = exp(2a) - 1, which neither cancels near zero nor passes one.
Value expand_tanh(Value x) {
  const Format& format = format_of(x);
  const Value a = min(format.tanh_limit, fabs(x));
  const auto [bits, excess] = reduce_exp(a + a, format.bias);
  const Value scale = power_of_two(bits, x);
  const Value t = fma(excess, scale, scale - 1);
  return copysign(t / (t + 2), x);
}

Value expand_pow(Value x, Value y) {
  const auto widen = [](Value value) { return convert(value, Type::f64); };
  const auto [exponent, excess] = reduce_log(fabs(x));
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
  const Value size = select(fabs(x) == 1, 1, convert(two_to_r * power_of_two(bits_of(shifted), t), Type::f32));

  const Value is_whole = floor(y) == y;
  const Value is_odd = is_whole & (floor(0.5 * y) != 0.5 * y);
  const Value is_undefined = ~is_whole & (x < 0) & (x > -infinity);
  return select(y == 0, 1, select(is_undefined, not_a_number, select(is_odd, copysign(size, x), size)));
}

}  // namespace fusible::detail
