"""What each elementwise op should give, worked out without Fusible."""

import math
import operator
from fractions import Fraction

import mpmath
import numpy as np
import scipy.special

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


def _from_scipy(function):
    """A real function, with the dtypes of NumPy's own."""
    return lambda x: function(np.copysign(x, x).astype(float)).astype(np.cbrt(x).dtype)


def _lgamma(x):
    return np.where(np.isinf(x), np.inf, scipy.special.gammaln(x))  # C's value at -inf, where SciPy has -inf


def _exp2(x):
    return np.exp(x * np.log(x.real.dtype.type(2))) if x.dtype.kind == "c" else np.exp2(x)


def _ldexp(x, y):
    """NumPy refuses a uint64 exponent, and takes a Python int for a float16, so that its ldexp(1, 20) is inf."""
    return np.ldexp(np.asarray(x), np.clip(y, 0, 9999).astype(int) if np.asarray(y).dtype == np.uint64 else y)


def _make_complex(x, y):
    if np.iscomplexobj(x) or np.iscomplexobj(y):
        raise TypeError
    dtype = np.result_type(np.add(x, y), np.complex64)
    parts = np.broadcast_arrays(*(np.asarray(v, np.finfo(dtype).dtype) for v in (x, y)))
    return np.stack(parts, -1).view(dtype)[..., 0]


def threefry(key, counter):
    """Threefry-2x32-20 on Python's integers."""
    keys = [key % 2**32, key // 2**32 % 2**32]
    keys.append(keys[0] ^ keys[1] ^ 0x1BD11BDA)
    a, b = counter, counter // 2**32
    for step in range(6):
        a, b = (a + keys[step % 3]) % 2**32, (b + keys[(step + 1) % 3] + step) % 2**32
        for turn in () if step == 5 else (17, 29, 16, 24) if step % 2 else (13, 15, 26, 6):
            a = (a + b) % 2**32
            b = a ^ sum(divmod(b * 2**turn, 2**32))
    return a + b * 2**32


def _threefry(key, counter):
    if any(np.asarray(v).dtype.kind not in "iu" for v in (key, counter)):
        raise TypeError
    return np.vectorize(lambda *words: threefry(*map(int, words)), [np.uint64])(key, counter)


_LIKE_NUMPY = """
    abs acos acosh asin asinh atan atanh bitwise_invert ceil cos cosh exp floor imag isfinite isinf isnan log
    logical_not negative positive real sign sin sinh sqrt square tan tanh trunc
    add bitwise_and bitwise_left_shift bitwise_or bitwise_right_shift bitwise_xor divide equal floor_divide gcd
    greater greater_equal lcm less less_equal logical_and logical_or logical_xor maximum minimum multiply
    not_equal pow remainder subtract where
    atan2 cbrt copysign expm1 fmod hypot log10 log1p log2 logaddexp nextafter signbit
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
    "digamma": _from_scipy(scipy.special.digamma),
    "erf": _from_scipy(scipy.special.erf),
    "erfc": _from_scipy(scipy.special.erfc),
    "lgamma": _from_scipy(_lgamma),
    "exp2": _exp2,
    "ldexp": _ldexp,
    "make_complex": _make_complex,
    "threefry": _threefry,
}


def _with_poles(function, at_pole):
    return lambda x: at_pole if x <= 0 and mpmath.isint(x) else function(x)


# The functions that are not correctly rounded: their exact values, and their bounds in ULP.
_LIKE_MPMATH = "acos acosh asin asinh atan atanh cos cosh exp expm1 log log10 log1p sin sinh sqrt tan tanh"
IN_MPMATH_COMPLEX = {name: getattr(mpmath, name) for name in _LIKE_MPMATH.split()} | {
    "exp2": lambda x: mpmath.exp(x * mpmath.ln2),
    "log2": lambda x: mpmath.log(x, 2),
    "rsqrt": lambda x: 1 / mpmath.sqrt(x),
}
IN_MPMATH = {name: function for name, function in IN_MPMATH_COMPLEX.items() if name != "sqrt"} | {
    "atan2": mpmath.atan2,
    "cbrt": lambda x: mpmath.sign(x) * mpmath.cbrt(abs(x)),
    "digamma": _with_poles(mpmath.digamma, mpmath.nan),
    "erf": mpmath.erf,
    "erfc": lambda x: mpmath.erfc(min(x, 100)),
    "hypot": mpmath.hypot,
    "lgamma": _with_poles(lambda x: mpmath.loggamma(x).real, mpmath.inf),
    "logaddexp": lambda x, y: max(x, y) + mpmath.log1p(mpmath.exp(-abs(x - y))),
    "pow": mpmath.power,
    "sigmoid": lambda x: 1 / (1 + mpmath.exp(-x)),
}

# On a GPU, these call CUDA's own functions for real operands, and have its bounds.
FROM_CUDAS_LIBRARY = {"sin", "cos", "tan", "erfc", "lgamma", "digamma"}

ULP_BOUND = dict.fromkeys(IN_MPMATH, 4) | {"exp": 2, "log": 2}


def arity(name):
    own = {"fma": 3, "where": 3, "ldexp": 2, "make_complex": 2, "threefry": 2}
    return own.get(name, getattr(IN_NUMPY[name], "nin", 1))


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
        "fmod": lambda x, y: abs(x) % abs(y) * (-1 if x < 0 else 1) if y else 0,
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
        "signbit": lambda x: x < 0,
        "square": lambda x: x * x,
        "subtract": operator.sub,
        "threefry": threefry,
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
