"""Rewritten code does what the plain code does. Each test runs both in this process, often enough to be fused."""

import functools
import random
import sys
import textwrap
import traceback
import warnings

import cloudpickle
import numpy as np
import pytest

import fusible as xp
from fusible._runner import engine, gates  # noqa: F401  (importing the engine opens the gates)
from fusible._runner.operations import FUNCTIONS
from helpers import counting

N = 600_000


def both(source):
    """The plain code and the rewritten."""
    source = textwrap.dedent(source)
    return compile(source, "<test>", "exec"), gates.compiled(source, "<test>")


def arrays(size=N):
    x, y, z = np.random.default_rng(1).random((3, size)) + 0.5
    return {"np": np, "x": x.copy(), "y": y.copy(), "z": z.copy()}


def outcome(code, names):
    with warnings.catch_warnings(action="ignore"):
        try:
            exec(code, names)
        except Exception as error:
            frame = next(one for one in traceback.extract_tb(error.__traceback__) if one.filename == "<test>")
            names["error"] = type(error), str(error), frame.lineno
    return {
        name: x for name, x in names.items() if isinstance(x, np.ndarray | np.generic | tuple | list | int | str)
    }


def assert_same(got, expected, rtol=0.0):
    assert got.keys() == expected.keys()
    for name, value in expected.items():
        assert type(got[name]) is type(value), name
        if isinstance(value, np.ndarray | np.generic):
            assert (got[name].shape, got[name].dtype) == (value.shape, value.dtype), name
            assert [got[name].flags[flag] for flag in "CFW"] == [value.flags[flag] for flag in "CFW"], name
            if not np.array_equal(got[name], value, equal_nan=value.dtype.kind in "fc"):
                np.testing.assert_allclose(got[name], value, rtol=rtol, err_msg=name)
        else:
            np.testing.assert_equal(got[name], value)


def kernels_of(source, make=arrays, rtol=0.0, runs=6):
    """Checks every run against NumPy, and gives the kernels of the last."""
    plain, ours = both(source)
    expected = outcome(plain, make())
    for _ in range(runs):
        names = make()
        with counting() as growth:
            got = outcome(ours, names)
        assert_same(got, expected, rtol)
    return growth["kernels_launched"]


@pytest.mark.parametrize(
    "source",
    [
        "r = x * y + z / 3 - 1",
        "r = np.where((x > 1) & (y < 1), x * x, -abs(z))",
        "r = np.roll(x, 1) + np.roll(x, -1) - 2 * x",
        "r = np.clip(x * y, 0.7, None).astype(np.float32) ** 2",
        "from numpy import sqrt as root, maximum\nr = root(maximum(x * y, 1))",
        "from numpy import *\nr = sqrt(x * y + 1)\ndel typecodes, ScalarType",
        "r = x[1:] * y[:-1] + z[1:] * np.pi * len(x)",
        "import math\nr = x * y + math.sqrt(2) * z[3]",
        "import types\np = types.SimpleNamespace(a=2.0, b={'k': y})\nr = x * p.a + p.b['k'] * p.a",
        "r = [a * a + 1 for a in (x,)][0]",
        "r = (lambda a: a * a + 1)(x)",
        "x[1:-1] = y[2:] + y[:-2] - z[1:-1]",
        "x[:] = x * y + 1",
        "x += 0.1 * y * x",
        "x[5:] -= y[5:] * z[:-5]",
        "import types\np = types.SimpleNamespace(a=x)\np.a *= y * z + 1",
        "t = np.stack([x, y], 1)\nt[:, 0] += t[:, 1] * z",
        "m = x[:490_000].reshape(700, 700)\nm[:] = np.minimum(m, np.add.outer(m[:, 5], m[5]) - 1)",
        "m = x.reshape(-1, 1000)\nm -= m[0] * m * 2",
        "r = np.subtract.outer(x[:700], y[:700]) * 2",
    ],
)
def test_an_expression_is_one_kernel(source):
    assert kernels_of(source) == 1


