"""Runs a line of NumPy code on NumPy and on Fusible, and compares all that a program could notice."""

import contextlib
import functools
import warnings

import numpy as np
import pytest

import fusible as xp
import fusible.numpy as fnp


def _inputs():
    rng = np.random.default_rng(6)
    square = rng.standard_normal((4, 4))
    return {
        "v": rng.standard_normal(7),
        "w": rng.random(7) + 0.5,
        "m": rng.standard_normal((3, 4)),
        "t": rng.standard_normal((2, 3, 4)),
        "q": square,
        "spd": square @ square.T + np.eye(4),
        "f": rng.standard_normal((3, 4)).astype("float32"),
        "h": rng.standard_normal((3, 4)).astype("float16"),
        "z": rng.standard_normal((3, 4)) + 1j * rng.standard_normal((3, 4)),
        "i": np.array([[3, -1, 4, 1], [-5, 9, 2, 6], [5, 3, -5, 0]]),
        "k": np.array([2, 0, 1, 2, 2, 0, 1]),
        "u": np.array([200, 3, 255, 0, 100], "uint8"),
        "b": np.array([[True, False, True, True], [False, False, True, False], [True, True, False, False]]),
        "n": np.array([[1.5, np.nan, -2, 4], [np.nan] * 4, [0, 7, np.nan, 3]]),
        "s": np.array([0.0, -0.0, np.inf, -np.inf, np.nan, 2.5, -1.5]),
        "e": np.zeros((0, 3)),
        "o": np.array(2.5),
    }


INPUTS = _inputs()


@contextlib.contextmanager
def fallback(mode):
    before = xp.get_fallback()
    xp.set_fallback(mode)
    try:
        yield
    finally:
        xp.set_fallback(before)


def lines(table):
    """The calls of a table, in which " | " or a new line parts them."""
    return [call.strip() for line in table.strip().splitlines() for call in line.split(" | ") if call.strip()]


def each(table):
    return pytest.mark.parametrize("call", lines(table))


@functools.cache
def _compiled(call):
    *statements, last = call.split("; ")
    return compile("\n".join([*statements, f"result = {last}"]), call, "exec")


def names_in(call):
    return [name for name in INPUTS if name in _compiled(call).co_names]


def run(call, module, arrays):
    """The value of the last of a call's statements, which "; " parts."""
    scope = {"np": module, "numpy": np, **arrays}
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        exec(_compiled(call), scope)
    return scope["result"]


def assert_alike(got, want, pairs=(), path="result"):
    """Values, dtypes and shapes, and whether each shares memory with the inputs in `pairs`."""
    if isinstance(want, tuple | list):
        assert isinstance(got, list if isinstance(want, list) else tuple), path
        assert (len(got), getattr(got, "_fields", None)) == (len(want), getattr(want, "_fields", None)), path
        for position, (one, other) in enumerate(zip(got, want, strict=True)):
            assert_alike(one, other, pairs, f"{path}[{position}]")
    elif not isinstance(want, np.ndarray | np.generic):
        assert got == want, path
    elif want.dtype.kind not in "biufc" or (isinstance(want, np.ndarray) and type(want) is not np.ndarray):
        assert (type(got), repr(got)) == (type(want), repr(want)), path
    else:
        is_numpys = isinstance(got, np.generic) or any(got is ours for ours, _ in pairs)
        assert isinstance(got, xp.Array) or is_numpys, f"{path} is a {type(got)}"
        assert (got.dtype, got.shape) == (want.dtype, want.shape), path
        assert fnp.isscalar(got) or not np.isscalar(want), f"{path} is not a scalar"
        values = np.asarray(got)
        if want.dtype.kind in "fc":
            # Orders of summation differ, so the error is measured against the largest element.
            eps, scale = float(np.finfo(want.dtype).eps), np.abs(want[np.isfinite(want)]).max(initial=0)
            limit = {2: 4, 4: 16}.get(np.finfo(want.dtype).bits // 8, 256) * eps
            np.testing.assert_allclose(values, want, rtol=limit, atol=limit * float(scale), err_msg=path)
        else:
            np.testing.assert_array_equal(values, want, err_msg=path)
        for ours, theirs in pairs:
            assert np.shares_memory(values, np.asarray(ours)) == np.shares_memory(want, theirs), (
                f"{path}'s aliasing"
            )


def check(call, module=fnp, mode="raise"):
    """The call gives NumPy's result or exception, and changes its inputs as NumPy does."""
    theirs = {name: INPUTS[name].copy() for name in names_in(call)}
    ours = {name: xp.asarray(values) for name, values in theirs.items()}
    expected = run(call, np, theirs)
    with fallback(mode):
        result = run(call, module, ours)
    assert_alike(result, expected, [(ours[name], theirs[name]) for name in ours])
    for name in ours:
        assert_alike(ours[name], theirs[name], path=name)


def check_raises(call):
    """The call raises what NumPy does, as far as an `except` of a built-in type can tell, and writes nothing."""
    theirs = {name: INPUTS[name].copy() for name in names_in(call)}
    ours = {name: xp.asarray(values) for name, values in theirs.items()}
    with pytest.raises(Exception) as expected:
        run(call, np, theirs)
    kind = next(base for base in expected.type.__mro__ if not base.__name__.startswith(("_", "UFunc")))
    assert kind not in (NameError, SyntaxError)
    with fallback("silent"), pytest.raises(kind):
        run(call, fnp, ours)
    for name in ours:
        assert_alike(ours[name], INPUTS[name], path=name)
