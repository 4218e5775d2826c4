"""Large arrays of records, whose fields are strided views of one array of ours, and so fuse.

That array has the dtype that most of a record has, and one more axis. For all but reading and writing its fields,
and slicing, NumPy gets an array of its own over the same memory.
"""

import functools
import math
import operator
import sys
from collections import Counter
from collections.abc import Callable, Iterator
from typing import Any, SupportsIndex, cast

import numpy as np

from .. import _core
from .._core import Array
from .._fallback import DTYPES, MAX_RANK, call_numpy, replaced, report

_native = _core.numpy
_EXACT = DTYPES - {np.dtype(bool), np.dtype(np.float16)}  # a copy of these keeps any bits
_LIBRARIES = "numpy.", "pandas.", "scipy.", "sklearn.", "matplotlib.", "xarray."


def _fields(dtype: np.dtype[Any]) -> dict[str, tuple[np.dtype[Any], int]]:
    return {name: cast(Any, dtype.fields)[name][:2] for name in dtype.names or ()}


@functools.lru_cache(maxsize=256)
def _main_dtype(dtype: np.dtype[Any]) -> np.dtype[Any] | None:
    """The dtype of ours that covers most of a record in whole steps."""
    try:  # NumPy reads the dtype back from the buffer protocol
        is_portable = not dtype.hasobject and all(
            np.asarray(np.zeros(n, dtype).data).dtype == dtype for n in (1, 2)
        )
    except (ValueError, RuntimeError):
        return None
    covered: Counter[np.dtype[Any]] = Counter()
    for field, offset in _fields(dtype).values():
        if field.base in _EXACT and offset % field.base.itemsize == dtype.itemsize % field.base.itemsize == 0:
            covered[field.base] += field.itemsize
    return covered.most_common(1)[0][0] if covered and is_portable else None


def _is_for_library() -> bool:
    """Whether the caller's caller is one that hands arrays to compiled code."""
    return str(sys._getframe(2).f_globals.get("__name__")).startswith(_LIBRARIES)


def _theirs(value: Any) -> Any:
    return replaced(value, lambda part: part.to_numpy() if type(part) is records else part)


def _by_numpy(name: str, function: Callable[..., Any], *arguments: Any, **options: Any) -> Any:
    reason = "Fusible computes only on the fields of records"
    return _native.as_ndarrays(call_numpy(name, function, _theirs(arguments), _theirs(options), reason))


