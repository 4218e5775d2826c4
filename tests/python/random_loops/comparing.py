"""Runs a program twice, and compares all that it leaves."""

import cmath
import contextlib
import math
import sys
import traceback
import types
import warnings

import numpy as np

from fusible._runner import engine, gates
from helpers import BACKENDS, settings


@contextlib.contextmanager
def eager_loops():
    """Loops that are made meanwhile are compiled at their first turn, and tried again at every other."""
    engine.runner.set_eager_loops(True)
    try:
        with warnings.catch_warnings(action="ignore"):
            warnings.resetwarnings()
            warnings.simplefilter("ignore")
            yield
    finally:
        engine.runner.set_eager_loops(False)


def inputs(seed):
    rng = np.random.default_rng(seed)
    a, t, k = rng.normal(0, 3, 16), rng.normal(0, 2, (5, 8)), rng.integers(-9, 10, 8)
    if seed % 5 == 0:
        a[rng.integers(8, size=3)] = rng.choice([0.0, -0.0, np.inf, np.nan, 1e300, 2.0], 3)
    frozen = np.arange(8.0)
    frozen.flags.writeable = False
    return {
        "a": a[:8],
        "b": [a[8:], a[:8], a[3:11], a[7::-1], a[::2], t[2]][seed % 6],
        "t": np.asfortranarray(t) if seed % 7 == 0 else t,
        "k": k,
        "f": rng.normal(0, 3, 8).astype("f4"),
        "q": k.view("i4")[::2] if seed % 11 == 0 else rng.integers(-50, 50, 8).astype(["i4", "i2"][seed % 2]),
        "g": rng.integers(-99, 99, (5, 8)).astype("i4"),
        "u": rng.integers(0, 256, 8).astype("u1"),
        "h": rng.integers(0, 2**64, 8, dtype="u8") >> np.uint64(seed % 3 * 20),
        "p": rng.random(8) < 0.5,
        "c": (rng.normal(size=8) + 1j * rng.normal(size=8)).astype("c8" if seed % 4 == 0 else "c16"),
        "frozen": frozen,
        "params": types.SimpleNamespace(rate=0.25, count=np.int64(3), field=a[12:]),
        "table": [3, -2, 8],
        "settings": {"size": 4, "mode": ["fast", "slow"][seed % 2]},
        **{"offset": 1, "big": 2**70, "log": [], "np": np, "math": math, "cmath": cmath},
    }


def _bits(x):
    """With one NaN for all, since its sign depends on the order of a sum's operands."""
    if x.dtype.kind == "c":
        return _bits(x.real), _bits(x.imag)
    return (np.where(x != x, np.nan, x) if x.dtype.kind == "f" else x).tolist().__repr__()


def _described(x, seen):
    if isinstance(x, tuple | list):
        return type(x).__name__, [_described(item, seen) for item in x]
    if not isinstance(x, np.ndarray):
        return (type(x), _bits(np.asarray(x))) if isinstance(x, np.generic) else (type(x), repr(x))
    seen.append(x)
    kin = [(x is other, np.shares_memory(x, other)) for other in seen]
    steps = [step for step, extent in zip(x.strides, x.shape, strict=True) if extent > 1 and x.size]
    return x.dtype, x.shape, steps, x.flags.writeable, x.base is None, kin, _bits(x)


def outcome_of(code, names):
    """Every variable with its type, its bits and what it shares, and the exception with its lines."""
    kept = {}
    names["keep"] = lambda: kept.update({f"local {name}": x for name, x in sys._getframe(1).f_locals.items()})
    outcome, seen = {}, []
    try:
        exec(code, names)
    except Exception as error:
        places = [(one.name, one.lineno) for one in traceback.extract_tb(error.__traceback__)]
        outcome["error"] = type(error), str(error), places
    for name, x in sorted((names | kept).items()):
        if not (callable(x) or isinstance(x, types.ModuleType | dict)):
            outcome[name] = _described(x, seen)
    return outcome


def differences(source, make, backend=BACKENDS[-1]):
    """Those from plain Python, how many turns were compiled, and whether the program raised."""
    with eager_loops(), settings(backend=backend):
        plain = gates.compile_module(source, "<loop>")
        expected = outcome_of(plain, make())
        before = engine.runner.loop_counts()[1]
        got = outcome_of(gates.gated(gates.marked_source(source, "<loop>"), plain), make())
    names = [name for name in sorted(got | expected) if got.get(name) != expected.get(name)]
    lines = [f"{name}: got {got.get(name)}, and not {expected.get(name)}" for name in names]
    return lines, engine.runner.loop_counts()[1] - before, "error" in expected


def check(source, seed):
    """Every fourth program runs on the register machine. A failure is cut down by dropping lines."""

    def run(text):
        return differences(text, lambda: inputs(seed), BACKENDS[0 if seed % 4 == 3 else -1])

    found, turns, has_raised = run(source)
    if not found:
        return turns, has_raised
    lines = source.splitlines()
    for place in reversed(range(len(lines))):
        shorter = lines[:place] + lines[place + 1 :]
        with contextlib.suppress(SyntaxError):
            if "+= 1" not in lines[place] and (fewer := run("\n".join(shorter))[0]):
                lines, found = shorter, fewer
    raise AssertionError("\n".join([*lines, *found[:3]]))
