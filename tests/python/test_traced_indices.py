"""An integer index gives a view even when it is traced, so a write through it is never lost."""

import numpy as np
import pytest

import fusible as xp
from helpers import assert_same, replayed, through_program

X = np.arange(36.0).reshape(3, 4, 3)
VALUES = np.arange(36.0).reshape(3, 4, 3) % 5

# Each writes to `y` or reads it after a write, and leaves what it read in `seen`.
CODE = [
    "y[i][0] = 7",
    "y[i][j][1:] = x[0, 0, :2]",
    "y[i][j][j] = x[1, 1, 1]",
    "y[i] += x[j]",
    "row = y[i]; row *= x[0]; seen = row",
    "y[:, i].T[j] = -1",
    "y[::-1][i, None, 1:][...] = x[0, 1:]",
    "y[i].reshape(-1)[5] = 7",
    "y[:, i].reshape(-1)[5] = 7",
    "element = y[i, j, i, ...]; element += 100",
    "element = y[i, j, i]; element += 100",
    "row = y[i]; y[...] = x * x; seen = row",
    "row = y[i][1:]; y[2, 1] = 7; seen = row",
    "first, second = y[i], y[:, j]; first[...] = x[0]; seen = second",
    "y[i][y[i] > 3] = 0",
    "y[i], y[j] = y[j], y[i]",
]


def function_of(code, start):
    scope = {"start": start}
    exec(f"def f(x, i, j): y = start(x); seen = x; {code}; return y + 0, seen + 0", scope)
    return scope["f"]


def in_a_loop(f):
    def looped(x, i, j):
        results = xp.scan(lambda carry, pair: (carry, f(x, *pair)), 0.0, (i[None], j[None]))[1]
        return [result[0] for result in results]

    return looped


def mapped(f):
    return lambda x, i, j: [y[1] for y in xp.vmap(f, (None, 0, 0))(x, xp.stack([j, i]), xp.stack([i, j]))]


@pytest.mark.parametrize("transform", [replayed, in_a_loop, mapped])
@pytest.mark.parametrize("is_traced", [True, False])
@pytest.mark.parametrize("code", CODE)
def test_view_at_a_traced_index_aliases_as_in_numpy(code, is_traced, transform):
    f = function_of(code, lambda x: x * 2 if is_traced else xp.asarray(VALUES))
    expected = function_of(code, lambda x: x * 2 if is_traced else VALUES.copy())(X, 2, -2)
    for got, want in zip(transform(f)(xp.asarray(X), xp.asarray(2)[()], xp.asarray(-2)[()]), expected, strict=True):
        assert_same(got, want)


@pytest.mark.parametrize("code", CODE)
def test_gradient_follows_a_write_at_a_traced_index(code):
    f = function_of(code, lambda x: x * x)

    def loss(x, i, j):
        return sum(result.sum() for result in f(x, i, j))

    # The loss is a polynomial of degree 3 at most, for which this difference is exact.
    def slope(step):
        near, far = (loss(X + 0.5 + k * step, 2, -2) - loss(X + 0.5 - k * step, 2, -2) for k in (1, 2))
        return 8 * (8 * near - far) / 12

    expected = np.reshape([slope(step) for step in np.eye(X.size).reshape(-1, *X.shape) / 8], X.shape)
    assert_same(replayed(xp.grad(loss))(X + 0.5, xp.asarray(2)[()], xp.asarray(-2)[()]), expected)


@pytest.mark.parametrize("transform", [through_program, in_a_loop, mapped])
def test_write_to_an_argument_at_a_traced_index_raises(transform):
    with pytest.raises(ValueError, match="cannot write to an argument"):
        transform(function_of("x[i][0] = 7", lambda x: x))(xp.asarray(X), xp.asarray(2), xp.asarray(1))


def test_body_cannot_write_to_a_captured_array_at_a_traced_index():
    def f(x, i):
        y = x * 2
        return xp.scan(lambda carry, k: (carry, y[k].fill(0)), 0.0, i)[0]

    with pytest.raises(ValueError, match="cannot write to an argument or a captured array"):
        xp.compile(f)(X, xp.arange(2))


def test_a_0d_array_selects_a_copy_as_in_numpy():
    f = function_of("y[i][0] = 7", lambda x: x * 2)
    assert_same(replayed(f)(X, np.array(2), 0)[0], f(X, np.array(2), 0)[0])


def test_a_write_at_a_traced_index_keeps_the_order_of_memory():
    f = function_of("y[:, i] = 7", lambda x: x * 2)
    program = xp.trace(lambda x, i: (y := x * 2, y.__setitem__((slice(None), i), 7))[0], X, np.int64(1))
    assert_same(program(X, 1), f(X, 1, 0)[0])
    assert program(X, 1).strides == X.strides
