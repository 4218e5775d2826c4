"""Under vmap, an item that has finished or took the other branch can neither raise nor loop."""

import numpy as np
import pytest

import fusible as xp
from derivatives import assert_close

TABLE = np.array([3.0, 1.0, 4.0])


def looked_up(i):
    return xp.cond(i < 3, lambda i: xp.asarray(TABLE)[i], lambda i: -1.0, i)


def written(i):
    def write(i):
        z = xp.zeros(3)
        z[i] = 2
        return z

    return xp.cond(i < 3, write, lambda i: xp.ones(3), i)


def rest_of_table(i):
    def add(state):
        return state[0] + 1, state[1] + xp.asarray(TABLE)[state[0]]

    return xp.while_loop(lambda state: state[0] < 3, add, (i, 0.0))[1]


def counted_up(i):
    """The loop would overflow long after any test has ended, if it began above 3."""
    return xp.cond(i <= 3, lambda i: xp.while_loop(lambda n: n != 3, lambda n: n + 1, i) - i, lambda i: i, i)


def inverted(i):
    matrix = xp.eye(2) * xp.where(i < 3, i + 1.0, 0.0)
    return xp.cond(i < 3, lambda: xp.linalg.inv(matrix) + xp.linalg.cholesky(matrix), lambda: matrix)


def deep_inside(i):
    def steps(i):
        return xp.scan(
            lambda s, _: (s + xp.cond(i != 1, lambda: xp.asarray(TABLE)[i], lambda: 0.0), None), 0.0, length=2
        )[0]

    return xp.cond(i < 3, steps, lambda i: -1.0, i)


MAPS = {
    "vmap": lambda f, x: xp.vmap(f)(x),
    "compiled": lambda f, x: xp.compile(xp.vmap(f))(x),
    "nested": lambda f, x: xp.vmap(xp.vmap(f))(x.reshape(2, 2)).reshape(4, *f(x[0]).shape),
    "symbolic": lambda f, x: xp.trace(xp.vmap(f), xp.spec(("n",), x.dtype))(x),
}


@pytest.mark.parametrize("how", MAPS)
@pytest.mark.parametrize("f", [looked_up, written, rest_of_table, counted_up, inverted, deep_inside])
def test_each_item_gives_what_it_would_alone(f, how):
    for items in [7, 9, 0, 2], [5, 6, 7, 8], [0, 1, 2, 1]:
        x = xp.asarray(items)
        assert_close(MAPS[how](f, x), np.stack([f(item) for item in x]))


@pytest.mark.parametrize("how", MAPS)
def test_an_item_that_is_in_the_branch_still_raises(how):
    with pytest.raises(IndexError):
        MAPS[how](looked_up, xp.asarray([0, 7, -9, 1]))


def test_a_branch_that_no_item_takes_does_not_run():
    def f(x, matrix):
        return xp.cond(x > 0, lambda m: xp.linalg.inv(m) * x, lambda m: m, matrix)

    def slope(x, matrix):
        return xp.grad(lambda x: xp.sum(f(x, matrix)))(x) + xp.jvp(lambda x: f(x, matrix), (x,), (x,))[1]

    for g in f, slope, xp.vmap(f, in_axes=(0, None)):
        assert not xp.any(
            xp.vmap(g, in_axes=(0, None))(-xp.ones((2,) if g in (f, slope) else (2, 3)), xp.zeros((1, 1)))
        )


BRANCHES = {
    "product": lambda x, w: xp.sum(xp.sqrt(x * xp.ones(2)) @ w),
    "solve": lambda x, w: xp.sum(xp.linalg.solve(w * xp.sqrt(x), xp.ones(2))),
    "shared solve": lambda x, w: xp.sum(xp.linalg.solve(w, xp.log(x) * xp.ones(2))),
    "scan": lambda x, w: xp.sum(xp.scan(lambda h, _: (xp.sqrt(h * x) @ w, None), xp.ones(2), length=2)[0]),
    "running product": lambda x, w: xp.sum(xp.cumulative_prod(xp.sqrt(x) * w[0])),
}


@pytest.mark.parametrize("wrap", [lambda f: f, xp.compile], ids=["direct", "compiled"])
@pytest.mark.parametrize("name", BRANCHES)
def test_an_absent_item_puts_no_nan_in_a_gradient(name, wrap):
    def f(x, w):
        return xp.cond(x > 0, BRANCHES[name], lambda x, w: x * w[0, 0], x, w)

    x, w = xp.asarray([-1.0, 2.0, 0.0]), xp.asarray([[2.0, 1.0], [0.5, 3.0]])
    in_x, in_w = (np.stack(each) for each in zip(*(xp.grad(f, (0, 1))(item, w) for item in x), strict=True))
    assert_close(wrap(xp.vmap(xp.grad(f, (0, 1)), in_axes=(0, None)))(x, w), (in_x, in_w))
    total = xp.grad(lambda x, w: xp.sum(xp.vmap(f, in_axes=(0, None))(x, w)), (0, 1))
    assert_close(wrap(total)(x, w), (in_x, in_w.sum(axis=0)))


@pytest.mark.parametrize("wrap", [lambda f: f, lambda f: xp.trace(f, xp.ones(2))])
@pytest.mark.parametrize(
    ("fails", "error"),
    [
        (lambda table, i: table[i].sum(), IndexError),
        (lambda table, i: table[xp.arange(2) + 7].sum(), IndexError),
        (lambda table, i: xp.linalg.inv(table)[0, 0], ValueError),
    ],
)
def test_an_op_on_captured_arrays_alone_raises_only_if_an_item_reaches_it(fails, error, wrap):
    table, i = xp.zeros((2, 2)), xp.asarray([7])
    branch = wrap(xp.vmap(lambda x: xp.cond(x > 0, lambda: fails(table, i), lambda: x)))
    loop = wrap(xp.vmap(lambda x: xp.while_loop(lambda y: y > 0, lambda y: fails(table, i), x)))
    for f in (branch, loop):
        assert f(xp.asarray([-1.0, -2.0])).tolist() == [-1, -2]
        with pytest.raises(error):
            f(xp.asarray([-1.0, 2.0]))
