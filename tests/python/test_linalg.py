"""The factorizations and solvers, against NumPy and against the identities that define them."""

import itertools
import math

import numpy as np
import pytest

import fusible as xp
from fusible import linalg
from helpers import COMPLEX, DTYPES, assert_same, computed, counting, output_of, settings, whole_values

LAPACK = ["float32", "float64", *COMPLEX]
SQUARE = ["cholesky", "det", "eig", "eigh", "eigvals", "eigvalsh", "inv", "slogdet"]
ANY_SHAPE = ["matrix_rank", "pinv", "qr", "svd", "svdvals"]


def normal(rng, dtype, shape):
    re, im = rng.standard_normal((2, *shape))
    return (re + 1j * im if np.dtype(dtype).kind == "c" else re).astype(dtype)


def adjoint(x):
    return np.conj(np.asarray(x)).mT


def dominant(rng, dtype, shape):
    """Well conditioned, and positive definite whichever triangle is read."""
    return normal(rng, dtype, shape) + (4 * shape[-1] * np.eye(shape[-1])).astype(dtype)


def as_tuple(result):
    return result if isinstance(result, tuple) else (result,)


def assert_near(result, expected, dtype=None):
    got, want = np.asarray(result), np.asarray(expected)
    assert (got.shape, got.dtype) == (want.shape, np.dtype(dtype or want.dtype))
    tolerance = 100 * np.finfo(got.dtype).eps * np.abs(want).max(initial=0)
    np.testing.assert_allclose(got, want, rtol=0, atol=tolerance, equal_nan=False)


@pytest.mark.parametrize("dtype", LAPACK)
@pytest.mark.parametrize("shape", [(1, 1), (5, 5), (2, 3, 4, 4), (0, 0), (3, 0, 0), (0, 2, 2)])
def test_functions_of_square_matrices_match_numpy(shape, dtype, rng):
    x = dominant(rng, dtype, shape)
    for name in ["cholesky", "det", "slogdet", "inv", "eigvalsh"]:
        for got, want in zip(
            as_tuple(getattr(linalg, name)(x)), as_tuple(getattr(np.linalg, name)(x)), strict=True
        ):
            assert_near(got, want)
    assert_near(linalg.cholesky(x, upper=True), np.linalg.cholesky(x, upper=True))
    for n in [-3, -1, 0, 1, 2, 7]:
        assert_near(linalg.matrix_power(x, n), np.linalg.matrix_power(x, n))


@pytest.mark.parametrize("dtype", LAPACK)
@pytest.mark.parametrize("shape", [(1, 1), (6, 6), (2, 3, 4, 4), (40, 40), (2, 0, 0)])
def test_eigenvectors_satisfy_their_equation(shape, dtype, rng):
    x = normal(rng, dtype, shape)
    w, v = map(np.asarray, linalg.eig(x))
    assert w.dtype == v.dtype == np.result_type(dtype, "complex64")
    assert_near(v * w[..., None, :], x @ v)
    assert_near(np.linalg.norm(v, axis=-2), np.ones(w.shape, w.real.dtype))
    assert_near(np.sort(np.abs(linalg.eigvals(x))), np.sort(np.abs(w)))

    x = x + adjoint(x)
    w, v = map(np.asarray, linalg.eigh(np.where(np.tri(shape[-1], dtype=bool), x, np.nan)))
    assert_near(w, np.linalg.eigvalsh(x))
    assert_near(v * w[..., None, :] @ adjoint(v), x)


