"""Under a transform, an effect happens as in the plain call, or the call raises."""

import dataclasses
import random
import time
import types

import numpy as np
import pytest
import scipy.optimize
import scipy.special
import scipy.stats

import fusible as xp
import fusible.numpy as fnp
from helpers import assert_same

ONCE = {
    "vmap": lambda f, x: xp.vmap(f)(x),
    "scan": lambda f, x: xp.scan(lambda c, row: (c, f(row)), 0, x)[1],
    "cond": lambda f, x: xp.vmap(lambda a: xp.cond(a > 0, f, lambda b: b, a))(x),
    "while_loop": lambda f, x: xp.trace(lambda x: xp.while_loop(lambda a: a[0] < 0, f, x), x),
}


def seeded(m):
    m.random.seed(5)
    return lambda x: x + m.random.normal()


def drawing(generator, draw):
    return lambda x: x + draw(generator)


def from_python():
    random.seed(5)
    return lambda x: x + random.gauss(0, 1)


def from_scipy():
    np.random.seed(5)
    return lambda x: x + scipy.stats.norm.rvs()


def shuffling(m):
    rng = m.random.default_rng(5)

    def f(x):
        order = m.arange(50)
        rng.shuffle(order)
        return x + order[0]

    return f


DRAWS = {
    "numpy": lambda: seeded(np),
    "fusible.numpy": lambda: seeded(fnp),
    "imported": lambda: (np.random.seed(5), drawing(np.random.rand, lambda rand: rand()))[1],
    "ours imported": lambda: (np.random.seed(5), drawing(fnp.random.rand, lambda rand: rand()))[1],
    "Generator": lambda: drawing(np.random.default_rng(5), lambda rng: rng.normal()),
    "our Generator": lambda: drawing(fnp.random.default_rng(5), lambda rng: rng.normal()),
    "RandomState": lambda: drawing(fnp.random.RandomState(5), lambda rng: rng.normal()),
    "attribute": lambda: drawing(types.SimpleNamespace(rng=np.random.default_rng(5)), lambda s: s.rng.random()),
    "shuffle": lambda: shuffling(fnp),
    "python": from_python,
    "scipy": from_scipy,
}


@pytest.mark.parametrize("name", DRAWS)
@pytest.mark.parametrize("transform", [xp.compile, lambda f: xp.compile(xp.compile(f))])
def test_a_compiled_function_draws_the_plain_ones_numbers(name, transform):
    plain = DRAWS[name]()
    expected = [float(plain(xp.zeros(()))) for _ in range(10)]
    f = transform(DRAWS[name]())
    assert [float(f(xp.zeros(()))) for _ in range(10)] == expected


@pytest.mark.parametrize("name", DRAWS)
@pytest.mark.parametrize("transform", ONCE)
def test_a_function_that_is_called_once_for_many_may_not_draw(name, transform):
    expected = DRAWS[name]()(0.0)
    f = DRAWS[name]()
    with pytest.raises(TypeError, match="draws from a random generator"):
        ONCE[transform](f, xp.ones(3))
    assert f(0.0) == expected


def test_a_generator_that_the_function_makes_or_seeds():
    def fresh(x):
        return x + np.random.default_rng().random()

    def reseeding(x):
        np.random.seed(1)
        return x + np.random.rand()

    f, g = xp.compile(fresh), xp.compile(reseeding)
    assert len({float(f(xp.zeros(()))) for _ in range(5)}) == 5
    with pytest.raises(TypeError, match=r"default_rng\(\) would draw only once"):
        xp.vmap(fresh)(xp.zeros(2))
    after = []
    for _ in range(4):
        reseeding(0.0)
        g(xp.zeros(()))
        g(xp.zeros(()))
        after.append(np.random.rand())
    assert len(set(after)) == 1
    assert_same(
        xp.vmap(lambda x: x + np.random.default_rng(0).random())(xp.zeros(1)), np.random.default_rng(0).random(1)
    )