@pytest.mark.parametrize(
    "source",
    [
        "r = np.exp(-x * x) * np.sin(y) ** 3",
        "r = (x * y).sum()",
        "r = np.mean(x.reshape(-1, 3) ** 2, axis=1)",
        "r = x.std()",
        "r = x.reshape(100, -1, 1, 20) @ y[:600].reshape(20, 30)",
    ],
)
def test_math_and_sums_differ_only_in_their_last_bits(source):
    assert kernels_of(source, rtol=1e-14) >= 1


CALLS = {
    "other": "{f}(x * y)",
    "stable": "{f}(np.floor(x * 9), kind='stable')",
    "rows": "{f}((x * y).reshape(-1, 3), axis=1)",
    "product": "{f}(i.reshape(-1, 3) * 2, i[:3])",
    "selected": "{f}(np.sort(y[:9]), x * y)",
    "cross": "{f}(x.reshape(-1, 3), y.reshape(-1, 3)[::-1] * 2)",
    "interp": "{f}(x * y, np.sort(y[:9]), z[:9])",
    **dict.fromkeys(["pad", "repeat", "roll", "round", "around"], "{f}(x * y, 2)"),
    **dict.fromkeys(["prod", "cumprod"], "{f}(1 + x * 1e-9)"),
    "outer": "{f}(x[:800], y[:800])",
}


@pytest.mark.parametrize("name", [name for name, row in FUNCTIONS.items() if row.form != "harmless"])
def test_each_function_of_the_table_is_taken_and_gives_numpys_value(name):
    row = FUNCTIONS[name]
    operands = ["i * 3 + 1", "i % 7"] if row.refuses == "floats" else ["x * y", "y", "z"]
    call = CALLS.get(name) or CALLS.get(row.form) or f"{{f}}({', '.join(operands[: row.operands])})"
    module = "np.linalg" if name == "norm" else "np.fft" if "fft" in name else "np"
    call = "{f}((x * y).reshape(4, -1)) + 1e3" if "fft" in name else call  # errors follow the largest term
    source = "r = " + call.format(f=f"{module}.{name}")
    source += "\nif isinstance(r, tuple):\n    r, s = r[0], r[-1]"
    make = functools.partial(dict, arrays(), i=np.arange(N))
    assert kernels_of(source, make, rtol=0 if row.is_exact else 1e-9, runs=4) >= 1


@pytest.mark.parametrize(
    "source", ["x[y > 1]", "(x + 1j)[y > 1]", "x.reshape(-1, 2)[y[::2] > 1]", "x[(y * 9).astype(int) - 9]"]
)
def test_an_array_as_a_subscript_is_taken(source):
    assert kernels_of(f"r = {source}") >= 1


@pytest.mark.parametrize(
    "expression",
    ["np.where(a > b, a - b, b - a) // 3 + (a & 15) * b", "(a > 9) & (b < 99) | ~(a == b)",
     "((a.astype(np.uint16) + b + 1) >> 1).astype(np.uint8) + a",
     "np.sqrt(a) + np.clip(b, 3, 200) * 0.5 - np.maximum(a, b) / 3"],
)  # fmt: skip
def test_an_expression_on_bytes_is_taken(expression):
    a, b = np.random.default_rng(1).integers(0, 256, (2, 1 << 21), np.uint8)
    assert kernels_of(f"r = {expression}", lambda: {"np": np, "a": a, "b": b}, runs=4) >= 1


def test_complex_math_is_fused():
    assert kernels_of("r = abs(np.exp(1j * x) ** 2 / (y + 2j) * z)", rtol=1e-14) == 1


def test_an_inexact_op_has_the_same_bits_wherever_it_stands():
    _, ours = both("a = np.sin(x)\nb = np.sin(x * 1) * 1\nc = x * 1\nc[:] = np.sin(c)")
    for size in (100, 2000, 3072, 20_000):
        names = outcome(ours, arrays(size))
        assert names["a"].tobytes() == names["b"].tobytes() == names["c"].tobytes()


