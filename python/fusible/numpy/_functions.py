"""The objects that users call. python/binding/numpy_functions.cpp says what a call of one does."""

import functools
from collections.abc import Callable
from typing import Any

from .. import _core
from .._fallback import MISSING

Function, Method = _core.numpy.Function, _core.numpy.Method


def make_function(
    original: Any,
    implementation: Callable[..., Any] | None = None,
    *,
    arrange: Callable[..., Any] | None = None,
    op: str | None = None,
    computes: bool = True,
    always_gives_ndarrays: bool = True,
    module: str = "fusible.numpy",
    label: str | None = None,
    reason: str | None = MISSING,
    kind: Any = Function,
) -> Any:
    """Stands for a function of NumPy's. With no implementation, a call is a fallback for `reason`, if any."""
    computes = computes and implementation is not None
    function = (Method if kind is Method else Function).__new__(
        kind, implementation, arrange, op, computes, always_gives_ndarrays
    )
    functools.update_wrapper(function, implementation or original, assigned=("__doc__",), updated=())
    function.__name__, function.__qualname__ = original.__name__, label or original.__name__
    function.__module__ = module
    function._original, function._label, function._reason = original, label or original.__name__, reason
    return function


# An override is handed NumPy's function, and may look for it in a table of ours.
def _equals(self: Any, other: object) -> bool:
    return bool(self._original == getattr(other, "_original", other)) if callable(other) else False


Function.__eq__ = _equals
Function.__hash__ = lambda self: hash(self._original)
Function.__reduce__ = lambda self: self.__qualname__
Function.__repr__ = lambda self: f"<function {self.__module__}.{self.__name__}>"
Method.__repr__ = lambda self: f"<method {self.__name__!r} of 'fusible.numpy.ndarray' objects>"
