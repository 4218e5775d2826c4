"""Selecting elements, finding them, and writing to some of them."""

import math
import operator
from collections.abc import Sequence
from typing import Any

import numpy as np

from .. import _core
from .. import _standard as xp
from .._core import Array
from .._fallback import final
from ._dispatch import (
    NUMBERS,
    ArrayLike,
    along,
    array_of,
    arrays_of,
    axis_of,
    cast_to,
    check_cast,
    converted,
    count_to,
    deliver,
    filled,
    flattened,
    implements,
    indices_of,
    is_array,
    mask_of,
    never_scalar,
    operand,
    require,
    target_of,
    vector_unless_axis,
)
from ._shapes import resize

__all__ = [
    "argwhere", "choose", "compress", "copyto", "extract", "fill_diagonal", "flatnonzero", "nonzero", "put",
    "put_along_axis", "putmask", "ravel_multi_index", "select", "take", "take_along_axis", "unravel_index", "where",
]  # fmt: skip


@implements
def where(condition: ArrayLike, /, *choices: ArrayLike) -> Any:
    """The first choice where the condition holds, and the second elsewhere. With no choices, it is `nonzero`."""
    if len(choices) == 2:
        x, y = choices
        return never_scalar(xp.where(array_of(condition), operand(x), operand(y)))
    if choices:
        raise (ValueError if len(choices) == 1 else TypeError)("where: give two choices or none")
    return nonzero(condition)


@implements
def select(condlist: Sequence[ArrayLike], choicelist: Sequence[ArrayLike], default: ArrayLike = 0) -> Array:
    """For each element, the choice of the first condition that holds, or `default`."""
    conditions, choices = arrays_of(condlist), [*map(operand, choicelist), operand(default)]
    if len(conditions) != len(choices) - 1 or not conditions:
        raise ValueError(f"select: got {len(conditions)} conditions and {len(choices) - 1} choices")
    if any(condition.dtype != bool for condition in conditions):
        raise TypeError("select: each condition must be an array of bool")
    dtype = xp.result_type(*choices)
    result = cast_to(array_of(choices.pop()), dtype)
    for condition, choice in zip(conditions[::-1], choices[::-1], strict=True):
        result = xp.where(condition, choice, result)
    return never_scalar(result)


@implements
def nonzero(a: ArrayLike) -> tuple[Array, ...]:
    """For each axis, the coordinates of the nonzero elements."""
    return tuple(xp.nonzero(array_of(a)))


@implements
def flatnonzero(a: ArrayLike) -> Array:
    """The positions in C order of the nonzero elements."""
    return xp.nonzero(flattened(array_of(a)))[0]


@implements
def argwhere(a: ArrayLike) -> Array:
    """A row of coordinates for each nonzero element."""
    x = array_of(a)
    return xp.stack(xp.nonzero(x)).T if x.ndim else argwhere(x[None])[:, :0]


def _bounded(function: str, indices: ArrayLike, extent: int, mode: str) -> Array:
    positions = indices_of(function, indices)
    if mode not in ("raise", "wrap", "clip"):
        raise ValueError(f"{function}: mode must be 'raise', 'wrap' or 'clip', and not {mode!r}")
    return (
        positions % extent if mode == "wrap" else xp.clip(positions, 0, extent - 1) if mode == "clip" else positions
    )


@implements
def take(a: ArrayLike, indices: ArrayLike, axis: int | None = None, out: Any = None, mode: str = "raise") -> Array:
    """The elements at some positions along an axis, or in C order."""
    x, axis = vector_unless_axis("take", a, axis)
    positions = _bounded("take", indices, x.shape[axis], mode)
    taken = along(x, axis, positions if positions.ndim else positions[None])
    return deliver("take", taken if positions.ndim else along(taken, axis, 0), out)


@implements
def take_along_axis(arr: ArrayLike, indices: ArrayLike, axis: int | None = -1) -> Array:
    """For each position of `indices`, the element there, but with that index along `axis`."""
    x, axis = vector_unless_axis("take_along_axis", arr, axis)
    return xp.take_along_axis(x, array_of(indices), axis=axis)


@implements
def compress(condition: ArrayLike, a: ArrayLike, axis: int | None = None, out: Any = None) -> Array:
    """The slices along an axis, or the elements in C order, where a condition holds."""
    if np.ndim(condition) != 1:
        raise ValueError(f"compress: the condition must be a vector, and has shape {np.shape(condition)}")
    return take(a, flatnonzero(condition), axis, out)


@implements
def extract(condition: ArrayLike, arr: ArrayLike) -> Array:
    """The elements in C order where a condition holds."""
    return take(arr, flatnonzero(condition))


def _check_range(function: str, positions: Array, count: int) -> None:
    require(_core.peek(positions) is not None, "traced positions")
    if xp.any((positions < 0) | (positions >= count)):
        raise ValueError(f"{function}: a position is outside the range 0 to {count - 1}")


