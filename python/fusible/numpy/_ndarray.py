"""The class of `fusible.numpy`'s arrays, which the extension module makes and this file finishes."""

import abc
import math
import os
import pickle
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

import numpy as np

from .. import _core
from .._core import Array
from .._fallback import call_numpy
from .._members import one_or_several
from ._array import METHODS
from ._dispatch import filled
from ._records import records

_native = _core.numpy

if TYPE_CHECKING:  # the functions are declared to give Array
    ndarray = Array
else:
    ndarray = _native.ndarray


class _Derived(np.ndarray[Any, Any]):
    """The base that a class derived from ours gets. Such classes drop their habits by `self.view(np.ndarray)`."""

    __slots__ = ()

    def view(self, *arguments: Any, **options: Any) -> Any:
        def real(given: Any) -> Any:
            return np.ndarray if given is ndarray else given

        return super().view(*map(real, arguments), **{name: real(given) for name, given in options.items()})


class _Metaclass(_native.Metaclass, abc.ABCMeta):  # type: ignore[misc, name-defined]
    """Makes the class stand for NumPy's too. It derives from ABCMeta so that abstract classes can be mixed in."""

    def __new__(cls, name: str, bases: tuple[type, ...], namespace: dict[str, Any], /, **options: Any) -> Any:
        return type(name, tuple(_Derived if base is ndarray else base for base in bases), namespace, **options)

    def __instancecheck__(cls, instance: Any) -> bool:
        return issubclass(type(instance), cls)

    def __subclasscheck__(cls, subclass: type) -> bool:
        return subclass is cls or (cls is ndarray and issubclass(subclass, np.ndarray | records))


def _new(cls: type, /, *arguments: Any, **options: Any) -> Any:
    """NumPy's constructor, which can lay an array over a buffer."""
    if cls is not ndarray:
        return call_numpy("ndarray", np.ndarray.__new__, (cls, *arguments), options, None)
    return _native.as_ndarrays(call_numpy("ndarray", np.ndarray, arguments, options, None))


def _repr(self: Array) -> str:
    shown = _core.peek(self)
    if shown is None:
        return Array.__repr__(self)
    return repr(_core.share(shown)[()] if _core.is_scalar(self) else _core.share(shown))


def resize(self: Array, /, *new_shape: Any, refcheck: bool = True) -> None:
    """Changes the shape and size in place. New elements are zeros."""
    if new_shape in ((), (None,)):
        return
    shape = np.empty(one_or_several(new_shape), "V0").shape
    if not self.flags.forc:
        raise ValueError("resize: only a contiguous array can be resized")
    if math.prod(shape) != self.size and (self.base is not None or (refcheck and _core.is_aliased(self))):
        raise ValueError("resize: cannot resize an array that is a view or has views; use the function resize")
    is_fortran, x = self.flags.fnc, _native.plain(self)
    line = _core.reshape(x.T if is_fortran else x, -1)
    if (size := math.prod(shape)) != self.size:
        line = _core.concat([line[:size], filled(max(size - self.size, 0), 0, self.dtype)])
    _native.rebind(self, _core.reshape(line, shape[::-1]).T if is_fortran else _core.reshape(line, shape))


def dump(self: Array, /, file: Any) -> None:
    """Writes a pickle to a file or a path."""
    if hasattr(file, "write"):
        return pickle.dump(self, file, protocol=2)
    with open(os.fspath(file), "wb") as opened:
        return dump(self, opened)


def dumps(self: Array, /) -> bytes:
    """A pickle."""
    return pickle.dumps(self, protocol=2)


def _wrap(self: Array, array: Any, context: Any = None, return_scalar: bool = False, /) -> Any:
    """What NumPy's functions make stays NumPy's, which is an instance of this class too."""
    plain = array if isinstance(array, Array) else np.asarray(array)
    return plain[()] if return_scalar and plain.ndim == 0 else plain


def _set_dtype(self: Array, dtype: Any) -> None:
    view = _native.plain(self).view(dtype)
    if not isinstance(view, Array):
        raise TypeError(f"dtype: an array of ours cannot become one of {view.dtype} in place; use view")
    _native.rebind(self, view)


def _copy(self: Array, memo: object = None) -> Array:
    return self.copy("K")


_MEMBERS = {
    **METHODS,
    **{"resize": resize, "dump": dump, "dumps": dumps, "__copy__": _copy, "__deepcopy__": _copy},
    "dtype": property(vars(Array)["dtype"].fget, _set_dtype, doc=vars(Array)["dtype"].__doc__),
    "__new__": staticmethod(_new),
    "__array_wrap__": _wrap,
    "__repr__": _repr,
    "__hash__": None,
    "__doc__": """An Array that follows NumPy where Array follows the standard.

    NumPy's own arrays are instances too, and a class that is derived from this one is a subclass of NumPy's.""",
}


def _for_both(name: str, ours: Callable[..., Any] | None) -> Callable[..., Any]:
    """What `ndarray.name` gives. A subclass calls it with itself, which is one of NumPy's arrays."""
    theirs = getattr(_Derived, name)

    def method(self: Any, /, *arguments: Any, **options: Any) -> Any:
        if ours is not None and isinstance(self, Array):
            return ours(self, *arguments, **options)
        return theirs(np.asarray(self) if isinstance(self, Array) else self, *arguments, **options)

    method.__name__, method.__qualname__, method.__doc__ = name, f"ndarray.{name}", (ours or theirs).__doc__
    return method


def _finish() -> None:
    for name, member in _MEMBERS.items():
        setattr(ndarray, name, member)
    _native.lazy_scalar.__hash__ = Array.__hash__
    # NumPy looks for `__array_ufunc__` in the class at each operator, and pickle for the others.
    direct = "__new__", "__init__", "__hash__", "__class_getitem__", "__array_ufunc__", "__array_function__"
    for name, theirs in vars(np.ndarray).items():
        if callable(theirs) and name not in direct:
            _native.class_attributes[name] = _for_both(name, getattr(ndarray, name, None))
    _native.set_metaclass(_Metaclass)
    _native.shorten_scalar_operators()


_finish()
