"""How NumPy, other libraries and pickle see an Array."""

import pickle
import sys
from typing import Any, SupportsIndex, cast

import numpy as np
from numpy.typing import DTypeLike

from . import _core
from ._bfloat16 import bfloat16
from ._core import Array, is_contiguous, is_only_fortran
from ._fallback import Exchange, arrays_in, call_numpy, warn
from ._handover import is_ndarray, is_on_host, like
from ._members import attribute, method
from ._methods import numpy_module


@method
def __array__(self: Array, dtype: DTypeLike | None = None, copy: bool | None = None) -> np.ndarray[Any, Any]:
    if copy is False and self.device != "cpu":
        raise ValueError(f"asarray: NumPy needs a copy of an array on {self.device}")
    if self.dtype is bfloat16 and dtype is not None and bfloat16 != dtype and copy is not False:
        self = _core.astype(self, np.float32)
    return np.asarray(_core.share(self), dtype=dtype, copy=copy)


setattr(Array, "__array_priority__", 0.0)  # noqa: B010  (NumPy's own, which Dask reads from its chunks)


@method
def to_numpy(self: Array) -> np.ndarray[Any, Any]:
    """`numpy.asarray` of this array. Without this method, Matplotlib takes a matrix's rows for its columns."""
    return _core.share(self)


def _shared_for_life(name: str, x: Array) -> Any:
    """An attribute of NumPy's that gives away the address, with no way to learn when its user has finished."""
    if not is_on_host(x) or _core.is_scalar(x):
        raise AttributeError(f"{name}: a scalar, a traced array or one on a GPU has no address; use numpy.asarray")
    _core.numpy.share_for_life(x)
    return getattr(_core.share(x), name)


@attribute
def __array_interface__(self: Array) -> Any:
    if self.dtype is bfloat16:  # NumPy would take it for two bytes with no meaning
        raise AttributeError("__array_interface__: it cannot describe bfloat16; use numpy.asarray")
    return _shared_for_life("__array_interface__", self)


@attribute
def ctypes(self: Array) -> Any:
    """NumPy's `ctypes`. The address stays valid, so from now on ops that read the array run at once."""
    return _shared_for_life("ctypes", self)


@attribute
def data(self: Array) -> memoryview:
    """A `memoryview` of the elements, which are shared while it lives."""
    return _core.share(self).data


@attribute
def base(self: Array) -> Any:
    """What owns the memory of a view of `fusible.numpy`, or of an array over NumPy's. Otherwise it is None."""
    return _core.numpy.base_of(self)


# ---- NumPy's functions, called with our arrays


def _with_other_overrides(protocol: str, function: Any, kinds: Any, arguments: Any, options: Any) -> Any:
    """Gives another library's array its turn, or gives None if there is no such array.

    It gets NumPy's arrays in the place of ndarrays, as it would have. It may know how to hold an Array.
    """
    usual = None, getattr(np.ndarray, protocol)
    others = [kind for kind in kinds if not issubclass(kind, Array) and getattr(kind, protocol, None) not in usual]
    if not others:
        return None
    ours = list(arrays_in((arguments, options)))
    model = next(filter(is_ndarray, ours), None)
    has_subclass = any(issubclass(kind, np.ndarray) for kind in others)  # which takes even a copy of a GPU's array
    wants_numpy = has_subclass or (model is not None and all(map(is_on_host, ours)))
    if not ours or not wants_numpy or any(map(_core.is_traced, ours)):
        return (NotImplemented,)
    return (like(model, call_numpy(function.__name__, function, arguments, options, None)),)


def _for_library(libraries: tuple[str, ...], function: Any, arguments: Any, options: Any) -> Any:
    """Runs NumPy's function itself if one of these libraries called it, or else gives None.

    They hand what it gives to compiled code, which takes only NumPy's arrays.
    """
    caller = sys._getframe(1).f_back
    if caller is None or not str(caller.f_globals.get("__name__")).startswith(libraries):
        return None
    ours = list(arrays_in((arguments, options)))
    if not ours or any(map(_core.is_traced, ours)):
        return None
    exchange = Exchange(function.__name__)
    arguments, options = exchange.shared((arguments, options))
    result = function(*arguments, **options)
    exchange.write_back()
    return (result,)


