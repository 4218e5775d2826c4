// The error and gamma functions.
#include "graph/lower/expansions.h"
#include "graph/lower/lower.h"

namespace fusible::detail {
namespace {

Value horner(Value x, std::initializer_list<double> coefficients) {
  Value sum = like(x, *coefficients.begin());
  for (const double coefficient : std::span(coefficients).subspan(1)) sum = fma(sum, x, coefficient);
  return sum;
}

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

Number lower_erf(const Number& x) { return call("erf", x.re); }
Number lower_erfc(const Number& x) { return call("erfc", x.re); }
Number lower_lgamma(const Number& x) { return call("lgamma", x.re); }

// The library reflects a negative x, since near the roots that takes more than float64.
Number lower_digamma(const Number& x) {
  const Value wide = convert(x.re, Type::f64);
  const Value positive = positive_digamma(select(wide < 0, 1 - wide, wide));
  return convert(select(wide < 0, call("digamma_reflect", wide, positive), positive), x.re.type());
}

}  // namespace fusible::detail
