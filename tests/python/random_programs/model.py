"""NumPy with the interface and the semantics of `fusible`, so that one line of a program runs on either.

An op whose bits are specified is computed by NumPy alone. Any other is also run at once by Fusible, on NumPy's
operands. That result is held to its bound and then kept, so errors never compound and all later steps stay exact.
"""

import functools
import math
import types

import numpy as np

import fusible as xp
import layer_oracles
from helpers import assert_same
from oracles import IN_NUMPY, threefry
from random_programs import bounds

LARGEST = 1_000_000  # elements in any result
OPERATORS = {
    "add": "+",
    "subtract": "-",
    "multiply": "*",
    "divide": "/",
    "floor_divide": "//",
    "remainder": "%",
    "pow": "**",
    "bitwise_and": "&",
    "bitwise_or": "|",
    "bitwise_xor": "^",
    "bitwise_left_shift": "<<",
    "bitwise_right_shift": ">>",
}
_METHODS = ["add", "sub", "mul", "truediv", "floordiv", "mod", "pow", "and", "or", "xor", "lshift", "rshift"]


class Unspecified(Exception):
    """The line has no single right result, so it must stay out of programs."""


def _require(condition):
    if not condition:
        raise Unspecified


class Array(np.ndarray):
    """Indexing and views are NumPy's. Operators go to the functions of the model."""

    __array_ufunc__ = None
    is_scalar = False

    def __getitem__(self, key):
        parts = key if type(key) is tuple else (key,)
        parts = tuple(np.asarray(part)[()] if getattr(part, "is_scalar", False) else part for part in parts)
        result = np.asarray(self)[_plain(parts)]
        if isinstance(result, np.generic):
            return _new(result, is_scalar=True)
        return _new(result) if any(isinstance(part, np.ndarray) for part in parts) else result.view(Array)

    def __setitem__(self, key, value):
        np.asarray(self)[_plain(key)] = _cast(value, self.dtype) if isinstance(value, np.ndarray) else value

    def __matmul__(self, other):
        return _matmul(self, other)

    def copy(self):
        return _new(self)

    def update(self, value, name):
        result = _elementwise(name, self, value)
        if self.is_scalar:
            return result
        _require(result.shape == self.shape and np.can_cast(result.dtype, self.dtype, "same_kind"))
        self[...] = result
        return self


for _method, _name in zip(_METHODS, OPERATORS, strict=True):
    setattr(Array, f"__{_method}__", lambda x, y, name=_name: _elementwise(name, x, y))
    setattr(Array, f"__r{_method}__", lambda x, y, name=_name: _elementwise(name, y, x))
    setattr(Array, f"__i{_method}__", functools.partialmethod(Array.update, name=_name))


def _plain(value):
    if isinstance(value, tuple | list):
        return type(value)(map(_plain, value))
    return np.asarray(value) if isinstance(value, Array) else value


def _new(values, is_scalar=False):
    """A result, in C order. Programs do not write to one that is 0-d, since it may stand for NumPy's scalar."""
    _require(np.size(values) <= LARGEST)
    result = np.array(values, order="C")
    result.flags.writeable = result.ndim > 0
    result = result.view(Array)
    result.is_scalar = is_scalar and result.ndim == 0
    return result


def _in_fusible(function, *operands, **options):
    """The operands are borrowed, since their strides decide the order of a reduction."""
    try:
        result = function(*(xp.asarray(x, copy=False) if type(x) is np.ndarray else x for x in operands), **options)
        return tuple(map(np.array, result)) if isinstance(result, tuple) else np.array(result)
    except Exception as error:
        raise AssertionError(f"NumPy accepts what raises {error!r}") from error


def _on_default_device(function):
    """For the ops whose last bits depend on the device. All others must have the CPU's."""

    def moved(*operands, **options):
        device = xp.get_default_device()
        return function(*(x.to_device(device) if isinstance(x, xp.Array) else x for x in operands), **options)

    return moved


def _like(got, expected):
    assert (got.dtype, got.shape) == (expected.dtype, expected.shape), f"got {got.dtype}{got.shape}"
    return got


def _either_zero(function, expected, *operands, **options):
    """For ops that choose among equal values, which NumPy does not do consistently for 0.0 and -0.0."""
    if expected.dtype.kind not in "fc":
        return expected
    got = _in_fusible(function, *operands, **options)
    assert_same(got, expected, "against NumPy", zero_signs=False)
    return got


# ---- elementwise ops


