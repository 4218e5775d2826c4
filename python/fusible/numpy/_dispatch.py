"""What every function here shares: reading operands, writing to `out`, and giving way to NumPy."""

import functools
import itertools
from collections.abc import Callable, Mapping
from typing import Any, TypeAlias, TypeVar, cast

import numpy as np

import fusible as xp

from .. import _core
from .._core import Array
from .._creation import can_share, convert
from .._fallback import DTYPES, MAX_RANK, MISSING, call_numpy, warn

# An array of ours or of another library, a number, or nested sequences of them.
ArrayLike: TypeAlias = Any
DTypeLike: TypeAlias = Any
Axes: TypeAlias = int | tuple[int, ...] | None
DType: TypeAlias = np.dtype[Any]
Function = TypeVar("Function", bound=Callable[..., Any])

NUMBERS = frozenset({bool, int, float, complex})
NATIVE = NUMBERS | {Array}
_SEQUENCES = frozenset({list, tuple})
_PLAIN = NUMBERS | _SEQUENCES | {range, np.ndarray, np.memmap}

_NOT_GIVEN = vars(np)["_NoValue"]  # the default of many of NumPy's arguments, which other libraries pass on
_IMPLEMENTATIONS: dict[Callable[..., Any], Callable[..., Any]] = {}


class Unsupported(Exception):
    """Raised, before anything is written, by a function that leaves this call to NumPy. It gives the reason."""


def reason_to_fall_back(error: Exception) -> str:
    """Why NumPy gets the call that raised `error` in the frame just below. Raises it again if it is a mistake."""
    if isinstance(error, Unsupported):
        return str(error)
    if error.__traceback__ is not None and error.__traceback__.tb_next is None:  # the arguments did not bind
        return f"Fusible's {error}"
    raise error


def _given(arguments: tuple[Any, ...], options: Mapping[str, Any]) -> dict[str, Any]:
    """The keywords that have values. NumPy's mark for none would otherwise pass for a true `keepdims`."""
    if len(arguments) > 3:  # no flag comes earlier
        require(all(value is not _NOT_GIVEN for value in arguments), "numpy._NoValue by position")
    return {name: value for name, value in options.items() if value is not _NOT_GIVEN}


def implements(function: Function, module: Any = np) -> Function:
    """Makes this stand for NumPy's function of the same name, which gets each call that it cannot take.

    So a function declares only the arguments that it honours, in NumPy's order.
    """
    name = function.__name__
    original = getattr(module, name)
    _IMPLEMENTATIONS[original] = function

    @functools.wraps(function)
    def wrapper(*arguments: Any, **options: Any) -> Any:
        try:
            if options or len(arguments) > 3:
                options = _given(arguments, options)
            return function(*arguments, **options)
        except (Unsupported, TypeError) as error:
            reason = reason_to_fall_back(error)
        return call_numpy(name, original, arguments, options, reason)

    return cast(Function, wrapper)


def alias(name: str, function: Function) -> Function:
    """Makes `function` stand for another of NumPy's functions too."""
    _IMPLEMENTATIONS[getattr(np, name)] = cast(Any, function).__wrapped__
    return function


def dispatch(original: Any, arguments: tuple[Any, ...], options: Mapping[str, Any]) -> Any:
    """Answers a call of one of NumPy's own functions that has an Array among its arguments."""
    reason = MISSING
    if original in _IMPLEMENTATIONS:
        try:
            return _IMPLEMENTATIONS[original](*arguments, **_given(arguments, options))
        except (Unsupported, TypeError) as error:
            reason = reason_to_fall_back(error)
    # The undispatched function, so that an Array in a container that is not opened cannot loop back here.
    return call_numpy(original.__name__, getattr(original, "_implementation", original), arguments, options, reason)


def require(condition: object, what: str) -> None:
    """Leaves the call to NumPy unless `condition` holds."""
    if not condition:
        raise Unsupported(f"Fusible does not support {what}")


# ---- operands


def dtype_of(dtype: DTypeLike) -> DType:
    """`dtype` as one of ours."""
    result: DType = np.dtype(dtype)
    if result not in DTYPES:
        raise Unsupported(f"Fusible does not have the dtype {result}")
    return result


def optional_dtype(dtype: DTypeLike) -> DType | None:
    return None if dtype is None else dtype_of(dtype)


def inexact(x: Array) -> Array:
    """`x` itself, or as float64 if it holds integers or booleans."""
    return x if x.dtype.kind in "fc" else _core.astype(x, np.float64)


def cast_to(x: Array, dtype: DTypeLike) -> Array:
    """`x` itself if `dtype` is None or its own, and otherwise a new array. Imaginary parts go, with a warning."""
    if dtype is None or x.dtype == (target := dtype_of(dtype)):
        return x
    if x.dtype.kind == "c" and target.kind not in "bc":
        warn("Casting complex values to real discards the imaginary part", np.exceptions.ComplexWarning)
        x = xp.real(x)
    return _core.astype(x, target)


def check_cast(function: str, source: DType, target: DType, casting: Any) -> None:
    if source != target and not np.can_cast(source, target, casting):
        raise TypeError(f"{function}: cannot cast {source} to {target} by the rule {casting!r}")


def holds_arrays(items: Any) -> bool:
    for _ in range(MAX_RANK):
        kinds = set(map(type, items))
        if Array in kinds or kinds.isdisjoint(_SEQUENCES):
            return Array in kinds
        nested = items if kinds <= _SEQUENCES else (item for item in items if type(item) in _SEQUENCES)
        items = list(itertools.chain.from_iterable(nested))
    return False


def _is_known_number(x: Any) -> bool:
    return x.ndim == 0 and not _core.is_traced(x) if type(x) is Array else type(x) in NUMBERS


