"""Reductions: their values, their accuracy, and an order that nothing but the operand's layout decides."""

import itertools
import math
import warnings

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
    same_everywhere,
    special_values,
    whole_values,
)
from oracles import wrapped

EXACT = ["sum", "min", "max", "argmin", "argmax", "all", "any"]
ROUNDED = ["mean", "var", "std"]

# Around the lanes (32), a lane's block (16 and 512), a chunk (1,024 to 8,192), and the splitting of long folds.
LENGTHS = [511, 512, 513, 1023, 1025, 1537, 2048, 4095, 4097, 8191, 8193, 16_385, 65_537, 300_007, 1_100_003]
SHAPES = [(15, 17), (16, 33), (33, 15), (31, 1025), (1025, 31), (129, 513), (2, 150_001), (150_001, 2)]
SHAPES += [(40_001, 15), (20_001, 17), (9, 40_001), (700, 1100), (3, 257, 130), (130, 257, 3), (67, 5, 1031)]
SHAPES += [(33, 2, 35, 3, 17)]


def axis_choices(name, ndim):
    if name.startswith("arg"):
        return [None, *range(-ndim, ndim)]
    subsets = [c for size in range(ndim + 1) for c in itertools.combinations(range(ndim), size)]
    return [None, *range(-ndim, 0), *subsets, tuple(range(ndim))[::-1]]


def layouts(x):
    """Views of a Fusible or NumPy array that a reduction walks in different ways."""
    return x, x.T, x[::-1, ..., ::2]


@pytest.mark.parametrize("dtype", DTYPES)
@pytest.mark.parametrize("name", EXACT)
def test_reduction_matches_numpy_on_every_choice_of_axes(name, dtype, rng, backend):
    values = whole_values(rng, dtype, (3, 1, 35, 4))
    x = computed(values)
    for axis, keepdims in itertools.product(axis_choices(name, 4), (False, True)):
        expected = getattr(np, name)(values, axis=axis, keepdims=keepdims)
        assert_same(getattr(xp, name)(x, axis=axis, keepdims=keepdims), expected, (axis, keepdims))


@pytest.mark.parametrize("dtype", DTYPES)
@pytest.mark.parametrize("name", ROUNDED)
def test_moment_matches_numpy_on_every_choice_of_axes(name, dtype, rng, backend):
    values = whole_values(rng, dtype, (3, 35, 4))
    wide = values.astype(complex if dtype in COMPLEX else float)
    result = getattr(np, name)(values).dtype
    for axis, keepdims in itertools.product(axis_choices(name, 3), (False, True)):
        got = np.asarray(getattr(xp, name)(values, axis=axis, keepdims=keepdims))
        expected = getattr(np, name)(wide, axis=axis, keepdims=keepdims)
        assert (got.dtype, got.shape) == (result, expected.shape)
        np.testing.assert_allclose(got, expected, rtol=16 * np.finfo(result).eps if result != "float16" else 1e-3)


@pytest.mark.parametrize("dtype", DTYPES)
def test_reductions_agree_everywhere_at_every_short_length(dtype, rng):
    values = mixed_values(rng, dtype, 140) if dtype in INTEGERS else random_values(rng, dtype, 140)
    x = computed(values)
    for length in range(1, 71):
        piece = x[length : 2 * length]
        got = same_everywhere(lambda piece=piece: tuple(getattr(xp, name)(piece) for name in EXACT + ROUNDED), [1])
        for name, result in zip(EXACT, got, strict=False):
            if name != "sum" or values.dtype.kind in "biu":
                assert_same(
                    result, getattr(np, name)(values[length : 2 * length]), (name, length), zero_signs=False
                )


@pytest.mark.parametrize("dtype", ["float32", "float64"])
@pytest.mark.parametrize("length", LENGTHS)
def test_long_fold_agrees_everywhere_and_is_accurate(length, dtype, rng):
    values = rng.uniform(1, 2, length).astype(dtype)
    x = computed(values)
    total, variance, position = same_everywhere(lambda: (xp.sum(x * 2), xp.var(x), xp.argmax(x[::-1])))
    np.testing.assert_allclose(total, 2 * math.fsum(values.tolist()), rtol=4 * np.finfo(dtype).eps)
    np.testing.assert_allclose(variance, values.astype(np.longdouble).var(), rtol=8 * np.finfo(dtype).eps)
    assert position == values[::-1].argmax()


@pytest.mark.parametrize("shape", SHAPES, ids=str)
def test_sum_agrees_everywhere_on_any_axes_and_layout(shape, rng):
    values = rng.uniform(1, 2, shape).astype("float32")
    subsets = [c for size in (1, 2, len(shape)) for c in itertools.combinations(range(len(shape)), size)]
    for (x, view), axis in itertools.product(
        zip(layouts(computed(values)), layouts(values), strict=True), {*subsets}
    ):
        got = same_everywhere(lambda x=x, axis=axis: xp.sum(x + x, axis))
        np.testing.assert_allclose(got, 2 * view.sum(axis, dtype="float64"), rtol=8 * np.finfo("float32").eps)


