"""The ULP bounds of the real functions, over their whole domains."""

import numpy as np
import pytest

import fusible as xp
from accuracy import arguments, complex_error, ordinary, power_arguments, real_error, worst_against_mpmath
from helpers import COMPLEX, FLOATS, assert_same, special_values
from marks import some_on_cpu
from oracles import FROM_CUDAS_LIBRARY, IN_MPMATH, IN_MPMATH_COMPLEX, IN_NUMPY, ULP_BOUND, arity, ulp_errors

pytestmark = pytest.mark.usefixtures("backend")

UNARY = [name for name in IN_MPMATH if arity(name) == 1]


@pytest.mark.parametrize("dtype", FLOATS)
@pytest.mark.parametrize("name", some_on_cpu(IN_MPMATH, FROM_CUDAS_LIBRARY))
def test_function_is_within_its_bound_of_mpmath(name, dtype, rng):
    error, point = real_error(name, dtype, rng, 1000, 700 if name == "pow" else 300)
    assert error <= ULP_BOUND[name], point


@pytest.mark.parametrize("dtype", COMPLEX)
@pytest.mark.parametrize("name", IN_MPMATH_COMPLEX)
def test_complex_function_is_within_its_bound_of_mpmath(name, dtype, rng):
    error, point = complex_error(name, dtype, rng, 15)
    assert error <= 4, point


@pytest.mark.parametrize("name", some_on_cpu(UNARY, FROM_CUDAS_LIBRARY))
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
@pytest.mark.parametrize("name", ["atan2", "hypot", "logaddexp"])
def test_function_of_two_has_numpys_value_at_zeros_infinities_and_nan(name, dtype):
    x, y = (grid.ravel() for grid in np.meshgrid(special_values(dtype), special_values(dtype)))
    special = ~np.isfinite(x) | ~np.isfinite(y) | (x == 0) & (y == 0)
    x, y = x[special], y[special]
    assert_same(getattr(xp, name)(x, y), IN_NUMPY[name](x.astype(float), y).astype(dtype), operands=(x, y))


@pytest.mark.parametrize("dtype", FLOATS)
def test_roots_and_logarithms_that_are_whole_are_exact(dtype):
    info = np.finfo(dtype)
    twos, tens = np.arange(info.minexp - info.nmant, info.maxexp), np.arange(info.precision + 1)
    assert_same(xp.exp2(twos.astype(dtype)), np.ldexp(1.0, twos).astype(dtype))
    assert_same(xp.log2(np.ldexp(1.0, twos).astype(dtype)), twos.astype(dtype))
    assert_same(xp.log10((10**tens).astype(dtype)), tens.astype(dtype))
    whole = np.arange(-12, 13).astype(dtype)
    assert_same(xp.cbrt(whole * whole * whole), whole)
    assert_same(xp.hypot(3 * whole, 4 * whole), 5 * np.abs(whole))
    assert_same(xp.lgamma(np.array([1, 2], dtype)), np.zeros(2, dtype))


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
def test_first_power_and_powers_of_two_are_exact(dtype, rng):
    info, x = np.finfo(dtype), arguments(rng, dtype, 5000)
    assert_same(xp.pow(x, np.ones_like(x)), x)
    n = np.arange(info.minexp - info.nmant, info.maxexp)
    assert_same(2 ** xp.asarray(n, dtype=dtype), np.ldexp(1.0, n).astype(dtype))


@pytest.mark.parametrize("dtype", FLOATS)
def test_whole_powers_that_are_representable_are_exact(dtype):
    pairs = [(x, y) for x in range(-12, 13) for y in range(12) if abs(x**y) <= 2 / float(np.finfo(dtype).eps)]
    x, y = np.array(pairs, dtype).T
    assert xp.pow(x, y).tolist() == [x**y for x, y in pairs]
