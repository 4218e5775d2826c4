"""Reductions that read their operand once, or only some of it."""

import math

import numpy as np
import pytest

import fusible as xp
from helpers import DTYPES, assert_same, computed, counting, output_of, same_everywhere, whole_values

REAL = [dtype for dtype in DTYPES if "complex" not in dtype]


def in_the_documented_order(terms):
    """32 lanes fold 16 terms each, those blocks pair up as a tree, and the lanes then fold in halves."""
    blocks = np.pad(terms, (0, -len(terms) % 512)).reshape(-1, 16, 32)
    level = list(np.add.accumulate(blocks, axis=1)[:, -1])
    while len(level) > 1:
        level = [sum(level[i + 1 : i + 2], level[i]) for i in range(0, len(level), 2)]
    lanes = level[0]
    while len(lanes) > 1:
        lanes = lanes[: len(lanes) // 2] + lanes[len(lanes) // 2 :]
    return lanes[0]


@pytest.mark.parametrize("dtype", ["float32", "float64"])
@pytest.mark.parametrize("length", [32, 33, 47, 64, 100, 511, 512, 513, 1500, 2049, 16_385, 50_000, 300_001])
def test_several_sums_in_registers_keep_the_order(dtype, length, rng):
    a = rng.standard_normal((min(70, 1 + 100_000 // length), length)).astype(dtype)
    terms = [lambda x: x * x, lambda x: x + 1, lambda x: -x, lambda x: x * x[:, ::-1], lambda x: x / 3]

    def sums():
        x = computed(a)
        return (*(xp.sum(term(x), axis=1) for term in terms), xp.max(-x, axis=1), xp.min(x * x, axis=1))

    *totals, greatest, least = same_everywhere(sums)
    for total, term in zip(totals, terms, strict=True):
        assert_same(total, np.array([in_the_documented_order(row) for row in term(a)]))
    assert_same(greatest, (-a).max(axis=1))
    assert_same(least, (a * a).min(axis=1))


@pytest.mark.usefixtures("backend")
@pytest.mark.parametrize("dtype", REAL)
@pytest.mark.parametrize("shape", [(33,), (50, 67), (9000,), (3, 40_001), (700_001,), (2, 300_000), (1100, 500)])
def test_the_first_extreme_is_found_in_memory_and_in_pending_work(dtype, shape, rng):
    a = whole_values(rng, dtype, shape, limit=100)
    variants = [a, np.sort(a), np.sort(a)[..., ::-1].copy()]
    if a.dtype.kind == "f":
        variants += [np.where(rng.random(shape) < 3 / a.size, value, a) for value in (np.nan, np.inf)]
        variants += [np.where(a > 50, np.inf, np.where(a < -50, -np.inf, a))]
    for values in variants:
        for axis in (None, 0, -1):
            for name in ("argmin", "argmax"):
                expected = getattr(np, name)(values, axis=axis)
                assert_same(getattr(xp, name)(computed(values), axis=axis), expected)
                assert_same(getattr(xp, name)(computed(values).copy(), axis=axis), expected)


@pytest.mark.cpu
@pytest.mark.parametrize("reduce", [xp.argmax, xp.linalg.vector_norm])
def test_a_large_operand_is_read_once(reduce, rng):
    x = computed(rng.random(1 << 20))
    lines = xp.explain(reduce(x * 2)).splitlines()
    assert sum(int(line.split()[3]) for line in lines if line.startswith("kernel")) < 1.05 * x.nbytes
    with counting() as grew:
        xp.eval(reduce(x))
    assert grew["kernels_launched"] == 1


@pytest.mark.parametrize("size", [1e-320, 1e-200, 1e-121, 3e-120, 1, 1e135, 1e150, 1e153, 1e154, 1e300])
def test_a_norm_is_right_at_any_size(size, rng):
    values = rng.standard_normal(3000) * 10.0 ** rng.integers(-3, 1, 3000) * size
    assert float(xp.linalg.vector_norm(computed(values))) == pytest.approx(
        math.hypot(*values), rel=1e-15, abs=5e-324
    )


@pytest.mark.usefixtures("backend")
@pytest.mark.parametrize("shape", [(40,), (70_000,), (3, 400_000), (3_000_000,)])
def test_any_and_all_see_one_element_wherever_it_is(shape):
    for place in (None, 0, 511, 512, 16_384, 65_536, math.prod(shape) // 2, -1):
        a = np.zeros(shape, "float32")
        if place is not None:
            a.flat[place % a.size] = 1
        x, mask = computed(a), computed(a > 0)
        for axis in (None, -1):
            assert_same(xp.any(x > 0, axis=axis), a.any(axis=axis))
            assert_same(xp.any(mask, axis=axis), a.any(axis=axis))
            assert_same(xp.all(x == 0, axis=axis), (a == 0).all(axis=axis))


@pytest.mark.parametrize("threads", ["1", "3"])
def test_any_and_all_stop_at_the_element_that_decides(threads):
    """To the end would take days, and so the script's time limit."""
    script = """
    x = xp.sin(xp.arange(2.0**50))
    print(bool(xp.any(x > 0.99999)), bool(xp.all(x > -0.99999)))
    """
    assert output_of(script, FUSIBLE_NUM_THREADS=threads) == "True False"
