"""NumPy's methods, with all their arguments. Each gives an ndarray if it is given one, and otherwise an Array."""

import inspect
import operator
from collections.abc import Callable
from typing import Any

import numpy as np

from .. import _core
from .. import _standard as xp
from .._core import Array
from .._fallback import DTYPES, MISSING, call_numpy
from .._gpu_views import is_on_gpu
from .._handover import is_on_host
from .._members import one_or_several
from . import _creation, _indexing, _math, _products, _reductions, _shapes, _sorting
from ._dispatch import ArrayLike, DTypeLike, check_cast, dtype_of, require
from ._functions import Method, make_function
from ._order import RULES, fortran_or_c, like_copy, like_operands

METHODS: dict[str, Any] = {}


def _add(name: str, implementation: Callable[..., Any] | None, **options: Any) -> None:
    def theirs(x: Any, *arguments: Any, **options: Any) -> Any:
        return getattr(x, name)(*arguments, **options)  # NumPy's scalars have these too

    theirs.__name__ = theirs.__qualname__ = name
    options = {"arrange": RULES.get(name), "computes": False, "direct": getattr(np.ndarray, name), **options}
    METHODS[name] = make_function(
        theirs, implementation, always_gives_ndarrays=False, kind=Method, key=f".{name}", **options
    )


def _based(view: Array, x: Array) -> Array:
    _core.numpy.set_base(view, x)
    return view


def part(name: str, x: Array) -> Array:
    """`x.real` or `x.imag`. A view has the dtype of its base, so this one goes through shared memory."""
    if x.dtype.kind == "c" and is_on_gpu(x):
        real = np.finfo(x.dtype).dtype
        return _based(_core.view_of_bytes(x, real, x.shape, x.strides, real.itemsize if name == "imag" else 0), x)
    if x.dtype.kind != "c" or not is_on_host(x):
        new = fortran_or_c(None, getattr(xp, name)(_core.numpy.plain(x)), (x,), {})
        return _core.broadcast_to(new, x.shape)  # read-only, since a write would be lost
    view = _core.borrow(getattr(_core.share(x), name))
    _core.numpy.set_base(view, x)
    return view


def set_part(name: str, x: Array, value: ArrayLike) -> None:
    if x.dtype.kind != "c":
        if name == "imag":
            raise TypeError(f"imag: an array of {x.dtype} has no imaginary parts to set")
        x[...] = value
        return
    new = xp.zeros_like(xp.real(x))
    new[...] = value
    x[...] = xp.make_complex(new, xp.imag(x)) if name == "real" else xp.make_complex(xp.real(x), new)


def astype(
    x: Array, /, dtype: DTypeLike, order: str = "K", casting: str = "unsafe", subok: bool = True, copy: bool = True
) -> Any:
    target = dtype_of(dtype)
    if order == "K" and casting == "unsafe" and x.dtype.kind != "c":
        return x if not copy and x.dtype == target else _core.astype(x, target)
    check_cast("astype", x.dtype, target, casting)
    result = _creation.array(x, target, copy=bool(copy) or None, order=order)
    return result[()] if _core.is_scalar(x) else result


def _astype_order(theirs: Any, result: Any, arguments: tuple[Any, ...], options: dict[str, Any]) -> Any:
    is_kept = options.get("order", arguments[2] if len(arguments) > 2 else "K") == "K"
    return like_copy(theirs, result, arguments, options) if is_kept else result


def choose(x: Array, /, *choices: Any, out: Any = None, mode: str = "raise") -> Array:
    return _indexing.choose(x, one_or_several(choices), out, mode)


def clip(x: Array, /, min: ArrayLike = None, max: ArrayLike = None, out: Any = None) -> Array:
    return _math.clip(x, min, max, out)


def compress(x: Array, /, condition: ArrayLike, axis: int | None = None, out: Any = None) -> Array:
    return _indexing.compress(condition, x, axis, out)


def conjugate(x: Array, /) -> Array:
    return xp.conj(x) if x.dtype.kind == "c" else x


def copy(x: Array, /, order: str = "C") -> Array:
    if _core.is_scalar(x):
        return _core.astype(x, x.dtype)
    return _core.copy(x) if order in ("C", None) else _creation.copy(x, order)


