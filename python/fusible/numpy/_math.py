"""Elementwise functions that are not ufuncs, and comparisons of whole arrays."""

import math
import operator
from typing import Any

import numpy as np

from .. import _core
from .. import _standard as xp
from .._core import Array
from ._dispatch import (
    NUMBERS,
    ArrayLike,
    alias,
    array_of,
    cast_to,
    deliver,
    implements,
    inexact,
    operand,
    real_array_of,
    require,
    scalar_like,
)
from ._ufunc import promoted

__all__ = [
    "allclose", "angle", "around", "array_equal", "clip", "fix", "imag", "isclose", "iscomplex", "isneginf",
    "isposinf", "isreal", "nan_to_num", "real", "round", "sinc",
]  # fmt: skip


@implements
def clip(
    a: ArrayLike,
    a_min: ArrayLike = None,
    a_max: ArrayLike = None,
    out: Any = None,
    *,
    min: ArrayLike = None,
    max: ArrayLike = None,
) -> Array:
    """The elements limited to the bounds that are given, in the dtype that all three promote to."""
    if (min is not None or max is not None) and (a_min is not None or a_max is not None):
        require(a_max is None and min is None, "both spellings of the bounds")
    x = array_of(a)
    bounds = [bound if bound is None else operand(bound) for bound in (_either(a_min, min), _either(a_max, max))]
    dtype = xp.result_type(x, *(bound for bound in bounds if bound is not None))
    require(dtype.kind not in "bc", "booleans or complex numbers here")
    result = _core.clip(cast_to(x, dtype), *bounds)
    return deliver("clip", result if out is None else _core.broadcast_to(result, np.shape(out)), out)


def _either(first: Any, second: Any) -> Any:
    return second if first is None else first


def _rounded(x: Array, decimals: int) -> Array:
    if x.dtype.kind == "c":
        return xp.make_complex(_rounded(xp.real(x), decimals), _rounded(xp.imag(x), decimals))
    scale = 10.0 ** abs(decimals) if abs(decimals) <= 308 else math.inf
    return xp.round(x * scale) / scale if decimals > 0 else xp.round(x / scale) * scale


@implements
def round(a: ArrayLike, decimals: int = 0, out: Any = None) -> Array:
    """The nearest multiple of 10**-decimals; ties go to the even one."""
    x, decimals = array_of(a), operator.index(decimals)
    if decimals == 0 or (decimals > 0 and x.dtype.kind in "iu"):
        return deliver("round", xp.round(x), out)
    require(x.dtype != bool, "booleans here")
    return deliver("round", cast_to(_rounded(inexact(x), decimals), x.dtype), out)


around = alias("around", round)


@implements
def fix(x: ArrayLike, out: Any = None) -> Array:
    """The elements without their fractions."""
    return deliver("fix", xp.trunc(array_of(x)), out)


@implements
def nan_to_num(
    x: ArrayLike, copy: bool = True, nan: float = 0.0, posinf: float | None = None, neginf: float | None = None
) -> Array:
    """NaN as 0 and infinities as the largest numbers, or as the values given. With `copy=False`, it is in place."""
    array = array_of(x)

    def cleaned(part: Array) -> Array:
        top = float(np.finfo(part.dtype).max)
        low, middle, high = (
            cast_to(array_of(v), part.dtype) for v in (_either(neginf, -top), nan, _either(posinf, top))
        )
        return xp.where(xp.isnan(part), middle, xp.where(xp.isinf(part), xp.where(part > 0, high, low), part))

    if array.dtype.kind == "c":
        result = xp.make_complex(cleaned(xp.real(array)), cleaned(xp.imag(array)))
    else:
        result = cleaned(array) if array.dtype.kind == "f" else _core.astype(array, array.dtype)
    is_in_place = not copy and type(x) in (Array, np.ndarray) and array.ndim > 0
    return deliver("nan_to_num", result if result.ndim else result[()], x if is_in_place else None)


@implements
def sinc(x: ArrayLike) -> Array:
    """sin(pi x) / (pi x), and 1 at 0."""
    angle = math.pi * array_of(x)
    # Near 0 the series has the right derivatives, which the quotient loses.
    is_small = xp.abs(angle) < float(np.finfo(angle.dtype).eps) ** 0.25
    return xp.where(is_small, 1 - angle * angle / 6, xp.sin(angle) / angle)


@implements
def isposinf(x: ArrayLike, out: Any = None) -> Array:
    """Whether an element is positive infinity."""
    return deliver("isposinf", real_array_of(x) == math.inf, out)


@implements
def isneginf(x: ArrayLike, out: Any = None) -> Array:
    """Whether an element is negative infinity."""
    return deliver("isneginf", real_array_of(x) == -math.inf, out)


# ---- complex numbers


@implements
def real(val: ArrayLike) -> Any:
    """A view of the real parts. `fusible.real` gives a new array instead, which fuses."""
    return val.real if type(val) in NUMBERS else scalar_like(val, array_of(val).real)


@implements
def imag(val: ArrayLike) -> Any:
    """A view of the imaginary parts. `fusible.imag` gives a new array instead, which fuses."""
    return val.imag if type(val) in NUMBERS else scalar_like(val, array_of(val).imag)


@implements
def angle(z: ArrayLike, deg: bool = False) -> Array:
    """The angle from the positive real axis, in radians or degrees."""
    x = array_of(z)
    radians = xp.atan2(*promoted(np.arctan2, (xp.imag(x) if x.dtype.kind == "c" else 0, xp.real(x))))
    return radians * (180 / math.pi) if deg else radians


@implements
def isreal(x: ArrayLike) -> Any:
    """Whether an element's imaginary part is 0."""
    return x.imag == 0 if type(x) in NUMBERS else xp.imag(array_of(x)) == 0


@implements
def iscomplex(x: ArrayLike) -> Array:
    """Whether an element's imaginary part is not 0."""
    return xp.imag(array_of(x)) != 0


# ---- comparing arrays


@implements
def isclose(
    a: ArrayLike, b: ArrayLike, rtol: ArrayLike = 1e-05, atol: ArrayLike = 1e-08, equal_nan: bool = False
) -> Array:
    """Whether abs(a - b) <= atol + rtol * abs(b), or the two are the same infinity."""
    x, y = operand(a), operand(b)
    y = inexact(y) if type(y) is Array else y * 1.0
    tolerance = operand(atol) + operand(rtol) * abs(y)
    is_close = xp.less_equal(xp.abs(xp.subtract(x, y)), tolerance) & xp.isfinite(y) | xp.equal(x, y)
    return is_close | (xp.isnan(x) & xp.isnan(y)) if equal_nan else is_close


@implements
def allclose(
    a: ArrayLike, b: ArrayLike, rtol: ArrayLike = 1e-05, atol: ArrayLike = 1e-08, equal_nan: bool = False
) -> bool:
    """Whether `isclose` holds everywhere."""
    return bool(xp.all(isclose(a, b, rtol, atol, equal_nan)))


def _array_or_numpy(x: ArrayLike) -> Array:
    try:
        return array_of(x)
    except ValueError:  # NumPy finds a ragged list unequal to anything
        require(False, "ragged lists")
        raise


@implements
def array_equal(a1: ArrayLike, a2: ArrayLike, equal_nan: bool = False) -> bool:
    """Whether two arrays have the same shape and elements."""
    x, y = _array_or_numpy(a1), _array_or_numpy(a2)
    return x.shape == y.shape and bool(xp.all((x == y) | (xp.isnan(x) & xp.isnan(y)) if equal_nan else x == y))