HAZARDS = {
    "a call writes to an operand": "def f():\n    x[:] = 0\n    return 1\nr = x * y + f()",
    "a function with one of NumPy's names does": """
        class Other:
            def exp(self, a):
                x[:] = 0
                return a
        r = x * y + Other().exp(z * 2)""",
    "a property does": """
        class Scratch:
            @property
            def next(self):
                x[:] += 1
                return x
        s = Scratch()
        r = s.next * 2 * y + s.next * 2""",
    "__getattr__ does": """
        class A:
            def __getattr__(self, name):
                x[:] = 0
                return 1
        a = A()
        r = x * y * y + a.b
    """,
    "a subscript does": """
        class A:
            def __getitem__(self, key):
                x[:] = 0
                return 1
        a = A()
        r = x * y * y + a[0]
    """,
    "an operator does": """
        class A:
            def __neg__(self):
                x[:] = 0
                return 1
        a = A()
        r = x * y * y + -a
    """,
    "out does": "r = x * y * y + np.add(z, z, x) + np.exp(z * 0, out=y)",
    "a slice's bound does": """
        class A:
            def __index__(self):
                x[:] = 0
                return 0
        a = A()
        r = x * y * y + z[a:]
    """,
    "a generator is resumed after a write": """
        def g():
            yield x * y * y + (yield)
        it = g()
        next(it)
        x[:] = 0
        r = it.send(1)""",
    "the key of a store does": "def k():\n    x[:] = 0\n    return slice(None)\nz[k()] = x * y * y",
    "a name is bound again": "r = x * y * y + (x := z) + x",
    "a shifted write": "x[1:] = x[:-1] * 2 + y[1:]",
    "a reversed write": "x[:] = x[::-1] * 2 + y",
    "a rolled write": "x[:] = np.roll(x, 1) * 2 + y",
    "an update by its own row": "m = x.reshape(-1, 1000)\nm -= m[0] * m * 2",
    "the outer sum of matrices": "r = np.add.outer(x[:900].reshape(30, 30), y[:900]) * 2",
    "an outer that is not NumPy's": "r = x * y + np.hypot.outer(z[:1], z)[0]",
    "an update by its transpose": "m = x[:490_000].reshape(700, 700)\nm += m.T * m * 2",
    "overlapping windows": """
        w = np.lib.stride_tricks.as_strided(x, (len(x) // 2, 2), (8, 8))
        w += y.reshape(-1, 2) * 2
    """,
    "a write through a mask": "x[y > 0] = y * z + 1",
    "a write through True": "x[True] = y * z + 1",
    "an update through indices": "i = np.arange(len(x))[::-1]\nx[i] += y * z + 1",
    "a write to an object's place": "o = np.empty(1, object)\no[0] = x\no[0] = y * z + 1\nr = o[0]\ndel o",
    "a write that narrows": "i = np.zeros(len(x), np.uint8)\ni[:] = y * z * 1000",
    "a write that drops imaginary parts": "x[:] = y * z + 1j - z",
    "an update that would": "x += y * z + 1j - z",
    "a write that broadcasts": "m = np.zeros((2, len(x)))\nm[:] = y * z + 1",
    "a cast out of range": "r = (x * y * -1000).astype(np.uint8)",
    "ties": "r = np.argsort(np.floor(x * y * 10))",
    "fields of records": """
        t = np.zeros(len(x), 'f8,f8')
        a, b = t['f0'], t['f1']
        b[:] = y
        a += b * z
        b *= a + b
        del t
    """,
    "unaligned memory": "u = np.zeros(8 * len(x) + 1, 'u1')[1:].view('f8')\nu += x * y\nr = u * x + y",
    "another byte order": "s = x.astype('>f8')\nr = s * y + z",
    "a subclass": "r = np.ma.masked_less(x, 1) * (y * z) + y * z\nr = r.filled(0)",
    "a matrix": "r = type(x.reshape(2, -1) * 2 + np.matrix(y.reshape(2, -1))).__name__",
    "an operand with its own say": """
        class A:
            __array_ufunc__ = None
            def __radd__(self, a):
                return type(a).__name__
        r = x * y + A()
    """,
    "one on the left": """
        class A:
            def __add__(self, a):
                return type(a).__name__
        a = A()
        r = a + x * y
    """,
    "a list": "r = x * y + z.tolist()",
    "complex numbers": "r = x * y + 1j - z",
    "a function may work in place": "x[0] = np.nan\nr = x * y * y + np.nan_to_num(x, False)",
    "dates": "r = np.datetime64('2020') + (x * y > 1).astype(int)",
    "a result that is its operand": "r = x.astype(float, copy=False) is x",
    "shapes that do not fit": "r = (x * y\n     + z[1:]\n     + 1)",
    "booleans subtracted": "r = (z *\n     ((x * y > 1) - (y > 1)))",
    "floats inverted": "r = (z *\n     ~(x * y))",
    "a float into integers": "i = np.arange(len(x))\ni += x * y",
    "an array that is read-only": "x.flags.writeable = False\nx += y * z",
    "a store that does not fit": "x[1:] = y * z + 1",
    "an index out of bounds": "r = x[np.arange(len(x)) * 2 + 1]",
    "a negative power": "i = np.arange(len(x))\nr = (i + 1) ** (i - 5)",
    "an integer that does not fit": "r = np.arange(len(x), dtype='i4') * 2 + 2**40",
    "errstate": "with np.errstate(divide='raise'):\n    r = x * y / (z - z)",
    "a missing name": "r = x * y + missing",
    "a private name": """
        class A:
            def f(self):
                self.__v = x
                self.__v += y * z
                return y * z + self.__v
        r = A().f()
    """,
    "annotations": "from __future__ import annotations\ndef f(a: x * y | z): ...\nr = f.__annotations__['a']",
    "locals": "def f(a, b):\n    c = a * b + 1\n    c += a * 2\n    return list(locals())\nr = f(x, y)",
}


