"""Sorts, masks and writes through indices have kernels, which give NumPy's results."""

import numpy as np
import pytest
from gpus import FIRST, GPUS, on_gpu, results_on

import fusible as xp
from helpers import assert_same, counting, mixed_values, random_values


@pytest.fixture(autouse=True)
def nothing_goes_through_the_host():
    with counting() as growth:
        yield
    assert growth["host_fallbacks"] == 0


def stable_order(x, axis=-1, descending=False):
    if not descending:
        return np.argsort(x, axis, kind="stable")
    return x.shape[axis] - 1 - np.flip(np.argsort(np.flip(x, axis), axis, kind="stable"), axis)


@pytest.mark.parametrize("dtype", ["bool", "int8", "uint32", "int64", "uint64", "float32", "float64", "complex64"])
def test_sorts_are_stable_and_put_nan_last(dtype, rng):
    x = mixed_values(rng, dtype, 2500)
    for descending in (False, True):
        order = stable_order(x, descending=descending)
        assert_same(xp.argsort(on_gpu(x), descending=descending), order)
    assert_same(xp.sort(on_gpu(x), descending=True), x[order])


@pytest.mark.parametrize("shape", [(1,), (700, 3), (5, 1024), (3, 1025), (2, 4097), (70_001,)])
def test_rows_of_every_length_are_sorted(shape, rng):
    x = rng.integers(-99, 99, shape, "int32")
    for gpu in GPUS:
        assert_same(xp.argsort(xp.asarray(x, device=gpu)), stable_order(x))


def test_sorts_along_other_axes_and_what_is_built_on_them(rng):
    x = rng.integers(-20, 20, (30, 41), "int32")
    ours = on_gpu(x)
    assert_same(xp.sort(ours[::-1, 1:], axis=0), np.sort(x[::-1, 1:], axis=0))
    values, indices = xp.top_k(ours, 3)
    assert_same(indices, stable_order(x, descending=True)[:, :3])
    assert_same(values, np.sort(x)[:, :-4:-1])
    for got, expected in zip(xp.unique_all(ours), np.unique_all(x), strict=True):
        assert_same(got, expected)
    assert_same(xp.isin(ours, ours[0]), np.isin(x, x[0]))


@pytest.mark.parametrize(
    ("sorted_dtype", "dtype"), [("float32", "float64"), ("int64", "int8"), ("int32", "float32")]
)
@pytest.mark.parametrize("side", ["left", "right"])
def test_searches_pass_equal_elements_only_from_the_right(sorted_dtype, dtype, side, rng):
    table, values = np.sort(mixed_values(rng, sorted_dtype, 77)), mixed_values(rng, dtype, (20, 30))
    assert_same(xp.searchsorted(on_gpu(table), on_gpu(values), side=side), np.searchsorted(table, values, side))


@pytest.mark.parametrize(("size", "share"), [(1, 1), (100, 0), (4096, 1), (4097, 0.5), (1_100_000, 0.01)])
def test_a_mask_sends_only_its_count_to_the_host(size, share, rng):
    mask = rng.random(size) < share
    ours = on_gpu(mask)
    with counting() as growth:
        (positions,) = xp.nonzero(ours)
    assert (positions.device, growth["device_to_host_copies"], growth["host_to_device_copies"]) == (FIRST, 1, 0)
    assert_same(positions, np.flatnonzero(mask))


def test_masks_read_and_write(rng):
    def use(x):
        picked, rows = x.T[x.T > 0], x[x[:, 0] > 0]
        x[x < 0] = -x[x < 0]
        return picked, rows, x

    x = random_values(rng, "float32", (50, 90))
    for got, expected in zip(results_on(FIRST, use, x), use(x.copy()), strict=True):
        assert_same(got, expected)


@pytest.mark.parametrize("dtype", ["bool", "int8", "int64", "float16", "float32", "complex128"])
def test_repeated_indices_land_in_order(dtype, rng):
    x, values = random_values(rng, dtype, (9, 5)), random_values(rng, dtype, (1500, 5))
    rows = rng.integers(-9, 8, 1500)
    added, written = on_gpu(x), on_gpu(x)
    xp.add_at(added, on_gpu(rows), on_gpu(values))
    written[on_gpu(rows)] = on_gpu(values)
    last = x.copy()
    last[rows] = values
    np.add.at(x, rows, values)
    assert_same(added, x)
    assert_same(written, last)


def test_a_write_through_a_view_moves_only_its_elements_and_spares_earlier_readers(rng):
    x = random_values(rng, "float32", (300, 400))
    ours, columns = on_gpu(x), np.array([5, 2, 5, 0])
    earlier = ours[:2] + 1
    with counting() as growth:
        ours[::-2, columns] = 7
        xp.add_at(ours.T, (columns, columns[::-1]), ours[0, :4])
    assert growth["bytes_allocated"] < x.nbytes / 10
    assert_same(earlier, x[:2] + 1)
    x[::-2, columns] = 7
    np.add.at(x.T, (columns, columns[::-1]), x[0, :4].copy())
    assert_same(ours, x)


def test_a_bad_index_changes_nothing():
    x = on_gpu([1.0, 2.0])
    with pytest.raises(IndexError, match="2 is out of bounds"):
        x[on_gpu([0, 2])] = 9
    assert x.tolist() == [1, 2]


def test_a_training_step_with_an_embedding(rng):
    def loss(table, weights, tokens, labels):
        logits = xp.mean(table[tokens], axis=1) @ weights
        return xp.mean(xp.logsumexp(logits, axis=1) - xp.take_along_axis(logits, labels[:, None], axis=1)[:, 0])

    def step(table, weights, *batch):
        slopes = xp.grad(lambda both: loss(*both, *batch))((table, weights))
        return table - 0.1 * slopes[0], weights - 0.1 * slopes[1]

    operands = (
        rng.normal(size=(50, 8)),
        rng.normal(size=(8, 4)),
        rng.integers(0, 50, (32, 6)),
        rng.integers(0, 4, 32),
    )
    for got, expected in zip(results_on(FIRST, step, *operands), results_on("cpu", step, *operands), strict=True):
        np.testing.assert_allclose(got, expected, rtol=1e-12)
