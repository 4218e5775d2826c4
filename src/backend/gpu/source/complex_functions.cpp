// Complex functions, in one precision for both dtypes, with the special cases of C's Annex G. The inverse functions
// and tanh follow Kahan's "Branch Cuts for Complex Elementary Functions".
#include "backend/gpu/source/functions.h"

namespace fusible::detail::gpu {

constinit const std::string_view complex_functions = R"(
#ifdef HAS_FLOAT64
typedef f64 real;
#define EXP_LIMIT 709
#define HUGE_PART 1e300
#define TOO_LARGE_TO_SQUARE 1e150
#define HALF_PI 1.5707963267948966
#define LN2 0.6931471805599453
#else
typedef f32 real;
#define EXP_LIMIT 88
#define HUGE_PART 1e30f
#define TOO_LARGE_TO_SQUARE 1e15f
#define HALF_PI 1.57079633f
#define LN2 0.693147181f
#endif
#define ENDLESS ((real)f32_of(0x7f800000))
#define NO_NUMBER ((real)f32_of(0xffc00000))

typedef struct { real re, im; } Complex;

INLINE Complex pair(real re, real im) { const Complex z = {re, im}; return z; }
INLINE bool is_nan(real x) { return x != x; }
INLINE bool is_infinite(real x) { return fabs(x) == ENDLESS; }
INLINE bool is_finite(real x) { return fabs(x) < ENDLESS; }
INLINE real larger_part(real x, real y) { return fmax(fabs(x), fabs(y)); }
INLINE Complex swapped(Complex z) { return pair(z.im, z.re); }
INLINE Complex times(Complex z, Complex w) { return pair(fma(z.re, w.re, -z.im * w.im), fma(z.re, w.im, z.im * w.re)); }

INLINE Complex over(Complex z, Complex w) {
  if (w.re == 0 && w.im == 0) return pair(z.re / w.re, z.im / w.re);
  const bool is_flat = fabs(w.re) >= fabs(w.im);
  const real ratio = is_flat ? w.im / w.re : w.re / w.im;
  const real divisor = is_flat ? w.re + w.im * ratio : w.re * ratio + w.im;
  if (is_flat) return pair((z.re + z.im * ratio) / divisor, (z.im - z.re * ratio) / divisor);
  return pair((z.re * ratio + z.im) / divisor, (z.im * ratio - z.re) / divisor);
}

// factor * exp(x) * (cos y, sin y), which may be finite where exp(x) is not.
OUTLINE Complex polar(real factor, real x, real y) {
  const int pieces = x < EXP_LIMIT ? 1 : x < 2 * EXP_LIMIT ? 2 : 4;
  const real piece = exp(x / pieces);
  Complex z = pair(cos(y) * (factor * piece), sin(y) * (factor * piece));
  for (int i = 1; i < pieces; ++i) z = pair(z.re * piece, z.im * piece);
  return z;
}

OUTLINE Complex complex_exp(real x, real y) {
  if (y == 0) return pair(exp(x), y);
  if (is_finite(y)) return polar(1, x, y);
  if (x == -ENDLESS) return pair(0, copysign((real)0, y));
  return pair(x == ENDLESS ? x : NO_NUMBER, NO_NUMBER);
}

OUTLINE Complex complex_log(real x, real y) {
  const real large = larger_part(x, y), small = fmin(fabs(x), fabs(y));
  if (large > 0.5f && large < 2 && !is_nan(x + y)) return pair(0.5f * log1p(fma(small, small, (large - 1) * (large + 1))), atan2(y, x));
  const int exponent = large > HUGE_PART ? -1 : large < 1 / HUGE_PART ? 64 : 0;
  return pair(log(hypot(ldexp(x, exponent), ldexp(y, exponent))) - exponent * LN2, atan2(y, x));
}

OUTLINE Complex complex_sqrt(real x, real y) {
  if (is_infinite(y)) return pair(ENDLESS, y);
  if (x == 0 && y == 0) return pair(0, y);
  const real large = larger_part(x, y);
  const int exponent = large > HUGE_PART ? -1 : large < 1 / HUGE_PART ? 54 : 0;
  const real u = ldexp(fabs(x), 2 * exponent), v = ldexp(y, 2 * exponent);
  const real major = ldexp(sqrt(0.5f * (u + hypot(u, v))), -exponent), minor = fabs(y) / (2 * major);
  if (x >= 0) return pair(major, copysign(minor, y));
  return pair(minor, copysign(major, y));
}

OUTLINE Complex complex_cosh(real x, real y) {
  if (y == 0) return pair(cosh(x), is_nan(x) ? y : copysign((real)0, x) * y);
  if (!is_finite(y)) return pair(is_infinite(x) ? ENDLESS : NO_NUMBER, x == 0 ? 0 : NO_NUMBER);
  if (!(fabs(x) > EXP_LIMIT - 9)) return pair(cosh(x) * cos(y), sinh(x) * sin(y));
  const Complex z = polar(0.5f, fabs(x), y);
  return pair(z.re, x < 0 ? -z.im : z.im);
}

OUTLINE Complex complex_sinh(real x, real y) {
  if (y == 0) return pair(sinh(x), y);
  if (!is_finite(y)) return pair(x == 0 ? x : is_infinite(x) ? ENDLESS : NO_NUMBER, NO_NUMBER);
  if (!(fabs(x) > EXP_LIMIT - 9)) return pair(sinh(x) * cos(y), cosh(x) * sin(y));
  const Complex z = polar(0.5f, fabs(x), y);
  return pair(x < 0 ? -z.re : z.re, z.im);
}

OUTLINE Complex complex_tanh(real x, real y) {
  if (y == 0) return pair(tanh(x), y);
  if (is_infinite(x) && !is_finite(y)) return pair(copysign((real)1, x), copysign((real)0, y));
  if (!is_finite(y)) return pair(x == 0 ? x : NO_NUMBER, NO_NUMBER);
  if (fabs(x) > 22) return pair(copysign((real)1, x), 4 * sin(y) * cos(y) * exp(-2 * fabs(x)));
  const real t = tan(y), s = sinh(x), secant_squared = fma(t, t, (real)1);
  const real divisor = fma(secant_squared * s, s, (real)1);
  return pair(secant_squared * sqrt(fma(s, s, (real)1)) * s / divisor, t / divisor);
}

OUTLINE Complex complex_asin(real x, real y) {
  if (larger_part(x, y) > TOO_LARGE_TO_SQUARE) return pair(atan2(x, fabs(y)), copysign(complex_log(x, y).re + LN2, y));
  if (x == 0) return pair(x, asinh(y));
  const Complex a = complex_sqrt(1 - x, -y), b = complex_sqrt(1 + x, y);
  return pair(atan2(x, a.re * b.re - a.im * b.im), asinh(a.re * b.im - a.im * b.re));
}

OUTLINE Complex complex_acos(real x, real y) {
  if (larger_part(x, y) > TOO_LARGE_TO_SQUARE) return pair(atan2(fabs(y), x), -copysign(complex_log(x, y).re + LN2, y));
  if (x == 0) return pair(HALF_PI, -asinh(y));
  const Complex a = complex_sqrt(1 - x, -y), b = complex_sqrt(1 + x, y);
  return pair(2 * atan2(a.re, b.re), asinh(b.re * a.im - b.im * a.re));
}

OUTLINE Complex complex_atanh(real x, real y) {
  if (x == 0) return pair(x, atan(y));
  if (larger_part(x, y) > TOO_LARGE_TO_SQUARE) {
    const real radius = hypot(0.5f * x, 0.5f * y);
    const bool has_angle = is_infinite(y) || !(is_nan(x) || is_nan(y));
    return pair(is_infinite(radius) ? copysign((real)0, x) : 0.25f * x / radius / radius, has_angle ? copysign(HALF_PI, y) : NO_NUMBER);
  }
  const real u = fabs(x), gap = 1 - u;
  const bool is_at_pole = gap == 0 && fabs(y) < 1 / TOO_LARGE_TO_SQUARE;
  const real re = is_at_pole ? 0.5f * (LN2 - log(fabs(y))) : 0.25f * log1p(4 * u / fma(gap, gap, y * y));
  return pair(copysign(re, x), 0.5f * atan2(2 * y, gap * (1 + u) - y * y));
}

INLINE Complex complex_acosh(real x, real y) {
  const Complex z = complex_acos(x, y);
  return pair(fabs(z.im), copysign(z.re, y));
}

INLINE Complex complex_cos(real x, real y) { return complex_cosh(-y, x); }
INLINE Complex complex_sin(real x, real y) { return swapped(complex_sinh(y, x)); }
INLINE Complex complex_tan(real x, real y) { return swapped(complex_tanh(y, x)); }
INLINE Complex complex_asinh(real x, real y) { return swapped(complex_asin(y, x)); }
INLINE Complex complex_atan(real x, real y) { return swapped(complex_atanh(y, x)); }

OUTLINE Complex complex_sigmoid(real x, real y) {
  const Complex small = x < 0 ? complex_exp(x, y) : complex_exp(-x, -y);
  return over(x < 0 ? small : pair(1, 0), pair(1 + small.re, small.im));
}

// Whole powers are multiplied out, as in NumPy, so that 1j ** 2 is exactly -1.
OUTLINE Complex complex_pow(real x, real y, real n, real m) {
  if (n == 0 && m == 0) return pair(1, 0);
  if (x == 0 && y == 0) return n > 0 ? pair(0, 0) : pair(NO_NUMBER, NO_NUMBER);
  if (m != 0 || n != trunc(n) || fabs(n) >= 100) {
    const Complex z = times(complex_log(x, y), pair(n, m));
    return complex_exp(z.re, z.im);
  }
  // A power of two is set aside, so that only a result that overflows does.
  int exponent = 0;
  if (is_finite(x) && is_finite(y)) frexp(larger_part(x, y), &exponent);
  const Complex base = pair(ldexp(x, -exponent), ldexp(y, -exponent));
  Complex z = base;
  for (int i = 1; i < fabs(n); ++i) z = times(z, base);
  if (n < 0) z = over(pair(1, 0), z);
  return pair(ldexp(z.re, exponent * (int)n), ldexp(z.im, exponent * (int)n));
}
)";

}  // namespace fusible::detail::gpu
