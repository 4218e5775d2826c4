"""fusible.random: its hash, its distributions, its frozen stream, and keys under the transforms."""

import collections

import numpy as np
import pytest
import scipy.stats

import fusible as xp
from fusible import random
from helpers import FLOATS, INTEGERS, assert_same, computed, counting, replayed, same_everywhere
from oracles import threefry

KEY = 20_240_607
UNLIKELY = 1e-4  # the seeds are fixed, so a test that passes once always does

DRAWS = {
    "split": lambda key, shape: random.split(key, shape[0]),
    "uniform": random.uniform,
    "uniform-16": lambda key, shape: random.uniform(key, shape, dtype="float16"),
    "normal": random.normal,
    "normal-32": lambda key, shape: random.normal(key, shape, dtype="float32"),
    "integers": lambda key, shape: random.integers(key, -3, 9, shape, dtype="int8"),
    "integers-wide": lambda key, shape: random.integers(key, -(2**62), 2**63, shape),
    "order": lambda key, shape: random.permutation(key, shape[0]),
    "permutation": lambda key, shape: random.permutation(key, random.uniform(key, shape), axis=-1),
}


def test_threefry_gives_the_known_answers_of_random123():
    keys = np.uint64([0, 2**64 - 1, 0x03707344_13198A2E])
    counters = np.uint64([0, 2**64 - 1, 0x85A308D3_243F6A88])
    expected = [0x99BA4EFE_6B200159, 0xBB002BE7_1CB996FC, 0x483DF7A0_C4923A9C]
    assert xp.threefry(keys, counters).tolist() == expected
    assert list(map(threefry, keys.tolist(), counters.tolist())) == expected


def test_each_draw_is_the_documented_function_of_the_hash():
    key = random.key(KEY)
    first, second = ([threefry(KEY, top + i) for i in range(300)] for top in (0, 2**63))
    assert random.split(key, 300).tolist() == [threefry(KEY, 2**62 + i) for i in range(300)]
    assert random.permutation(key, 300).tolist() == sorted(range(300), key=first.__getitem__)
    for dtype in FLOATS:
        digits = np.finfo(dtype).nmant + 1
        assert random.uniform(key, 300, dtype=dtype).tolist() == [(w >> 64 - digits) / 2**digits for w in first]
    for size in (1, 6, 2**32 - 1, 2**32, 2**32 + 1, 3 * 2**62 + 12345, 2**64 - 1, 2**64):
        fractions = [(a << 64) + (b if size > 2**32 else 0) for a, b in zip(first, second, strict=True)]
        assert random.integers(key, 0, size, 300, dtype="uint64").tolist() == [f * size >> 128 for f in fractions]
    for dtype, shares, angles in [
        (
            "float64",
            [((w >> 11) + 0.5) / 2**53 for w in first],
            [((w >> 11) - 2**52 + 0.5) / 2**53 for w in second],
        ),
        (
            "float32",
            [((w >> 33) + 0.5) / 2**31 for w in first],
            [((w >> 8) % 2**24 + 0.5) / 2**24 - 0.5 for w in first],
        ),
    ]:
        expected = np.sqrt(-2 * np.log(np.array(shares, dtype).astype(float))) * np.sin(np.pi * np.array(angles))
        np.testing.assert_allclose(random.normal(key, 300, dtype=dtype), expected, rtol=4 * np.finfo(dtype).eps)


def test_the_stream_is_frozen():
    key = random.key(0)
    assert random.split(key).tolist() == [9217468159259929767, 10581896315298536201]
    assert random.uniform(key, 2).tolist() == [0.6004990931643306, 0.7533912179792955]
    assert random.uniform(key, 2, dtype="float32").tolist() == [0.6004990339279175, 0.7533912062644958]
    assert random.integers(key, 0, 1000, 4).tolist() == [600, 753, 984, 20]
    assert random.integers(key, -(2**62), 2**62, 2).tolist() == [926940525621149868, 2337121474294807958]
    assert random.permutation(key, 8).tolist() == [3, 5, 7, 0, 4, 6, 1, 2]
    assert random.normal(key, 2).tolist() == pytest.approx(
        [-0.9023998037283224, 0.7510503138308638], rel=5e-16, abs=0
    )
    assert random.normal(key, 2, dtype="float32").tolist() == pytest.approx(
        [-0.2559015452861786, -0.41379937529563904], rel=3e-7, abs=0
    )


