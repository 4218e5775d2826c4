"""A derivative takes memory in proportion to the function's. Expected values come from NumPy."""

import numpy as np
import pytest

import fusible as xp
from derivatives import assert_close, check_first_order, check_second_order


def allocated_by(f):
    """What `f()` gives, and the bytes that were allocated on the way to it."""
    before = xp.stats()["bytes_allocated"]
    result = f()
    xp.eval(result)
    return result, xp.stats()["bytes_allocated"] - before


@pytest.fixture(params=[lambda f: f, xp.compile], ids=["direct", "compiled"])
def wrap(request):
    return request.param


# For each: a function that is linear in w, the shapes of x and w, and the gradient of its dot product with g.
SHARED = {
    "right": (lambda x, w: x @ w, (64, 2, 64), (64, 64), "btd,bte->de"),
    "left": (lambda x, w: w @ x, (64, 64, 2), (64, 64), "bet,bdt->de"),
    "extent 1": (lambda x, w: x @ w[None], (64, 2, 64), (64, 64), "btd,bte->de"),
    "for each head": (lambda x, w: x @ w, (64, 2, 1, 64), (2, 64, 64), "bhtd,bhte->hde"),
    "for each item": (lambda x, w: x @ w[:, None], (2, 64, 1, 64), (2, 64, 64), "bhtd,bhte->bde"),
    "einsum": (lambda x, w: xp.einsum("...td,...de->...te", x, w[None]), (64, 2, 64), (64, 64), "btd,bte->de"),
    "tensordot": (lambda x, w: xp.tensordot(x, w, axes=1), (64, 2, 64), (64, 64), "btd,bte->de"),
    "vmap": (lambda x, w: xp.vmap(lambda item: item @ w)(x), (64, 2, 64), (64, 64), "btd,bte->de"),
    "vmap twice": (lambda x, w: xp.vmap(xp.vmap(lambda v: w @ v))(x), (64, 2, 64), (64, 64), "bte,btd->de"),
}


@pytest.mark.parametrize("name", SHARED)
def test_a_shared_factor_has_no_gradient_for_each_item(name, wrap, rng):
    f, x_shape, w_shape, subscripts = SHARED[name]
    x, w = xp.asarray(rng.normal(size=x_shape)), xp.asarray(rng.normal(size=w_shape))
    g = xp.asarray(rng.normal(size=f(x, w).shape))
    gradient, allocated = allocated_by(lambda: wrap(xp.grad(lambda w, x, g: xp.sum(f(x, w) * g)))(w, x, g))
    assert_close(gradient, np.einsum(subscripts, np.asarray(x), np.asarray(g)), 1e-11)
    assert allocated <= 4 * (x.nbytes + w.nbytes)


def test_a_batch_of_symbolic_size_shares_its_factor_too(rng):
    specs = xp.spec((64, 64), "float64"), xp.spec(("n", 2, 64), "float64")
    program = xp.trace(xp.grad(lambda w, x: xp.sum(xp.sin(x @ w))), *specs)
    w, x = rng.normal(size=(64, 64)), rng.normal(size=(64, 2, 64))
    gradient, allocated = allocated_by(lambda: program(w, x))
    assert_close(gradient, np.einsum("btd,bte->de", x, np.cos(x @ w)), 1e-10)
    assert allocated <= 4 * (x.nbytes + w.nbytes)
    assert_close(program(w, x[:0]), np.zeros((64, 64)))


@pytest.mark.parametrize("stack", [(), (1, 1), (2,), (1, 2)])
def test_a_shared_matrix_of_solve_has_no_gradient_for_each_item(stack, wrap, rng):
    a, b = rng.normal(size=(*stack, 48, 48)) + 20 * np.eye(48), rng.normal(size=(64, 2, 48, 1))
    gradient, allocated = allocated_by(lambda: wrap(xp.grad(lambda a, b: xp.sum(xp.linalg.solve(a, b))))(a, b))
    each = -np.linalg.solve(a.mT, np.ones_like(b)) @ np.linalg.solve(a, b).mT
    assert_close(gradient, each.sum(axis=0 if 2 in stack else (0, 1)).reshape(a.shape), 1e-10)
    assert allocated <= 12 * (a.nbytes + b.nbytes)


