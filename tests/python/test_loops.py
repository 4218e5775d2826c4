"""A compiled loop does what plain Python does. Each test runs both in this process."""

import collections
import gc
import math
import signal
import sys
import textwrap
import threading
import types
import warnings
import weakref

import numpy as np
import pytest

import random_loops
from fusible._runner import engine, gates
from helpers import BACKENDS
from random_loops.comparing import differences, eager_loops

pytestmark = pytest.mark.cpu


def names():
    rng = np.random.default_rng(3)
    arrays = {"a": rng.normal(size=50), "m": rng.normal(size=(50, 50)), "k": rng.integers(0, 50, 50)}
    return arrays | {"np": np, "math": math, "types": types, "collections": collections}


def compiled_turns(source, backend=BACKENDS[-1]):
    found, turns, _ = differences(textwrap.dedent(source), names, backend)
    assert not found
    return turns


def run(source, **given):
    """With the rules for hotness that users get. Gives the names, the compilations and the compiled turns."""
    before, scope = engine.runner.loop_counts(), names() | given
    exec(gates.compiled(textwrap.dedent(source), "<loop>"), scope)
    return scope, *(now - then for now, then in zip(engine.runner.loop_counts(), before, strict=True))


WHOLLY_COMPILED = {
    "elements": "for i in range(50):\n    m[i, -1 - i] += a[k[i]] * m[i - 1, i] // 0.3",
    "a type that changes": "s = 0\nfor i in range(50):\n    s = s + (1 if i < 20 else np.float32(a[i]) / 3)",
    "many types at once": """
        for i in range(50):
            p, q, r, s = max(0, a[i]), min(1, a[i - 1]), max(k[i], 9), min(0.5, a[i - 2])
            a[i] = p + q + r + s""",
    "a variable with no value yet": "for i in range(50):\n    if i:\n        a[i] += before\n    before = a[i]",
    "a zip and an enumerate": "for i, (x, row) in enumerate(zip(a, m, strict=True), 5):\n    row[:i] *= x",
    "reversed": "for i in reversed(range(50)):\n    for x in reversed(a[:i]):\n        a[i] = a[i] / 2 + x",
    "inner loops": """
        for i in range(50):
            j = 0
            while j < i:
                j += 1
                if a[j] > 1:
                    break
                if a[j] < 0:
                    continue
                m[i, j] = j
            else:
                a[i] = 0""",
    "products": """
        for i in range(50):
            m[i, i] -= m[i, :i] @ m[:i, i] + np.dot(np.flip(a[:i]), a[:i]) + (m[:3, :3] @ a[:3])[1]""",
    "reductions": "for i in range(50):\n    a[i] = m[i:, :9].sum(axis=0).max() + m[i].std() + np.argmin(m[:, i])",
    "selections": "for i in range(50):\n    a[i] = a[k[:i]].sum() + m[:9][m[:9] > a[i]].sum()\n    a[a < -i] = 0",
    "an overlap": """
        for i in range(50):
            a[1:] += a[:-1] / 9
            m[:] = np.minimum(m, np.add.outer(m[:, i], m[i]) + 9)""",
    "long strided rows": """
        b = np.ones((3000, 3))
        for i in range(50):
            b[:, i % 3] = b[::-1, 0] * 0.5 + b[:, 1]""",
    "arrays that are swapped": "b = a * 2\nfor i in range(50):\n    a, b = b, a + b[::-1] / 9\n    c = b[1:]",
    "calls": """
        def flow(x, rate=0.5, *, floor=0):
            return max(x * rate, floor), math.hypot(x, scale)
        def step(row, at):
            for j in range(at):
                row[j] += flow(row[j + 1], floor=-1)[0]
        scale = 2
        for i in range(50):
            step(m[i], i)""",
    "methods and attributes": """
        class Rod:
            size = 50
            def __init__(self):
                self.heat, self.about = a, collections.namedtuple("About", "rate")(0.1)
            def gain(self, i):
                return self.about.rate * (self.heat[i - 1] - self.heat[i])
            def step(self):
                for i in range(self.size):
                    self.heat[i] += self.gain(i)
        Rod().step()""",
    "closures": """
        def outer(rate):
            total = 0
            scaled = lambda x: x * rate
            def add():
                nonlocal total
                for x in a:
                    total += scaled(x)
            add()
            return total
        r = outer(3)""",
    "a global": "def f():\n    global total\n    for x in a:\n        total += x\ntotal = 0\nf()",
    "a generator": "def g():\n    s = 0\n    for x in a:\n        s += x\n    yield s\nr = list(g())",
    "a hash whose products outgrow 64 bits": """
        h = 1
        for i in range(50):
            h = (h * 6364136223846793005 + i) % 2**48 ^ (h << 40) & 0xFFFFFFFF
            k[(i + 1) % 50] = h""",
    "lists, dicts and strings that are only read": """
        taps, about = [0.5, 0.25], {"mode": "mean", "least": float("inf")}
        for i in range(50):
            if about["mode"] == "mean" and i % 5 in (1, 2):
                a[i] = min(about["least"], float("inf"), taps[i % 2] * sum(a[:i]) + max(m[i]))
        del about""",
    "functions that are inlined": """
        for i in range(50):
            for j in np.arange(i, 50, 7):
                m[j, 1:] = np.diff(np.roll(a, i)) + np.roll(m[:2, 1:], j, axis=1)[0]""",
    "an attribute that is updated in place": """
        p = types.SimpleNamespace(x=a)
        for i in range(50):
            p.x[:2] = np.array([[0.6, -0.8], [0.8, 0.6]]) @ p.x[:2]
            p.x *= 1.01""",
    "a branch outside the subset": "for i in range(50):\n    if i > 99:\n        print({i})\n    a[i] = i",
}