@pytest.mark.parametrize("name", HAZARDS)
def test_the_outcome_is_pythons_though(name):
    kernels_of(HAZARDS[name])


def test_a_result_owns_its_memory():
    names = arrays()
    assert kernels_of("r = x * y + z") == 1
    r = outcome(both("r = x * y + z")[1], names)["r"]
    expected, held = r.copy(), xp.stats()["live_bytes"]
    assert r.base is None and r.flags.owndata
    r.resize(N + 5, refcheck=False)
    assert held - xp.stats()["live_bytes"] >= expected.nbytes
    assert np.array_equal(r, np.append(expected, np.zeros(5)))


def test_no_operand_is_kept_or_overwritten():
    names, (_, ours) = arrays(), both("r = (x * y + z).sum() + (x * 2 + y)[0]")
    before = sys.getrefcount(names["x"]), xp.stats()["live_bytes"]
    for _ in range(6):
        exec(ours, names)
    assert (sys.getrefcount(names["x"]), xp.stats()["live_bytes"]) == before
    assert np.array_equal(names["x"], arrays()["x"])


def test_small_arrays_close_a_gate_and_large_ones_open_it_again():
    names = {"np": np}
    exec(both("def f(a):\n    return a * a + a\ndef make(n):\n    return np.ones(n) * 2.0")[1], names)
    with counting() as growth:
        for _ in range(2000):
            names["f"](np.ones(3))
        for _ in range(6):
            names["f"](np.ones(N))
    assert growth["kernels_launched"] == 0
    names["make"](2000)
    with counting() as growth:
        for _ in range(6):
            names["f"](np.ones(N))
    assert growth["kernels_launched"] > 0


