"""The devices, and what the namespace can do."""

from typing import Any, cast

import numpy as np

from . import _core, _dlpack  # noqa: F401 (it adds methods to Array)
from ._core import Array, get_default_device
from ._creation import check_device, moved
from ._dtypes import ALL_DTYPES, matches
from ._handover import like
from ._members import method

__all__ = ["__array_namespace_info__"]

# The standard has no float16, and lets only its own dtypes be listed.
_STANDARD_DTYPES = [dtype for dtype in ALL_DTYPES if dtype != np.float16]


@method
def to_device(self: Array, device: str, /, *, stream: None = None) -> Array:
    """The array on `device`: itself if it is there, and otherwise a copy."""
    if stream is not None:
        raise ValueError("to_device: copies are made on the default stream, so stream must be None")
    return cast(Array, like(self, moved("to_device", self, str(device), None)))


class _Info:
    """The Array API standard's inspection functions."""

    def capabilities(self) -> dict[str, Any]:
        """The optional parts of the standard that are here, and the highest rank."""
        return {"boolean indexing": True, "data-dependent shapes": True, "max dimensions": 32}

    def default_device(self) -> str:
        """Where a new array goes unless a device is given."""
        return str(get_default_device())

    def devices(self) -> tuple[str, ...]:
        """The CPU, then each GPU that can be used."""
        return tuple(_core.devices())

    def default_dtypes(self, *, device: str | None = None) -> dict[str, np.dtype[Any]]:
        """The dtype that each kind of number takes by default. They are the same on every device."""
        check_device(device)
        names = {"real floating": "f8", "complex floating": "c16", "integral": "i8", "indexing": "i8"}
        return {kind: np.dtype(name) for kind, name in names.items()}

    def dtypes(
        self, *, device: str | None = None, kind: str | tuple[str, ...] | None = None
    ) -> dict[str, np.dtype[Any]]:
        """The standard's dtypes of one kind, of any of several, or of all, by name, that a device has."""
        is_whole = _core.has_float64(get_default_device() if device is None else device)
        held = [dtype for dtype in _STANDARD_DTYPES if is_whole or dtype not in (np.float64, np.complex128)]
        return {dtype.name: dtype for dtype in held if kind is None or matches("dtypes", dtype, kind)}


def __array_namespace_info__() -> _Info:
    """An object that tells the devices, dtypes and capabilities of this namespace."""
    return _Info()
