"""What the ops share. A value is an Array, or else Sizes, which come from a shape."""

import functools
import inspect
import math
from collections.abc import Callable, Iterable, Sequence
from typing import Any, TypeVar

import numpy as np

from .. import _core
from .. import _standard as xp
from .._core import Array
from ._extents import Extent, read, written

Function = TypeVar("Function", bound=Callable[..., Any])

# Each takes the node's inputs by position and its attributes by name, so one serves both where an opset has made an
# attribute an input. It may also ask for the `opset`, or for the number of `outputs`.
OPS: dict[str, Callable[..., Any]] = {}

_LARGEST_SHAPE = 1024


def op(*names: str) -> Callable[[Function], Function]:
    def add(function: Function) -> Function:
        OPS.update(dict.fromkeys(names, function))
        return function

    return add


@functools.cache
def parameters(function: Callable[..., Any]) -> inspect.Signature:
    return inspect.signature(function)


class Sizes:
    """An operand that is made of extents. It becomes an array only if an op asks for one."""

    def __init__(self, entries: Any, dtype: Any = xp.int64) -> None:
        self.entries, self.dtype = np.array(entries, object), dtype


def sizes(entries: Any, dtype: Any = xp.int64) -> Any:
    """The value with these entries."""
    entries = np.array(entries, object)
    if any(isinstance(x, Extent) for x in entries.flat):
        return Sizes(entries, dtype)
    return _core.astype(_core.copy_from(entries.astype(np.int64)), dtype)


def number(extent: Any) -> Array:
    """An extent as a 0-d array."""
    if not isinstance(extent, Extent):
        return xp.full((), extent, xp.int64)
    total = number(0)
    for factors, n in extent.terms.items():
        total = total + math.prod(
            (xp.sum(_core.full("Shape", (one,), 1, xp.int64)) for one in factors), start=number(n)
        )
    return total


def array(x: Any) -> Any:
    if not isinstance(x, Sizes):
        return x
    return xp.astype(xp.reshape(xp.stack([number(one) for one in x.entries.flat]), x.entries.shape), x.dtype)


def is_known(x: Any) -> bool:
    """Whether this is a few integers or booleans that do not depend on the values of the inputs."""
    if not isinstance(x, Array):
        return True
    is_few = all(isinstance(n, int) for n in x.shape) and x.size <= _LARGEST_SHAPE
    return is_few and x.dtype.kind in "biu" and _core.peek(x) is not None


def known(x: Any, what: str) -> Any:
    """An operand or an attribute that decides a shape, as numbers in lists."""
    if isinstance(x, Sizes):
        return x.entries.tolist()
    if not isinstance(x, Array):
        return x
    if (values := _core.peek(x)) is None:
        raise ValueError(f"its {what} must not depend on the values of the inputs; fix those with `constants`")
    return values.tolist()


def whole_numbers(x: Any, what: str) -> tuple[int, ...]:
    entries = np.ravel(np.array(known(x, what), object)).tolist()
    if any(isinstance(one, Extent) for one in entries):
        raise ValueError(f"its {what} must not depend on a symbolic extent")
    return tuple(entries)


def shape_of(x: Array) -> list[Any]:
    return [read(extent) for extent in x.shape]


def as_shape(extents: Iterable[Any]) -> Any:
    return tuple(map(written, extents))


def with_shape(x: Array, extents: Iterable[Any]) -> Array:
    """`x` reshaped. That also gives an extent its formula, which a run checks."""
    shape = as_shape(extents)
    return x if x.shape == shape else xp.reshape(x, shape)


def with_extent(x: Array, axis: int, extent: Any) -> Array:
    return with_shape(x, [extent if i == axis % x.ndim else read(n) for i, n in enumerate(x.shape)])


def common_shape(shapes: Sequence[Sequence[Any]]) -> list[Any]:
    """The shape that they broadcast to. Of extents that must be equal, it has the simplest."""
    rank = max(map(len, shapes))
    columns = zip(*([1] * (rank - len(shape)) + list(shape) for shape in shapes), strict=True)
    return [min(column, key=lambda n: (n == 1, isinstance(n, Extent), len(str(n)))) for column in columns]


def along(x: Array, axis: int, rank: int) -> Array:
    """A vector that runs along one of so many axes."""
    return x[(..., *[None] * (rank - 1 - axis % rank))] if x.ndim else x


def wide(x: Array) -> Array:
    """In at least float32."""
    return xp.astype(x, xp.float32) if x.dtype.kind == "f" and x.dtype.itemsize < 4 else x


def cast(x: Array, dtype: Any) -> Array:
    return x if x.dtype is dtype else xp.astype(x, dtype)