def test_other_code_sees_a_functions_plain_code():
    source = """
        def f(a):
            return [b * b + a for b in (a,)][0]
        g = lambda a: a * a + 1
        h, k = lambda a: a * 2, lambda a: a * 3
    """
    plain, ours = {}, {}
    for code, names in zip(both(source), (plain, ours), strict=True):
        exec(code, names)
    for name in "fghk":
        assert b"Gate" not in cloudpickle.dumps(ours[name])
        assert ours[name].__code__ == plain[name].__code__
        assert ours[name](2) == plain[name](2)


def test_an_expression_too_deep_to_rewrite_still_runs():
    assert kernels_of("r = " + " + ".join(["x"] * 700), lambda: arrays(10)) == 0


# ---- random statements of exact ops, which must give NumPy's very bits

SHAPE = 150, 160
LEAVES = [
    "a",
    "b",
    "c",
    "i",
    "j",
    "u",
    "p",
    "t.T",
    "a[::-1]",
    "b[:, ::-1]",
    "a[3]",
    "i[:, 5:6]",
    "w[1:, 1:]",
    "w[:-1, :-1]",
]
NUMBERS = ["2", "0.5", "-3", "True", "np.float32(1.5)", "np.int64(7)", "a[0, 0]", "change()"]
FORMS = [
    *(f"({{}} {operator} {{}})" for operator in [*"++--***/%&|^<>", "//", "==", ">>"]),
    *["-{}", "~{}", "abs({})", "({})**2", "np.sqrt({})", "np.floor({})", "np.maximum({}, {})", "np.sign({})"],
    *["np.where({} > 1, {}, {})", "np.clip({}, 1, 3)", "np.roll({}, 3)", "np.isnan({})", "np.logical_or({}, {})"],
    *["np.abs({}).astype(np.float32)", "np.abs({}).astype(np.int16)", "np.max({}, axis=0)", "np.minimum({}, {})"],
    *["np.radians({})", "np.round({}, 1)", "np.nan_to_num({})", "np.isclose({}, {})", "np.conj({})"],
]
TARGETS = ["a", "c", "i", "p", "a[::-1]", "w[1:, 1:]", "t.T"]


def random_arrays():
    rng = np.random.default_rng(2)
    names = {name: rng.normal(2, 2, SHAPE) for name in "ab"} | {name: rng.integers(-9, 9, SHAPE) for name in "ij"}
    names |= {"c": names["b"].astype("f4") * 2, "j": names["j"].astype("i4"), "u": names["i"].astype("u1")}
    names |= {"p": names["a"] > 2, "t": rng.random(SHAPE[::-1]), "w": rng.random(np.add(SHAPE, 1))}
    return names


def random_expression(rng, depth):
    if depth == 0:
        return rng.choice(LEAVES if rng.random() < 0.8 else NUMBERS)
    form = rng.choice(FORMS)
    return form.format(*(random_expression(rng, rng.randrange(depth)) for _ in range(form.count("{}"))))


def random_statement(rng):
    value, target = random_expression(rng, 5), rng.choice(TARGETS)
    return rng.choice([f"r = {value}", f"{target}[...] = {value}", f"{target}[:] {rng.choice('+-*')}= {value}"])


def check_random_statements(seed, count):
    """Gives how many of them took a kernel."""
    rng, start = random.Random(seed), random_arrays()

    def make():
        names = {name: x.copy() for name, x in start.items()}
        return names | {"np": np, "change": lambda: names["a"].__iadd__(1).ndim}

    fused = 0
    for _ in range(count):
        plain, ours = both(source := random_statement(rng))
        for _ in range(30):
            outcome(ours, make())
        with counting() as growth:
            got = outcome(ours, make())
        try:
            assert_same(got, outcome(plain, make()))
        except AssertionError as error:
            raise AssertionError(source) from error
        fused += growth["kernels_launched"] > 0
    return fused


@pytest.mark.parametrize("seed", range(4))
def test_random_statements_give_numpys_bits(seed):
    assert check_random_statements(seed, 60) > 10
