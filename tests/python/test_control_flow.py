"""cond, while_loop and scan, against Python's own control flow."""

import itertools
from types import SimpleNamespace

import numpy as np
import pytest

import fusible as xp
from derivatives import assert_close, check_first_order, check_second_order
from helpers import assert_same, replayed, through_program


def python_while(condition, body, state):
    while condition(state):
        state = body(state)
    return state


def python_scan(f, carry, xs=None, length=None, reverse=False):
    lengths = []
    xp.tree_map(lambda x: lengths.append(len(x)), xs)
    rows = [None] * (lengths[0] if lengths else length)
    for i in sorted(range(len(rows)), reverse=reverse):
        carry, rows[i] = f(carry, xp.tree_map(lambda x, i=i: x[i], xs))
    return carry, xp.tree_map(lambda *items: xp.asarray(np.stack([np.asarray(item) for item in items])), *rows)


PYTHON = SimpleNamespace(
    cond=lambda p, yes, no, *x: (yes if p else no)(*x), while_loop=python_while, scan=python_scan
)


# Each takes the control flow to use, a matrix of 3 columns and a vector of 3, and gives one array.
def branch(flow, x, w):
    return flow.cond(w[0] > 0, lambda a: xp.sin(a) * w, lambda a: a * a, x)


def branch_on_captured_trees(flow, x, w):
    result = flow.cond(x[0, 0] > 0, lambda: {"a": x[0] * w, "k": 2}, lambda: {"a": xp.ones(3), "k": w[1]})
    return result["a"] * result["k"]


def nested_branches(flow, x, w):
    def inner(a, k):
        return flow.cond(a[0, 0] > 0, lambda: a @ w * k, lambda: xp.sum(a, axis=1))

    return flow.cond(w[0] > 0, inner, lambda a, k: a[:, 0] ** k, x, 2)


def branch_that_writes(flow, x, w):
    def write(a):
        b = xp.zeros_like(a)
        b[0] = a[-1] * w
        b.T[1] += w[2]
        return b

    result = flow.cond(w[0] > 0, write, lambda a: a.copy(), x)
    result[0] *= 2
    return result + x


def recurrence(flow, x, w):
    carry, rows = flow.scan(lambda c, row: (xp.tanh(c * w + row), c * row), w, x)
    return rows + carry


def reversed_recurrence(flow, x, w):
    return flow.scan(lambda c, row: (xp.sin(c) + row @ w, c * row), 0.0, x, reverse=True)[1]


def scan_of_trees(flow, x, w):
    def step(carry, row):
        (count, total), last = carry["state"], carry["last"]
        total = total + count * row["a"] * last
        return {"state": (count + 1, total), "last": row["b"][0]}, [total, None, count, row["b"][1]]

    carry, rows = flow.scan(step, {"state": (1, w), "last": 0.5}, {"a": x, "b": (x[:, 0], x[:, 1] > 0)})
    return rows[0] * (rows[2] + rows[3])[:, None] + carry["last"] * carry["state"][0]


def scan_without_rows(flow, x, w):
    return flow.scan(lambda c, _: ((c[1], xp.sin(c[0] * c[1])), None), (x, x * w), length=3)[0][1]


def scan_without_a_carry(flow, x, w):
    return flow.scan(lambda _, row: (None, (row * w, w)), None, x)[1][0]


def nested_scans(flow, x, w):
    def outer(c, row):
        return flow.scan(lambda d, pair: (xp.cos(d * pair[0] + pair[1] * c), d), c, (row, w), reverse=True)

    return flow.scan(outer, x[0, 0], x)[1]


def branch_in_a_scan(flow, x, w):
    return flow.scan(lambda c, row: (flow.cond(row[0] > 0, lambda: c * row, lambda: c + w), c), w, x)[1]


def scan_in_a_branch(flow, x, w):
    return flow.cond(w[0] > 0, lambda: recurrence(flow, x, w), lambda: x)


def scan_that_writes(flow, x, w):
    def step(c, row):
        d = c.copy()
        d[1:] = d[:-1] * row[0]
        return d + row, d

    return flow.scan(step, w, x)[1]


def gradient_in_a_scan(flow, x, w):
    return flow.scan(lambda c, row: (c - xp.grad(lambda v: xp.sin(v @ row))(c), None), w, x)[0]


