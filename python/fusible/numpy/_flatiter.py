"""What `x.flat` gives."""

from typing import Any

import numpy as np

from .. import _core
from .._core import Array, is_contiguous
from .._fallback import call_numpy
from .._handover import like
from . import _shapes
from ._dispatch import NUMBERS, ArrayLike, DTypeLike, converted, flattened, operand


class flatiter(_core.numpy.FlatCursor):  # type: ignore[misc]
    """What `x.flat` gives: the elements in C order, to iterate over, index or assign to."""

    __module__ = "fusible.numpy"

    __slots__ = ()

    @property
    def coords(self) -> tuple[int, ...]:
        """The index of the next element."""
        return (
            self._element(self.index) if self.index < len(self) else (len(self.base), *[0] * (self.base.ndim - 1))
        )

    def _element(self, key: Any) -> tuple[int, ...]:
        """The index of the element at one flat position."""
        if not -len(self) <= key < len(self):
            raise IndexError(f"flat: index {key} is out of bounds for size {len(self)}")
        return tuple(map(int, np.unravel_index(key % len(self), self.base.shape)))

    def _selected(self, key: Any) -> Any:
        """`self[key]`, where the base class cannot read one element."""
        if type(key) is int or isinstance(key, np.integer):
            return self.base[self._element(key)]
        if not self._is_usual(key):
            return like(self.base, call_numpy("flat", lambda a, key: a.flat[key], (self.base, key), {}))
        selected = flattened(self.base)[key]
        return selected.copy() if selected.ndim else selected

    def __setitem__(self, key: Any, value: ArrayLike) -> None:
        if type(key) is int or isinstance(key, np.integer):
            self.base[self._element(key)] = value
        elif self._is_usual(key) and (
            type(value) in NUMBERS or isinstance(value, Array | list) or _core.numpy.can_borrow(value)
        ):
            self._assign(key, value)
        else:
            call_numpy("flat", lambda a, key, value: a.flat.__setitem__(key, value), (self.base, key, value), {})

    @staticmethod
    def _is_usual(key: Any) -> bool:
        return isinstance(key, slice | Array | list) or type(key) is np.ndarray

    def _assign(self, key: Any, value: ArrayLike) -> None:
        is_view = self.base.ndim == 1 or is_contiguous(self.base)
        line = flattened(self.base if is_view else self.base.copy())
        value = converted(value, line.dtype) if isinstance(value, list) else operand(value)
        if np.size(value) == 0:
            return
        line[key] = _shapes.resize(value, line[key].shape) if np.ndim(value) else value
        if not is_view:
            self.base[...] = line.reshape(self.base.shape)

    def copy(self) -> Array:
        """A new vector of the elements."""
        return flattened(self.base).copy()

    def __array__(self, dtype: DTypeLike = None, copy: bool | None = None) -> np.ndarray[Any, Any]:
        line = flattened(self.base) if is_contiguous(self.base) else _core.broadcast_to(self.copy(), len(self))
        return np.asarray(line, dtype, copy=copy)  # a copy is read-only, since a write to it would be lost

    def __eq__(self, other: object) -> Any:
        return self.copy() == other

    def __ne__(self, other: object) -> Any:
        return self.copy() != other

    def __lt__(self, other: Any) -> Any:
        return self.copy() < other

    def __le__(self, other: Any) -> Any:
        return self.copy() <= other

    def __gt__(self, other: Any) -> Any:
        return self.copy() > other

    def __ge__(self, other: Any) -> Any:
        return self.copy() >= other