def test_a_draw_in_a_branch_happens_only_when_it_is_taken():
    def make():
        rng = np.random.default_rng(0)
        return lambda x: xp.cond(x > 0, lambda: x + rng.random(), lambda: x)

    plain, compiled = make(), xp.compile(make())
    for x in map(xp.asarray, (-1.0, -1.0, 1.0, -1.0, 1.0)):
        assert_same(compiled(x), plain(x))


IN_PLACE = {
    "shuffle": lambda m, y: m.random.default_rng(0).shuffle(y),
    "maximum.at": lambda m, y: m.maximum.at(y, [0, 0], [7.0, 9.0]),
    "NumPy's maximum.at": lambda m, y: np.maximum.at(y, [0, 0], [7.0, 9.0]),
    "place": lambda m, y: m.place(y, [True, False, False, False, False], [9.0]),
}


@pytest.mark.parametrize("name", IN_PLACE)
@pytest.mark.parametrize(
    "transform",
    [
        lambda f, x: [g(x) for g in [xp.compile(f)] * 3][-1],
        lambda f, x: xp.trace(f, x)(x),
        lambda f, x: xp.vmap(f)(x[None])[0],
        lambda f, x: xp.scan(lambda c, row: (c, f(row)), 0, x[None])[1][0],
        lambda f, x: xp.grad(lambda x: f(x).sum())(x),
    ],
)
def test_an_in_place_fallback_is_not_dropped(name, transform):
    change = IN_PLACE[name]

    def f(x):
        y = fnp.arange(5.0)
        change(fnp, y[:])
        return x * y

    expected = np.arange(5.0)
    change(np, expected)
    assert_same(transform(f, fnp.ones(5)), expected)


@pytest.mark.parametrize("name", IN_PLACE)
def test_an_in_place_fallback_on_an_array_from_outside(name):
    ours, theirs, change = fnp.arange(5.0), np.arange(5.0), IN_PLACE[name]
    for transform in ("vmap", "scan"):
        with pytest.raises(ValueError, match="cannot write to an argument or a captured array"):
            ONCE[transform](lambda x: (change(fnp, ours), x)[1], xp.ones(2))
    f = xp.compile(lambda y: change(fnp, y))
    for _ in range(3):
        ours[0] = theirs[0] = 0
        f(ours)
        change(np, theirs)
        assert_same(ours, theirs)


@pytest.mark.cpu
def test_a_write_through_numpys_view_of_a_traced_array_raises():
    def f(x):
        y = xp.zeros(2)
        np.asarray(y)[0] = 1
        return x + y

    with pytest.raises(ValueError, match="read-only"):
        xp.trace(f, xp.ones(2))
    assert xp.compile(f)(xp.ones(2)).tolist() == [2, 1]


@dataclasses.dataclass
class Box:
    w: object


@pytest.mark.parametrize("convert", [xp.asarray, np.array])
def test_a_store_into_an_argument_of_a_compiled_function_lands(convert):
    @xp.compile
    def step(table, box, log):
        table["inner"]["w"] = table["inner"]["w"] - 1
        box.w = box.w * 2
        log.append(table.pop("once", None))

    once, kept = convert([5.0]), convert([7.0])
    inner, box, log = {"w": convert([0.0]), "kept": kept}, Box(convert([1.0])), []
    table = {"inner": inner, "once": once}
    for _ in range(3):
        step(table, box, log)
    assert (inner["w"].tolist(), box.w.tolist(), list(table), log[1:]) == ([-3], [8], ["inner"], [None, None])
    assert table["inner"] is inner and inner["kept"] is kept and log[0] is once


def store(p):
    p["w"] = p["w"] * 2
    return p["w"].sum()


@pytest.mark.parametrize(
    "call",
    [
        xp.grad(store),
        xp.vmap(store),
        lambda p: xp.vmap(lambda x, p: x + store(p), (0, None))(xp.ones(2), p),
        lambda p: xp.jvp(store, (p,), (p,)),
        lambda p: xp.trace(store, p),
        lambda p: xp.scan(lambda c, row: (c, store(row)), 0, p),
        lambda p: xp.scan(lambda c, _: (dict(c), store(c)), p, length=2),
        lambda p: xp.cond(True, store, store, p),
        lambda p: xp.while_loop(lambda p: store(p) < 0, lambda p: p, p),
    ],
)
def test_a_store_into_an_argument_that_would_be_dropped_raises(call):
    with pytest.raises(TypeError, match="stores into a dict that is its argument"):
        call({"w": xp.ones(2)})


