"""How NumPy and DLPack consumers see an Array."""

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import DTypeLike

from . import _core
from ._core import Array
from ._methods import method

_DLPACK_CPU = 1

# The ufuncs behind NumPy's operators, so that `ndarray + x` is the same as `x.__radd__(ndarray)`.
_OPERATORS: dict[np.ufunc, Callable[..., Array]] = {
    getattr(np, name): getattr(_core, name)
    for name in (
        *("add", "subtract", "multiply", "divide", "floor_divide", "remainder", "pow", "matmul"),
        *("bitwise_and", "bitwise_or", "bitwise_xor", "bitwise_left_shift", "bitwise_right_shift"),
        *("equal", "not_equal", "less", "less_equal", "greater", "greater_equal"),
    )
}


def _shared(value: Any) -> Any:
    """`value`, with each Array in it replaced by a NumPy array over the same memory."""
    if isinstance(value, Array):
        return _core.share(value)
    if isinstance(value, list | tuple):
        items = [_shared(item) for item in value]
        return items if isinstance(value, list) else tuple(items)
    return {key: _shared(item) for key, item in value.items()} if isinstance(value, dict) else value


@method
def __array__(self: Array, dtype: DTypeLike | None = None, copy: bool | None = None) -> np.ndarray[Any, Any]:
    return np.asarray(_core.share(self), dtype=dtype, copy=copy)


@method
def __array_ufunc__(self: Array, ufunc: np.ufunc, how: str, /, *inputs: Any, **options: Any) -> Any:
    if how == "__call__" and not options and ufunc in _OPERATORS:
        return _OPERATORS[ufunc](*inputs)
    return getattr(ufunc, how)(*_shared(inputs), **_shared(options))


@method
def __array_function__(
    self: Array, function: Any, types: object, arguments: tuple[Any, ...], options: dict[str, Any], /
) -> Any:
    # The undispatched function, so that an Array in a container that `_shared` does not open cannot loop back here.
    return getattr(function, "__wrapped__", function)(*_shared(arguments), **_shared(options))


@method
def __dlpack__(
    self: Array,
    /,
    *,
    stream: None = None,
    max_version: tuple[int, int] | None = None,
    dl_device: tuple[int, int] | None = None,
    copy: bool | None = None,
) -> Any:
    return _core.share(self).__dlpack__(stream=stream, max_version=max_version, dl_device=dl_device, copy=copy)


@method
def __dlpack_device__(self: Array) -> tuple[int, int]:
    return _DLPACK_CPU, 0
