"""Making arrays: from other objects, from nothing, and in another dtype."""

from collections.abc import Sequence
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import DTypeLike

from . import _core
from ._bfloat16 import bfloat16
from ._core import Array
from ._foreign import DL_CPU, dlpack_kind, from_gpu, from_producer

__all__ = [
    "arange", "asarray", "astype", "empty", "empty_like", "eye", "from_dlpack", "full", "full_like", "linspace",
    "ones", "ones_like", "zeros", "zeros_like",
]  # fmt: skip

Shape: TypeAlias = int | Sequence[int]

_DEEPEST = 32  # of the lists that are opened; one may hold itself


def check_device(device: object) -> None:
    """Raises unless `device` is None or names a device that exists."""
    if device is not None:
        _core.check_device(str(device))


def placed(array: Array, device: object) -> Array:
    """A new array, fixed to `device`, or else to that of its operands or the default one."""
    return _core.to_device(array, device)


def moved(function: str, array: Array, device: object, copy: bool | None) -> Array:
    """`array` on `device`. It is the same object unless it had to move."""
    if device is None:
        return array
    is_there = array.device == _core.check_device(device)
    if copy is False and not is_there and 0 not in array.shape:
        raise ValueError(f"{function}: moving an array from {array.device} to {device} needs a copy")
    result = placed(array, device)
    return array if is_there else result


def _to_numpy(function: str, obj: Any, dtype: DTypeLike | None, copy: bool | None) -> np.ndarray[Any, Any]:
    if isinstance(obj, np.ndarray) and hasattr(obj, "mask"):
        raise TypeError(f"{function}: a masked array would lose its mask; pass its filled() values")
    try:
        if isinstance(obj, np.ndarray | np.generic):
            source = np.asarray(obj)
        else:
            source = np.asarray(
                obj, dtype=float if bfloat16 == dtype else dtype, copy=False if copy is False else None
            )
    except (ValueError, TypeError, OverflowError) as error:
        raise type(error)(f"{function}: {error}") from None
    if (source.dtype.kind not in "biufc" and bfloat16 != source.dtype) or obj is None:
        raise TypeError(f"{function}: cannot make an array of numbers from {type(obj).__name__} of {source.dtype}")
    return source


def _native(function: str, source: np.ndarray[Any, Any]) -> np.ndarray[Any, Any]:
    """An aligned copy in this machine's byte order."""
    dtype = np.dtype(source.dtype.newbyteorder("=").str)
    _core.full(function, source.shape, 0, dtype)  # for its errors
    return source.astype(dtype)


def _of_bits(function: str, source: np.ndarray[Any, Any], copy: bool) -> Array:
    """From NumPy's array of bfloat16."""
    if not (copy or source.flags.aligned):
        raise ValueError(f"{function}: this is unaligned, so it must be copied")
    array = _core.borrow_bits(np.require(source.view(np.uint16), requirements="A"))
    return array.copy() if copy else array


def _holds_traced(items: Sequence[Any], depth: int = 0) -> bool:
    return depth <= _DEEPEST and any(
        _core.is_traced(x) if isinstance(x, Array) else isinstance(x, list | tuple) and _holds_traced(x, depth + 1)
        for x in items
    )


def _is_own_dtype(function: str, array: Array, dtype: Any) -> bool:
    return dtype is array.dtype or _core.dtype_of(dtype, function) is array.dtype


def _stacked(function: str, items: Sequence[Any], dtype: DTypeLike | None, copy: bool | None) -> Array:
    """The array of a list that NumPy cannot read, in the dtype that it would choose."""
    parts = [convert(function, item, dtype, None) for item in items]
    if copy is False or any(part.shape != parts[0].shape for part in parts):
        cause = "a list must be copied" if copy is False else "the items of a list have different shapes"
        raise ValueError(f"{function}: {cause}")
    common = _core.result_type(*(part.dtype for part in parts))
    return _core.stack([_core.astype(part, common) for part in parts], 0)


