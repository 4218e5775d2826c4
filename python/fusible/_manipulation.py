"""Rearranging the elements of arrays."""

from collections.abc import Mapping, Sequence
from typing import Any, Literal, TypeAlias

from numpy.lib.array_utils import normalize_axis_index

from . import _core
from ._core import Array
from ._creation import read

__all__ = [
    "broadcast_arrays",
    "broadcast_shapes",
    "expand_dims",
    "flip",
    "meshgrid",
    "moveaxis",
    "pad",
    "repeat",
    "roll",
    "squeeze",
    "stack",
    "tile",
    "tril",
    "triu",
    "unstack",
]

Integers: TypeAlias = int | Sequence[int]


def broadcast_shapes(*shapes: int | Sequence[int | str | None]) -> tuple[Any, ...]:
    """The shape that all of these broadcast to. As in a traced array's shape, an extent may be a name or None."""
    return _core.broadcast_shapes(shapes)


def broadcast_arrays(*arrays: Any) -> tuple[Array, ...]:
    """Views of the arrays with the shape that they broadcast to. One that had another shape is read-only."""
    return _core.broadcast_arrays(arrays)


def expand_dims(x: Any, /, axis: Integers = 0) -> Array:
    """A view with an axis of extent 1 at each of these positions of the result."""
    return _core.expand_dims(x, axis)


def squeeze(x: Any, /, axis: Integers | None) -> Array:
    """A view without these axes, whose extents must be 1. None stands for all the axes of extent 1."""
    return _core.squeeze(x, axis)


def flip(x: Any, /, *, axis: Integers | None = None) -> Array:
    """A view with the elements in reverse order along these axes, or along all."""
    return _core.flip(x, axis)


def moveaxis(x: Any, source: Integers, destination: Integers, /) -> Array:
    """A view with the axes `source` at the positions `destination`, and the others in their old order."""
    return _core.moveaxis(x, source, destination)


def unstack(x: Any, /, *, axis: int = 0) -> tuple[Array, ...]:
    """`x` indexed by each position along an axis. As with any index, a vector gives 0-d copies; others, views."""
    return _core.unstack(x, axis)


def stack(arrays: Sequence[Any], /, *, axis: int = 0) -> Array:
    """Arrays of one shape, joined along a new axis of the result. Their dtypes are promoted."""
    return _core.stack(arrays, axis)


def roll(x: Any, /, shift: Integers, *, axis: Integers | None = None) -> Array:
    """`x` with its elements moved `shift` places along each axis, and those that fall off the end put at the start.

    One shift serves for several axes. With no axis, the elements move in C order.
    """
    return _core.roll(x, shift, axis)


def repeat(x: Any, repeats: Any, /, *, axis: int | None = None) -> Array:
    """Each element `repeats` times in a row along an axis. With no axis, the elements are first put in C order.

    `repeats` may be an array with a count for each position. The shape then depends on its values, so they are
    computed at once, and cannot be traced or mapped.
    """
    return _core.repeat(x, repeats, axis)


def tile(x: Any, repetitions: Integers, /) -> Array:
    """Copies of the whole of `x`, side by side, so many along each axis.

    The shorter of the shape and `repetitions` gets leading ones.
    """
    return _core.tile(x, repetitions)


def meshgrid(*arrays: Any, indexing: Literal["xy", "ij"] = "xy") -> tuple[Array, ...]:
    """Each vector, repeated to fill the grid that they all span.

    With "ij", vector i runs along axis i. With "xy", the first two change places, as in a picture.
    """
    return _core.meshgrid(arrays, indexing)


def tril(x: Any, /, *, k: int = 0) -> Array:
    """The matrices in the last two axes, with zeros above the diagonal `k` places right of the main one."""
    return _core.tril(x, k)


def triu(x: Any, /, *, k: int = 0) -> Array:
    """The matrices in the last two axes, with zeros below the diagonal `k` places right of the main one."""
    return _core.triu(x, k)


def _has_items(given: Any) -> bool:
    return isinstance(given, list | tuple | range) or getattr(given, "ndim", 0) > 0


def _pairs(name: str, given: Any, ndim: int) -> list[tuple[Any, Any]]:
    """`given`, broadcast to a pair for each axis."""
    items = list(given) if _has_items(given) else [given]
    rows = [list(item) for item in items] if all(map(_has_items, items)) else [items]
    if len(rows) not in (1, ndim) or any(len(row) not in (1, 2) or any(map(_has_items, row)) for row in rows):
        raise ValueError(f"pad: {name} must be a number, a pair, or a pair for each of the {ndim} axes")
    return [(row[0], row[-1]) for row in rows] * (ndim if len(rows) == 1 else 1)


def pad(
    x: Any,
    /,
    pad_width: Any,
    mode: Literal["constant", "edge", "reflect", "symmetric", "wrap"] = "constant",
    *,
    constant_values: Any = None,
) -> Array:
    """`x` with more elements at the ends of its axes.

    `pad_width` is a number, a pair (before, after), a pair for each axis, or a dict from some axes to a number or
    a pair. `constant_values`, 0 by default, takes the first three forms. The modes put these around `a b c`:

        constant   0 0 | a b c | 0 0
        edge       a a | a b c | c c
        reflect    c b | a b c | b a
        symmetric  b a | a b c | c b
        wrap       b c | a b c | a b
    """
    array = read("pad", x)
    if constant_values is not None and mode != "constant":
        raise ValueError(f"pad: the mode {mode!r} takes no constant_values")
    if isinstance(pad_width, Mapping):
        widths = [(0, 0)] * array.ndim
        for axis, width in pad_width.items():
            widths[normalize_axis_index(axis, array.ndim, "pad")] = _pairs("pad_width", width, 1)[0]
    else:
        widths = _pairs("pad_width", pad_width, array.ndim)
    values = _pairs("constant_values", 0 if constant_values is None else constant_values, array.ndim)
    return _core.pad(array, widths, values, mode)
