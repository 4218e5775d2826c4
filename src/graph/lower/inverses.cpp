// The cube root and the inverse circular functions, each from a polynomial over a small range.
#include <numbers>

#include "graph/lower/expansions.h"
#include "graph/lower/lower.h"
#include "graph/lower/ranges.h"

namespace fusible::detail {
namespace {

constexpr double pi = std::numbers::pi;

// asin(|x|) up to 1/2, and above it acos(|x|) / 2, which is asin(sqrt((1 - |x|) / 2)).
Value small_angle(Value x) {
  const Value a = fabs(x);
  const Value z = select(a > 0.5, fma(a, -0.5, 0.5), a * a);
  const Value s = select(a > 0.5, sqrt(z), a);
  // (asin(s) / s - 1) / z
  const Value series =
      horner(z, {0.042147364, 0.024188649, 0.045469187, 0.07495298, 0.16666754},
             {0.031857655432785674, -0.016144303807402175, 0.019477305521095438, 0.00654651661791214,
              0.012164970640893122, 0.013885868265586491, 0.01735964294164298, 0.022371761908616495,
              0.030381958992268913, 0.04464285683119154, 0.07500000000334901, 0.16666666666665406});
  return fma(s * z, series, s);
}

// The angle of a point in the first quadrant, which above the diagonal is mirrored from below it.
Value quadrant_angle(Value rise, Value run) {
  const Value is_steep = run < rise;
  const Value quotient = select(is_steep, run, rise) / select(is_steep, rise, run);
  const Value t = select(rise == run, select(run == 0, 0, like(run, 1)), quotient);
  const Value z = t * t;
  // (atan(t) / t - 1) / z
  const Value series = horner(
      z, {0.00289481, -0.0162632, 0.043039404, -0.07537398, 0.10658941, -0.14209226, 0.19993542, -0.33333144},
      {-2.0072394565319918e-05, 0.0002212450745843972, -0.0011562540272347611, 0.003834968187623307,
       -0.0091460087286215, 0.01692686520093707, -0.02577604009410584, 0.03402948064817148, -0.04090413543949446,
       0.0467295479348232, -0.05238891488195573, 0.05877218627838732, -0.06665842958149275, 0.07692210451072974,
       -0.09090900986958346, 0.11111110662175332, -0.14285714270659622, 0.19999999999740592, -0.33333333333331744});
  const Value octant = select(t == 1, pi / 4, fma(t * z, series, t));
  return select(is_steep, pi / 2 - octant, octant);
}

}  // namespace

Value expand_asin(Value x) {
  const Value angle = small_angle(x);
  return copysign(select(fabs(x) > 0.5, fma(angle, -2, pi / 2), angle), x);
}

Value expand_acos(Value x) {
  const Value angle = small_angle(x);
  return select(x > 0.5, angle + angle, select(x < -0.5, fma(angle, -2, pi), pi / 2 - copysign(angle, x)));
}

Value expand_atan(Value x) { return copysign(quadrant_angle(fabs(x), like(x, 1)), x); }

// With the exponent as 3 * whole + rest, the polynomial gives half the digits and a step of Newton's the others.
Number lower_cbrt(const Number& x) {
  const Format& format = format_of(x.re);
  const auto [exponent, f] = reduce_log(fabs(x.re));
  const double shift = shifter(format, format.bias);
  const Value shifted = fma(exponent, 1.0 / 3, shift);
  const Value rest = fma(shifted - shift, -3, exponent);
  const auto to_rest = [&](double base) { return select(rest > 0, base, select(rest < 0, 1 / base, like(f, 1))); };
  // cbrt(1 + f)
  const Value fitted = horner(f, {-0.036617916, 0.06551257, -0.11166977, 0.3332331, 1.0000061},
                              {0.010324235462643605, -0.01812435872200578, 0.019965150005323673,
                               -0.023339279639250643, 0.030103866879125203, -0.04115480984905948,
                               0.061730442741696576, -0.11111110065306963, 0.3333333182164616, 1.0000000000006999});
  const Value guess = fitted * to_rest(1.2599210498948732);
  const Value square = guess * guess;
  const Value root = guess - fma(square, guess, (-1 - f) * to_rest(2)) / (3 * square);
  return select(isfinite(exponent), copysign(root * power_of_two(bits_of(shifted), f), x.re), x.re);
}

Number lower_atan2(const Number& x, const Number& y) {
  const Value quadrant = quadrant_angle(fabs(x.re), fabs(y.re));
  return copysign(select(lower_signbit(y).re, pi - quadrant, quadrant), x.re);
}

}  // namespace fusible::detail