def convert(function: str, obj: Any, dtype: DTypeLike | None, copy: bool | None) -> Array:
    """`asarray`, with errors that name `function`."""
    if isinstance(obj, Array):
        array, is_new = obj if type(obj) is Array else _core.numpy.plain(obj), False
        if _core.is_weak(obj):
            return _core.full(function, (), obj, dtype)
    elif dtype is None and copy is not False and (plain := _core.from_plain_list(obj)) is not None:
        array, is_new = plain, True
    elif isinstance(obj, list | tuple) and _core.numpy.is_under_transform() and _holds_traced(obj):
        array, is_new = _stacked(function, obj, dtype, copy), True
    elif (on_gpu := from_gpu(function, obj, copy is not False)) is not None:
        array, is_new = on_gpu, copy is not False
    else:
        source = _to_numpy(function, obj, dtype, copy)
        is_new = copy is not False
        if source.dtype.kind == "V":
            array = _of_bits(function, source, is_new)
        elif not is_new:
            if isinstance(obj, np.generic) or not _core.numpy.can_borrow(source):
                _core.full(function, source.shape, 0, source.dtype.newbyteorder("="))  # for its errors
                raise ValueError(f"{function}: this is a scalar, unaligned or byte-swapped, so it must be copied")
            array = _core.borrow(source)
        elif source.ndim == 0:
            array = _core.full(function, (), source.item(), source.dtype.newbyteorder("="))
        else:
            array = _core.copy_from(source if _core.numpy.can_borrow(source) else _native(function, source))
    if dtype is None or _is_own_dtype(function, array, dtype):
        return array.copy() if copy and not is_new else array
    if copy is False:
        raise ValueError(f"{function}: changing {array.dtype} to {_core.dtype_of(dtype)} needs a copy")
    return _core.astype(array, dtype)


def read(function: str, obj: Any, dtype: DTypeLike | None = None) -> Array:
    """An operand as an array to read at once, so NumPy's memory is borrowed. A list is read as `dtype`."""
    if isinstance(obj, Array) and not _core.is_weak(obj):
        return obj
    if isinstance(obj, np.ndarray) and type(obj) not in (np.ndarray, np.memmap):
        _to_numpy(function, obj, None, None)  # a masked array has a message of its own
        raise TypeError(
            f"{function}: a {type(obj).__name__} would lose its meaning; use fusible.numpy, or pass asarray(x)"
        )
    if not isinstance(obj, list | tuple | Array | np.generic) and hasattr(obj, "__array__"):
        if (on_gpu := from_gpu(function, obj, True)) is not None:
            return on_gpu
        obj = _to_numpy(function, obj, None, None)
    return _core.borrow(obj) if _core.numpy.can_borrow(obj) else convert(function, obj, dtype, None)


def asarray(
    obj: Any, /, dtype: DTypeLike | None = None, *, device: str | None = None, copy: bool | None = None
) -> Array:
    """An array from a number, nested lists, anything else that NumPy accepts, or another library's GPU array.

    Other libraries' arrays are copied, unless `copy=False` asks to share their memory. A Fusible array of the
    right dtype is returned as it is, unless `copy=True`; one of `fusible.numpy` gives an Array over its elements.
    """
    if isinstance(obj, Array):
        return moved("asarray", convert("asarray", obj, dtype, copy), device, copy)
    if copy is False:
        if (on_gpu := from_gpu("asarray", obj, False)) is not None:
            return asarray(on_gpu, dtype, device=device, copy=False)
        return moved("asarray", convert("asarray", obj, dtype, False), device or "cpu", False)
    return placed(convert("asarray", obj, dtype, copy), device)


def _imported(x: Any, device: str | None, copy: bool | None) -> Array:
    try:
        return from_producer(x, device, copy)
    except ValueError:  # the memory is not aligned
        if dlpack_kind(x) != DL_CPU or copy is False:
            raise
    return asarray(np.from_dlpack(x), device="cpu")


def from_dlpack(x: Any, /, *, device: str | None = None, copy: bool | None = None) -> Array:
    """An array that shares memory with any DLPack producer. It is a copy if `copy=True` or it changes device.

    Shared memory is read-only unless the producer says otherwise, which takes DLPack 1.0.
    """
    shared = x[...] if isinstance(x, Array) else _imported(x, device, copy)
    array = moved("from_dlpack", shared, device, copy)
    return array.copy() if copy and array is shared else array


def astype(x: Any, dtype: DTypeLike, /, *, copy: bool = True, device: str | None = None) -> Array:
    """`x` in another dtype. Floats saturate when they become integers, and NaN gives 0."""
    array = read("astype", x)
    result = (
        array if array is x and not copy and _is_own_dtype("astype", array, dtype) else _core.astype(array, dtype)
    )
    return moved("astype", result, device, None)