@pytest.mark.parametrize("dtype", FLOATS)
def test_uniform_is_uniform_and_below_one(dtype):
    x = np.asarray(random.uniform(random.key(1), 200_000, dtype=dtype))
    assert (x.dtype, x.min() >= 0, x.max() < 1) == (dtype, True, True)
    assert scipy.stats.kstest(x.astype(float), "uniform").pvalue > UNLIKELY


@pytest.mark.parametrize("dtype", FLOATS)
def test_normal_is_normal_into_its_tails(dtype):
    x = np.asarray(random.normal(random.key(2), 1_000_000, dtype=dtype))
    edges = np.array([-np.inf, *np.arange(-4, 4.1, 0.25), np.inf])
    expected = np.diff(scipy.stats.norm.cdf(edges)) * x.size
    assert (x.dtype, np.isfinite(x).all()) == (dtype, True)
    assert scipy.stats.chisquare(np.histogram(x.astype(float), edges)[0], expected).pvalue > UNLIKELY


def test_neighbouring_positions_seeds_and_split_keys_are_independent():
    key, n = random.key(3), 100_000
    streams = [random.integers(k, 0, 8, n + 1) for k in (key, random.key(4), *random.split(key))]
    across_seeds = xp.vmap(lambda k: random.integers(k, 0, 8))(random.key(xp.arange(n + 1)))
    first = streams[0][:n]
    for a, b in [
        (first, streams[0][1:]),
        *((first, s[:n]) for s in streams[1:]),
        (across_seeds[:n], across_seeds[1:]),
    ]:
        assert scipy.stats.chisquare(np.bincount(np.asarray(a * 8 + b), minlength=64)).pvalue > UNLIKELY


