"""Reductions and running totals, with NumPy's `dtype`, `out`, `initial` and `where`."""

import builtins
import math
from collections.abc import Callable
from typing import Any

import numpy as np

from .. import _core
from .. import _standard as xp
from .._core import Array
from ._dispatch import (
    ArrayLike,
    Axes,
    DType,
    DTypeLike,
    alias,
    array_of,
    axes_of,
    cast_to,
    deliver,
    implements,
    inexact,
    mask_of,
    operand,
    optional_dtype,
    require,
    target_of,
    vector_unless_axis,
)

__all__ = [
    "all", "amax", "amin", "any", "argmax", "argmin", "count_nonzero", "cumprod", "cumsum", "cumulative_prod",
    "cumulative_sum", "max", "mean", "min", "prod", "ptp", "std", "sum", "var",
]  # fmt: skip


def _masked(function: str, x: Array, where: ArrayLike, filler: Any) -> Array:
    return x if where is True else xp.where(mask_of(function, where, x.shape), x, filler)


def _accumulator(function: str, x: Array, dtype: DTypeLike, out: Any) -> DType | None:
    if dtype is None and out is not None:
        return xp.result_type(x.dtype, target_of(function, out).dtype)
    return optional_dtype(dtype)


def _in_dtype(x: Array, dtype: DType | None) -> Array:
    """`x` without the imaginary parts that a reduction in `dtype` would refuse to drop."""
    return cast_to(x, dtype) if x.dtype.kind == "c" else x


def _is_negative_zero(x: Any) -> bool:
    return isinstance(x, float | complex | np.inexact) and builtins.any(
        part == 0 and np.signbit(part) for part in (x.real, x.imag)
    )


def _start(function: str, initial: Any, dtype: DType) -> Array:
    return _core.full(function, (), operand(initial), dtype)


@implements
def sum(
    a: ArrayLike,
    axis: Axes = None,
    dtype: DTypeLike = None,
    out: Any = None,
    keepdims: bool = False,
    initial: Any = ...,
    where: ArrayLike = True,
) -> Array:
    """The sum over the axes."""
    require(not _is_negative_zero(initial), "initial=-0.0")  # our sums start from 0.0
    x = _masked("sum", array_of(a), where, False)
    dtype = _accumulator("sum", x, dtype, out)
    total = xp.sum(_in_dtype(x, dtype), axis=axis, dtype=dtype, keepdims=keepdims)
    return deliver("sum", total if initial is ... else total + _start("sum", initial, total.dtype), out, "unsafe")


@implements
def prod(
    a: ArrayLike,
    axis: Axes = None,
    dtype: DTypeLike = None,
    out: Any = None,
    keepdims: bool = False,
    initial: Any = ...,
    where: ArrayLike = True,
) -> Array:
    """The product over the axes."""
    x = _masked("prod", array_of(a), where, True)
    dtype = _accumulator("prod", x, dtype, out)
    total = xp.prod(_in_dtype(x, dtype), axis=axis, dtype=dtype, keepdims=keepdims)
    return deliver("prod", total if initial is ... else total * _start("prod", initial, total.dtype), out, "unsafe")


def _extreme(name: str, x: Array, axis: Axes, keepdims: bool, initial: Any, where: ArrayLike) -> Array:
    require(x.dtype.kind != "c" or _core.is_traced(x), "complex numbers here")  # NumPy gives the first NaN as it is
    reduce, combine = (xp.max, xp.maximum) if name == "max" else (xp.min, xp.minimum)
    if initial is None:
        if where is not True:
            raise ValueError(f"{name}: where needs initial, since it may select nothing")
        return reduce(x, axis=axis, keepdims=keepdims)
    start = _start(name, initial, x.dtype)
    if 0 in (x.shape[one] for one in axes_of(name, axis, x.ndim)):
        return xp.where(xp.all(x, axis=axis, keepdims=keepdims), start, start)
    return combine(reduce(_masked(name, x, where, start), axis=axis, keepdims=keepdims), start)


