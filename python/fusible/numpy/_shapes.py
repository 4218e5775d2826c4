"""Views with another shape or order of axes, and rearrangements of one array."""

import math
import operator
from collections.abc import Sequence
from typing import Any

import numpy as np

from .. import _core
from .. import _standard as xp
from .._core import Array, is_contiguous
from .._fallback import MAX_RANK
from ._creation import Shape, is_fortran
from ._dispatch import (
    ArrayLike,
    Axes,
    alias,
    array_of,
    axes_of,
    axis_of,
    cast_to,
    filled,
    flattened,
    implements,
    indices_of,
    require,
    scalar_like,
    vector_unless_axis,
)

__all__ = [
    "atleast_1d", "atleast_2d", "atleast_3d", "broadcast_arrays", "broadcast_to", "diagonal", "expand_dims", "flip",
    "fliplr", "flipud", "matrix_transpose", "moveaxis", "pad", "permute_dims", "ravel", "repeat", "reshape",
    "resize", "roll", "rollaxis", "rot90", "squeeze", "swapaxes", "tile", "transpose",
]  # fmt: skip


def _tuple(values: Any) -> tuple[Any, ...]:
    return tuple(values) if np.iterable(values) and not isinstance(values, str) else (values,)


@implements
def reshape(a: ArrayLike, /, shape: Shape, order: str = "C", *, copy: bool | None = None) -> Array:
    """The same elements in C order, or in Fortran's, with another shape. A view where strides allow."""
    x = array_of(a)
    if order == "C" or not is_fortran("reshape", order, None if order == "K" else x):
        return scalar_like(a, _core.reshape(x, shape, copy=copy))
    return _core.reshape(x.T, _tuple(shape)[::-1], copy=copy).T


@implements
def ravel(a: ArrayLike, order: str = "C") -> Array:
    """The elements as a contiguous vector, which is a view if `a` is contiguous."""
    x = array_of(a)
    if order in ("K", "k") and not is_contiguous(x):
        require(is_contiguous(x.T), "order='K' here")
        order = "F"
    x = x.T if is_fortran("ravel", order, x) else x
    return _core.reshape(x if is_contiguous(x) else x.copy(), -1)


@implements
def transpose(a: ArrayLike, axes: Any = None) -> Array:
    """A view with the axes in this order, or reversed."""
    return scalar_like(a, array_of(a).T if axes is None else _core.permute_dims(array_of(a), axes))


permute_dims = alias("permute_dims", transpose)


@implements
def matrix_transpose(x: ArrayLike, /) -> Array:
    """A view with the last two axes swapped."""
    return _core.matrix_transpose(array_of(x))


@implements
def swapaxes(a: ArrayLike, axis1: int, axis2: int) -> Array:
    """A view with two axes swapped."""
    x = array_of(a)
    order, i, j = list(range(x.ndim)), axis_of("swapaxes", axis1, x.ndim), axis_of("swapaxes", axis2, x.ndim)
    order[i], order[j] = j, i
    return _core.permute_dims(x, order)


@implements
def moveaxis(a: ArrayLike, source: int | Sequence[int], destination: int | Sequence[int]) -> Array:
    """A view with some axes in new places, and the others in their old order."""
    return xp.moveaxis(array_of(a), source, destination)


@implements
def rollaxis(a: ArrayLike, axis: int, start: int = 0) -> Array:
    """A view with an axis moved to just before the axis `start`."""
    x = array_of(a)
    axis, start = (
        axis_of("rollaxis", axis, x.ndim),
        start if start == x.ndim else axis_of("rollaxis", start, x.ndim),
    )
    return xp.moveaxis(x, axis, start - 1 if axis < start else start)


@implements
def expand_dims(a: ArrayLike, axis: int | tuple[int, ...]) -> Array:
    """A view with new axes of extent 1 at these positions."""
    return xp.expand_dims(array_of(a), axis=axis)


@implements
def squeeze(a: ArrayLike, axis: Axes = None) -> Array:
    """A view without these axes of extent 1, or without all of them."""
    x = array_of(a)
    return scalar_like(a, x) if x.ndim == 0 and axis in (None, 0, -1) else xp.squeeze(x, axis=axis)


def _at_least(arrays: tuple[ArrayLike, ...], *indices: Any) -> Any:
    """Each array with `indices[ndim]` applied, if it has few enough axes."""
    results = [x[indices[x.ndim]] if x.ndim < len(indices) else x for x in map(array_of, arrays)]
    return results[0] if len(results) == 1 else tuple(results)


@implements
def atleast_1d(*arys: ArrayLike) -> Any:
    """Each array, or a view of it with one axis."""
    return _at_least(arys, None)


@implements
def atleast_2d(*arys: ArrayLike) -> Any:
    """Each array, or a view of it as one row."""
    return _at_least(arys, (None, None), None)


