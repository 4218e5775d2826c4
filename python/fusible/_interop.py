"""How NumPy and pickle see an Array."""

import pickle
from typing import Any, SupportsIndex

import numpy as np
from numpy.typing import DTypeLike

from . import _core
from ._core import Array
from ._fallback import DTYPES, call_numpy, warn
from ._methods import is_contiguous, method, numpy_module

# NumPy's operators arrive as ufuncs. These make `scalar * x` and `ndarray * x` as short as `x.__rmul__`.
_OPERATORS = {
    getattr(np, name): getattr(_core, name)
    for name in (
        *("add", "subtract", "multiply", "divide", "floor_divide", "remainder", "pow", "matmul"),
        *("bitwise_and", "bitwise_or", "bitwise_xor", "bitwise_left_shift", "bitwise_right_shift"),
        *("equal", "not_equal", "less", "less_equal", "greater", "greater_equal"),
    )
}
_SCALAR_TYPES = {dtype.type for dtype in DTYPES}


@method
def __array__(self: Array, dtype: DTypeLike | None = None, copy: bool | None = None) -> np.ndarray[Any, Any]:
    if copy is False and self.device != "cpu":
        raise ValueError(f"asarray: NumPy needs a copy of an array on {self.device}")
    return np.asarray(_core.share(self), dtype=dtype, copy=copy)


setattr(Array, "__array_priority__", 0.0)  # noqa: B010  (NumPy's own, which Dask reads from its chunks)


def _has_own_turn(kind: type, protocol: str) -> bool:
    """Whether another library's type, which may know how to hold our arrays, answers this protocol itself."""
    return kind is not Array and getattr(kind, protocol, None) not in (None, getattr(np.ndarray, protocol))


@method
def __array_ufunc__(self: Array, ufunc: np.ufunc, how: str, /, *inputs: Any, **options: Any) -> Any:
    if ufunc in _OPERATORS and how == "__call__" and not options:
        left, right = inputs
        if type(left) in _SCALAR_TYPES or (type(left) is np.ndarray and left.dtype in DTYPES):
            return _OPERATORS[ufunc](left, right)
    if any(_has_own_turn(type(x), "__array_ufunc__") for x in (*inputs, *options.get("out", ()))):
        return NotImplemented
    ours = numpy_module("._elementwise").COUNTERPARTS.get(ufunc)
    if ours is None:
        return call_numpy(ufunc.__name__, getattr(ufunc, how), inputs, options)
    return (ours if how == "__call__" else getattr(ours, how))(*inputs, **options)


@method
def __array_function__(
    self: Array, function: Any, types: tuple[type, ...], arguments: tuple[Any, ...], options: dict[str, Any], /
) -> Any:
    if any(_has_own_turn(kind, "__array_function__") for kind in types):
        return NotImplemented
    numpy_module()  # importing it fills the table of functions
    return numpy_module("._dispatch").dispatch(function, arguments, options)


# ---- pickle. Every pickle names `restore` in this module, and each of its versions must load for ever.


def restore(version: int, *fields: Any) -> Array:
    """The array that `Array.__reduce_ex__` took apart."""
    if version != 1:
        raise pickle.UnpicklingError(f"this array has format {version}, so it needs a newer Fusible")
    dtype, shape, is_scalar, device, data = fields  # the data is in C order, and the dtype gives its byte order
    values = np.frombuffer(data, dtype).reshape(shape)
    array = _core.copy_from(np.require(values, values.dtype.newbyteorder("="), "A"))
    if device != "cpu":
        try:
            array = array.to_device(device)
        except (ValueError, RuntimeError):
            warn(f"pickle: there is no device {device}, so the array is loaded on the CPU", UserWarning)
    return array[()] if is_scalar else array


@method
def __reduce_ex__(self: Array, protocol: SupportsIndex) -> tuple[Any, ...]:
    values = _core.share(self if is_contiguous(self) else self.copy()).reshape(-1)
    data = pickle.PickleBuffer(values.view(np.uint8).data) if int(protocol) >= 5 else values.tobytes()
    return restore, (1, self.dtype.str, self.shape, _core.is_scalar(self), str(self.device), data)


@method
def __reduce__(self: Array) -> tuple[Any, ...]:
    return __reduce_ex__(self, 2)
