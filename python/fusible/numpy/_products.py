"""Products of vectors, matrices and tensors."""

from typing import Any

import numpy as np

from .. import _core
from .. import _standard as xp
from .._core import Array
from ._dispatch import (
    ArrayLike,
    DTypeLike,
    array_of,
    axis_of,
    cast_to,
    check_cast,
    deliver,
    flattened,
    implements,
    never_scalar,
    optional_dtype,
    require,
    target_of,
)
from ._order import as_numpy_shows
from ._reductions import sum as _sum

__all__ = ["cross", "dot", "einsum", "inner", "kron", "outer", "tensordot", "trace", "vdot"]


@implements
def dot(a: ArrayLike, b: ArrayLike, out: Any = None) -> Array:
    """The sum of products over the last axis of `a` and the second to last of `b`, or its only one."""
    x, y = a if type(a) is Array else array_of(a), b if type(b) is Array else array_of(b)
    if x.ndim and 0 < y.ndim <= 2:
        product = x @ y
    else:
        product = xp.tensordot(x, y, axes=((-1,), (-2,))) if x.ndim and y.ndim else array_of(x) * array_of(y)
    if out is None:
        return product
    target = target_of("dot", out)
    if target.dtype != product.dtype or not target.flags.c_contiguous:
        raise ValueError(f"dot: out must be contiguous, and have the result's dtype {product.dtype}")
    return deliver("dot", product, out)


@implements
def vdot(a: ArrayLike, b: ArrayLike, /) -> Array:
    """The sum of the products of the conjugates of `a` with `b`, both in C order."""
    x = flattened(array_of(a))
    return (xp.conj(x) if x.dtype.kind == "c" else x) @ flattened(array_of(b))


@implements
def inner(a: ArrayLike, b: ArrayLike, /) -> Array:
    """The sum of products over the last axes."""
    x, y = array_of(a), array_of(b)
    return dot(x, y.mT if y.ndim > 1 and x.ndim else y)


@implements
def outer(a: ArrayLike, b: ArrayLike, out: Any = None) -> Array:
    """The matrix of each element of `a` times each of `b`."""
    return deliver("outer", flattened(array_of(a))[:, None] * flattened(array_of(b)), out)


@implements
def tensordot(a: ArrayLike, b: ArrayLike, axes: Any = 2) -> Array:
    """The sum of products over pairs of axes, or over the last `axes` of `a` and the first of `b`."""
    return never_scalar(xp.tensordot(array_of(a), array_of(b), axes=axes))


@implements
def einsum(
    subscripts: str,
    /,
    *operands: ArrayLike,
    out: Any = None,
    dtype: DTypeLike = None,
    casting: str = "safe",
    optimize: Any = False,
) -> Array:
    """A sum of products in Einstein's notation. Fusible chooses the order itself, whatever `optimize` says."""
    require(isinstance(subscripts, str), "lists of subscripts")
    arrays, dtype = list(map(array_of, operands)), optional_dtype(dtype)
    for array in arrays if dtype is not None or casting != "safe" else ():
        check_cast("einsum", array.dtype, xp.result_type(*arrays) if dtype is None else dtype, casting)
    result = xp.einsum(subscripts, *(cast_to(array, dtype) for array in arrays))
    if out is None and not _core.is_aliased(result):
        result = as_numpy_shows(np.einsum, result, (subscripts, *arrays), {"optimize": optimize})
    return deliver("einsum", never_scalar(result) if optimize and len(arrays) > 1 else result, out, casting)


@implements
def kron(a: ArrayLike, b: ArrayLike) -> Array:
    """The Kronecker product: a copy of `b` times each element of `a`."""
    x, y = array_of(a), array_of(b)
    ndim = max(x.ndim, y.ndim)
    left, right = (1,) * (ndim - x.ndim) + x.shape, (1,) * (ndim - y.ndim) + y.shape
    blocks = x.reshape([e for n in left for e in (n, 1)]) * y.reshape([e for n in right for e in (1, n)])
    return blocks.reshape([m * n for m, n in zip(left, right, strict=True)]) if ndim else blocks


@implements
def cross(
    a: ArrayLike, b: ArrayLike, axisa: int = -1, axisb: int = -1, axisc: int = -1, axis: int | None = None
) -> Array:
    """The cross products of vectors of three elements."""
    if axis is not None:
        axisa = axisb = axisc = axis
    x, y = array_of(a), array_of(b)
    x, y = xp.moveaxis(x, axis_of("cross", axisa, x.ndim), -1), xp.moveaxis(y, axis_of("cross", axisb, y.ndim), -1)
    require(x.shape[-1] == y.shape[-1] == 3, "vectors of other than three elements")
    return xp.moveaxis(xp.linalg.cross(x, y), -1, axisc)


@implements
def trace(
    a: ArrayLike, offset: int = 0, axis1: int = 0, axis2: int = 1, dtype: DTypeLike = None, out: Any = None
) -> Array:
    """The sum along a diagonal."""
    return _sum(_core.diagonal(array_of(a), offset, axis1, axis2), -1, dtype, out)
