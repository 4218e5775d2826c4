// The relatives of exp and log: other bases, and the forms that are accurate near zero.
#include <numbers>

#include "graph/lower/expansions.h"
#include "graph/lower/lower.h"
#include "graph/lower/ranges.h"

namespace fusible::detail {
namespace {

Value exp2(Value x) {
  const Format& format = format_of(x);
  const Value inside = clamp(x, -format.bias - format.fraction_bits - 2, format.bias + 1);
  const double shift = shifter(format, 2 * format.bias);
  const Value shifted = inside + shift;
  const Value r = inside - (shifted - shift);
  // (2^r - 1) / r, for |r| <= 1/2
  const Value slope =
      horner(r, {0.00015467365, 0.0013400433, 0.0096180355, 0.05550327, 0.2402265, 0.6931472},
             {4.456675463639861e-10, 7.073902135694472e-09, 1.0178051192117847e-07, 1.3215434544689183e-06,
              1.5252733856295574e-05, 0.00015403530458701895, 0.001333355814639035, 0.00961812910759275,
              0.0555041086648217, 0.24022650695910136, 0.6931471805599453});
  return value_of({bits_of(shifted), r * slope});
}

// Half of the result is worked out, since the whole scale may overflow where the result does not.
Value expm1(Value x) {
  const Format& format = format_of(x);
  const auto [bits, excess] = reduce_exp(clamp(x, -40, format.exp_highest), format.bias - 1);
  const Value scale = power_of_two(bits, x);
  return select(fabs(x) < 0x1p-60, x, 2 * fma(excess, scale, scale - 0.5));
}

// log(1 + f) * factor, for the excess of a Logarithm. The factor is used to more digits than f has. It must
// have at most 64 bits, so that every machine's long double holds the same number.
Value log_times(Value f, long double factor) {
  const double high = is_wide(f.type()) ? static_cast<double>(factor) : static_cast<float>(factor);
  return fma(f, high, fma(log_tail(f), high, f * static_cast<double>(factor - high)));
}

Value log2(Value x) {
  const auto [exponent, f] = reduce_log(x);
  return exponent + log_times(f, 0xb.8aa3b295c17f0bcp-3L);
}

// The exponent's product with `high` is exact, so a power of ten gives a whole number.
Value log10(Value x) {
  constexpr double high = 0x1.344p-2;
  constexpr double low = 0x1.3509f79fef312p-18;
  const auto [exponent, f] = reduce_log(x);
  return fma(exponent, high, fma(exponent, low, log_times(f, 0xd.e5bd8a937287195p-5L)));
}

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

Number lower_exp2(const Number& x) { return x.is_complex() ? complex_exp2(x) : exp2(x.re); }
Number lower_log2(const Number& x) { return x.is_complex() ? scaled_log(x, std::numbers::log2e) : log2(x.re); }
Number lower_log10(const Number& x) { return x.is_complex() ? scaled_log(x, std::numbers::log10e) : log10(x.re); }

// Only the real part cancels. It is expm1(a) * cos(b) - (1 - cos(b)).
Number lower_expm1(const Number& x) {
  if (!x.is_complex()) return expm1(x.re);
  const Number power = lower_exp(x);
  const Value sine = call("sin", 0.5 * x.im);
  const Value versine = 2 * sine * sine;
  const Value near = fma(expm1(x.re), 1 - versine, 0 - versine);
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
