"""The functions of `fusible.numpy` that have loops of their own for long vectors."""

import numpy as np
import pytest

import fusible as xp
import fusible.numpy as fnp
from helpers import DTYPES, assert_same, counting, mixed_values, random_values, whole_values

pytestmark = pytest.mark.cpu


@pytest.mark.parametrize("dtype", [dtype for dtype in DTYPES if "complex" not in dtype])
@pytest.mark.parametrize("name", ["maximum", "minimum"])
def test_running_extremes(name, dtype, rng):
    for a in (random_values(rng, dtype, (7, 50, 300)), mixed_values(rng, dtype, (7, 50, 300))):
        for axis in range(3):
            for view in (lambda x: x, lambda x: x.T[::-1]):
                result = getattr(fnp, name).accumulate(view(fnp.array(a)), axis)
                assert_same(result, getattr(np, name).accumulate(view(a), axis), zero_signs=False)


def test_a_running_maximum_is_one_kernel_and_still_has_a_gradient(rng):
    a = rng.random(5000)
    x = fnp.array(a)
    with counting() as grew:
        xp.eval(fnp.maximum.accumulate(x))
    assert grew["kernels_launched"] == 1
    counts = (np.maximum.accumulate(a) == a[:, None]).sum(axis=1)
    assert_same(xp.grad(lambda x: fnp.maximum.accumulate(x).sum())(x), counts.astype(float))


@pytest.mark.usefixtures("backend")
@pytest.mark.parametrize("dtype", ["float32", "float64"])
@pytest.mark.parametrize(
    ("length", "taps"), [(9000, 1), (9001, 4), (70_000, 13), (9000, 300), (8300, 8300), (600, 9000)]
)
def test_convolutions_with_filters_of_any_length(length, taps, dtype, rng):
    a, v = whole_values(rng, dtype, length), whole_values(rng, dtype, taps)
    with counting() as grew:
        for mode in ("full", "same", "valid"):
            for name in ("convolve", "correlate"):
                result = getattr(fnp, name)(fnp.array(a), fnp.array(v), mode)
                assert_same(result, getattr(np, name)(a, v, mode), zero_signs=False)
    assert grew["numpy_fallbacks"] == 0


def test_what_is_not_finite_reaches_only_the_sums_that_it_is_in(rng):
    a, v = whole_values(rng, "float64", 9000), np.arange(1.0, 21)
    a[[0, 4000, -1]] = np.inf, np.nan, -np.inf
    assert_same(fnp.convolve(fnp.array(a), v), np.convolve(a, v), zero_signs=False)
    a, v[3] = np.ones(9000), np.inf
    assert_same(fnp.convolve(fnp.array(a), v), np.convolve(a, v))


@pytest.mark.parametrize("dtype", ["float32", "float64", "int32", "uint64", "uint8"])
@pytest.mark.parametrize("length", [2048, 5001, 200_000])
def test_a_partition_keeps_the_elements_and_places_the_rank(dtype, length, rng):
    mixed = mixed_values(rng, dtype, length)
    for a in (mixed, np.sort(mixed), whole_values(rng, dtype, length, 1), np.full(length, mixed.min())):
        ordered = np.sort(a)
        for kth in (0, 1, length // 3, length // 2, length - 1):
            result = np.asarray(fnp.partition(fnp.array(a), kth))
            parts = np.sort(result[:kth]), result[kth : kth + 1], np.sort(result[kth + 1 :])
            assert_same(np.concatenate(parts), ordered, zero_signs=False)
