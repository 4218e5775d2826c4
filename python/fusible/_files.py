"""Arrays in .npy and .safetensors files."""

import os
from collections.abc import Mapping
from typing import Any

from . import _core
from ._programs import as_argument

__all__ = ["load", "save"]

_WEIGHTS = ".safetensors"


def load(file: str | os.PathLike[str]) -> Any:
    """The array of a .npy file, or the dict of arrays of a .safetensors file, which is mapped and not copied.

    It refuses a file that is pickled, truncated or damaged.
    """
    return _core.load_safetensors(file) if os.fsdecode(file).lower().endswith(_WEIGHTS) else _core.load(file)


def save(file: str | os.PathLike[str], x: Any) -> None:
    """Writes an array as a .npy file, or a dict of arrays as a .safetensors file.

    That ending is added if it is missing, as NumPy does. A failure leaves an old file whole.
    """
    path = os.fsdecode(file)
    has_names = path.lower().endswith(_WEIGHTS)
    if not isinstance(x, Mapping):
        if has_names:
            raise TypeError(f"save: a {_WEIGHTS} file holds a dict of arrays, but got {type(x).__name__}")
        return _core.save(path if path.endswith(".npy") else path + ".npy", as_argument("save", x))
    if path.endswith((".npy", ".npz")):
        raise TypeError(f"save: a dict of arrays needs a {_WEIGHTS} file, and not {path}")
    if nested := [key for key, value in x.items() if isinstance(value, Mapping)]:
        raise TypeError(f"save: {nested[0]!r} is a dict; give each array a key of its own, as in 'layer.weight'")
    arrays = {key: as_argument(f"save: {key!r}", value) for key, value in x.items()}
    _core.save_safetensors(path if has_names else path + _WEIGHTS, arrays)
