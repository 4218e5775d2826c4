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
    ],
)
def test_a_zero_cotangent_does_not_hide_a_singularity(f, expected, gradient):
    np.testing.assert_array_equal(np.asarray(gradient(f, [0])), [expected])


def test_a_singular_element_spoils_only_its_own_entry_of_a_jacobian():
    assert xp.jacobian(xp.sqrt)(xp.asarray([0.0, 4])).tolist() == [[inf, 0], [0, 0.25]]


def test_powers_have_every_higher_derivative_at_zero():
    for power in (lambda x: x**3, lambda x: x ** xp.asarray(3.0)):
        derivatives = []
        for _ in range(5):
            power = xp.grad(power)
            derivatives.append(float(power(0.0)))
        assert derivatives == [0, 0, 6, 0, 0]