@pytest.mark.parametrize("dtype", INTEGERS)
def test_integers_are_unbiased_over_any_range(dtype):
    info, key = np.iinfo(dtype), random.key(5)
    # With three quarters of the range, a plain remainder would double the first third.
    for low, size, bins in [
        (info.min, 2**info.bits, 4),
        (info.min + 1, 3 << info.bits - 2, 3),
        (info.max - 6, 7, 7),
    ]:
        x = random.integers(key, low, low + size, 10_000, dtype=dtype)
        assert_same(random.integers(key, low, low + size - 1, 10_000, dtype=dtype, endpoint=True), x)
        offsets = np.array(x.tolist(), object) - low
        assert (x.dtype, offsets.min() >= 0, offsets.max() < size) == (dtype, True, True)
        for groups in (offsets * bins // size, offsets % bins):
            assert scipy.stats.chisquare(np.bincount(groups.astype(int), minlength=bins)).pvalue > UNLIKELY


def test_every_permutation_is_equally_likely():
    orders = xp.vmap(lambda key: random.permutation(key, 4))(random.split(random.key(6), 24_000))
    counts = collections.Counter(map(tuple, orders.tolist()))
    assert (len(counts), {tuple(sorted(order)) for order in counts}) == (24, {(0, 1, 2, 3)})
    assert scipy.stats.chisquare(list(counts.values())).pvalue > UNLIKELY


def test_permutation_moves_whole_slices_and_has_a_gradient(rng):
    key, x = random.key(7), rng.standard_normal((5, 6, 7))
    for axis in (0, 1, -1):
        order = np.asarray(random.permutation(key, np.int8(x.shape[axis])))
        assert_same(random.permutation(key, x, axis=axis), x.take(order, axis))
    gradient = xp.grad(lambda v: xp.sum(random.permutation(key, v, axis=-1) * x))(xp.asarray(x))
    assert_same(gradient, x[..., np.argsort(order)])
    assert random.permutation(key, 0).shape == random.permutation(key, []).shape == (0,)


@pytest.mark.parametrize("name", DRAWS)
def test_no_back_end_or_thread_count_changes_the_stream(name):
    same_everywhere(lambda: DRAWS[name](random.key(8), (3001, 23)))


@pytest.mark.parametrize("name", ["uniform", "normal", "normal-32", "integers-wide"])
def test_the_shape_only_arranges_the_stream(name):
    draw, key = DRAWS[name], random.key(9)
    flat = np.asarray(draw(key, 100))
    assert_same(draw(key, (3, 4, 5)), flat[:60].reshape(3, 4, 5))
    assert_same(draw(key, ()), flat[0])
    assert draw(key, (2, 0)).shape == (2, 0)


@pytest.mark.parametrize("name", DRAWS)
def test_keys_work_under_vmap_compile_and_trace(name):
    keys = random.split(random.key(10), 3)

    def f(key, x):
        return DRAWS[name](key, x.shape)

    x = xp.zeros((5, 4))
    expected = np.stack([f(key, x) for key in keys])
    assert_same(xp.vmap(lambda key: f(key, x))(keys), expected)
    programs = [xp.trace(f, xp.spec((), "uint64"), xp.spec(s, "float64")) for s in [(5, 4), ("n", 4), ("n", "m")]]
    for form in (replayed(f), *programs, *(xp.Program.parse(str(program)) for program in programs)):
        assert_same(np.stack([form(key, x) for key in keys]), expected)


def test_a_key_can_be_carried_through_a_scan():
    def step(key, _):
        key, drawn = random.split(key)
        return key, random.normal(drawn)

    key, expected = random.key(11), []
    last, values = xp.scan(step, key, length=5)
    for _ in range(5):
        key, value = step(key, None)
        expected.append(float(value))
    assert (int(last), values.tolist()) == (int(key), expected)


@pytest.mark.parametrize("name", ["uniform", "normal", "normal-32", "integers", "integers-wide"])
def test_a_draw_fuses_and_a_new_seed_compiles_nothing(name):
    x = computed(np.ones((500, 300)))
    xp.eval(x + DRAWS[name](random.key(0), x.shape))
    for seed in (1, 77, 2**64 - 1):
        with counting() as growth:
            xp.eval(x + DRAWS[name](random.key(seed), x.shape))
        assert (growth["kernels_launched"], growth["kernels_compiled"], growth["allocations"]) == (1, 0, 1)


@pytest.mark.parametrize(
    ("call", "error", "message"),
    [
        (lambda key: random.key(1.0), TypeError, "key: a seed must be an integer"),
        (lambda key: random.key(xp.ones(2)), TypeError, "key: a seed must be an integer"),
        (lambda key: random.key(None), TypeError, "key: "),
        (lambda key: random.key(-1), ValueError, "key: the seed -1"),
        (lambda key: random.key(2**64), ValueError, "key: the seed"),
        (lambda key: random.uniform(0, 3), TypeError, r"uniform: .*random.key\(seed\)"),
        (lambda key: random.normal(random.split(key), 2), ValueError, "normal: .*vmap"),
        (lambda key: random.normal(key, (2, -1)), ValueError, "normal: "),
        (lambda key: random.uniform(key, (2**40, 2**40)), ValueError, "uniform: "),
        (lambda key: random.uniform(key, dtype="int32"), TypeError, "uniform: .*int32"),
        (lambda key: random.normal(key, dtype="complex64"), TypeError, "normal: .*complex64"),
        (lambda key: random.split(key, -1), ValueError, "split: "),
        (lambda key: random.integers(key, 3, 3), ValueError, r"integers: the range \[3, 3\) is empty"),
        (lambda key: random.integers(key, 0, 257, dtype="uint8"), ValueError, "integers: .*bounds for uint8"),
        (lambda key: random.integers(key, -1, 2, dtype="uint64"), ValueError, "integers: .*bounds for uint64"),
        (lambda key: random.integers(key, 0, 2**70), ValueError, "integers: .*64 bits"),
        (lambda key: random.integers(key, 0, 2.5), TypeError, "integers: a bound must be an integer"),
        (lambda key: random.integers(key, 0, 2, dtype=float), TypeError, "integers: .*float64"),
        (lambda key: random.permutation(key, -1), ValueError, "permutation: "),
        (lambda key: random.permutation(key, [1, 2], axis=1), np.exceptions.AxisError, "permutation: "),
    ],
)
def test_bad_arguments_raise_at_the_call(call, error, message):
    with pytest.raises(error, match=message):
        call(random.key(0))
