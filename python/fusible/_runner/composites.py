"""Builtins and functions of NumPy's that a compiled loop takes by inlining these, which are within its subset.

They are never called. A parameter that is not given is None, and what they cannot take they refuse by failing.
"""

from typing import Any

import numpy as np


def sum_(x: Any, /) -> Any:
    total, _ = 0, x.shape
    for item in x:
        total = total + item
    return total


def max_(x: Any, /) -> Any:
    best, _ = x[0], x.shape
    for item in x:
        best = max(best, item)
    return best


def min_(x: Any, /) -> Any:
    best, _ = x[0], x.shape
    for item in x:
        best = min(best, item)
    return best


def numpy_arange(start: Any, stop: Any, step: Any, /) -> Any:
    one = np.int64(1)  # with which a uint64 becomes a float, as in NumPy
    if stop is None:
        start, stop = 0, start
    values = range(start * one, stop * one, 1 if step is None else step * one)
    result = np.empty(len(values), int)
    for place, value in enumerate(values):
        result[place] = value
    return result


def numpy_count_nonzero(a: Any, /) -> Any:
    return a.astype(bool).sum()


def numpy_diff(a: Any, /) -> Any:
    return a[..., 1:] - a[..., :-1]


def numpy_roll(a: Any, shift: Any, axis: Any) -> Any:
    source, target = a, np.empty_like(a)
    result = target
    if axis is None:
        (_,) = a.shape
    elif len(range(axis % a.ndim)) == a.ndim - 1 and -a.ndim <= axis < a.ndim:  # a range refuses a float
        source, target = source.T, target.T
    elif axis != 0:
        raise ValueError
    length = len(source)
    cut = length - shift % length
    target[length - cut :], target[: length - cut] = source[:cut], source[cut:]
    return result[...] if axis is None else result  # as NumPy gives a view
