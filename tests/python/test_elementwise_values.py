"""Elementwise results against Python's integers and fractions, and against NumPy."""

import itertools
import math
from fractions import Fraction

import numpy as np
import pytest

import fusible as xp
from helpers import (
    COMPLEX,
    DTYPES,
    FLOATS,
    INTEGERS,
    assert_same,
    computed,
    mixed_values,
    random_values,
    special_values,
)
from marks import some_on_cpu
from oracles import IN_MPMATH, IN_NUMPY, OPS, arity, integer_functions, nearest, result_dtype, wrapped

pytestmark = pytest.mark.usefixtures("backend")

COMPARISONS = ["equal", "not_equal", "less", "less_equal", "greater", "greater_equal"]


def operands_for(rng, dtype, count):
    """Every combination of special values, then random ones."""
    special = special_values(dtype)[:: 3 if count == 3 and dtype != "bool" else 1]
    grids = np.meshgrid(*[special] * count)
    return [np.concatenate([grid.ravel(), random_values(rng, dtype, 1500)]) for grid in grids]


def test_every_op_has_an_oracle():
    assert sorted(OPS) == sorted(IN_NUMPY)


# ---- integers and booleans


@pytest.mark.parametrize("dtype", INTEGERS)
def test_integer_ops_match_python_integers(dtype, rng):
    functions = integer_functions(np.iinfo(dtype).bits)
    for name in OPS:
        result = result_dtype(name, *[dtype] * arity(name))
        if result.kind not in "fc":
            values = operands_for(rng, dtype, arity(name))
            expected = wrapped(map(functions[name], *(v.tolist() for v in values)), result)
            assert_same(getattr(xp, name)(*values), expected, name, operands=values)


@pytest.mark.parametrize("dtype", ["int8", "uint8"])
@pytest.mark.parametrize("name", ["floor_divide", "remainder", "fmod", "gcd", "lcm", "pow", "bitwise_right_shift"])
def test_every_pair_of_bytes_matches_python_integers(name, dtype):
    values = [grid.ravel().astype(dtype) for grid in np.indices((256, 256))]
    expected = wrapped(map(integer_functions(8)[name], *(v.tolist() for v in values)), dtype)
    assert_same(getattr(xp, name)(*values), expected, operands=values)


