"""Questions about dtypes."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import DTypeLike

from . import _core
from ._bfloat16 import bfloat16
from ._core import Array

__all__ = ["can_cast", "finfo", "iinfo", "isdtype"]

_CODES = "? i1 i2 i4 i8 u1 u2 u4 u8 f2 f4 f8 c8 c16"
ALL_DTYPES: tuple[np.dtype[Any], ...] = tuple(map(np.dtype, _CODES.split()))

# The standard's kinds, as NumPy's letters for them.
_KINDS = {
    "bool": "b",
    "signed integer": "i",
    "unsigned integer": "u",
    "integral": "iu",
    "real floating": "f",
    "complex floating": "c",
    "numeric": "iufc",
}


@dataclass(frozen=True)
class FloatInfo:
    """The limits of a floating-point dtype, as Python numbers. `eps` is the gap between 1 and the next number."""

    bits: int
    eps: float
    max: float
    min: float
    smallest_normal: float
    dtype: np.dtype[Any]


@dataclass(frozen=True)
class IntegerInfo:
    """The limits of an integer dtype, as Python numbers."""

    bits: int
    max: int
    min: int
    dtype: np.dtype[Any]


def _dtype(function: str, given: Any) -> np.dtype[Any]:
    if given is None or isinstance(given, Array | np.ndarray | np.generic):  # NumPy would read a dtype into these
        raise TypeError(f"{function}: expected a dtype, but got {type(given).__name__}")
    try:
        return _core.dtype_of(given)
    except (TypeError, ValueError):
        raise TypeError(f"{function}: {given!r} is not one of Fusible's dtypes") from None


def _dtype_of(function: str, given: Any) -> np.dtype[Any]:
    return _dtype(function, given.dtype if isinstance(given, Array | np.ndarray | np.generic) else given)


def can_cast(from_: DTypeLike | Array, to: DTypeLike, /) -> bool:
    """Whether promoting a dtype, or that of an array, with `to` gives `to`. This is NumPy's "safe" cast."""
    target = _dtype("can_cast", to)
    return bool(_core.result_type(_dtype_of("can_cast", from_), target) == target)


def finfo(type: DTypeLike | Array, /) -> FloatInfo:
    """The limits of a floating-point dtype, or of that of an array. A complex dtype has those of its parts."""
    dtype = _dtype_of("finfo", type)
    if dtype.kind not in "fc":
        raise ValueError(f"finfo: {dtype} is not a floating-point dtype")
    if dtype is bfloat16:
        return FloatInfo(16, 2.0**-7, 255 * 2.0**120, -255 * 2.0**120, 2.0**-126, dtype)
    info = np.finfo(dtype)
    return FloatInfo(
        info.bits, float(info.eps), float(info.max), float(info.min), float(info.smallest_normal), info.dtype
    )


def iinfo(type: DTypeLike | Array, /) -> IntegerInfo:
    """The limits of an integer dtype, or of that of an array."""
    dtype = _dtype_of("iinfo", type)
    if dtype.kind not in "iu":
        raise ValueError(f"iinfo: {dtype} is not an integer dtype")
    info = np.iinfo(dtype)
    return IntegerInfo(info.bits, info.max, info.min, dtype)


def matches(function: str, dtype: np.dtype[Any], kind: DTypeLike | tuple[DTypeLike, ...]) -> bool:
    """`isdtype`, with errors that name `function`."""
    if isinstance(kind, tuple):
        return sum(matches(function, dtype, one) for one in kind) > 0  # each is checked, even after a match
    if not isinstance(kind, str):
        return dtype == _dtype(function, kind)
    if kind not in _KINDS:
        raise ValueError(f"{function}: unknown kind {kind!r}; use one of {', '.join(map(repr, _KINDS))}")
    return dtype.kind in _KINDS[kind]


def isdtype(dtype: DTypeLike, kind: DTypeLike | tuple[DTypeLike, ...]) -> bool:
    """Whether `dtype` is `kind`, is of that kind, or matches something in a tuple of these.

    The kinds are "bool", "signed integer", "unsigned integer", "integral", "real floating", which includes
    float16 and bfloat16, "complex floating" and "numeric", which is all but bool.
    """
    return matches("isdtype", _dtype("isdtype", dtype), kind)
