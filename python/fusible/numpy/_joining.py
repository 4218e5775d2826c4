"""Joining and splitting arrays, and adding or removing slices."""

import itertools
import operator
from collections.abc import Sequence
from typing import Any, cast

import numpy as np

from .. import _core
from .. import _standard as xp
from .._core import Array
from ._dispatch import (
    NUMBERS,
    ArrayLike,
    DTypeLike,
    alias,
    along,
    array_of,
    arrays_of,
    axis_of,
    cast_to,
    check_cast,
    converted,
    deliver,
    filled,
    implements,
    indices_of,
    optional_dtype,
    require,
    target_of,
    vector_unless_axis,
)
from ._order import fortran_or_c
from ._shapes import atleast_1d, atleast_2d, atleast_3d

__all__ = [
    "append", "array_split", "block", "column_stack", "concat", "concatenate", "delete", "dsplit", "dstack",
    "hsplit", "hstack", "insert", "split", "stack", "unstack", "vsplit", "vstack",
]  # fmt: skip

Arrays = Sequence[ArrayLike] | Array


def _pieces(function: str, arrays: Arrays, out: Any, dtype: DTypeLike, casting: str) -> list[Array]:
    """The arrays to join, in the dtype that was asked for."""
    if out is not None and dtype is not None:
        raise TypeError(f"{function}: give out or dtype, and not both")
    pieces = arrays_of(arrays)
    dtype = optional_dtype(dtype) if out is None else target_of(function, out).dtype
    if dtype is None and casting == "same_kind":
        return pieces
    dtype = xp.result_type(*pieces) if dtype is None else dtype
    for piece in pieces:
        check_cast(function, piece.dtype, dtype, casting)
    return [cast_to(piece, dtype) for piece in pieces]


@implements
def concatenate(
    arrays: Arrays, /, axis: int | None = 0, out: Any = None, *, dtype: DTypeLike = None, casting: str = "same_kind"
) -> Array:
    """The arrays joined along an axis, or with None, their elements in C order."""
    require(
        axis is not None or type(arrays) not in (list, tuple) or NUMBERS.isdisjoint(map(type, arrays)),
        "Python numbers here",
    )
    return deliver("concatenate", xp.concat(_pieces("concatenate", arrays, out, dtype, casting), axis=axis), out)


concat = alias("concat", concatenate)


@implements
def stack(
    arrays: Arrays, axis: int = 0, out: Any = None, *, dtype: DTypeLike = None, casting: str = "same_kind"
) -> Array:
    """Arrays of one shape, joined along a new axis."""
    return deliver("stack", xp.stack(_pieces("stack", arrays, out, dtype, casting), axis=axis), out)


@implements
def vstack(tup: Arrays, *, dtype: DTypeLike = None, casting: str = "same_kind") -> Array:
    """The arrays one above the other, with vectors as rows."""
    return xp.concat([atleast_2d(x) for x in _pieces("vstack", tup, None, dtype, casting)])


@implements
def hstack(tup: Arrays, *, dtype: DTypeLike = None, casting: str = "same_kind") -> Array:
    """The arrays side by side, or vectors end to end."""
    pieces = [x if x.ndim else atleast_1d(x) for x in _pieces("hstack", tup, None, dtype, casting)]
    return xp.concat(pieces, axis=0 if pieces and pieces[0].ndim == 1 else 1)


@implements
def dstack(tup: Arrays) -> Array:
    """The arrays joined along a third axis."""
    return xp.concat([atleast_3d(x) for x in arrays_of(tup)], axis=2)


@implements
def column_stack(tup: Arrays) -> Array:
    """The arrays side by side, with vectors as columns."""
    return xp.concat([x if x.ndim > 1 else x.reshape(-1, 1) for x in arrays_of(tup)], axis=1)


def _blocks(arrays: Any) -> tuple[int, Array]:
    """How deep the lists go, and the array that they make."""
    require(type(arrays) is not tuple and (type(arrays) is not list or arrays), "tuples or empty lists")
    if type(arrays) is not list:
        return 0, array_of(arrays)
    depths, pieces = zip(*map(_blocks, arrays), strict=True)
    if len(set(depths)) > 1:
        raise ValueError("block: the lists are not nested equally deep")
    depth = depths[0] + 1
    ndim = max(depth, *(piece.ndim for piece in pieces))
    return depth, xp.concat([piece[(*[None] * (ndim - piece.ndim), ...)] for piece in pieces], axis=-depth)