@implements
def max(
    a: ArrayLike,
    axis: Axes = None,
    out: Any = None,
    keepdims: bool = False,
    initial: Any = None,
    where: ArrayLike = True,
) -> Array:
    """The greatest element along the axes; NaN if there is one."""
    return deliver("max", _extreme("max", array_of(a), axis, keepdims, initial, where), out, "unsafe")


@implements
def min(
    a: ArrayLike,
    axis: Axes = None,
    out: Any = None,
    keepdims: bool = False,
    initial: Any = None,
    where: ArrayLike = True,
) -> Array:
    """The least element along the axes; NaN if there is one."""
    return deliver("min", _extreme("min", array_of(a), axis, keepdims, initial, where), out, "unsafe")


amax, amin = alias("amax", max), alias("amin", min)


@implements
def ptp(a: ArrayLike, axis: Axes = None, out: Any = None, keepdims: bool = False) -> Array:
    """The greatest element along the axes minus the least."""
    x = array_of(a)
    return deliver("ptp", xp.max(x, axis=axis, keepdims=keepdims) - xp.min(x, axis=axis, keepdims=keepdims), out)


@implements
def all(
    a: ArrayLike, axis: Axes = None, out: Any = None, keepdims: bool = False, *, where: ArrayLike = True
) -> Array:
    """Whether every element along the axes is nonzero."""
    return deliver("all", xp.all(_masked("all", array_of(a), where, True), axis=axis, keepdims=keepdims), out)


@implements
def any(
    a: ArrayLike, axis: Axes = None, out: Any = None, keepdims: bool = False, *, where: ArrayLike = True
) -> Array:
    """Whether some element along the axes is nonzero."""
    return deliver("any", xp.any(_masked("any", array_of(a), where, False), axis=axis, keepdims=keepdims), out)


@implements
def argmax(a: ArrayLike, axis: int | None = None, out: Any = None, *, keepdims: bool = False) -> Array:
    """The position of the first greatest element, or of the first NaN."""
    return deliver("argmax", xp.argmax(array_of(a), axis=axis, keepdims=keepdims), out)


@implements
def argmin(a: ArrayLike, axis: int | None = None, out: Any = None, *, keepdims: bool = False) -> Array:
    """The position of the first least element, or of the first NaN."""
    return deliver("argmin", xp.argmin(array_of(a), axis=axis, keepdims=keepdims), out)


@implements
def count_nonzero(a: ArrayLike, axis: Axes = None, *, keepdims: bool = False) -> Array:
    """How many elements along the axes are nonzero."""
    return xp.count_nonzero(array_of(a), axis=axis, keepdims=keepdims)


# ---- means and spreads


def _widened(x: Array) -> Array:
    return cast_to(x, np.float32) if x.dtype == np.float16 else x


def _floating(x: Array, dtype: DTypeLike) -> Array:
    require(dtype is None or np.dtype(dtype).kind in "fc", "an integer dtype here")
    return inexact(cast_to(x, dtype))


def _mean_where(x: Array, mask: Array, axis: Axes, keepdims: bool, ddof: float = 0) -> Array:
    total = xp.sum(xp.where(mask, x, 0), axis=axis, keepdims=keepdims)
    count = xp.sum(mask, axis=axis, keepdims=keepdims) - ddof
    return total / cast_to(xp.maximum(count, 0), np.finfo(total.dtype).dtype)


@implements
def mean(
    a: ArrayLike,
    axis: Axes = None,
    dtype: DTypeLike = None,
    out: Any = None,
    keepdims: bool = False,
    *,
    where: ArrayLike = True,
) -> Array:
    """The mean over the axes."""
    if dtype is None and out is None and where is True:
        return xp.mean(array_of(a), axis=axis, keepdims=keepdims)
    x = _floating(array_of(a), dtype)
    if where is True:
        return deliver("mean", xp.mean(x, axis=axis, keepdims=keepdims), out, "unsafe")
    result = _mean_where(_widened(x), mask_of("mean", where, x.shape), axis, keepdims)
    return deliver("mean", cast_to(result, x.dtype), out, "unsafe")


