"""The names of the package, apart from the methods that need `fusible.numpy`, which is built on these."""

from math import e as e
from math import inf as inf
from math import nan as nan
from math import pi as pi

import numpy as _np

from . import fft as fft
from . import linalg as linalg
from . import nn as nn
from . import onnx as onnx
from . import random as random
from ._autodiff import *
from ._bfloat16 import bfloat16 as bfloat16
from ._checkpoint import checkpoint as checkpoint
from ._compile import compile as compile
from ._control import *
from ._core import *
from ._creation import *
from ._devices import *
from ._dtypes import *
from ._fallback import *
from ._files import *
from ._loops import loops as loops
from ._manipulation import *
from ._products import *
from ._profile import profile as profile
from ._programs import *
from ._sorting import *
from ._statistics import *
from ._tree import tree_map as tree_map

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
