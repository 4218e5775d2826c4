"""Integers of 8 and 16 bits, and the channels of images."""

import os

import numpy as np
import pytest

import fusible as xp
import fusible.numpy as fnp
from helpers import assert_same, computed, mixed_values

pytestmark = pytest.mark.usefixtures("backend")

NARROW = ["uint8", "int8", "uint16", "int16"]

OPS = [
    lambda np, x, y, k: x + y,
    lambda np, x, y, k: k - x,
    lambda np, x, y, k: x * y,
    lambda np, x, y, k: x * k,
    lambda np, x, y, k: x // k,
    lambda np, x, y, k: x % k,
    lambda np, x, y, k: x >> k % 19,
    lambda np, x, y, k: x << k % 19,
    lambda np, x, y, k: x & y | k,
    lambda np, x, y, k: ~x ^ y,
    lambda np, x, y, k: abs(x),
    lambda np, x, y, k: np.sign(-x),
    lambda np, x, y, k: np.maximum(x, y),
    lambda np, x, y, k: np.minimum(x, k),
    lambda np, x, y, k: np.where((x > y) | (x == k), x, y),
    lambda np, x, y, k: np.where((x <= k) != (y != 0), y, k),
    *(lambda np, x, y, k, dtype=dtype: x.astype(dtype) for dtype in [*NARROW, "int32"]),
]

VIEWS = [
    lambda x, c: x.reshape(3, len(x), -1)[c],
    lambda x, c: x.reshape(3, len(x), -1)[c],
    lambda x, c: x[..., c],
    lambda x, c: x[::-1, ::-1, c],
    lambda x, c: x.reshape(len(x), -1)[:, c % 2 :: 2][:, : x.shape[1]],
    lambda x, c: x.reshape(3, -1, len(x))[c].T,
]


def picture_program(seed):
    """A function of a module that mixes some planes of two pictures, and perhaps joins three results."""
    rng = np.random.default_rng(seed)
    shape = rng.integers(8, 40), rng.choice([61, 64, 255, 300, 777]), 3
    dtypes = NARROW[: rng.choice([1, 2, 4])]
    pictures = [mixed_values(rng, rng.choice(dtypes), shape) for _ in range(2)]
    views = VIEWS[: rng.choice([1, 3, len(VIEWS)])]
    planes = [(rng.choice(views), rng.integers(2), int(rng.integers(3))) for _ in range(3)]
    steps = [(rng.choice(OPS), *rng.integers(-3, 0, 2), int(rng.integers(128))) for _ in range(rng.integers(1, 7))]
    last, joins = rng.choice(dtypes), rng.random() < 0.3

    def run(np):
        values = [view(np.array(pictures[which]), channel) for view, which, channel in planes]
        for op, x, y, k in steps:
            values.append(op(np, values[x], values[y], k))
        results = [value.astype(last) for value in values[-3:]]
        return np.stack(results, axis=-1) if joins else results[-1]

    return run


@pytest.mark.parametrize("batch", range(int(os.environ.get("PICTURES", "10"))))
def test_random_programs_on_pictures_give_numpys_values(batch):
    for seed in range(40 * batch, 40 * (batch + 1)):
        run = picture_program(seed)
        assert_same(run(fnp), run(np), f"seed {seed}")


@pytest.mark.parametrize("dtype", NARROW)
def test_every_value_divides_by_a_scalar_as_in_numpy(dtype, rng):
    info = np.iinfo(dtype)
    values = np.resize(np.arange(info.min, info.max + 1).astype(dtype), 1 << 16)
    x = computed(values)
    some = rng.integers(info.min, info.max, 150).tolist()
    for divisor in {
        *range(max(info.min, -20), 21),
        info.min,
        info.max,
        info.max // 2 + 1,
        info.max // 2 + 2,
        *some,
    }:
        assert_same(x // divisor, values // divisor, f"by {divisor}")
        assert_same(x % divisor, values % divisor, f"by {divisor}")


@pytest.mark.parametrize("dtype", ["uint8", "int16", "float32", "float64", "complex64"])
@pytest.mark.parametrize("channels", [2, 3, 4, 5])
def test_joined_channels_are_one_pass(dtype, channels, rng):
    a = mixed_values(rng, dtype, (30, 333))
    x = computed(a)
    joined = xp.stack([x + 1, *[x[::-1]] * (channels - 1)], axis=-1)
    assert channels > 3 or xp.explain(joined).count("  for ") == 1
    assert_same(joined, np.stack([a + 1, *[a[::-1]] * (channels - 1)], axis=-1))


@pytest.mark.parametrize("dtype", [*NARROW, "bool"])
@pytest.mark.parametrize("shape", [(70_001,), (300_000,), (90, 33), (33, 700), (2100, 17), (17, 2100), (5, 40, 70)])
def test_extremes_of_narrow_elements(dtype, shape, rng):
    a = rng.integers(0, 2, shape).astype(dtype) * (rng.random(shape) < 0.02)
    if dtype != "bool":
        a = np.where(a, mixed_values(rng, dtype, shape), 9).astype(dtype)
    for axis in (None, *range(len(shape))):
        assert_same(xp.max(computed(a), axis=axis), a.max(axis=axis))
        assert_same(xp.min(computed(~a), axis=axis), (~a).min(axis=axis))
