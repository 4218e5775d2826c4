"""Making arrays."""

import operator
from collections.abc import Sequence
from typing import Any, TypeAlias, cast

import numpy as np

from .. import _core
from .. import _standard as xp
from .._core import Array, is_contiguous, is_only_fortran
from .._foreign import from_gpu
from ._dispatch import (
    NUMBERS,
    ArrayLike,
    DTypeLike,
    array_of,
    cast_to,
    converted,
    count_to,
    dtype_of,
    filled,
    flattened,
    implements,
    is_array,
    operand,
    optional_dtype,
    require,
)
from ._records import records, zero_records

__all__ = [
    "arange", "array", "asanyarray", "asarray", "ascontiguousarray", "asfortranarray", "astype", "copy", "diag",
    "diagflat", "empty", "empty_like", "eye", "from_dlpack", "fromiter", "full", "full_like", "identity",
    "linspace", "logspace", "ones", "ones_like", "tri", "tril", "triu", "vander", "zeros", "zeros_like",
]  # fmt: skip

Shape: TypeAlias = int | Sequence[int]

_NUMBERS_AND_LISTS = NUMBERS | {list, tuple, range}


def is_fortran(function: str, order: str | None, model: Array | None = None) -> bool:
    """Whether `order` asks for Fortran's. "K" does not."""
    letter = (order or "C").upper()
    if letter not in ("C", "F") and (model is None or letter not in ("A", "K")):
        raise ValueError(f"{function}: order cannot be {order!r}")
    if letter == "A" and model is not None:
        return is_only_fortran(model)
    return letter == "F"


def _placed(x: Array, fortran: bool, device: Any = None) -> Array:
    """A new array in the order and on the device that were asked for."""
    x = x if device is None else x.to_device(device)
    return x.T.copy().T if fortran else x


def _axes_for(function: str, order: str | None, model: Array) -> list[int]:
    """The axes of a new array like `model`, from the outermost in."""
    if order in ("K", "k", None):
        return list(_core.numpy.copy_order(model))
    return list(range(model.ndim))[:: -1 if is_fortran(function, order, model) else 1]


def _copied(x: Array, dtype: DTypeLike, axes: list[int]) -> Array:
    turned = x if axes == sorted(axes) else _core.permute_dims(x, axes)
    new = _core.copy(turned) if dtype is None or dtype == x.dtype else cast_to(turned, dtype)
    return new if turned is x else _core.permute_dims(new, np.argsort(axes).tolist())


@implements
def array(
    object: Any,
    dtype: DTypeLike = None,
    *,
    copy: bool | None = True,
    order: str | None = "K",
    subok: bool = False,
    ndmin: int = 0,
) -> Array:
    """A new array from numbers, nested sequences or another array. `copy=None` shares if it can."""
    require(copy is None or isinstance(copy, bool), "this value of copy")
    require(not subok or is_array(object) or not isinstance(object, np.ndarray), "subclasses")
    dtype = optional_dtype(dtype)
    is_new = type(object) in _NUMBERS_AND_LISTS or isinstance(object, np.generic)
    if is_new:
        x = converted(object, dtype)
    elif type(object) is Array:
        is_new = _core.is_scalar(object)
        x = _core.full("array", (), cast_to(object, dtype), None) if is_new else object
    elif (on_gpu := from_gpu("array", object, False)) is not None:
        x = on_gpu
    else:
        x = converted(
            object if is_array(object) else np.asarray(object, dtype, copy=False if copy is False else None)
        )
    axes = _axes_for("array", order, x)
    is_in_order = order in ("K", "k", "A", "a", None) or is_contiguous(_core.permute_dims(x, axes))
    must_copy = not is_in_order or (dtype is not None and dtype != x.dtype)
    if copy is False and (is_new or must_copy):
        raise ValueError("array: a copy is needed, but copy=False")
    if must_copy or (copy and not is_new):
        x = _copied(x, dtype, axes)
    return x[(*[None] * (ndmin - x.ndim), ...)] if ndmin > x.ndim else x