@implements
def block(arrays: Any) -> Array:
    """An array put together from nested lists of blocks."""
    return _blocks(arrays)[1].copy()


@implements
def append(arr: ArrayLike, values: ArrayLike, axis: int | None = None) -> Array:
    """A new array with `values` after `arr`."""
    return xp.concat([array_of(arr), array_of(values)], axis=axis)


@implements
def insert(arr: ArrayLike, obj: Any, values: ArrayLike, axis: int | None = None) -> Array:
    """A new array with `values` before one position along an axis."""
    require(isinstance(obj, int | np.integer | Array) and np.ndim(obj) == 0, "several positions")
    x, axis = vector_unless_axis("insert", arr, axis)
    position, extent = operator.index(obj), x.shape[axis]
    if not -extent <= position <= extent:
        raise IndexError(f"insert: index {position} is out of bounds for axis {axis} with size {extent}")
    new = converted(values, x.dtype)
    new = xp.moveaxis(new[(*[None] * (x.ndim - new.ndim), ...)], 0, axis)
    new = _core.broadcast_to(new, (*x.shape[:axis], new.shape[axis], *x.shape[axis + 1 :]))
    return xp.concat([along(x, axis, slice(position)), new, along(x, axis, slice(position, None))], axis=axis)


@implements
def delete(arr: ArrayLike, obj: Any, axis: int | None = None) -> Array:
    """A new array without some positions along an axis."""
    x, axis = vector_unless_axis("delete", arr, axis)
    if not isinstance(obj, slice):
        positions = array_of(obj)
        require(positions.dtype.kind in "iu" or positions.size == 0 or positions.shape == (x.shape[axis],), "this")
        obj = positions if positions.dtype.kind != "f" or positions.size else indices_of("delete", obj)
    kept = filled(x.shape[axis], 1, bool)
    kept[obj] = False
    if isinstance(obj, slice) or (obj.size == 1 and obj.dtype != bool):
        return cast(Array, fortran_or_c(None, along(x, axis, kept), (x,), {}))
    return cast(Array, _core.numpy.plain(along(_core.numpy.as_ndarrays(x), axis, kept)))  # in the order of a gather


# ---- splitting, into views


def _split(function: str, ary: ArrayLike, where: Any, axis: int, must_be_even: bool) -> list[Array]:
    x = array_of(ary)
    axis = axis_of(function, axis, x.ndim)
    if np.ndim(where) > 0:
        bounds = [0, *where, x.shape[axis]]
    else:
        count = int(where)
        if count <= 0 or (must_be_even and x.shape[axis] % count):
            raise ValueError(f"{function}: cannot split an extent of {x.shape[axis]} into {count} equal parts")
        each, extra = divmod(x.shape[axis], count)
        bounds = [i * each + min(i, extra) for i in range(count + 1)]
    return [along(x, axis, slice(start, stop)) for start, stop in itertools.pairwise(bounds)]


@implements
def array_split(ary: ArrayLike, indices_or_sections: Any, axis: int = 0) -> list[Array]:
    """Views of the parts between some positions, or of a number of nearly equal parts."""
    return _split("array_split", ary, indices_or_sections, axis, False)


@implements
def split(ary: ArrayLike, indices_or_sections: Any, axis: int = 0) -> list[Array]:
    """Views of the parts between some positions, or of a number of equal parts."""
    return _split("split", ary, indices_or_sections, axis, True)


@implements
def vsplit(ary: ArrayLike, indices_or_sections: Any) -> list[Array]:
    """`split` between rows."""
    return _split("vsplit", ary, indices_or_sections, axis_of("vsplit", 1, np.ndim(ary)) - 1, True)


@implements
def hsplit(ary: ArrayLike, indices_or_sections: Any) -> list[Array]:
    """`split` between columns, or along a vector."""
    return _split("hsplit", ary, indices_or_sections, 1 if np.ndim(ary) > 1 else 0, True)


@implements
def dsplit(ary: ArrayLike, indices_or_sections: Any) -> list[Array]:
    """`split` along the third axis."""
    return _split("dsplit", ary, indices_or_sections, 2, True)


@implements
def unstack(x: ArrayLike, /, *, axis: int = 0) -> tuple[Array, ...]:
    """The array indexed by each position along an axis."""
    return tuple(xp.unstack(array_of(x), axis=axis))
