"""The methods and attributes of an array that have no function of the same name."""

import operator
from collections.abc import Iterator
from typing import Any

import numpy as np

import fusible as xp

from .. import _core
from .._core import Array
from .._fallback import DTYPES, call_numpy
from .._methods import is_contiguous
from . import _creation, _indexing, _shapes, _sorting
from ._dispatch import ArrayLike, DTypeLike, array_of, cast_to, check_cast, converted, flattened, operand


def _read_only(x: Array) -> Array:
    return _core.broadcast_to(x, x.shape)


def part(name: str, x: Array) -> Array:
    """`x.real` or `x.imag`. A view has the dtype of its base, so this one goes through shared memory."""
    if x.dtype.kind != "c" or _core.is_traced(x) or x.device != "cpu":
        return _read_only(getattr(xp, name)(x))
    return _core.borrow(getattr(_core.share(x), name))


def set_part(name: str, x: Array, value: ArrayLike) -> None:
    if x.dtype.kind != "c":
        if name == "imag":
            raise TypeError(f"imag: an array of {x.dtype} has no imaginary parts to set")
        x[...] = value
        return
    new = _core.broadcast_to(cast_to(array_of(value), np.finfo(x.dtype).dtype), x.shape)
    x[...] = xp.make_complex(new, xp.imag(x)) if name == "real" else xp.make_complex(xp.real(x), new)


def astype(x: Array, dtype: DTypeLike, order: str, casting: Any, subok: bool, copy: bool) -> Any:
    if np.dtype(dtype) not in DTYPES:
        reason = f"Fusible does not have the dtype {np.dtype(dtype)}"
        return call_numpy("astype", lambda a: a.astype(dtype, order, casting), (x,), {}, reason)
    check_cast("astype", x.dtype, np.dtype(dtype), casting)
    result = _creation.array(x, np.dtype(dtype), copy=bool(copy) or None, order=order)
    return result[()] if _core.is_scalar(x) else result


def view(x: Array, dtype: DTypeLike = None, type: Any = None) -> Any:
    if dtype is Array or type is Array:
        dtype, type = None if dtype is Array else dtype, None
    if type is None and (dtype is None or (dtype is not np.ndarray and np.dtype(dtype) == x.dtype)):
        return x[()] if _core.is_scalar(x) else x[...]
    if dtype is np.ndarray:
        return np.asarray(x)
    arguments = [given for given in (dtype, type) if given is not None]
    return call_numpy("view", lambda a: a.view(*arguments), (x,), {}, None)


def compress(x: Array, condition: ArrayLike, axis: int | None = None, out: Any = None) -> Array:
    return _indexing.compress(condition, x, axis, out)


def fill(x: Array, value: Any) -> None:
    if np.ndim(value) > 0:
        raise ValueError(f"fill: expected one value, but got shape {np.shape(value)}")
    x[...] = value


def flatten(x: Array, order: str = "C") -> Array:
    return _shapes.ravel(x, order).copy()


def setflags(x: Array, write: bool | None = None) -> None:
    if write and not _core.is_writable(x):
        raise ValueError("setflags: a read-only array cannot be made writable; use a copy")
    if write is not None and not write:
        _core.make_read_only(x)


def sort(
    x: Array, axis: int = -1, kind: str | None = None, order: Any = None, *, stable: bool | None = None
) -> None:
    x[...] = _sorting.sort(x, operator.index(axis), kind, order, stable=stable)


class Flags:
    """What `x.flags` gives."""

    aligned = True

    def __init__(self, x: Array) -> None:
        self._array = x

    @property
    def c_contiguous(self) -> bool:
        return is_contiguous(self._array)

    contiguous = c_contiguous

    @property
    def f_contiguous(self) -> bool:
        return is_contiguous(self._array.T)

    @property
    def forc(self) -> bool:
        return self.c_contiguous or self.f_contiguous

    @property
    def writeable(self) -> bool:
        return bool(_core.is_writable(self._array))

    @writeable.setter
    def writeable(self, value: bool) -> None:
        setflags(self._array, value)

    def __getitem__(self, key: str) -> bool:
        name = {"C": "c_contiguous", "F": "f_contiguous", "W": "writeable", "A": "aligned"}.get(key, key.lower())
        if not hasattr(Flags, name):
            raise KeyError(key)
        return bool(getattr(self, name))

    def __repr__(self) -> str:
        return "".join(
            f"  {key} : {self[key]}\n" for key in ("C_CONTIGUOUS", "F_CONTIGUOUS", "WRITEABLE", "ALIGNED")
        )


class flatiter:
    """What `x.flat` gives: the elements in C order, to iterate over, index or assign to."""

    __module__ = "fusible.numpy"

    def __init__(self, base: Array) -> None:
        self.base, self.index = base, 0

    def __len__(self) -> int:
        return self.base.size

    def __iter__(self) -> Iterator[Array]:
        return self

    def __next__(self) -> Array:
        if self.index >= len(self):
            raise StopIteration
        self.index += 1
        return self[self.index - 1]

    def _element(self, key: Any) -> tuple[int, ...]:
        """The index of the element at one flat position."""
        if not -len(self) <= key < len(self):
            raise IndexError(f"flat: index {key} is out of bounds for size {len(self)}")
        return tuple(map(int, np.unravel_index(key % len(self), self.base.shape)))

    def __getitem__(self, key: Any) -> Array:
        if isinstance(key, int | np.integer):
            return self.base[self._element(key)]
        selected = flattened(self.base)[key]
        return selected.copy() if selected.ndim else selected

    def __setitem__(self, key: Any, value: ArrayLike) -> None:
        if isinstance(key, int | np.integer):
            self.base[self._element(key)] = value
            return
        is_view = self.base.ndim == 1 or is_contiguous(self.base)
        line = flattened(self.base if is_view else self.base.copy())
        value = converted(value, line.dtype) if isinstance(value, list | tuple) else operand(value)
        if np.size(value) == 0:
            return
        line[key] = _shapes.resize(value, line[key].shape) if np.ndim(value) else value
        if not is_view:
            self.base[...] = line.reshape(self.base.shape)

    def copy(self) -> Array:
        """A new vector of the elements."""
        return flattened(self.base).copy()

    def __array__(self, dtype: DTypeLike = None, copy: bool | None = None) -> np.ndarray[Any, Any]:
        return np.asarray(self.copy(), dtype)

    def __eq__(self, other: object) -> Any:
        return self.copy() == other

    def __ne__(self, other: object) -> Any:
        return self.copy() != other
