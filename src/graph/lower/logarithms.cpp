// The relatives of exp and log: other bases, and the forms that are accurate near zero.
#include <numbers>

#include "graph/lower/expansions.h"
#include "graph/lower/lower.h"

namespace fusible::detail {
namespace {

// The second term makes up, to first order, for what rounding 1 + x lost.
Value log1p(Value x) {
  const Value sum = 1 + x;
  const Value lost = x - (sum - 1);
  const Value result = expand_log(sum) + select(isfinite(x) & (lost != 0), lost / sum, 0);
  return select(x == 0, x, result);
}

Number scaled_log(const Number& z, double factor) {
  return each_part(lower_log(z), [&](Value part) { return part * factor; });
}

// exp(z * ln 2), times the exponential of what rounding that product lost.
Number complex_exp2(const Number& z) {
  const Number wide = cast(z, DType::complex128);
  const Number product = each_part(wide, [](Value part) { return part * std::numbers::ln2; });
  const auto lost = [](Value part, Value rounded) {
    return select(isfinite(part), fma(part, 0x1.abc9e3b39803fp-56, fma(part, std::numbers::ln2, -rounded)), 0);
  };
  const Number power = lower_exp(product);
  const Number better = lower_multiply(power, lower_exp({lost(wide.re, product.re), lost(wide.im, product.im)}));
  const auto best = [&](Value plain, Value corrected) {
    return convert(select(isfinite(corrected) & (plain != 0), corrected, plain), z.re.type());
  };
  return {best(power.re, better.re), best(power.im, better.im)};
}

}  // namespace

Number lower_exp2(const Number& x) { return x.is_complex() ? complex_exp2(x) : call("exp2", x.re); }
Number lower_log2(const Number& x) {
  return x.is_complex() ? scaled_log(x, std::numbers::log2e) : call("log2", x.re);
}
Number lower_log10(const Number& x) {
  return x.is_complex() ? scaled_log(x, std::numbers::log10e) : call("log10", x.re);
}

// Only the real part cancels. It is expm1(a) * cos(b) - (1 - cos(b)).
Number lower_expm1(const Number& x) {
  if (!x.is_complex()) return call("expm1", x.re);
  const Number power = lower_exp(x);
  const Value sine = call("sin", 0.5 * x.im);
  const Value versine = 2 * sine * sine;
  const Value near = fma(call("expm1", x.re), 1 - versine, 0 - versine);
  return {select((fabs(x.re) < 1) & (versine < 0.5), near, power.re - 1), power.im};
}

// Only the real part suffers from adding 1. It is log1p(abs(1 + x)^2 - 1) / 2.
Number lower_log1p(const Number& x) {
  if (!x.is_complex()) return log1p(x.re);
  const Number plain = lower_log({1 + x.re, x.im});
  const Value near = 0.5 * log1p(fma(x.im, x.im, fma(x.re, x.re, 2 * x.re)));
  return {select((x.re > -0.5) & (x.re < 1) & (fabs(x.im) < 1), near, plain.re), plain.im};
}

// Equal infinities have no difference. The rounding of any other is put back, since exp would magnify it.
Number lower_logaddexp(const Number& x, const Number& y) {
  const Value is_ordered = x.re < y.re;
  const Value large = select(is_ordered, y.re, x.re);
  const Value small = select(is_ordered, x.re, y.re);
  const Value gap = select(small == large, 0, small - large);
  const Value lost = select(gap > -1000, (small - gap) - large, 0);
  const Value ratio = expand_exp(gap);
  return large + log1p(fma(ratio, select(isfinite(large), lost, 0), ratio));
}

}  // namespace fusible::detail
