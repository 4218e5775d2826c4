"""Arrays of coordinates, and the objects that make arrays from index syntax."""

import operator
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from .. import _core
from .. import _standard as xp
from .._core import Array
from .._fallback import DTYPES, Exchange
from ._creation import tri
from ._dispatch import (
    ArrayLike,
    DTypeLike,
    array_of,
    cast_to,
    converted,
    count_to,
    dtype_of,
    filled,
    flattened,
    implements,
    indices_of,
    operand,
    require,
)
from ._functions import make_function
from ._order import as_numpy_shows

__all__ = [
    "c_", "diag_indices", "diag_indices_from", "fromfunction", "indices", "ix_", "meshgrid", "mgrid", "ogrid", "r_",
    "tril_indices", "tril_indices_from", "triu_indices", "triu_indices_from",
]  # fmt: skip


def _crossed(vectors: Sequence[Array]) -> list[Array]:
    """Views in which vector i runs along axis i, and has extent 1 along the others."""
    return [x[(*[None] * i, ..., *[None] * (len(vectors) - 1 - i))] for i, x in enumerate(vectors)]


def _filled_out(grids: Sequence[Array]) -> list[Array]:
    return [grid.copy() for grid in xp.broadcast_arrays(*grids)]


def _coordinates(shape: Sequence[int], dtype: DTypeLike) -> list[Array]:
    if any(operator.index(extent) < 0 for extent in shape):
        raise ValueError(f"indices: the shape {shape} has a negative extent")
    return _crossed([cast_to(count_to(extent), dtype_of(dtype)) for extent in shape])


@implements
def indices(dimensions: Sequence[int], dtype: DTypeLike = int, sparse: bool = False) -> Any:
    """Each element's position along each axis, stacked, or with `sparse` as arrays that broadcast."""
    grids = _coordinates(tuple(dimensions), dtype)
    if sparse:
        return tuple(grids)
    return xp.stack(xp.broadcast_arrays(*grids)) if grids else filled(0, 0, dtype)


def fromfunction(
    function: Callable[..., Any], shape: Sequence[int], *, dtype: DTypeLike = float, **kwargs: Any
) -> Any:
    """What `function` gives for arrays of each element's position along each axis."""
    kwargs.pop("like", None)
    if np.dtype(dtype) not in DTYPES:
        return function(*np.indices(shape, dtype), **kwargs)
    return function(*_core.numpy.as_ndarrays(_filled_out(_coordinates(tuple(shape), dtype))), **kwargs)


@implements
def meshgrid(*xi: ArrayLike, copy: bool = True, sparse: bool = False, indexing: str = "xy") -> tuple[Array, ...]:
    """Each vector, repeated to fill the grid that they all span."""
    if indexing not in ("xy", "ij"):
        raise ValueError(f"meshgrid: indexing must be 'xy' or 'ij', and not {indexing!r}")
    grids = _crossed([flattened(array_of(x)) for x in xi])
    if indexing == "xy" and len(grids) > 1:
        grids = [grid.swapaxes(0, 1) for grid in grids]
    grids = grids if sparse else list(xp.broadcast_arrays(*grids))
    return tuple(grid.copy() if copy else grid for grid in grids)


@implements
def ix_(*args: ArrayLike) -> tuple[Array, ...]:
    """Indices that select every combination of these positions."""
    vectors = [array_of(x) if np.size(x) else indices_of("ix_", x) for x in args]
    if any(x.ndim != 1 for x in vectors):
        raise ValueError("ix_: each index must be a vector")
    return tuple(_crossed([xp.nonzero(x)[0] if x.dtype == bool else x for x in vectors]))


@implements
def diag_indices(n: int, ndim: int = 2) -> tuple[Array, ...]:
    """The indices of the main diagonal."""
    return (count_to(n),) * ndim


@implements
def tril_indices(n: int, k: int = 0, m: int | None = None) -> tuple[Array, ...]:
    """The indices of the elements on and below a diagonal."""
    return tuple(xp.nonzero(tri(n, m, k, bool)))


@implements
def triu_indices(n: int, k: int = 0, m: int | None = None) -> tuple[Array, ...]:
    """The indices of the elements on and above a diagonal."""
    return tuple(xp.nonzero(~tri(n, m, k - 1, bool)))


def _square(function: str, arr: ArrayLike) -> tuple[int, ...]:
    if np.ndim(arr) != 2:
        raise ValueError(f"{function}: expected a matrix, but got shape {np.shape(arr)}")
    return np.shape(arr)


@implements
def tril_indices_from(arr: ArrayLike, k: int = 0) -> tuple[Array, ...]:
    """`tril_indices` for the shape of a matrix."""
    rows, columns = _square("tril_indices_from", arr)
    return tril_indices(rows, k, columns)


@implements
def triu_indices_from(arr: ArrayLike, k: int = 0) -> tuple[Array, ...]:
    """`triu_indices` for the shape of a matrix."""
    rows, columns = _square("triu_indices_from", arr)
    return triu_indices(rows, k, columns)


@implements
def diag_indices_from(arr: ArrayLike) -> tuple[Array, ...]:
    """`diag_indices` for the shape of an array whose extents are all equal."""
    shape = np.shape(arr)
    if len(shape) < 2 or len(set(shape)) > 1:
        raise ValueError(f"diag_indices_from: the shape {shape} is not square")
    return diag_indices(shape[0], len(shape))


def _line(key: Any) -> Any:
    """NumPy's `ogrid[key]`, whose few values settle the rules for counts, steps and dtypes."""
    return np.ogrid[Exchange("ogrid").shared(key)]


class _Indexed:
    """Makes an array from index syntax, as the object of this name in NumPy does."""

    def __init__(self, name: str, make: Callable[[Any], Any], doc: str) -> None:
        self.__doc__ = doc
        self._make = make_function(
            getattr(np, name).__getitem__,
            make,
            arrange=as_numpy_shows if name.endswith("_") else None,
            label=name,
            computes=False,
        )

    def __getitem__(self, key: Any) -> Any:
        return self._make(key)


def _grid(key: slice | tuple[slice, ...], sparse: bool) -> Any:
    if isinstance(key, slice):
        return converted(_line(key))
    grids = tuple(map(converted, _line(key)))
    return grids if sparse else xp.stack(xp.broadcast_arrays(*grids))


def _pieces(key: Any) -> list[Array]:
    key = key if isinstance(key, tuple) else (key,)
    require(key, "an empty index")
    items = [converted(_line(item)) if isinstance(item, slice) else operand(item) for item in key]
    dtype = xp.result_type(*items)
    return [converted(x, dtype) for x in items]


mgrid = _Indexed(
    "mgrid",
    lambda key: _grid(key, False),
    "`mgrid[0:3, 0:1:5j]` stacks the coordinates of a grid. An imaginary step is a count.",
)
ogrid = _Indexed("ogrid", lambda key: _grid(key, True), "As `mgrid`, but gives arrays that broadcast to the grid.")
r_ = _Indexed(
    "r_",
    lambda key: xp.concat([x if x.ndim else x[None] for x in _pieces(key)]),
    "`r_[1, x, 0:5]` joins numbers, arrays and ranges along the first axis.",
)
c_ = _Indexed(
    "c_",
    lambda key: xp.concat([x if x.ndim > 1 else _core.reshape(x, (-1, 1)) for x in _pieces(key)], axis=-1),
    "`c_[x, y]` joins arrays along the last axis, with vectors as columns.",
)