def fill(x: Array, /, value: Any) -> None:
    if np.ndim(value) > 0:
        raise ValueError(f"fill: expected one value, but got shape {np.shape(value)}")
    require(
        not isinstance(value, np.generic) or np.can_cast(value.dtype, x.dtype), "a scalar of a wider dtype here"
    )
    x[...] = value


def flatten(x: Array, /, order: str = "C") -> Array:
    return _core.copy(_shapes.ravel(x, order))


def partition(x: Array, /, kth: Any, axis: int = -1, kind: str = "introselect", order: Any = None) -> None:
    x[...] = _sorting.partition(x, kth, operator.index(axis), kind, order)


def put(x: Array, /, indices: ArrayLike, values: ArrayLike, mode: str = "raise") -> None:
    _indexing.put(x, indices, values, mode)


def reshape(x: Array, first: Any, /, *rest: Any, order: str = "C", copy: bool | None = None) -> Array:
    return _shapes.reshape(x, (first, *rest) if rest else first, order, copy=copy)


def sort(
    x: Array, /, axis: int = -1, kind: str | None = None, order: Any = None, *, stable: bool | None = None
) -> None:
    x[...] = _sorting.sort(x, operator.index(axis), kind, order, stable=stable)


def transpose(x: Array, /, *axes: Any) -> Array:
    return _shapes.transpose(x, one_or_several(axes) if axes else None)


def view(x: Array, /, dtype: DTypeLike = ..., type: Any = None) -> Any:
    ours = Array, _core.numpy.ndarray
    if any(dtype is one for one in ours):
        dtype, type = ..., dtype
    if dtype is np.ndarray or (dtype is ... and type is np.ndarray):
        return _core.share(x)
    is_class = inspect.isclass(dtype) and issubclass(dtype, np.ndarray)
    if not is_class and type in (None, *ours) and (dtype is ... or np.dtype(dtype) is x.dtype):
        return x[()] if _core.is_scalar(x) else x[...]
    if not is_class and type in (None, *ours) and is_on_gpu(x) and np.dtype(dtype) in DTYPES:
        same_bytes = _core.reinterpreted(x, dtype)
        return same_bytes[()] if _core.is_scalar(x) else _based(same_bytes, x)
    arguments = [*([] if dtype is ... else [dtype]), *([] if type in (None, *ours) else [type])]
    return call_numpy("view", lambda a: a.view(*arguments), (x,), {}, None)


def _reduces_truth(reduce: Callable[..., Array]) -> Callable[..., Array]:
    """Unlike the functions, the methods `all` and `any` take a dtype second."""

    def method(
        x: Array,
        /,
        axis: Any = None,
        dtype: None = None,
        out: Any = None,
        keepdims: bool = False,
        *,
        where: Any = True,
    ) -> Array:
        require(dtype is None, "a dtype here")
        return reduce(x, axis, out, keepdims, where=where)

    return method


for _name in ("argmax", "argmin", "cumprod", "cumsum", "max", "mean", "min", "prod", "std", "sum", "var"):
    _add(_name, getattr(_reductions, _name), computes=True)
for _name in ("diagonal", "ravel", "repeat", "squeeze", "swapaxes"):
    _add(_name, getattr(_shapes, _name))
for _function in (
    choose,
    compress,
    copy,
    fill,
    flatten,
    put,
    reshape,
    transpose,
    _indexing.nonzero,
    _indexing.take,
):
    _add(_function.__name__, _function)
for _function in (clip, _math.round, _products.trace):
    _add(_function.__name__, _function, computes=True)
for _name in ("all", "any"):
    _add(_name, _reduces_truth(getattr(_reductions, _name)))
for _name in ("argpartition", "argsort", "searchsorted"):
    _add(_name, getattr(_sorting, _name))
for _name in ("conj", "conjugate"):
    _add(_name, conjugate, arrange=like_operands)
_add("dot", _products.dot, op="matmul", computes=True)
_add("astype", astype, arrange=_astype_order, computes=True)
_add("sort", sort, arrange=None)
_add("partition", partition, arrange=None)
_add("view", view)
_add("item", Array.item)
_add("byteswap", None, reason=MISSING.replace("function", "method"))

# Moving bytes is no work that Fusible could have done, so those are not fallbacks.
for _name in ("getfield", "setfield", "tobytes", "tofile", "tolist"):
    _add(_name, None, reason=None)
