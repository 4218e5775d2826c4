"""Running sums and products, and prod, whose floats are multiplied in the same order."""

import itertools
import math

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
    counting,
    mixed_values,
    same_everywhere,
    whole_values,
)
from oracles import wrapped

NAMES = ["cumulative_sum", "cumulative_prod"]


def in_order(name, values, **options):
    """NumPy's result, but with float16 accumulated in float32."""
    if values.dtype != "float16":
        return getattr(np, name)(values, **options)
    return getattr(np, name)(values.astype("float32"), **options).astype("float16")


def units(rng, dtype, shape):
    """Factors whose products are exact and stay in range."""
    pool = {"f": [1, -1, 1, 2, 0.5], "c": [1, -1, 1j, 1 + 1j, 0.5 - 0.5j]}.get(np.dtype(dtype).kind)
    return rng.choice(pool, shape).astype(dtype) if pool else mixed_values(rng, dtype, shape) | True


@pytest.mark.parametrize("dtype", DTYPES)
@pytest.mark.parametrize("name", NAMES)
def test_running_totals_have_numpys_bits_on_every_axis_and_layout(name, dtype, rng):
    make = units if (name, dtype in COMPLEX) == ("cumulative_prod", True) else mixed_values
    values = make(rng, dtype, (4, 1, 19, 7))
    x = computed(values)
    if x.device != "cpu" and name == "cumulative_sum" and values.dtype.kind in "fc":
        values = whole_values(rng, dtype, values.shape)  # a GPU adds in pairs, so only exact sums have NumPy's bits
        x = computed(values)
    for axis, initial in itertools.product((0, 1, 2, -1), (False, True)):
        for ours, theirs in ((x, values), (x.T[::-1, ::2], values.T[::-1, ::2]), (x[1:], values[1:])):
            options = {"axis": axis, "include_initial": initial}
            assert_same(getattr(xp, name)(ours, **options), in_order(name, theirs, **options), options)
    assert_same(x, values)


@pytest.mark.cpu
@pytest.mark.parametrize("shape", [(200_001,), (301, 403), (9, 20_011), (3, 110, 300), (50_000, 2)], ids=str)
@pytest.mark.parametrize("name", [*NAMES, "prod"])
def test_no_bit_of_a_large_result_depends_on_threads(name, shape, rng):
    values = rng.uniform(0.99, 1.01, shape).astype("float32")
    x = computed(values)
    for axis in range(len(shape)):
        got = same_everywhere(lambda axis=axis: getattr(xp, name)(x, axis=axis))
        running = getattr(np, "cumulative_prod" if name == "prod" else name)(values, axis=axis)
        assert_same(got, running.take(-1, axis) if name == "prod" else running)


@pytest.mark.parametrize("name", [*NAMES, "prod"])
def test_elements_are_cast_to_the_dtype_that_is_asked_for(name, rng):
    for values in (mixed_values(rng, "int32", 600) | 1, np.array([1.75, 2.5, 0.5, 3])):
        for dtype in ["bool", *INTEGERS]:
            assert_same(getattr(xp, name)(values, dtype=dtype), getattr(np, name)(values, dtype=dtype), dtype)
    with pytest.raises(TypeError, match=f"{name}: .*imaginary"):
        getattr(xp, name)([1j], dtype=xp.float64)


@pytest.mark.parametrize("shape", [(), (0,), (0, 3), (3, 0), (1,)], ids=str)
@pytest.mark.parametrize("name", NAMES)
def test_empty_and_0d_arrays_accumulate_as_in_numpy(name, shape):
    for dtype, axis, initial in itertools.product(["uint8", "float32"], (0, -1), (False, True)):
        values, options = np.full(shape, 3, dtype), {"axis": axis, "include_initial": initial}
        assert_same(getattr(xp, name)(values, **options), getattr(np, name)(values, **options))


@pytest.mark.parametrize("name", NAMES)
def test_a_matrix_needs_an_axis_that_it_has(name):
    with pytest.raises(ValueError, match=f"{name}: .*needs an axis"):
        getattr(xp, name)([[1]])
    with pytest.raises(np.exceptions.AxisError, match=name):
        getattr(xp, name)([[1]], axis=2)


def test_a_running_sum_of_float16_does_not_stall():
    assert float(xp.cumulative_sum(xp.ones(5000, dtype=xp.float16))[-1]) == 5000


@pytest.mark.cpu
def test_pending_terms_are_computed_straight_into_the_result():
    x = computed(np.arange(2**14, dtype="int32"))
    with counting() as growth:
        result = xp.cumulative_sum(x * 2 + 1)
    assert growth["bytes_allocated"] == 8 * 2**14
    assert_same(result, np.arange(1, 2**14 + 1) ** 2)


@pytest.mark.parametrize("dtype", DTYPES)
def test_prod_matches_numpy_on_every_choice_of_axes(dtype, rng, backend):
    values = units(rng, dtype, (3, 1, 18, 2))
    x = computed(values)
    subsets = [c for size in range(5) for c in itertools.combinations(range(4), size)]
    for axis, keepdims in itertools.product([None, -1, *subsets], (False, True)):
        for ours, theirs in ((x, values), (x.T[::-1], values.T[::-1])):
            expected = in_order("prod", theirs, axis=axis, keepdims=keepdims)
            assert_same(ours.prod(axis, keepdims=keepdims), expected, axis, zero_signs=False)


@pytest.mark.parametrize("dtype", INTEGERS)
def test_a_long_integer_product_wraps_in_64_bits(dtype, rng):
    values = mixed_values(rng, dtype, 3000) | 1
    expected = wrapped([math.prod(values.tolist())], "uint64" if dtype[0] == "u" else "int64")[0]
    assert_same(same_everywhere(lambda: xp.prod(values)), expected)


@pytest.mark.parametrize("dtype", DTYPES)
def test_the_empty_product_is_one(dtype):
    for shape, axis in itertools.product([(0, 3), (40, 0)], (0, 1, None)):
        assert_same(xp.prod(xp.zeros(shape, dtype=dtype), axis=axis), np.prod(np.zeros(shape, dtype), axis))


@pytest.mark.parametrize("dtype", FLOATS + COMPLEX)
def test_prod_overflows_only_if_a_running_product_does(dtype):
    for length in (16, 17, 64, 5000):
        assert xp.prod(xp.asarray([0] + [60_000] * (length - 1), dtype=dtype)) == 0
        assert xp.prod(xp.asarray([2**14, 2**-14] * (length // 2), dtype=dtype)) == 1


def test_a_short_product_fuses(rng):
    values = whole_values(rng, "float64", (1000, 3))
    x = computed(values)
    with counting() as growth:
        result = computed(xp.prod(x + 1, axis=1))
    assert (growth["kernels_launched"], growth["allocations"]) == (1, 1)
    assert_same(result, np.prod(values + 1, axis=1))