@pytest.mark.parametrize(
    "loop",
    [
        lambda step, p: xp.scan(lambda p, _: (step(p), None), p, length=1)[0],
        lambda step, p: xp.while_loop(lambda p: p["w"][0] < 2, step, p),
        lambda step, p: xp.cond(p["w"][0] > 0, step, lambda p: p, p),
    ],
)
def test_a_body_may_change_the_state_that_it_passes_on(loop):
    def f(w):
        state = {"w": w}
        return loop(lambda p: (store(p), p)[1], state)["w"], state["w"]

    for run in (f, xp.trace(f, xp.ones(2))):
        assert [x.tolist() for x in run(xp.ones(2))] == [[2, 2], [2, 2]]


def test_stores_outside_a_compiled_function_happen_on_every_call(capsys):
    log, state, counts, total = [], types.SimpleNamespace(mean=0.0), np.zeros(1), 0

    def count(x):
        nonlocal total
        total += 1

    def average(x):
        state.mean = state.mean / 2 + x

    functions = [
        count,
        average,
        log.append,
        lambda x: counts.__iadd__(1),
        lambda x: print(float(x)),
        lambda x: time.time_ns(),
    ]
    compiled = list(map(xp.compile, functions))
    clocks = {[f(xp.asarray(float(turn))) for f in compiled][-1] for turn in range(9)}
    assert (total, counts[0], list(map(float, log)), len(clocks)) == (9, 9, list(range(9)), 9)
    assert float(state.mean) == sum(turn / 2 ** (8 - turn) for turn in range(9))
    assert capsys.readouterr().out.split() == [f"{turn}.0" for turn in range(9)]
    reasons = ["sets 'total'", "sets 'mean'", "changes", "writes to 'counts'", "calls print", "uses 'time_ns'"]
    assert all(reason in f.compile_info().reason for reason, f in zip(reasons, compiled, strict=True))


def test_a_store_of_what_is_there_already_leaves_no_traced_array_behind():
    x = xp.ones(2)
    state = types.SimpleNamespace(last=x)

    @xp.compile
    def remember(x):
        state.last = x

    for given in (x, x, xp.zeros(2), x):
        remember(given)
        assert state.last is given


@pytest.mark.parametrize("transform", ["vmap", "scan"])
def test_a_function_that_is_called_once_for_many_may_only_fill_a_cache(transform):
    table, counts, stack, cache = {"w": 1.0}, np.zeros(1), [1.0, 2.0], {}

    def add_one(x):
        counts[0] += 1

    for change in (lambda x: table.update(w=x), lambda x: table.update(new=x), add_one, lambda x: stack.pop()):
        with pytest.raises(TypeError, match="is called only once, but it"):
            ONCE[transform](lambda x, change=change: (change(x), x)[1], xp.ones(2))
    assert ONCE[transform](lambda x: x * cache.setdefault("gain", 3.0), xp.ones(2)).tolist() == [3, 3]


@pytest.mark.parametrize("transform", [xp.compile, lambda f: xp.trace(f, xp.ones(2)), xp.vmap])
def test_the_parts_of_a_complex_array_are_views(transform):
    def f(x):
        z = x[..., None] + 0j
        real, imag = z.real, z.imag
        z += 1
        imag[...] += 3
        return real + abs(z) ** 0 * z.imag

    assert transform(f)(xp.ones(2)).tolist() == [[5], [5]]


def test_errstate_raises_in_and_around_a_compiled_function():
    def strict(x):
        with fnp.errstate(all="raise"):
            return 1 / x

    inner, outer = xp.compile(strict), xp.compile(lambda x: 1 / x)
    inner(fnp.ones(2)), outer(fnp.ones(2))
    with pytest.raises(FloatingPointError):
        inner(fnp.zeros(2))
    with pytest.raises(FloatingPointError), fnp.errstate(all="raise"):
        outer(fnp.zeros(2))


