"""Derivatives keep their digits over the whole range, where the textbook formula would cancel or overflow."""

import math

import mpmath
import numpy as np
import pytest
from mpmath import exp, sqrt

import fusible as xp
from accuracy import arguments, ordinary, pairs, worst_against_mpmath
from helpers import FLOATS, assert_same
from marks import some_on_cpu
from oracles import FROM_CUDAS_LIBRARY

BOUND = 12  # in ULP: a derivative may raise a function's own error to the third power


def _trigamma(x):
    return mpmath.psi(1, x) if x > 0 else (mpmath.pi / mpmath.sinpi(x)) ** 2 - mpmath.psi(1, 1 - x)


SLOPES = {
    "acos": lambda x: -1 / sqrt(1 - x * x),
    "acosh": lambda x: 1 / sqrt(x * x - 1),
    "asin": lambda x: 1 / sqrt(1 - x * x),
    "asinh": lambda x: 1 / sqrt(1 + x * x),
    "atan": lambda x: 1 / (1 + x * x),
    "atanh": lambda x: 1 / (1 - x * x),
    "cbrt": lambda x: 1 / (3 * mpmath.cbrt(x * x)),
    "cos": lambda x: -mpmath.sin(x),
    "cosh": mpmath.sinh,
    "digamma": _trigamma,
    "erf": lambda x: 2 / sqrt(mpmath.pi) * exp(-x * x),
    "erfc": lambda x: -2 / sqrt(mpmath.pi) * exp(-x * x),
    "exp": exp,
    "exp2": lambda x: mpmath.ln2 * exp(x * mpmath.ln2),
    "expm1": exp,
    "lgamma": mpmath.digamma,
    "log": lambda x: 1 / x,
    "log10": lambda x: 1 / (x * mpmath.ln10),
    "log1p": lambda x: 1 / (1 + x),
    "log2": lambda x: 1 / (x * mpmath.ln2),
    "reciprocal": lambda x: -1 / (x * x),
    "rsqrt": lambda x: -0.5 / (x * sqrt(x)),
    "sigmoid": lambda x: 1 / (2 + exp(x) + exp(-x)),
    "sin": mpmath.cos,
    "sinh": mpmath.cosh,
    "sqrt": lambda x: 0.5 / sqrt(x),
    "tan": lambda x: mpmath.sec(x) ** 2,
    "tanh": lambda x: mpmath.sech(x) ** 2,
}


def slopes(f, x, *rest):
    """The derivative in the first operand at each point, on which both modes must agree."""
    x = xp.asarray(x)
    value, pushed = xp.jvp(lambda x: f(x, *rest), (x,), (xp.ones_like(x),))
    assert_same(xp.vjp(lambda x: f(x, *rest), x)[1](xp.ones_like(value))[0], pushed, zero_signs=False)
    return np.asarray(pushed)


@pytest.mark.parametrize("dtype", FLOATS)
@pytest.mark.parametrize("name", some_on_cpu(SLOPES, FROM_CUDAS_LIBRARY))
def test_derivative_is_accurate_wherever_the_function_is_finite(name, dtype, rng):
    f, (x,) = getattr(xp, name), ordinary(arguments(rng, dtype, 8 if name == "digamma" else 40))
    x = x[np.isfinite(f(x)) & (np.abs(x) != 1)]
    error, point = worst_against_mpmath(SLOPES[name], slopes(f, x), [x])
    assert error <= BOUND, point


@pytest.mark.parametrize("dtype", FLOATS)
@pytest.mark.parametrize(
    ("f", "exact"),
    [
        (xp.hypot, lambda x, y: x / mpmath.hypot(x, y)),
        (xp.atan2, lambda x, y: y / (x * x + y * y)),
        (lambda x, y: xp.atan2(y, x), lambda x, y: -y / (x * x + y * y)),
    ],
)
def test_derivative_of_a_length_or_an_angle_survives_squares_that_overflow(f, exact, dtype, rng):
    x, y = ordinary(*pairs(rng, dtype, 100))
    error, point = worst_against_mpmath(exact, slopes(f, x, y), [x, y])
    assert error <= BOUND, point


@pytest.mark.parametrize("dtype", FLOATS)
def test_derivative_of_a_power_has_its_sign_where_the_dtype_cannot_hold_n_minus_1(dtype):
    limit = 2 ** (np.finfo(dtype).nmant + 1)
    x = np.array([-1, 1, -0.0, 0, -np.inf, -2], dtype)
    for n in (limit - 2, limit, limit + 2, limit + 4, 3 * limit):
        rising, falling = [-n, n, -0.0, 0, -np.inf, -np.inf], [n, -n, np.inf, -np.inf, 0, 0]
        for exponent, expected in [(n, rising), (-n, falling)]:
            for y in (exponent, float(exponent), np.full(6, exponent, dtype)):
                assert_same(slopes(xp.pow, x, y), np.array(expected, dtype), y)


def test_derivative_of_a_float16_power_does_not_underflow_on_the_way():
    x = np.float16([0.99, 0.985])
    assert_same(slopes(xp.pow, x, 1000), (1000 * x.astype(float) ** 999).astype("float16"))


@pytest.mark.parametrize(
    ("f", "x", "y", "expected"),
    [
        (xp.hypot, [0, 0, math.inf, -math.inf], [0, 2, 1, 1], [0, 0, 1, -1]),
        (
            xp.logaddexp,
            [math.inf, -math.inf, 900, 900, 3],
            [math.inf, -math.inf, 900, 0, -math.inf],
            [0.5] * 3 + [1] * 2,
        ),
        (xp.copysign, [-2, 2, 2, 0], [-0.0, -0.0, 0, -1], [1, -1, 1, 0]),
        (lambda y, x: xp.fmod(x, y), [0.1, 2, -2], [1, -7, -7], [-9, 3, -3]),
        (lambda x, n: xp.ldexp(x, n.astype(int)), [0, 1], [1023, -1074], [2.0**1023, 2.0**-1074]),
        (lambda x, y: xp.imag(xp.make_complex(y, x)), [math.inf, 1], [1, math.nan], [1, 1]),
    ],
)
def test_derivative_at_ties_kinks_and_infinities(f, x, y, expected):
    assert slopes(f, np.array(x, float), np.array(y, float)).tolist() == expected


@pytest.mark.parametrize("x", [-3.3, -0.5, 0.01, 1.0, 7.5, 1e6])
def test_lgamma_has_derivatives_of_every_order(x):
    f = xp.lgamma
    for order in range(4):
        f = xp.grad(f)
        assert float(f(x)) == pytest.approx(float(mpmath.psi(order, x)), rel=1e-13, abs=0)