@implements
def choose(a: ArrayLike, choices: Sequence[ArrayLike], out: Any = None, mode: str = "raise") -> Array:
    """For each element, the choice that `a` numbers."""
    options = list(map(operand, choices))
    require(options, "an empty list of choices")
    positions = _bounded("choose", a, len(options), mode)
    if mode == "raise":
        _check_range("choose", positions, len(options))
    chosen = select([positions == i for i in range(len(options))], options, False)
    return deliver("choose", chosen if chosen.ndim else chosen[()], out, "unsafe")


@implements
def unravel_index(indices: ArrayLike, shape: Any, order: str = "C") -> tuple[Array, ...]:
    """The coordinates of positions in C order, or in Fortran's."""
    extents = [operator.index(extent) for extent in (shape if np.ndim(shape) else [shape])]
    rest, coordinates = indices_of("unravel_index", indices), []
    require(order in ("C", "F") and extents and rest.size and 0 < math.prod(extents) < 2**63, "this shape or order")
    _check_range("unravel_index", rest, math.prod(extents))
    for extent in extents if order == "F" else extents[::-1]:
        rest, coordinate = divmod(rest, extent)
        coordinates.append(coordinate)
    return tuple(coordinates if order == "F" else coordinates[::-1])


@implements
def ravel_multi_index(multi_index: Sequence[ArrayLike], dims: Sequence[int], mode: str = "raise") -> Array:
    """The positions in C order of some coordinates."""
    require(isinstance(mode, str) and np.ndim(dims) == 1 and len(multi_index) == len(dims) > 0, "these arguments")
    extents, position = list(map(operator.index, dims)), filled((), 0, np.int64)
    require(0 < math.prod(extents) < 2**63, "this shape")
    for coordinate, extent in zip(multi_index, extents, strict=True):
        coordinate = _bounded("ravel_multi_index", coordinate, extent, mode)
        _check_range("ravel_multi_index", coordinate, extent)
        position = position * extent + coordinate
    return position


# ---- writing


@implements
def copyto(dst: Any, src: ArrayLike, casting: str = "same_kind", where: ArrayLike = True) -> None:
    """Writes `src` to `dst`, where a mask is true."""
    target, source = target_of("copyto", dst), operand(src)
    check_cast(
        "copyto", xp.result_type(target, source) if type(source) in NUMBERS else source.dtype, target.dtype, casting
    )
    source = converted(source, target.dtype)
    target[...] = source if where is True else xp.where(mask_of("copyto", where, target.shape), source, target)


@implements
def put(a: Any, ind: ArrayLike, v: ArrayLike, mode: str = "raise") -> None:
    """Writes values, over and over if they are too few, to positions in C order."""
    target = target_of("put", a)
    positions, values = flattened(_bounded("put", ind, target.size, mode)), converted(v, target.dtype)
    try:
        target.flat[positions] = values
    except IndexError as error:
        raise final(error) from None  # NumPy would write the values before the bad position


@implements
def put_along_axis(arr: Any, indices: ArrayLike, values: ArrayLike, axis: int) -> None:
    """Writes to the elements that `take_along_axis` reads."""
    target, positions = target_of("put_along_axis", arr), array_of(indices)
    require(axis is not None and positions.ndim == target.ndim and positions.dtype.kind in "iu", "these indices")
    index = [count_to(extent)[(..., *[None] * (target.ndim - 1 - i))] for i, extent in enumerate(target.shape)]
    index[axis_of("put_along_axis", axis, target.ndim)] = positions
    target[tuple(index)] = converted(values, target.dtype)


def _mask_for(target: Array, mask: ArrayLike) -> Array:
    return _core.reshape(cast_to(array_of(mask), bool), target.shape)


@implements
def putmask(a: Any, /, mask: ArrayLike, values: ArrayLike) -> None:
    """Where the mask is true, writes the value at that position in C order, with the values used over and over."""
    target = target_of("putmask", a)
    require(np.size(values) > 0, "no values")
    if is_array(values):
        check_cast("putmask", values.dtype, target.dtype, "safe")
    target[...] = xp.where(_mask_for(target, mask), resize(converted(values, target.dtype), target.shape), target)


@implements
def fill_diagonal(a: Any, val: ArrayLike, wrap: bool = False) -> None:
    """Writes values, over and over if they are too few, to the main diagonal."""
    target = target_of("fill_diagonal", a)
    if target.ndim < 2 or (target.ndim > 2 and len(set(target.shape)) > 1):
        raise ValueError(f"fill_diagonal: an array of shape {target.shape} has no main diagonal")
    step = sum(math.prod(target.shape[axis + 1 :]) for axis in range(target.ndim))
    target.flat[: None if wrap else step * min(target.shape) : step or 1] = converted(val, target.dtype)