@pytest.mark.parametrize("dtype", LAPACK)
@pytest.mark.parametrize(
    "sides", [(1, 1), (4, 4), (5, 3), (3, 5), (1, 4), (4, 1), (90, 7), (7, 90), (0, 3), (3, 0)]
)
def test_qr_and_svd_rebuild_the_matrix(sides, dtype, rng):
    x = normal(rng, dtype, (2, *sides))
    k = min(sides)
    for mode in ["reduced", "complete"]:
        q, r = map(np.asarray, linalg.qr(x, mode=mode))
        assert [q.shape, r.shape] == [part.shape for part in np.linalg.qr(x, mode)]
        assert_near(q @ r, x)
        assert_same(r, np.triu(r))
        assert_near(adjoint(q) @ q, np.tile(np.eye(q.shape[-1], dtype=dtype), (2, 1, 1)))
    for full in [False, True]:
        u, s, vh = map(np.asarray, linalg.svd(x, full_matrices=full))
        assert [u.shape, s.shape, vh.shape] == [part.shape for part in np.linalg.svd(x, full)]
        assert_near(u[..., :k] * s[..., None, :] @ vh[..., :k, :], x)
        for basis in u, adjoint(vh):
            assert_near(adjoint(basis) @ basis, np.tile(np.eye(basis.shape[-1], dtype=dtype), (2, 1, 1)))
    assert_near(linalg.svdvals(x), np.linalg.svdvals(x))
    x += 8 * np.eye(*sides, dtype=dtype)  # the error in an inverse grows with the condition number
    assert_near(linalg.pinv(x), np.linalg.pinv(x))
    assert linalg.matrix_rank(x).tolist() == [k, k]


SYSTEMS = [((4, 4), (4,)), ((4, 4), (4, 3)), ((2, 4, 4), (4,)), ((4, 4), (3, 2, 4, 5)), ((2, 1, 3, 3), (4, 3, 1))]
SYSTEMS += [((1, 1), (1, 3)), ((0, 0), (0,)), ((3, 3), (3, 0)), ((0, 3, 3), (3,))]


@pytest.mark.parametrize("dtype", LAPACK)
@pytest.mark.parametrize(("left", "right"), SYSTEMS)
def test_solvers_broadcast_as_numpy_does(left, right, dtype, rng):
    a, b = dominant(rng, dtype, left), normal(rng, dtype, right)
    assert_near(linalg.solve(a, b), np.linalg.solve(a, b))
    for upper, unit, transposed in itertools.product([False, True], repeat=3):
        read = np.triu(np.ones(left, bool), unit) if upper else np.tril(np.ones(left, bool), -unit)
        triangle = np.where(read, a, np.eye(left[-1], dtype=dtype) * unit)
        given = np.where(read, a, np.nan)
        given = computed(given.mT).mT if transposed else given
        assert_near(
            linalg.solve_triangular(given, b, upper=upper, unit_diagonal=unit), np.linalg.solve(triangle, b)
        )


@pytest.mark.parametrize("name", SQUARE + ANY_SHAPE)
def test_a_view_gives_the_same_result_as_a_copy_and_is_not_changed(name, rng):
    values = dominant(rng, "float64", (2, 6, 6))
    base = computed(values)
    for view in [base, base.mT, base[::-1, ::-2, ::-2], xp.broadcast_to(base[0], (3, 6, 6))]:
        expected = as_tuple(getattr(linalg, name)(np.array(view)))
        for got, want in zip(as_tuple(getattr(linalg, name)(view)), expected, strict=True):
            assert np.asarray(got).flags.c_contiguous
            np.testing.assert_allclose(got, want, atol=1e-12)
            got[...] = 0
    assert_same(base, values)


@pytest.mark.parametrize("dtype", DTYPES)
def test_every_dtype_is_taken(dtype):
    x = np.array([[1, 0, 0], [0, 1, 0], [0, 0, 1]] if dtype == "bool" else [[5, 1, 0], [1, 4, 2], [0, 2, 7]], dtype)
    kept = x.dtype if x.dtype.kind in "fc" else np.dtype("float64")
    wide = x.astype("complex128" if x.dtype.kind == "c" else "float64")
    for name in ["cholesky", "det", "inv", "pinv"]:
        assert_near(getattr(linalg, name)(x), getattr(np.linalg, name)(wide), kept)
    for name in ["eigvalsh", "svdvals", "vector_norm", "matrix_norm"]:
        assert_near(getattr(linalg, name)(x), getattr(np.linalg, name)(wide), np.finfo(kept).dtype)
    assert_near(linalg.solve(x, x[0]), np.linalg.solve(wide, wide[0]), kept)
    assert [part.dtype for part in (*linalg.qr(x), linalg.svd(x).Vh, linalg.eigh(x).eigenvectors)] == [kept] * 4
    assert linalg.eigvals(x).dtype == np.result_type(kept, "complex64")
    assert_same(linalg.matrix_power(x, 3), np.linalg.matrix_power(x, 3))
    assert_same(linalg.trace(x, offset=1), np.trace(x, 1))
    assert_same(linalg.diagonal(x, offset=-1), np.diagonal(x, -1))
    assert_same(linalg.outer(x[0], x[1]), np.outer(x[0], x[1]))


