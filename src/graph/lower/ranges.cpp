// Each polynomial is a minimax fit (Remez) over its reduced range.
#include "graph/lower/ranges.h"

#include <numbers>

namespace fusible::detail {
namespace {

// x = n * ln2_high + high, exactly.
struct Split {
  Value exponent_bits;
  Value n;
  Value high;
};

Split split(Value x, int offset) {
  const Format& format = format_of(x);
  const Value shifted = fma(x, std::numbers::log2e, shifter(format, offset));
  const Value n = shifted - shifter(format, offset);
  return {bits_of(shifted), n, fma(n, -format.ln2_high, x)};
}

// (exp(r) - 1 - r) / r^2, for |r| <= ln(2) / 2
Value exp_tail(Value r) {
  return horner(r, {0.0013819806, 0.008366169, 0.04166808, 0.16666548, 0.49999997},
                {2.4999020489452222e-08, 2.763000664081122e-07, 2.7557588973820066e-06, 2.4801493906182587e-05,
                 0.00019841269504969363, 0.001388888894269159, 0.008333333333494218, 0.041666666666534555,
                 0.16666666666666416, 0.500000000000001});
}

}  // namespace

Exponential reduce_exp(Value x, int offset) {
  const auto [bits, n, high] = split(x, offset);
  const Value r = fma(n, -format_of(x).ln2_low, high);
  return {bits, fma(r * r, exp_tail(r), r)};
}

Exponential reduce_exp(Value x, Value correction, int offset) {
  const auto [bits, n, high] = split(x, offset);
  const Value low = fma(n, -twice.ln2_low, correction);
  const Value r = high + low;
  const Value lost = (high - r) + low;
  return {bits, r + fma(r * r, exp_tail(r), fma(lost, r, lost))};
}

// The scale is applied in two halves, so that neither overflows and a subnormal result rounds properly.
Value value_of(const Exponential& power) {
  const Value half = power.exponent_bits >> 1;
  const Value scale = power_of_two(half, power.excess);
  return fma(power.excess, scale, scale) * power_of_two(power.exponent_bits - half, scale);
}

Logarithm reduce_log(Value x) {
  const Format& format = format_of(x);
  const auto bits = [&](double value) { return x.builder->instr(like(x, value)).immediate; };
  const double unit = std::ldexp(1.0, format.fraction_bits);
  const double lowest = std::sqrt(0.5);
  const Value is_subnormal = x < std::ldexp(1.0, 1 - format.bias);
  const Value moved = bits_of(x * select(is_subnormal, like(x, unit), 1)) + (bits(1) - bits(lowest));
  const Value fraction = moved & ((std::uint64_t{1} << format.fraction_bits) - 1);
  const Value exponent =
      bitcast((moved >> format.fraction_bits) | bits(unit), x.type()) -
      select(is_subnormal, like(x, unit + format.bias + format.fraction_bits), unit + format.bias);
  const Value special = select(x == 0, -infinity, x * infinity + infinity);
  return {select((x > 0) & (x < infinity), exponent, special), bitcast(fraction + bits(lowest), x.type()) - 1};
}

Value log_tail(Value f) {
  if (is_wide(f.type())) {
    const Value s = f / (2 + f);
    const Value z = s * s;
    const Value half_square = 0.5 * f * f;
    // (2 * atanh(s) / s - 2) / z
    const Value series =
        horner(z, {0.14789512304081465, 0.15314758983223822, 0.18183533507565283, 0.22222199243223315,
                   0.28571428734843163, 0.399999999994553, 0.6666666666666726});
    return fma(s, fma(z, series, half_square), -half_square);
  }
  return f * f *
         horner(f, {-0.0786545, 0.12879202, -0.13125296, 0.1418142, -0.16624969, 0.20002283, -0.25000796,
                    0.33333316, -0.5});
}

}  // namespace fusible::detail
