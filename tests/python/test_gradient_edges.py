"""Gradients at ties, kinks and singularities."""

import math

import numpy as np
import pytest

import fusible as xp
from derivatives import assert_close

inf, nan = math.inf, math.nan


def total(f):
    return lambda x: xp.sum(f(x))


def row_by_row(f):
    return lambda x: xp.vmap(f)(xp.broadcast_to(x, (2, *x.shape)))[1]


GRADIENTS = {
    "direct": xp.grad,
    "compiled": lambda f: xp.compile(xp.grad(f)),
    "of compiled": lambda f: xp.grad(xp.compile(f)),
    "mapped": lambda f: row_by_row(xp.grad(f)),
    "of mapped": lambda f: xp.grad(row_by_row(f)),
    "jacobian": xp.jacobian,
}


@pytest.fixture(params=GRADIENTS)
def gradient(request):
    return lambda f, x: GRADIENTS[request.param](total(f))(xp.asarray(x, dtype=xp.float64))


EDGES = {
    "abs": (xp.abs, [-2, -0.0, 0, 3], [-1, 0, 0, 1]),
    "complex abs": (lambda x: xp.abs(x * (3 + 4j)), [0, 1], [0, 5]),
    "max": (xp.max, [1, 3, 3, -inf], [0, 0.5, 0.5, 0]),
    "min": (lambda x: xp.min(x, axis=1), [[1, 1, 1], [2, 0, 5]], [[1 / 3] * 3, [0, 1, 0]]),
    "infinite max": (xp.max, [inf, inf, 0], [0.5, 0.5, 0]),
    "maximum": (lambda x: xp.maximum(x, 1), [0, 1, 2], [0, 0.5, 1]),
    "minimum": (lambda x: xp.minimum(1, x), [0, 1, 2], [1, 0.5, 0]),
    "maximum of itself": (lambda x: xp.maximum(x, x), [2], [1]),
    "clip": (lambda x: xp.clip(x, 0, 2), [-1, 0, 1, 2, 3], [0, 0.5, 1, 0.5, 0]),
    "x ** 0": (lambda x: x**0 + x**0.0 + x ** xp.zeros(()), [0, -1, 2, inf], [0, 0, 0, 0]),
    "x ** 1": (lambda x: x**1 + x ** xp.ones(()), [0, -1], [2, 2]),
    "x ** 2": (lambda x: x**2 + x ** xp.asarray(2), [0, -3], [0, -12]),
    "0 ** y": (lambda y: 0**y + xp.zeros(()) ** y, [0.5, 1, 3], [0, 0, 0]),
    "x % y in x": (lambda x: x % -2.5, [-7, 0, 5, 6], [1, 1, 1, 1]),
    "x % y in y": (lambda y: -7 % y, [2, -2, 7], [4, -3, 1]),
    "x % y where the quotient rounds up": (lambda y: 1.0 % y, [0.1], [-9]),
    "flat ops": (lambda x: x // 2 + 3 // x + xp.round(x) + xp.sign(x) + (x > 0), [0, 0.5, 2], [0, 0, 0]),
    "written-out sigmoid": (lambda x: 1 / (1 + xp.exp(-x)), [-1000, 0, 1000], [0, 0.25, 0]),
    "sigmoid as a power": (lambda x: (1 + xp.exp(-x)) ** -1 + xp.reciprocal(xp.exp(-x) + 1), [-1000, 0], [0, 0.5]),
    "written-out swish": (lambda x: x / (1 + xp.exp(-x)), [-1000, 0, 1000], [0, 0.5, 1]),
    "written-out tanh": (lambda x: 1 - 2 / (xp.exp(x) ** 2 + 1), [500, 0, 1000], [0, 1, 0]),
    "logistic curve": (lambda p: p[0] / (1 + p[1] * 10 ** (p[2] * xp.ones(2))), [1, 2, 400], [0, 0, 0]),
    "sigmoid through a view": (lambda x: xp.ones(2) / (1 + xp.exp(-x))[:, None], [-1000, 0], [0, 0.5]),
    "sigmoid to an array's power": (lambda x: (1 + xp.exp(-x)) ** -xp.ones(()), [-1000, 0], [0, 0.25]),
    "squared sech": (lambda x: 1 / xp.cosh(x) ** 2, [-1000, 0], [0, 0]),
    "std of equal values": (lambda x: xp.std(x, axis=1), [[2, 2, 2], [0.1, 0.1, 0.1]], np.zeros((2, 3))),
    "sigmoid": (xp.sigmoid, [-1000, 0, 1000], [0, 0.25, 0]),
}


@pytest.mark.parametrize("name", EDGES)
def test_edge_values_hold_in_reverse_mode(name, gradient):
    f, x, expected = EDGES[name]
    assert_close(gradient(f, x), expected)


@pytest.mark.parametrize("name", EDGES)
def test_edge_values_hold_in_forward_mode(name):
    f, x, expected = EDGES[name]
    x = xp.asarray(x, dtype=xp.float64)
    weights = np.arange(1.0, x.size + 1).reshape(x.shape)
    assert_close(xp.jvp(total(f), (x,), (weights,))[1], np.sum(weights * expected))


def overwritten(x):
    y = xp.sqrt(x)
    y[:2] = 0
    return y


def written_then_chosen(x):
    y = xp.zeros(3)
    y[::-1] = xp.sqrt(x)
    return xp.where(x[::-1] > 0, y, 0)


# Each is sqrt(x) at the last of [-1, 0, 4], and does not use the others.
MASKED = {
    "first branch": lambda x: xp.where(x > 0, xp.sqrt(x), 0),
    "second branch": lambda x: xp.where(x <= 0, 1, xp.exp(xp.log(x) / 2)),
    "outer of two": lambda x: xp.where(x > 0, xp.where(x < 9, xp.sqrt(x), x), 0),
    "inner of two": lambda x: xp.where(x < 9, xp.where(x > 0, xp.sqrt(x), 0), x),
    "two uses": lambda x: (lambda y: xp.where(x > 0, y, 0) + xp.where(x > 9, y, 0))(xp.sqrt(x)),
    "slice": lambda x: xp.where(x[::-1] > 0, xp.sqrt(x)[::-1], 0),
    "reshape": lambda x: xp.where(x > 0, xp.sqrt(x).reshape(3, 1).T, 0),
    "broadcast": lambda x: xp.where(xp.ones((2, 1)) * x > 0, xp.sqrt(x), 0) / 2,
    "broadcast_to": lambda x: xp.where(x > 0, xp.broadcast_to(xp.sqrt(x), (2, 3)), 0) / 2,
    "sum": lambda x: xp.where(x > 0, xp.sum(xp.sqrt(x[:, None] * xp.ones(2)), axis=1), 0) / 2,
    "mean": lambda x: xp.where(x > 0, xp.mean(xp.sqrt(x * xp.ones((2, 1))), axis=0), 0),
    "max": lambda x: xp.where(x > 0, xp.max(xp.sqrt(x * xp.ones((2, 1))), axis=0), 0),
    "std": lambda x: xp.where(x > 0, xp.std(xp.sqrt(x) * xp.asarray([[1], [-1]]), axis=0), 0),
    "complex": lambda x: xp.where(x > 0, xp.real(xp.sqrt(x + 0j)), 0),
    "write": written_then_chosen,
    "unread elements": lambda x: xp.sqrt(x)[2],
    "overwritten elements": overwritten,
    "rows of a product": lambda x: ((xp.sqrt(x)[:, None] * xp.ones(2)) @ xp.full((2, 2), 0.25))[2],
    "columns of a product": lambda x: xp.where(x > 0, (x[2:] ** 0.25) @ (x**0.25)[None], 0),
    "a stack of products": lambda x: ((x**0.25)[:, None, None] @ (x**0.25)[:, None, None])[2],
    "a stack of matrices": lambda x: xp.linalg.det(xp.sqrt(xp.abs(x))[:, None, None])[2],
    "later totals": lambda x: xp.cumulative_sum(xp.sqrt(x[::-1]))[0],
    "lines of a transform": lambda x: xp.real(xp.fft.fft(xp.sqrt(x)[:, None])[2]),
    "rows of a scan": lambda x: xp.scan(lambda c, v: (c, xp.sqrt(v)), 0.0, x)[1][2],
    "rows before a scan": lambda x: xp.scan(lambda c, v: (c + xp.where(v > 0, v, 0), None), 0.0, xp.sqrt(x))[0],
    "part of a carry": lambda x: xp.scan(lambda c, _: (c**0.5**0.5, None), x, length=2)[0][2],
    "the last carry": lambda x: xp.scan(lambda c, v: (xp.sqrt(v), c), 0.0, x[:0:-1])[1],
    "captured by a scan": lambda x: (lambda y: xp.scan(lambda c, _: (c + y[2] / 2, None), 0.0, length=2)[0])(
        x**0.5
    ),
    "operand of a cond": lambda x: xp.cond(x[0] < 0, lambda y: y[2], xp.sum, xp.sqrt(x)),
    "cond": lambda x: xp.vmap(lambda v: xp.cond(v > 0, xp.sqrt, xp.zeros_like, v))(x),
}


@pytest.mark.parametrize("name", MASKED)
def test_nan_in_what_is_not_taken_stays_out_of_the_gradient(name, gradient):
    assert_close(gradient(MASKED[name], [-1, 0, 4]), [0, 0, 0.25])


@pytest.mark.parametrize("name", MASKED)
def test_nan_in_what_is_not_taken_stays_out_of_second_derivatives(name):
    f, x = total(MASKED[name]), xp.asarray([-1.0, 0, 4])
    expected = np.array([0, 0, -1 / 32])
    assert_close(xp.jvp(f, (x,), (xp.ones(3),))[1], 0.25)
    assert_close(xp.hessian(f)(x), np.diag(expected))
    assert_close(xp.grad(total(xp.grad(f)))(x), expected)
    assert_close(xp.jvp(xp.grad(f), (x,), (xp.ones(3),))[1], expected)
    assert_close(xp.grad(lambda x: xp.jvp(f, (x,), (xp.ones(3),))[1])(x), expected)


def test_the_mask_protects_a_shared_parameter(gradient):
    data = xp.asarray([0.0, math.e, nan])
    assert_close(gradient(lambda w: xp.where(data > 0, w * xp.log(data), 0), 2), 1)


@pytest.mark.parametrize(
    ("f", "expected"),
    [
        (lambda x: 0 * xp.sqrt(x), nan),
        (lambda x: xp.sqrt(x) * xp.sqrt(x), nan),
        (lambda x: xp.where(x < 1, xp.sqrt(x), 0) * 0, nan),
        (lambda x: xp.where(x < 1, xp.sqrt(x), 0), inf),
        (lambda x: (lambda y: xp.where(x > 1, y, 0) + y)(xp.sqrt(x)), inf),
        (lambda x: (lambda y: y[0] + xp.where(x > 1, y, 0))(xp.sqrt(x)), inf),
        (lambda x: xp.sqrt(x) @ xp.zeros(1), nan),
        (lambda x: xp.where(x < 1, xp.sqrt(x) @ xp.zeros(1), 0), nan),
        (xp.log, inf),
        (lambda x: 1 / (1 + 1 / x), nan),
        (lambda x: 1 / (1 + xp.exp(-xp.log(x))), nan),
        (lambda x: xp.log(1 + xp.exp(x + 1000)), nan),
    ],
)
def test_a_zero_cotangent_does_not_hide_a_singularity(f, expected, gradient):
    np.testing.assert_array_equal(np.asarray(gradient(f, [0])), [expected])


def test_a_singular_element_spoils_only_its_own_entry_of_a_jacobian():
    assert xp.jacobian(xp.sqrt)(xp.asarray([0.0, 4])).tolist() == [[inf, 0], [0, 0.25]]


SINGULAR = {
    **MASKED,
    "root": xp.sqrt,
    "root of a ramp": lambda x: xp.sqrt(xp.maximum(x, 0)),
    "root of a choice": lambda x: xp.sqrt(xp.where(x > 0, x, 0)),
    "moved roots": lambda x: xp.sqrt(xp.concat([x[xp.asarray([2, 1])], xp.sort(x * x), xp.zeros(1)])),
    "roots of sums": lambda x: xp.sqrt(xp.sum(xp.stack([x, x]) ** 2, axis=0)),
    "roots in a scan": lambda x: xp.scan(lambda c, v: (xp.sqrt(c), xp.sqrt(v)), x + 1, x + 1)[0],
    "missing data": lambda x: xp.asarray([[1, nan, 2], [3, 4, 5]]) @ x,
    "singular matrices": lambda x: xp.linalg.slogdet(x[:, None, None]).logabsdet,
}


@pytest.mark.parametrize("name", SINGULAR)
@pytest.mark.parametrize("wrap", [lambda f: f, xp.compile], ids=["direct", "compiled"])
def test_a_jacobian_has_the_same_values_from_either_side(name, wrap):
    f, x = SINGULAR[name], xp.asarray([-1.0, 0, 4])
    tall = wrap(xp.jacobian(lambda x: (f(x), xp.zeros(20))))(x)[0]
    wide = wrap(xp.jacobian(lambda x, _: f(x), (0, 1)))(x, xp.zeros(20))[0]
    np.testing.assert_allclose(np.asarray(tall), np.asarray(wide), atol=1e-15)


def test_so_has_one_in_a_single_number():
    jacobian = xp.jacobian(lambda p: xp.sqrt(xp.maximum(p * xp.asarray([-1.0, 4]), 0)))(1.0)
    assert jacobian.tolist() == [0, 1]


def test_a_jacobian_goes_through_a_traced_loop():
    def grown(x):
        return xp.while_loop(lambda y: xp.sum(y) < 10, lambda y: 2 * y, x)

    assert xp.compile(xp.jacobian(grown))(xp.ones(2)).tolist() == [[8, 0], [0, 8]]


def test_a_steep_logistic_curve_has_a_finite_jacobian():
    t = np.linspace(-120, 5, 2000)
    jacobian = xp.jacobian(lambda p: p[0] / (1 + xp.exp(-p[1] * t.astype("f"))))(xp.ones(2, dtype="float32"))
    curve = 1 / (1 + np.exp(-t))
    assert_close(jacobian, np.stack([curve, t * curve * (1 - curve)], axis=1), 1e-6)


def test_missing_data_spoils_only_its_own_entry_of_a_jacobian():
    data = np.array([[1, nan], [3, 4], [5, 6]])
    for matrix in data, data.T:
        jacobian = xp.jacobian(lambda x, matrix=matrix: xp.asarray(matrix) @ x)(xp.ones(matrix.shape[1]))
        np.testing.assert_array_equal(np.asarray(jacobian), matrix)


def test_rows_of_data_that_are_left_out_may_be_nan(gradient):
    data = xp.asarray([[1.0, 2], [nan, 3], [4, 5]])
    assert_close(gradient(lambda w: xp.where(xp.isnan(data @ w), 0, data @ w), [1, 1]), [5, 7])


@pytest.mark.parametrize("missing", [0, nan])
def test_so_may_those_of_large_data(missing, gradient, rng):
    data, is_kept = rng.normal(size=(10_000, 2)), np.arange(10_000) != 7
    data[7] = missing
    assert_close(
        gradient(lambda w: xp.where(is_kept, xp.asarray(data) @ w, 0), [1, 1]), data[is_kept].sum(0), 1e-10
    )


@pytest.mark.parametrize(
    "size",
    [xp.linalg.vector_norm, xp.std, lambda x: xp.hypot(*x), lambda x: xp.linalg.vector_norm(x, ord=3)],
    ids=["norm", "std", "hypot", "3-norm"],
)
def test_the_tip_of_a_cone_has_no_second_derivative(size):
    def square(x):
        return size(x) ** 2

    assert xp.grad(square)(xp.zeros(2)).tolist() == [0, 0]
    assert xp.isnan(xp.linalg.diagonal(xp.hessian(square)(xp.zeros(2)))).all()
    assert xp.isnan(xp.jvp(xp.grad(square), (xp.zeros(2),), (xp.asarray([1.0, 0]),))[1][0])


def test_powers_have_every_higher_derivative_at_zero():
    for power in (lambda x: x**3, lambda x: x ** xp.asarray(3.0)):
        derivatives = []
        for _ in range(5):
            power = xp.grad(power)
            derivatives.append(float(power(0.0)))
        assert derivatives == [0, 0, 6, 0, 0]


def test_a_stencils_gradient_has_masks_only_where_its_grid_is_not_read():
    def total(x, read):
        grid = xp.zeros(6)
        grid[1:-1] = xp.sqrt(x)
        return read(grid).sum()

    def whole(grid):
        return grid[1:-1] + 2 * grid[:-2]

    def most(grid):
        return grid[1:-2] + 2 * grid[:-3]

    assert xp.grad(total)(np.array([1.0, 4, 16, 1]), whole).tolist() == [1.5, 0.75, 0.375, 0.5]
    assert xp.grad(total)(np.array([1.0, 4, 16, -1]), most).tolist() == [1.5, 0.75, 0.125, 0]
    assert "where" not in str(xp.trace(xp.grad(lambda x: total(x, whole)), xp.spec((4,), "float64")))
