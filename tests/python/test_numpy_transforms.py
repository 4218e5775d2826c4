"""Functions of `fusible.numpy` under grad, jvp, vmap and trace. NumPy's own give the values to compare with."""

import numpy as np
import pytest

import fusible as xp
import fusible.numpy as fnp
from numpy_oracle import INPUTS, each, fallback, run

CALLS = """
np.array([[m[0, 0], 1], [2, m[1, 1]]]) | np.array([m[0], m[1] * 2]) | np.full(3, m[0, 0])
np.linspace(m[0], m[1], 3) | np.diag(m[0], 1) | np.vander(m[0]) | np.r_[m[0], 1] | np.meshgrid(m[0], m[1])[1]
np.ravel(m.T) | np.rot90(m) | np.pad(m, 1, "edge") | np.resize(m, 15) | np.vstack([m, m[0]]) | np.block([[m, m]])
np.insert(m, 1, m[0], 0) | np.split(m, 2, 1)[1] | np.take(m, [5, 5]) | np.select([m > 0], [m], 1)
np.clip(m, -0.5, 0.5) | np.nan_to_num(m) | np.sinc(m) | np.sinc(m - m[0, 0]) | np.angle(m + 1j)
np.fmax(m, m[0] / 2) | np.logaddexp2(m, m[0]) | np.modf(m)[0] | np.real(m * (1 + 1j)) | np.diff(m, 2)
np.gradient(m, axis=1, edge_order=2) | np.trapezoid(m, m[0]) | np.polyval(m[0], m)
np.interp(m[0], [-3, 0.1, 3], m[:, 1]) | np.convolve(m[0], m[1, :3], "same") | np.dot(m, m.T) | np.kron(m, m[0])
np.cross(m[:, 0], m[:, 1]) | np.trace(m) | np.sum(m, where=m > 0, initial=1) | np.max(m, 0, initial=0)
np.std(m, 1, ddof=1) | np.nanvar(m, 0) | np.nanmax(m) | np.cumsum(m) | np.nanmean(np.where(m > 1, np.nan, m))
np.nanstd(np.where(m > 1, np.nan, m)) | np.nanmedian(np.where(m > 1, np.nan, m), 1) | np.sort(m, None)
np.median(m, 0) | np.percentile(m, [10, 80], 1) | np.average(m, 1, m[0] ** 2) | np.cov(m) | np.corrcoef(m)
np.maximum.accumulate(m, 1) | np.logaddexp.reduce(m) | np.add.outer(m[0], m[1]) | np.linalg.norm(m, axis=0)
np.linalg.solve(m[:, :3], m[:, 3]) | np.linalg.pinv(m) | np.abs(np.fft.rfft2(m))
x = m * 1; np.fill_diagonal(x, m[0, 1]); x | x = m * 1; np.multiply(m, m, out=x, where=m > 0); x
x = np.zeros(2); np.add.at(x, [0, 0, 1], m[:, 0]); x | x = m * 1; x.sort(); x | x = m * 1; x.flat[::5] = m[0, 1]; x
x = m * 1; x.shape = 12; x | np.histogram([0, 1, 1, 2], 3, (0, 3), weights=m[0])[0]
np.linalg.lstsq(m.T, m[0] ** 2)[0] | np.linalg.lstsq(m.T, m[:2].T ** 2)[1] | np.linalg.lstsq(m, m[:, 0], -1)[0]
np.linalg.lstsq(m, m[:, 0])[3] | np.linalg.lstsq(np.eye(4, 3) * m[1, 1], m[0])[0]
np.linalg.lstsq(np.outer(m[0], m[:, 0]), m[1], 1e-9)[0] | np.gradient(m[0], np.arange(4.0) + m[1] * m[2])
numpy.exp(m) * numpy.mean(m, axis=0)
"""
M = INPUTS["m"]


@pytest.fixture(autouse=True)
def no_fallback():
    with fallback("raise"):
        yield


def both(call):
    return (lambda m: run(call, fnp, {"m": m})), (lambda m: run(call, np, {"m": m.copy()}))


