"""Linear algebra and Fourier transforms under derivatives, vmap and trace."""

import itertools

import numpy as np
import pytest

import fusible as xp
from derivatives import Case, assert_close, check_first_order, check_second_order
from fusible import fft, linalg
from helpers import assert_same


def _adjoint(x):
    return xp.conj(x).mT


def _spread(x):
    """Well conditioned, with eigenvalues and singular values far apart."""
    return x + np.eye(*x.shape[-2:]) * (4 + 3 * np.arange(x.shape[-1]))


def _matrix(f, *shapes):
    return Case(lambda x, *rest: f(_spread(x), *rest), list(shapes or [(2, 3, 3)]), -0.5, 0.5)


def _joined(*parts):
    return xp.concat([xp.reshape(part, (-1,)) for part in parts])


def _projectors(vectors):
    """They do not depend on each vector's phase."""
    return vectors[..., :, None, :] * xp.conj(vectors[..., None, :, :])


def _eigh(x):
    w, v = linalg.eigh(x)
    return _joined(w, _projectors(v))


def _svd(x, full):
    u, s, vh = linalg.svd(x, full_matrices=full)
    k = s.shape[-1]
    rests = [u[..., k:] @ _adjoint(u[..., k:]), _adjoint(vh[..., k:, :]) @ vh[..., k:, :]]
    return _joined(s, u[..., :, None, :k] * vh.mT[..., None, :, :k], *rests)


def _complete_qr(x):
    q, r = linalg.qr(x, mode="complete")
    return _joined(q[..., :2], r, q[..., 2:] @ _adjoint(q[..., 2:]))


def _triangular(upper, unit):
    return _matrix(lambda a, b: linalg.solve_triangular(a, b, upper=upper, unit_diagonal=unit), (3, 3), (2, 3, 2))


def _fourier(f, takes_complex=True, **options):
    return Case(lambda x: f(x, **options) ** 2, [(4, 5)], -1, 1, takes_complex)


CASES = {
    "cholesky": _matrix(linalg.cholesky),
    "cholesky-upper": _matrix(lambda x: linalg.cholesky(x, upper=True)),
    "det": _matrix(lambda x: linalg.det(x / 4)),
    "slogdet": _matrix(lambda x: _joined(*linalg.slogdet(x))),
    "inv": _matrix(linalg.inv),
    "solve": _matrix(linalg.solve, (2, 1, 3, 3), (2, 3, 2)),
    "solve-one-matrix": _matrix(linalg.solve, (3, 3), (2, 3, 2)),
    "solve-vector": _matrix(linalg.solve, (2, 3, 3), (3,)),
    "solve_triangular": _triangular(False, False),
    "solve_triangular-upper-unit": _triangular(True, True),
    "eigh": _matrix(_eigh),
    "eigvalsh": _matrix(linalg.eigvalsh),
    "eig": _matrix(lambda x: _joined(*linalg.eig(x))),
    "eig-pair": Case(lambda x: _joined(*linalg.eig(x + np.array([[0, 4], [-9, 0]]))), [(2, 2)], -0.5, 0.5),
    "eigvals": _matrix(linalg.eigvals),
    "qr-complete": _matrix(_complete_qr, (4, 2)),
    "svdvals": _matrix(linalg.svdvals, (2, 4, 3)),
    "pinv-truncated": _matrix(lambda x: linalg.pinv(x, rtol=0.55), (4, 3)),
    "matrix_power": _matrix(lambda x: linalg.matrix_power(x / 4, -3)),
    "matrix_norm": _matrix(lambda x: _joined(*(linalg.matrix_norm(x, ord=p) for p in ["fro", "nuc", 1, -2]))),
    "vector_norm": Case(
        lambda x: _joined(*(linalg.vector_norm(x, axis=0, ord=p) for p in [2, 3, -1])), [(3, 2)], 1
    ),
    "cross": Case(linalg.cross, [(2, 3), (3,)]),
    "trace": Case(lambda x, y: linalg.trace(linalg.outer(x, y), offset=1), [(3,), (4,)]),
    "vecdot": Case(xp.vecdot, [(2, 3), (3,)]),
    "tensordot": Case(lambda a, b: xp.tensordot(a, b, axes=((0, 2), (1, 0))), [(2, 3, 4), (4, 2, 2)]),
    "einsum": Case(lambda a, b, c: xp.einsum("iij,...jk,k->i...", a, b, c), [(2, 2, 3), (2, 3, 4), (4,)]),
    "fft": _fourier(fft.fft, n=6, axis=0),
    "ifft": _fourier(fft.ifft, n=3, norm="ortho"),
    "rfft-odd": _fourier(fft.rfft, False),
    "rfft-even": _fourier(fft.rfftn, False, axes=(1, 0), norm="forward"),
    "irfft-even": _fourier(fft.irfft),
    "irfft-odd": _fourier(fft.hfft, n=5, axis=0, norm="ortho"),
    "fftshift": _fourier(fft.fftshift),
}
for _build, _shape in {"square": (3, 3), "tall": (2, 4, 2), "wide": (2, 4)}.items():
    CASES[f"qr-{_build}"] = _matrix(lambda x: _joined(*linalg.qr(x)), _shape)
    CASES[f"svd-{_build}"] = _matrix(lambda x: _svd(x, False), _shape)
    CASES[f"svd-full-{_build}"] = _matrix(lambda x: _svd(x, True), _shape)
    CASES[f"pinv-{_build}"] = _matrix(linalg.pinv, _shape)