@pytest.mark.parametrize("backend", BACKENDS)
@pytest.mark.parametrize("name", WHOLLY_COMPILED)
def test_every_turn_is_compiled_with(name, backend):
    assert compiled_turns(WHOLLY_COMPILED[name], backend) == 50


PARTLY_COMPILED = {
    "an integer outgrows 64 bits": "h = 1\nfor i in range(50):\n    a[i] = h % 7\n    h *= 3",
    "and shrinks again": "for i in range(50):\n    a[i] += 1\n    k[i] = (i << 2 * (i % 10 == 0) * 31) % 11",
    "NumPy's integers wrap": "h = np.uint8(1)\nfor i in range(50):\n    h = h * 3 + 1\n    k[i] = h",
    "an index is out of bounds": """
        for i in range(50):
            for j in range(i + 9):
                m[i] += 1
                m[i, j] *= 2""",
    "a function raises after a store": """
        def f(i):
            a[i] += 1
            return 1 // (i - 30)
        for i in range(50):
            m[:, i] += 1
            k[i] = f(i)""",
    "the lengths in a zip differ": "for x, y in zip(a, k[1:], strict=True):\n    m[y] += x",
    "a loop with else breaks": """
        for i in range(50):
            a[i] = 0
            if i == 30:
                break
        else:
            r = 1""",
    "it returns": """
        def f():
            for i in range(50):
                a[i] = 0
                if i == 30:
                    return i
        r = f()""",
    "a function is replaced": """
        f = math.sin
        for i in range(50):
            a[i] = f(i)
            if i == 20:
                exec("f = lambda x: -x")""",
    "an array is reshaped": "for i in range(50):\n    m[i] += i\n    if i == 20:\n        m.shape = 100, 25",
    "an attribute changes": """
        p = types.SimpleNamespace(rate=1)
        for i in range(50):
            a[i] *= p.rate
            if i % 10 == 0:
                p.rate += 0.5""",
}


@pytest.mark.parametrize("backend", BACKENDS)
@pytest.mark.parametrize("name", PARTLY_COMPILED)
def test_the_interpreter_takes_over_where(name, backend):
    assert compiled_turns(PARTLY_COMPILED[name], backend) >= 20


NOT_COMPILED = {
    "a property": """
        class P:
            calls = []
            rate = property(lambda self: self.calls.append(0) or len(self.calls))
        p = P()
        for i in range(50):
            a[i] = p.rate
        del p""",
    "__getattr__": """
        class P:
            def __getattr__(self, name):
                return a.sum()
        p = P()
        for i in range(50):
            a[i] = p.x
        del p""",
    "a global that it assigns, read by a function": "f = lambda: s + 1\ns = 0\nfor i in range(50):\n    s = f()",
    "a cell that it assigns, read by a function": """
        def g(s):
            f = lambda: s + 1
            for i in range(50):
                s = f()
            return s
        r = g(0)""",
    "a function that assigns a global": "def f():\n    global s\n    s += 1\ns = 0\nfor i in range(50):\n    f()",
    "a generator function": "def f():\n    return 1\n    yield\nfor i in range(50):\n    a[i] = f() is None or 2",
    "recursion": "def f(n):\n    return n and n + f(n - 1)\nfor i in range(1, 50):\n    a[i] = f(i)",
    "a subclass": """
        b = np.ma.masked_less(a, 0)
        s = 0
        for i in range(50):
            s += b[i:].sum()
        s = float(s)
        del b""",
    "a subclass of float": """
        class F(float):
            __add__ = float.__sub__
        f = F(1)
        for i in range(50):
            a[i] = f + i
        del f""",
    "another byte order": "b = a.astype('>f8')\nfor i in range(50):\n    b[i] += 1",
    "unaligned memory": "b = np.zeros(401, 'u1')[1:].view('f8')\nfor i in range(50):\n    b[i] += 1",
    "overlapping windows": """
        w = np.lib.stride_tricks.as_strided(a, (9, 9), (8, 8))
        for i in range(50):
            w += 1""",
    "long long": "b = k.astype(np.longlong)\nfor i in range(50):\n    x = b[i]",
    "a range of the user's": "range = lambda n: iter([1, 2])\nfor i in range(50):\n    a[i] = 0",
    "a zip of the user's": "zip = lambda *x: [len(x)]\nfor i in zip(enumerate(a), k):\n    a[i] = 0",
    "an iterator that is shared": "it = iter(range(50))\nfor i, j in zip(it, it):\n    a[i] = j\ndel it",
    "an attribute that cannot be stored": """
        p = collections.namedtuple("P", "x")(a)
        for i in range(50):
            p.x += 1
        del p""",
    "an attribute of the class, stored in the instance": """
        class P:
            x = a
        p = P()
        for i in range(1):
            p.x += 1
        r = list(vars(p))
        del p""",
    "the globals as an object's attributes": """
        class P:
            pass
        p, s, x = P(), 0, 0
        p.__dict__ = globals()
        for x in range(50):
            s += p.x
        del p""",
    "a private name": """
        class A:
            def f(self, __x=2):
                for i in range(50):
                    a[i] = __x
        A().f()""",
    "locals": "def f():\n    d = locals()\n    for i in range(50):\n        a[i] = 0\n    return list(d)\nr = f()",
    "a class": "class A:\n    for i in range(50):\n        a[i] = 0\nr = A.i",
    "an annotation at the top": "for i in range(50):\n    x: int = i\nr = list(__annotations__)",
}


