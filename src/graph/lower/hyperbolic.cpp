// The real hyperbolic functions and their inverses.
#include <numbers>

#include "graph/lower/expansions.h"
#include "graph/lower/lower.h"
#include "graph/lower/ranges.h"

namespace fusible::detail {
namespace {

// Past this, sqrt(x^2 + 1) and sqrt(x^2 - 1) round to x, and x^2 might overflow.
constexpr double huge = 0x1p30;

// exp(|x|) / 4 + addend, which is finite wherever sinh and cosh are.
Value quarter_exp(Value x, double addend) {
  const Format& format = format_of(x);
  const auto [bits, excess] = reduce_exp(min(format.exp_highest + 0.5, fabs(x)), format.bias - 2);
  const Value scale = power_of_two(bits, x);
  return fma(excess, scale, addend == 0 ? scale : scale + addend);
}

// log(1 + excess), or for a huge x, log(2x).
Value area(Value x, Value excess) {
  const Value logarithm = lower_log1p(select(x > huge, x - 1, excess)).re;
  return select(x > huge, logarithm + std::numbers::ln2, logarithm);
}

}  // namespace

Value expand_cosh(Value x) {
  const Value quarter = quarter_exp(x, 0);
  return fma(quarter, 2, 0.125 / quarter);
}

// sinh(a) = (t + t / (t + 1)) / 2 with t = exp(a) - 1. A quarter of a subnormal t would lose digits.
Value expand_sinh(Value x) {
  const Value quarter = quarter_exp(x, -0.25);
  const Value share = min(quarter / (quarter + 0.25), 1);
  return select(fabs(x) < 1 / huge, x, copysign(fma(quarter, 2, 0.5 * share), x));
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

Value expand_acosh(Value x) {
  const Value t = x - 1;
  return select(x < 1, not_a_number, area(x, t + sqrt(fma(t, t, t + t))));
}

Value expand_asinh(Value x) {
  const Value a = fabs(x);
  return copysign(area(a, fma(a, a / (1 + sqrt(fma(a, a, 1))), a)), x);
}

Value expand_atanh(Value x) {
  const Value a = fabs(x);
  return copysign(0.5 * lower_log1p((a + a) / (1 - a)).re, x);
}

}  // namespace fusible::detail
