"""Arrays with NumPy's semantics, whose operations are fused into few kernels of generated machine code."""

from math import e, inf, nan, pi

import numpy as _np

from . import _core, _interop, _methods  # noqa: F401  (the last two add methods to Array)
from ._core import (
    Array,
    all,
    any,
    argmax,
    argmin,
    broadcast_to,
    clip,
    eval,
    explain,
    get_cache_dir,
    get_cpu_backend,
    get_fusion,
    get_num_threads,
    matmul,
    matrix_transpose,
    max,
    mean,
    min,
    permute_dims,
    reshape,
    result_type,
    set_cache_dir,
    set_cpu_backend,
    set_fusion,
    set_num_threads,
    stats,
    std,
    sum,
    synchronize,
    var,
)
from ._creation import (
    arange,
    asarray,
    astype,
    empty,
    empty_like,
    eye,
    from_dlpack,
    full,
    full_like,
    linspace,
    ones,
    ones_like,
    zeros,
    zeros_like,
)

__version__ = "0.1.0"

newaxis = None

bool = _np.dtype("bool")
int8 = _np.dtype("int8")
int16 = _np.dtype("int16")
int32 = _np.dtype("int32")
int64 = _np.dtype("int64")
uint8 = _np.dtype("uint8")
uint16 = _np.dtype("uint16")
uint32 = _np.dtype("uint32")
uint64 = _np.dtype("uint64")
float16 = _np.dtype("float16")
float32 = _np.dtype("float32")
float64 = _np.dtype("float64")
complex64 = _np.dtype("complex64")
complex128 = _np.dtype("complex128")

# One function for each row of the op table.
globals().update({name: getattr(_core, name) for name in _core.elementwise_names})

__all__ = [name for name in dir() if not name.startswith("_")]