def _cast(x, dtype):
    x, dtype = np.asarray(x), np.dtype(dtype)
    _require(x.dtype.kind != "c" or dtype.kind in "bc")
    if x.dtype.kind != "f" or dtype.kind not in "iu":
        return x.astype(dtype)
    info = np.iinfo(dtype)
    return np.clip(np.nan_to_num(bounds.widened(x)), info.min, info.max).astype(dtype)


def _pow(x, y):
    if np.result_type(x, y).kind != "i" or type(y) is int:
        return np.pow(x, y)
    x, y = (np.asarray(v, np.result_type(x, y)) for v in (x, y))
    return np.where((y < 0) & (np.abs(x) != 1), x.dtype.type(0), np.pow(x, np.where(y < 0, y & 1, y)))


def _floor_divide(x, y):
    result = np.floor_divide(x, y)
    if result.dtype.kind != "f":
        return result
    x, y = (np.asarray(v, result.dtype) for v in (x, y))
    return np.where(np.isinf(x) | np.isinf(y), x / y, result)


def _nextafter(x, y):
    result = np.nextafter(x, y)
    x, y = (np.asarray(v, result.dtype) for v in (x, y))
    return np.where(x == y, y, result)


def _threefry(key, counter):
    _require(all(np.asarray(x).dtype.kind in "iu" for x in (key, counter)))
    return threefry(*(np.asarray(x, np.uint64) for x in (key, counter)))


def _where(condition, x, y):
    return np.where(condition, *(np.asarray(v, np.result_type(x, y)) for v in (x, y)))


_ELEMENTWISE = IN_NUMPY | {
    "floor_divide": _floor_divide,
    "nextafter": _nextafter,
    "pow": _pow,
    "threefry": _threefry,
    "where": _where,
}


def _elementwise(name, *operands):
    operands = _plain(operands)
    _require(math.prod(np.broadcast_shapes(*map(np.shape, operands))) <= LARGEST)
    if name in ("signbit", "copysign"):  # the sign of a NaN is part of its payload
        _require(not np.isnan(operands[-1]).any())
    result = np.asarray(_ELEMENTWISE[name](*operands))
    if name in ("maximum", "minimum"):
        result = _either_zero(getattr(xp, name), result, *operands)
    elif bounds.is_inexact(name, result, operands):
        result = _like(_in_fusible(_on_default_device(getattr(xp, name)), *operands), result)
        bounds.elementwise(name, result, operands)
    return _new(result, is_scalar=True)


def _clip(*operands):
    x, low, high = operands = _plain(operands)
    _require(np.result_type(*operands) == x.dtype and x.dtype.kind in "iuf")
    return _new(_either_zero(xp.clip, np.asarray(np.minimum(np.maximum(x, low), high)), *operands), True)


# ---- reductions and products


def _reduction(name, operand, dtype=None, **options):
    operand, typed = np.asarray(operand), {"dtype": dtype} if dtype else {}
    x = _cast(operand, dtype) if dtype else operand
    if name in ("softmax", "logsumexp"):
        _require(x.dtype.kind == "f" and x.size > 0 and x.ndim > 0)
        result = x if name == "softmax" else np.asarray(x.max(**options))
    else:
        result = np.asarray(getattr(np, name)(x, **options, **typed))
    if name in ("max", "min"):
        _require(x.dtype.kind != "c" or not np.isnan(x).any())  # the other part of a complex NaN is its payload
        result = _either_zero(getattr(xp, name), result, x, **options)
    elif result.dtype.kind in "fc":
        function = _on_default_device(getattr(xp, name)) if name == "cumulative_sum" else getattr(xp, name)
        result = _like(_in_fusible(function, operand, **options, **typed), result)
        bounds.REDUCTIONS[name](name, result, x if x.dtype.kind in "fc" else x.astype(result.dtype), options)
    return _new(result, is_scalar=True)


def _matmul(x, y):
    """BLAS keeps its own order, so floats must be whole and their sums exact. The sign of a zero is left open."""
    x, y = np.asarray(x), np.asarray(y)
    dtype = np.result_type(x, y)
    _require(x.ndim > 0 and y.ndim > 0 and x.size * y.size <= 20 * LARGEST * x.shape[-1])
    if dtype.kind in "fc":
        x, y = (v.astype(np.promote_types(dtype, float)) for v in (x, y))
        _require(bounds.is_whole(x) and bounds.is_whole(y))
        _require((np.abs(x) @ np.abs(y) < 1 / np.finfo(dtype).eps).all())
    return _new(np.asarray(x @ y).astype(dtype))


