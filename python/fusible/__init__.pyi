# Written by `make api`. Do not edit.
import builtins
import numpy as _np
from . import fft as fft
from . import linalg as linalg
from . import random as random
from ._core import Array as Array
from ._fallback import FallbackError as FallbackError
from ._fallback import FallbackWarning as FallbackWarning
from ._core import ParseError as ParseError
from ._core import Program as Program
from ._core import Spec as Spec
from ._devices import __array_namespace_info__ as __array_namespace_info__
from ._core import abs as abs
from ._core import acos as acos
from ._core import acosh as acosh
from ._core import add as add
from ._core import add_at as add_at
from ._core import all as all
from ._core import any as any
from ._creation import arange as arange
from ._core import argmax as argmax
from ._core import argmin as argmin
from ._sorting import argsort as argsort
from ._creation import asarray as asarray
from ._core import asin as asin
from ._core import asinh as asinh
from ._creation import astype as astype
from ._core import atan as atan
from ._core import atan2 as atan2
from ._core import atanh as atanh
from ._core import bitwise_and as bitwise_and
from ._core import bitwise_invert as bitwise_invert
from ._core import bitwise_left_shift as bitwise_left_shift
from ._core import bitwise_or as bitwise_or
from ._core import bitwise_right_shift as bitwise_right_shift
from ._core import bitwise_xor as bitwise_xor
from ._manipulation import broadcast_arrays as broadcast_arrays
from ._manipulation import broadcast_shapes as broadcast_shapes
from ._core import broadcast_to as broadcast_to
from ._dtypes import can_cast as can_cast
from ._core import cbrt as cbrt
from ._core import ceil as ceil
from ._checkpoint import checkpoint as checkpoint
from ._core import clip as clip
from ._compile import compile as compile
from ._core import concat as concat
from ._control import cond as cond
from ._core import conj as conj
from ._core import copysign as copysign
from ._core import cos as cos
from ._core import cosh as cosh
from ._statistics import count_nonzero as count_nonzero
from ._sorting import cumulative_prod as cumulative_prod
from ._sorting import cumulative_sum as cumulative_sum
from ._autodiff import custom_vjp as custom_vjp
from ._statistics import diff as diff
from ._core import digamma as digamma
from ._core import divide as divide
from ._products import einsum as einsum
from ._creation import empty as empty
from ._creation import empty_like as empty_like
from ._core import equal as equal
from ._core import erf as erf
from ._core import erfc as erfc
from ._core import eval as eval
from ._core import exp as exp
from ._core import exp2 as exp2
from ._manipulation import expand_dims as expand_dims
from ._programs import explain as explain
from ._core import expm1 as expm1
from ._creation import eye as eye
from ._dtypes import finfo as finfo
from ._manipulation import flip as flip
from ._core import floor as floor
from ._core import floor_divide as floor_divide
from ._core import fma as fma
from ._core import fmod as fmod
from ._creation import from_dlpack as from_dlpack
from ._creation import full as full
from ._creation import full_like as full_like
from ._core import gcd as gcd
from ._core import get_cache_dir as get_cache_dir
from ._core import get_cpu_backend as get_cpu_backend
from ._core import get_default_device as get_default_device
from ._fallback import get_fallback as get_fallback
from ._core import get_fusion as get_fusion
from ._core import get_num_threads as get_num_threads
from ._core import get_tf32 as get_tf32
from ._autodiff import grad as grad
from ._core import greater as greater
from ._core import greater_equal as greater_equal
from ._autodiff import hessian as hessian
from ._core import hypot as hypot
from ._dtypes import iinfo as iinfo
from ._core import imag as imag
from ._dtypes import isdtype as isdtype
from ._core import isfinite as isfinite
from ._sorting import isin as isin
from ._core import isinf as isinf
from ._core import isnan as isnan
from ._autodiff import jacobian as jacobian
from ._autodiff import jvp as jvp
from ._core import lcm as lcm
from ._core import ldexp as ldexp
from ._core import less as less
from ._core import less_equal as less_equal
from ._core import lgamma as lgamma
from ._creation import linspace as linspace
from ._core import load as load
from ._core import log as log
from ._core import log10 as log10
from ._core import log1p as log1p
from ._core import log2 as log2
from ._core import logaddexp as logaddexp
from ._core import logical_and as logical_and
from ._core import logical_not as logical_not
from ._core import logical_or as logical_or
from ._core import logical_xor as logical_xor
from ._statistics import logsumexp as logsumexp
from ._core import make_complex as make_complex
from ._core import matmul as matmul
from ._core import matrix_transpose as matrix_transpose
from ._core import max as max
from ._core import maximum as maximum
from ._core import mean as mean
from ._manipulation import meshgrid as meshgrid
from ._core import min as min
from ._core import minimum as minimum
from ._manipulation import moveaxis as moveaxis
from ._core import multiply as multiply
from ._core import negative as negative
from ._core import nextafter as nextafter
from ._core import nonzero as nonzero
from ._core import not_equal as not_equal
from ._creation import ones as ones
from ._creation import ones_like as ones_like
from ._manipulation import pad as pad
from ._core import permute_dims as permute_dims
from ._core import positive as positive
from ._core import pow as pow
from ._core import prod as prod
from ._profile import profile as profile
from ._core import real as real
from ._core import recip as recip
from ._core import reciprocal as reciprocal
from ._core import remainder as remainder
from ._manipulation import repeat as repeat
from ._core import reshape as reshape
from ._core import result_type as result_type
from ._manipulation import roll as roll
from ._core import round as round
from ._core import rsqrt as rsqrt
from ._programs import save as save
from ._control import scan as scan
from ._sorting import searchsorted as searchsorted
from ._core import set_cache_dir as set_cache_dir
from ._core import set_cpu_backend as set_cpu_backend
from ._core import set_default_device as set_default_device
from ._fallback import set_fallback as set_fallback
from ._core import set_fusion as set_fusion
from ._core import set_num_threads as set_num_threads
from ._core import set_tf32 as set_tf32
from ._core import sigmoid as sigmoid
from ._core import sign as sign
from ._core import signbit as signbit
from ._core import sin as sin
from ._core import sinh as sinh
from ._statistics import softmax as softmax
from ._sorting import sort as sort
from ._core import spec as spec
from ._core import sqrt as sqrt
from ._core import square as square
from ._manipulation import squeeze as squeeze
from ._manipulation import stack as stack
from ._fallback import stats as stats
from ._core import std as std
from ._autodiff import stop_gradient as stop_gradient
from ._core import subtract as subtract
from ._core import sum as sum
from ._core import synchronize as synchronize
from ._core import take as take
from ._core import take_along_axis as take_along_axis
from ._core import tan as tan
from ._core import tanh as tanh
from ._products import tensordot as tensordot
from ._core import threefry as threefry
from ._manipulation import tile as tile
from ._programs import trace as trace
from ._tree import tree_map as tree_map
from ._manipulation import tril as tril
from ._manipulation import triu as triu
from ._core import trunc as trunc
from ._sorting import unique_all as unique_all
from ._sorting import unique_counts as unique_counts
from ._sorting import unique_inverse as unique_inverse
from ._sorting import unique_values as unique_values
from ._manipulation import unstack as unstack
from ._autodiff import value_and_grad as value_and_grad
from ._core import var as var
from ._products import vecdot as vecdot
from ._autodiff import vjp as vjp
from ._autodiff import vmap as vmap
from ._core import where as where
from ._control import while_loop as while_loop
from ._creation import zeros as zeros
from ._creation import zeros_like as zeros_like

