"""Linear algebra, Fourier transforms and running sums stay on the GPU, and agree with NumPy."""

import numpy as np
import pytest
from gpus import needs_stand_in, on_gpu, results_on

import fusible as xp
from helpers import counting

DTYPES = ["float32", "float64", "complex64", "complex128"]


def sample(rng, shape, dtype):
    parts = rng.standard_normal((2, *shape))
    return (parts[0] + 1j * parts[1] if np.dtype(dtype).kind == "c" else parts[0]).astype(dtype)


def without_the_host(f, *operands):
    with counting() as growth:
        results = results_on("cuda:0", f, *operands)
    assert growth["host_fallbacks"] == 0
    return results


def assert_close(got, want):
    assert (got.shape, got.dtype) == (want.shape, want.dtype)
    np.testing.assert_allclose(got, want, rtol=0, atol=100 * np.finfo(got.dtype).eps * np.max(np.abs(want)))


def adjoint(x):
    return x.mT.conj()


@pytest.mark.parametrize("dtype", DTYPES)
def test_solvers_and_determinants(rng, dtype):
    a = sample(rng, (2, 4, 4), dtype) + 6 * np.eye(4, dtype=dtype)[[1, 2, 0, 3]]
    b = sample(rng, (2, 4, 3), dtype)

    def compute(la, a, b):
        return la.solve(a, b), la.inv(a), la.det(a), *la.slogdet(a), la.pinv(b)

    results = without_the_host(lambda *both: compute(xp.linalg, *both), a, b)
    for got, want in zip(results, compute(np.linalg, a, b), strict=True):
        assert_close(got, want)


def test_a_determinant_does_not_overflow_on_the_way():
    (got,) = without_the_host(xp.linalg.det, np.diag([2.0**1000] * 2 + [2.0**-1000] * 2 + [-3]))
    assert got == pytest.approx(-3, rel=1e-12)  # it comes from a sum of logarithms of up to 700


@pytest.mark.parametrize("upper", [False, True])
def test_one_triangle_is_read(rng, upper):
    a = sample(rng, (2, 4, 4), "complex128") + 6 * np.eye(4)
    b = sample(rng, (2, 4, 3), "complex128")
    half = np.triu(a) if upper else np.tril(a)
    for unit, matrix in ((False, half), (True, np.where(np.eye(4), 1, half))):
        (got,) = without_the_host(
            lambda a, b, unit=unit: xp.linalg.solve_triangular(a, b, upper=upper, unit_diagonal=unit), a, b
        )
        assert_close(got, np.linalg.solve(matrix, b))
    definite = a @ adjoint(a)
    (got,) = without_the_host(
        lambda a: xp.linalg.cholesky(a, upper=upper), (np.triu if upper else np.tril)(definite)
    )
    assert_close(got, np.linalg.cholesky(definite, upper=upper))


@pytest.mark.parametrize("dtype", DTYPES)
def test_eigenvalues_of_a_hermitian_matrix(rng, dtype):
    a = sample(rng, (2, 4, 4), dtype)
    a += adjoint(a)
    values, vectors, alone = without_the_host(lambda a: (*xp.linalg.eigh(a), xp.linalg.eigvalsh(a)), np.tril(a))
    assert_close(values, np.linalg.eigvalsh(a))
    assert_close(alone, values)
    assert_close(vectors * values[:, None] @ adjoint(vectors), a)


