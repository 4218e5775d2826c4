import itertools
import mmap

import numpy as np
import pytest

import fusible as xp
from helpers import (
    DTYPES,
    INTEGERS,
    assert_same,
    computed,
    counting,
    mixed_values,
    same_everywhere,
    settings,
    whole_values,
)
from oracles import wrapped

SHAPES = [
    ((5,), (5,)),
    ((5,), (5, 3)),
    ((4, 5), (5,)),
    ((4, 5), (5, 3)),
    ((1, 1), (1, 1)),
    ((4, 1), (1, 3)),
    ((1, 5), (5, 1)),
    ((2, 4, 5), (5,)),
    ((5,), (2, 5, 3)),
    ((2, 4, 5), (5, 3)),
    ((4, 5), (2, 5, 3)),
    ((2, 1, 4, 5), (3, 5, 2)),
    ((1, 1, 4, 5), (1, 5, 1)),
    ((0, 5), (5, 3)),
    ((4, 0), (0, 3)),
    ((0,), (0,)),
    ((0, 4, 5), (1, 5, 3)),
    ((33, 67), (67, 35)),
]
VIEWS = [
    lambda x: x[:, :9, :9],
    lambda x: x[:, 2:11, 1:10].mT,
    lambda x: x[::-1, ::2, :9],
    lambda x: x[:, :9, ::2],
    lambda x: x[:, ::-2, :9],
    lambda x: x[:, :9, 8::-1],
    lambda x: x[1, :9, 4],
    lambda x: x[0, 3, ::-2],
    lambda x: x[0, 3, 4:13],
]


@pytest.mark.parametrize("dtype", DTYPES)
def test_product_matches_numpy_for_vectors_matrices_and_batches(dtype, rng):
    for shapes in SHAPES:
        a, b = (whole_values(rng, dtype, shape) for shape in shapes)
        got = same_everywhere(lambda a=a, b=b: xp.asarray(a) @ xp.asarray(b), [1])
        assert_same(got, a @ b, shapes, zero_signs=False)


@pytest.mark.parametrize("dtype", ["int16", "float16", "float32", "float64", "complex64", "complex128"])
def test_product_of_any_two_views_matches_numpy(dtype, rng):
    a, b = (whole_values(rng, dtype, (3, 18, 18)) for _ in range(2))
    x, y = computed(a), computed(b)
    for left, right in itertools.product(VIEWS, repeat=2):
        assert_same(left(x) @ right(y), left(a) @ right(b), zero_signs=False)
        assert_same(left(x + x) @ right(x), left(a + a) @ right(a), zero_signs=False)


@pytest.mark.parametrize("shape", [(1, 6), (6, 1), (), (1, 6, 6)], ids=str)
def test_product_of_a_broadcast_view_matches_numpy(shape, rng):
    a, b = whole_values(rng, "float64", shape), whole_values(rng, "float64", (6, 6))
    x, spread = xp.broadcast_to(a, (2, 6, 6)), np.broadcast_to(a, (2, 6, 6))
    assert_same(x @ b, spread @ b, zero_signs=False)
    assert_same(xp.matmul(b, x[0, 0]), b @ spread[0, 0], zero_signs=False)


def test_product_of_overlapping_windows_matches_numpy(rng):
    windows = np.lib.stride_tricks.sliding_window_view(whole_values(rng, "float64", 20), 6)
    x = xp.asarray(windows, copy=False)
    assert_same(x.T @ x, windows.T @ windows, zero_signs=False)


def test_mixed_dtypes_promote_as_in_numpy(rng):
    for first, second in itertools.product(DTYPES, repeat=2):
        a, b = whole_values(rng, first, (3, 4)), whole_values(rng, second, (4, 2))
        assert_same(xp.matmul(a, b), a @ b, (first, second), zero_signs=False)


@pytest.mark.parametrize("dtype", INTEGERS)
def test_integer_product_is_exact_and_wraps(dtype, rng, backend):
    a, b = mixed_values(rng, dtype, (7, 70)), mixed_values(rng, dtype, (70, 19))
    assert_same(xp.matmul(a, b), wrapped((a.astype(object) @ b.astype(object)).ravel(), dtype).reshape(7, 19))


def test_boolean_product_does_not_wrap_its_count():
    assert bool(xp.ones(256, bool) @ xp.ones(256, bool))


def test_float16_product_accumulates_in_float32():
    assert_same(xp.ones(6000, xp.float16) @ xp.ones(6000, xp.float16), np.float16(6000))