@pytest.mark.parametrize("dtype", INTEGERS)
def test_division_by_an_integer_scalar_is_exact_around_its_multiples(dtype, rng):
    info, fmod = np.iinfo(dtype), integer_functions(64)["fmod"]
    powers = [sign * (2**k + step) for k in range(info.bits) for step in (-1, 0, 1) for sign in (1, -1)]
    divisors = {*special_values(dtype).tolist(), *random_values(rng, dtype, 60).tolist(), *powers}
    for divisor in sorted(d for d in divisors if info.min <= d <= info.max):
        multiples = [end // divisor * divisor for end in (info.min, info.max, info.max // 2) if divisor]
        near = [m + step for m in [*multiples, divisor] for step in (-1, 0, 1) if info.min <= m + step <= info.max]
        values = near + special_values(dtype).tolist()
        x = computed(np.array(values, dtype))
        assert_same(x // divisor, wrapped([v // divisor if divisor else 0 for v in values], dtype), divisor)
        assert_same(xp.fmod(x, divisor), wrapped([fmod(v, divisor) for v in values], dtype), divisor)
        assert_same(x % divisor, wrapped([v % divisor if divisor else 0 for v in values], dtype), divisor)


@pytest.mark.parametrize("dtype", INTEGERS)
def test_integer_power_by_a_scalar_wraps(dtype, rng):
    values = mixed_values(rng, dtype, 200)
    for exponent in (0, 1, 2, 3, 4, 5, 31, 64, 127):
        expected = wrapped([v**exponent for v in values.tolist()], dtype)
        assert_same(xp.asarray(values) ** exponent, expected, exponent)


@pytest.mark.parametrize("dtype", INTEGERS)
def test_narrow_intermediates_wrap_before_the_next_op(dtype, rng):
    x, y = (mixed_values(rng, dtype, 500) for _ in range(2))
    for name in ("add", "subtract", "multiply", "bitwise_xor", "lcm", "gcd", "floor_divide", "bitwise_left_shift"):
        expected = wrapped(map(integer_functions(np.iinfo(dtype).bits)[name], x.tolist(), y.tolist()), dtype)
        assert_same(getattr(xp, name)(x, y).astype("float64"), expected.astype("float64"), name)


@pytest.mark.parametrize("name", COMPARISONS)
def test_integers_of_any_two_dtypes_compare_by_their_true_values(name):
    compare = integer_functions(64)[name]
    for first, second in itertools.product(INTEGERS, repeat=2):
        x, y = special_values(first), special_values(second)
        expected = [[compare(a, b) for b in y.tolist()] for a in x.tolist()]
        assert_same(getattr(xp, name)(x[:, None], y), expected, (first, second))


@pytest.mark.parametrize("dtype", ["bool", *INTEGERS])
def test_python_integers_of_any_size_compare_by_their_true_values(dtype):
    values = special_values(dtype)
    for name, scalar in itertools.product(COMPARISONS, [-(10**400), -(2**63) - 1, -129, -1, 256, 2**63, 2**64]):
        compare = integer_functions(64)[name]
        assert getattr(xp, name)(values, scalar).tolist() == [compare(v, scalar) for v in values.tolist()]
        assert getattr(xp, name)(scalar, values).tolist() == [compare(scalar, v) for v in values.tolist()]


@pytest.mark.parametrize("dtype", ["bool", *INTEGERS])
def test_float_functions_of_integers_convert_them_first(dtype, rng):
    for name in OPS:
        result = result_dtype(name, *[dtype] * arity(name))
        if result is not None and result.kind in "fc" and name != "ldexp":
            values = operands_for(rng, dtype, arity(name))
            function = getattr(xp, name)
            assert_same(
                function(*values),
                function(*(v.astype(np.finfo(result).dtype) for v in values)),
                name,
                operands=values,
            )


def test_boolean_ops_match_numpy(rng):
    for name in OPS:
        result = result_dtype(name, *["bool"] * arity(name))
        if result is not None and result.kind not in "fc":
            values = operands_for(rng, "bool", arity(name))
            assert_same(getattr(xp, name)(*values), IN_NUMPY[name](*values), name, operands=values)


def test_any_nonzero_byte_is_true():
    x = xp.asarray(np.arange(256, dtype="uint8").view("bool"), copy=False)
    assert_same(x.astype("int32"), np.minimum(np.arange(256, dtype="int32"), 1))
    assert (int(x.sum()), int((~x).sum()), int((x ^ True).sum())) == (255, 1, 1)
    assert [(bool(~x[i]), int(x[i] + 1)) for i in (0, 2, 255)] == [(True, 1), (False, 2), (False, 2)]


# ---- real floats


@pytest.mark.parametrize("dtype", FLOATS)
@pytest.mark.parametrize("name", [name for name in OPS if name not in (*IN_MPMATH, "fma")])
def test_exact_float_op_matches_numpy_bit_for_bit(name, dtype, rng):
    values = operands_for(rng, dtype, arity(name))
    if result_dtype(name, *[dtype] * arity(name)) is None:
        with pytest.raises(TypeError, match=f"{name}: .*{dtype}"):
            getattr(xp, name)(*values)
        return
    expected = IN_NUMPY[name](*values)
    if name == "floor_divide":  # the standard's special cases
        expected = np.where(np.isinf(values[0]) | np.isinf(values[1]), values[0] / values[1], expected)
    if name == "nextafter":  # likewise; NumPy's float16 keeps the first of two zeros
        expected = np.where(values[0] == values[1], values[1], expected)
    either_zero = name in ("maximum", "minimum")
    assert_same(getattr(xp, name)(*values), expected, operands=values, zero_signs=not either_zero)


@pytest.mark.parametrize("dtype", FLOATS)
def test_division_and_remainder_match_numpy_on_random_bits(dtype, rng):
    x, y = (np.frombuffer(rng.bytes(40_000 * np.dtype(dtype).itemsize), dtype) for _ in range(2))
    x, y = (v[np.isfinite(x) & np.isfinite(y)] for v in (x, y))
    for name in ("divide", "floor_divide", "remainder", "fmod"):
        assert_same(getattr(xp, name)(x, y), getattr(np, name)(x, y), name, operands=(x, y))


def test_nextafter_steps_through_every_float16():
    x = np.arange(2**16, dtype="uint16").view("float16")
    for toward in (np.inf, -np.inf, 1.0):
        assert_same(xp.nextafter(x, toward), np.nextafter(x, toward), operands=[x])


@pytest.mark.parametrize("dtype", FLOATS)
def test_ldexp_rounds_once_for_any_exponent(dtype, rng):
    x = np.concatenate([np.frombuffer(rng.bytes(40_000 * np.dtype(dtype).itemsize), dtype), special_values(dtype)])
    n = rng.integers(-3 * np.finfo(dtype).maxexp, 3 * np.finfo(dtype).maxexp, x.size)
    assert_same(xp.ldexp(x, n), np.ldexp(x, n), operands=(x, n))
    for source, kind in itertools.product([dtype, "int8", "int64"], INTEGERS):
        x, n = special_values(source)[:, None], special_values(kind)
        assert_same(xp.ldexp(x, n), IN_NUMPY["ldexp"](x, n), operands=(x, n))


@pytest.mark.parametrize("dtype", FLOATS)
def test_sign_bit_of_nan_is_read_and_copied(dtype):
    x = np.copysign(np.full(70, np.nan, dtype), np.tile([1, -1], 35).astype(dtype))
    assert xp.signbit(x).tolist() == [False, True] * 35
    assert xp.copysign(2, x).tolist() == [2, -2] * 35
    assert xp.signbit(xp.copysign(x, -1)).tolist() == [True] * 70


@pytest.mark.parametrize("dtype", FLOATS)
def test_fma_rounds_once(dtype, rng):
    x, y, z = operands_for(rng, dtype, 3)
    z[-500:] = -(x * y)[-500:]
    expected = (x.astype(np.longdouble) * y + z).astype(dtype)  # decides zeros, infinities and NaN
    for i in np.flatnonzero(np.isfinite(x) & np.isfinite(y) & np.isfinite(z)):
        if exact := Fraction(float(x[i])) * Fraction(float(y[i])) + Fraction(float(z[i])):
            expected[i] = nearest(exact, dtype)
    assert_same(xp.fma(x, y, z), expected, operands=(x, y, z))


@pytest.mark.parametrize("dtype", FLOATS)
def test_product_and_sum_are_not_contracted(dtype, rng):
    x, y = (random_values(rng, dtype, 300) for _ in range(2))
    assert_same(xp.asarray(x) * y - x * y, np.zeros(300, dtype))


@pytest.mark.parametrize("dtype", FLOATS)
def test_division_by_a_scalar_is_a_true_division(dtype, rng):
    values = mixed_values(rng, dtype, 2000)
    for scalar in (3, 7, 0.1, -49, 2**16, 2**128, 1e-310, 2.0**-149, 2.0**1023, 0, -0.0, math.inf, 10**30):
        assert_same(xp.asarray(values) / scalar, values / np.array(float(scalar)).astype(dtype), scalar)


def test_integers_divide_by_the_true_value_of_a_large_scalar():
    assert (xp.asarray([100, -50], dtype=xp.int8) / 1000).tolist() == [0.1, -0.05]
    assert (2**70 / xp.asarray([2], dtype=xp.uint8)).tolist() == [2.0**69]


# ---- complex numbers

EXACT_FOR_COMPLEX = [*COMPARISONS, "add", "subtract", "conj", "imag", "real", "negative", "positive", "round"]
EXACT_FOR_COMPLEX += ["where", "maximum", "minimum", *(name for name in OPS if name.startswith(("is", "logical")))]
FROM_ANNEX_G = ["acos", "acosh", "asin", "asinh", "atan", "atanh", "cos", "cosh", "exp", "log", "sin", "sinh"]
FROM_ANNEX_G += ["sqrt", "tan", "tanh"]


@pytest.mark.parametrize("dtype", COMPLEX)
@pytest.mark.parametrize("name", EXACT_FOR_COMPLEX)
def test_exact_complex_op_matches_numpy_bit_for_bit(name, dtype, rng):
    values = operands_for(rng, dtype, arity(name))
    assert_same(getattr(xp, name)(*values), IN_NUMPY[name](*values), operands=values)


@pytest.mark.parametrize("dtype", COMPLEX)
@pytest.mark.parametrize(
    "name", some_on_cpu([n for n in OPS if n not in EXACT_FOR_COMPLEX and n in IN_NUMPY], {"pow"})
)
def test_complex_op_is_accurate_normwise(name, dtype, rng):
    values = [random_values(rng, dtype, 3000) for _ in range(arity(name))]
    if result_dtype(name, *[dtype] * arity(name)) is None:
        with pytest.raises(TypeError, match=f"{name}: .*{dtype}"):
            getattr(xp, name)(*values)
        return
    got = np.asarray(getattr(xp, name)(*values))
    exact = IN_NUMPY[name](*(v.astype(np.clongdouble) for v in values))
    size = np.abs(exact)
    if name == "fma":  # the product is rounded, and the sum may cancel
        size += np.abs(values[2])
    if name == "sigmoid":  # so is exp(-x), and adding 1 cancels near a pole
        size *= np.maximum(size, 1)
    info = np.finfo(dtype)
    inside = size < info.max
    assert inside.mean() > 0.9
    assert (np.abs(got - exact) <= 4 * (info.eps * size + info.smallest_subnormal))[inside].all()


# A GPU's bound is normwise, and these five may round a subnormal part the other way.
@pytest.mark.parametrize("dtype", COMPLEX)
@pytest.mark.parametrize("name", some_on_cpu(FROM_ANNEX_G, {"acos", "acosh", "asin", "asinh", "sqrt"}))
def test_complex_function_has_numpys_special_cases_and_branch_cuts(name, dtype):
    values = special_values(dtype)
    got, expected = np.asarray(getattr(xp, name)(values)), IN_NUMPY[name](values.astype(complex)).astype(dtype)
    for part in (np.real, np.imag):
        np.testing.assert_allclose(part(got), part(expected), rtol=4 * np.finfo(dtype).eps)


@pytest.mark.parametrize("dtype", COMPLEX)
def test_complex_function_has_the_standards_zeros_at_infinity(dtype):
    b = np.array([0.0, 0.5, 2, 3, 5, 1e30])
    for re, im in itertools.product([1, -1], repeat=2):
        got = xp.tanh(xp.make_complex(re * np.inf, im * b).astype(dtype))
        assert_same(got, np.full(6, complex(re, im * 0.0), dtype))
    z = np.array([complex(-np.inf, np.nan), complex(-np.inf, -np.nan)], dtype)
    assert_same(xp.exp(z), np.zeros(2, dtype))
    assert_same(xp.expm1(z), np.full(2, -1, dtype))


def test_complex_exp_is_finite_where_only_the_exp_of_its_real_part_overflows():
    z = np.array(
        [710 + 1j, 709.9 + 0.785j, 720 + 1e-10j, 1400 + 1e-300j, 1440 + 5e-324j, 1460 - 5e-324j, 2000 + 0j]
    )
    got, expected = np.asarray(xp.exp(z)), np.exp(z.astype(np.clongdouble)).astype(complex)
    for part in (np.real, np.imag):
        np.testing.assert_allclose(part(got), part(expected), rtol=4 * np.finfo(float).eps)


@pytest.mark.parametrize("dtype", COMPLEX)
def test_relative_of_exp_or_log_has_its_special_cases(dtype):
    z = special_values(dtype)
    wide, parts = z.astype(complex), IN_NUMPY["make_complex"]
    log, exp = np.log(wide), np.exp(wide)
    expected = {
        "expm1": parts(exp.real - 1, exp.imag),
        "log1p": np.log(parts(1 + wide.real, wide.imag)),
        "log2": parts(log.real / np.log(2), log.imag / np.log(2)),
        "log10": parts(log.real / np.log(10), log.imag / np.log(10)),
        "exp2": np.exp(parts(wide.real * np.log(2), wide.imag * np.log(2))),
    }
    special = ~np.isfinite(z) & ~(np.abs(z.imag) == np.finfo(dtype).max) | (z == 0) | (z == -1)
    for (name, value), part in itertools.product(expected.items(), (np.real, np.imag)):
        got, want = part(np.asarray(getattr(xp, name)(z)))[special], part(value.astype(dtype))[special]
        np.testing.assert_allclose(got, want, rtol=4 * np.finfo(dtype).eps, err_msg=name)


@pytest.mark.parametrize("dtype", COMPLEX)
@pytest.mark.parametrize("name", ["divide", "reciprocal", "abs", "sign"])
def test_complex_op_keeps_its_accuracy_at_both_ends_of_the_range(name, dtype, rng):
    info = np.finfo(dtype)
    edges = [info.minexp - info.nmant + 3, info.minexp - 5, info.minexp, -40, 0, 70, info.maxexp - 2, info.maxexp]
    parts = np.ldexp(rng.uniform(-1, 1, (2, 2, 20_000)), rng.choice(edges, (2, 2, 20_000))).astype(info.dtype)
    values = [re + 1j * im for re, im in parts[: arity(name)]]
    exact = IN_NUMPY[name](*(v.astype(np.clongdouble) for v in values))
    got = np.asarray(getattr(xp, name)(*values))
    wrong = ~(np.abs(got - exact) <= 4 * (info.eps * np.abs(exact) + info.smallest_subnormal))
    wrong &= np.abs(exact) < info.max
    assert not wrong.any(), [v[wrong][:4].tolist() for v in (*values, got, exact)]


# ---- casts and clip


def saturated(value, dtype):
    info = np.iinfo(dtype)
    return 0 if math.isnan(value) else int(max(min(value, info.max), info.min))


@pytest.mark.parametrize("source", DTYPES)
@pytest.mark.parametrize("target", DTYPES)
def test_cast_matches_numpy_except_that_floats_saturate(source, target, rng):
    (values,) = operands_for(rng, source, 1)
    if source in FLOATS:
        edges = np.array([sign * 2.0**k for k in (7, 8, 15, 16, 31, 32, 63, 64) for sign in (1, -1)], source)
        values = np.concatenate([values, edges, edges - 1, edges - 0.5, np.nextafter(edges, 0), edges * 0.75])
    if source in COMPLEX and target not in ("bool", *COMPLEX):
        with pytest.raises(TypeError, match=f"astype: .*{source} to {target}"):
            xp.astype(values, target)
    elif source in FLOATS and target in INTEGERS:
        expected = np.array([saturated(value, target) for value in values.tolist()], target)
        assert_same(xp.astype(values, target), expected, operands=[values])
    else:
        assert_same(xp.astype(values, target), values.astype(target), operands=[values])


@pytest.mark.parametrize("source", ["float32", "float64"])
def test_cast_to_float16_rounds_once_next_to_every_tie(source):
    halves = np.arange(0x7C00, dtype="uint16").view("float16").astype(source)
    ties = (halves + np.append(halves[1:], 65536).astype(source)) / 2
    values = np.concatenate([ties, np.nextafter(ties, 0), np.nextafter(ties, np.inf), -ties])
    assert_same(xp.astype(values, "float16"), values.astype("float16"), operands=[values])


@pytest.mark.parametrize("source", ["int32", "uint32", "int64", "uint64"])
@pytest.mark.parametrize("target", ["float32", "float64"])
def test_cast_from_an_integer_rounds_once_next_to_ties(source, target):
    info, digits = np.iinfo(source), np.finfo(target).nmant + 1
    ties = [2**k + odd * 2 ** max(k - digits, 0) for k in range(24, info.bits) for odd in (1, 3)]
    values = [sign * (tie + step) for tie in ties for step in (-1, 0, 1) for sign in (1, -1)]
    values = [value for value in values if info.min <= value <= info.max]
    expected = np.array([nearest(Fraction(value), target) for value in values], target)
    assert_same(xp.astype(np.array(values, source), target), expected)


@pytest.mark.parametrize("dtype", DTYPES[:-2])
def test_clip_matches_numpy(dtype, rng):
    x, low, high = operands_for(rng, dtype, 3)
    for bounds in ((low, high), (low, None), (None, high)):
        assert_same(xp.clip(x, *bounds), np.clip(x, *bounds), zero_signs=False)
    assert_same(xp.clip(x), x)


@pytest.mark.parametrize("dtype", INTEGERS)
def test_clip_keeps_its_dtype_and_takes_bounds_at_their_true_values(dtype):
    x = special_values(dtype)
    assert_same(xp.clip(x, -(2**70), 2**70), x)
    assert xp.clip(x, -1000, 100).tolist() == [min(max(v, -1000), 100) for v in x.tolist()]
    for other in INTEGERS:
        bounds = special_values(other)
        for keyword, choose in (("min", max), ("max", min)):
            expected = [[saturated(choose(v, b), dtype) for b in bounds.tolist()] for v in x.tolist()]
            assert_same(xp.clip(x[:, None], **{keyword: bounds}), np.array(expected, dtype), other)
