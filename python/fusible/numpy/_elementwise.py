"""NumPy's ufuncs: those that are one of our ops, and those that are made of several."""

import inspect
import math
from collections.abc import Callable
from typing import Any

import numpy as np

from .. import _core
from .. import _standard as xp
from .._core import Array
from ._dispatch import operand
from ._ufunc import COUNTERPARTS, promoted, ufunc

__all__ = [
    "abs", "absolute", "acos", "acosh", "add", "arccos", "arccosh", "arcsin", "arcsinh", "arctan", "arctan2",
    "arctanh", "asin", "asinh", "atan", "atan2", "atanh", "bitwise_and", "bitwise_invert", "bitwise_left_shift",
    "bitwise_not", "bitwise_or", "bitwise_right_shift", "bitwise_xor", "cbrt", "ceil", "conj", "conjugate",
    "copysign", "cos", "cosh", "deg2rad", "degrees", "divide", "divmod", "equal", "exp", "exp2", "expm1", "fabs",
    "float_power", "floor", "floor_divide", "fmax", "fmin", "fmod", "gcd", "greater", "greater_equal", "heaviside",
    "hypot", "invert", "isfinite", "isinf", "isnan", "lcm", "ldexp", "left_shift", "less", "less_equal", "log",
    "log1p", "log2", "log10", "logaddexp", "logaddexp2", "logical_and", "logical_not", "logical_or", "logical_xor",
    "matmul", "maximum", "minimum", "mod", "modf", "multiply", "negative", "nextafter", "not_equal", "positive",
    "pow", "power", "rad2deg", "radians", "reciprocal", "remainder", "right_shift", "rint", "sign", "signbit",
    "sin", "sinh", "sqrt", "square", "subtract", "tan", "tanh", "true_divide", "trunc", "vecdot",
]  # fmt: skip


def _direct(original: Any, compute: Callable[..., Any]) -> ufunc:
    """The ufunc from a function, which the extension module runs with no Python if it is one op."""
    name = getattr(compute, "__name__", None)
    is_op = name in (*_core.elementwise_names, "matmul") and not inspect.isfunction(compute)
    COUNTERPARTS[original] = ufunc(original, compute, name if is_op else None)
    return COUNTERPARTS[original]


def _composite(function: Callable[..., Any]) -> ufunc:
    """The ufunc of this name, from a function whose operands have the dtypes that NumPy computes in."""
    original = getattr(np, function.__name__)

    def compute(*operands: Any) -> Any:
        return function(*promoted(original, [operand(x) for x in operands]))

    compute.__doc__ = function.__doc__
    return _direct(original, compute)


absolute = _direct(np.absolute, xp.abs)
add = _direct(np.add, xp.add)
arccos = _direct(np.arccos, xp.acos)
arccosh = _direct(np.arccosh, xp.acosh)
arcsin = _direct(np.arcsin, xp.asin)
arcsinh = _direct(np.arcsinh, xp.asinh)
arctan2 = _direct(np.arctan2, xp.atan2)
arctan = _direct(np.arctan, xp.atan)
arctanh = _direct(np.arctanh, xp.atanh)
bitwise_and = _direct(np.bitwise_and, xp.bitwise_and)
bitwise_or = _direct(np.bitwise_or, xp.bitwise_or)
bitwise_xor = _direct(np.bitwise_xor, xp.bitwise_xor)
cbrt = _direct(np.cbrt, xp.cbrt)
ceil = _direct(np.ceil, xp.ceil)
copysign = _direct(np.copysign, xp.copysign)
cos = _direct(np.cos, xp.cos)
cosh = _direct(np.cosh, xp.cosh)
divide = _direct(np.divide, xp.divide)
equal = _direct(np.equal, xp.equal)
exp = _direct(np.exp, xp.exp)
exp2 = _direct(np.exp2, xp.exp2)
expm1 = _direct(np.expm1, xp.expm1)
floor = _direct(np.floor, xp.floor)
floor_divide = _direct(np.floor_divide, _core.numpy.floor_divide)
fmod = _direct(np.fmod, xp.fmod)
gcd = _direct(np.gcd, xp.gcd)
greater = _direct(np.greater, xp.greater)
greater_equal = _direct(np.greater_equal, xp.greater_equal)
hypot = _direct(np.hypot, xp.hypot)
invert = _direct(np.invert, xp.bitwise_invert)
isfinite = _direct(np.isfinite, xp.isfinite)
isinf = _direct(np.isinf, xp.isinf)
isnan = _direct(np.isnan, xp.isnan)
lcm = _direct(np.lcm, xp.lcm)
left_shift = _direct(np.left_shift, xp.bitwise_left_shift)
less = _direct(np.less, xp.less)
less_equal = _direct(np.less_equal, xp.less_equal)
log = _direct(np.log, xp.log)
log10 = _direct(np.log10, xp.log10)
log1p = _direct(np.log1p, xp.log1p)
log2 = _direct(np.log2, xp.log2)
logaddexp = _direct(np.logaddexp, xp.logaddexp)
logical_and = _direct(np.logical_and, xp.logical_and)
logical_not = _direct(np.logical_not, xp.logical_not)
logical_or = _direct(np.logical_or, xp.logical_or)
logical_xor = _direct(np.logical_xor, xp.logical_xor)
matmul = _direct(np.matmul, xp.matmul)
maximum = _direct(np.maximum, xp.maximum)
minimum = _direct(np.minimum, xp.minimum)
multiply = _direct(np.multiply, xp.multiply)
negative = _direct(np.negative, xp.negative)
nextafter = _direct(np.nextafter, xp.nextafter)
not_equal = _direct(np.not_equal, xp.not_equal)
positive = _direct(np.positive, xp.positive)
power = _direct(np.power, _core.numpy.pow)
remainder = _direct(np.remainder, xp.remainder)
right_shift = _direct(np.right_shift, xp.bitwise_right_shift)
sign = _direct(np.sign, xp.sign)
signbit = _direct(np.signbit, xp.signbit)
sin = _direct(np.sin, xp.sin)
sinh = _direct(np.sinh, xp.sinh)
sqrt = _direct(np.sqrt, xp.sqrt)
square = _direct(np.square, xp.square)
subtract = _direct(np.subtract, xp.subtract)
tan = _direct(np.tan, xp.tan)
tanh = _direct(np.tanh, xp.tanh)
trunc = _direct(np.trunc, xp.trunc)
vecdot = _direct(np.vecdot, xp.vecdot)


