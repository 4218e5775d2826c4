"""What each elementwise op should give, worked out without Fusible."""

import math
import operator
from fractions import Fraction

import mpmath
import numpy as np

from fusible import _core

OPS = list(_core.elementwise_names)


def _sigmoid(x):
    return 1 / (1 + np.exp(-x))


def _rsqrt(x):
    return 1 / np.sqrt(x)


def _keeping_bool(function):
    return lambda x: x if x.dtype == bool else function(x)


def _fma(x, y, z):
    dtype = np.result_type(x, y, z)
    x, y, z = (np.asarray(v, np.int8 if dtype.kind == "b" else dtype) for v in (x, y, z))
    return x * y + z


def _floating(function):
    return lambda x: function(x.astype(np.sqrt(x).dtype))


_LIKE_NUMPY = """
    abs acos acosh asin asinh atan atanh bitwise_invert ceil cos cosh exp floor imag isfinite isinf isnan log
    logical_not negative positive real sign sin sinh sqrt square tan tanh trunc
    add bitwise_and bitwise_left_shift bitwise_or bitwise_right_shift bitwise_xor divide equal floor_divide gcd
    greater greater_equal lcm less less_equal logical_and logical_or logical_xor maximum minimum multiply
    not_equal pow remainder subtract where
"""

# Each op in NumPy. This decides the dtype of every result, and which dtypes are refused.
IN_NUMPY = {name: getattr(np, name) for name in _LIKE_NUMPY.split()} | {
    "conj": _keeping_bool(np.conj),
    "round": _keeping_bool(np.round),
    "reciprocal": lambda x: 1 / x,
    "recip": lambda x: 1 / x,
    "rsqrt": _floating(_rsqrt),
    "sigmoid": _floating(_sigmoid),
    "fma": _fma,
}

# The real functions that are not correctly rounded: their exact values, and their bounds in ULP.
IN_MPMATH = {name: getattr(mpmath, name) for name in ["acos", "acosh", "asin", "asinh", "atan", "atanh"]}
IN_MPMATH |= {name: getattr(mpmath, name) for name in ["cos", "cosh", "exp", "log", "sin", "sinh", "tan", "tanh"]}
IN_MPMATH |= {"sigmoid": lambda x: 1 / (1 + mpmath.exp(-x)), "rsqrt": lambda x: 1 / mpmath.sqrt(x)}
IN_MPMATH |= {"pow": mpmath.power}
ULP_BOUND = dict.fromkeys(IN_MPMATH, 4) | {"exp": 2, "log": 2}


def arity(name):
    return 3 if name in ("fma", "where") else getattr(IN_NUMPY[name], "nin", 1)


def result_dtype(name, *dtypes):
    """The dtype that an op gives for these, or None if it refuses them."""
    try:
        return IN_NUMPY[name](*(np.ones(1, dtype) for dtype in dtypes)).dtype
    except TypeError:
        return None


def _power(x, y):
    if y >= 0:
        return pow(x, y, 2**64)
    return x ** (y % 2) if abs(x) == 1 else 0


def integer_functions(bits):
    """The ops that give integers or booleans for integers, on Python's own, before any wrapping."""
    same = dict.fromkeys(["ceil", "conj", "floor", "positive", "real", "round", "trunc"], operator.pos)
    return same | {
        "abs": abs,
        "add": operator.add,
        "bitwise_and": operator.and_,
        "bitwise_invert": operator.invert,
        "bitwise_left_shift": lambda x, y: x << y if 0 <= y < bits else 0,
        "bitwise_or": operator.or_,
        "bitwise_right_shift": lambda x, y: x >> (y if 0 <= y < bits else bits),
        "bitwise_xor": operator.xor,
        "equal": operator.eq,
        "floor_divide": lambda x, y: x // y if y else 0,
        "fma": lambda x, y, z: x * y + z,
        "gcd": math.gcd,
        "greater": operator.gt,
        "greater_equal": operator.ge,
        "imag": lambda x: 0,
        "isfinite": lambda x: True,
        "isinf": lambda x: False,
        "isnan": lambda x: False,
        "lcm": math.lcm,
        "less": operator.lt,
        "less_equal": operator.le,
        "logical_and": lambda x, y: bool(x and y),
        "logical_not": operator.not_,
        "logical_or": lambda x, y: bool(x or y),
        "logical_xor": lambda x, y: bool(x) != bool(y),
        "maximum": max,
        "minimum": min,
        "multiply": operator.mul,
        "negative": operator.neg,
        "not_equal": operator.ne,
        "pow": _power,
        "remainder": lambda x, y: x % y if y else 0,
        "sign": lambda x: (x > 0) - (x < 0),
        "square": lambda x: x * x,
        "subtract": operator.sub,
        "where": lambda x, y, z: y if x else z,
    }


def wrapped(values, dtype):
    """Python integers modulo the range of a dtype."""
    return np.array([int(value) % 2**64 for value in values], np.uint64).astype(dtype)


def nearest(value, dtype):
    """A nonzero Fraction, rounded once to a float dtype."""
    info = np.finfo(dtype)
    exponent = value.numerator.bit_length() - value.denominator.bit_length()
    exponent -= abs(value) < Fraction(2) ** exponent
    unit = Fraction(2) ** (max(exponent, info.minexp) - info.nmant)
    size = round(abs(value) / unit) * unit
    size = float(size) if size <= float(info.max) else math.inf
    return size if value > 0 else -size


def ulp_errors(got, exact):
    """How far floats are from wider ones, in units of their last place. Infinity counts as the next power of 2."""
    info = np.finfo(got.dtype)
    top = np.ldexp(exact.dtype.type(1), info.maxexp)
    got, exact = np.clip(got.astype(exact.dtype), -top, top), np.clip(exact, -top, top)
    exponent = np.frexp(np.clip(np.abs(exact), info.tiny, info.max))[1]
    errors = np.ldexp(np.abs(got - exact), info.nmant + 1 - exponent)
    return np.where(np.isnan(got) | np.isnan(exact), np.where(np.isnan(got) == np.isnan(exact), 0, np.inf), errors)