def answer_ufunc(ufunc: np.ufunc, how: str, /, *inputs: Any, **options: Any) -> Any:
    """`__array_ufunc__`, but for the plain calls that NumPy's operators make."""
    operands = *inputs, *options.get("out", ()), options.get("where")
    theirs = _for_library(("pandas.",), getattr(ufunc, how), inputs, options)  # to others, this may be an operator
    theirs = theirs or _with_other_overrides(
        "__array_ufunc__", getattr(ufunc, how), map(type, operands), inputs, options
    )
    return theirs[0] if theirs else numpy_module("._ufunc").counterpart(ufunc, how)(*inputs, **options)


@method
def __array_function__(
    self: Array, function: Any, types: tuple[type, ...], arguments: tuple[Any, ...], options: dict[str, Any], /
) -> Any:
    theirs = _for_library(("pandas.", "scipy.", "sklearn.", "matplotlib."), function, arguments, options)
    theirs = theirs or _with_other_overrides("__array_function__", function, types, arguments, options)
    if theirs:
        return theirs[0]
    return like(self, numpy_module("._dispatch").counterpart(function)(*arguments, **options))


# ---- pickle. Every pickle names `restore` in this module, and each of its versions must load for ever.


def restore(version: int, *fields: Any) -> Array:
    """The array that `Array.__reduce_ex__` took apart."""
    if version not in (1, 2):
        raise pickle.UnpicklingError(f"this array has format {version}, so it needs a newer Fusible")
    # Format 1 is an Array, and 2 an ndarray. The dtype gives the data's byte order. It is in C order,
    # unless format 2 says that it is in Fortran's.
    dtype, shape, is_scalar, device, data = fields[:5]
    is_fortran = version == 2 and fields[5]
    values = np.frombuffer(data, "<u2" if dtype == "bfloat16" else dtype).reshape(
        shape[::-1] if is_fortran else shape
    )
    is_lent = version == 2 and isinstance(data, pickle.PickleBuffer)  # NumPy's array would share it too
    values = np.require(values, values.dtype.newbyteorder("="), "A")
    if dtype == "bfloat16":
        array = _core.borrow_bits(values).copy()
    else:
        array = (_core.borrow if is_lent else _core.copy_from)(values)
    if device != "cpu":
        try:
            array = array.to_device(device)
        except (ValueError, RuntimeError, TypeError):
            warn(f"pickle: there is no device {device} for this array, so it is loaded on the CPU", UserWarning)
            array = array.to_device("cpu")
    array = array[()] if is_scalar else array.T if is_fortran else array
    if version == 1:
        return array
    numpy_module()  # importing it finishes the class
    return cast(Array, _core.numpy.as_ndarrays(array))


@method
def __reduce_ex__(self: Array, protocol: SupportsIndex) -> tuple[Any, ...]:
    x = _core.numpy.plain(self)
    is_fortran = is_ndarray(self) and is_only_fortran(x)
    share, dtype = (_core.share_bits, "bfloat16") if x.dtype is bfloat16 else (_core.share, x.dtype.str)
    values = share(x.T if is_fortran else x if is_contiguous(x) else x.copy()).reshape(-1)
    data = pickle.PickleBuffer(values.view(np.uint8).data) if int(protocol) >= 5 else values.tobytes()
    fields = dtype, x.shape, _core.is_scalar(x), str(x.device), data
    return restore, (2, *fields, is_fortran) if is_ndarray(self) else (1, *fields)


@method
def __reduce__(self: Array) -> tuple[Any, ...]:
    return __reduce_ex__(self, 2)
