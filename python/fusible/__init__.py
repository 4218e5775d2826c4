"""Arrays with NumPy's semantics, whose operations are fused into few kernels of generated machine code."""

from . import _interop, _methods, _xarray  # the first two add to Array
from ._devices import __array_namespace_info__ as __array_namespace_info__
from ._standard import *

__version__ = "0.1.0"
__array_api_version__ = "2025.12"

# The names for xarray are not public. A type checker would take an assignment of this list for an empty one.
globals().update(_xarray.NAMES, __all__=[name for name in dir() if not name.startswith("_")])
