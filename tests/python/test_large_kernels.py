"""Shapes and programs that send the CPU back ends down their less usual paths."""

import functools
import itertools
import mmap

import numpy as np
import pytest

import fusible as xp
from helpers import (
    BACKENDS,
    DTYPES,
    assert_same,
    computed,
    mixed_values,
    output_of,
    random_values,
    same_everywhere,
    whole_values,
)

ONE_OF_EACH_SIZE = ["uint8", "float16", "float32", "int64", "complex64", "complex128"]
STREAMING_BYTES = 12 << 20


@pytest.mark.parametrize("dtype", ONE_OF_EACH_SIZE)
@pytest.mark.parametrize("shape", [(63, 129), (64, 128), (7, 3001), (3001, 7), (1031, 517), (2, 70_001)], ids=str)
def test_large_transpose_is_read_and_written_right(shape, dtype, rng):
    a, b = random_values(rng, dtype, shape), random_values(rng, dtype, shape[::-1])
    x, y = computed(a), computed(b)

    def compute():
        target = y.copy()
        target.T[::-1] = x
        return x.T.copy(), x.T + y, target

    for got, expected in zip(same_everywhere(compute, (1, 3)), (a.T, a.T + b, a[::-1].T), strict=True):
        assert_same(got, expected)


@pytest.mark.parametrize("shape", [(37, 41, 67), (3, 300, 300), (9, 10, 11, 33)], ids=str)
def test_every_permutation_of_axes_is_copied_right(shape, rng, backend):
    values = random_values(rng, "float32", shape)
    x = computed(values)
    for order in itertools.permutations(range(len(shape))):
        assert_same(xp.permute_dims(x, order) * 2, values.transpose(order) * 2, order)


@pytest.mark.parametrize("dtype", ["uint8", "float32", "float64"])
@pytest.mark.parametrize("width", [1, 2, 3, 4, 5, 7, 8, 9, 17])
def test_short_inner_axis_broadcasts_both_ways(width, dtype, rng):
    a, row, column = (whole_values(rng, dtype, shape) for shape in ((30_011, width), (width,), (30_011, 1)))
    x = computed(a)
    got = same_everywhere(lambda: (x * row + column, x[:, ::-1] - x[::-1]), (1, 3))
    assert_same(got[0], a * row + column)
    assert_same(got[1], a[:, ::-1] - a[::-1])


ROW_SHAPES = [(1, 50), (20_001, 3), (5000, 10), (1001, 33), (257, 1000), (33, 8193), (5, 70_001), (7, 45, 300)]


@pytest.mark.parametrize("shape", ROW_SHAPES, ids=str)
@pytest.mark.parametrize("axis", [-1, -2])
def test_softmax_and_normalisation_agree_everywhere_and_match_numpy(axis, shape, rng):
    def both(lib, x):
        weights = lib.exp(x - x.max(axis, keepdims=True))
        scaled = (x - x.mean(axis, keepdims=True)) / lib.sqrt(x.var(axis, keepdims=True) + 0.01)
        return weights / weights.sum(axis, keepdims=True), scaled

    values = rng.standard_normal(shape).astype("float32")
    x = computed(values)
    softmax, scaled = both(np, values.astype("float64"))
    together = same_everywhere(lambda: both(xp, x))
    np.testing.assert_allclose(together[0], softmax, rtol=2e-6)
    np.testing.assert_allclose(together[1], scaled, atol=4e-6)
    for index in (0, 1):
        assert_same(both(xp, x)[index], together[index])


@pytest.mark.parametrize(("points", "centres", "width"), [(1797, 10, 64), (50_001, 16, 3), (301, 77, 5)])
def test_nearest_centre_matches_numpy(points, centres, width, rng):
    def nearest(p, c):
        distances = ((p[:, None] - c[None]) ** 2).sum(-1)
        return distances.argmin(1), distances.min(1)

    values = whole_values(rng, "float32", (points, width), 20), whole_values(rng, "float32", (centres, width), 20)
    for got, expected in zip(
        same_everywhere(lambda: nearest(*map(computed, values))), nearest(*values), strict=True
    ):
        assert_same(got, expected)