def converted(x: Any, dtype: DTypeLike = None) -> Array:
    """A new array from anything but an Array. Arrays inside lists keep their gradients."""
    if dtype is None and (plain := _core.from_plain_list(x)) is not None:
        return plain
    dtype = optional_dtype(dtype)
    if type(x) in _SEQUENCES and holds_arrays(x):
        if not all(map(_is_known_number, x)):
            parts = [cast_to(part, dtype) if type(part) is Array else converted(part, dtype) for part in x]
            common = functools.reduce(np.promote_types, (part.dtype for part in parts))  # in order, as NumPy does
            return xp.stack([cast_to(part, common) for part in parts])
        x = [part.dtype.type(part.item()) if type(part) is Array else part for part in x]
    values = np.asarray(x, dtype)
    if values.base is None and values.dtype in DTYPES and 0 < values.ndim <= MAX_RANK:  # native and aligned
        return _core.copy_from(values)
    dtype_of(values.dtype if values.dtype.isnative else values.dtype.newbyteorder("="))
    require(values.ndim <= MAX_RANK, f"more than {MAX_RANK} axes")
    return convert("array", values, None, None)


def array_of(x: ArrayLike) -> Array:
    """An operand as an array. One with habits of its own, such as a masked array or a table, goes to NumPy."""
    if type(x) is Array:
        return _core.full("array", (), x, None) if _core.is_weak(x) else x
    if type(x) not in _PLAIN and not isinstance(x, np.generic):
        raise Unsupported(f"Fusible does not support operands of type {type(x).__name__}")
    return converted(x)


def operand(x: ArrayLike) -> Any:
    """As `array_of`, but a Python number stays as it is, so that it takes the dtype of the arrays beside it."""
    return x if type(x) in NATIVE else array_of(x)


def arrays_of(function: str, items: Any) -> list[Array]:
    """The arrays of a sequence."""
    if not hasattr(items, "__getitem__"):
        raise TypeError(f"{function}: expected a sequence of arrays, but got {type(items).__name__}")
    return [array_of(item) for item in items]


def real_array_of(x: ArrayLike) -> Array:
    array = array_of(x)
    require(array.dtype.kind != "c", "complex numbers here")
    return array


def indices_of(function: str, x: ArrayLike) -> Array:
    """An operand that holds positions or counts, as int64. An empty list is such an operand."""
    array = array_of(x)
    if array.dtype.kind in "fc" and (type(x) in (Array, np.ndarray) or array.size > 0):
        raise TypeError(f"{function}: expected integers, but got {array.dtype}")
    return cast_to(array, np.int64)


def axis_of(function: str, axis: Any, ndim: int) -> int:
    """An axis counted from the start."""
    return np.lib.array_utils.normalize_axis_index(axis, ndim, function)


def axes_of(function: str, axis: Any, ndim: int) -> tuple[int, ...]:
    """Some axes, or all for None, counted from the start."""
    return tuple(range(ndim)) if axis is None else np.lib.array_utils.normalize_axis_tuple(axis, ndim, function)


def along(x: Array, axis: int, index: Any) -> Array:
    """`x` indexed along an axis that is counted from the start."""
    return x[(*[slice(None)] * axis, index)]


def flattened(x: Array) -> Array:
    """The elements as a vector, which may be a view."""
    return x if x.ndim == 1 else _core.reshape(x, -1)


def vector_unless_axis(function: str, x: ArrayLike, axis: int | None) -> tuple[Array, int]:
    """The array and axis for a function that takes the elements in C order when it is given no axis."""
    array = array_of(x)
    if axis is None or array.ndim == 0:
        array = flattened(array)
    return array, axis_of(function, axis or 0, array.ndim)


# ---- arrays from nothing, which unlike those of `fusible.zeros` and its kin follow their operands to any device


def filled(shape: Any, value: Any, dtype: DTypeLike = None) -> Array:
    return _core.full("full", shape, value, dtype)


def count_to(stop: int) -> Array:
    return _core.arange(0, stop, 1, np.int64)


# ---- results


def target_of(function: str, x: Any) -> Array:
    """An array to write to. Writes to one of NumPy's go through to its memory."""
    if type(x) is Array and not _core.is_scalar(x):
        return x
    if type(x) in NATIVE | _SEQUENCES or isinstance(x, np.generic):
        raise TypeError(f"{function}: can write only to an array, and not to a scalar or a list")
    require(type(x) is np.ndarray and x.dtype in DTYPES and can_share(x), f"writing to this {type(x).__name__}")
    return _core.borrow(x)


def deliver(function: str, result: Array, out: Any, casting: str = "same_kind") -> Array:
    """`result`, or `out` with the result written to it."""
    if out is None:
        return result
    if isinstance(out, np.ndarray) and out.dtype.kind not in "biufc":  # NumPy 2.4's `all` corrupts memory on these
        raise TypeError(f"{function}: out must hold numbers, and has dtype {out.dtype}")
    target = target_of(function, out)
    if target.shape != result.shape:
        raise ValueError(f"{function}: a result of shape {result.shape} does not fit out of shape {target.shape}")
    check_cast(function, result.dtype, target.dtype, casting)
    target[...] = cast_to(result, target.dtype)
    return cast(Array, out)


def mask_of(function: str, where: ArrayLike, shape: tuple[int, ...]) -> Array:
    """A `where` argument, broadcast to `shape`."""
    mask = array_of(where)
    if type(where) in (Array, np.ndarray):
        check_cast(function, mask.dtype, np.dtype(bool), "safe")
    return _core.broadcast_to(cast_to(mask, bool), shape)