@pytest.mark.parametrize("name", NOT_COMPILED)
def test_a_loop_stays_with_the_interpreter_that_has(name):
    assert compiled_turns(NOT_COMPILED[name]) == 0


@pytest.mark.parametrize(
    "statement",
    [
        "r = np.matmul.outer(a, a)",
        "r = tall[:, 1:].sum()",
        "r = np.exp(m[:8, ::-1])",
        "r = np.outer(c[:4], c[3::-1])",
        "z[i : i + 1] *= z[i + 9 : i + 10]",
        "r = np.float_power(0.1, np.float32(1)), np.logical_and(np.float32(1), 1e-60)",
        "r = np.ldexp(1, np.int64(20))",
        "r = np.ldexp(np.uint32(0), 2**31)",
        "r = np.complex128(complex(0, np.nan)) < 1",
        "r = np.array([complex(np.inf, 1)]) @ np.array([complex(np.inf, 1)])",
        "r = np.clip(np.uint8(0), 0, -0.0), np.square(np.complex64(1e38 - 3e38j))",
        "a[:] = halves",
        "r = a.sum(keepdims=None)",
        "r = a.round(None)",
        "r = np.cross(a[:3], a[3:6])",
    ],
)
def test_a_rare_case_has_numpys_own_outcome(statement):
    start = """
        tall, halves = np.resize(m, (200, 101)), a.view("f4")[:50]
        c, z = (a + 1j * m[0]).astype("c8"), a + 1j * m[1]
    """
    compiled_turns(f"{textwrap.dedent(start)}for i in range(20):\n    {statement}")


@pytest.mark.parametrize("seed", range(0, 1200, 200))
def test_random_loops_leave_what_python_leaves(seed):
    results = [random_loops.check(random_loops.program_for(one), one) for one in range(seed, seed + 200)]
    assert sum(turns > 0 for turns, _ in results) > 130
    assert sum(has_raised for _, has_raised in results) > 10


def test_a_square_has_the_bits_of_pow():
    x = np.random.default_rng(0).normal(size=200_000) * 10.0 ** np.arange(-100, 100).repeat(1000)
    scope, _, turns = run("r = x * 0\nfor i in range(len(x)):\n    r[i] = float(x[i]) ** 2", x=x)
    assert turns > 190_000
    assert scope["r"].tolist() == [value**2 for value in x.tolist()]


# ---- when


def test_a_loop_that_is_not_hot_is_not_compiled():
    assert run("for i in range(50):\n    a[i] += 1")[1:] == (0, 0)


def test_a_nest_is_compiled_once_for_all_its_calls():
    source = """
        def f():
            for i in range(50):
                for j in range(50):
                    m[i, j] += 1
        for _ in [0] * 100:
            f()"""
    scope, compilations, turns = run(source)
    assert compilations <= 2 and 4900 < turns < 10_000
    assert np.allclose(scope["m"], names()["m"] + 100)


def test_a_loop_that_keeps_failing_is_given_up():
    scope, compilations, _ = run("h = 2**62\nfor i in range(100_000):\n    a[0] += 1\n    x = h * 4")
    assert compilations == 1 and scope["a"][0] == pytest.approx(names()["a"][0] + 100_000)


