"""The objects that users call. python/binding/numpy/door.cpp says what a call of one does."""

import functools
from collections.abc import Callable
from typing import Any

from .. import _core
from .._fallback import MISSING
from ._routines import ROUTINES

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
    key: str = "",
    direct: Callable[..., Any] | None = None,
    receiver: str | None = None,
) -> Any:
    """Stands for a function of NumPy's. With no implementation, a call is a fallback for `reason`, if any.

    `key` is its name among the natives and routines. `direct` is the method of NumPy's that `original` wraps, if
    any. It takes the attribute `receiver` of the first argument, if that is given.
    """
    routine = ROUTINES.get(key)
    direct = direct or original
    if implementation is not None:  # the routine needs no search for overrides
        direct = routine and (routine.function or getattr(direct, "_implementation", direct))
    function = (Method if kind is Method else Function).__new__(
        kind,
        implementation=implementation,
        arrange=arrange,
        direct=direct,
        receiver=receiver,
        key=key,
        routine=routine,
        op=op,
        computes=computes and implementation is not None,
        always_gives_ndarrays=always_gives_ndarrays,
        is_counted=reason is not None,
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
Method.__repr__ = lambda self: f"<method {self.__name__!r} of fusible.numpy>"
