// The error and gamma functions.
#include "graph/lower/expansions.h"
#include "graph/lower/lower.h"
#include "graph/lower/ranges.h"

namespace fusible::detail {
namespace {

// Each polynomial is a Chebyshev fit. The one positive root is factored out, so nothing cancels beside it.
Value positive_digamma(Value x) {
  const Value from_root = (x - 0x1.762d86356be3fp+0) - 0x1.b86a722197829p-54;
  // x * digamma(x) / (x - root), for x up to 2
  const Value factor = horner(
      x - 1, {-5.65157300635968e-09,   1.1303165546872506e-08, 1.836751459244983e-08,   -3.673499494792556e-08,
              -5.969530184292979e-08,  1.1939137255125115e-07, 1.730184892299169e-08,   -3.4597654580251515e-08,
              -2.547727709442953e-07,  5.096011876434687e-07,  -7.359134385306769e-07,  1.4723289275312051e-06,
              -3.1217887417104125e-06, 6.248132787669202e-06,  -1.2432469841952149e-05, 2.490653695913944e-05,
              -4.996351948728017e-05,  0.0001003115559781437,  -0.00020179599537457018, 0.00040723054832497734,
              -0.0008258268323229015,  0.0016877352018566676,  -0.003492808377465313,   0.00738139197709834,
              -0.016177205346886117,   0.03792756056394408,    -0.10222508831192466,    0.39568677690161774,
              1.2503801375034054});
  const Value t = 1 / (x - 0.5);
  // (digamma(x) - log(x - 1/2)) / t^2, for x from 2
  const Value tail =
      horner(t, {0.2321484138172904,     -1.8546500607024814,   6.906135069297773,       -15.875175482110704,
                 25.11480001245545,      -28.789185048759336,   24.40665075996104,       -15.191857912149498,
                 6.58477786762019,       -1.622212016034474,    -0.052626385940042465,   0.18558265893490578,
                 -0.03482887980641123,   -0.013719910960435965, -0.001105522562761253,   0.007682990429458889,
                 -9.919014088524512e-06, -0.004133530720950726, -2.4077466963893693e-08, 0.0038442466912105584,
                 -1.102007943354353e-11, -0.007291666666569411, -3.4000115514742237e-16, 0.041666666666666664});
  return select(x < 2, from_root * factor / x, fma(t * t, tail, expand_log(x - 0.5)));
}

}  // namespace

// The second polynomial is fitted with the weight erfc, since only the error in 1 - erfc counts.
Number lower_erf(const Number& x) {
  const Value size = min(is_wide(x.re.type()) ? 6 : 4, fabs(x.re));  // where erf rounds to 1
  // erf(x) / x - 1, in x^2 up to 1
  const Value excess = horner(
      size * size, {7.8824974e-05, -0.0008018855, 0.005189312, -0.026854329, 0.11283597, -0.37612626, 0.12837917},
      {-7.798543850549947e-10, 1.3721520406351094e-08, -1.6208829856810202e-07, 1.6447471190594618e-06,
       -1.4924740785377576e-05, 0.00012055295112667001, -0.0008548325982543225, 0.005223977607269946,
       -0.026866170643256995, 0.1128379167094513, -0.37612638903183543, 0.12837916709551256});
  // log(erfc(x)), in x - 1
  const Value logarithm = horner(
      size - 1, {0.00018655171, -0.0018296357, 0.009895253, -0.041503053, -0.8431178, -2.6389668, -1.8496056},
      {-4.7841387941070134e-12, 1.1756291244225365e-10, -1.3019201033622317e-09, 8.419664887250823e-09,
       -3.3013941449174867e-08, 5.7010203325599016e-08, 2.0671940943277644e-07, -2.134585285128484e-06,
       9.67405896444351e-06, -2.720095113932413e-05, 2.6297375124214334e-05, 0.00023731604488850123,
       -0.001977901117529822, 0.010033825163216803, -0.04156109802356125, -0.8431072563594868, -2.6389675142347744,
       -1.8496055099332482});
  const Exponential rest = reduce_exp(logarithm, format_of(size).bias);
  const Value scale = power_of_two(rest.exponent_bits, size);
  return copysign(select(size < 1, fma(size, excess, size), 1 - fma(rest.excess, scale, scale)), x.re);
}

Number lower_erfc(const Number& x) { return call("erfc", x.re); }
Number lower_lgamma(const Number& x) { return call("lgamma", x.re); }

// The library reflects a negative x, since near the roots that takes more than float64.
Number lower_digamma(const Number& x) {
  const Value wide = convert(x.re, Type::f64);
  const Value positive = positive_digamma(select(wide < 0, 1 - wide, wide));
  return convert(select(wide < 0, call("digamma_reflect", wide, positive), positive), x.re.type());
}

}  // namespace fusible::detail
