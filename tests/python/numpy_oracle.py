"""Runs a line of NumPy code on NumPy and on Fusible, and compares all that a program could notice."""

import contextlib
import functools
import itertools
import warnings

import numpy as np
import pytest

import fusible as xp
import fusible.numpy as fnp
from helpers import shares_memory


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
def compiled(call):
    *statements, last = call.split("; ")
    return compile("\n".join([*statements, f"result = {last}"]), call, "exec")


def names_in(call):
    return [name for name in INPUTS if name in compiled(call).co_names]


def run(call, module, arrays):
    """The value of the last of a call's statements, which "; " parts."""
    scope = {"np": module, "numpy": np, **arrays}
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        exec(compiled(call), scope)
    return scope["result"]


def assert_alike(got, want, pairs=(), path="result", allows_numpy=False):
    """Values, dtypes and shapes, and whether each shares memory with the inputs in `pairs`."""
    if isinstance(want, tuple | list):
        assert isinstance(got, list if isinstance(want, list) else tuple), path
        assert (len(got), getattr(got, "_fields", None)) == (len(want), getattr(want, "_fields", None)), path
        for position, (one, other) in enumerate(zip(got, want, strict=True)):
            assert_alike(one, other, pairs, f"{path}[{position}]", allows_numpy)
    elif not isinstance(want, np.ndarray | np.generic):
        assert got == want, path
    elif (
        want.dtype.kind not in "biufc"
        or not want.dtype.isnative
        or (isinstance(want, np.ndarray) and type(want) is not np.ndarray)
    ):
        assert (type(got), repr(got)) == (type(want), repr(want)), path
    else:
        is_numpys = allows_numpy or isinstance(got, np.generic) or any(got is ours for ours, _ in pairs)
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
            assert shares_memory(got, ours) == np.shares_memory(want, theirs), f"{path}'s aliasing"


def memory_order(x):
    """The axes that have a say, from the outermost to the innermost."""
    axes = [axis for axis in range(x.ndim) if x.shape[axis] > 1 and x.size]
    return sorted(axes, key=lambda axis: -abs(x.strides[axis]))


def assert_same_kind(got, want, path="result"):
    """What `fusible.numpy` promises beyond the values: NumPy's own scalars, and its memory order."""
    if isinstance(want, tuple | list):
        for position, (one, other) in enumerate(zip(got, want, strict=True)):
            assert_same_kind(one, other, f"{path}[{position}]")
    elif type(want) is np.ndarray:
        assert type(got) in (fnp.ndarray, np.ndarray), f"{path} is a {type(got)}"
        assert memory_order(got) == memory_order(want), f"{path}'s order"
    else:
        if isinstance(got, xp.Array) and got.device != "cpu":
            got = got.to_device("cpu")  # a scalar is NumPy's own only there
        assert type(got) is type(want), f"{path} is a {type(got)} and not a {type(want)}"


def _turned(values):
    """The same values with their axes in another order in memory, which is Fortran's for a matrix."""
    return np.copy(np.moveaxis(np.moveaxis(values, 0, -1).copy(), -1, 0)) if values.ndim else values.copy()


def check_as_drop_in(call, mode="silent"):
    """`check` for ndarrays and for NumPy's own arrays, in C order and in another."""
    for lay_out, convert in itertools.product((np.copy, _turned), (fnp.array, np.copy)):
        theirs = {name: lay_out(INPUTS[name]) for name in names_in(call)}
        ours = {name: convert(values) for name, values in theirs.items()}
        try:
            expected = run(call, np, theirs)
        except (ValueError, AttributeError) as error:  # it needs C order
            assert lay_out is _turned
            with pytest.raises(type(error)):
                run(call, fnp, ours)
            continue
        with fallback(mode):
            result = run(call, fnp, ours)
        path = f"result for {convert.__module__}'s {lay_out.__name__}"
        assert_alike(
            result, expected, [(ours[name], theirs[name]) for name in ours], path, allows_numpy=convert is np.copy
        )
        assert_same_kind(result, expected, path)
        for name in ours:
            assert_alike(ours[name], theirs[name], path=name, allows_numpy=True)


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