@pytest.mark.parametrize("dtype", ["float32", "complex128"])
@pytest.mark.parametrize("shape", [(2, 5, 3), (2, 3, 5)])
@pytest.mark.parametrize("full", [False, True])
def test_qr_and_svd(rng, dtype, shape, full):
    a = sample(rng, shape, dtype)
    mode = "complete" if full else "reduced"
    q, r = without_the_host(lambda a: xp.linalg.qr(a, mode=mode), a)
    u, s, vh, alone = without_the_host(lambda a: (*xp.linalg.svd(a, full_matrices=full), xp.linalg.svdvals(a)), a)
    expected = [*np.linalg.qr(a, mode=mode), *np.linalg.svd(a, full_matrices=full)]
    assert [x.shape for x in (q, r, u, s, vh)] == [x.shape for x in expected]
    assert_close(q @ np.triu(r), a)
    assert not np.tril(r, -1).any()
    assert_close(u[..., :3] * s[:, None] @ vh[:, :3], a)
    assert_close(alone, expected[3])
    for columns in (q, u, adjoint(vh)):
        assert_close(adjoint(columns[1]) @ columns[1], np.eye(columns.shape[-1], dtype=dtype))


def test_unusual_matrices_get_the_hosts_answers():
    with pytest.raises(np.linalg.LinAlgError, match="is singular"):
        xp.linalg.inv(on_gpu(np.ones((2, 2))))
    with pytest.raises(np.linalg.LinAlgError, match="not positive definite"):
        xp.linalg.cholesky(on_gpu(-np.eye(2)))
    with counting() as growth:
        assert xp.linalg.det(on_gpu(np.ones((2, 2)))) == 0
        assert xp.isnan(xp.linalg.det(on_gpu(np.full((2, 2), np.nan))))
        assert xp.linalg.det(on_gpu(np.tile(np.eye(2), (40, 1, 1)))).tolist() == [1] * 40
    assert growth["host_fallbacks"] == 3


@needs_stand_in
@pytest.mark.parametrize("step", ["measure", "workspace", "run"])
@pytest.mark.parametrize("name", ["cholesky", "det", "eigvalsh", "inv", "qr", "svdvals"])
def test_a_factorization_that_is_refused_for_its_size_goes_to_the_host(name, step, rng, monkeypatch):
    a = sample(rng, (2, 4, 4), "float64")
    a = a @ adjoint(a) + np.eye(4)
    monkeypatch.setenv("STAND_IN_SOLVER_REFUSES", step)
    with counting() as growth:
        results = results_on("cuda:0", getattr(xp.linalg, name), a)
    assert growth["host_fallbacks"] == 1
    expected = getattr(np.linalg, name)(a)
    for got, want in zip(results, expected if name == "qr" else [expected], strict=True):
        assert_close(got, want)


@pytest.mark.parametrize("dtype", ["complex64", "complex128"])
@pytest.mark.parametrize(("axis", "norm"), [(0, "ortho"), (1, "backward"), (-1, "forward")])
def test_fourier_transforms(rng, dtype, axis, norm):
    def compute(fft, z):
        options = {"axis": axis, "norm": norm}
        real = [fft.rfft(z.real, **options), fft.irfft(z, **options), fft.irfft(z, n=5, **options)]
        return fft.fft(z, **options), fft.ifft(z, **options), *real, z

    z = sample(rng, (3, 4, 5), dtype)
    for got, want in zip(without_the_host(lambda z: compute(xp.fft, z), z), compute(np.fft, z), strict=True):
        assert_close(got, want)


def test_old_fourier_plans_are_dropped(rng):
    for n in range(1, 50):
        z = sample(rng, (n,), "complex128")
        assert_close(*without_the_host(xp.fft.fft, z), np.fft.fft(z))


@pytest.mark.parametrize("axis", [0, 1])
def test_running_sums_and_their_gradient(rng, axis):
    for length in (1, 2, 7, 12):
        x = rng.integers(-99, 99, (length, 9)).astype(float)
        totals, kept, gradient = without_the_host(
            lambda x: (
                xp.cumulative_sum(x, axis=axis),
                x,
                xp.grad(lambda y: xp.sum(xp.cumulative_sum(y, axis=axis) * x))(x),
            ),
            x,
        )
        assert totals.tolist() == np.cumsum(x, axis).tolist()
        assert kept.tolist() == x.tolist()
        assert gradient.tolist() == np.flip(np.cumsum(np.flip(x, axis), axis), axis).tolist()
