"""Arrays over other libraries' memory, through DLPack and the CUDA array interface."""

import math
from typing import Any

import numpy as np

from . import _core
from ._core import Array

DL_CPU, DL_CUDA, DL_CUDA_HOST, DL_OPENCL, DL_CUDA_MANAGED = 1, 2, 3, 4, 13  # DLPack's kinds of device
LEGACY_STREAM = 1  # in both protocols

_KNOWN = Array, np.ndarray, np.generic, list, tuple, int, float, complex, type


def dlpack_kind(x: Any) -> int:
    """The kind of device that a DLPack producer's array is on."""
    return int(x.__dlpack_device__()[0]) if hasattr(x, "__dlpack_device__") else DL_CPU


def from_producer(x: Any, device: str | None = None, copy: bool | None = None) -> Array:
    """An array over the memory that `x.__dlpack__` gives."""
    kind = dlpack_kind(x)
    always: dict[str, Any] = {"stream": LEGACY_STREAM} if kind in (DL_CUDA, DL_CUDA_MANAGED) else {}
    newer: dict[str, Any] = {"max_version": (1, 0), "copy": False if copy is False else None}
    if not always and kind not in (DL_CPU, DL_CUDA_HOST) and device == "cpu":
        newer["dl_device"] = DL_CPU, 0
    try:
        capsule = x.__dlpack__(**always, **newer)
    except TypeError:  # a producer from before DLPack 1.0
        capsule = x.__dlpack__(**always)
    return _core.from_capsule(capsule)


def _stream_of(function: str, interface: dict[str, Any]) -> int:
    """The handle of the producer's stream, or 0 if Fusible's own needs no ordering against it."""
    stream = interface.get("stream")
    if stream is not None and (not isinstance(stream, int) or stream < LEGACY_STREAM):
        raise ValueError(f"{function}: {stream!r} is not a CUDA stream; the legacy default stream is 1")
    return 0 if stream in (None, LEGACY_STREAM) else int(stream)


def _from_interface(function: str, x: Any, interface: dict[str, Any], stream: int) -> Array:
    if interface.get("mask") is not None:
        raise TypeError(f"{function}: a masked array would lose its mask; pass its filled values")
    shape, dtype, (address, is_read_only) = interface["shape"], np.dtype(interface["typestr"]), interface["data"]
    strides = interface.get("strides")
    if strides is None:
        strides = [dtype.itemsize * math.prod(shape[axis + 1 :]) for axis in range(len(shape))]
    return _core.borrow_from_stream(x, address, dtype, shape, strides, not is_read_only, DL_CUDA, stream)


def from_gpu(function: str, x: Any, copy: bool) -> Array | None:
    """Another library's GPU array as one of ours on the same GPU, or None if `x` is no such thing."""
    if isinstance(x, _KNOWN):
        return None
    if hasattr(x, "__dlpack__") and dlpack_kind(x) in (DL_CUDA, DL_CUDA_MANAGED):
        return from_producer(x).copy() if copy else from_producer(x, copy=False)
    interface = getattr(x, "__cuda_array_interface__", None)
    if interface is None:
        return None
    stream = _stream_of(function, interface)
    array = _from_interface(function, x, interface, stream)
    if copy:
        array = array.copy()
        _core.address_on_device(array, stream)  # the producer's later writes wait for the copy
    return array