@pytest.mark.parametrize("dtype", ["int8", "uint32", "uint64", "float64", "complex64"])
@pytest.mark.parametrize("shape", SHAPES, ids=str)
def test_several_reductions_of_one_large_array_match_numpy(shape, dtype, rng):
    values = whole_values(rng, dtype, shape, 100)
    x = computed(values)
    for axis in range(len(shape)):
        results = [getattr(xp, name)(x, axis) for name in EXACT]
        xp.eval(*results)
        for name, result in zip(EXACT, results, strict=True):
            assert_same(result, getattr(np, name)(values, axis), (name, axis))


def test_sum_of_a_broadcast_agrees_everywhere(rng):
    column, row = (computed(random_values(rng, "float32", shape)) for shape in ((700, 1), (900,)))
    for axis in (0, 1, None):
        same_everywhere(lambda axis=axis: (xp.sum(column * row, axis), xp.broadcast_to(row, (700, 900)).sum(axis)))


def test_sum_does_not_depend_on_whether_its_operand_was_stored(rng):
    x = computed(random_values(rng, "float32", (300, 500)))
    for axis in (0, 1, None):
        assert_same(xp.sum(xp.tanh(x.T), axis), xp.sum(computed(xp.tanh(x.T)), axis))


@pytest.mark.parametrize("dtype", FLOATS + COMPLEX)
def test_special_values_reduce_as_in_numpy(dtype, rng, backend):
    special = special_values(dtype)
    values = np.where(
        rng.random((60, 70)) < 0.02, rng.choice(special, (60, 70)), whole_values(rng, dtype, (60, 70))
    )
    for name, axis in itertools.product(EXACT[1:], (0, 1, None)):
        got, expected = np.asarray(getattr(xp, name)(values, axis)), getattr(np, name)(values, axis)
        np.testing.assert_array_equal(got, expected, err_msg=f"{name} {axis}", strict=True)


@pytest.mark.parametrize("dtype", FLOATS)
def test_tied_zeros_reduce_to_the_same_sign_everywhere(dtype, rng):
    x = computed(rng.choice([0.0, -0.0], (130, 1100)).astype(dtype))
    same_everywhere(lambda: tuple(f(x, axis) for f in (xp.min, xp.max, xp.sum) for axis in (0, 1, None)))


@pytest.mark.parametrize("length", [1, 7, 32, 70, 600])
@pytest.mark.parametrize("dtype", FLOATS)
def test_nan_in_any_position_is_found(dtype, length, backend):
    x = computed(np.where(np.eye(length), np.nan, 1).astype(dtype))
    for axis in (0, 1):
        for name in ("sum", "min", "max", *ROUNDED):
            assert np.isnan(np.asarray(getattr(xp, name)(x, axis))).all(), name
        assert xp.argmin(x, axis).tolist() == xp.argmax(x, axis).tolist() == list(range(length))


@pytest.mark.parametrize("dtype", ["bool", "int8", "uint64", "float16", "float32", "complex64"])
@pytest.mark.parametrize("length", [16_384, 17_001])
def test_first_extreme_of_a_long_row_is_found_in_any_block(length, dtype):
    firsts = [0, 1, 1023, 1024, 1025, 5000, 15_359, 15_360, 16_383, length - 2, length - 1] * 2
    rows = np.arange(len(firsts))
    winners = [(xp.argmax, 0, 1), (xp.argmin, 1, 0)]
    if dtype in FLOATS + COMPLEX:
        winners += [(xp.argmax, np.inf, np.nan), (xp.argmin, -np.inf, np.nan)]
    for find, rest, winner in winners:
        values = np.full((len(firsts), length), rest, dtype)
        values[rows, firsts] = values[::2, -1] = winner
        x = computed(values)
        assert find(x, 1).tolist() == find(x.reshape(2, 11, -1), 2, keepdims=True).reshape(-1).tolist() == firsts
        assert int(find(x[5:])) == 5000


@pytest.mark.parametrize("dtype", DTYPES[:-2])
def test_extreme_of_one_repeated_value_is_that_value(dtype, backend):
    values = special_values(dtype)
    x = computed(np.repeat(values[:, None], 45, axis=1))
    for rows, axis in ((x, 1), (x.T.copy(), 0)):
        assert_same(xp.min(rows, axis), values)
        assert_same(xp.max(rows, axis), values)
        assert xp.argmin(rows, axis).tolist() == xp.argmax(rows, axis).tolist() == [0] * len(values)


