"""NumPy's names that xarray looks for in an array's namespace, though the standard does not have them."""

from collections.abc import Callable
from operator import attrgetter
from types import SimpleNamespace
from typing import Any

import numpy as np


def _from_numpy(name: str) -> Callable[..., Any]:
    """NumPy's function, which hands a call with our arrays back to us. Its submodule is not imported until then."""
    return lambda *arguments, **options: attrgetter(name)(np)(*arguments, **options)


_stride_tricks = SimpleNamespace(sliding_window_view=_from_numpy("lib.stride_tricks.sliding_window_view"))

NAMES: dict[str, Any] = {name: _from_numpy(name) for name in ("cross", "gradient", "quantile", "transpose")}
NAMES["lib"] = SimpleNamespace(stride_tricks=_stride_tricks)
