"""Sorting, searching and sets."""

import operator
from typing import Any

import numpy as np

from .. import _core
from .. import _standard as xp
from .._core import Array
from ._dispatch import (
    ArrayLike,
    array_of,
    cast_to,
    flattened,
    implements,
    never_scalar,
    real_array_of,
    require,
    vector_unless_axis,
)

__all__ = [
    "argpartition", "argsort", "intersect1d", "isin", "lexsort", "partition", "searchsorted", "setdiff1d", "sort",
    "union1d", "unique", "unique_all", "unique_counts", "unique_inverse", "unique_values",
]  # fmt: skip


def _check_options(function: str, kind: Any, order: Any, stable: bool | None) -> None:
    """Every kind is met by a stable sort."""
    if kind is not None and (stable is not None or str(kind)[:1].lower() not in ("q", "m", "h", "s")):
        raise ValueError(f"{function}: kind={kind!r} is unknown, or is given along with stable")
    require(order is None, "fields")


@implements
def sort(
    a: ArrayLike, axis: int | None = -1, kind: str | None = None, order: Any = None, *, stable: bool | None = None
) -> Array:
    """The elements in ascending order along an axis, with NaN last."""
    _check_options("sort", kind, order, stable)
    x = real_array_of(a)
    return xp.sort(flattened(x)) if axis is None else xp.sort(x, axis=axis)


@implements
def argsort(
    a: ArrayLike, axis: int | None = -1, kind: str | None = None, order: Any = None, *, stable: bool | None = None
) -> Array:
    """The positions that sort an axis. Equal elements keep their order."""
    _check_options("argsort", kind, order, stable)
    x, axis = vector_unless_axis("argsort", real_array_of(a), axis)
    return xp.argsort(x, axis=axis)


def _partitioned(a: ArrayLike, kth: Any, axis: int | None, kind: str, order: Any, gives_positions: bool) -> Array:
    x, ranks = real_array_of(a), np.asarray(kth)
    require(kind == "introselect" and order is None and (x.ndim > 0 or axis is None), "these options")
    x, axis = vector_unless_axis("partition", x, axis)
    require(ranks.dtype.kind in "iu" and ranks.ndim <= 1 and ranks.size > 0, "this kth")
    if not isinstance(n := x.shape[axis], int):
        return xp.argsort(x, axis=axis) if gives_positions else xp.sort(x, axis=axis)
    listed = ranks.reshape(-1).tolist()
    require(-n <= min(listed) and max(listed) < n, "a kth that is out of bounds")
    listed = [rank % n for rank in listed]
    return _core.partition(x, axis, False, (min(listed), max(listed) + 1), gives_positions)


@implements
def partition(a: ArrayLike, kth: Any, axis: int | None = -1, kind: str = "introselect", order: Any = None) -> Array:
    """The elements, with each `kth` where a sort would put it, none greater before it and none less after it."""
    return _partitioned(a, kth, axis, kind, order, False)


@implements
def argpartition(
    a: ArrayLike, kth: Any, axis: int | None = -1, kind: str = "introselect", order: Any = None
) -> Array:
    """The positions that partition an axis."""
    return _partitioned(a, kth, axis, kind, order, True)


@implements
def lexsort(keys: Any, axis: int = -1) -> Array:
    """The positions that sort by the last key, then by the one before it, and so on."""
    arrays = [real_array_of(key) for key in keys]
    require(len({key.shape for key in arrays}) == 1 and arrays[0].ndim > 0, "these keys")
    order = xp.argsort(arrays[0], axis=axis)
    for key in arrays[1:]:
        order = xp.take_along_axis(
            order, xp.argsort(xp.take_along_axis(key, order, axis=axis), axis=axis), axis=axis
        )
    return order


@implements
def searchsorted(a: ArrayLike, v: ArrayLike, side: Any = "left", sorter: ArrayLike = None) -> Array:
    """Where each of `v` would go in a sorted vector."""
    table, values = real_array_of(a), real_array_of(v)
    common = np.promote_types(table.dtype, values.dtype)
    if common.kind == "f":  # as NumPy does, this rounds 64-bit integers; narrower ones are exact either way
        table, values = (
            cast_to(x, common) if x.dtype.kind in "iu" and x.itemsize == 8 else x for x in (table, values)
        )
    order = None if sorter is None else array_of(sorter)
    require(order is None or _core.is_traced(order) or not xp.any(order < 0), "a negative position in sorter")
    return xp.searchsorted(table, values, side=side, sorter=order)


@implements
def unique(
    ar: ArrayLike,
    return_index: bool = False,
    return_inverse: bool = False,
    return_counts: bool = False,
    axis: int | None = None,
    *,
    equal_nan: bool = True,
    sorted: bool = True,
) -> Any:
    """The distinct elements in order, and if asked, their first positions, each element's rank and their counts."""
    x = real_array_of(ar)
    require(axis is None or (x.ndim == 1 and operator.index(axis) in (0, -1)), "an axis here")
    results: Any = _core.unique(x, return_index, return_inverse, return_counts, equal_nan)
    return results[0] if len(results) == 1 else results


@implements
def unique_values(x: ArrayLike, /) -> Array:
    """The distinct elements, with each NaN apart."""
    return xp.unique_values(array_of(x))


@implements
def unique_counts(x: ArrayLike, /) -> Any:
    """The distinct elements and how often each comes."""
    return xp.unique_counts(array_of(x))


@implements
def unique_inverse(x: ArrayLike, /) -> Any:
    """The distinct elements, and the position among them of each element."""
    return xp.unique_inverse(array_of(x))


@implements
def unique_all(x: ArrayLike, /) -> Any:
    """The distinct elements, their first positions, the position among them of each element, and their counts."""
    return xp.unique_all(array_of(x))


@implements
def isin(element: ArrayLike, test_elements: ArrayLike, assume_unique: bool = False, invert: bool = False) -> Array:
    """Whether each element is among `test_elements`."""
    return never_scalar(xp.isin(array_of(element), array_of(test_elements), invert=bool(invert)))


@implements
def union1d(ar1: ArrayLike, ar2: ArrayLike) -> Array:
    """The distinct elements of either array, in order."""
    distinct: Array = unique(xp.concat([array_of(ar1), array_of(ar2)], axis=None))
    return distinct


@implements
def intersect1d(ar1: ArrayLike, ar2: ArrayLike, assume_unique: bool = False) -> Array:
    """The distinct elements of both arrays, in order."""
    x, y = real_array_of(ar1), real_array_of(ar2)
    distinct: Array = unique(cast_to(x, xp.result_type(x, y)))
    return distinct[xp.isin(distinct, y)]


@implements
def setdiff1d(ar1: ArrayLike, ar2: ArrayLike, assume_unique: bool = False) -> Array:
    """The distinct elements of the first array that are not in the second."""
    distinct = flattened(array_of(ar1)) if assume_unique else unique(real_array_of(ar1))
    return distinct[xp.isin(distinct, array_of(ar2), invert=True)]
