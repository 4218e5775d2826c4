"""Sorting, searching, sets and running totals."""

from typing import Any, Literal, NamedTuple

from . import _core
from ._core import Array

__all__ = [
    "argsort",
    "cumulative_prod",
    "cumulative_sum",
    "isin",
    "searchsorted",
    "sort",
    "unique_all",
    "unique_counts",
    "unique_inverse",
    "unique_values",
]


class UniqueAllResult(NamedTuple):
    values: Array
    indices: Array
    inverse_indices: Array
    counts: Array


class UniqueCountsResult(NamedTuple):
    values: Array
    counts: Array


class UniqueInverseResult(NamedTuple):
    values: Array
    inverse_indices: Array


def cumulative_sum(
    x: Any, /, *, axis: int | None = None, dtype: Any = None, include_initial: bool = False
) -> Array:
    """The running sums along an axis, added from first to last. Only a vector needs no axis.

    Narrow integers widen to 64 bits unless `dtype` is given. `include_initial` puts a zero in front.
    """
    return _core.cumulative_sum(x, axis, dtype, include_initial)


def cumulative_prod(
    x: Any, /, *, axis: int | None = None, dtype: Any = None, include_initial: bool = False
) -> Array:
    """The running products along an axis, multiplied from first to last. Only a vector needs no axis.

    Narrow integers widen to 64 bits unless `dtype` is given. `include_initial` puts a one in front.
    """
    return _core.cumulative_prod(x, axis, dtype, include_initial)


def sort(x: Any, /, *, axis: int = -1, descending: bool = False, stable: bool = True) -> Array:
    """The elements in order along an axis. NaN is greater than any number, and -0.0 equals 0.0.

    Equal elements keep their order, whatever `stable` says. Complex numbers go by their real parts first.
    """
    return _core.sort(x, axis, descending)


def argsort(x: Any, /, *, axis: int = -1, descending: bool = False, stable: bool = True) -> Array:
    """The positions along an axis that put the elements in the order of `sort`.

    The positions of equal elements ascend, whatever `stable` says.
    """
    return _core.argsort(x, axis, descending)


def searchsorted(x1: Any, x2: Any, /, *, side: Literal["left", "right"] = "left", sorter: Any = None) -> Array:
    """Where each element of `x2` would go in the ascending vector `x1`, or in `x1[sorter]`.

    It goes on this `side` of the elements that equal it. Real arrays of different dtypes are compared by their
    true values.
    """
    return _core.searchsorted(x1, x2, side, sorter)


def isin(x1: Any, x2: Any, /, *, invert: bool = False) -> Array:
    """Whether each element of `x1` equals some element of `x2`, or with `invert`, none. NaN equals nothing."""
    return _core.isin(x1, x2, invert)


def unique_values(x: Any, /) -> Array:
    """The distinct elements as an ascending vector, in which each NaN is distinct.

    Its shape depends on the values, so no `unique` function can be traced, compiled or mapped.
    """
    return _core.unique_values(x)


def unique_counts(x: Any, /) -> UniqueCountsResult:
    """The result of `unique_values`, and how often each of those occurs."""
    return UniqueCountsResult(*_core.unique_counts(x))


def unique_inverse(x: Any, /) -> UniqueInverseResult:
    """The result of `unique_values`, and for each element of `x` its position there."""
    return UniqueInverseResult(*_core.unique_inverse(x))


def unique_all(x: Any, /) -> UniqueAllResult:
    """All that the other `unique` functions give, and where each distinct element first occurs in C order."""
    return UniqueAllResult(*_core.unique_all(x))
