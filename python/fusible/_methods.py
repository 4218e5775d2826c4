"""The methods of Array that only arrange arguments or speak one of Python's protocols.

The common calls go straight to the extension module. The rest of NumPy's calling habits are in `fusible.numpy`,
which is imported when one is first used.
"""

import functools
import importlib
import math
import sys
from collections.abc import Callable, Iterator
from types import GenericAlias, ModuleType
from typing import Any, cast

import numpy as np

from . import _core, _creation
from ._bfloat16 import bfloat16
from ._core import Array
from ._fallback import DTYPES
from ._handover import is_ndarray, like
from ._members import attribute, method, one_or_several


def _add(name: str, doc: str | None, function: Callable[..., Any]) -> None:
    function.__name__, function.__doc__ = name, doc
    method(function)


@functools.cache
def numpy_module(part: str = "") -> Any:
    """`fusible.numpy`, or a module of it."""
    return importlib.import_module("fusible.numpy" + part)


def _general(name: str) -> Callable[..., Any]:
    """The method that takes all of NumPy's arguments."""
    return cast(Callable[..., Any], numpy_module("._array").METHODS[name])


def _numpy_scalar(function: str, x: Array) -> Any:
    return (np.float32 if x.dtype is bfloat16 else x.dtype.type)(_core.number(function, x))


def _values(x: Array) -> np.ndarray[Any, Any]:
    """To read, in a dtype that NumPy has."""
    return _core.share(_core.astype(x, np.float32) if x.dtype is bfloat16 else x)


# ---- the layout


@attribute
def itemsize(self: Array) -> int:
    """The bytes in one element."""
    return self.dtype.itemsize


@attribute
def nbytes(self: Array) -> int:
    """The bytes in all the elements, whether or not they have been computed."""
    return self.size * self.dtype.itemsize


@attribute
def strides(self: Array) -> tuple[int, ...]:
    """The step along each axis, in bytes."""
    return _core.strides(self)


@attribute
def flags(self: Array) -> Any:
    """Whether the array is contiguous and writable, under NumPy's names."""
    return numpy_module("._flags").Flags(self)


@method
def __sizeof__(self: Array) -> int:
    # Schedulers decide what to spill by this, so pending elements count, and repeated ones count once.
    stored = (
        extent if stride else min(extent, 1) for extent, stride in zip(self.shape, strides(self), strict=True)
    )
    return object.__sizeof__(self) + math.prod(stored) * self.dtype.itemsize


# ---- views and copies


@attribute
def mT(self: Array) -> Array:
    """A view with the last two axes swapped."""
    return _core.matrix_transpose(self)


def _add_part(name: str, doc: str) -> None:
    def get(self: Array, is_private: bool) -> Any:
        if name == "real" and self.dtype.kind != "c":
            return self
        if self.dtype.kind == "c" and _core.is_traced(self) and not _core.is_scalar(self):
            return like(self, _core.view_of_part(self, name))
        if _core.is_scalar(self) or (is_private and self.dtype.kind == "c"):  # nobody can tell this from a view
            new = getattr(_core, name)(self)
            return like(self, _core.numpy.in_order(new, _core.numpy.copy_order(self)) if is_ndarray(self) else new)
        return like(self, numpy_module("._array").part(name, self))

    def assign(self: Array, value: Any) -> None:
        numpy_module("._array").set_part(name, self, value)

    setattr(Array, name, property(_core.part_getter(get, name == "imag"), assign, doc=doc))


_add_part("real", "A view of the real parts. `fusible.real` gives a new array instead, which fuses.")
_add_part("imag", "A view of the imaginary parts. `fusible.imag` gives a new array instead, which fuses.")


def _set_flat(self: Array, value: Any) -> None:
    self.flat[:] = value


_FLAT = "The elements in C order, to iterate over, index or assign to."
setattr(Array, "flat", property(_core.numpy.flat_of, _set_flat, doc=_FLAT))  # noqa: B010


@method
def transpose(self: Array, *axes: Any) -> Array:
    """A view with the axes in this order, or reversed if none is given."""
    order = one_or_several(axes) if axes else None
    return self.T if order is None else _core.permute_dims(self, order)


@method
def reshape(self: Array, *shape: Any, order: str = "C", copy: bool | None = None) -> Array:
    """The same elements in C order, or in Fortran's, with another shape. A view where strides allow."""
    if order != "C":
        return cast(Array, _general("reshape")(self, *shape, order=order, copy=copy))
    return _core.reshape(self, one_or_several(shape), copy=copy)


@method
def astype(
    self: Array, dtype: Any, order: str = "K", casting: str = "unsafe", subok: bool = True, copy: bool = True
) -> Array:
    """The array in another dtype. Floats saturate when they become integers, and NaN gives 0."""
    target = bfloat16 if bfloat16 == dtype else np.dtype(dtype)
    if order == "K" and casting == "unsafe" and self.dtype.kind != "c" and (target is bfloat16 or target in DTYPES):
        return self if not copy and self.dtype is _core.dtype_of(target) else _core.astype(self, dtype)
    return cast(Array, _general("astype")(self, dtype, order, casting, subok, copy))


@method
def copy(self: Array, order: str = "C") -> Array:
    """A new array with the same values, in C order or in Fortran's."""
    return _core.copy(self) if order == "C" else _general("copy")(self, order)