@implements
def atleast_3d(*arys: ArrayLike) -> Any:
    """Each array, or a view of it with three axes."""
    return _at_least(arys, (None, None, None), (None, ..., None), (..., None))


@implements
def broadcast_to(array: ArrayLike, shape: Shape, subok: bool = False) -> Array:
    """A read-only view, repeated to fill the shape."""
    return _core.broadcast_to(array_of(array), shape)


@implements
def broadcast_arrays(*args: ArrayLike, subok: bool = False) -> tuple[Array, ...]:
    """Views of the arrays with the shape that they broadcast to."""
    return tuple(xp.broadcast_arrays(*map(array_of, args)))


@implements
def flip(m: ArrayLike, axis: Axes = None) -> Array:
    """A view in reverse order along these axes, or along all."""
    flipped = xp.flip(array_of(m), axis=axis)
    return flipped if flipped.ndim else flipped[()]


def _flipped(function: str, m: ArrayLike, axis: int) -> Array:
    x = array_of(m)
    if x.ndim <= axis:
        raise ValueError(f"{function}: an array of shape {x.shape} has too few axes")
    return xp.flip(x, axis=axis)


@implements
def flipud(m: ArrayLike) -> Array:
    """A view with the rows in reverse order."""
    return _flipped("flipud", m, 0)


@implements
def fliplr(m: ArrayLike) -> Array:
    """A view with the columns in reverse order."""
    return _flipped("fliplr", m, 1)


@implements
def rot90(m: ArrayLike, k: int = 1, axes: tuple[int, int] = (0, 1)) -> Array:
    """A view turned `k` times from the first of two axes towards the second."""
    x = array_of(m)
    first, second = axes_of("rot90", axes, x.ndim)
    for _ in range(k % 4):
        x = swapaxes(xp.flip(x, axis=second), first, second)
    return x[...]


@implements
def diagonal(a: ArrayLike, offset: int = 0, axis1: int = 0, axis2: int = 1) -> Array:
    """A read-only view of a diagonal, in a last axis that replaces the two."""
    return _core.diagonal(array_of(a), offset, axis1, axis2)


@implements
def roll(a: ArrayLike, shift: Any, axis: Axes = None) -> Array:
    """The elements moved along the axes, with those that fall off the end put at the start."""
    return xp.roll(array_of(a), shift, axis=axis)


@implements
def repeat(a: ArrayLike, repeats: ArrayLike, axis: int | None = None) -> Array:
    """Each element several times in a row along an axis, or in C order."""
    x, axis = vector_unless_axis("repeat", a, axis)
    return xp.repeat(x, repeats if type(repeats) is int else indices_of("repeat", repeats), axis=axis)


@implements
def tile(A: ArrayLike, reps: Shape) -> Array:
    """Copies of the whole array, side by side."""
    return xp.tile(array_of(A), _tuple(reps))


@implements
def resize(a: ArrayLike, new_shape: Shape) -> Array:
    """A new array of any shape, filled with the elements over and over."""
    x, shape = flattened(array_of(a)), tuple(map(operator.index, _tuple(new_shape)))
    if any(extent < 0 for extent in shape):
        raise ValueError(f"resize: the shape {shape} has a negative extent")
    size = math.prod(shape)
    if x.size == 0 or size == 0:
        return filled(shape, 0, x.dtype)
    return _core.reshape(xp.tile(x[:size], (-(-size // x.size),))[:size], shape)


@implements
def pad(array: ArrayLike, pad_width: Any, mode: Any = "constant", *, constant_values: Any = None) -> Array:
    """The array with more elements at the ends of its axes."""
    require(mode in ("constant", "edge", "reflect", "symmetric", "wrap"), f"the mode {mode!r}")
    require(not isinstance(pad_width, dict), "a dict of widths")
    x = array_of(array)
    values = None if constant_values is None else cast_to(array_of(constant_values), x.dtype)
    return xp.pad(x, pad_width, mode, constant_values=values)


def _sliding_window_view(
    x: ArrayLike, window_shape: Any, axis: Axes = None, *, subok: bool = False, writeable: bool = False
) -> Array:
    """A read-only view of each window of this shape, in new last axes."""
    require(not writeable, "windows that can be written to")
    array = array_of(x)
    sizes = tuple(window_shape) if np.iterable(window_shape) else (window_shape,)
    axes = (
        range(array.ndim) if axis is None else np.lib.array_utils.normalize_axis_tuple(axis, array.ndim, None, True)
    )
    require(array.ndim + len(sizes) <= MAX_RANK and array.ndim > 0, "so many axes")
    return _core.sliding_window_view(array, sizes, tuple(axes))


implements(_sliding_window_view, np.lib.stride_tricks, "sliding_window_view")
