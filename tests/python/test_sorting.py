"""sort, argsort and searchsorted, against NumPy's stable sort and Python's exact comparisons."""

import bisect
import itertools
import math

import numpy as np
import pytest

import fusible as xp
from helpers import (
    DTYPES,
    FLOATS,
    assert_same,
    computed,
    counting,
    mixed_values,
    random_values,
    settings,
    special_values,
    whole_values,
)

WIDE = ["int32", "uint32", "int64", "uint64", "float32", "float64"]


def stable_order(values, axis, descending):
    if not descending:
        return np.argsort(values, axis, kind="stable")
    return values.shape[axis] - 1 - np.flip(np.argsort(np.flip(values, axis), axis, kind="stable"), axis)


def check_sorts(values, axis=-1, x=None):
    x = computed(values) if x is None else x
    for descending in (False, True):
        order = stable_order(values, axis, descending)
        assert_same(xp.argsort(x, axis=axis, descending=descending), order, descending)
        got, expected = xp.sort(x, axis=axis, descending=descending), np.take_along_axis(values, order, axis)
        assert_same(got, expected, descending)
        assert np.asarray(got).tobytes() == expected.tobytes()


@pytest.mark.parametrize("dtype", DTYPES)
def test_sorts_match_numpy_on_every_axis_and_layout(dtype, rng):
    values = mixed_values(rng, dtype, (5, 1, 37, 6))
    x = computed(values)
    for axis in (0, 1, 2, -1):
        check_sorts(values, axis, x)
        check_sorts(values.T[::-1, ::2], axis, x.T[::-1, ::2])
    check_sorts(np.broadcast_to(values, (5, 3, 37, 6)), 1, xp.broadcast_to(x, (5, 3, 37, 6)))
    check_sorts(mixed_values(rng, dtype, 3000))


@pytest.mark.parametrize("dtype", WIDE)
def test_rows_of_every_short_length_are_sorted_apart(dtype, rng):
    for length in [*range(1, 70), 127, 128, 129, 255, 256, 257, 511, 513, 2047, 2049]:
        check_sorts(mixed_values(rng, dtype, (150 if length < 20 else 3, length)))


@pytest.mark.parametrize("threads", [1, 2, 5])
@pytest.mark.parametrize("dtype", ["uint32", "int64", "float32", "float64"])
def test_threads_share_a_long_row_or_many_rows(dtype, threads, rng):
    with settings(threads=threads):
        check_sorts(mixed_values(rng, dtype, (3, 40_001)))
        check_sorts(mixed_values(rng, dtype, (301, 50)))


@pytest.mark.parametrize("dtype", ["int32", "float64"])
def test_patterns_that_defeat_simple_pivots_are_sorted(dtype, rng):
    ramp = np.arange(70_000)
    for values in (ramp, -ramp, ramp * 0, ramp % 2, ramp > 2, np.minimum(ramp, ramp[::-1]), ramp % 7):
        check_sorts(values.astype(dtype))


@pytest.mark.parametrize("shape", [(300, 2), (50, 6), (3, 1000), (70_000,)], ids=str)
def test_argsort_tells_apart_keys_that_differ_only_in_their_last_bits(shape, rng):
    low = rng.integers(0, 4, shape) + (rng.integers(0, 2, shape) << 12)
    check_sorts(rng.choice([-(2**63), 5, 2**63 - 2**13], shape) + low)
    check_sorts(rng.choice([-1.0, 1.0], shape) * (1 + low * 2.0**-52))