def map_in_a_scan(flow, x, w):
    return flow.scan(lambda c, row: (xp.vmap(lambda a, b: xp.sin(a * b) + c[0])(c, row), None), w, x)[0]


def growth(flow, x, w):
    count, y = flow.while_loop(lambda s: xp.sum(s[1]) < 40, lambda s: (s[0] + 1, s[1] * (1.5 + w * w)), (0, x * x))
    return y / count


def loop_of_python_numbers(flow, x, w):
    return (
        x
        * flow.while_loop(lambda s: s["i"] < 3, lambda s: {"i": s["i"] + 1, "p": s["p"] * w[0]}, {"i": 0, "p": 1})[
            "p"
        ]
    )


def loop_that_may_not_turn(flow, x, w):
    return flow.while_loop(lambda v: v[0] < x[0, 0], lambda v: v + 0.3 + x[1] ** 2, w)


def nested_loops(flow, x, w):
    def turn(state):
        inner = flow.while_loop(lambda v: v < state[0], lambda v: v + 0.4 + w[1] ** 2, w[0])
        return state[0] + 1, recurrence(flow, state[1], w * inner)

    return flow.while_loop(lambda state: state[0] < 2, turn, (0, x))[1]


REVERSIBLE = [branch, branch_on_captured_trees, nested_branches, branch_that_writes, recurrence]
REVERSIBLE += [reversed_recurrence, scan_of_trees, scan_without_rows, scan_without_a_carry, nested_scans]
REVERSIBLE += [branch_in_a_scan, scan_in_a_branch, scan_that_writes, gradient_in_a_scan, map_in_a_scan]
LOOPS = [growth, loop_of_python_numbers, loop_that_may_not_turn, nested_loops]
SPECS = xp.spec(("n", 3), xp.float64), xp.spec((3,), xp.float64)


def batches(rng, rows=4):
    """Four pairs of arguments, with each combination of signs in their first elements."""
    x, w = rng.uniform(-1, 1, (4, rows, 3)), rng.uniform(-1, 1, (4, 3))
    x[:, 0, 0], w[:, 0] = [0.6, -0.6, 0.7, -0.2], [0.5, 0.4, -0.5, -0.8]
    return xp.asarray(x), xp.asarray(w)


def using(flow, function):
    return lambda x, w: function(flow, x, w)


@pytest.mark.parametrize("function", REVERSIBLE + LOOPS)
def test_direct_compiled_and_traced_code_agree_with_python(function, rng):
    f = using(xp, function)
    program = xp.trace(f, *SPECS)
    for rows, run in itertools.product((2, 4), (f, replayed(f), program, xp.Program.parse(str(program)))):
        for x, w in zip(*batches(rng, rows), strict=True):
            assert_close(run(x, w), function(PYTHON, x, w))


@pytest.mark.parametrize("axes", [(0, 0), (0, None), (None, 0)])
@pytest.mark.parametrize("function", REVERSIBLE + LOOPS)
def test_a_map_agrees_with_python(function, axes, rng):
    arguments = [x if axis == 0 else x[0] for x, axis in zip(batches(rng), axes, strict=True)]
    items = [[x[i] if axis == 0 else x for x, axis in zip(arguments, axes, strict=True)] for i in range(4)]
    expected = np.stack([np.asarray(function(PYTHON, *item)) for item in items])
    mapped = xp.vmap(using(xp, function), axes)
    assert_close(mapped(*arguments), expected)
    assert_close(replayed(mapped)(*arguments), expected)
    assert_close(xp.vmap(replayed(using(xp, function)), axes)(*arguments), expected)
    assert mapped(*(x[:0] if axis == 0 else x for x, axis in zip(arguments, axes, strict=True))).shape[0] == 0


@pytest.mark.parametrize("function", REVERSIBLE + LOOPS)
def test_derivatives_match_finite_differences(function, rng):
    f = using(xp, function)
    for arguments in zip(*batches(rng), strict=True):
        check_first_order(f, arguments, rng)
        expected = xp.jvp(f, arguments, arguments)
        assert_close(xp.jvp(replayed(f), arguments, arguments), expected)
        assert_close(xp.trace(lambda *x: xp.jvp(f, x, x), *SPECS)(*arguments), expected)