@method
def item(self: Array, *position: Any) -> Any:
    """The one element, or the one at a flat position or an index, as a Python number."""
    if not position:
        return _core.item(self)
    x, index = _core.numpy.plain(self), one_or_several(position)
    return _core.item(x[index] if isinstance(index, tuple) else x.flat[index])


@method
def matmul(self: Array, y: Any) -> Array:
    """`self @ y`: the matrix product over the last two axes, with the others broadcast."""
    return _core.matmul(self, y)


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


def _refuse_subclass(cls: type, /, **options: Any) -> None:
    raise TypeError("Array cannot be subclassed; derive from fusible.numpy.ndarray to get a subclass of NumPy's")


setattr(Array, "__init_subclass__", classmethod(_refuse_subclass))  # noqa: B010
setattr(Array, "__class_getitem__", classmethod(GenericAlias))  # noqa: B010  (for `ndarray[...]` in annotations)

# ---- NumPy's other methods


def _add_reduction(name: str) -> None:
    direct = getattr(_core, name)

    def reduce(self: Array, axis: Any = None, *rest: Any, **options: Any) -> Any:
        if rest or (options and options.keys() != {"keepdims"}):
            return _general(name)(self, axis, *rest, **options)
        return direct(self, axis=axis, **options)

    _add(name, f"`fusible.numpy.{name}` of this array, with NumPy's arguments.", reduce)


def _add_delegate(name: str, doc: str | None = None) -> None:
    def delegate(self: Array, *arguments: Any, **options: Any) -> Any:
        return _general(name)(self, *arguments, **options)

    _add(name, doc or f"`fusible.numpy.{name}` of this array, with NumPy's arguments.", delegate)


for _name in ("all", "any", "argmax", "argmin", "max", "mean", "min", "std", "sum", "var"):
    _add_reduction(_name)
for _name in (
    *("argpartition", "argsort", "choose", "clip", "cumprod", "cumsum", "diagonal", "dot", "nonzero", "prod"),
    *("put", "ravel", "repeat", "round", "searchsorted", "squeeze", "swapaxes", "take", "trace"),
):
    _add_delegate(_name)
for _name, _doc in {
    "compress": "The slices along an axis where a condition holds.",
    "fill": "Sets every element to one value.",
    "flatten": "A new vector of the elements.",
    "partition": "Partitions along an axis, in place.",
    "sort": "Sorts along an axis, in place.",
    "view": "A view of the same bytes, by default with the same dtype.",
}.items():
    _add_delegate(_name, _doc)
for _name in ("byteswap", "tobytes", "tofile"):
    _add_delegate(_name, f"NumPy's `ndarray.{_name}`, on shared memory.")


@method
def setflags(self: Array, write: bool | None = None, align: bool | None = None, uic: bool | None = None) -> None:
    """Makes this handle read-only, or writable again."""
    if uic or (align is not None and not align):
        raise ValueError("setflags: an array is always aligned, and never a copy to be written back")
    if write is not None:
        self.flags.writeable = write


@method
def conjugate(self: Array) -> Array:
    """The complex conjugate."""
    return _core.conj(self)


# ---- as a sequence


@method
def __reversed__(self: Array) -> Iterator[Array]:
    return map(self.__getitem__, reversed(range(len(self))))


@method
def __contains__(self: Array, value: Any) -> bool:
    return bool(np.any(found) if not isinstance(found := self == value, Array) else _core.any(found))


@method
def tolist(self: Array) -> Any:
    """The elements as nested lists of Python numbers."""
    return _core.item(self) if self.ndim == 0 else _values(self).tolist()


# ---- as a number


@method
def __complex__(self: Array) -> complex:
    return complex(_core.number("complex", self))


@method
def __trunc__(self: Array) -> int:
    return int(self)


@method
def is_integer(self: Array) -> bool:
    """Whether a 0-d array is a whole number."""
    return float(self).is_integer()


@method
def __hash__(self: Array) -> int:
    value = _core.number("hash", self)
    return hash(value) if value == value else id(self)


@method
def __round__(self: Array, ndigits: int | None = None) -> Any:
    rounded = round(_numpy_scalar("round", self), ndigits)
    return rounded if ndigits is None else like(self, _creation.asarray(rounded, self.dtype)[()])


# ---- as text, which loses no gradient. Under trace and vmap there are no values to show.


def _placeholder(x: Array) -> str:
    return f"Array(traced {_core.spec_of(x)})"


@method
def __format__(self: Array, spec: str) -> str:
    shown = _core.peek(self)
    if shown is None:
        return _placeholder(self)
    return format(_values(shown) if shown.ndim else _numpy_scalar("format", shown), spec)


@method
def __str__(self: Array) -> str:
    shown = _core.peek(self)
    return _placeholder(self) if shown is None else str(_values(shown))


@method
def __repr__(self: Array) -> str:
    shown = _core.peek(self)
    if shown is None:
        return _placeholder(self)
    values = np.array2string(_values(shown), separator=", ", prefix="Array(")
    shape = f"shape={self.shape}, " if self.size == 0 or self.size > np.get_printoptions()["threshold"] else ""
    return f"Array({values}, {shape}dtype={self.dtype})"