TYPED = [(name, "float64") for name in CASES] + [(n, "complex128") for n in CASES if CASES[n].takes_complex]


@pytest.mark.parametrize(("name", "dtype"), TYPED)
def test_derivatives_match_finite_differences(name, dtype, rng):
    arguments = CASES[name].arguments(rng, dtype)
    check_first_order(CASES[name].f, arguments, rng)
    check_second_order(CASES[name].f, arguments, rng)


@pytest.mark.parametrize("name", CASES)
def test_vmap_agrees_with_a_loop(name, rng):
    f, batches = CASES[name].f, CASES[name].arguments(rng, batch=(2,))
    for axes in list(itertools.product([0, None], repeat=len(batches)))[:-1]:
        arguments = [x if axis == 0 else x[0] for x, axis in zip(batches, axes, strict=True)]
        items = [[x[i if axis == 0 else 0] for x, axis in zip(batches, axes, strict=True)] for i in range(2)]
        assert_close(xp.vmap(f, in_axes=axes)(*arguments), np.stack([f(*item) for item in items]))


def with_gradient(f):
    return xp.value_and_grad(lambda *x: xp.sum(xp.sin(xp.real(f(*x) * (1 + 2j)))))


def assert_runs_from_text(f, arguments, specs):
    program = xp.trace(f, *specs)
    parsed = xp.Program.parse(str(program))
    assert parsed == program
    assert_close(tuple(parsed.optimize()(*arguments)), f(*arguments), 1e-10)


@pytest.mark.parametrize("name", CASES)
def test_a_function_and_its_gradient_survive_tracing_and_text(name, rng):
    arguments = CASES[name].arguments(rng)
    assert_runs_from_text(with_gradient(CASES[name].f), arguments, [xp.spec(x.shape, x.dtype) for x in arguments])


SYMBOLIC = {
    **{
        name: getattr(linalg, name)
        for name in ["cholesky", "det", "inv", "eigvals", "eigvalsh", "svdvals", "pinv", "matrix_norm"]
    },
    **{name: getattr(fft, name) for name in ["fftn", "rfft", "irfft", "fftshift", "ifftshift"]},
    "solve": lambda x: linalg.solve(x, x[0, 0]),
    "eigh": lambda x: linalg.eigh(x).eigenvectors,
    "qr": lambda x: linalg.qr(x).Q,
    "svd": lambda x: linalg.svd(x).U,
    "trace": linalg.trace,
    "matrix_power": lambda x: linalg.matrix_power(x, 0) * x,
    "einsum": lambda x: xp.einsum("bij,bjk,ckk->ic", x, x, x) / 100,
    "padded": lambda x: fft.fft(x, n=4),
}


@pytest.mark.parametrize("name", SYMBOLIC)
def test_extents_may_be_symbolic(name, rng):
    for n in 3, 6:
        x = xp.asarray(_spread(rng.uniform(-0.5, 0.5, (2, n, n))) / 8)
        assert_runs_from_text(with_gradient(SYMBOLIC[name]), [x], [xp.spec(("b", "n", "n"), "float64")])


def cofactors(x):
    n = len(x)
    minors = [
        np.linalg.det(np.delete(np.delete(x, i, 0), j, 1)) * (-1) ** (i + j) for i in range(n) for j in range(n)
    ]
    return np.reshape(minors, (n, n))