class records(_native.Exporter):  # type: ignore[misc, name-defined]
    """An array with a structured dtype. It has the attributes of NumPy's."""

    __module__ = "fusible.numpy"
    __slots__ = "__weakref__", "_dtype", "_values"

    def __init__(self, values: Array, dtype: np.dtype[Any]) -> None:
        object.__setattr__(self, "_values", values)
        object.__setattr__(self, "_dtype", dtype)

    def to_numpy(self) -> np.ndarray[Any, Any]:
        """NumPy's array over the same memory. While it lives, ops on the fields run at once."""
        return cast(np.ndarray[Any, Any], _core.share(self._values).view(self._dtype)[..., 0])

    @property
    def dtype(self) -> np.dtype[Any]:
        return cast(np.dtype[Any], self._dtype)

    @property
    def shape(self) -> tuple[int, ...]:
        return cast(tuple[int, ...], self._values.shape[:-1])

    @property
    def ndim(self) -> int:
        return len(self.shape)

    @property
    def size(self) -> int:
        return math.prod(self.shape)

    def __len__(self) -> int:
        return self.shape[0]

    def _view(self, key: Any) -> Any:
        """The field or the slice as a view of ours, or None."""
        values = self._values
        if type(key) is str:
            field, offset = _fields(self._dtype).get(key, (None, 0))
            if field is None or field.base != values.dtype or offset % values.itemsize != 0:
                return None
            first = offset // values.itemsize
            part = values[..., first : first + math.prod(field.shape)]
            return _native.as_ndarrays(_core.reshape(part, (*self.shape, *field.shape)))
        parts = key if type(key) is tuple else (key,)
        if not all(type(part) in (int, slice) for part in parts) or len(parts) > self.ndim:
            return None
        is_one = len(parts) == self.ndim and slice not in map(type, parts)
        return None if is_one else records(values[parts], self._dtype)

    def __getitem__(self, key: Any) -> Any:
        if _is_for_library():
            return self.to_numpy()[key]
        view = self._view(key)
        return _by_numpy("getitem", operator.getitem, self, key) if view is None else view

    def __setitem__(self, key: Any, value: Any) -> None:
        if type(key) is str and (field := self._view(key)) is not None:
            field[...] = value
        else:
            _by_numpy("setitem", operator.setitem, self, key, value)

    def __iter__(self) -> Iterator[Any]:
        return iter(self.to_numpy())

    def copy(self, order: Any = "C") -> Any:
        """New records with the same values."""
        if order not in ("C", "K", "A") or not _native.is_direct_on_host():
            return self.to_numpy().copy(order)
        return records(_core.copy(self._values), self._dtype)

    def __copy__(self) -> Any:
        return self.copy()

    def __deepcopy__(self, memo: Any) -> Any:
        return self.copy()

    def __getattr__(self, name: str) -> Any:
        if name.startswith("__") and name != "__array_interface__":
            raise AttributeError(f"'records' object has no attribute {name!r}")
        if name in ("__array_interface__", "ctypes"):  # these give the address away
            _native.share_for_life(self._values)
        found = getattr(self.to_numpy(), name)
        if _is_for_library() or not callable(found):
            return found
        return lambda *arguments, **options: _by_numpy(name, getattr(np.ndarray, name), self, *arguments, **options)

    def __setattr__(self, name: str, value: Any) -> None:
        if name == "shape":
            theirs = self.to_numpy().reshape(value, copy=False)
            self.__init__(_core.reshape(self._values, (*theirs.shape, self._values.shape[-1])), self._dtype)  # type: ignore[misc]
        elif name == "flat":
            self.to_numpy().flat[...] = value
        else:
            raise AttributeError(f"{name} of these records cannot be set; set that of numpy.asarray(records)")

    @property  # type: ignore[misc]
    def __class__(self) -> type:
        return np.ndarray if _is_for_library() else records

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> np.ndarray[Any, Any]:
        return np.asarray(self.to_numpy(), dtype, copy=copy)

    def __array_function__(self, function: Any, types: Any, arguments: Any, options: Any) -> Any:
        return getattr(function, "_implementation", function)(*_theirs(arguments), **_theirs(options))

    def __reduce_ex__(self, protocol: SupportsIndex) -> Any:
        return self.to_numpy().__reduce_ex__(protocol)

    def __eq__(self, other: object) -> Any:
        return _by_numpy("equal", operator.eq, self, other)

    def __ne__(self, other: object) -> Any:
        return _by_numpy("not_equal", operator.ne, self, other)

    def __bool__(self) -> bool:
        return bool(self.to_numpy())

    def __repr__(self) -> str:
        return repr(self.to_numpy())

    def __str__(self) -> str:
        return str(self.to_numpy())


def zero_records(shape: Any, dtype: Any) -> Any:
    """Records of zero bytes, or None if they are better left to NumPy. A few gain nothing from fusing."""
    if dtype is None or (dtype := np.dtype(dtype)).names is None or not _native.is_direct_on_host():
        return None
    extents = np.empty(shape, "V0").shape
    if math.prod(extents) <= _native.most_small_elements or len(extents) >= MAX_RANK // 2:
        return None
    if (main := _main_dtype(dtype)) is None:
        report("zeros", "these records hold objects, dates or no aligned numbers")
        return None
    return records(_core.full("zeros", (*extents, dtype.itemsize // main.itemsize), 0, main), dtype)