__array_api_version__: builtins.str
__version__: builtins.str
bool: _np.dtype[_np.bool]
complex128: _np.dtype[_np.complex128]
complex64: _np.dtype[_np.complex64]
e: builtins.float
float16: _np.dtype[_np.float16]
float32: _np.dtype[_np.float32]
float64: _np.dtype[_np.float64]
inf: builtins.float
int16: _np.dtype[_np.int16]
int32: _np.dtype[_np.int32]
int64: _np.dtype[_np.int64]
int8: _np.dtype[_np.int8]
nan: builtins.float
newaxis: None
pi: builtins.float
uint16: _np.dtype[_np.uint16]
uint32: _np.dtype[_np.uint32]
uint64: _np.dtype[_np.uint64]
uint8: _np.dtype[_np.uint8]

__all__ = [
  'Array', 'FallbackError', 'FallbackWarning', 'ParseError', 'Program', 'Spec', 'abs', 'acos', 'acosh', 'add',
  'add_at', 'all', 'any', 'arange', 'argmax', 'argmin', 'argsort', 'asarray', 'asin', 'asinh', 'astype', 'atan',
  'atan2', 'atanh', 'bitwise_and', 'bitwise_invert', 'bitwise_left_shift', 'bitwise_or', 'bitwise_right_shift',
  'bitwise_xor', 'bool', 'broadcast_arrays', 'broadcast_shapes', 'broadcast_to', 'can_cast', 'cbrt', 'ceil',
  'checkpoint', 'clip', 'compile', 'complex128', 'complex64', 'concat', 'cond', 'conj', 'copysign', 'cos', 'cosh',
  'count_nonzero', 'cumulative_prod', 'cumulative_sum', 'custom_vjp', 'diff', 'digamma', 'divide', 'e', 'einsum',
  'empty', 'empty_like', 'equal', 'erf', 'erfc', 'eval', 'exp', 'exp2', 'expand_dims', 'explain', 'expm1', 'eye',
  'fft', 'finfo', 'flip', 'float16', 'float32', 'float64', 'floor', 'floor_divide', 'fma', 'fmod', 'from_dlpack',
  'full', 'full_like', 'gcd', 'get_cache_dir', 'get_cpu_backend', 'get_default_device', 'get_fallback',
  'get_fusion', 'get_num_threads', 'get_tf32', 'grad', 'greater', 'greater_equal', 'hessian', 'hypot', 'iinfo',
  'imag', 'inf', 'int16', 'int32', 'int64', 'int8', 'isdtype', 'isfinite', 'isin', 'isinf', 'isnan', 'jacobian',
  'jvp', 'lcm', 'ldexp', 'less', 'less_equal', 'lgamma', 'linalg', 'linspace', 'load', 'log', 'log10', 'log1p',
  'log2', 'logaddexp', 'logical_and', 'logical_not', 'logical_or', 'logical_xor', 'logsumexp', 'make_complex',
  'matmul', 'matrix_transpose', 'max', 'maximum', 'mean', 'meshgrid', 'min', 'minimum', 'moveaxis', 'multiply',
  'nan', 'negative', 'newaxis', 'nextafter', 'nonzero', 'not_equal', 'ones', 'ones_like', 'pad', 'permute_dims',
  'pi', 'positive', 'pow', 'prod', 'profile', 'random', 'real', 'recip', 'reciprocal', 'remainder', 'repeat',
  'reshape', 'result_type', 'roll', 'round', 'rsqrt', 'save', 'scan', 'searchsorted', 'set_cache_dir',
  'set_cpu_backend', 'set_default_device', 'set_fallback', 'set_fusion', 'set_num_threads', 'set_tf32', 'sigmoid',
  'sign', 'signbit', 'sin', 'sinh', 'softmax', 'sort', 'spec', 'sqrt', 'square', 'squeeze', 'stack', 'stats', 'std',
  'stop_gradient', 'subtract', 'sum', 'synchronize', 'take', 'take_along_axis', 'tan', 'tanh', 'tensordot',
  'threefry', 'tile', 'trace', 'tree_map', 'tril', 'triu', 'trunc', 'uint16', 'uint32', 'uint64', 'uint8',
  'unique_all', 'unique_counts', 'unique_inverse', 'unique_values', 'unstack', 'value_and_grad', 'var', 'vecdot',
  'vjp', 'vmap', 'where', 'while_loop', 'zeros', 'zeros_like'
]