def test_a_singular_or_indefinite_matrix_raises_at_the_call():
    stack = np.stack([np.eye(2), [[1.0, 2], [2, 4]]])
    calls = {
        "inv": linalg.inv,
        "solve": lambda x: linalg.solve(x, xp.ones(2)),
        "cholesky": linalg.cholesky,
        "solve_triangular": lambda x: linalg.solve_triangular(x - 4, xp.ones(2), upper=True),
    }
    assert linalg.LinAlgError is np.linalg.LinAlgError
    for name, f in calls.items():
        program = xp.Program.parse(str(xp.trace(f, xp.spec((2, 2, 2), "float64"))))
        for form in f, xp.compile(f), xp.vmap(f), program:
            with pytest.raises(np.linalg.LinAlgError, match=f"^{name}: .*(singular|not positive definite)"):
                form(xp.asarray(stack))
    assert_same(linalg.det(stack), [1.0, 0.0])
    assert [part.tolist() for part in linalg.slogdet(stack)] == [[1, 0], [0, -math.inf]]


@pytest.mark.parametrize("name", [*SQUARE, *ANY_SHAPE, "matrix_norm", "trace"])
def test_a_wrong_shape_raises_under_the_name_that_was_called(name):
    for shape in [(), (3,), *([(2, 3)] if name in SQUARE else [])]:
        with pytest.raises(np.linalg.LinAlgError, match=f"^{name}: "):
            getattr(linalg, name)(xp.ones(shape))


@pytest.mark.parametrize("right", [(), (2,), (2, 3), (1, 3), (4, 3, 1)])
def test_solve_refuses_sides_that_do_not_align(right):
    with pytest.raises(ValueError, match=r"^solve: shapes \(2, 3, 3\) and .* do not align"):
        linalg.solve(xp.ones((2, 3, 3)), xp.ones(right))


@pytest.mark.cpu
def test_a_size_past_32_bits_is_refused_before_anything_is_allocated():
    with counting() as growth:
        for f, shape in [(linalg.svdvals, (2**31, 1)), (linalg.qr, (1, 2**31)), (linalg.eigh, (40_000, 40_000))]:
            with pytest.raises(ValueError, match="LAPACK counts in 32 bits"):
                f(xp.ones(shape))
    assert growth["bytes_allocated"] == 0
    assert linalg.svdvals(xp.ones((2**31, 0))).shape == (0,)


def test_nan_and_infinity_give_nan_or_an_error_and_print_nothing():
    source = f"""
        for dtype in {LAPACK}:
            for n in (3, 40):
                for bad in (np.nan, np.inf):
                    x = (np.eye(n) * n + 1).astype(dtype)
                    x[n - 1, 0] = bad
                    for name in {SQUARE + ANY_SHAPE}:
                        try:
                            result = getattr(xp.linalg, name)(x)
                        except xp.linalg.LinAlgError:
                            continue
                        parts = result if isinstance(result, tuple) else (result,)
                        if np.isnan(bad) and not any(xp.any(xp.isnan(part)) for part in parts):
                            print(name, dtype, n)
    """
    assert output_of(source) == ""


@pytest.mark.parametrize("dtype", COMPLEX)
def test_a_modulus_that_overflows_does_not_spoil_the_other_values(dtype):
    big = float(np.finfo(dtype).max) * 0.9
    x = np.diag([complex(big, big), big / 4]).astype(dtype)
    assert linalg.svdvals(x).tolist() == pytest.approx([math.inf, big / 4], rel=1e-6)
    assert_near(linalg.eigvals(x) / 4, np.diag(x) / 4)


@pytest.mark.cpu
@pytest.mark.parametrize("dtype", LAPACK)
def test_det_does_not_overflow_or_underflow_on_the_way(dtype):
    big = 2.0 ** (np.finfo(dtype).maxexp - 4)
    x = np.diag([big] * 12 + [1 / big] * 12 + [-3]).astype(dtype)
    assert linalg.det(x).item() == linalg.det(x[::-1, ::-1]).item() == -3
    sign, logarithm = linalg.slogdet(x[:12, :12])
    assert (sign.item(), logarithm.item()) == (1, pytest.approx(12 * math.log(big), rel=1e-6))