@pytest.mark.parametrize("dtype", INTEGERS)
def test_integer_sum_widens_to_64_bits_unless_told_otherwise(dtype, rng, backend):
    values = mixed_values(rng, dtype, 3000)
    total = [sum(values.tolist())]
    assert_same(xp.sum(values), wrapped(total, "uint64" if dtype[0] == "u" else "int64")[0])
    for wanted in ["bool", *INTEGERS]:
        assert_same(xp.sum(values, dtype=wanted), np.sum(values, dtype=wanted), wanted)


def test_sum_casts_each_element_to_the_dtype_that_is_asked_for():
    assert_same(xp.sum([0.75, 1.75, 2.75], dtype=xp.int8), np.int8(3))
    assert_same(xp.sum(np.array([2**24, 1, 1], "float32"), dtype=xp.float64), np.float64(2**24 + 2))


def test_mean_of_integers_does_not_overflow():
    assert float(xp.mean(xp.full(100, 2**62))) == 2.0**62
    assert float(xp.var(xp.asarray([0, 255], dtype=xp.uint8))) == 127.5**2


def test_float16_accumulates_in_float32_and_keeps_its_count():
    x = computed(np.full(70_000, 0.5, "float16"))
    assert_same(xp.mean(x), np.float16(0.5))
    assert_same(xp.sum(x), np.float16(35_000))
    assert_same(xp.std(xp.asarray([-300, 300] * 35_000, dtype=xp.float16)), np.float16(300))


@pytest.mark.parametrize("shape", [(2_000_000,), (500_000, 2), (100_000, 20), (40_000, 100)], ids=str)
def test_sum_down_a_long_axis_is_as_accurate_as_pairwise_summation(shape):
    x = computed(np.full(shape, 0.1, "float32"))
    np.testing.assert_allclose(np.asarray(xp.sum(x, 0)), shape[0] * float(np.float32(0.1)), rtol=1e-6)


@pytest.mark.parametrize("axis", [0, 1])
def test_var_survives_a_large_offset_on_either_axis(axis, rng):
    values = rng.standard_normal((400, 400)) + 1e9
    np.testing.assert_allclose(np.asarray(xp.var(values, axis)), (values - 1e9).var(axis), rtol=1e-11)


@pytest.mark.parametrize("correction", [0, 1, 2.5, -1, 4.75])
def test_correction_is_subtracted_from_the_count(correction, rng):
    values = rng.standard_normal((3, 5))
    expected = values.var(1) * 5 / (5 - correction)
    np.testing.assert_allclose(np.asarray(xp.var(values, 1, correction=correction)), expected, rtol=1e-14)
    np.testing.assert_allclose(np.asarray(xp.std(values, 1, correction=correction)), expected**0.5, rtol=1e-14)


@pytest.mark.parametrize("correction", [3, 3.5, 100])
def test_var_with_no_degrees_of_freedom_is_nan(correction):
    assert math.isnan(xp.var([1.0, 2.0, 4.0], correction=correction))
    assert math.isnan(xp.std([1.0, 2.0, 4.0], correction=correction))


@pytest.mark.parametrize("shape", [(0,), (0, 3), (3, 0), (0, 0), (2, 0, 4), ()], ids=str)
@pytest.mark.parametrize("name", EXACT + ROUNDED)
def test_empty_and_0d_arrays_reduce_as_in_numpy(name, shape):
    for dtype, axis in itertools.product(["int16", "float32"], axis_choices(name, len(shape))):
        try:
            with warnings.catch_warnings(action="ignore"):
                expected = getattr(np, name)(np.ones(shape, dtype), axis=axis)
        except ValueError:
            with pytest.raises(ValueError, match=f"{name}: .*no elements"):
                getattr(xp, name)(xp.ones(shape, dtype), axis=axis)
        else:
            assert_same(getattr(xp, name)(xp.ones(shape, dtype), axis=axis), expected, axis)


def test_array_of_the_highest_rank_reduces(rng):
    values = whole_values(rng, "int32", (2, 1, 1) * 10 + (3, 2))
    for axis in (None, 31, tuple(range(0, 32, 2)), tuple(range(1, 32))):
        assert_same(xp.sum(xp.asarray(values).T, axis), values.T.sum(axis))


def test_positions_and_counts_pass_32_bits():
    x = xp.broadcast_to(xp.asarray([False, True])[:, None], (2, 2**30 + 3))
    assert int(xp.argmax(x)) == 2**30 + 3


@pytest.mark.parametrize("name", ["sum", "mean", "var", "argmax"])
def test_keepdims_takes_anything_with_a_truth_value(name):
    shapes = [
        getattr(xp, name)(xp.ones((2, 3)), axis=0, keepdims=flag).shape for flag in (1, np.True_, 0, np.False_)
    ]
    assert shapes == [(1, 3), (1, 3), (3,), (3,)]
