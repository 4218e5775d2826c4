"""The ULP bounds of the real functions, over their whole domains."""

import mpmath
import numpy as np
import pytest

import fusible as xp
from helpers import FLOATS, assert_same, special_values
from oracles import IN_MPMATH, IN_NUMPY, ULP_BOUND, ulp_errors

pytestmark = pytest.mark.usefixtures("backend")

UNARY = [name for name in IN_MPMATH if name != "pow"]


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


def worst_against_mpmath(function, got, values):
    info = np.finfo(got.dtype)
    top = mpmath.ldexp(1, info.maxexp)
    errors = []
    with mpmath.workprec(120):
        for result, *point in zip(got.tolist(), *(v.tolist() for v in values), strict=True):
            exact = function(*map(mpmath.mpf, point))
            if isinstance(exact, mpmath.mpc):
                assert np.isnan(result), point
                continue
            assert not np.isnan(result), point
            result, exact = (max(min(v, top), -top) for v in (mpmath.mpf(result), exact))
            exponent = mpmath.frexp(min(max(abs(exact), float(info.tiny)), float(info.max)))[1]
            errors.append((float(mpmath.ldexp(abs(result - exact), info.nmant + 1 - exponent)), point))
    return max(errors)


def ordinary(*values):
    keep = np.all([np.isfinite(v) & (v != 0) for v in values], axis=0)
    return [v[keep] for v in values]


@pytest.mark.parametrize("dtype", FLOATS)
@pytest.mark.parametrize("name", UNARY)
def test_function_is_within_its_bound_of_mpmath(name, dtype, rng):
    values = ordinary(np.concatenate([arguments(rng, dtype, 80), special_values(dtype)]))
    error, point = worst_against_mpmath(IN_MPMATH[name], np.asarray(getattr(xp, name)(*values)), values)
    assert error <= ULP_BOUND[name], point


@pytest.mark.parametrize("dtype", FLOATS)
def test_pow_is_within_its_bound_of_mpmath(dtype, rng):
    values = ordinary(*power_arguments(rng, dtype, 200))
    error, point = worst_against_mpmath(IN_MPMATH["pow"], np.asarray(xp.pow(*values)), values)
    assert error <= ULP_BOUND["pow"], point


@pytest.mark.parametrize("name", UNARY)
def test_function_is_within_its_bound_for_every_float16_and_many_float32(name, rng):
    for x in (np.arange(2**16, dtype="uint16").view("float16"), arguments(rng, "float32", 30_000)):
        errors = ulp_errors(np.asarray(getattr(xp, name)(x)), IN_NUMPY[name](x.astype("float64")))
        assert errors.max() <= ULP_BOUND[name], x[errors.argmax()]


@pytest.mark.parametrize("dtype", ["float16", "float32"])
def test_pow_is_within_its_bound_for_many_pairs(dtype, rng):
    x, y = power_arguments(rng, dtype, 30_000)
    errors = ulp_errors(np.asarray(xp.pow(x, y)), x.astype("float64") ** y.astype("float64"))
    assert errors.max() <= ULP_BOUND["pow"], (x[errors.argmax()], y[errors.argmax()])


@pytest.mark.parametrize("dtype", FLOATS)
@pytest.mark.parametrize("exponent", [-2, -1, -0.5, 0.5, 1, 2, 3, 4, 5])
def test_scalar_power_is_within_the_bound_of_pow(exponent, dtype, rng):
    (x,) = ordinary(arguments(rng, dtype, 60))
    error, point = worst_against_mpmath(lambda v: v**exponent, np.asarray(xp.asarray(x) ** exponent), [x])
    assert error <= ULP_BOUND["pow"], point


@pytest.mark.parametrize("dtype", FLOATS)
@pytest.mark.parametrize("name", UNARY)
def test_function_has_numpys_value_at_zeros_infinities_and_nan(name, dtype):
    x = np.array([0.0, -0.0, np.inf, -np.inf, np.nan] * 9, dtype)
    assert_same(getattr(xp, name)(x), IN_NUMPY[name](x.astype("float64")).astype(dtype), operands=[x])


@pytest.mark.parametrize("dtype", FLOATS)
def test_pow_has_the_special_cases_of_c(dtype):
    x, y = (grid.ravel() for grid in np.meshgrid(special_values(dtype), special_values(dtype)))
    expected = np.power(x.astype(np.longdouble), y).astype(dtype)
    special = ~np.isfinite(expected) | np.isin(expected, [0, 1, -1]) & np.isin(np.abs(x), [0, 1, np.inf]) | (y == 0)
    assert_same(np.asarray(xp.pow(x, y))[special], expected[special], operands=(x[special], y[special]))


@pytest.mark.parametrize("dtype", FLOATS)
@pytest.mark.parametrize("exponent", [-2, -1, -0.5, 0, 0.5, 1, 2, 3, 4])
def test_scalar_power_has_the_special_cases_of_pow(exponent, dtype):
    x = np.array([0.0, -0.0, 1, -1, np.inf, -np.inf, np.nan], dtype)
    assert_same(xp.asarray(x) ** exponent, np.power(x.astype(np.longdouble), np.full(7, exponent)).astype(dtype))


@pytest.mark.parametrize("dtype", FLOATS)
def test_whole_powers_that_are_representable_are_exact(dtype):
    pairs = [(x, y) for x in range(-12, 13) for y in range(12) if abs(x**y) <= 2 / float(np.finfo(dtype).eps)]
    x, y = np.array(pairs, dtype).T
    assert xp.pow(x, y).tolist() == [x**y for x, y in pairs]
