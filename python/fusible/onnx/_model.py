"""A model's file, and the tensors in and beside it."""

import math
import os
from pathlib import Path
from typing import Any

import numpy as np
import onnx
from google.protobuf.message import DecodeError
from onnx import TensorProto, numpy_helper

from .. import _core
from .. import _standard as xp
from .._core import Array

_DTYPES = {
    TensorProto.BOOL: xp.bool,
    TensorProto.FLOAT: xp.float32,
    TensorProto.DOUBLE: xp.float64,
    **{getattr(TensorProto, name.upper()): getattr(xp, name) for name in ("float16", "bfloat16")},
    **{
        getattr(TensorProto, f"{u}INT{n}"): getattr(xp, f"{u}INT{n}".lower())
        for u in ("", "U")
        for n in (8, 16, 32, 64)
    },
}


def dtype_of(code: int) -> Any:
    if code not in _DTYPES:
        name = TensorProto.DataType.Name(code) if code in TensorProto.DataType.values() else code
        raise ValueError(f"Fusible cannot compute with the type {name}")
    return _DTYPES[code]


def code_of(dtype: Any) -> int:
    return int(next(code for code, one in _DTYPES.items() if one is dtype))


class Model:
    def __init__(self, file: str | os.PathLike[str]) -> None:
        self.file = Path(file)
        data = self.file.read_bytes()
        if data.startswith(b"version https://git-lfs"):
            raise ValueError(f"onnx: {file} is only a pointer to a file in Git LFS; fetch that with `git lfs pull`")
        try:
            self.proto = onnx.ModelProto.FromString(data)
        except DecodeError:
            raise ValueError(f"onnx: {file} is not an ONNX model, or is truncated") from None
        if not self.proto.graph.output:
            raise ValueError(f"onnx: {file} is not an ONNX model, or has no outputs")

    def array(self, tensor: TensorProto) -> Array:
        try:
            dtype, shape = dtype_of(tensor.data_type), tuple(tensor.dims)
            if min(shape, default=0) < 0:
                raise ValueError(f"its shape {shape} has a negative extent")
            stored = np.dtype(np.uint16) if dtype is xp.bfloat16 else dtype
            if tensor.data_location == TensorProto.EXTERNAL:
                values = self._external(tensor, stored, math.prod(shape))
            elif tensor.HasField("raw_data"):
                values = np.frombuffer(tensor.raw_data, stored)
            elif dtype is xp.bfloat16:
                values = np.array(tensor.int32_data, stored)
            else:
                values = numpy_helper.to_array(tensor)
            values = values.view(np.uint8) != 0 if dtype is xp.bool else values
            values = np.require(values, requirements="A").reshape(shape)
        except ValueError as error:
            raise ValueError(f"onnx: {self.file}: the tensor {tensor.name!r}: {error}") from None
        return _core.borrow_bits(values).copy() if dtype is xp.bfloat16 else _core.copy_from(values)

    def _external(self, tensor: TensorProto, dtype: np.dtype[Any], count: int) -> np.ndarray[Any, Any]:
        """A hub's cache has links to a model and its data, which lead to one other folder."""
        entries = {entry.key: entry.value for entry in tensor.external_data}
        location = entries.get("location", "")
        file = Path(os.path.realpath(self.file.parent / location))
        folders = self.file.parent.resolve(), self.file.resolve().parent
        if (
            Path(location).is_absolute()
            or ".." in Path(location).parts
            or not any(map(file.is_relative_to, folders))
        ):
            raise ValueError(f"its data at {location!r} would come from outside the model's folder")
        if not file.is_file():
            raise FileNotFoundError(
                f"onnx: {self.file} keeps the tensor {tensor.name!r} in {file}, which is no file"
            )
        offset, size = int(entries.get("offset", 0)), count * dtype.itemsize
        if int(entries.get("length", size)) != size or not 0 <= offset <= file.stat().st_size - size:
            raise ValueError(f"{location!r} does not have its {size} bytes at offset {offset}")
        return np.fromfile(file, dtype, count, offset=offset)

    def weights(self) -> dict[str, Array]:
        """The scales of a `Resize` decide a shape, and are no weights."""
        graph = self.proto.graph
        scales = {name for node in graph.node if node.op_type == "Resize" for name in node.input[1:]}
        floats = {code for code, dtype in _DTYPES.items() if dtype.kind == "f"}
        chosen = [x for x in graph.initializer if x.data_type in floats and x.dims and x.name not in scales]
        return {tensor.name: self.array(tensor) for tensor in chosen}
