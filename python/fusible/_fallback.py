"""Calling NumPy on shared memory, for what Fusible does not compute itself."""

import os
import sys
import warnings
from collections.abc import Callable, Iterator, Mapping
from types import FrameType
from typing import Any, Literal, TypeAlias, cast

import numpy as np

from . import _core
from ._core import Array
from ._dtypes import ALL_DTYPES
from ._gpu_views import back_on_gpu

__all__ = ["FallbackError", "FallbackWarning", "get_fallback", "set_fallback", "stats"]

Mode: TypeAlias = Literal["silent", "warn", "raise"]

DTYPES = frozenset(ALL_DTYPES)
MAX_RANK = 32
_DEEPEST = MAX_RANK + 2  # of the lists that are opened; one may hold itself
MISSING = "Fusible does not have this function"
_INERT = frozenset({int, float, bool, complex, str, type(None)})  # these neither are nor hold arrays


class Unsupported(Exception):
    """Raised, before anything is written, by a function that leaves this call to NumPy. It gives the reason."""


def final(error: Exception) -> Exception:
    """Marks an error that NumPy must not get to confirm, since it would do harm on the way."""
    vars(error)["is_final"] = True
    return error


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
_core.numpy.set_fallback_silent(_mode == "silent")
watchers: list[Callable[[str, str], None]] = _core.numpy.fallback_watchers  # each is told a name and a reason


def get_fallback() -> Mode:
    """What happens when a call is handed to NumPy: "silent", "warn" or "raise"."""
    return _mode


def set_fallback(mode: Mode) -> None:
    """Overrides FUSIBLE_FALLBACK."""
    global _mode
    _mode = _checked("set_fallback", mode)
    _core.numpy.set_fallback_silent(mode == "silent")


def stats() -> dict[str, Any]:
    """Running totals of kernels, allocations and fallbacks to NumPy, and the bytes that are held now."""
    return {**_core.stats(), "numpy_fallbacks": _core.numpy.count_fallbacks(0)}


def caller() -> tuple[FrameType, int]:
    """The nearest frame outside this package, and its level, where that of the function that asks is 1."""
    frame, level = sys._getframe(1), 1
    while frame.f_back is not None and frame.f_globals.get("__name__", "").partition(".")[0] == "fusible":
        frame, level = frame.f_back, level + 1
    return frame, level


def warn(message: str, category: type[Warning]) -> None:
    warnings.warn(message, category, stacklevel=caller()[1])


def report(name: str, reason: str) -> None:
    """Counts a fallback, and warns or raises if that was asked for."""
    if _mode == "raise":
        raise FallbackError(f"{name}: {reason}, and the fallback to NumPy is set to raise")
    if _mode == "warn":
        warn(f"{name}: {reason}, so NumPy computes it", FallbackWarning)
    _core.numpy.count_fallbacks(1)
    for watcher in watchers:
        watcher(name, reason)


def _each(convert: Callable[[Any], Any], items: list[Any] | tuple[Any, ...]) -> Any:
    """The converted items in the same kind of container, which is the very same one if none changed."""
    if _INERT.issuperset(map(type, items)):
        return items
    converted = [convert(item) for item in items]
    if all(new is old for new, old in zip(converted, items, strict=True)):
        return items
    return converted if isinstance(items, list) else getattr(items, "_make", tuple)(converted)


def replaced(value: Any, convert: Callable[[Any], Any], depth: int = 0) -> Any:
    """`value` with `convert` applied to it, or to all that its lists, tuples, dicts and slices hold."""
    if isinstance(value, list | tuple):
        return value if depth == _DEEPEST else _each(lambda part: replaced(part, convert, depth + 1), value)
    if type(value) is dict:
        items = list(value.values())
        return value if (new := replaced(items, convert, depth)) is items else dict(zip(value, new, strict=True))
    if type(value) is slice:
        return slice(*replaced((value.start, value.stop, value.step), convert, depth))
    return convert(value)


def arrays_in(value: Any) -> Iterator[Array]:
    found: list[Any] = []

    def note(part: Any) -> Any:
        found.append(part)
        return part

    replaced(value, note)
    return (part for part in found if isinstance(part, Array))


