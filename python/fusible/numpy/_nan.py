"""Reductions that skip NaN. The medians and quantiles are with their kin in `_statistics`."""

from typing import Any, cast

import numpy as np

from .. import _core
from .. import _standard as xp
from .._core import Array
from . import _reductions
from ._dispatch import ArrayLike, Axes, DTypeLike, array_of, deliver, implements, mask_of, real_array_of, target_of

__all__ = [
    "nanargmax", "nanargmin", "nancumprod", "nancumsum", "nanmax", "nanmean", "nanmin", "nanprod", "nanstd",
    "nansum", "nanvar",
]  # fmt: skip


def _filled(a: ArrayLike, value: float) -> Array:
    x = array_of(a)
    return xp.where(xp.isnan(x), value, x) if x.dtype.kind in "fc" else x


def _numbers(function: str, x: Array, where: ArrayLike) -> Any:
    """`where`, without the places of NaN."""
    return ~xp.isnan(x) & mask_of(function, where, x.shape) if x.dtype.kind in "fc" else where


@implements
def nansum(a: ArrayLike, *arguments: Any, **options: Any) -> Array:
    """`sum`, with NaN taken as 0."""
    return _reductions.sum(_filled(a, 0), *arguments, **options)


@implements
def nanprod(a: ArrayLike, *arguments: Any, **options: Any) -> Array:
    """`prod`, with NaN taken as 1."""
    return _reductions.prod(_filled(a, 1), *arguments, **options)


@implements
def nancumsum(a: ArrayLike, axis: int | None = None, dtype: DTypeLike = None, out: Any = None) -> Array:
    """`cumsum`, with NaN taken as 0."""
    return _reductions.cumsum(_filled(a, 0), axis, dtype, out)


@implements
def nancumprod(a: ArrayLike, axis: int | None = None, dtype: DTypeLike = None, out: Any = None) -> Array:
    """`cumprod`, with NaN taken as 1."""
    return _reductions.cumprod(_filled(a, 1), axis, dtype, out)


def _check_out(function: str, x: Array, out: Any) -> None:
    if out is not None and x.dtype.kind in "fc" and target_of(function, out).dtype.kind not in "fc":
        raise TypeError(f"{function}: out must hold floats, as the array does")


@implements
def nanmean(
    a: ArrayLike,
    axis: Axes = None,
    dtype: DTypeLike = None,
    out: Any = None,
    keepdims: bool = False,
    *,
    where: ArrayLike = True,
) -> Array:
    """`mean` of the elements that are not NaN."""
    x = array_of(a)
    _check_out("nanmean", x, out)
    return _reductions.mean(x, axis, dtype, out, keepdims, where=_numbers("nanmean", x, where))


def _spread(name: str, doc: str) -> Any:
    def spread(
        a: ArrayLike,
        axis: Axes = None,
        dtype: DTypeLike = None,
        out: Any = None,
        ddof: float = 0,
        keepdims: bool = False,
        *,
        where: ArrayLike = True,
        mean: ArrayLike = None,
        correction: float | None = None,
    ) -> Array:
        x = array_of(a)
        _check_out(name, x, out)
        mask = _numbers(name, x, where)
        result: Array = getattr(_reductions, name.removeprefix("nan"))(
            x, axis, dtype, None, ddof, keepdims, where=mask, mean=mean, correction=correction
        )
        if x.dtype.kind in "fc":  # too few numbers give NaN here, where `var` divides by 0
            result = xp.where(xp.sum(mask, axis=axis, keepdims=keepdims) > (correction or ddof), result, np.nan)
        return deliver(name, result, out, "unsafe")

    spread.__name__, spread.__qualname__, spread.__doc__ = name, name, doc
    return implements(spread)


nanvar = _spread("nanvar", "`var` of the elements that are not NaN.")
nanstd = _spread("nanstd", "`std` of the elements that are not NaN.")


def _extreme(reduce: Any, filler: float, x: Array, axis: Axes, keepdims: bool, initial: Any, where: Any) -> Array:
    if x.dtype.kind != "f":
        return cast(Array, reduce(x, axis, None, keepdims, initial, where))
    start = None if initial is None else _filled(initial, filler)
    result = reduce(_filled(x, filler), axis, None, keepdims, start, where)
    is_void = _reductions.all(xp.isnan(x), axis, None, keepdims, where=where)
    return xp.where(is_void if initial is None else is_void & xp.isnan(initial), np.nan, result)


@implements
def nanmax(
    a: ArrayLike,
    axis: Axes = None,
    out: Any = None,
    keepdims: bool = False,
    initial: Any = None,
    where: ArrayLike = True,
) -> Array:
    """`max` of the elements that are not NaN, or NaN if there are none."""
    result = _extreme(_reductions.max, -np.inf, real_array_of(a), axis, keepdims, initial, where)
    return deliver("nanmax", result, out, "unsafe")


@implements
def nanmin(
    a: ArrayLike,
    axis: Axes = None,
    out: Any = None,
    keepdims: bool = False,
    initial: Any = None,
    where: ArrayLike = True,
) -> Array:
    """`min` of the elements that are not NaN, or NaN if there are none."""
    result = _extreme(_reductions.min, np.inf, real_array_of(a), axis, keepdims, initial, where)
    return deliver("nanmin", result, out, "unsafe")


def _position(name: str, find: Any, filler: float, x: Array, axis: int | None, keepdims: bool) -> Array:
    position: Array = find(_filled(x, filler), axis=axis, keepdims=keepdims)
    if x.dtype.kind != "f":
        return position
    is_hopeless = xp.all(xp.isnan(x), axis=axis, keepdims=keepdims)
    if _core.peek(x) is None:  # under a trace there are no values to check
        return xp.where(is_hopeless, -1, position)
    if xp.any(is_hopeless):
        raise ValueError(f"{name}: All-NaN slice encountered")
    return position


@implements
def nanargmax(a: ArrayLike, axis: int | None = None, out: Any = None, *, keepdims: bool = False) -> Array:
    """The position of the first greatest element that is not NaN."""
    return deliver("nanargmax", _position("nanargmax", xp.argmax, -np.inf, real_array_of(a), axis, keepdims), out)


@implements
def nanargmin(a: ArrayLike, axis: int | None = None, out: Any = None, *, keepdims: bool = False) -> Array:
    """The position of the first least element that is not NaN."""
    return deliver("nanargmin", _position("nanargmin", xp.argmin, np.inf, real_array_of(a), axis, keepdims), out)
