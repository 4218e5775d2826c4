"""Arrays with NumPy's semantics, whose operations are fused into few kernels of generated machine code."""

from math import e, inf, nan, pi

import numpy as _np

from . import _core, _interop, _methods, _xarray, fft, linalg, random  # _interop and _methods add to Array
from ._autodiff import custom_vjp, grad, hessian, jacobian, jvp, stop_gradient, value_and_grad, vjp, vmap
from ._checkpoint import checkpoint
from ._compile import compile
from ._control import cond, scan, while_loop
from ._core import (
    Array,
    ParseError,
    Program,
    Spec,
    add_at,
    all,
    any,
    argmax,
    argmin,
    broadcast_to,
    clip,
    concat,
    eval,
    get_cache_dir,
    get_cpu_backend,
    get_fusion,
    get_num_threads,
    load,
    matmul,
    matrix_transpose,
    max,
    mean,
    min,
    nonzero,
    permute_dims,
    reshape,
    result_type,
    set_cache_dir,
    set_cpu_backend,
    set_fusion,
    set_num_threads,
    spec,
    std,
    sum,
    synchronize,
    take,
    take_along_axis,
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
from ._devices import *
from ._dtypes import *
from ._fallback import *
from ._manipulation import *
from ._products import *
from ._profile import profile
from ._programs import explain, save, trace
from ._sorting import *
from ._statistics import *
from ._tree import tree_map

__version__ = "0.1.0"
__array_api_version__ = "2025.12"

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

globals().update(_xarray.NAMES)  # not public
