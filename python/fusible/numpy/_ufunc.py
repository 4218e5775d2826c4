"""The class of NumPy's elementwise functions, with their keywords and methods."""

import functools
import sys
from collections.abc import Callable
from typing import Any

import numpy as np

from .. import _core
from .. import _standard as xp
from .._core import Array
from .._fallback import DTYPES
from . import _reductions
from ._dispatch import (
    NATIVE,
    NUMBERS,
    ArrayLike,
    Axes,
    DType,
    DTypeLike,
    along,
    array_of,
    axes_of,
    axis_of,
    cast_to,
    check_cast,
    deliver,
    dtype_of,
    is_plain,
    mask_of,
    operand,
    require,
    target_of,
)
from ._functions import Function, make_function
from ._order import as_numpy_shows, like_operands

_REDUCTIONS = {"add": _reductions.sum, "multiply": _reductions.prod}
_EXTREMES = {"maximum": _reductions.max, "minimum": _reductions.min}
_TRUTHS = {"logical_and": _reductions.all, "logical_or": _reductions.any}
_SCANS = {"add": _reductions.cumsum, "multiply": _reductions.cumprod}
_ASSOCIATIVE = {
    *("maximum", "minimum", "fmax", "fmin", "logical_and", "logical_or", "logical_xor"),
    *("bitwise_and", "bitwise_or", "bitwise_xor", "logaddexp", "logaddexp2", "hypot", "gcd", "lcm"),
}
# For `at`: what computes it, and for which kinds of dtype.
_LANDINGS = {
    **{name: (name, "biuf") for name in ("multiply", "maximum", "minimum", "fmax", "fmin")},
    **{f"bitwise_{name}": (f"bitwise_{name}", "biu") for name in ("and", "or", "xor")},
    **{f"logical_{name}": (f"bitwise_{name}", "b") for name in ("and", "or", "xor")},
}
_DIRECT = NATIVE | {dtype.type for dtype in DTYPES}
_WEAK_TYPES = {"b": np.dtype(bool), "i": int, "f": float, "c": complex}


@functools.lru_cache(maxsize=4096)
def _loop(original: Any, kinds: tuple[Any, ...], result: DType | None, casting: str) -> tuple[DType, ...]:
    """The dtypes in which NumPy computes for operands of these kinds."""
    signature = {} if result is None else {"signature": (None,) * original.nin + (result,) * original.nout}
    dtypes = original.resolve_dtypes(kinds + (None,) * original.nout, casting=casting, **signature)
    return tuple(map(dtype_of, dtypes[: original.nin]))


def _kind(x: Any) -> Any:
    if type(x) is Array:
        return _WEAK_TYPES[x.dtype.kind] if _core.is_weak(x) else x.dtype
    return np.dtype(bool) if type(x) is bool else type(x)


def promoted(
    original: np.ufunc, operands: Any, dtype: DType | None = None, casting: str = "same_kind"
) -> list[Array]:
    """Arrays and Python numbers as arrays of the dtypes in which NumPy's ufunc computes."""
    dtypes = _loop(original, tuple(map(_kind, operands)), dtype, casting)
    return [
        _core.full(original.__name__, (), x, wanted)
        if type(x) in NUMBERS or _core.is_weak(x)
        else cast_to(x, wanted)
        for x, wanted in zip(operands, dtypes, strict=True)
    ]