@pytest.mark.parametrize("dtype", FLOATS)
def test_zeros_and_nans_keep_their_order_and_their_bits(dtype, rng):
    bits = f"u{np.dtype(dtype).itemsize}"
    ties = np.array([0.0, -0.0, np.nan, -np.nan], dtype)
    payloads = (ties[2:].view(bits) | np.array([[5], [2**8 + 1]], bits)).view(dtype).ravel()
    all_ones = np.array([np.iinfo(bits).max, np.iinfo(bits).max // 2], bits).view(dtype)
    pool = np.concatenate([ties, payloads, all_ones, np.array([1, -1, np.inf, -np.inf], dtype)])
    for shape in [(200, 2), (200, 5), (4, 700)]:
        check_sorts(rng.choice(pool, shape))


@pytest.mark.parametrize("shape", [(0,), (0, 3), (3, 0), (1,), (1, 1)], ids=str)
def test_empty_and_single_rows_sort(shape):
    for dtype, axis in itertools.product(["int8", "float64", "complex64"], range(len(shape))):
        check_sorts(np.ones(shape, dtype), axis)


def test_sorting_gives_a_new_c_ordered_array():
    x = computed(np.array([[3, 1], [2, 4]]))
    for axis in (0, 1):
        result = xp.sort(x, axis=axis)
        xp.reshape(result, (4,), copy=False)[0] = 9
        assert int(result[0, 0]) == 9
    assert x.tolist() == [[3, 1], [2, 4]]


@pytest.mark.cpu
@pytest.mark.parametrize(("name", "size"), [("sort", 4), ("argsort", 8)])
def test_a_sort_allocates_only_its_result(name, size, rng):
    x = computed(random_values(rng, "float32", 2**16))
    with counting() as growth:
        xp.eval(getattr(xp, name)(x))
    assert (growth["kernels_launched"], growth["bytes_allocated"]) == (1, size * 2**16)


@pytest.mark.parametrize("side", ["left", "right"])
@pytest.mark.parametrize("dtype", DTYPES)
def test_searchsorted_matches_numpy(dtype, side, rng):
    sought = mixed_values(rng, dtype, (70, 41))
    for length in (0, 1, 2, 3, 8, 500):
        values = mixed_values(rng, dtype, length)
        ordered, order = np.sort(values), np.argsort(values)
        expected = np.searchsorted(ordered, sought, side)
        assert_same(xp.searchsorted(ordered, computed(sought).T, side=side), expected.T)
        assert_same(xp.searchsorted(values, sought, side=side, sorter=order.astype("int16")), expected)
        assert_same(xp.searchsorted(ordered, sought[:0], side=side), expected[:0])


@pytest.mark.parametrize("dtype", DTYPES[:-2])
def test_searchsorted_compares_mixed_dtypes_by_their_true_values(dtype):
    def key(value):
        return (1, 0) if math.isnan(value) else (0, value)

    ordered = np.sort(special_values(dtype))
    keys = [key(value) for value in ordered.tolist()]
    for other, side in itertools.product(DTYPES[:-2], ("left", "right")):
        sought = special_values(other)
        if other in FLOATS:
            sought = np.concatenate([sought, ordered.astype(other)])
        expected = [getattr(bisect, f"bisect_{side}")(keys, key(value)) for value in sought.tolist()]
        assert xp.searchsorted(ordered, sought, side=side).tolist() == expected, (other, side)


def test_searchsorted_takes_a_scalar_as_a_comparison_would():
    tenths = np.array([0.1, 0.2, 0.3], "float32")
    assert_same(xp.searchsorted(tenths, 0.1, side="right"), np.int64(1))
    assert int(xp.compile(lambda x, v: xp.searchsorted(x, v, side="right"))(tenths, 0.1)) == 1
    small = np.array([-128, 2, 127], "int8")
    for value, place in [(-129, 0), (128, 3), (2.5, 2), (-(2**70), 0), (2**70, 3), (math.nan, 3), (True, 1)]:
        assert [int(xp.searchsorted(small, value, side=side)) for side in ("left", "right")] == [place, place]


@pytest.mark.cpu
def test_a_search_copies_nothing_of_what_it_searches(rng):
    ordered, sought = computed(np.sort(whole_values(rng, "int32", 2**16))), computed(np.array([0.5]))
    with counting() as growth:
        xp.searchsorted(ordered, sought)
    assert growth["bytes_allocated"] < 1000


@pytest.mark.parametrize(
    ("call", "error", "words"),
    [
        (lambda: xp.sort(xp.asarray(1)), np.exceptions.AxisError, "sort: "),
        (lambda: xp.argsort([1], axis=1), np.exceptions.AxisError, "argsort: "),
        (lambda: xp.sort([1], axis=0.5), TypeError, "sort: "),
        (lambda: xp.searchsorted([[1]], 1), ValueError, "searchsorted: .*vector"),
        (lambda: xp.searchsorted([1], 1, side="up"), ValueError, "searchsorted: side"),
        (lambda: xp.searchsorted([1], 1, sorter=[0.0]), TypeError, "searchsorted: .*integers"),
        (lambda: xp.searchsorted([1], 1, sorter=[0, 0]), ValueError, "searchsorted: .*shape"),
        (lambda: xp.searchsorted([1], 1, sorter=[1]), IndexError, "out of"),
    ],
)
def test_a_mistake_is_named(call, error, words):
    with pytest.raises(error, match=words):
        call()