def _add_at(x, index, values):
    """Repeated indices add up in no set order, so floats must be whole."""
    x, index, values = _plain((x, index, values))
    _require(x.flags.writeable and np.result_type(x, values) == x.dtype)
    if x.dtype.kind in "fc":
        sizes = np.abs(bounds.widened(x))
        np.add.at(sizes, index, np.abs(bounds.widened(values)))
        _require(bounds.is_whole(x) and bounds.is_whole(values) and (sizes < 1 / np.finfo(x.dtype).eps).all())
    np.add.at(x, np.array(index), np.array(values, x.dtype))


# ---- sorting


def _argsort(x, axis, descending):
    x = np.asarray(x)
    _require(x.dtype.kind != "c" and x.ndim > 0)
    if not descending:
        return np.argsort(x, axis, stable=True)
    return x.shape[axis] - 1 - np.flip(np.argsort(np.flip(x, axis), axis, stable=True), axis)


def _sort(x, axis, descending):
    return np.take_along_axis(x, _argsort(x, axis, descending), axis)


def _top_k(x, k, axis, largest):
    order = _argsort(x, axis, largest)
    _require(k <= order.shape[axis])
    return _new(np.take(_sort(np.asarray(x), axis, largest), range(k), axis)), _new(np.take(order, range(k), axis))


def _searchsorted(x, values, side):
    _require(x.dtype == values.dtype and x.dtype.kind != "c" and np.array_equal(x, np.sort(x), equal_nan=True))
    return np.searchsorted(x, values, side)


def _permutation(seed, x):
    _require(x.ndim > 0)
    order = _in_fusible(lambda: xp.random.permutation(xp.random.key(seed), xp.arange(len(x))))
    assert_same(np.sort(order), np.arange(len(x)), "not a permutation")
    return x[order]


# ---- libraries

_RECOMPOSED = {
    "eig": lambda w, v: (v * w) @ np.linalg.inv(v),
    "eigh": lambda w, v: (v * w) @ v.conj().T,
    "qr": np.matmul,
    "svd": lambda u, s, vh: (u * s) @ vh,
}
_LINALG = {name: getattr(np.linalg, name) for name in ["cholesky", "det", "inv", "pinv", "solve"]} | {
    "slogdet": lambda x: np.array(np.linalg.slogdet(x)),
    "solve_triangular": lambda x, y, upper: np.linalg.solve(np.triu(x) if upper else np.tril(x), y),
    "grad of det": lambda x: np.linalg.det(x) * np.linalg.inv(x).T,
}


def _linalg(name, *operands, **options):
    """For small, well-conditioned, positive definite matrices, which LAPACK does not share out over threads."""
    operands = _plain(operands)
    x = operands[0]
    _require(x.dtype.char in "fdFD" and x.ndim == 2 and 0 < len(x) <= 12 and np.array_equal(x, x.conj().T))
    _require(all(y.dtype == x.dtype and bounds.is_whole(y) and (np.abs(y) < 100).all() for y in operands))
    wide = [y.astype(np.promote_types(y.dtype, float)) for y in operands]
    spectrum = np.linalg.eigvalsh(wide[0])
    _require(spectrum[0] > max(spectrum[-1] / 8, 1))
    function = xp.grad(xp.linalg.det) if name == "grad of det" else getattr(xp.linalg, name)
    got = _in_fusible(_on_default_device(function), *operands, **options)
    if name in _RECOMPOSED:
        _require(name != "eig" or np.diff(spectrum).min(initial=1) > 0.1)
        bounds.normwise(_RECOMPOSED[name](*got), x, 8 * len(x))
    else:
        bounds.normwise(np.asarray(got), _LINALG[name](*wide, **options), 8 * len(x))
    return tuple(map(_new, got)) if isinstance(got, tuple) else _new(got)


def _fft(name, x, **options):
    x, function = np.asarray(x), getattr(np.fft, name)
    _require(x.dtype.char in ("fd" if name == "rfft" else "FD") and x.size > 0 and (np.abs(x) < 1e30).all())
    expected = function(x, **options)
    got = _like(_in_fusible(getattr(xp.fft, name), x, **options), expected)
    bounds.normwise(got, function(bounds.widened(x), **options), math.log2(2 * options["n"]))
    return _new(got)


# ---- control flow


def _alike(x, y):
    _require((x.dtype, x.shape) == (y.dtype, y.shape))
    return x