class _Implementation:
    """A ufunc's call and methods, from a function that takes arrays and numbers."""

    def __init__(self, original: np.ufunc, compute: Callable[..., Any]) -> None:
        self._original, self._compute, self.__name__ = original, compute, original.__name__
        self.__doc__ = compute.__doc__ or f"NumPy's `{original.__name__}`."

    def __call__(self, *arguments: Any, **options: Any) -> Any:
        """The plainest calls skip the checks of `general`."""
        if len(arguments) == self._original.nin and not options and _DIRECT.issuperset(map(type, arguments)):
            return self._compute(*arguments)
        return self.general(*arguments, **options)

    def general(
        self,
        *arguments: Any,
        out: Any = None,
        where: ArrayLike = True,
        casting: str = "same_kind",
        order: str = "K",
        dtype: DTypeLike = None,
        subok: bool = True,
        axis: int | None = None,
    ) -> Any:
        name, nin, nout = self.__name__, self._original.nin, self._original.nout
        if not nin <= len(arguments) <= nin + nout or (len(arguments) > nin and out is not None):
            raise TypeError(f"{name}: takes {nin} operands and up to {nout} outputs, each given once")
        outs = out if isinstance(out, tuple) else (out,) if out is not None else arguments[nin:]
        if len(outs) > nout or (isinstance(out, tuple) and len(outs) < nout):
            raise ValueError(f"{name}: out has {len(outs)} entries for {nout} results")
        require(order in ("K", "C"), f"order={order!r}")
        require(where is True or self._original.signature is None, "where here")
        require(casting in ("safe", "same_kind", "unsafe"), f"casting={casting!r}")  # `resolve_dtypes` can crash
        operands = [operand(x) for x in arguments[:nin]]
        if dtype is not None or casting != "same_kind":
            operands = promoted(self._original, operands, None if dtype is None else dtype_of(dtype), casting)
        require(axis is None or name == "vecdot", "an axis here")
        results = self._compute(*operands) if axis is None else self._compute(*operands, axis=axis)
        if nout == 1:
            return self._finish(results, outs[0] if outs else None, where, casting)
        outs += (None,) * (nout - len(outs))
        return tuple(self._finish(result, out, where, casting) for result, out in zip(results, outs, strict=True))

    def _finish(self, result: Array, out: Any, where: ArrayLike, casting: str) -> Any:
        if out is None:
            return (
                result if where is True else xp.where(mask_of(self.__name__, where, np.shape(where)), result, False)
            )
        target = target_of(self.__name__, out)
        if result.shape != target.shape and self._original.signature is None:
            result = _core.broadcast_to(result, target.shape)
        if where is not True:
            check_cast(self.__name__, result.dtype, target.dtype, casting)
            result = xp.where(mask_of(self.__name__, where, target.shape), cast_to(result, target.dtype), target)
        deliver(self.__name__, result, target, casting)
        return out

    def _foldable(self, array: ArrayLike, dtype: DTypeLike) -> Array:
        require(self.__name__ in _ASSOCIATIVE, "this function's order of folding")
        x = cast_to(array_of(array), bool if self.__name__.startswith("logical") and dtype is None else dtype)
        require(self._compute(x, x).dtype == x.dtype, "a fold that changes the dtype")
        return x

    def reduce(
        self,
        array: ArrayLike,
        axis: Axes = 0,
        dtype: DTypeLike = None,
        out: Any = None,
        keepdims: bool = False,
        initial: Any = ...,
        where: ArrayLike = True,
    ) -> Array:
        """Folds the function over the axes."""
        name, x = self.__name__, array_of(array)
        out = out[0] if isinstance(out, tuple) else out
        axis = None if x.ndim == 0 and axis in (0, -1) else axis
        if name in _REDUCTIONS:
            return _REDUCTIONS[name](x, axis, dtype, out, keepdims, initial, where)
        require(initial is not None, "initial=None")
        initial = None if initial is ... else initial
        if name in _EXTREMES:
            return _EXTREMES[name](cast_to(x, dtype), axis, out, keepdims, initial, where)
        require(initial is None, "initial here")
        if name in _TRUTHS and dtype in (None, bool):
            return _TRUTHS[name](x, axis, out, keepdims, where=where)
        x = self._foldable(x, dtype)
        axes = axes_of(name, axis, x.ndim)
        require(where is True and x.size > 0, "where or an empty array here")
        require(name not in ("hypot", "gcd", "lcm") or (len(axes) == 1 and x.shape[axes[0]] > 1), "these axes")
        for one in axes:
            while (count := x.shape[one]) > 1:
                half = self._compute(along(x, one, slice(count // 2)), along(x, one, slice(-(count // 2), None)))
                x = (
                    xp.concat([half, along(x, one, slice(count // 2, count // 2 + 1))], axis=one)
                    if count % 2
                    else half
                )
        x = (x if keepdims else xp.squeeze(x, axis=axes)).copy()
        return deliver(name, x if x.ndim else x[()], out, "unsafe")

    def _scan(self, x: Array) -> Array:
        """The running fold along the first axis, from that of the pairs, in linear work."""
        result = x.copy()
        if len(x) > 1:
            odd = self._scan(self._compute(x[:-1:2], x[1::2]))
            result[1::2] = odd
            result[2::2] = self._compute(odd[: (len(x) - 1) // 2], x[2::2])
        return result

    def accumulate(self, array: ArrayLike, axis: int = 0, dtype: DTypeLike = None, out: Any = None) -> Array:
        """The running fold of the function along an axis."""
        name, x = self.__name__, array_of(array)
        out = out[0] if isinstance(out, tuple) else out
        require(x.ndim > 0 and isinstance(axis, int), "this axis")
        if name in _SCANS:
            return _SCANS[name](x, axis, dtype, out)
        x, axis = self._foldable(x, dtype), axis_of(name, axis, x.ndim)
        if name in ("maximum", "minimum") and x.dtype.kind != "c" and is_plain(x):
            return deliver(name, _core.running_extreme(x, axis, name == "maximum"), out, "unsafe")
        return deliver(name, xp.moveaxis(self._scan(xp.moveaxis(x, axis, 0)), 0, axis).copy(), out, "unsafe")

    def outer(self, a: ArrayLike, b: ArrayLike, /, **options: Any) -> Any:
        """The function of each element of `a` with each of `b`."""
        require(self._original.nin == 2 and self._original.signature is None, "outer here")
        x, y = array_of(a), array_of(b)
        return self.general(x[(..., *[None] * y.ndim)], y, **options)

    def at(self, a: Any, indices: Any, b: ArrayLike = None, /) -> None:
        """Applies the function in place, once for each time that an element is selected."""
        name = self.__name__
        require((name in ("add", "subtract") or name in _LANDINGS) and b is not None, "at for this function")
        target, value = target_of(name, a), array_of(b)
        if name in _LANDINGS:
            return self._land(target, indices, b, value)
        is_weak = type(b) in NUMBERS and xp.result_type(target, b) == target.dtype
        require(is_weak or np.can_cast(value.dtype, target.dtype), "values of a wider dtype here")
        value = cast_to(value, target.dtype)
        xp.add_at(target, indices, value if name == "add" else -value)

    def _land(self, target: Array, indices: Any, given: Any, value: Array) -> None:
        """NumPy computes in the dtype of both operands, even for a Python number, and rounds after each step."""
        name, kinds = _LANDINGS[self.__name__]
        require(target.dtype.kind in kinds, "at for this dtype")
        if not np.can_cast(value.dtype, target.dtype):
            keeps_order = name != "multiply" and target.dtype.kind == "f" and value.dtype.kind != "c"
            fits = type(given) is int and target.dtype.kind in "iu" and value.dtype == np.int64
            fits = fits and xp.iinfo(target).min <= given <= xp.iinfo(target).max and target.dtype != np.uint64
            require(keeps_order or fits, "values of a wider dtype here")
        value = cast_to(value, target.dtype)
        if not _core.numpy_at(f"{name}.at", target, indices, value):
            target[indices] = self._compute(target[indices], value)


_ORDERS = {
    "__call__": like_operands,
    "accumulate": like_operands,
    "outer": as_numpy_shows,
    "reduce": as_numpy_shows,
}


def _make(original: np.ufunc, how: str, implementation: _Implementation | None, **options: Any) -> Any:
    """What stands for a ufunc, or for one of its methods."""
    is_call = how == "__call__"
    label = original.__name__ if is_call else f"{original.__name__}.{how}"
    return make_function(
        original if is_call else getattr(original, how),
        implementation if is_call else getattr(implementation, how, None),
        arrange=_ORDERS.get(how) if original.signature is None else None,
        label=label,
        key=label,
        **options,
    )


def _method(how: str, doc: str) -> Any:
    def get(self: "ufunc") -> Any:
        return _make(self._original, how, self._implementation)

    get.__doc__ = doc
    return functools.cached_property(get)


class _Metaclass(type):
    def __instancecheck__(cls, instance: Any) -> bool:
        return type(instance) in (cls, np.ufunc)


class ufunc(Function, metaclass=_Metaclass):  # type: ignore[misc]
    """An elementwise function with NumPy's keywords and methods. NumPy's own are instances too."""

    __module__ = "fusible.numpy"
    __hash__ = Function.__hash__

    def __new__(
        cls, original: np.ufunc, compute: Callable[..., Any] | None = None, op: str | None = None
    ) -> "ufunc":
        implementation = None if compute is None else _Implementation(original, compute)
        self: ufunc = _make(original, "__call__", implementation, op=op, kind=cls)
        self._implementation, self._op = implementation, op
        return self

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_"):
            raise AttributeError(name)
        return getattr(self._original, name)  # nin, nout, identity and the like

    def __repr__(self) -> str:
        return repr(self._original)

    reduce = _method("reduce", "Folds the function over the axes.")
    accumulate = _method("accumulate", "The running fold of the function along an axis.")
    outer = _method("outer", "The function of each element of one array with each of another.")
    at = _method("at", "Applies the function in place, once for each time that an element is selected.")
    reduceat = _method("reduceat", "Folds the function over slices along an axis. NumPy computes it.")


COUNTERPARTS: dict[np.ufunc, ufunc] = {}


_SPECIAL: dict[str, Callable[..., Array]] = {
    "cbrt": xp.cbrt,
    "erf": xp.erf,
    "erfc": xp.erfc,
    "exp2": xp.exp2,
    "expit": xp.sigmoid,
    "expm1": xp.expm1,
    "gammaln": lambda x: xp.where(x == -np.inf, x, xp.lgamma(x)),
    "log1p": xp.log1p,
    "psi": xp.digamma,
}


@functools.lru_cache(1024)
def _of_scipy(original: np.ufunc) -> Any:
    """What stands for a ufunc of `scipy.special` that is one of our ops."""
    name = original.__name__
    if name not in _SPECIAL or getattr(sys.modules.get("scipy.special"), name, None) is not original:
        return None

    def compute(x: Any) -> Array:
        (x,) = promoted(original, [operand(x)])
        require(x.dtype.kind == "f", "complex numbers here")
        return _SPECIAL[name](x)

    return _make(original, "__call__", _Implementation(original, compute), always_gives_ndarrays=False)


def counterpart(original: np.ufunc, how: str) -> Any:
    """What answers a call of one of NumPy's own ufuncs, or of its methods, that is given an Array."""
    if how == "__call__" and (ours := _of_scipy(original)) is not None:
        return ours
    if original not in COUNTERPARTS:
        return _make(original, how, None, always_gives_ndarrays=False)
    return _own_counterpart(COUNTERPARTS[original], how)


@functools.cache
def _own_counterpart(ours: ufunc, how: str) -> Any:
    op = ours._op if how == "__call__" else None
    return _make(ours._original, how, ours._implementation, op=op, always_gives_ndarrays=False)