def test_complex_product_does_not_conjugate():
    assert complex(xp.asarray([1j, 2j]) @ xp.asarray([1j, 1])) == -1 + 2j


@pytest.mark.parametrize(
    "shapes", [((2,), (2,)), ((3, 2), (2,)), ((2,), (2, 3)), ((3, 2), (2, 3)), ((3, 1), (1, 3))]
)
def test_zero_times_infinity_gives_nan(shapes):
    assert np.isnan(np.asarray(xp.zeros(shapes[0]) @ xp.full(shapes[1], np.inf))).all()
    assert np.isnan(np.asarray(xp.full(shapes[0], np.inf) @ xp.zeros(shapes[1]))).all()


LARGE = [((301, 257), (257, 203)), ((3, 100_003), (100_003, 5)), ((600_001,), (600_001,)), ((1001, 700), (700,))]
LARGE += [((700,), (700, 1001)), ((2, 2, 17_000), (2, 17_000, 3)), ((5000, 3, 3), (3, 3)), ((17, 900), (900, 1500))]


@pytest.mark.parametrize("dtype", ["float32", "complex128", "int32"])
@pytest.mark.parametrize("shapes", LARGE, ids=str)
def test_product_that_is_cut_into_pieces_matches_numpy(shapes, dtype, rng):
    a, b = (whole_values(rng, dtype, shape, 2) for shape in shapes)
    x, y, flipped_x, flipped_y = computed(a), computed(b), computed(a.T).T, computed(b.T).T
    expected = a @ b
    for got in same_everywhere(lambda: (x @ y, flipped_x @ flipped_y)):
        assert_same(got, expected, zero_signs=False)


@pytest.mark.cpu
@pytest.mark.parametrize("shapes", LARGE, ids=str)
def test_rounded_product_is_accurate_and_does_not_depend_on_back_end_or_fusion(shapes, rng):
    a, b = (rng.random(shape, "float32") for shape in shapes)
    got = same_everywhere(lambda: (xp.asarray(a) * 2) @ b, [3])
    np.testing.assert_allclose(got, 2 * a.astype("float64") @ b, rtol=1e-5)


def test_transposed_and_sliced_operands_are_not_copied(rng):
    x, y = (computed(rng.random((64, 64))) for _ in range(2))
    for left, right in ((x.T, y), (x, y.T), (x.T, y.T), (x[3:9, 2:34], y[::2, :7]), (x[:, 5], y.T), (x, y[:, 5])):
        with counting() as growth:
            xp.eval(left @ right)
        assert (growth["kernels_launched"], growth["allocations"]) == (1, 1)


def test_integer_product_stores_only_its_result(rng):
    x = computed(whole_values(rng, "int64", (100, 100)))
    with counting() as growth:
        xp.eval(x @ x)
    assert growth["bytes_allocated"] == 100 * 100 * 8


@pytest.mark.parametrize("dtype", ["int32", "float64"])
def test_in_place_product_reads_old_values_and_shows_in_views(dtype, rng):
    a = whole_values(rng, dtype, (40, 40))
    x = original = computed(a)
    row = x[3]
    x @= x
    assert x is original
    assert_same(row, (a @ a)[3], zero_signs=False)
    x[:20, :20] @= x[10:30, 10:30].T
    a = a @ a
    a[:20, :20] = a[:20, :20] @ a[10:30, 10:30].T
    assert_same(x, a, zero_signs=False)


def test_reflected_product_keeps_the_order_of_its_operands():
    a, b = [[1, 2], [3, 4]], [[0, 1], [5, 0]]
    x = xp.asarray(b)
    for got in (a @ x, np.array(a) @ x, x.__rmatmul__(a), xp.asarray(a).__matmul__(x), xp.asarray(a).matmul(x)):
        assert isinstance(got, xp.Array)
        assert got.tolist() == [[10, 1], [20, 3]]


@pytest.mark.parametrize("dtype", ["float16", "float32", "float64", "complex128"])
@pytest.mark.parametrize("shape", [(64, 1), (65, 30), (301, 77), (64, 20_000), (300, 300)])
@pytest.mark.parametrize("threads", [1, 2, 7])
def test_a_matrix_times_its_own_transpose(rng, dtype, shape, threads):
    values = whole_values(rng, dtype, shape, limit=1)
    wide = values.astype(np.result_type(dtype, np.float32))
    x, by_columns = xp.asarray(values), xp.asarray(values.T.copy()).T
    with settings(threads=threads):
        for factor in (x, by_columns):
            assert_same(factor @ factor.T, (wide @ wide.T).astype(dtype), zero_signs=False)
        assert_same(x[1:] @ x[:-1].T, (wide[1:] @ wide[:-1].T).astype(dtype), zero_signs=False)


