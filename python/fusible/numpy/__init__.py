"""NumPy's names and calling habits over Fusible's arrays: `import fusible.numpy as np`.

A name that is not written here is NumPy's own. If it is a function, it is called on shared memory and gives
Fusible arrays, which is a fallback: see `fusible.set_fallback`.
"""
# ruff: noqa: F403

import numpy as _np

from .._errstate import *
from . import fft as fft
from . import linalg as linalg
from ._calculus import *
from ._creation import *
from ._dispatch import published as _published
from ._elementwise import *
from ._flatiter import flatiter as flatiter
from ._grids import *
from ._histograms import *
from ._indexing import *
from ._joining import *
from ._math import *
from ._nan import *
from ._ndarray import ndarray as ndarray
from ._products import *
from ._proxies import forward as _forward
from ._proxies import vectorize as vectorize
from ._reductions import *
from ._shapes import *
from ._sorting import *
from ._statistics import *
from ._types import *
from ._ufunc import ufunc as ufunc

globals().update(_published(_np))

__getattr__, __dir__ = _forward(__name__)