def _cond(predicate, if_true, if_false, x):
    taken, other = (if_true, if_false) if np.asarray(predicate) else (if_false, if_true)
    return _new(_alike(taken(x), other(x)))


def _while_loop(condition, body, state):
    _alike(body(state)[1], state[1])
    while condition(state):
        state = body(state)
    return state[0], _new(state[1])


def _scan(step, carry, rows, reverse):
    results = []
    for row in sorted(range(len(rows)), reverse=reverse):
        following, result = step(carry, rows[row, ...])
        carry = _alike(following, carry)
        results.append(np.asarray(result))
    return _new(carry), _new(np.stack(results[:: -1 if reverse else 1]))


class _CustomVjp:
    def __init__(self, function):
        self.function = function

    def defvjp(self, forward, backward):
        pass

    def __call__(self, x):
        return _new(self.function(x))


# ---- the namespace


def _copying(function):
    return lambda *operands, **options: _new(function(*_plain(operands), **options))


def _viewing(function):
    def view(x, *operands, **options):
        _require(isinstance(x, Array))  # Fusible would copy any other
        return function(np.asarray(x), *operands, **options).view(Array)

    return view


def _asarray(x, copy=True):
    return _new(x) if copy else np.asarray(x).view(Array)


def _linspace(start, stop, count, dtype):
    got = _in_fusible(xp.linspace, start, stop, count, dtype=dtype)
    bounds.normwise(got, np.linspace(start, stop, count), 1)
    return _new(got)


def _layer(name, *operands, **options):
    """Its operands are small whole numbers, so every sum is exact."""
    plain = _plain(operands)
    expected = getattr(layer_oracles, name)(*plain, **options)
    return _new(_either_zero(getattr(xp.nn, name), expected, *plain, **options))


def _at(function, x, index, value):
    _require(x.dtype.kind != "c" and x.flags.writeable)
    expected = np.array(x)
    getattr(np, function.removesuffix(".at")).at(expected, _plain(index), _plain(value))

    def ours(y, *rest):
        xp._core.numpy_at(function, y := y.copy(), *rest)
        return y

    x[...] = _either_zero(ours, expected, *_plain((x, index, value)))


def _each(function, names):
    return {name: functools.partial(function, name) for name in names}


_COPIES = (
    "arange concat diff eye full full_like isin ones pad repeat roll stack take take_along_axis tile tril triu"
)
_VIEWS = "broadcast_to expand_dims flip moveaxis permute_dims reshape"
_REDUCTIONS = ["all", "any", "argmax", "argmin", "count_nonzero", "max", "min", *bounds.REDUCTIONS]

model = types.SimpleNamespace(
    **_each(_elementwise, IN_NUMPY),
    **_each(_reduction, _REDUCTIONS),
    **{name: _copying(getattr(np, name)) for name in _COPIES.split()},
    **{name: _viewing(getattr(np, name)) for name in _VIEWS.split()},
    _core=types.SimpleNamespace(numpy_at=_at),
    lib=types.SimpleNamespace(
        stride_tricks=types.SimpleNamespace(sliding_window_view=_viewing(np.lib.stride_tricks.sliding_window_view))
    ),
    nn=types.SimpleNamespace(**_each(_layer, ["conv", "conv_transpose", "max_pool", "avg_pool"])),
    add_at=_add_at,
    argsort=_copying(_argsort),
    asarray=_asarray,
    astype=_copying(_cast),
    clip=_clip,
    compile=lambda function: lambda *operands: _new(function(*operands)),
    cond=_cond,
    custom_vjp=_CustomVjp,
    eval=lambda *arrays: None,
    fft=types.SimpleNamespace(**_each(_fft, ["fft", "ifft", "irfft", "rfft"])),
    from_dlpack=functools.partial(_asarray, copy=False),
    grad=lambda det: functools.partial(_linalg, "grad of det"),
    linalg=types.SimpleNamespace(**_each(_linalg, [*_RECOMPOSED, *_LINALG])),
    linspace=_linspace,
    matmul=_matmul,
    nonzero=lambda x: tuple(map(_new, np.nonzero(np.asarray(x)))),
    random=types.SimpleNamespace(key=int, permutation=_copying(_permutation)),
    scan=_scan,
    searchsorted=_copying(_searchsorted),
    sort=_copying(_sort),
    stop_gradient=_new,
    top_k=_top_k,
    while_loop=_while_loop,
)
