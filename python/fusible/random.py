"""Random numbers with explicit keys.

The same key always gives the same values, so use each key once, and `split` it to get more. Each element is a hash
of the key and its position, and is computed inside the kernel that reads it.
"""

from typing import Any

from numpy.typing import DTypeLike

from . import _core
from ._core import Array
from ._creation import Shape, placed
from ._products import Functions

__all__ = ["integers", "key", "normal", "permutation", "split", "uniform"]

_native: Functions = _core.random


def key(seed: int | Array, /, *, device: str | None = None) -> Array:
    """The key, a 0-d uint64 array, for a seed from 0 to 2**64 - 1. An array gives a key for each element."""
    return placed(_native.key(seed), device)


def split(key: Array, /, count: int = 2) -> Array:
    """`count` new keys, whose draws are independent of each other and of those of `key`."""
    return _native.split(key, count)


def uniform(key: Array, /, shape: Shape = (), *, dtype: DTypeLike | None = None) -> Array:
    """Floats that are uniform in [0, 1), float64 by default."""
    return _native.uniform(key, shape, float if dtype is None else dtype)


def normal(key: Array, /, shape: Shape = (), *, dtype: DTypeLike | None = None) -> Array:
    """Floats that are normal with mean 0 and variance 1, float64 by default."""
    return _native.normal(key, shape, float if dtype is None else dtype)


def integers(
    key: Array,
    /,
    low: int,
    high: int,
    shape: Shape = (),
    *,
    dtype: DTypeLike | None = None,
    endpoint: bool = False,
) -> Array:
    """Integers that are uniform from `low` up to `high`, int64 by default. `endpoint=True` includes `high`."""
    if isinstance(high, int) and high == 2**64 and not endpoint:  # no 64-bit integer holds this bound
        high, endpoint = high - 1, True
    return _native.integers(key, low, high, shape, "int64" if dtype is None else dtype, endpoint)


def permutation(key: Array, x: Any, /, *, axis: int = 0) -> Array:
    """A copy of `x` with its slices along `axis` in random order. An integer `x` stands for `arange(x)`."""
    is_count = isinstance(x, int | str) or getattr(x, "ndim", None) == 0
    return _native.permutation(key, x, ... if is_count else axis)