def test_rtol_decides_the_rank_of_each_matrix(rng):
    x = np.linalg.qr(normal(rng, "float64", (5, 3)))[0] * [1, 1e-3, 1e-6]
    rtol = np.array([1e-8, 1e-4, 1e-1, 2])
    assert linalg.matrix_rank(x, rtol=rtol).tolist() == [3, 2, 1, 0]
    assert linalg.matrix_rank(x @ x.T).item() == 3
    assert linalg.matrix_rank(xp.zeros((2, 2))).item() == 0
    assert_near(linalg.pinv(x, rtol=rtol[1:]), np.stack([np.linalg.pinv(x, rtol=r) for r in rtol[1:]]))
    with pytest.raises(ValueError, match=r"^pinv: an rtol of shape"):
        linalg.pinv(xp.ones((3, 2, 2)), rtol=rtol)


@pytest.mark.parametrize("threads", [1, 3])
def test_large_matrices_and_long_stacks_are_right_on_any_number_of_threads(threads, rng):
    with settings(threads=threads):
        for shape in [(300, 300), (500, 3, 3), (50, 16, 16)]:
            a, b = dominant(rng, "float64", shape), normal(rng, "float64", shape)
            assert_near(linalg.solve(a, b), np.linalg.solve(a, b))
            assert_near(linalg.svdvals(b), np.linalg.svdvals(b))


def test_a_forked_child_can_use_the_threads_of_blas():
    source = """
        import os, warnings
        warnings.simplefilter("ignore", DeprecationWarning)
        solve = lambda: round(float(xp.linalg.solve(xp.eye(400) * 400 + 1, xp.ones(400)).sum()), 9)
        first = solve()
        if os.fork() == 0:
            os._exit(solve() != first)
        print(first, os.wait()[1], solve())
    """
    assert output_of(source, FUSIBLE_NUM_THREADS="2", OPENBLAS_NUM_THREADS="2") == "0.5 0 0.5"


@pytest.mark.cpu
def test_a_broadcast_matrix_is_not_repeated_and_a_triangle_is_not_copied(rng):
    a, b = computed(dominant(rng, "float64", (64, 64))), computed(normal(rng, "float64", (50, 64, 1)))
    for solve in [linalg.solve, xp.vmap(linalg.solve, in_axes=(None, 0))]:
        with counting() as growth:
            xp.eval(xp.grad(lambda a, solve=solve: xp.sum(solve(a, b)))(a))
        assert growth["bytes_allocated"] < 8 * 16 * a.size
    with counting() as growth:
        xp.eval(linalg.solve(a[None], b))
    assert growth["bytes_allocated"] < 8 * 4 * a.size
    with counting() as growth:
        xp.eval(linalg.solve_triangular(a, b[0], upper=True), linalg.solve_triangular(a.T, b[0], upper=True))
    assert growth["bytes_allocated"] < 8 * a.size


@pytest.mark.parametrize("dtype", ["int8", "uint16", "float32", "complex128"])
def test_cross_matches_numpy(dtype, rng):
    for left, right, axis in [
        ((3,), (3,), -1),
        ((4, 1, 3), (2, 3), -1),
        ((3, 1), (2, 3, 4), -2),
        ((3, 2), (3, 2), 0),
    ]:
        a, b = whole_values(rng, dtype, left, 100), whole_values(rng, dtype, right, 100)
        assert_same(linalg.cross(a, b, axis=axis), np.linalg.cross(a, b, axis=axis), zero_signs=False)
    with pytest.raises(ValueError, match=r"^cross: axis -1 of shape \(1,\)"):
        linalg.cross(xp.ones(3), xp.ones(1))


def test_the_most_negative_powers_are_taken():
    assert_same(linalg.matrix_power(xp.asarray([[0.0, 1], [1, 0]]), -(2**63) + 2), np.eye(2))
    assert_same(linalg.matrix_power(xp.asarray([[0.0, 1], [1, 0]]), -(2**63) + 1), [[0.0, 1], [1, 0]])