class Exchange:
    """The arrays of one call, on their way to NumPy and back."""

    def __init__(self, name: str) -> None:
        self._name = name
        self._given: list[tuple[np.ndarray[Any, Any], Any]] = []  # each of NumPy's arrays, and what it stands for
        self._copies: list[tuple[Array, np.ndarray[Any, Any], np.ndarray[Any, Any]]] = []
        self.has_crossed = False

    def shared(self, value: Any) -> Any:
        """`value`, with each Array in it replaced by a NumPy array over the same memory, or by a scalar."""
        return self._shared(value) if isinstance(value, Array) else replaced(value, self._shared)

    def _shared(self, value: Any) -> Any:
        if isinstance(value, Array):
            try:
                view = _core.share(value)
            except TypeError as error:
                cause = str(error).partition(": ")[2]
                raise TypeError(f"{self._name}: NumPy would have to compute this, but {cause}") from None
            # NumPy's writes must come back as ours if the array is traced, captured or on another device.
            if (not view.flags.writeable or _core.is_out_of_reach(value)) and _core.is_writable(value):
                self._copies.append((value, view, view := view.copy("K")))
            self.has_crossed = True
            self._given.append((view, value))
            return view[()] if _core.is_scalar(value) else view
        if isinstance(value, np.ndarray):
            self._given.append((value, value))
        return np.ndarray if value is _core.numpy.ndarray else value

    def write_back(self) -> None:
        """Carries NumPy's writes to the arrays of which it had only copies."""
        for array, before, after in self._copies:
            if before.tobytes() != after.tobytes():
                array[...] = after

    def adopted(self, value: Any) -> Any:
        """`value`, with an Array over the memory of each plain NumPy array in it."""
        if isinstance(value, list | tuple):
            return _each(self.adopted, value)
        if (on_gpu := back_on_gpu(self._name, value, self._given)) is not None:
            return on_gpu
        if type(value) is not np.ndarray:
            return value
        for view, original in self._given:
            if view is value:
                return original
        if not _core.numpy.can_borrow(value):
            return value
        self.has_crossed = True
        array = _core.borrow(value)
        if value.base is not None and any(np.may_share_memory(value, copy) for _, _, copy in self._copies):
            _core.numpy.set_writable(array, False)  # a write would reach only the copy
        for view, original in self._given if value.base is not None else ():
            if isinstance(original, Array) and np.may_share_memory(value, view):
                _core.numpy.set_base(array, original)
        return array


class _Converting:
    """Stands for an object whose `__array__` may give one of our arrays, which NumPy refuses."""

    def __init__(self, original: Any) -> None:
        self._original = original

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> Any:
        array = self._original.__array__()
        return np.asarray(array, dtype, copy=copy) if isinstance(array, Array | np.ndarray) else array

    def __getattr__(self, name: str) -> Any:
        return getattr(self._original, name)

    @classmethod
    def around(cls, value: Any) -> Any:
        return (
            cls(value)
            if hasattr(type(value), "__array__") and not isinstance(value, np.ndarray | np.generic)
            else value
        )


def call_numpy(
    name: str,
    function: Callable[..., Any],
    arguments: tuple[Any, ...],
    options: Mapping[str, Any],
    reason: str | None = MISSING,
) -> Any:
    """Calls one of NumPy's functions with our arrays, and gives Arrays back.

    It is a fallback if an array goes either way, unless `reason` is None.
    """
    exchange = Exchange(name)
    arguments = _each(exchange.shared, arguments)
    options = exchange.shared(dict(options)) if options else options
    if reason is not None and exchange.has_crossed:
        report(name, reason)
        reason = None
    try:
        result = function(*arguments, **options)
    except ValueError as error:
        if "__array__ method not producing an array" not in str(error):
            raise
        arguments, options = replaced((arguments, options), _Converting.around)
        result = function(*arguments, **options)
    exchange.write_back()
    if type(result) not in _INERT:
        result = exchange.adopted(result)
    if reason is not None and exchange.has_crossed:
        report(name, reason)
    return result
