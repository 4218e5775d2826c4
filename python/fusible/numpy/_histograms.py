"""Counting elements in bins."""

import operator
from typing import Any

import numpy as np

from .. import _core
from .. import _standard as xp
from .._core import Array
from .._fallback import Exchange
from ._dispatch import (
    ArrayLike,
    array_of,
    cast_to,
    converted,
    filled,
    flattened,
    implements,
    indices_of,
    real_array_of,
    require,
)

__all__ = ["bincount", "digitize", "histogram", "histogram_bin_edges"]


def _totals(positions: Array, count: int, weights: Array | None) -> Array:
    totals = filled(count, 0, np.int64 if weights is None else weights.dtype)
    xp.add_at(totals, positions, 1 if weights is None else weights)
    return totals


def _extremes(x: Array) -> np.ndarray[Any, Any]:
    """The least and greatest elements. They only place bins, so they have no gradient to lose."""
    if x.size == 0:
        return np.zeros(0, x.dtype)
    x = xp.stop_gradient(x)
    low, high = xp.min(x), xp.max(x)
    xp.eval(low, high)
    return np.array([low.item(), high.item()], x.dtype)


@implements
def bincount(x: ArrayLike, /, weights: ArrayLike = None, minlength: int = 0) -> Array:
    """How often each of 0, 1, 2, ... comes, or the sum of its weights."""
    positions, minlength = indices_of("bincount", x), operator.index(minlength)
    w = None if weights is None else cast_to(real_array_of(weights), np.float64)
    if positions.ndim != 1 or (w is not None and w.shape != positions.shape):
        raise ValueError(f"bincount: expected a vector, and weights of its shape, but got shape {positions.shape}")
    extremes = _extremes(positions).tolist()
    if min([*extremes, minlength]) < 0:
        raise ValueError("bincount: an element or minlength is negative")
    return _totals(positions, max(extremes[1] + 1 if extremes else 0, minlength), w if extremes else None)


def _edges(function: str, x: Array, bins: Any, range: Any) -> np.ndarray[Any, Any]:
    """NumPy's edges, for which only the extremes of the data matter."""
    require(not isinstance(bins, str), "estimating the number of bins")
    bins, range = Exchange(function).shared((bins, range))
    sample = _extremes(x) if range is None and np.ndim(bins) == 0 else np.zeros(0, x.dtype)
    return np.histogram_bin_edges(sample, bins, range)


def _samples(a: ArrayLike) -> Array:
    x = real_array_of(a)
    return cast_to(x, np.uint8) if x.dtype == bool else x


@implements
def histogram_bin_edges(a: ArrayLike, bins: Any = 10, range: Any = None) -> Array:
    """The edges of the bins that `histogram` would use."""
    return converted(_edges("histogram_bin_edges", _samples(a), bins, range))


def _even_bin(x: Array, bounds: np.ndarray[Any, Any], edges: Array) -> Array:
    """The bin among equal ones, estimated and then mended where rounding put it one off."""
    count, first = len(bounds) - 1, float(bounds[0])
    scaled = (cast_to(x, np.float64) - first) / (float(bounds[-1]) - first) * count
    guess = xp.clip(cast_to(scaled, np.int64), 0, count - 1)
    low, high = (xp.take(part, guess, mode="clip") for part in (edges[:-1], edges[1:]))
    return guess - cast_to(x < low, np.int64) + (x >= high)


@implements
def histogram(
    a: ArrayLike, bins: Any = 10, range: Any = None, density: bool | None = None, weights: ArrayLike = None
) -> tuple[Array, Array]:
    """The count or total weight in each bin, and the bins' edges. Only the last bin holds its upper edge."""
    x, w = _samples(a), None if weights is None else array_of(weights)
    if w is not None and w.shape != x.shape:
        raise ValueError(f"histogram: weights of shape {w.shape} do not fit data of shape {x.shape}")
    bounds = _edges("histogram", x, bins, range)
    x, edges, count = flattened(x), converted(bounds), len(bounds) - 1
    require(count > 0 and (w is None or w.dtype != bool), "no bins, or boolean weights")
    found = _even_bin(x, bounds, edges) if np.ndim(bins) == 0 else xp.searchsorted(edges, x, side="right") - 1
    # One more bin takes what lies outside the others.
    positions = xp.where((x >= edges[0]) & (x <= edges[-1]), xp.clip(found, 0, count - 1), count)
    wide = (
        None
        if w is None
        else cast_to(flattened(w), np.promote_types(w.dtype, "f8") if w.dtype.kind in "fc" else None)
    )
    totals = cast_to(_totals(positions, count + 1, wide)[:count], None if w is None else w.dtype)
    return totals / cast_to(xp.diff(edges), np.float64) / xp.sum(totals) if density else totals, edges


@implements
def digitize(x: ArrayLike, bins: ArrayLike, right: bool = False) -> Array:
    """The number of the bin that holds each element, for edges that rise or fall."""
    values, edges = real_array_of(x), real_array_of(bins)
    require(edges.ndim == 1 and _core.peek(edges) is not None, "these bins")
    side: Any = "left" if right else "right"
    if not xp.any(edges[1:] < edges[:-1]):
        return xp.searchsorted(edges, values, side=side)
    if xp.any(edges[1:] > edges[:-1]):
        raise ValueError("digitize: the bins must rise or fall throughout")
    return len(edges) - xp.searchsorted(edges[::-1], values, side=side)
