"""The methods of Array that only arrange arguments or speak one of Python's protocols."""

import sys
from collections.abc import Callable, Iterator
from types import ModuleType
from typing import Any, TypeVar

import numpy as np

from . import _core, _creation
from ._core import Array

Function = TypeVar("Function", bound=Callable[..., Any])


def method(function: Function) -> Function:
    """Adds a function to Array under its own name."""
    function.__qualname__ = f"Array.{function.__name__}"
    setattr(Array, function.__name__, function)
    return function


def _attribute(function: Function) -> Function:
    setattr(Array, function.__name__, property(function))
    return function


def _one_or_several(arguments: tuple[Any, ...]) -> Any:
    return arguments[0] if len(arguments) == 1 else arguments


def _number(function: str, x: Array) -> Any:
    if x.ndim != 0:
        raise TypeError(f"{function}: only a 0-d array is a number, and this has shape {x.shape}")
    return x.item()


def _numpy_scalar(function: str, x: Array) -> Any:
    return x.dtype.type(_number(function, x))


# ---- views and copies


@_attribute
def T(self: Array) -> Array:
    """A view with the axes reversed."""
    return _core.permute_dims(self, range(self.ndim)[::-1])


@_attribute
def mT(self: Array) -> Any:
    """A view with the last two axes swapped."""
    return _core.matrix_transpose(self)


@method
def transpose(self: Array, *axes: Any) -> Array:
    """A view with the axes in this order, or reversed if none is given."""
    order = _one_or_several(axes) if axes else None
    return T(self) if order is None else _core.permute_dims(self, order)


@method
def reshape(self: Array, *shape: Any, copy: bool | None = None) -> Array:
    """The same elements in C order with another shape. A view where strides allow."""
    return _core.reshape(self, _one_or_several(shape), copy=copy)


@method
def astype(self: Array, dtype: Any, *, copy: bool = True) -> Array:
    """The array in another dtype. Floats saturate when they become integers, and NaN gives 0."""
    return _creation.astype(self, dtype, copy=copy)


@method
def to_device(self: Array, device: str, /, *, stream: None = None) -> Array:
    """The array on `device`."""
    _core.check_device(str(device))
    if stream is not None:
        raise ValueError("to_device: the CPU has no streams")
    return self


@method
def __copy__(self: Array) -> Array:
    return _core.astype(self, self.dtype)


@method
def __deepcopy__(self: Array, memo: object) -> Array:
    return __copy__(self)


@method
def __array_namespace__(self: Array, /, *, api_version: str | None = None) -> ModuleType:
    if api_version not in (None, "2021.12", "2022.12", "2023.12", "2024.12", "2025.12"):
        raise ValueError(f"__array_namespace__: unknown version {api_version!r}")
    return sys.modules["fusible"]


# ---- as a sequence


@method
def __len__(self: Array) -> int:
    if self.ndim == 0:
        raise TypeError("len: a 0-d array has no length")
    if not isinstance(self.shape[0], int):
        raise TypeError(f"len: the length of a traced array of shape {self.shape} is not a number; loop with scan")
    return self.shape[0]


@method
def __iter__(self: Array) -> Iterator[Array]:
    if self.ndim == 0:
        raise TypeError("iter: a 0-d array cannot be iterated over")
    return (self[i] for i in range(__len__(self)))


@method
def __reversed__(self: Array) -> Iterator[Array]:
    return (self[i] for i in reversed(range(__len__(self))))


@method
def __contains__(self: Array, value: Any) -> bool:
    return bool(_core.any(self == value))


@method
def tolist(self: Array) -> Any:
    """The elements as nested lists of Python numbers."""
    return self.item() if self.ndim == 0 else _core.share(self).tolist()


# ---- as a number


@method
def __bool__(self: Array) -> bool:
    if self.size != 1:
        raise ValueError(f"bool: the truth of an array of shape {self.shape} is ambiguous; use any() or all()")
    return bool(
        (_core.not_equal(self, 0) if _core.is_traced(self) else self).item()
    )  # a truth value has no gradient to lose


@method
def __int__(self: Array) -> int:
    return int(_number("int", _core.trunc(self) if _core.is_traced(self) else self))


@method
def __float__(self: Array) -> float:
    return float(_number("float", self))


@method
def __complex__(self: Array) -> complex:
    return complex(_number("complex", self))


@method
def __index__(self: Array) -> int:
    if self.dtype.kind not in "iu":
        raise TypeError(f"index: an array of {self.dtype} is not an integer")
    return int(_number("index", self))


@method
def __hash__(self: Array) -> int:
    value = _number("hash", self)
    return hash(value) if value == value else id(self)


@method
def __round__(self: Array, ndigits: int | None = None) -> Any:
    rounded = round(_numpy_scalar("round", self), ndigits)
    return rounded if ndigits is None else _creation.asarray(rounded)[()]


# ---- as text, which loses no gradient. Under trace and vmap there are no values to show.


def _placeholder(x: Array) -> str:
    return f"Array(traced {_core.spec_of(x)})"


@method
def __format__(self: Array, spec: str) -> str:
    shown = _core.peek(self)
    if shown is None:
        return _placeholder(self)
    return format(_core.share(shown) if shown.ndim else _numpy_scalar("format", shown), spec)


@method
def __str__(self: Array) -> str:
    shown = _core.peek(self)
    return _placeholder(self) if shown is None else str(_core.share(shown))


@method
def __repr__(self: Array) -> str:
    shown = _core.peek(self)
    if shown is None:
        return _placeholder(self)
    values = np.array2string(_core.share(shown), separator=", ", prefix="Array(")
    shape = f"shape={self.shape}, " if self.size == 0 or self.size > np.get_printoptions()["threshold"] else ""
    return f"Array({values}, {shape}dtype={self.dtype})"