@implements
def asarray(
    a: Any, dtype: DTypeLike = None, order: str | None = None, *, device: Any = None, copy: bool | None = None
) -> Array:
    """`array`, but an array of any library is shared if it has the right dtype and order."""
    return _placed(array(a, dtype, copy=copy, order=order or "K"), False, device)


@implements
def asanyarray(
    a: Any, dtype: DTypeLike = None, order: str | None = None, *, device: Any = None, copy: bool | None = None
) -> Array:
    """`asarray`, but a masked array or another subclass of NumPy's stays what it is."""
    return _placed(array(a, dtype, copy=copy, order=order or "K", subok=True), False, device)


@implements
def ascontiguousarray(a: Any, dtype: DTypeLike = None) -> Array:
    """`asarray` in C order, with at least one axis."""
    return array(a, dtype, copy=None, order="C", ndmin=1)


@implements
def asfortranarray(a: Any, dtype: DTypeLike = None) -> Array:
    """`asarray` in Fortran's order, with at least one axis."""
    return array(a, dtype, copy=None, order="F", ndmin=1)


@implements
def copy(a: Any, order: str = "K", subok: bool = False) -> Array:
    """A new array with the same values."""
    return array(a, order=order, subok=subok)


@implements
def astype(x: ArrayLike, dtype: DTypeLike, /, *, copy: bool = True, device: Any = None) -> Array:
    """`x` in another dtype."""
    require(is_array(x), "this operand")
    result = _placed(array(x, dtype_of(dtype), copy=bool(copy) or None), False, device)
    return result[()] if type(x) is Array and _core.is_scalar(x) else result


@implements
def fromiter(iter: Any, dtype: DTypeLike, count: int = -1) -> Array:
    """A vector of the values that an iterable gives."""
    return converted(np.fromiter(iter, dtype_of(dtype), count))


@implements
def from_dlpack(x: Any, /, *, device: Any = None, copy: bool | None = None) -> Array:
    """An array that shares memory with any DLPack producer."""
    return xp.from_dlpack(x, device=device, copy=copy)


# ---- filled with one value

_FLOAT64 = np.dtype(np.float64)


def _filled(function: str, shape: Any, value: Any, dtype: DTypeLike, order: str | None, device: Any) -> Array:
    is_blank = function in ("zeros", "empty") and order == "C" and device is None
    if is_blank and (blank := zero_records(shape, dtype)) is not None:
        return cast(Array, blank)
    x = _core.full(function, shape, value, _FLOAT64 if dtype is None else dtype_of(dtype))
    return x if order == "C" and device is None else _placed(x, is_fortran(function, order), device)


@implements
def zeros(shape: Shape, dtype: DTypeLike = None, order: str = "C", *, device: Any = None) -> Array:
    """An array of zeros, float64 by default."""
    return _filled("zeros", shape, 0, dtype, order, device)


@implements
def ones(shape: Shape, dtype: DTypeLike = None, order: str = "C", *, device: Any = None) -> Array:
    """An array of ones, float64 by default."""
    return _filled("ones", shape, 1, dtype, order, device)


@implements
def empty(shape: Shape, dtype: DTypeLike = None, order: str = "C", *, device: Any = None) -> Array:
    """An array whose values are not specified, float64 by default."""
    return _filled("empty", shape, 0, dtype, order, device)


def _filler(value: ArrayLike, dtype: DTypeLike) -> Any:
    if type(value) in (bool, int) and (dtype is not None or abs(value) < 2**63):
        return value
    return cast_to(array_of(value), dtype)


@implements
def full(
    shape: Shape, fill_value: ArrayLike, dtype: DTypeLike = None, order: str = "C", *, device: Any = None
) -> Array:
    """An array filled with a value, whose dtype is the default."""
    value = _filler(fill_value, dtype)
    return _filled("full", shape, value, xp.result_type(value) if dtype is None else dtype, order, device)