@_composite
def conjugate(x: Array) -> Array:
    """The complex conjugate."""
    return xp.conj(x)


@_composite
def reciprocal(x: Array) -> Array:
    """1 / x, which for integers is truncated."""
    return xp.reciprocal(x) if x.dtype.kind in "fc" else xp.where(xp.abs(x) == 1, x, 0)


@_composite
def ldexp(x: Array, exponent: Array) -> Array:
    """x * 2**exponent."""
    return xp.ldexp(x, exponent)


@_composite
def rint(x: Array) -> Array:
    """The nearest whole number, as a float; ties go to the even one."""
    return xp.round(x)


@_composite
def fabs(x: Array) -> Array:
    """The absolute value, as a float."""
    return xp.abs(x)


def _scaled(x: Array, factor: float) -> Array:
    return xp.astype(xp.astype(x, np.float32) * factor, x.dtype) if x.dtype == np.float16 else x * factor


@_composite
def deg2rad(x: Array) -> Array:
    """Degrees as radians."""
    return _scaled(x, math.pi / 180)


@_composite
def radians(x: Array) -> Array:
    """Degrees as radians."""
    return _scaled(x, math.pi / 180)


@_composite
def rad2deg(x: Array) -> Array:
    """Radians as degrees."""
    return _scaled(x, 180 / math.pi)


@_composite
def degrees(x: Array) -> Array:
    """Radians as degrees."""
    return _scaled(x, 180 / math.pi)


@_composite
def fmax(x: Array, y: Array) -> Array:
    """The greater of the two, or the one that is not NaN."""
    return xp.where(xp.isnan(y), x, xp.where(xp.isnan(x), y, xp.maximum(x, y)))


@_composite
def fmin(x: Array, y: Array) -> Array:
    """The lesser of the two, or the one that is not NaN."""
    return xp.where(xp.isnan(y), x, xp.where(xp.isnan(x), y, xp.minimum(x, y)))


@_composite
def heaviside(x: Array, at_zero: Array) -> Array:
    """0 where x is negative, 1 where it is positive, and the second operand where it is 0."""
    return xp.where(x == 0, at_zero, xp.maximum(xp.sign(x), 0))


@_composite
def float_power(x: Array, y: Array) -> Array:
    """x ** y, in double precision."""
    return xp.pow(x, y)


@_composite
def logaddexp2(x: Array, y: Array) -> Array:
    """log2(2**x + 2**y), without overflow."""
    return xp.where(x == y, (x + 1) + xp.where(xp.isinf(x), 0, (y - x) / 2), _log2_of_unequal_powers(x, y))


def _log2_of_unequal_powers(x: Array, y: Array) -> Array:
    return xp.maximum(x, y) + _scaled(xp.log1p(xp.exp2(-xp.abs(x - y))), 1 / math.log(2))


@_composite
def divmod(x: Array, y: Array) -> tuple[Array, Array]:
    """x // y and x % y."""
    return _core.numpy.floor_divide(x, y), x % y


@_composite
def modf(x: Array) -> tuple[Array, Array]:
    """The fraction and the whole part, both with the sign of x."""
    whole = xp.trunc(x)
    fraction = xp.where(xp.isinf(x), 0, x - whole)
    return xp.where((fraction == 0) & xp.signbit(x), -xp.abs(fraction), fraction), whole


abs, acos, acosh, asin, asinh = absolute, arccos, arccosh, arcsin, arcsinh
atan, atan2, atanh, conj, mod, pow = arctan, arctan2, arctanh, conjugate, remainder, power
bitwise_invert, bitwise_not, true_divide = invert, invert, divide
bitwise_left_shift, bitwise_right_shift = left_shift, right_shift
