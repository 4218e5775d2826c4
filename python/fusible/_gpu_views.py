"""What stands for NumPy's views when it is given only a copy of a GPU's array."""

from collections.abc import Iterable
from types import SimpleNamespace
from typing import Any

import numpy as np

from . import _core
from ._core import Array


def is_on_gpu(x: Any) -> bool:
    """Whether this is an array of ours whose own elements are on a GPU."""
    return isinstance(x, Array) and not _core.is_traced(x) and x.device != "cpu"


def as_addresses(x: Any) -> Any:
    """For a GPU's array, NumPy's over the same addresses, which must never be read. Others stay as they are."""
    if not is_on_gpu(x) or _core.is_scalar(x) or x.size == 0:
        return x
    place = _core.address_on_device(x, 0), True
    interface = {"version": 3, "shape": x.shape, "typestr": x.dtype.str, "data": place, "strides": x.strides}
    return np.asarray(SimpleNamespace(__array_interface__=interface))


def _same_view(function: str, view: np.ndarray[Any, Any], copy: np.ndarray[Any, Any], x: Array) -> Array | None:
    steps = zip(x.shape, copy.strides, _core.strides(x), strict=True)
    is_alike = all(extent == 1 or theirs == ours for extent, theirs, ours in steps)
    if is_alike and type(view) is np.ndarray and _core.numpy.can_borrow(view):
        offset = view.ctypes.data - copy.ctypes.data
        array: Array = _core.view_of_bytes(x, view.dtype, view.shape, view.strides, offset)
        _core.numpy.set_writable(array, view.flags.writeable and _core.is_writable(array))
        _core.numpy.set_base(array, x)
        return array
    if not is_alike and function.endswith("as_strided"):
        raise ValueError(f"{function}: on a GPU, the array must be contiguous")
    view.flags.writeable = False
    return None


def back_on_gpu(function: str, result: Any, given: Iterable[tuple[np.ndarray[Any, Any], Any]]) -> Array | None:
    """If `result` is a view of a copy that NumPy was given, the same view of the array itself.

    Where there is none, `result` becomes read-only, since a write to it would be lost.
    """
    if isinstance(result, np.nditer) and result.itersize > 0:
        written = [operand for i, operand in enumerate(result.operands) if result[i].flags.writeable]
        if any(is_on_gpu(x) and copy is operand for copy, x in given for operand in written):
            raise ValueError(f"{function}: it cannot write to an array on a GPU; move it with to_device")
    for copy, x in given if isinstance(result, np.ndarray) and result.base is not None else ():
        if result is not copy and is_on_gpu(x) and np.may_share_memory(result, copy):
            return _same_view(function, result, copy, x)
    return None
