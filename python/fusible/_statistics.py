"""Statistics that are built from other ops."""

from typing import Any

from . import _core
from ._core import Array
from ._manipulation import Integers

__all__ = ["count_nonzero", "diff", "logsumexp", "softmax"]


def diff(x: Any, /, *, axis: int = -1, n: int = 1, prepend: Any = None, append: Any = None) -> Array:
    """The difference of each element from the one before it, taken `n` times; for bools, whether they differ.

    First `prepend` and `append` are joined on along the axis. A number fills a whole slice.
    """
    return _core.diff(x, axis, n, prepend, append)


def count_nonzero(x: Any, /, *, axis: Integers | None = None, keepdims: bool = False) -> Array:
    """How many elements along the axes are not zero, as int64."""
    return _core.count_nonzero(x, axis, keepdims)


def logsumexp(x: Any, /, axis: Integers | None = None, *, keepdims: bool = False) -> Array:
    """`log(sum(exp(x)))` for real `x`, with no overflow on the way; -inf where there are no elements.

    Integers give float64. Where the result is near 0, its error is absolute, and not relative.
    """
    return _core.logsumexp(x, axis, keepdims)


def softmax(x: Any, /, axis: Integers | None = -1) -> Array:
    """`exp(x) / sum(exp(x))` for real `x`, with no overflow on the way.

    Elements that are +inf share all the weight. Those that are -inf get 0, even if there are no others, so a row
    that is wholly masked is all zeros. Integers give float64.
    """
    return _core.softmax(x, axis)
