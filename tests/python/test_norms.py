import math

import mpmath
import numpy as np
import pytest

import fusible as xp
from fusible import linalg
from helpers import COMPLEX, FLOATS, computed, counting, random_values, same_everywhere

ORDERS = [2, 1, 0, -1, -2, 3, 0.25, -0.25, 50, math.inf, -math.inf]


@pytest.mark.parametrize("dtype", ["int16", "float64", "complex128"])
@pytest.mark.parametrize("ord", ORDERS)
def test_vector_norm_matches_numpy(ord, dtype, rng):
    x = random_values(rng, dtype, (2, 3, 4))
    x[0, 0] = x[1, 2, 1] = 0
    for axis, keepdims in [(None, False), (-1, True), ((2, 0), False), ((), False)]:
        want = np.linalg.vector_norm(x, axis=axis, keepdims=keepdims, ord=ord)
        got = linalg.vector_norm(x, axis=axis, keepdims=keepdims, ord=ord)
        np.testing.assert_allclose(got, want, rtol=1e-13, strict=True)


@pytest.mark.parametrize("dtype", FLOATS + COMPLEX)
@pytest.mark.parametrize("ord", [2, 3, -2, 50])
def test_vector_norm_does_not_overflow_or_underflow_on_the_way(ord, dtype):
    info = np.finfo(dtype)
    sizes = [float(info.max) / 16, float(info.max) ** 0.55, float(info.tiny) ** 0.55, float(info.tiny) * 8]
    x = np.outer(sizes, [3, -4j if dtype in COMPLEX else -4, 1]).astype(dtype)
    with mpmath.workprec(200):
        exact = [
            float(mpmath.fsum(abs(mpmath.mpc(v)) ** ord for v in row) ** (mpmath.mpf(1) / ord))
            for row in x.tolist()
        ]
    got = linalg.vector_norm(x, axis=1, ord=ord)
    assert got.dtype == info.dtype
    np.testing.assert_allclose(got.tolist(), exact, rtol=4 * float(info.eps))


@pytest.mark.parametrize("ord", ORDERS)
def test_vector_norm_of_special_values_matches_numpy(ord):
    x = np.array([[0.0, -0.0], [np.inf, 1], [np.nan, np.inf], [0, 2], [np.inf, -np.inf], [np.nan, 1]])
    np.testing.assert_allclose(
        linalg.vector_norm(x, axis=1, ord=ord), np.linalg.vector_norm(x, axis=1, ord=ord), 1e-14
    )


def test_the_norm_of_nothing_is_zero():
    for ord in [2, 1, 0, 3, math.inf]:
        assert linalg.vector_norm(xp.ones((2, 0)), axis=1, ord=ord).tolist() == [0, 0]
    for ord in ["fro", "nuc", 1, 2, math.inf]:
        assert linalg.matrix_norm(xp.ones((0, 0)), ord=ord).item() == 0
    with pytest.raises(ValueError, match=r"^vector_norm: "):
        linalg.vector_norm(xp.ones(0), ord=-math.inf)


def test_the_norm_of_the_minimum_integer_is_positive():
    for ord in [1, 2, math.inf]:
        assert linalg.vector_norm(xp.asarray([-128], dtype="int8"), ord=ord).item() == 128


@pytest.mark.parametrize("dtype", ["float32", "complex128"])
@pytest.mark.parametrize("ord", ["fro", "nuc", 1, -1, 2, -2, math.inf, -math.inf])
def test_matrix_norm_matches_numpy(ord, dtype, rng):
    x = (rng.standard_normal((2, 3, 5)) * (1 + 2j if dtype in COMPLEX else 1)).astype(dtype)
    for keepdims in [False, True]:
        want = np.linalg.matrix_norm(x, ord=ord, keepdims=keepdims)
        np.testing.assert_allclose(
            linalg.matrix_norm(x, ord=ord, keepdims=keepdims), want, 50 * np.finfo(dtype).eps, strict=True
        )


@pytest.mark.parametrize("dtype", ["float32", "float64"])
def test_norms_of_rows_are_one_kernel_and_the_same_everywhere(dtype, rng):
    x = computed(random_values(rng, dtype, (500, 40)))
    with counting() as growth:
        xp.eval(linalg.vector_norm(x - 1, axis=1))
    assert growth["kernels_launched"] == 1
    same_everywhere(lambda: linalg.vector_norm(x - 1, axis=1))


@pytest.mark.parametrize("ord", [2, 1, 3, 0.5, math.inf])
def test_the_gradient_of_a_norm_is_zero_at_zero(ord):
    def f(x):
        return linalg.vector_norm(x, ord=ord)

    assert xp.grad(f)(xp.zeros(3)).tolist() == [0, 0, 0]
    assert xp.jvp(f, (xp.zeros(3),), (xp.ones(3),))[1].item() == 0


@pytest.mark.parametrize("scale", [1e-300, 1e-150, 1, 1e150, 1e300])
def test_the_gradient_of_a_norm_is_a_unit_vector_at_any_scale(scale):
    gradient = xp.grad(linalg.vector_norm)(xp.asarray([5.0, 0.0, -12.0]) * scale)
    np.testing.assert_allclose(gradient, [5 / 13, 0, -12 / 13], rtol=1e-14)