def _filled(function: str, shape: Shape, value: int, dtype: DTypeLike | None, device: str | None) -> Array:
    return placed(_core.full(function, shape, value, float if dtype is None else dtype), device)


def _filled_like(function: str, x: Any, value: Any, dtype: DTypeLike | None, device: str | None) -> Array:
    if isinstance(x, np.ndarray):
        return placed(
            _core.full(function, x.shape, value, x.dtype.newbyteorder("=") if dtype is None else dtype), device
        )
    return placed(_core.full_like(function, read(function, x), value, dtype), device)


def new_array(*arguments: Any, **options: Any) -> Array:
    """`Array(shape, dtype)`, which is `empty`."""
    if not arguments and "shape" not in options:
        raise TypeError("Array: it needs a shape; make an array from values with asarray")
    return empty(*arguments, **options)


def full(shape: Shape, fill_value: Any, dtype: DTypeLike | None = None, *, device: str | None = None) -> Array:
    """An array filled with one value, whose dtype is the default."""
    return placed(_core.full("full", shape, fill_value, dtype), device)


def zeros(shape: Shape, dtype: DTypeLike | None = None, *, device: str | None = None) -> Array:
    """An array of zeros, float64 by default."""
    return _filled("zeros", shape, 0, dtype, device)


def ones(shape: Shape, dtype: DTypeLike | None = None, *, device: str | None = None) -> Array:
    """An array of ones, float64 by default."""
    return _filled("ones", shape, 1, dtype, device)


def empty(shape: Shape, dtype: DTypeLike | None = None, *, device: str | None = None) -> Array:
    """An array whose values are not specified, float64 by default."""
    return _filled("empty", shape, 0, dtype, device)


def full_like(x: Any, /, fill_value: Any, dtype: DTypeLike | None = None, *, device: str | None = None) -> Array:
    """An array filled with one value, with the shape and by default the dtype of `x`."""
    return _filled_like("full_like", x, fill_value, dtype, device)


def zeros_like(x: Any, /, dtype: DTypeLike | None = None, *, device: str | None = None) -> Array:
    """Zeros with the shape and by default the dtype of `x`."""
    return _filled_like("zeros_like", x, 0, dtype, device)


def ones_like(x: Any, /, dtype: DTypeLike | None = None, *, device: str | None = None) -> Array:
    """Ones with the shape and by default the dtype of `x`."""
    return _filled_like("ones_like", x, 1, dtype, device)


def empty_like(x: Any, /, dtype: DTypeLike | None = None, *, device: str | None = None) -> Array:
    """Unspecified values with the shape and by default the dtype of `x`."""
    return _filled_like("empty_like", x, 0, dtype, device)


def arange(
    start: float | str,
    /,
    stop: float | str | None = None,
    step: float = 1,
    dtype: DTypeLike | None = None,
    *,
    device: str | None = None,
) -> Array:
    """The values from `start` up to, but without, `stop`. With one bound, they start at 0.

    Under `trace`, `stop` may be a symbolic extent.
    """
    first, last = (0, start) if stop is None else (start, stop)
    if isinstance(last, str) and isinstance(first, int) and isinstance(step, int) and first >= 0 and step > 0:
        positions = _core.coordinates(_core.full("arange", (last,), 0, None), 0)[first::step]
        return placed(_core.astype(positions, np.int64 if dtype is None else dtype), device)
    return placed(_core.arange(first, last, step, dtype), device)


def linspace(
    start: complex,
    stop: complex,
    /,
    num: int = 50,
    *,
    dtype: DTypeLike | None = None,
    device: str | None = None,
    endpoint: bool = True,
) -> Array:
    """`num` evenly spaced values from `start` to `stop`."""
    return placed(_core.linspace(start, stop, num, endpoint, dtype), device)


def eye(
    n_rows: int,
    n_cols: int | None = None,
    /,
    k: int = 0,
    dtype: DTypeLike | None = None,
    *,
    device: str | None = None,
) -> Array:
    """A matrix with ones on the diagonal that lies `k` places right of the main one."""
    return placed(
        _core.eye(n_rows, n_rows if n_cols is None else n_cols, k, float if dtype is None else dtype), device
    )