LOOKUPS = {
    "rows": lambda m, t, i: t[i],
    "one row": lambda m, t, i: t[i[0]],
    "a fixed row": lambda m, t, i: t[7] * i[0],
    "take": lambda m, t, i: m.take(t, i, axis=0),
    "flat": lambda m, t, i: m.take(t, i),
    "columns": lambda m, t, i: m.take(t.T, i, axis=1),
    "part of each row": lambda m, t, i: t[i, 2:5],
    "take_along_axis": lambda m, t, i: m.take_along_axis(t, i[:, None], axis=0),
}
LOOPS = {
    "for": lambda f, rows: sum(f(row) for row in rows),
    "scan": lambda f, rows: xp.scan(lambda total, row: (total + f(row), None), 0.0, rows)[0],
    "scans": lambda f, rows: LOOPS["scan"](lambda some: LOOPS["scan"](f, some), rows.reshape(10, -1, 3)),
    "cond": lambda f, rows: LOOPS["scan"](lambda row: xp.cond(row[0] >= 0, f, lambda _: 0.0, row), rows),
    "checkpoints": lambda f, rows: sum(xp.checkpoint(f)(row) for row in rows),
}


@pytest.mark.parametrize(
    ("lookup", "loop"), [*((name, "scan") for name in LOOKUPS), *(("columns", name) for name in LOOPS)]
)
def test_lookups_in_a_loop_make_no_table_for_each_step(lookup, loop, wrap, rng):
    table, rows = rng.normal(size=(4000, 8)), rng.integers(-40, 40, size=(40, 3)) % 4000

    def loss(t, rows):
        return LOOPS[loop](lambda row: xp.sum(LOOKUPS[lookup](xp, t, row) ** 2), rows)

    arguments = xp.asarray(table), xp.asarray(rows)
    gradient, allocated = allocated_by(lambda: wrap(xp.grad(loss))(*arguments))
    assert allocated <= 6 * table.nbytes
    direction = rng.normal(size=table.shape)
    slope = sum(2 * np.sum(LOOKUPS[lookup](np, table, row) * LOOKUPS[lookup](np, direction, row)) for row in rows)
    assert_close(xp.sum(gradient * direction), slope, 1e-10)


def test_a_table_that_a_scan_only_hands_on_is_not_kept_for_each_step(wrap, rng):
    def loss(table, rows):
        def step(carry, row):
            return (carry[0], carry[1] + xp.sum(carry[2][row]) * carry[0], carry[2]), None

        gain, total, same = xp.scan(step, (2.0, 0.0, table), rows)[0]
        return total + gain * xp.sum(same)

    table, rows = xp.zeros((4000, 8)), rng.integers(4000, size=40)
    gradient, allocated = allocated_by(lambda: wrap(xp.grad(loss))(table, rows))
    assert_close(gradient[:, 0], 2 * np.bincount(rows, minlength=4000) + 2)
    assert allocated <= 6 * table.nbytes


def test_what_is_the_same_in_every_turn_of_a_scan_is_computed_once(rng):
    matrix, rows = rng.normal(size=(64, 64)), rng.normal(size=(32, 64))
    f = xp.compile(lambda m, rows: xp.scan(lambda c, row: (c, xp.exp(m) @ row), 0.0, rows)[1])
    result, allocated = allocated_by(lambda: f(matrix, rows))
    assert_close(result, rows @ np.exp(matrix).T)
    assert allocated <= 8 * matrix.nbytes


def test_reads_of_every_kind_from_one_array_add_up(rng):
    i = xp.asarray([[0, -1], [3, 3]])

    def reads(x):
        y = xp.sin(x)
        parts = (
            y[i],
            y[i[0]],
            y[i[1], 1],
            y.T[1][i],
            y[2, 1],
            y[:2],
            y[2:],
            y[None],
            xp.take(y, i + 99, mode="clip"),
        )
        return xp.stack([xp.sum(part**2) for part in parts])

    arguments = [xp.asarray(rng.normal(size=(40, 2)))]
    check_first_order(reads, arguments, rng)
    check_second_order(reads, arguments, rng)


@pytest.mark.parametrize("few", ["arguments", "results"])
def test_a_jacobian_follows_its_smaller_side(few, wrap, rng):
    matrix = rng.normal(size=(3000, 3) if few == "arguments" else (3, 3000)) / 50
    x, calls = rng.normal(size=matrix.shape[1]), []

    def f(x, matrix):
        calls.append(None)
        return xp.sin(matrix @ x)

    jacobian, allocated = allocated_by(lambda: wrap(xp.jacobian(f))(x, matrix))
    assert_close(jacobian, np.cos(matrix @ x)[:, None] * matrix)
    assert allocated <= 10 * matrix.nbytes
    assert len(calls) == 1 or wrap is xp.compile


def test_a_hessian_in_few_arguments_follows_them(rng):
    t, p = rng.normal(size=(2000, 2)), rng.normal(size=2)
    hessian, allocated = allocated_by(lambda: xp.hessian(lambda p: xp.sin(xp.asarray(t) @ p))(p))
    assert_close(hessian, np.einsum("n,ni,nj->nij", -np.sin(t @ p), t, t))
    assert allocated <= 20 * hessian.nbytes
