// Each polynomial is a minimax fit (Remez) over its reduced range, with the highest power first.
#include "graph/lower/expansions.h"

#include <cmath>
#include <numbers>

#include "graph/lower/number.h"

namespace fusible::detail {
namespace {

struct Format {
  int fraction_bits;
  int bias;
  double ln2_high;  // ends in enough zeros that a product with any exponent is exact
  double ln2_low;
  double exp_lowest;   // exp rounds to zero here
  double exp_highest;  // and to infinity here
  double tanh_limit;   // tanh rounds to one here
};

constexpr Format single{23, 127, 0x1.62e4p-1, 0x1.7f7d1cf79abcap-20, -105, 89, 10};
constexpr Format twice{52, 1023, 0x1.62e42feep-1, 0x1.a39ef35793c76p-33, -746, 710, 20};

const Format& format_of(Value x) { return is_wide(x.type()) ? twice : single; }
Value bits_of(Value x) { return bitcast(x, unsigned_type(x.type())); }

Value horner(Value x, std::initializer_list<double> coefficients) {
  Value sum = like(x, *coefficients.begin());
  for (const double coefficient : std::span(coefficients).subspan(1)) sum = fma(sum, x, coefficient);
  return sum;
}

// Keeps NaN, because min and max then give their second operand.
Value clamp(Value x, double low, double high) { return min(high, max(low, x)); }

// Adding this to a small number rounds it to a whole one, and leaves that plus `offset` in the lowest bits.
double shifter(const Format& format, int offset) { return std::ldexp(1.5, format.fraction_bits) + offset; }

// The power of two whose biased exponent lies in the lowest bits of `bits`.
Value power_of_two(Value bits, Value model) {
  return bitcast(bits << format_of(model).fraction_bits, model.type());
}

// exp(x) = 2^n * (1 + excess).
struct Exponential {
  Value exponent_bits;  // n + offset, in the lowest bits
  Value excess;
};

Exponential reduce_exp(Value x, int offset) {
  const Format& format = format_of(x);
  const Value shifted = fma(x, std::numbers::log2e, shifter(format, offset));
  const Value n = shifted - shifter(format, offset);
  const Value r = fma(n, -format.ln2_low, fma(n, -format.ln2_high, x));
  // (exp(r) - 1 - r) / r^2, for |r| <= ln(2) / 2
  const Value tail =
      is_wide(x.type())
          ? horner(r, {2.4999020489452222e-08, 2.763000664081122e-07, 2.7557588973820066e-06,
                       2.4801493906182587e-05, 0.00019841269504969363, 0.001388888894269159, 0.008333333333494218,
                       0.041666666666534555, 0.16666666666666416, 0.500000000000001})
          : horner(r, {0.0013819806, 0.008366169, 0.04166808, 0.16666548, 0.49999997});
  return {bits_of(shifted), fma(r * r, tail, r)};
}

// x = 2^exponent * (1 + excess), with 1 + excess between sqrt(1/2) and sqrt(2).
// The exponent alone carries the special cases: -inf for zero, inf for inf, and NaN for NaN or a negative x.
struct Logarithm {
  Value exponent;
  Value excess;
};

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

}  // namespace

// The scale is applied in two halves, so that neither overflows and a subnormal result rounds properly.
Value expand_exp(Value x) {
  const Format& format = format_of(x);
  const auto [bits, excess] = reduce_exp(clamp(x, format.exp_lowest, format.exp_highest), 2 * format.bias);
  const Value half = bits >> 1;
  const Value scale = power_of_two(half, x);
  return fma(excess, scale, scale) * power_of_two(bits - half, x);
}

Value expand_log(Value x) {
  const Format& format = format_of(x);
  const auto [exponent, f] = reduce_log(x);
  Value tail;  // log(1 + f) - f
  if (is_wide(x.type())) {
    const Value s = f / (2 + f);
    const Value z = s * s;
    const Value half_square = 0.5 * f * f;
    // (2 * atanh(s) / s - 2) / z
    const Value series =
        horner(z, {0.14789512304081465, 0.15314758983223822, 0.18183533507565283, 0.22222199243223315,
                   0.28571428734843163, 0.399999999994553, 0.6666666666666726});
    tail = fma(s, fma(z, series, half_square), -half_square);
  } else {
    tail = f * f *
           horner(f, {-0.0786545, 0.12879202, -0.13125296, 0.1418142, -0.16624969, 0.20002283, -0.25000796,
                      0.33333316, -0.5});
  }
  return fma(exponent, format.ln2_high, f + fma(exponent, format.ln2_low, tail));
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
