"""top_k against NumPy's stable sort, and partition against its definition."""

import itertools
import pickle

import numpy as np
import pytest

import fusible as xp
import fusible.numpy as fnp
from helpers import BACKENDS, DTYPES, assert_same, computed, mixed_values, settings
from numpy_oracle import fallback
from test_sorting import stable_order


def check_top(values, k, axis=-1):
    for largest in (True, False):
        order = np.take(stable_order(values, axis, largest), np.arange(k), axis)
        got = xp.top_k(computed(values), k, axis, largest)
        assert_same(got.indices, order, (k, largest))
        assert_same(got.values, np.take_along_axis(values, order, axis), (k, largest))


@pytest.mark.parametrize("dtype", DTYPES)
def test_top_k_is_the_start_of_a_stable_sort(dtype, rng):
    for shape, axis, counts in [
        ((3, 37, 2), 1, (0, 1, 5, 37)),
        ((3, 3000), -1, (1, 2, 11, 12)),
        ((2500, 2), 0, (7,)),
    ]:
        values = mixed_values(rng, dtype, shape)
        for k in counts:
            check_top(values, k, axis)


@pytest.mark.parametrize("threads", [1, 3])
def test_top_k_of_rows_that_rise_fall_tie_or_are_nan(threads, rng):
    ramp = np.arange(60_000.0)
    zeros, few_numbers = rng.choice([0.0, -0.0], ramp.size), np.where(ramp % 9000 == 5, ramp, np.nan)
    rows = np.stack([ramp, -ramp, ramp // 50, zeros, few_numbers, ramp * np.nan, rng.standard_normal(ramp.size)])
    with settings(threads=threads):
        for k in (1, 20, 200):
            check_top(rows, k)


@pytest.mark.parametrize("shape", [(0, 2000), (2, 0), (0,)])
def test_top_k_of_no_elements(shape):
    check_top(np.ones(shape), min(shape[-1], 1))


@pytest.mark.parametrize(
    ("arguments", "error"),
    [((4,), ValueError), ((-1,), ValueError), ((1.0,), TypeError), ((1, 2), np.exceptions.AxisError)],
)
def test_top_k_refuses_a_bad_count_or_axis(arguments, error):
    with pytest.raises(error, match="top_k"):
        xp.top_k(xp.ones((5, 3)), *arguments)


def test_a_symbolic_length_is_checked_when_the_program_runs():
    program = xp.trace(lambda x: xp.top_k(x, 2).values, xp.spec(("n",), "float64"))
    assert program(np.array([1.0, 5, 3])).tolist() == [5, 3]
    with pytest.raises(ValueError, match="top_k: cannot take 2"):
        program(np.ones(1))


def test_the_result_pickles_and_follows_the_front():
    found = pickle.loads(pickle.dumps(xp.top_k(fnp.array([1, 7, 3]), k=2)))
    assert (type(found.values), found.values.tolist(), found.indices.tolist()) == (fnp.ndarray, [7, 3], [1, 2])


def assert_partitioned(got, values, kth, axis):
    ordered = np.sort(values, axis)
    cuts = sorted({end for k in np.atleast_1d(kth) % values.shape[axis] for end in (k, k + 1)})
    for part, want in zip(np.split(np.asarray(got), cuts, axis), np.split(ordered, cuts, axis), strict=True):
        np.testing.assert_array_equal(np.sort(part, axis), want, strict=True)


@pytest.mark.parametrize("dtype", ["bool", "uint8", "int64", "float16", "float64"])
@pytest.mark.parametrize("kth", [0, 3, -1, -5, [1, 4], [-2, -6], [2, -2], 8, "middle"], ids=str)
@pytest.mark.parametrize(("shape", "axis"), [((9,), 0), ((3, 40_000), -1), ((2100, 2), 0)], ids=str)
def test_partitions_do_not_fall_back(dtype, kth, shape, axis, rng):
    values, kth = mixed_values(rng, dtype, shape), shape[axis] // 2 if kth == "middle" else kth
    with fallback("raise"):
        x = fnp.array(values)
        parted, positions = fnp.partition(x, kth, axis), x.argpartition(kth, axis)
        assert np.asarray(x).tobytes() == values.tobytes()
        x.partition(kth, axis)
    for got in (parted, x, np.take_along_axis(values, np.asarray(positions), axis)):
        assert_partitioned(got, values, kth, axis)
    assert (np.sort(np.moveaxis(np.asarray(positions), axis, -1)) == np.arange(shape[axis])).all()
    assert (parted.strides, positions.strides) == (values.strides, np.argpartition(values, kth, axis).strides)


@pytest.mark.parametrize("dtype", ["int32", "uint32", "float32", "int64", "uint64", "float64"])
@pytest.mark.parametrize("length", [2049, 70_001])
def test_the_order_of_a_partition_depends_on_the_values_alone(dtype, length, rng):
    values = rng.integers(1, 5000, length).astype(dtype)
    orders = []
    for backend, threads in itertools.product(BACKENDS, (1, 3)):
        with settings(backend, threads=threads):
            orders.append(np.asarray(fnp.partition(values, length // 3)))
            orders.append(values[np.asarray(fnp.argpartition(values, length // 3))])
    assert_partitioned(orders[0], values, length // 3, 0)
    for order in orders:
        assert_same(order, orders[0])


@pytest.mark.parametrize("sign", [1, -1])
def test_values_that_mislead_a_regular_sample(sign, rng):
    for period in (2, 31, 33):
        values = sign * (rng.random(30_000) + (np.arange(30_000) % period == 0))
        assert_partitioned(fnp.partition(values, 15_000), values, 15_000, 0)
        check_top(values, 5000)


@pytest.mark.parametrize("kth", [5, 9000, -5])
def test_a_long_partition_gives_the_same_order_under_transforms(kth, rng):
    ramp = np.arange(20_000.0)
    rows = np.stack([ramp, ramp[::-1], np.roll(ramp, 3), rng.permutation(ramp)])
    parted = np.asarray(fnp.partition(rows, kth))
    assert_same(xp.vmap(lambda x: fnp.partition(x, kth))(xp.asarray(rows)), parted)
    assert_same(xp.grad(lambda x: (fnp.partition(x, kth) * parted).sum())(xp.asarray(rows)), rows)
    positions = xp.compile(lambda x: fnp.argpartition(x, kth))(xp.asarray(rows))
    assert_partitioned(np.take_along_axis(rows, np.asarray(positions), -1), rows, kth, -1)


@pytest.mark.parametrize("kth", [3, -4, 1.0, [[1]]], ids=str)
def test_partition_raises_what_numpy_does(kth):
    with pytest.raises(Exception) as expected:
        np.partition(np.ones(3), kth)
    with pytest.raises(expected.type):
        fnp.partition(fnp.ones(3), kth)


@pytest.mark.parametrize("k", [1, 2])
@pytest.mark.parametrize("axis", [0, 1])
def test_the_results_can_be_written(k, axis, rng):
    x = xp.asarray(a := rng.random((3, 4)))
    for result in xp.top_k(x, k, axis=axis):
        result[...] = 7
        assert np.all(np.asarray(result) == 7)
    assert_same(x, a)