@each(CALLS)
def test_derivatives_match_finite_differences_of_numpy(call, rng):
    ours, theirs = both(call)
    direction = rng.standard_normal(M.shape)
    slope = (theirs(M + 1e-6 * direction) - theirs(M - 1e-6 * direction)) / 2e-6
    weights = rng.standard_normal(np.shape(slope))
    np.testing.assert_allclose(np.asarray(xp.jvp(ours, (M,), (direction,))[1]), slope, rtol=1e-6, atol=1e-7)
    gradient = np.asarray(xp.grad(lambda m: xp.sum(ours(m) * weights))(M))
    np.testing.assert_allclose(np.sum(gradient * direction), np.sum(slope * weights), rtol=1e-6, atol=1e-7)


@each(CALLS)
def test_mapped_and_reparsed_calls_match_numpy(call):
    ours, theirs = both(call)
    batch = np.stack([M, 0.5 - M[::-1]])
    expected = np.stack([theirs(m) for m in batch])
    program = xp.Program.parse(str(xp.trace(ours, xp.spec(M.shape, M.dtype))))
    np.testing.assert_allclose(np.asarray(xp.vmap(ours)(batch)), expected, rtol=1e-12, atol=1e-13)
    np.testing.assert_allclose(np.asarray(program(batch[1])), expected[1], rtol=1e-12, atol=1e-13)


@each("""
np.sum(np.exp(m), axis=0) | np.dot(m, m[0]) | np.where(m > 0, m, np.zeros_like(m)) | m.ravel() | np.nanmean(m, 0)
np.clip(m, 0, 1).T | np.hstack([m, m]) | np.cumsum(m, 0) | np.linalg.norm(m, axis=1) | m.std(ddof=1)
""")
def test_call_is_traced_with_a_symbolic_extent(call):
    ours, theirs = both(call)
    program = xp.trace(ours, xp.spec(("n", 4), M.dtype))
    for m in (M, M[1:]):
        np.testing.assert_allclose(np.asarray(program(m)), theirs(m), rtol=1e-12)


@pytest.mark.parametrize("edge_order", [1, 2])
def test_gradient_has_a_derivative_in_evenly_spaced_coordinates(edge_order):
    points = np.arange(4.0)
    slopes = [[np.gradient(M[0], points + h * e, edge_order=edge_order) for h in (1e-6, -1e-6)] for e in np.eye(4)]
    jacobian = xp.jacobian(lambda x: fnp.gradient(M[0], x, edge_order=edge_order))(points)
    np.testing.assert_allclose(np.asarray(jacobian).T, [(up - down) / 2e-6 for up, down in slopes], atol=1e-7)


def test_every_std_of_equal_values_has_gradient_zero():
    for std in fnp.std, fnp.nanstd, lambda x: fnp.std(x, where=[True, True, False]):
        assert xp.grad(std)(fnp.full(3, 2.0)).tolist() == [0, 0, 0]


def test_mapped_lstsq_has_nan_residuals_where_numpy_has_none():
    matrices = np.stack([M.T, np.ones((4, 3))])
    solutions, residuals, ranks, _ = xp.vmap(lambda a: fnp.linalg.lstsq(a, M[0] ** 2))(matrices)
    expected = [np.linalg.lstsq(a, M[0] ** 2) for a in matrices]
    np.testing.assert_allclose(np.asarray(solutions), [each[0] for each in expected])
    np.testing.assert_allclose(np.asarray(residuals), [expected[0][1], [np.nan]])
    assert ranks.tolist() == [3, 1]


def test_python_float_stays_weak_under_compile():
    def scaled(x, factor):
        return (
            fnp.fmax(x, factor),
            fnp.clip(x, 0, factor),
            fnp.add(x, fnp.asarray(factor)),
            fnp.result_type(x, factor).itemsize,
        )

    results = xp.compile(scaled)(xp.ones(2, dtype=xp.float32), 0.5)
    assert [str(x.dtype) for x in results[:3]] == ["float32", "float32", "float64"]
    assert results[3] == 4