@pytest.mark.parametrize(
    "inner",
    ["for j in range(len(b)):\n        b[j] += 1", "b += 1", "for j in range(400):\n        b[j::400] += 1"],
)
def test_a_turn_too_long_to_undo_is_the_interpreters(inner):
    with eager_loops():
        scope, _, _ = run(f"for i in range(3):\n    a[i] += 1\n    {inner}", b=np.zeros(1_200_000))
    assert np.all(scope["b"] == 3) and np.array_equal(scope["a"][:3], names()["a"][:3] + 1)


def test_arrays_that_a_long_loop_makes_are_dropped_as_it_goes():
    scope, _, turns = run("y = np.zeros(100)\nfor i in range(100_000):\n    y = y + 1\n    z = y[1:]")
    assert turns > 90_000 and np.all(scope["y"] == 100_000) and scope["z"].base is scope["y"]


def test_no_variable_is_kept_alive():
    source = """
        def f():
            b, s = np.ones(100_000), 0
            seen = weakref.ref(b)
            for i in range(len(b)):
                s += b[i]
            del b
            return seen() is None
        r = f()"""
    gc.disable()
    try:
        scope, _, turns = run(source, weakref=weakref)
    finally:
        gc.enable()
    assert turns > 0 and scope["r"]


# ---- warnings, signals, threads and tracers

OVERFLOWS = {
    "h = np.int64(1)\nfor i in range(100_000):\n    h += h * (i > 70_000)": "overflow encountered in scalar add",
    "for i in range(100_000):\n    x = a[0] / (i - 70_000)": "divide by zero encountered in scalar divide",
    "for i in range(100_000):\n    x = np.sqrt(a[:3] * 0 + (70_000 - i))": "invalid value encountered in sqrt",
}


@pytest.mark.parametrize("source", OVERFLOWS)
def test_numpy_warns_the_first_time(source):
    with warnings.catch_warnings(record=True) as seen, np.errstate(all="warn", under="ignore"):
        warnings.resetwarnings()
        _, _, turns = run(source)
    assert turns > 95_000
    assert [(str(one.message), one.lineno) for one in seen] == [(OVERFLOWS[source], source.count("\n") + 1)]


@pytest.mark.parametrize("source", OVERFLOWS)
def test_a_warning_that_is_an_error_is_raised_every_time(source):
    code = gates.compiled(source, "<loop>")
    with warnings.catch_warnings(action="ignore"):
        exec(code, names())
    with (
        warnings.catch_warnings(action="error"),
        np.errstate(all="warn", under="ignore"),
        pytest.raises(RuntimeWarning),
    ):
        exec(code, names())
    with np.errstate(all="raise"), pytest.raises(FloatingPointError):
        exec(code, names())


@pytest.mark.parametrize(
    "inner", ["pass", "while True:\n        pass", "for j in range(10**12):\n        a[0] = j"]
)
def test_a_signal_stops_an_endless_loop_between_statements(inner):
    scope = names() | {"n": 0, "b": np.zeros(1, int)}
    old = signal.signal(signal.SIGALRM, signal.default_int_handler)
    try:
        signal.setitimer(signal.ITIMER_REAL, 0.3)
        with pytest.raises(KeyboardInterrupt):
            exec(gates.compiled(f"while True:\n    n += 1\n    b[0] += 1\n    {inner}", "<loop>"), scope)
    finally:
        signal.signal(signal.SIGALRM, old)
    assert scope["n"] > 0 and scope["n"] - scope["b"][0] in (0, 1)


def test_another_thread_runs_and_is_seen():
    scope = names() | {"is_done": False}
    timer = threading.Timer(0.2, scope.update, kwargs={"is_done": True})
    timer.start()
    exec(gates.compiled("n = 0\nwhile not is_done:\n    n += 1", "<loop>"), scope)
    assert scope["n"] > 0


def test_threads_share_a_loop():
    scope, _, _ = run(
        "def f(b, n):\n    s = 0\n    for i in range(n):\n        s += i % 3\n        b[0] += 1\n    b[1] = s"
    )
    arrays = np.zeros((4, 2), int)
    threads = [threading.Thread(target=scope["f"], args=(b, 3_000_000 * n)) for n, b in enumerate(arrays, 1)]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()
    assert arrays.tolist() == [[3_000_000 * n] * 2 for n in range(1, 5)]


def test_a_tracer_sees_every_turn():
    lines, old = [], sys.gettrace()

    def trace(frame, event, argument):
        lines.append((frame.f_code.co_filename, frame.f_lineno))
        return trace

    code, scope = gates.compiled("for i in range(20_000):\n    a[0] += 1", "<loop>"), names()
    sys.settrace(trace)
    try:
        exec(code, scope)
    finally:
        sys.settrace(old)
    assert lines.count(("<loop>", 2)) >= 20_000
