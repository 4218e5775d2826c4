"""NumPy's names that xarray looks for in an array's namespace, though the standard does not have them."""

from collections.abc import Callable
from operator import attrgetter
from types import SimpleNamespace
from typing import Any

from ._methods import numpy_module


def _from_numpy(name: str) -> Callable[..., Any]:
    return lambda *arguments, **options: attrgetter(name)(numpy_module())(*arguments, **options)


_stride_tricks = SimpleNamespace(sliding_window_view=_from_numpy("lib.stride_tricks.sliding_window_view"))

NAMES: dict[str, Any] = {name: _from_numpy(name) for name in ("cross", "gradient", "quantile", "transpose")}
NAMES["lib"] = SimpleNamespace(stride_tricks=_stride_tricks)
