"""Measures the error of each math function against mpmath. Run it to print the tables of docs/accuracy.md."""

import functools

import mpmath
import numpy as np

import fusible as xp
from helpers import COMPLEX, FLOATS, special_values
from oracles import IN_MPMATH, IN_MPMATH_COMPLEX, IN_NUMPY, ULP_BOUND, arity, ulp_errors


@functools.cache
def _landmarks():
    """Roots, poles, the edges of overflow, and the floats that lie nearest to a multiple of pi / 2."""
    points = [1, 2, 1.4616321449683622, 127, 128, 149, 1023, 1024, 1074, 4.0850034e36, 2.5599833278516383e305]
    points += [16367173 * 2.0**72, 6381956970095103 * 2.0**797, *(np.arange(1, 200) * np.pi / 2), *range(3, 20)]
    with mpmath.workprec(100):
        for n in [*range(20), 100, 1000, 10**5, 10**9, 10**13]:
            points.append(_root(mpmath.digamma, -n - 1, -n))
        for n in range(2, 16):
            lowest = _root(mpmath.digamma, -n - 1, -n)
            points += [_root(IN_MPMATH["lgamma"], lowest, end) for end in (-n - 1, -n)]
    return np.abs(np.array(points, float))


def _root(function, a, b):
    """Bisects between `a`, beside which the function is negative, and `b`. Neither end is evaluated."""
    a, b = mpmath.mpf(a), mpmath.mpf(b)
    for _ in range(56):
        middle = (a + b) / 2
        a, b = (middle, b) if function(middle) < 0 else (a, middle)
    return a


def arguments(rng, dtype, count):
    """Floats of every exponent, with more of them where functions change their method or lose digits."""
    info = np.finfo(dtype)
    nearby = 1 + rng.choice([-1, 1], count) * 2.0 ** rng.uniform(-info.nmant - 1, -1, count)
    overflow, underflow = np.log(float(info.max)), np.log(float(info.smallest_subnormal))
    sizes = np.concatenate(
        [
            np.ldexp(rng.uniform(0.5, 1, count), rng.integers(info.minexp - info.nmant, info.maxexp + 1, count)),
            rng.uniform(0, 1, count),
            2.0 ** rng.uniform(-12, 5, count),
            rng.uniform(0, 1 - underflow, count),
            rng.choice([overflow, underflow, np.log(float(info.tiny))], count) + rng.uniform(-1, 1, count),
            nearby,
            nearby * np.pi / 2 * np.round(2 ** rng.uniform(0, 24, count)),
            np.where(rng.random(count) < 0.2, 1, nearby) * rng.choice(_landmarks(), count),
            rng.uniform(0, np.sqrt(-underflow) + 1, count),
            rng.uniform(0.5, 1, count) * rng.choice([float(info.max), 2 * float(info.tiny)], count),
        ]
    )
    return (sizes * rng.choice([-1, 1], sizes.size)).astype(dtype)


def power_arguments(rng, dtype, count):
    """Bases of every size, with exponents that put the result anywhere in the dtype's range."""
    info = np.finfo(dtype)
    x = arguments(rng, dtype, count)
    y = rng.uniform(info.minexp - info.nmant - 2, info.maxexp + 1, x.size) / np.log2(np.abs(x.astype(float)))
    y = np.where(rng.random(x.size) < 0.3, rng.uniform(-8, 8, x.size), y)
    return x, np.where(x < 0, np.round(y), y).astype(dtype)


def pairs(rng, dtype, count):
    """Two floats of any sizes, which are as often alike as unrelated."""
    x = arguments(rng, dtype, count)
    alike = x * rng.choice([-1, 1], x.size) * 2.0 ** (rng.uniform(-1, 1, x.size) * rng.choice([1, 30], x.size))
    return x, np.where(rng.random(x.size) < 0.5, rng.permutation(x), alike).astype(dtype)


def ordinary(*values):
    keep = np.all([np.isfinite(v) & (v != 0) for v in values], axis=0)
    return [v[keep] for v in values]


