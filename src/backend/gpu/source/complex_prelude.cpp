// Complex functions, in double precision for both dtypes, with the special cases of C's Annex G. The inverse
// functions and tanh follow Kahan's "Branch Cuts for Complex Elementary Functions".
#include "backend/gpu/source/prelude.h"

namespace fusible::detail::gpu {

constinit const std::string_view complex_prelude = R"(
#define COMPLEX static __device__ __noinline__ Complex

struct Complex { f64 re, im; };

constexpr f64 half_pi = 1.5707963267948966, ln2 = 0.6931471805599453;
constexpr f64 too_large_to_square = 1e150;

INLINE f64 infinity() { return Range<f64>::high(); }
INLINE f64 not_a_number() { return as_f64(0xfffull << 51); }
INLINE bool is_nan(f64 x) { return x != x; }
INLINE bool is_infinite(f64 x) { return fabs(x) == infinity(); }
INLINE bool is_finite(f64 x) { return fabs(x) < infinity(); }
INLINE f64 larger_part(f64 x, f64 y) { return fmax(fabs(x), fabs(y)); }
INLINE Complex swapped(Complex z) { return {z.im, z.re}; }
INLINE Complex times(Complex z, Complex w) { return {fma(z.re, w.re, -z.im * w.im), fma(z.re, w.im, z.im * w.re)}; }

INLINE Complex over(Complex z, Complex w) {
  if (w.re == 0 && w.im == 0) return {z.re / w.re, z.im / w.re};
  const bool is_flat = fabs(w.re) >= fabs(w.im);
  const f64 ratio = is_flat ? w.im / w.re : w.re / w.im;
  const f64 divisor = is_flat ? w.re + w.im * ratio : w.re * ratio + w.im;
  if (is_flat) return {(z.re + z.im * ratio) / divisor, (z.im - z.re * ratio) / divisor};
  return {(z.re * ratio + z.im) / divisor, (z.im * ratio - z.re) / divisor};
}

// factor * exp(x) * (cos y, sin y), which may be finite where exp(x) is not.
COMPLEX polar(f64 factor, f64 x, f64 y) {
  const int pieces = x < 709 ? 1 : x < 1418 ? 2 : 4;
  const f64 piece = exp(x / pieces);
  Complex z = {cos(y) * (factor * piece), sin(y) * (factor * piece)};
  for (int i = 1; i < pieces; ++i) z = {z.re * piece, z.im * piece};
  return z;
}

COMPLEX complex_exp(f64 x, f64 y) {
  if (y == 0) return {exp(x), y};
  if (is_finite(y)) return polar(1, x, y);
  if (x == -infinity()) return {0, copysign(0.0, y)};
  return {x == infinity() ? x : not_a_number(), not_a_number()};
}

COMPLEX complex_log(f64 x, f64 y) {
  const f64 large = larger_part(x, y), small = fmin(fabs(x), fabs(y));
  if (large > 0.5 && large < 2 && !is_nan(x + y)) return {0.5 * log1p(fma(small, small, (large - 1) * (large + 1))), atan2(y, x)};
  const int exponent = large > 1e300 ? -1 : large < 1e-300 ? 64 : 0;
  return {log(hypot(ldexp(x, exponent), ldexp(y, exponent))) - exponent * ln2, atan2(y, x)};
}

COMPLEX complex_sqrt(f64 x, f64 y) {
  if (is_infinite(y)) return {infinity(), y};
  if (x == 0 && y == 0) return {0, y};
  const f64 large = larger_part(x, y);
  const int exponent = large > 1e300 ? -1 : large < 1e-300 ? 54 : 0;
  const f64 u = ldexp(fabs(x), 2 * exponent), v = ldexp(y, 2 * exponent);
  const f64 major = ldexp(sqrt(0.5 * (u + hypot(u, v))), -exponent), minor = fabs(y) / (2 * major);
  if (x >= 0) return {major, copysign(minor, y)};
  return {minor, copysign(major, y)};
}

COMPLEX complex_cosh(f64 x, f64 y) {
  if (y == 0) return {cosh(x), is_nan(x) ? y : copysign(0.0, x) * y};
  if (!is_finite(y)) return {is_infinite(x) ? infinity() : not_a_number(), x == 0 ? 0 : not_a_number()};
  if (!(fabs(x) > 700)) return {cosh(x) * cos(y), sinh(x) * sin(y)};
  const Complex z = polar(0.5, fabs(x), y);
  return {z.re, x < 0 ? -z.im : z.im};
}

COMPLEX complex_sinh(f64 x, f64 y) {
  if (y == 0) return {sinh(x), y};
  if (!is_finite(y)) return {x == 0 ? x : is_infinite(x) ? infinity() : not_a_number(), not_a_number()};
  if (!(fabs(x) > 700)) return {sinh(x) * cos(y), cosh(x) * sin(y)};
  const Complex z = polar(0.5, fabs(x), y);
  return {x < 0 ? -z.re : z.re, z.im};
}

COMPLEX complex_tanh(f64 x, f64 y) {
  if (y == 0) return {tanh(x), y};
  if (is_infinite(x) && !is_finite(y)) return {copysign(1.0, x), copysign(0.0, y)};
  if (!is_finite(y)) return {x == 0 ? x : not_a_number(), not_a_number()};
  if (fabs(x) > 22) return {copysign(1.0, x), 4 * sin(y) * cos(y) * exp(-2 * fabs(x))};
  const f64 t = tan(y), s = sinh(x), secant_squared = fma(t, t, 1.0);
  const f64 divisor = fma(secant_squared * s, s, 1.0);
  return {secant_squared * sqrt(fma(s, s, 1.0)) * s / divisor, t / divisor};
}

COMPLEX complex_asin(f64 x, f64 y) {
  if (larger_part(x, y) > too_large_to_square) return {atan2(x, fabs(y)), copysign(complex_log(x, y).re + ln2, y)};
  if (x == 0) return {x, asinh(y)};
  const Complex a = complex_sqrt(1 - x, -y), b = complex_sqrt(1 + x, y);
  return {atan2(x, a.re * b.re - a.im * b.im), asinh(a.re * b.im - a.im * b.re)};
}

COMPLEX complex_acos(f64 x, f64 y) {
  if (larger_part(x, y) > too_large_to_square) return {atan2(fabs(y), x), -copysign(complex_log(x, y).re + ln2, y)};
  if (x == 0) return {half_pi, -asinh(y)};
  const Complex a = complex_sqrt(1 - x, -y), b = complex_sqrt(1 + x, y);
  return {2 * atan2(a.re, b.re), asinh(b.re * a.im - b.im * a.re)};
}

COMPLEX complex_atanh(f64 x, f64 y) {
  if (x == 0) return {x, atan(y)};
  if (larger_part(x, y) > too_large_to_square) {
    const f64 half = hypot(0.5 * x, 0.5 * y);
    const bool has_angle = is_infinite(y) || !(is_nan(x) || is_nan(y));
    return {is_infinite(half) ? copysign(0.0, x) : 0.25 * x / half / half, has_angle ? copysign(half_pi, y) : not_a_number()};
  }
  const f64 u = fabs(x), gap = 1 - u;
  const bool is_at_pole = gap == 0 && fabs(y) < 1 / too_large_to_square;
  const f64 re = is_at_pole ? 0.5 * (ln2 - log(fabs(y))) : 0.25 * log1p(4 * u / fma(gap, gap, y * y));
  return {copysign(re, x), 0.5 * atan2(2 * y, gap * (1 + u) - y * y)};
}

INLINE Complex complex_acosh(f64 x, f64 y) {
  const Complex z = complex_acos(x, y);
  return {fabs(z.im), copysign(z.re, y)};
}

INLINE Complex complex_cos(f64 x, f64 y) { return complex_cosh(-y, x); }
INLINE Complex complex_sin(f64 x, f64 y) { return swapped(complex_sinh(y, x)); }
INLINE Complex complex_tan(f64 x, f64 y) { return swapped(complex_tanh(y, x)); }
INLINE Complex complex_asinh(f64 x, f64 y) { return swapped(complex_asin(y, x)); }
INLINE Complex complex_atan(f64 x, f64 y) { return swapped(complex_atanh(y, x)); }

COMPLEX complex_sigmoid(f64 x, f64 y) {
  const Complex small = x < 0 ? complex_exp(x, y) : complex_exp(-x, -y);
  return over(x < 0 ? small : Complex{1, 0}, {1 + small.re, small.im});
}

// Whole powers are multiplied out, as in NumPy, so that 1j ** 2 is exactly -1.
COMPLEX complex_pow(f64 x, f64 y, f64 n, f64 m) {
  if (n == 0 && m == 0) return {1, 0};
  if (x == 0 && y == 0) return n > 0 ? Complex{0, 0} : Complex{not_a_number(), not_a_number()};
  if (m != 0 || n != trunc(n) || fabs(n) >= 100) {
    const Complex z = times(complex_log(x, y), {n, m});
    return complex_exp(z.re, z.im);
  }
  // A power of two is set aside, so that only a result that overflows does.
  int exponent = 0;
  if (is_finite(x) && is_finite(y)) frexp(larger_part(x, y), &exponent);
  const Complex base = {ldexp(x, -exponent), ldexp(y, -exponent)};
  Complex z = base;
  for (int i = 1; i < fabs(n); ++i) z = times(z, base);
  if (n < 0) z = over({1, 0}, z);
  return {ldexp(z.re, exponent * (int)n), ldexp(z.im, exponent * (int)n)};
}
)";

}  // namespace fusible::detail::gpu