def _count(function: str, x: Array, axis: Axes) -> float:
    """How many elements each result is taken from. A symbolic extent counts as large."""
    extents = (x.shape[one] for one in axes_of(function, axis, x.ndim))
    return math.prod(extent if isinstance(extent, int) else math.inf for extent in extents)


def _deviation(variance: Array) -> Array:
    """The square root. At 0 it has the derivatives of `hypot`, as `fusible.std` has there."""
    if not _core.is_traced(variance):
        return xp.sqrt(variance)
    return xp.where(variance == 0, xp.hypot(variance, 0), xp.sqrt(xp.where(variance == 0, 1, variance)))


def _spread(name: str, finish: Callable[[Array], Array], doc: str) -> Callable[..., Array]:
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
        if correction is not None and ddof != 0:
            raise ValueError(f"{name}: give ddof or correction, and not both")
        ddof = float(ddof if correction is None else correction)
        x = array_of(a)
        require(dtype is None or "c" not in (x.dtype.kind, np.dtype(dtype).kind), "a dtype with complex numbers")
        x = x if dtype is None else _floating(x, dtype)
        if where is True and mean is None and (ddof <= 0 or _count(name, x, axis) > ddof):
            return deliver(name, getattr(xp, name)(x, axis=axis, correction=ddof, keepdims=keepdims), out, "unsafe")
        x, mask = inexact(x), mask_of(name, where, x.shape)
        centre = _mean_where(_widened(x), mask, axis, True) if mean is None else operand(mean)
        deviation = _widened(x) - centre
        result = finish(_mean_where(xp.real(deviation * xp.conj(deviation)), mask, axis, keepdims, ddof))
        dtype = x.dtype if mean is None or dtype is not None else xp.result_type(x, centre)
        return deliver(name, cast_to(result, np.finfo(dtype).dtype), out, "unsafe")

    spread.__name__, spread.__qualname__, spread.__doc__ = name, name, doc
    return implements(spread)


var = _spread("var", lambda variance: variance, "The sum of squared deviations from the mean, over count - ddof.")
std = _spread("std", _deviation, "The square root of `var`.")


# ---- running totals


def _running(name: str, scan: Any, x: ArrayLike, axis: Any, dtype: DTypeLike, out: Any, initial: bool) -> Array:
    array, axis = vector_unless_axis(name, x, axis)
    dtype = _accumulator(name, array, dtype, out)
    return deliver(
        name, scan(_in_dtype(array, dtype), axis=axis, dtype=dtype, include_initial=initial), out, "unsafe"
    )


def _only_axis(name: str, x: Array, axis: int | None) -> int | None:
    if axis is None and x.ndim > 1:
        raise ValueError(f"{name}: an array of shape {x.shape} needs an axis")
    return axis


@implements
def cumsum(a: ArrayLike, axis: int | None = None, dtype: DTypeLike = None, out: Any = None) -> Array:
    """The running sum along an axis, or of the elements in C order."""
    return _running("cumsum", xp.cumulative_sum, a, axis, dtype, out, False)


@implements
def cumprod(a: ArrayLike, axis: int | None = None, dtype: DTypeLike = None, out: Any = None) -> Array:
    """The running product along an axis, or of the elements in C order."""
    return _running("cumprod", xp.cumulative_prod, a, axis, dtype, out, False)


@implements
def cumulative_sum(
    x: ArrayLike,
    /,
    *,
    axis: int | None = None,
    dtype: DTypeLike = None,
    out: Any = None,
    include_initial: bool = False,
) -> Array:
    """The running sum along an axis, which may start with 0."""
    axis = _only_axis("cumulative_sum", array := array_of(x), axis)
    return _running("cumulative_sum", xp.cumulative_sum, array, axis, dtype, out, include_initial)


@implements
def cumulative_prod(
    x: ArrayLike,
    /,
    *,
    axis: int | None = None,
    dtype: DTypeLike = None,
    out: Any = None,
    include_initial: bool = False,
) -> Array:
    """The running product along an axis, which may start with 1."""
    axis = _only_axis("cumulative_prod", array := array_of(x), axis)
    return _running("cumulative_prod", xp.cumulative_prod, array, axis, dtype, out, include_initial)
