"""Order statistics, weighted means and covariances."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from .. import _core
from .. import _standard as xp
from .._core import Array
from .._fallback import Exchange
from ._dispatch import (
    ArrayLike,
    Axes,
    DTypeLike,
    array_of,
    axes_of,
    cast_to,
    deliver,
    filled,
    implements,
    inexact,
    real_array_of,
    require,
)
from ._order import as_numpy_shows
from ._shapes import atleast_2d

__all__ = [
    "average", "corrcoef", "cov", "median", "nanmedian", "nanpercentile", "nanquantile", "percentile", "quantile",
]  # fmt: skip

_ROUNDINGS = {"lower": xp.floor, "higher": xp.ceil, "nearest": xp.round}


class _Ranked:
    """The elements of each slice in order, in a last axis, and how many of them count."""

    def __init__(self, function: str, x: Array, axis: Axes, skips_nan: bool) -> None:
        axes = axes_of(function, axis, x.ndim)
        require(x.size > 0, "an empty array here")
        self._shape = tuple(extent for i, extent in enumerate(x.shape) if i not in axes)
        self._kept = tuple(1 if i in axes else extent for i, extent in enumerate(x.shape))
        rows = xp.moveaxis(x, axes, tuple(range(x.ndim - len(axes), x.ndim))).reshape(math.prod(self._shape), -1)
        self._rows = xp.sort(rows)
        self.count = filled((1, 1), rows.shape[1])
        self._is_nan = xp.isnan(self._rows[:, :1] if skips_nan else self._rows[:, -1:])
        if skips_nan:
            self.count = xp.maximum(xp.sum(~xp.isnan(rows), axis=1, keepdims=True), 1)

    def at(self, ranks: Array) -> Array:
        return xp.take_along_axis(self._rows, cast_to(ranks, np.int64), axis=1)

    def finish(self, values: Array, leading: tuple[int, ...], keepdims: bool) -> Array:
        """From a column for each quantile to the shape of the result."""
        values = xp.where(self._is_nan, np.nan, values) if values.dtype.kind == "f" else values
        result = values.T.reshape(leading + (self._kept if keepdims else self._shape)).copy()
        return result if result.ndim else result[()]


def _median(name: str, doc: str) -> Callable[..., Array]:
    def median(
        a: ArrayLike, axis: Axes = None, out: Any = None, overwrite_input: bool = False, keepdims: bool = False
    ) -> Array:
        x = real_array_of(a)
        ranked = _Ranked(name, x, axis, name.startswith("nan"))
        low, high = inexact(ranked.at((ranked.count - 1) // 2)), inexact(ranked.at(ranked.count // 2))
        middle = xp.where(ranked.count % 2 == 1, low, xp.mean(xp.stack([low, high]), axis=0))
        return deliver(name, ranked.finish(middle, (), keepdims), out)

    median.__name__, median.__qualname__, median.__doc__ = name, name, doc
    return implements(median)


median = _median("median", "The middle element along the axes, or the mean of the middle two.")
nanmedian = _median("nanmedian", "`median` of the elements that are not NaN.")


def _quantile(name: str, whole: int, doc: str) -> Callable[..., Array]:
    def quantile(
        a: ArrayLike,
        q: ArrayLike,
        axis: Axes = None,
        out: Any = None,
        overwrite_input: bool = False,
        method: str = "linear",
        keepdims: bool = False,
    ) -> Array:
        require(method in ("linear", "midpoint", *_ROUNDINGS), f"the method {method!r}")
        x, q = real_array_of(a), Exchange(name).shared(q)
        dtype = getattr(np, name)(np.zeros(1, x.dtype), q, method=method).dtype  # and NumPy has checked q
        ranked = _Ranked(name, x, axis, name.startswith("nan"))
        # The other methods jump at whole positions, so those must round as NumPy's do for a float32 q.
        is_single = method != "linear" and np.asarray(q).dtype == np.float32
        fractions = array_of(np.ravel(np.true_divide(q, whole, dtype=np.float32 if is_single else float)))
        last = ranked.count - 1
        position = xp.minimum(cast_to(last, fractions.dtype) * fractions, last)
        if method in _ROUNDINGS:
            values = ranked.at(_ROUNDINGS[method](position))
        else:
            below = xp.floor(position)
            low, high = (cast_to(ranked.at(i), dtype) for i in (below, xp.minimum(below + 1, last)))
            share = cast_to(position - below if method == "linear" else xp.where(position > below, 0.5, 0), dtype)
            values = xp.where(share < 0.5, low + (high - low) * share, high - (high - low) * (1 - share))
        result = ranked.finish(cast_to(values, dtype), np.shape(q), keepdims)
        fractions_like_q = np.zeros([min(extent, 3) for extent in np.shape(q)]).tolist()
        arguments = {"axis": axis, "method": method, "keepdims": keepdims}
        return deliver(name, as_numpy_shows(getattr(np, name), result, (x, fractions_like_q), arguments), out)

    quantile.__name__, quantile.__qualname__, quantile.__doc__ = name, name, doc
    return implements(quantile)


quantile = _quantile("quantile", 1, "The value below which a fraction `q` of the elements along the axes lie.")
percentile = _quantile("percentile", 100, "`quantile`, with `q` from 0 to 100.")
nanquantile = _quantile("nanquantile", 1, "`quantile` of the elements that are not NaN.")
nanpercentile = _quantile("nanpercentile", 100, "`percentile` of the elements that are not NaN.")


@implements
def average(
    a: ArrayLike, axis: Axes = None, weights: ArrayLike = None, returned: bool = False, *, keepdims: bool = False
) -> Any:
    """The weighted mean over the axes, and with `returned` the sum of the weights."""
    x = array_of(a)
    axes = axes_of("average", axis, x.ndim)
    if weights is None:
        mean = xp.mean(x, axis=axes, keepdims=keepdims)
        return (mean, xp.zeros_like(mean) + math.prod(x.shape[one] for one in axes)) if returned else mean
    w = array_of(weights)
    if w.shape != x.shape:
        if axis is None or w.shape != tuple(x.shape[one] for one in axes):
            problem = TypeError if axis is None else ValueError
            raise problem(f"average: weights of shape {w.shape} do not fit axis {axis} of shape {x.shape}")
        w = xp.moveaxis(w[(..., *[None] * (x.ndim - w.ndim))], tuple(range(w.ndim)), axes)
    w = cast_to(w, xp.result_type(inexact(x), w))
    total = xp.sum(w, axis=axes, keepdims=keepdims)
    if _core.peek(total) is not None and xp.any(total == 0):
        raise ZeroDivisionError("average: the weights sum to zero")
    mean = xp.sum(x * w, axis=axes, keepdims=keepdims) / total
    return (mean, xp.zeros_like(mean) + total) if returned else mean


def _variables(m: ArrayLike, rowvar: bool, is_second: bool) -> Array:
    x = array_of(m)
    if x.ndim > 2:
        raise ValueError(f"cov: an array of shape {x.shape} has more than 2 axes")
    require(x.size > 0, "an empty array here")
    is_one_row = x.ndim < 2 or (is_second and len(x) == 1)
    return atleast_2d(x) if rowvar or is_one_row else x.T


@implements
def cov(
    m: ArrayLike,
    y: ArrayLike = None,
    rowvar: bool = True,
    bias: bool = False,
    ddof: int | None = None,
    *,
    dtype: DTypeLike = None,
) -> Array:
    """The covariance matrix of variables that are rows, or columns."""
    if ddof is not None and ddof != int(ddof):
        raise ValueError(f"cov: ddof must be whole, and is {ddof}")
    x = _variables(m, rowvar, False)
    x = x if y is None else xp.concat([x, _variables(y, rowvar, True)])
    x = cast_to(x, xp.result_type(x, np.float64) if dtype is None else dtype)
    require(x.dtype.kind in "fc", "an integer dtype here")
    freedom = x.shape[1] - ((0 if bias else 1) if ddof is None else int(ddof))
    centred = x - xp.mean(x, axis=1, keepdims=True)
    products = centred @ (xp.conj(centred) if x.dtype.kind == "c" else centred).T
    return xp.squeeze(products * (1 / freedom if freedom > 0 else math.inf), axis=None)


@implements
def corrcoef(x: ArrayLike, y: ArrayLike = None, rowvar: bool = True, *, dtype: DTypeLike = None) -> Array:
    """The matrix of Pearson's correlations of variables that are rows, or columns."""
    c = cov(array_of(x), y if y is None else array_of(y), rowvar, dtype=dtype)
    if c.ndim == 0:
        return c / c
    spread = xp.sqrt(xp.real(_core.diagonal(c, 0, 0, 1)))
    c = c / spread[:, None] / spread
    if c.dtype.kind == "c":
        return xp.make_complex(xp.clip(xp.real(c), -1, 1), xp.clip(xp.imag(c), -1, 1))
    return xp.clip(c, -1, 1)
