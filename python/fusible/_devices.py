"""The devices, and what the namespace can do."""

from typing import Any

import numpy as np

from ._creation import check_device

__all__ = ["__array_namespace_info__"]

_SIGNED = ("int8", "int16", "int32", "int64")
_UNSIGNED = ("uint8", "uint16", "uint32", "uint64")
_REAL = ("float32", "float64")  # the standard has no float16, and lets only its own dtypes be listed
_COMPLEX = ("complex64", "complex128")
_KINDS = {
    "bool": ("bool",),
    "signed integer": _SIGNED,
    "unsigned integer": _UNSIGNED,
    "integral": _SIGNED + _UNSIGNED,
    "real floating": _REAL,
    "complex floating": _COMPLEX,
    "numeric": _SIGNED + _UNSIGNED + _REAL + _COMPLEX,
}


class _Info:
    """The Array API standard's inspection functions."""

    def capabilities(self) -> dict[str, Any]:
        """The optional parts of the standard that are here, and the highest rank."""
        return {"boolean indexing": True, "data-dependent shapes": True, "max dimensions": 32}

    def default_device(self) -> str:
        """Where a new array goes unless a device is given."""
        return "cpu"

    def devices(self) -> tuple[str, ...]:
        """The CPU, then each GPU that can be used."""
        return ("cpu",)

    def default_dtypes(self, *, device: str | None = None) -> dict[str, np.dtype[Any]]:
        """The dtype that each kind of number takes by default. They are the same on every device."""
        check_device(device)
        names = {"real floating": "f8", "complex floating": "c16", "integral": "i8", "indexing": "i8"}
        return {kind: np.dtype(name) for kind, name in names.items()}

    def dtypes(
        self, *, device: str | None = None, kind: str | tuple[str, ...] | None = None
    ) -> dict[str, np.dtype[Any]]:
        """The standard's dtypes of one kind, of any of several, or of all, by name."""
        check_device(device)
        kinds = tuple(_KINDS) if kind is None else kind if isinstance(kind, tuple) else (kind,)
        for one in kinds:
            if one not in _KINDS:
                raise ValueError(f"dtypes: unknown kind {one!r}; use one of {', '.join(map(repr, _KINDS))}")
        return {name: np.dtype(name) for one in kinds for name in _KINDS[one]}


def __array_namespace_info__() -> _Info:
    """An object that tells the devices, dtypes and capabilities of this namespace."""
    return _Info()