def _like(function: str, a: Any, value: Any, dtype: DTypeLike, order: str, shape: Any, device: Any) -> Array:
    is_blank = function in ("zeros_like", "empty_like") and order in ("K", "C") and dtype is shape is device is None
    if type(a) is records and is_blank and (blank := zero_records(a.shape, a.dtype)) is not None:
        return cast(Array, blank)
    model = array_of(a)
    dtype = model.dtype if dtype is None else dtype_of(dtype)
    if shape is None and type(a) is not np.ndarray:
        x = _core.full_like(function, model, _filler(value, dtype), dtype)
    else:
        x = _core.full(function, a.shape if shape is None else shape, _filler(value, dtype), dtype)
    x = _placed(x, False, device)
    if x.ndim != model.ndim:
        return _placed(x, is_fortran(function, order, model))
    return x if order == "K" and x.ndim < 2 else _core.numpy.in_order(x, _axes_for(function, order, model))


@implements
def zeros_like(
    a: ArrayLike,
    dtype: DTypeLike = None,
    order: str = "K",
    subok: bool = True,
    shape: Shape | None = None,
    *,
    device: Any = None,
) -> Array:
    """Zeros, by default with the shape and dtype of `a`."""
    return _like("zeros_like", a, 0, dtype, order, shape, device)


@implements
def ones_like(
    a: ArrayLike,
    dtype: DTypeLike = None,
    order: str = "K",
    subok: bool = True,
    shape: Shape | None = None,
    *,
    device: Any = None,
) -> Array:
    """Ones, by default with the shape and dtype of `a`."""
    return _like("ones_like", a, 1, dtype, order, shape, device)


@implements
def empty_like(
    prototype: ArrayLike,
    dtype: DTypeLike = None,
    order: str = "K",
    subok: bool = True,
    shape: Shape | None = None,
    *,
    device: Any = None,
) -> Array:
    """Unspecified values, by default with the shape and dtype of `prototype`."""
    return _like("empty_like", prototype, 0, dtype, order, shape, device)


@implements
def full_like(
    a: ArrayLike,
    fill_value: ArrayLike,
    dtype: DTypeLike = None,
    order: str = "K",
    subok: bool = True,
    shape: Shape | None = None,
    *,
    device: Any = None,
) -> Array:
    """An array filled with a value, by default with the shape and dtype of `a`."""
    return _like("full_like", a, fill_value, dtype, order, shape, device)


# ---- matrices


@implements
def eye(
    N: int, M: int | None = None, k: int = 0, dtype: DTypeLike = float, order: str = "C", *, device: Any = None
) -> Array:
    """A matrix with ones on the diagonal that lies `k` places right of the main one."""
    return _placed(_core.eye(N, N if M is None else M, k, dtype_of(dtype)), is_fortran("eye", order), device)


@implements
def identity(n: int, dtype: DTypeLike = None) -> Array:
    """A square matrix with ones on the main diagonal."""
    return _core.eye(n, n, 0, dtype_of(dtype))


@implements
def tri(N: int, M: int | None = None, k: int = 0, dtype: DTypeLike = float) -> Array:
    """A matrix with ones on and below the diagonal that lies `k` places right of the main one."""
    return cast_to(count_to(N)[:, None] + k >= count_to(N if M is None else M), dtype_of(dtype))


def _matrices(m: ArrayLike) -> Array:
    x = array_of(m)
    return _core.broadcast_to(x, x.shape * 2) if x.ndim == 1 else x


@implements
def tril(m: ArrayLike, k: int = 0) -> Array:
    """The matrices with zeros above the diagonal that lies `k` places right of the main one."""
    return xp.tril(_matrices(m), k=k)


@implements
def triu(m: ArrayLike, k: int = 0) -> Array:
    """The matrices with zeros below the diagonal that lies `k` places right of the main one."""
    return xp.triu(_matrices(m), k=k)


