"""Products of vectors and tensors."""

from collections.abc import Callable, Sequence
from typing import Any, Protocol

from . import _core
from ._core import Array

__all__ = ["einsum", "tensordot", "vecdot"]


class Functions(Protocol):
    """A part of the extension module, for type checkers."""

    def __getattr__(self, name: str) -> Callable[..., Array]: ...


_native: Functions = _core.linalg


def einsum(subscripts: str, /, *operands: Any) -> Array:
    """The sum of products that NumPy's subscripts describe, such as "ij,jk->ik" or "...ii".

    Operands are taken two at a time, in an order that keeps what lies between small. With one operand and no
    sum, the result is a view.
    """
    if not isinstance(subscripts, str):
        raise TypeError(f"einsum: the subscripts must be a string, not {type(subscripts).__name__}")
    return _native.einsum(subscripts, operands)


def tensordot(x1: Any, x2: Any, /, *, axes: int | tuple[Sequence[int], Sequence[int]] = 2) -> Array:
    """The sum of products over the last `axes` axes of `x1` and the first of `x2`, or over two lists of axes."""
    if not isinstance(axes, Sequence) and getattr(axes, "ndim", 0) == 0:
        return _native.tensordot(x1, x2, axes, None)
    pair: Any = axes
    if len(pair) != 2 or pair[0] is None or pair[1] is None:
        raise ValueError(f"tensordot: axes must be a number or two lists of axes, not {axes!r}")
    return _native.tensordot(x1, x2, pair[0], pair[1])


def vecdot(x1: Any, x2: Any, /, *, axis: int = -1) -> Array:
    """The sum of `conj(x1) * x2` along an axis of each. The other axes broadcast."""
    return _native.vecdot(x1, x2, axis)