# ---- what works under every transform


@pytest.mark.parametrize("m", [xp, fnp])
def test_lists_of_traced_numbers_make_arrays(m):
    def f(s):
        return m.asarray([[s[1], -m.sin(s[0])], (1, s[0] * s[1])])

    s = np.array([0.5, 2.0])
    expected = np.array([[2, -np.sin(0.5)], [1, 1]])
    for got in (xp.trace(f, s)(s), xp.vmap(f)(s[None])[0], xp.scan(lambda c, r: (c, f(r)), 0, s[None])[1][0]):
        np.testing.assert_allclose(got, expected)
    np.testing.assert_allclose(xp.jacobian(f)(s), [[[0, 1], [-np.cos(0.5), 0]], [[0, 0], [2, 0.5]]])
    assert xp.grad(lambda s: xp.sum([s[0], 2 * s[1]]) + (s * [s[0], 0]).sum())(s).tolist() == [2, 2]
    with pytest.raises(ValueError, match="different shapes"):
        xp.grad(lambda s: xp.asarray([s, s[0]]).sum())(s)


@pytest.mark.parametrize("name", ["cbrt", "digamma", "erf", "erfc", "exp2", "expit", "expm1", "gammaln", "log1p"])
def test_scipys_special_functions_that_are_ops(name):
    f, x = getattr(scipy.special, name), np.array([0.3, 1.5, 4.0])
    edges = np.array([-np.inf, -2, -1, -0.0, 0, np.inf, np.nan])
    for values in (x, edges, x.astype("float32"), np.arange(1, 4), x.astype("float16")):
        for got in (xp.trace(f, values)(values), xp.vmap(f)(values)):
            np.testing.assert_allclose(np.asarray(got), f(values), rtol=8 * np.finfo(got.dtype).eps, strict=True)
    slopes = (f(x + 1e-6) - f(x - 1e-6)) / 2e-6
    np.testing.assert_allclose(xp.grad(lambda x: f(x).sum())(x), slopes, rtol=1e-6, atol=1e-9)
    if "D->D" in f.types:
        assert_same(f(xp.asarray(x + 1j)), f(x + 1j))


def rosenbrock(x):
    return (100 * (x[1:] - x[:-1] ** 2) ** 2 + (1 - x[:-1]) ** 2).sum()


@pytest.mark.parametrize("wrap", [lambda f: f, xp.compile])
@pytest.mark.parametrize(
    "method",
    [
        "BFGS",
        "CG",
        "L-BFGS-B",
        "TNC",
        "SLSQP",
        "Newton-CG",
        "dogleg",
        "trust-exact",
        "trust-krylov",
        "trust-constr",
    ],
)
def test_scipy_minimizes_with_our_derivatives(method, wrap):
    second = {"hess": wrap(xp.hessian(rosenbrock))} if method.startswith(("Newton", "dogleg", "trust")) else {}
    both = wrap(xp.value_and_grad(rosenbrock))
    found = scipy.optimize.minimize(both, np.array([0.8, 0.5]), jac=True, method=method, **second)
    np.testing.assert_allclose(found.x, 1, atol=5e-3)


@pytest.mark.parametrize("method", ["trf", "dogbox", "lm", "hybr", "curve_fit"])
def test_scipy_solves_with_our_jacobians(method):
    t = np.array([1.0, 2.0])
    residuals = xp.compile(lambda p: p[0] * xp.exp(-p[1] * t) - 2 * np.exp(-0.5 * t))
    jacobian, start = xp.compile(xp.jacobian(residuals)), [1.5, 0.4]
    if method == "curve_fit":
        model, slopes = (lambda _, *p, f=f: f(np.array(p)) for f in (residuals, jacobian))
        found = scipy.optimize.curve_fit(model, t, np.zeros(2), start, jac=slopes, absolute_sigma=True)[0]
    else:
        solve = scipy.optimize.root if method == "hybr" else scipy.optimize.least_squares
        found = solve(residuals, start, jac=jacobian, method=method).x
    np.testing.assert_allclose(found, [2, 0.5], atol=1e-6)