def operands(name, rng, dtype, count):
    if arity(name) == 2:
        return ordinary(*(power_arguments if name == "pow" else pairs)(rng, dtype, count))
    if dtype == "float16":
        return ordinary(np.arange(2**16, dtype="uint16").view("float16"))
    return ordinary(np.concatenate([arguments(rng, dtype, count), special_values(dtype)]))


def worst_against_mpmath(function, got, values, least=lambda *point: 0):
    """The greatest error and its operands. The unit is the last place of the result, or of `least` if greater."""
    info = np.finfo(got.dtype)
    top = mpmath.ldexp(1, info.maxexp)
    errors = []
    with mpmath.workprec(160):
        for result, *point in zip(got.tolist(), *(v.tolist() for v in values), strict=True):
            exact = function(*map(mpmath.mpf, point))
            is_undefined = isinstance(exact, mpmath.mpc) or mpmath.isnan(exact)
            if is_undefined or np.isnan(result):
                errors.append((0 if is_undefined and np.isnan(result) else np.inf, point))
                continue
            result, exact = (max(min(v, top), -top) for v in (mpmath.mpf(result), exact))
            exponent = mpmath.frexp(min(max(abs(exact), least(*point), float(info.tiny)), float(info.max)))[1]
            errors.append((float(mpmath.ldexp(abs(result - exact), info.nmant + 1 - exponent)), point))
    return max(errors)


def real_error(name, dtype, rng, count, judged):
    """mpmath is slow, so it judges the points where NumPy or SciPy disagrees most, and as many at random."""
    values = operands(name, rng, dtype, count)
    got = np.asarray(getattr(xp, name)(*values))
    wide = np.longdouble if dtype == "float64" else float
    reference = IN_NUMPY[name](*(v.astype(wide) for v in values)).astype(np.longdouble)
    suspects = np.argsort(ulp_errors(got, reference))[-judged:]
    chosen = np.concatenate([suspects, rng.integers(got.size, size=judged)])
    least = (lambda x, y: abs(max(x, y))) if name == "logaddexp" else (lambda *point: 0)
    return worst_against_mpmath(IN_MPMATH[name], got[chosen], [v[chosen] for v in values], least)


def complex_error(name, dtype, rng, count):
    """The greatest abs(error) / abs(result), in units of eps, and its operand. It leaves out what overflows."""
    info = np.finfo(dtype)
    real, imaginary = ordinary(*pairs(rng, info.dtype, count))
    z = (real + 1j * imaginary)[np.abs(imaginary.astype(float)) < (2.0**48 if name == "exp2" else np.inf)]
    errors = []
    for result, point in zip(getattr(xp, name)(z).tolist(), z.tolist(), strict=True):
        # mpmath's formulas lose as many bits as the parts are far from 1.
        with mpmath.workprec(120 + 2 * int(np.abs(np.frexp([point.real, point.imag])[1]).max())):
            exact = IN_MPMATH_COMPLEX[name](mpmath.mpc(point))
            if abs(exact) < float(info.max):
                error = float(abs(result - exact) / max(abs(exact), float(info.tiny)) / float(info.eps))
                errors.append((np.inf if np.isnan(error) else error, (point.real, point.imag)))
    return max(errors)


def main():
    rng = np.random.default_rng(0)
    print("| Function | Bound |", " | ".join(FLOATS), "|\n|---|---|---|---|---|")
    for name in sorted(IN_MPMATH):
        errors = [real_error(name, dtype, rng, 20_000, 1000)[0] for dtype in FLOATS]
        print(f"| `{name}` | {ULP_BOUND[name]} |", " | ".join(f"{error:.2f}" for error in errors), "|")
    print("\n| Function |", " | ".join(COMPLEX), "|\n|---|---|---|")
    for name in sorted(IN_MPMATH_COMPLEX):
        errors = [complex_error(name, dtype, rng, 200)[0] for dtype in COMPLEX]
        print(f"| `{name}` |", " | ".join(f"{error:.2f}" for error in errors), "|")


if __name__ == "__main__":
    with np.errstate(all="ignore"):
        main()