def test_a_gram_matrix_is_exactly_symmetric(rng):
    x = xp.asarray(rng.standard_normal((517, 203)))
    gram = x.T @ x
    assert_same(gram, gram.T)


@pytest.mark.parametrize("dtype", ["float32", "float64"])
@pytest.mark.parametrize("batch", [(), (3,), (2, 2)])
@pytest.mark.parametrize(("rows", "inner", "columns"), [(13, 3, 3), (1024, 1, 2), (1025, 4, 4), (20_000, 3, 2)])
def test_many_rows_times_a_tiny_matrix_match_numpy(rows, inner, columns, batch, dtype, rng, backend):
    a, b = whole_values(rng, dtype, (*batch, rows, inner)), whole_values(rng, dtype, (*batch, inner, columns))
    by_columns = xp.asarray(np.ascontiguousarray(a.mT)).mT
    for x in (xp.asarray(a), by_columns):
        assert_same(x @ xp.asarray(b), a @ b, zero_signs=False)
        assert_same(x @ xp.asarray(b[(0,) * len(batch)]), a @ b[(0,) * len(batch)], zero_signs=False)


@pytest.mark.cpu
@pytest.mark.parametrize("dtype", ["float32", "float64"])
@pytest.mark.parametrize(("m", "k", "n"), [(2, 256, 2), (3, 1001, 16), (16, 300, 9), (11, 20_001, 13)])
def test_a_long_inner_axis_with_a_small_result(dtype, m, k, n, rng):
    a, b = rng.random((2, k, m)).astype(dtype), rng.random((k, n + 1)).astype(dtype)
    a[1, k - 1, 0], b[5, 1] = np.inf, np.nan
    x, y = computed(a), computed(b)
    exact = a.mT.astype(np.longdouble) @ b[:, :n].astype(np.longdouble)
    for got in same_everywhere(lambda: (x.mT @ y[:, :n], xp.stack([each.T.copy() @ y[:, :n] for each in x]))):
        np.testing.assert_allclose(got, exact, rtol=16 * np.finfo(dtype).eps)
    square = np.asarray(x[0].T @ x[0])
    assert_same(square, square.T)


@pytest.mark.parametrize("dtype", ["float32", "float64"])
@pytest.mark.parametrize(("m", "k", "n"), [(7, 2100, 1030), (2, 30_001, 37), (8, 257, 4099)])
def test_few_rows_times_a_large_matrix(dtype, m, k, n, rng):
    a, b = whole_values(rng, dtype, (m, k)), whole_values(rng, dtype, (k, n + 1))
    x, y = computed(a), computed(b)
    for got in same_everywhere(lambda: (x @ y[:, 1:], x.T.copy().T @ y[:, 1:])):
        assert_same(got, a @ b[:, 1:])


@pytest.mark.parametrize("right", [(20, 7), (20,)])
@pytest.mark.plans
def test_a_stack_that_meets_one_matrix_is_one_product_if_its_strides_allow(right, rng):
    a, b = whole_values(rng, "float32", (4, 6, 3, 20)), whole_values(rng, "float64", right)
    x, y = computed(a), computed(b)
    assert "(72, 20) @ (20, " in xp.explain(x @ y)
    for part in (np.s_[...], np.s_[1:3], np.s_[:, ::2], np.s_[:, :, :1], np.s_[::-1], np.s_[:, :5, 1:, ::-1]):
        assert_same(x[part] @ y, a[part] @ b, zero_signs=False)


@pytest.mark.parametrize("width", [2**31 + 8, 2**32 + 64])
def test_products_of_columns_whose_stride_passes_32_bits(width):
    no_reserve = 0x4000  # only two pages are ever touched
    pages = mmap.mmap(-1, 2 * width * 4, flags=mmap.MAP_PRIVATE | mmap.MAP_ANONYMOUS | no_reserve)
    table = np.frombuffer(pages, "float32").reshape(2, width)
    table[:, :2] = small = np.float32([[1, 2], [9, 10]])
    x = xp.asarray(table, copy=False)[:, :2]
    assert_same(x[:, 0] @ x[::-1, 1], small[:, 0] @ small[::-1, 1])
    assert_same(x @ x[:, 0], small @ small[:, 0])
    assert_same(x.T @ x, small.T @ small)