@pytest.mark.parametrize("view", [lambda t: t[::-1], lambda t: t.T, lambda t: t[-1], lambda t: t[::-1].T])
def test_rows_that_read_the_results_of_other_rows_wait_for_them(view, rng):
    def centred(x):
        return x - view(x.sum(1, keepdims=True))

    values = whole_values(rng, "float32", (600, 600))
    assert_same(same_everywhere(lambda: centred(computed(values))), centred(values))


# ---- stores that go past the cache


@pytest.mark.parametrize("dtype", ["bool", "int8", "int16", "float16", "float32", "float64", "complex64"])
def test_streamed_result_is_right_at_every_alignment_of_its_rows(dtype, rng):
    rows = STREAMING_BYTES // np.dtype(dtype).itemsize // 1001 + 2
    column, row = whole_values(rng, dtype, (rows, 1)), whole_values(rng, dtype, 1001)
    expected = (column.astype("float32") + row).astype(dtype) if dtype == "float16" else column + row
    assert_same(xp.asarray(column) + row, expected)
    target = xp.zeros((rows + 1, 1005), dtype)
    target[1:, 3:-1] = xp.asarray(column) + row
    assert_same(target, np.pad(expected, ((1, 0), (3, 1))))


@pytest.mark.parametrize("offset", [1, 3, 8])
def test_streamed_write_at_an_offset_touches_nothing_else(offset, rng):
    values = rng.random(STREAMING_BYTES // 4 + 13, "float32")
    target = xp.zeros(values.size + offset + 9, xp.float32)
    target[offset:-9] = xp.asarray(values)
    assert_same(target, np.pad(values, (offset, 9)))


@pytest.mark.parametrize("shape", [(2_000_003,), (2003, 1001), (300_001, 7)], ids=str)
def test_streamed_results_of_different_sizes_share_a_kernel(shape, rng):
    def several(x, y):
        total = x + y
        return total > 0, total.astype("int16"), total * x, total.astype("float64")

    values = whole_values(rng, "float32", shape), whole_values(rng, "float32", shape[-1])
    results = several(*map(computed, values))
    xp.eval(*results)
    for got, expected in zip(results, several(*values), strict=True):
        assert_same(got, expected)


# ---- more streams, scalars and live values than there are registers


@pytest.mark.parametrize("count", [5, 13, 40, 130])
def test_kernel_reads_many_streams_of_mixed_dtypes_and_layouts(count, rng):
    dtypes = itertools.cycle(["float32", "int8", "float64", "bool", "uint16", "int64", "float16"])
    views = itertools.cycle([lambda x: x, lambda x: x.T, lambda x: x[3], lambda x: x[:, 5:6], lambda x: x[::-1]])
    terms = [(whole_values(rng, next(dtypes), (45, 45)), next(views), i + 0.5) for i in range(count)]
    got = same_everywhere(lambda: sum(view(computed(v)).astype("float64") * c for v, view, c in terms))
    assert_same(got, sum(view(v).astype("float64") * c for v, view, c in terms))


@pytest.mark.parametrize("count", [3, 12, 13, 30])
def test_kernel_writes_many_results(count, rng):
    values = whole_values(rng, "int32", 1003, 100)

    def several(x):
        return tuple((x + i).astype(DTYPES[i % len(DTYPES)]) for i in range(count)) + tuple(
            (x * i).sum() for i in range(count)
        )

    for got, expected in zip(same_everywhere(lambda: several(computed(values))), several(values), strict=True):
        assert_same(got, expected)


@pytest.mark.parametrize("dtype", ["int16", "int64", "float32", "float64"])
@pytest.mark.parametrize("count", [10, 17, 35])
def test_values_that_spill_from_registers_survive_library_calls(count, dtype, rng):
    def tangle(lib, x):
        live = [x * (i + 1) for i in range(count)]
        masks = [value > i for i, value in enumerate(live)]
        total = sum(live) % 7
        for value, mask in zip(live[::-1], masks, strict=True):
            total = lib.where(mask, total + value, value - total)
        return total

    values = whole_values(rng, dtype, 203)
    assert_same(same_everywhere(lambda: tangle(xp, computed(values)), [1]), tangle(np, values))


@pytest.mark.parametrize("dtype", ["int8", "float32", "int64", "complex64"])
@pytest.mark.parametrize("shape", [(77,), (300, 1001)], ids=str)
def test_input_that_a_result_overwrites_is_still_read_right_by_the_others(shape, dtype, rng):
    def several(x):
        live = [x * (i + 2) for i in range(20)]
        return x + 1, sum(live) - sum(live[::-1]) + x, x * x, x.sum(-1), (x + x).sum(-1), -x

    values = whole_values(rng, dtype, shape, 2)
    for got, expected in zip(same_everywhere(lambda: several(computed(values))), several(values), strict=True):
        assert_same(got, expected, zero_signs=False)


# ---- the ends of buffers


@pytest.mark.parametrize("dtype", DTYPES)
def test_kernels_stay_inside_buffers_that_lie_between_guard_pages(dtype):
    # In its own process, since a failure is a segmentation fault.
    script = f"""
        import ctypes, mmap
        from itertools import product

        PAGE, dtype = {mmap.PAGESIZE}, np.dtype("{dtype}")
        memory = np.frombuffer(mmap.mmap(-1, 12 * PAGE), "uint8")
        for guard in (0, 11 * PAGE):
            assert ctypes.CDLL(None).mprotect(ctypes.c_void_p(memory.ctypes.data + guard), PAGE, 0) == 0
        inside = memory[PAGE : 11 * PAGE].view(dtype)
        shapes = [(n,) for n in range(1, 71)] + [(3, 5), (9, 7), (8, 8), (17, 13), (33, 67), (801, 3), (3, 801)]
        shapes += [(5, 3, 3), (4, 7, 7), (3, 2, 11)]
        checked = 0
        for backend, shape, at_end in product({BACKENDS}, shapes, (False, True)):
            xp.set_cpu_backend(backend)
            size = int(np.prod(shape))
            lent = (inside[-size:] if at_end else inside[:size]).reshape(shape)
            for view in (lent, lent.T, lent[..., ::-1], lent[..., ::-2], lent[..., -1:]):
                view[...] = values = (np.arange(view.size) % 3).astype(dtype).reshape(view.shape)
                x = xp.asarray(view, copy=False)
                assert np.array_equal(x * x, values * values)
                assert np.array_equal(x.astype("complex128"), values)
                assert np.array_equal(x.sum(0), values.sum(0)) and np.array_equal(x.max(-1), values.max(-1))
                assert np.array_equal(xp.sort(x), np.sort(values))
                assert x.ndim < 3 or np.array_equal(x @ x.mT, values @ values.mT)
                x[...] = xp.asarray(values + values)
                assert np.array_equal(view, values + values)
                checked += 1
        print(checked)
    """
    assert int(output_of(script)) == 800 * len(BACKENDS)


def folded(ufunc, terms, first):
    """The terms combined from left to right, which is the order of a reduction of up to 16."""
    with np.errstate(all="ignore"):
        return functools.reduce(ufunc, terms, first)


@pytest.mark.parametrize("terms", [1, 2, 3, 4, 7, 16, 17])
@pytest.mark.parametrize("axis", [0, 1])
@pytest.mark.parametrize("dtype", ["float32", "float64", "int64", "uint64", "int32"])
def test_many_short_reductions_keep_their_order_and_their_special_values(terms, axis, dtype, rng):
    a = mixed_values(rng, dtype, (terms, 70_001 // terms))
    a[:, 0] = -0.0
    x = computed(np.ascontiguousarray(np.moveaxis(a, 0, axis)))
    few = x[(slice(None),) * (1 - axis) + (slice(99),)]
    for name, ufunc, first in [
        ("sum", np.add, 0),
        ("prod", np.multiply, 1),
        ("min", np.minimum, a[0]),
        ("max", np.maximum, a[0]),
    ]:
        options = {"dtype": dtype} if name in ("sum", "prod") else {}
        reduce = functools.partial(getattr(xp, name), axis=axis, **options)
        got = same_everywhere(functools.partial(reduce, x), threads=(2,))
        assert_same(got[:99], reduce(few), name)
        if terms <= 16:
            assert_same(got, folded(ufunc, a, first), name, zero_signs=name in ("sum", "prod"))


@pytest.mark.parametrize("dtype", ["float32", "complex64", "int16"])
def test_short_reductions_over_two_axes_of_gathers_positions_and_broadcasts_match_numpy(dtype, rng):
    a, weights = whole_values(rng, dtype, (130, 2, 131, 3)), whole_values(rng, dtype, (2, 1, 3))
    index = rng.integers(0, 130, 130)

    def pooled(lib):
        x = lib.take(lib.asarray(a), lib.asarray(index), axis=0)[:, ::-1]
        ramp = lib.astype(lib.reshape(lib.arange(a.size), a.shape) % 3, dtype)
        return lib.sum(x * lib.asarray(weights), axis=(1, 3)), lib.sum(x + ramp, axis=(1, 3))

    for got, expected in zip(same_everywhere(lambda: pooled(xp)), pooled(np), strict=True):
        assert_same(got, expected, zero_signs=False)


@pytest.mark.parametrize("dtype", ["uint8", "int16", "float32", "float64"])
@pytest.mark.parametrize("period", [2, 3, 4])
def test_channels_of_one_array_or_of_several_are_told_apart_each_time_a_plan_runs(dtype, period, rng):
    def mix(images, picks):
        a, b, c = (images[image][:, 1:, channel] for image, channel in picks)
        return a + 2 * b - c * a

    images = whole_values(rng, dtype, (2, 9, 301, period), 100)
    ours = [computed(image) for image in images]
    for _ in range(12):
        picks = [(int(rng.random() < 0.2), int(rng.integers(period))) for _ in range(3)]
        assert_same(same_everywhere(functools.partial(mix, ours, picks)), mix(images, picks), str(picks))


def test_channels_that_straddle_two_pixels_are_split_right(rng):
    a = whole_values(rng, "uint8", 30_005, 255)
    x = computed(a)
    for offsets in [(2, 3, 4), (4, 0, 2), (1, 1, 5), (5, 3, 1)]:
        want, got = ([m[first : first + 29_998 : 3] for first in offsets] for m in (a, x))
        assert_same(got[0] - got[1] * got[2], want[0] - want[1] * want[2])


@pytest.mark.parametrize("dtype", ["bool", "int8", "float16", "float32", "int64", "complex64"])
@pytest.mark.parametrize("row", [(5,), (64,), (131,), (3, 40)])
def test_gathered_rows_match_numpy(dtype, row, rng):
    table, i, j = whole_values(rng, dtype, (50, *row)), *rng.integers(-50, 50, (2, 300))

    def gathers(t, i, j):
        return t[i], t[1:, ..., 2:][i // 2], t[..., ::-1][j], (t[i] * t[j]).sum(axis=-1)

    ours = [computed(each) for each in (table, i, j)]
    for got, want in zip(same_everywhere(lambda: gathers(*ours)), gathers(table, i, j), strict=True):
        assert_same(got, want, zero_signs=False)


@pytest.mark.parametrize(("rows", "passes"), [(2000, 1), (200, 2)])
def test_a_small_stencil_of_a_stencil_is_stored_only_if_it_fits_the_cache(rows, passes, rng):
    def smooth(v):
        return 0.5 * v[1:-1] + 0.25 * (v[2:] + v[:-2])

    a = rng.random((rows, 1000))
    result = smooth(smooth(computed(a)))
    assert xp.explain(result).count("  for ") == passes
    assert_same(result, smooth(smooth(a)))