@pytest.mark.parametrize("function", REVERSIBLE)
def test_reverse_mode_goes_through_traced_and_mapped_control_flow(function, rng):
    f, (xs, ws) = using(xp, function), batches(rng, 2)
    check_second_order(replayed(f), [xs[0], ws[0]], rng)
    check_first_order(xp.vmap(f), [xs, ws], rng)
    gradient = xp.grad(lambda x, w: xp.sum(xp.sin(f(x, w))), (0, 1))
    traced, mapped = xp.trace(gradient, *SPECS), xp.vmap(gradient)(xs, ws)
    for i in range(4):
        expected = gradient(xs[i], ws[i])
        assert_close(traced(xs[i], ws[i]), expected)
        assert_close((mapped[0][i], mapped[1][i]), expected)


@pytest.mark.parametrize("function", LOOPS)
def test_forward_mode_goes_through_a_mapped_while_loop(function, rng):
    f, arguments = using(xp, function), batches(rng)
    expected = np.stack([np.asarray(xp.jvp(f, item, item)[1]) for item in zip(*arguments, strict=True)])
    assert_close(xp.jvp(xp.vmap(f), arguments, arguments)[1], expected)
    assert_close(xp.vmap(lambda *x: xp.jvp(f, x, x)[1])(*arguments), expected)


def test_reverse_mode_through_a_traced_while_loop_raises():
    def f(x):
        return xp.while_loop(lambda v: v < 10, lambda v: v * x, x)

    assert_close(xp.grad(f)(2.0), 32)
    for call in (through_program(xp.grad(f)), xp.grad(xp.compile(f)), lambda x: xp.vmap(xp.grad(f))(x[None])):
        with pytest.raises(TypeError, match="while_loop"):
            call(xp.asarray(2.0))
    assert_close(replayed(xp.grad(lambda x: x * xp.stop_gradient(f(x))))(xp.asarray(2.0)), 16)


def test_a_scan_of_no_rows_gives_its_carry():
    def f(c, x):
        return xp.scan(lambda c, row: (c * row, c[:2] > 0), c, x)

    arguments = xp.arange(3.0), xp.ones((0, 3))
    for run in (f, replayed(f), xp.trace(f, *SPECS[::-1])):
        carry, rows = run(*arguments)
        assert_same(carry, np.arange(3.0))
        assert_same(rows, np.zeros((0, 2), bool))
    assert_close(xp.grad(lambda *x: xp.sum(f(*x)[0]), (0, 1))(*arguments), (np.ones(3), np.zeros((0, 3))))


@pytest.mark.parametrize("wrap", [lambda f: f, xp.compile])
def test_a_python_number_takes_the_dtype_of_its_counterpart(wrap):
    x, five = xp.asarray([2, 3], dtype=xp.float32), np.float32(5)
    assert_same(wrap(lambda x: xp.scan(lambda c, v: (c + v, None), 0, x)[0])(x), five)
    assert_same(wrap(lambda x: xp.while_loop(lambda c: c < 5, lambda c: c + x[0], 1.0))(x), five)
    assert_same(wrap(lambda x: xp.while_loop(lambda c: c < 5, lambda c: 5.0, x[0]))(x), five)
    assert_same(wrap(lambda x: xp.while_loop(lambda c: c < x[0], lambda c: c + 0.75, 0))(x), np.float64(2.25))


@pytest.mark.parametrize("wrap", [lambda f: f, xp.compile])
def test_python_numbers_that_feed_each_other_settle_together(wrap):
    def step(carry, v):
        return (carry[1], carry[0] + v), None

    x = xp.asarray([0.5, 1.5, 2], dtype=xp.float32)
    first, second = wrap(lambda x: xp.scan(step, (0.0, 0.0), x)[0])(x)
    assert_same(first, np.float32(1.5))
    assert_same(second, np.float32(2.5))
    loop = wrap(lambda x: xp.while_loop(lambda c: c[0] < 1, lambda c: step(c, x[0])[0], (0, 0)))
    assert_same(loop(x)[0], np.float32(1))


