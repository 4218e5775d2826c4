"""Calling NumPy on shared memory, for what Fusible does not compute itself."""

import os
import sys
import warnings
from collections.abc import Callable, Mapping
from typing import Any, Literal, TypeAlias, cast

import numpy as np

from . import _core
from ._core import Array
from ._creation import can_share
from ._dtypes import ALL_DTYPES

__all__ = ["FallbackError", "FallbackWarning", "get_fallback", "set_fallback", "stats"]

Mode: TypeAlias = Literal["silent", "warn", "raise"]

DTYPES = frozenset(ALL_DTYPES)
MAX_RANK = 32
MISSING = "Fusible does not have this function"
_INERT = frozenset({int, float, bool, complex, str, type(None), type})  # these neither are nor hold arrays


class FallbackError(RuntimeError):
    """A call needed NumPy while the fallback was set to "raise"."""

    __module__ = "fusible"


class FallbackWarning(UserWarning):
    """A call needed NumPy while the fallback was set to "warn"."""

    __module__ = "fusible"


def _checked(setting: str, mode: str) -> Mode:
    if mode not in ("silent", "warn", "raise"):
        raise ValueError(f"{setting}: expected 'silent', 'warn' or 'raise', but got {mode!r}")
    return cast(Mode, mode)


_mode = _checked("FUSIBLE_FALLBACK", os.environ.get("FUSIBLE_FALLBACK") or "silent")
_count = 0


def get_fallback() -> Mode:
    """What happens when a call is handed to NumPy: "silent", "warn" or "raise"."""
    return _mode


def set_fallback(mode: Mode) -> None:
    """Overrides FUSIBLE_FALLBACK."""
    global _mode
    _mode = _checked("set_fallback", mode)


def stats() -> dict[str, Any]:
    """Running totals of kernels, allocations and fallbacks to NumPy, and the bytes that are held now."""
    return {**_core.stats(), "numpy_fallbacks": _count}


def warn(message: str, category: type[Warning]) -> None:
    """Warns at the nearest line outside this package."""
    frame, level = sys._getframe(), 1
    while frame.f_back is not None and frame.f_globals.get("__name__", "").partition(".")[0] == "fusible":
        frame, level = frame.f_back, level + 1
    warnings.warn(message, category, stacklevel=level)


def _report(name: str, reason: str) -> None:
    global _count
    if _mode == "raise":
        raise FallbackError(f"{name}: {reason}, and the fallback to NumPy is set to raise")
    if _mode == "warn":
        warn(f"{name}: {reason}, so NumPy computes it", FallbackWarning)
    _count += 1


def _each(convert: Callable[[Any], Any], items: list[Any] | tuple[Any, ...]) -> Any:
    """The converted items in the same kind of container, which is the very same one if none changed."""
    if _INERT.issuperset(map(type, items)):
        return items
    converted = [convert(item) for item in items]
    if all(new is old for new, old in zip(converted, items, strict=True)):
        return items
    return converted if isinstance(items, list) else getattr(items, "_make", tuple)(converted)


class Exchange:
    """The arrays of one call, on their way to NumPy and back."""

    def __init__(self, name: str) -> None:
        self._name = name
        self._given: list[tuple[np.ndarray[Any, Any], Any]] = []  # each of NumPy's arrays, and what it stands for
        self._copies: list[tuple[Array, np.ndarray[Any, Any], np.ndarray[Any, Any]]] = []
        self.has_crossed = False

    def shared(self, value: Any) -> Any:
        """`value`, with each Array in it replaced by a NumPy array over the same memory, or by a scalar."""
        if type(value) is Array:
            try:
                view = _core.share(value)
            except TypeError as error:
                cause = str(error).partition(": ")[2]
                raise TypeError(f"{self._name}: NumPy would have to compute this, but {cause}") from None
            if not view.flags.writeable and _core.is_writable(value):  # a copy, of an array on another device
                self._copies.append((value, view, view := view.copy()))
            self.has_crossed = True
            self._given.append((view, value))
            return view[()] if _core.is_scalar(value) else view
        if isinstance(value, np.ndarray):
            self._given.append((value, value))
        elif isinstance(value, list | tuple):
            return _each(self.shared, value)
        elif type(value) is dict:
            return {key: self.shared(item) for key, item in value.items()}
        elif type(value) is slice:
            return slice(*_each(self.shared, (value.start, value.stop, value.step)))
        return value

    def write_back(self) -> None:
        """Carries NumPy's writes to the arrays of which it had only copies."""
        for array, before, after in self._copies:
            if before.tobytes() != after.tobytes():
                array[...] = after

    def adopted(self, value: Any) -> Any:
        """`value`, with each plain NumPy array of one of our dtypes in it replaced by an Array."""
        if isinstance(value, list | tuple):
            return _each(self.adopted, value)
        if type(value) is not np.ndarray:
            return value
        for view, original in self._given:
            if view is value:
                return original
        if value.dtype not in DTYPES or value.ndim > MAX_RANK or not can_share(value):
            return value
        self.has_crossed = True
        # A copy fuses, which borrowed memory does not, so only what someone else can see is borrowed.
        owner = value if value.base is None else value.base
        is_broadcast = 0 in value.strides and value.base is not None  # asking such a view for `writeable` warns
        is_private = (
            isinstance(owner, np.ndarray) and owner.flags.owndata and not is_broadcast and value.flags.writeable
        )
        if is_private and not any(np.may_share_memory(value, view) for view, _ in self._given):
            return _core.copy_from(value)
        return _core.borrow(value)


def call_numpy(
    name: str,
    function: Callable[..., Any],
    arguments: tuple[Any, ...],
    options: Mapping[str, Any],
    reason: str | None = MISSING,
) -> Any:
    """Calls one of NumPy's functions with our arrays, and gives our arrays back.

    It is a fallback if an array goes either way, unless `reason` is None.
    """
    exchange = Exchange(name)
    arguments, options = exchange.shared(arguments), exchange.shared(dict(options))
    if reason is not None and exchange.has_crossed:
        _report(name, reason)
        reason = None
    result = exchange.adopted(function(*arguments, **options))
    exchange.write_back()
    if reason is not None and exchange.has_crossed:
        _report(name, reason)
    return result