@implements
def diag(v: ArrayLike, k: int = 0) -> Array:
    """A matrix with this vector on a diagonal, or a read-only view of a diagonal of this matrix."""
    x = array_of(v)
    if x.ndim == 2:
        return _core.diagonal(x, k, 0, 1)
    if x.ndim != 1:
        raise ValueError(f"diag: expected 1 or 2 axes, but got shape {x.shape}")
    line = xp.concat([x, filled(abs(k), 0, x.dtype)]) if k else x
    return xp.where(_core.eye(len(line), len(line), k, bool), line[:, None] if k >= 0 else line, False)


@implements
def diagflat(v: ArrayLike, k: int = 0) -> Array:
    """A matrix with these elements on a diagonal."""
    return diag(flattened(array_of(v)), k)


@implements
def vander(x: ArrayLike, N: int | None = None, increasing: bool = False) -> Array:
    """A matrix whose columns are the powers of a vector."""
    base = array_of(x)
    if base.ndim != 1:
        raise ValueError(f"vander: expected a vector, but got shape {base.shape}")
    base, count = cast_to(base, np.promote_types(base.dtype, int)), len(base) if N is None else N
    require(count > 0, "a matrix with no columns")
    factors = _core.broadcast_to(base[:, None], (len(base), count - 1))
    powers = xp.cumulative_prod(factors, axis=1, include_initial=True)
    return powers if increasing else powers[:, ::-1].copy()


# ---- ranges


@implements
def arange(
    start: Any = None, stop: Any = None, step: Any = None, dtype: DTypeLike = None, *, device: Any = None
) -> Array:
    """The values from `start` up to, but without, `stop`. With one bound, they start at 0."""
    start, stop = map(operand, (0, start) if stop is None else (0 if start is None else start, stop))
    step = operand(1 if step is None else step)
    require(xp.result_type(start, stop, step).kind != "c", "complex bounds")
    if step == 0:
        raise ZeroDivisionError("arange: the step is 0")
    return _placed(_core.arange(start, stop, step, optional_dtype(dtype)), False, device)


@implements
def linspace(
    start: ArrayLike,
    stop: ArrayLike,
    num: int = 50,
    endpoint: bool = True,
    retstep: bool = False,
    dtype: DTypeLike = None,
    axis: int = 0,
    *,
    device: Any = None,
) -> Any:
    """`num` evenly spaced values from `start` to `stop`, and with `retstep` the space between them."""
    first, last, num, dtype = operand(start), operand(stop), operator.index(num), optional_dtype(dtype)
    if num < 0:
        raise ValueError(f"linspace: cannot make {num} values")
    working, gaps = xp.result_type(first, last, 1.0), num - 1 if endpoint else num
    if type(first) in NUMBERS and type(last) in NUMBERS and not retstep and axis == 0:
        values = _core.linspace(first, last, num, bool(endpoint), None)
    else:
        first, last = cast_to(array_of(first), working), cast_to(array_of(last), working)
        span = last - first
        step = span / gaps if gaps > 0 else np.nan
        count = count_to(num)[(..., *[None] * span.ndim)]
        position = cast_to(count, working)
        # A step that underflows would put every value at the start.
        values = (
            xp.where(step == 0, position / gaps * span, position * step) if gaps > 0 else position * span
        ) + first
        values = xp.where(count == gaps, last, values) if endpoint and num > 1 else values
        values = xp.moveaxis(values, 0, axis)
    values = cast_to(xp.floor(values) if dtype is not None and dtype.kind in "iu" else values, dtype)
    return (_placed(values, False, device), step) if retstep else _placed(values, False, device)


@implements
def logspace(
    start: ArrayLike,
    stop: ArrayLike,
    num: int = 50,
    endpoint: bool = True,
    base: float = 10.0,
    dtype: DTypeLike = None,
    axis: int = 0,
) -> Array:
    """`base` to the power of each value of `linspace`."""
    require(np.ndim(base) == 0, "an array of bases")
    powers = cast_to(xp.pow(operand(base), linspace(operand(start), stop, num, endpoint)), dtype)
    return powers if axis == 0 else xp.moveaxis(powers, 0, axis)