@pytest.mark.parametrize("wrap", [lambda f: f, xp.compile])
def test_a_singularity_in_an_unused_or_constant_carry_stays_out_of_derivatives(wrap):
    def with_a_norm(x):
        return xp.scan(lambda c, v: ((c[0] + v, xp.sqrt(c[0] * c[0])), None), (0.0, 0.0), x - 1)[0][0]

    def with_a_clock(x):
        return xp.scan(lambda c, v: ((c[0] + v * xp.sqrt(c[1]), c[1] + 1), None), (0.0, 0.0), x)[0][0]

    def with_a_clock_in_a_loop(x):
        return xp.while_loop(lambda c: c[1] < 2, lambda c: (c[0] + x[1] * xp.sqrt(c[1]), c[1] + 1), (0.0, 0.0))[0]

    x = xp.ones(2)
    assert_close(xp.grad(wrap(with_a_norm))(x), [1, 1])
    assert_close(xp.grad(wrap(with_a_clock))(x), [0, 1])
    assert_close(xp.jvp(wrap(with_a_clock), (x,), (x,))[1], 1)
    assert_close(xp.jvp(wrap(with_a_clock_in_a_loop), (x,), (x,))[1], 1)


def test_only_the_branch_taken_matters_to_a_traced_cond():
    f = replayed(lambda x: xp.cond(x > 0, xp.sqrt, xp.negative, x))
    assert_close(xp.value_and_grad(f)(xp.asarray(-4.0)), (4, -1))
    assert_close(xp.jvp(f, (xp.asarray(-4.0),), (1.0,)), (4, -1))


def test_results_share_nothing_with_operands():
    x = xp.zeros(2)
    for result in (
        xp.cond(True, lambda v: v, xp.sin, x),
        xp.while_loop(lambda v: False, xp.sin, x),
        xp.scan(lambda c, _: (c, None), x, length=2)[0],
    ):
        result[0] = 1
    assert x.tolist() == [0, 0]


@pytest.mark.parametrize("use", [lambda v: v if v > 0 else -v, float, int, np.asarray, lambda v: max(v, 0)])
def test_branching_on_a_traced_value_names_the_alternatives(use):
    x = xp.ones(2)
    for call in (
        lambda: through_program(use)(x[0]),
        lambda: xp.trace(use, x[0]),
        lambda: xp.vmap(use)(x),
        lambda: xp.vmap(xp.grad(use))(x),
        lambda: xp.scan(lambda c, v: (c, use(v)), None, x),
    ):
        with pytest.raises(TypeError, match="where, cond or while_loop"):
            call()


@pytest.mark.parametrize(
    ("f", "error", "message"),
    [
        (lambda x: xp.cond(x > 0, xp.sin, xp.cos, x), TypeError, "cond: the predicate"),
        (lambda x: xp.cond(x[0] > 0, xp.sin, xp.sum, x), TypeError, "cond: the results"),
        (lambda x: xp.cond(x[0] > 0, xp.sin, xp.isnan, x), TypeError, "cond: the results"),
        (lambda x: xp.cond(x[0] > 0, xp.sin, lambda v: (v,), x), TypeError, "cond.*structure"),
        (lambda x: xp.while_loop(lambda v: v < 2, xp.exp, x), TypeError, "while_loop: the predicate"),
        (lambda x: xp.while_loop(lambda v: v[0] < 2, lambda v: v[:1] + 1, x), TypeError, "while_loop: the state"),
        (lambda x: xp.scan(lambda c, v: (c + x, None), 0.0, x), TypeError, "scan: the carry"),
        (lambda x: xp.scan(lambda c, v: c, 0.0, x), TypeError, "scan.*pair"),
        (lambda x: xp.scan(lambda c, v: (c, v), 0.0, (x, x[1:])), ValueError, "one length"),
        (lambda x: xp.scan(lambda c, v: (c, v), 0.0, x, length=3), ValueError, "one length"),
        (lambda x: xp.scan(lambda c, v: (c, v), 0.0, x[0]), ValueError, "one length"),
        (lambda x: xp.scan(lambda c, v: (c, v), x), ValueError, "needs a length"),
        (lambda x: xp.scan(lambda c, v: (c, v), x, length=-1), ValueError, "negative"),
    ],
)
def test_mistakes_are_named(f, error, message):
    with pytest.raises(error, match=message):
        through_program(f)(xp.ones(2))
