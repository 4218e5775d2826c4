"""concat, and how it fuses into what reads it."""

import numpy as np
import pytest

import fusible as xp
from helpers import DTYPES, computed, settings
from test_indexing import cost_of, same


def random_step(rng, values):
    """A function of a namespace and its earlier values."""
    i = int(rng.integers(len(values)))
    shape = values[i].shape
    axis = int(rng.integers(len(shape)))
    before = (slice(None),) * axis
    cut, step = int(rng.integers(shape[axis] + 1)), int(rng.choice([1, -1, 2, -3]))
    j = int(rng.choice([k for k, other in enumerate(values) if other.shape == shape]))
    order = tuple(rng.permutation(len(shape)).tolist())
    index = rng.integers(0, shape[axis], 4)
    return rng.choice(
        [
            lambda m, v: m.concat([v[i][*before, cut:], v[i][*before, :cut]], axis=axis),
            lambda m, v: m.concat([v[i], v[j][*before, :cut], m.ones_like(v[i])[*before, :1]], axis=axis),
            lambda m, v: m.concat([v[i][*before, :1]] * (cut + 4), axis=axis),
            lambda m, v: v[i] * 3 - v[j],
            lambda m, v: v[i] + m.sum(v[j], axis=axis, keepdims=True),
            lambda m, v: m.max(v[i], axis=axis, keepdims=True),
            lambda m, v: v[i][*before, ::step],
            lambda m, v: m.permute_dims(v[i], order),
            lambda m, v: m.reshape(v[i], shape[::-1]),
            lambda m, v: m.take(v[i], index, axis=axis),
        ]
    )


@pytest.mark.parametrize("seed", range(12))
def test_random_mixes_of_concat_views_and_reductions_match_numpy(seed):
    rng = np.random.default_rng(seed)
    for _ in range(40):
        shape = rng.integers(1, 7 if seed % 3 else 40, rng.integers(1, 4 if seed % 3 else 3))
        expected = [rng.integers(-9, 9, shape) for _ in range(2)]
        got = [xp.asarray(a) for a in expected]
        for _ in range(rng.integers(1, 14)):
            step = random_step(rng, expected)
            expected.append(step(np, expected))
            got.append(step(xp, got))
        kept = [len(got) - 1, *rng.integers(len(got), size=rng.integers(3))]
        got = [got[i] for i in kept]
        xp.eval(*got)
        for value, i in zip(got, kept, strict=True):
            same(value, expected[i])


@pytest.mark.parametrize("dtype", DTYPES)
def test_pieces_are_promoted(dtype, backend):
    pieces = [np.arange(6).reshape(2, 3).astype(dtype), np.ones((2, 0), "int8"), np.full((2, 2), 3, "uint8")]
    expected = np.concat(pieces, axis=1)
    same(xp.concat(pieces, axis=-1), expected)
    same(xp.concat(pieces, axis=None), np.concat(pieces, axis=None))
    same(xp.sum(xp.concat(pieces, axis=1), axis=1), expected.sum(axis=1))


@pytest.mark.parametrize("count", [1, 2, 3, 4, 10, 27, 28, 500])
@pytest.mark.parametrize("axis", [0, 1])
def test_any_number_of_pieces(count, axis, rng):
    pieces = [np.moveaxis(rng.random((rng.integers(1, 4), 5)), 0, axis) for _ in range(count)]
    same(xp.concat([xp.asarray(piece) * 2 for piece in pieces], axis=axis) + 1, np.concat(pieces, axis) * 2 + 1)


def test_the_result_is_a_copy():
    x = xp.arange(3)
    alone, twice = xp.concat([x]), xp.concat([x, x])
    x[0], alone[1] = 7, 8
    assert (x.tolist(), alone.tolist(), twice.tolist()) == ([7, 1, 2], [0, 8, 2], [0, 1, 2, 0, 1, 2])


@pytest.mark.cpu
def test_concat_makes_no_pass_of_its_own(rng):
    x, y = (xp.asarray(a) for a in rng.random((2, 600, 500)))
    assert cost_of(lambda: xp.concat([xp.exp(x), y * 2], axis=1) + 1) == (1, 1)
    assert cost_of(lambda: xp.sum(xp.concat([xp.exp(x), y]), axis=1)) == (1, 1)
    assert cost_of(lambda: xp.sum(xp.concat([x[1:], x[:1]]) * x)) == (1, 1)
    assert cost_of(lambda: xp.concat([x[1:], x[:1]]) + xp.concat([x[:, -1:], x[:, :-1]], axis=1) - x) == (1, 1)


@pytest.mark.cpu
@pytest.mark.parametrize("count", [28, 82, 256])
@pytest.mark.parametrize("axis", [0, 1])
def test_many_large_pieces_make_no_pass_of_their_own(count, axis, rng):
    arrays = [np.moveaxis(rng.random((rng.integers(64, 90), 128)), 0, axis) for _ in range(count)]
    pieces = [computed(array) for array in arrays]
    assert cost_of(lambda: xp.concat(pieces, axis=axis) * 2 + 1) == (1, 1)
    assert cost_of(lambda: xp.max(xp.concat(pieces, axis=axis), axis=1 - axis)) == (1, 1)
    same(xp.concat(pieces, axis=axis)[::-1, ::-3] * 2 + 1, np.concat(arrays, axis)[::-1, ::-3] * 2 + 1)
    same(xp.max(xp.concat(pieces, axis=axis), axis=axis), np.concat(arrays, axis).max(axis))


def test_a_large_array_that_grows_piece_by_piece_is_right(rng):
    a = rng.random(10_000)
    x = xp.asarray(a)
    for step in range(700):
        pair = [(x, a), (xp.full(step % 3 + 1, step / 2), np.full(step % 3 + 1, step / 2))][
            :: 1 if step % 5 else -1
        ]
        x, a = xp.concat([ours for ours, _ in pair]), np.concat([theirs for _, theirs in pair])
    same(x + 1, a + 1)


@pytest.mark.parametrize("axis", [None, 0, 1])
def test_fusing_a_concat_into_a_sum_changes_no_bit(axis, rng):
    x, y = (xp.asarray(a) for a in rng.random((2, 300, 70), dtype="float32"))

    def total():
        return np.asarray(xp.sum(xp.concat([x[::-1], xp.ones((1, 70), dtype=xp.float32), y]), axis=axis))

    with settings(fusion=False):
        unfused = total()
    same(total(), unfused)


def test_a_loop_of_shifts_stops_compiling(rng):
    a = rng.random(100)
    x = xp.asarray(a)
    for step in range(2000):
        if step == 1500:
            compiled = xp.stats()["kernels_compiled"]
        x = (xp.concat([x[1:], x[:1]]) + x) * 0.5
        a = (np.roll(a, -1) + a) * 0.5
    assert xp.stats()["kernels_compiled"] == compiled
    same(x, a)


def test_bad_pieces_name_their_fault():
    x = xp.zeros((2, 3))
    for pieces, axis, error, message in [
        ([], 0, ValueError, "at least one"),
        ([x, x.T], 0, ValueError, r"shapes \(2, 3\) and \(3, 2\) differ"),
        ([x, x[0]], 0, ValueError, "differ"),
        ([x[0, 0]], 0, ValueError, "no axes"),
        ([x], 2, np.exceptions.AxisError, "axis 2"),
    ]:
        with pytest.raises(error, match="concat: .*" + message):
            xp.concat(pieces, axis=axis)
