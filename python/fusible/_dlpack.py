"""How consumers of DLPack and of the CUDA array interface see an Array.

All of Fusible's work on a CUDA device is on the legacy default stream.
"""

from typing import Any

from . import _core
from ._core import Array, is_contiguous
from ._foreign import DL_CPU, DL_CUDA, DL_OPENCL, LEGACY_STREAM
from ._members import attribute, method

_NO_WAIT = -1
_GPU_KINDS = {DL_CUDA: "cuda", DL_OPENCL: "opencl"}


@method
def __dlpack_device__(self: Array) -> tuple[int, int]:
    return _core.dlpack_device(self.device)


def _gpu_named(kind: int, number: int) -> str | None:
    name = f"{_GPU_KINDS.get(kind)}:{number}"
    return name if kind in _GPU_KINDS and name in _core.devices() else None


def _stream_to_order(stream: int | None, device: str) -> int:
    """The handle of a stream that must be made to wait, or 0 if there is none."""
    if stream is None or stream == _NO_WAIT:
        return 0
    if not device.startswith("cuda"):
        raise ValueError(f"__dlpack__: {device} has no streams, so stream must be None")
    if not isinstance(stream, int) or stream < LEGACY_STREAM:
        raise ValueError(f"__dlpack__: {stream!r} is not a CUDA stream; the legacy default stream is 1")
    return 0 if stream == LEGACY_STREAM else stream


@method
def __dlpack__(
    self: Array,
    /,
    *,
    stream: int | None = None,
    max_version: tuple[int, int] | None = None,
    dl_device: tuple[int, int] | None = None,
    copy: bool | None = None,
) -> Any:
    device: str | None = self.device
    if dl_device is not None and (wanted := (dl_device[0], dl_device[1])) != __dlpack_device__(self):
        device = "cpu" if wanted[0] == DL_CPU else _gpu_named(*wanted)
    if device is None or (device != self.device and copy is False):
        raise BufferError(
            f"__dlpack__: an array on {self.device} cannot be given to device {dl_device} with {copy=}"
        )
    handle = _stream_to_order(stream, device)
    array = _core.to_device(self, device) if device != self.device else self.copy() if copy else self
    return _core.to_capsule(array, handle, max_version is not None and max_version[0] >= 1, array is not self)


@attribute
def __cuda_array_interface__(self: Array) -> dict[str, Any]:
    if _core.is_traced(self) or not self.device.startswith("cuda"):
        raise AttributeError("__cuda_array_interface__: only an array on CUDA, and not a traced one, has this")
    _core.numpy.share_for_life(self)  # the protocol never says when the consumer has finished
    address = _core.address_on_device(self, 0) if self.size > 0 else 0
    return {
        "version": 3,
        "shape": self.shape,
        "typestr": self.dtype.str,
        "data": (address, _core.is_scalar(self) or not _core.is_writable(self)),
        "strides": None if is_contiguous(self) else _core.strides(self),
        "stream": LEGACY_STREAM,
    }