SINGULAR = [[[1, 2, 3], [2, 4, 6], [1, 0, 1]], [[1, 2, 3], [4, 5, 6], [7, 8, 9]], np.eye(3, k=1), np.ones((3, 3))]
SINGULAR += [np.zeros((3, 3)), np.eye(3)]


@pytest.mark.parametrize("factor", [1.0, 1 - 0.5j])
def test_det_has_the_right_derivatives_at_singular_matrices(factor, rng):
    x = xp.asarray(np.array(SINGULAR) * factor)
    gradient = xp.grad(lambda x: xp.sum(xp.real(linalg.det(x))))(x)
    assert_close(gradient, np.conj([cofactors(matrix) for matrix in np.asarray(x)]))
    check_second_order(linalg.det, [x], rng)
    assert xp.grad(linalg.det)(xp.zeros((1, 1))).tolist() == [[1]]


@pytest.mark.parametrize("scale", [1e-120, 1e120])
def test_the_gradient_of_det_is_right_where_det_is_out_of_range(scale, rng):
    x = _spread(rng.uniform(-1, 1, (3, 3)))
    assert_close(xp.grad(linalg.det)(xp.asarray(x * scale)) / scale**2, cofactors(x))


def test_the_gradient_of_slogdet_is_nan_only_for_the_singular_matrix():
    gradient = xp.grad(lambda x: xp.sum(linalg.slogdet(x).logabsdet))(xp.asarray([[[2.0]], [[0.0]]]))
    np.testing.assert_array_equal(gradient, [[[0.5]], [[np.nan]]])


def test_repeated_values_do_not_spoil_derivatives_that_exist(rng):
    x = xp.eye(3)
    for values in [linalg.eigvalsh, linalg.svdvals, lambda x: linalg.eigh(x)[0], lambda x: linalg.svd(x).S]:
        assert_close(xp.grad(lambda x, values=values: xp.sum(values(x) ** 2))(x), 2 * x)
    check_first_order(linalg.pinv, [x], rng)
    check_first_order(lambda v: linalg.pinv(linalg.outer(v, v)), [xp.asarray([1.0, 2, -1, 0.5])], rng)


def _top_vector(x):
    vector = linalg.eigh((x + x.T) / 2).eigenvectors[:, -1]
    return vector[0] * vector


def _top_general_vector(x):
    values, vectors = linalg.eig(x)
    vector = xp.real(vectors[:, xp.argmax(xp.real(values))])
    return vector[2] * vector


def _top_pair(x, full=False):
    u, _, vh = linalg.svd(x, full_matrices=full)
    return linalg.outer(u[:, 0], vh[0])


@pytest.mark.parametrize(
    ("f", "x"),
    [
        (_top_vector, np.diag([2.0, 2, 7])),
        (_top_vector, np.eye(4) + 1),
        (_top_general_vector, np.diag([2.0, 2, 7])),
        (_top_pair, np.diag([2.0, 2, 7])),
        (_top_pair, np.eye(4, 3) * [0, 0, 7]),
        (lambda x: _top_pair(x, True), np.eye(3, 4) * [0, 0, 7, 0]),
    ],
)
def test_a_simple_vector_has_a_derivative_while_other_values_repeat(f, x, rng):
    check_first_order(f, [xp.asarray(x)], rng)


def test_a_simple_eigenvalue_has_a_second_derivative_while_others_repeat(rng):
    check_second_order(lambda x: linalg.eigvalsh(x)[-1], [xp.asarray(np.diag([2.0, 2, 7]))], rng)


def test_vectors_whose_values_differ_only_by_rounding_have_no_derivative(rng):
    q = np.linalg.qr(rng.normal(size=(3, 3))).Q

    def square_root(x):
        w, v = linalg.eigh(x)
        return (v * xp.sqrt(w)) @ v.T

    assert xp.isnan(xp.grad(lambda x: square_root(x)[0, 1])(q * [2, 2, 7] @ q.T)).any()


def test_a_compiled_function_takes_python_floats_as_the_direct_one_does():
    x = xp.asarray([[1.0, 0], [0, 1e-3]], dtype="float32")

    def f(x, t):
        return linalg.pinv(x, rtol=t), linalg.matrix_rank(x, rtol=t), linalg.vector_norm(t), xp.einsum("ij,", x, t)

    compiled = xp.compile(f)
    for t in 1e-2, 1e-5:
        for got, want in zip(compiled(x, t), f(x, t), strict=True):
            assert_same(got, want)
