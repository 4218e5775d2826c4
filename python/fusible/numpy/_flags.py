"""What `x.flags` gives."""

from typing import Any

from .. import _core
from .._core import Array, is_contiguous, is_only_fortran

# Each has this letter, and this bit in `num`.
_FLAGS = {
    "C_CONTIGUOUS": ("C", 0x1),
    "F_CONTIGUOUS": ("F", 0x2),
    "OWNDATA": ("O", 0x4),
    "WRITEABLE": ("W", 0x400),
    "ALIGNED": ("A", 0x100),
    "WRITEBACKIFCOPY": ("X", 0x2000),
}
_NAMES = {
    **{letter: name.lower() for name, (letter, _) in _FLAGS.items()},
    **{
        name: name.lower()
        for name in (*_FLAGS, "CONTIGUOUS", "FORTRAN", "FNC", "FORC", "BEHAVED", "CARRAY", "FARRAY")
    },
    **{"B": "behaved", "CA": "carray", "FA": "farray"},
}


class Flags:
    """NumPy's flags, none of which computes the array."""

    aligned, writebackifcopy = True, False

    def __init__(self, x: Array) -> None:
        self._array = x

    @property
    def c_contiguous(self) -> bool:
        return is_contiguous(self._array)

    @property
    def f_contiguous(self) -> bool:
        return is_contiguous(self._array.T)

    @property
    def owndata(self) -> bool:
        return self._array.base is None

    @property
    def writeable(self) -> bool:
        return bool(_core.is_writable(self._array))

    @writeable.setter
    def writeable(self, value: bool) -> None:
        x = self._array
        if value and not self.writeable:
            repeats = any(extent > 1 and not stride for extent, stride in zip(x.shape, x.strides, strict=True))
            is_locked = isinstance(x.base, Array) and not _core.is_writable(x.base)
            is_part = isinstance(x.base, Array) and x.base.dtype.kind == "c" != x.dtype.kind
            if repeats or is_locked or not _core.numpy.has_writable_memory(x.base if is_part else x):
                raise ValueError("setflags: this array cannot be made writable; use a copy")
        _core.numpy.set_writable(x, bool(value))

    contiguous, fortran, behaved = c_contiguous, f_contiguous, writeable
    fnc = property(lambda self: is_only_fortran(self._array))
    forc = property(lambda self: self.f_contiguous or self.c_contiguous)
    carray = property(lambda self: self.writeable and self.c_contiguous)
    farray = property(lambda self: self.writeable and self.fnc)
    num = property(lambda self: sum(bit for name, (_, bit) in _FLAGS.items() if self[name]))

    def __getitem__(self, key: str) -> bool:
        return bool(getattr(self, _NAMES[key]))

    def __setitem__(self, key: str, value: bool) -> None:
        if _NAMES[key] != "writeable":
            raise KeyError(key)
        self.writeable = value

    def __eq__(self, other: Any) -> Any:
        return self.num == other.num if hasattr(other, "writebackifcopy") else NotImplemented

    def __repr__(self) -> str:
        return "".join(f"  {name} : {self[name]}\n" for name in _FLAGS)
