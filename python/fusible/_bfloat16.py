"""The one dtype that NumPy lacks."""

import functools
import importlib
from typing import Any

import numpy as np


@functools.cache
def _of_ml_dtypes() -> np.dtype[Any] | None:
    try:
        scalar: type[np.generic] = importlib.import_module("ml_dtypes").bfloat16
    except ImportError:
        return None
    return np.dtype(scalar)


class BFloat16:
    """The upper half of a float32. It equals the dtype of ml_dtypes, and NumPy takes it for that."""

    name, kind, itemsize = "bfloat16", "f", 2
    __module__ = "fusible"

    @property
    def dtype(self) -> np.dtype[Any]:
        """NumPy reads this. Importing ml_dtypes is slow, so nothing else does."""
        if (theirs := _of_ml_dtypes()) is None:
            raise TypeError("NumPy has no bfloat16; install ml_dtypes, or cast the array to float32")
        return theirs

    @property
    def type(self) -> Any:
        return self.dtype.type

    def __eq__(self, other: object) -> bool:
        if isinstance(other, np.dtype):
            return other.isnative and other.type.__name__ == self.name
        name = other if isinstance(other, str) else other.__name__ if isinstance(other, type) else None
        return other is self or name == self.name

    def __hash__(self) -> int:
        return hash(self.name)

    def __repr__(self) -> str:
        return self.name

    def __reduce__(self) -> str:
        return self.name


bfloat16: Any = BFloat16()
