"""Questions about shapes and dtypes, which compute nothing."""

from typing import Any

import numpy as np

from .. import _core
from .._core import Array
from .._fallback import call_numpy
from .._gpu_views import as_addresses
from ._dispatch import ArrayLike, DTypeLike, axes_of, converted, holds_arrays, implements

__all__ = [
    "can_cast", "common_type", "iscomplexobj", "isrealobj", "isscalar", "iterable", "may_share_memory",
    "ndim", "result_type", "shape", "shares_memory", "size",
]  # fmt: skip


def _described(a: ArrayLike) -> Any:
    """Something with the shape and dtype of `a`, which NumPy can look at if it is not ours."""
    return converted(a) if type(a) in (list, tuple) and holds_arrays(a) else a


@implements
def shape(a: ArrayLike) -> tuple[int, ...]:
    """The extent of each axis."""
    return x.shape if type(x := _described(a)) is Array else np.shape(x)


@implements
def ndim(a: ArrayLike) -> int:
    """The number of axes."""
    return x.ndim if type(x := _described(a)) is Array else np.ndim(x)


@implements
def size(a: ArrayLike, axis: Any = None) -> int:
    """The number of elements, in all or along some axes."""
    if type(x := _described(a)) is not Array:
        return np.size(x, axis)
    return x.size if axis is None else int(np.prod([x.shape[one] for one in axes_of("size", axis, x.ndim)]))


@implements
def isscalar(element: object) -> bool:
    """Whether this is a number or a string. An element of an array, or a 0-d result, counts as a number."""
    return bool(_core.is_scalar(element)) if type(element) is Array else np.isscalar(element)


@implements
def iterable(y: object) -> bool:
    """Whether this can be iterated over."""
    return np.iterable(y)


@implements
def iscomplexobj(x: ArrayLike) -> bool:
    """Whether the dtype is complex."""
    return array.dtype.kind == "c" if type(array := _described(x)) is Array else np.iscomplexobj(array)


@implements
def isrealobj(x: ArrayLike) -> bool:
    """Whether the dtype is not complex."""
    return not iscomplexobj(x)


def _stand_in(x: Any) -> Any:
    """What NumPy's rules for dtypes take in the place of an array of ours."""
    if type(x) is not Array:
        return x
    zero = np.zeros((), x.dtype)
    return zero.item() if _core.is_weak(x) else zero


@implements
def result_type(*arrays_and_dtypes: Any) -> np.dtype[Any]:
    """The dtype that arithmetic on these arrays, dtypes and numbers gives."""
    return np.result_type(*map(_stand_in, arrays_and_dtypes))


@implements
def can_cast(from_: Any, to: DTypeLike, casting: Any = "safe") -> bool:
    """Whether a rule allows a cast from a dtype, or from that of an array."""
    return np.can_cast(from_.dtype if type(from_) is Array else from_, to, casting)


@implements
def common_type(*arrays: ArrayLike) -> Any:
    """The floating-point scalar type that holds the elements of all these arrays."""
    return np.common_type(*map(_stand_in, arrays))


def _overlap(theirs: Any, a: ArrayLike, b: ArrayLike, max_work: int) -> bool:
    return bool(call_numpy(theirs.__name__, theirs, (as_addresses(a), as_addresses(b), max_work), {}, None))


@implements
def shares_memory(a: ArrayLike, b: ArrayLike, /, max_work: int = -1) -> bool:
    """Whether two arrays have an element in common. It computes them."""
    return _overlap(np.shares_memory, a, b, max_work)


@implements
def may_share_memory(a: ArrayLike, b: ArrayLike, /, max_work: int = 0) -> bool:
    """Whether the memory that two arrays span overlaps. It computes them."""
    return _overlap(np.may_share_memory, a, b, max_work)
