"""What every function here shares: reading operands, writing to `out`, and giving way to NumPy."""

import functools
import itertools
from collections.abc import Callable
from typing import Any, TypeAlias, TypeVar, cast

import numpy as np

from .. import _core
from .. import _standard as xp
from .._core import Array
from .._fallback import DTYPES, MAX_RANK, final, warn
from .._fallback import Unsupported as Unsupported
from .._tree import NDARRAYS
from ._functions import make_function
from ._order import RULES

# An array of ours or of another library, a number, or nested sequences of them.
ArrayLike: TypeAlias = Any
DTypeLike: TypeAlias = Any
Axes: TypeAlias = int | tuple[int, ...] | None
DType: TypeAlias = np.dtype[Any]
Function = TypeVar("Function", bound=Callable[..., Any])

NUMBERS = frozenset({bool, int, float, complex})
NATIVE = NUMBERS | {Array}
_SEQUENCES = frozenset({list, tuple})
_ARRAYS = frozenset({Array, *NDARRAYS})
_PLAIN = NUMBERS | _SEQUENCES | {range}

# The functions of these modules meet no floating-point error but in a cast.
_NO_ARITHMETIC = "_creation", "_grids", "_indexing", "_joining", "_shapes", "_sorting", "_types"

_quick_array = _core.numpy.quick_array
IMPLEMENTATIONS: dict[Any, dict[str, Any]] = {}  # the arguments of `make_function`, for each function of NumPy's
_NAMES: dict[Any, dict[str, Any]] = {}  # for each module of NumPy's, those functions by name


def implements(function: Function, module: Any = np, name: str | None = None) -> Function:
    """Makes this stand for NumPy's function of the same name, which gets each call that it cannot take.

    So a function declares only the arguments that it honours, in NumPy's order. It is given Arrays in the place of
    ndarrays, and gives Arrays. It is returned as it is, for others here to call; users get that from `published`.
    """
    original = _NAMES.setdefault(module, {})[name or function.__name__] = getattr(module, name or function.__name__)
    IMPLEMENTATIONS[original] = {
        "implementation": function,
        "key": f"{module.__name__}.{name or function.__name__}".removeprefix("numpy."),
        "arrange": RULES.get(function.__name__),
        "op": "matmul" if original is np.dot else None,
        "computes": not function.__module__.endswith(_NO_ARITHMETIC),
    }
    return function


def alias(name: str, function: Function) -> Function:
    """Makes `function` stand for another of NumPy's functions too."""
    return implements(function, np, name)


def published(module: Any) -> dict[str, Any]:
    """What stands for the functions of one of NumPy's modules, by name."""
    made = {
        original: make_function(original, module=f"fusible.{module.__name__}", **IMPLEMENTATIONS[original])
        for original in _NAMES[module].values()
    }
    return {name: made[original] for name, original in _NAMES[module].items()}


@functools.lru_cache(maxsize=1024)
def counterpart(original: Any) -> Any:
    """What answers a call of one of NumPy's own functions that has an Array among its arguments."""
    function = make_function(original, always_gives_ndarrays=False, **IMPLEMENTATIONS.get(original, {}))
    # The undispatched function, so that an Array in a container that is not opened cannot loop back here.
    function._original = getattr(original, "_implementation", original)
    return function


def require(condition: object, what: str) -> None:
    """Leaves the call to NumPy unless `condition` holds."""
    if not condition:
        raise Unsupported(f"Fusible does not support {what}")


# ---- operands


def dtype_of(dtype: DTypeLike) -> DType:
    """`dtype` as one of ours."""
    if dtype is xp.bfloat16:  # that of ml_dtypes is left to NumPy
        return cast(DType, dtype)
    result: DType = np.dtype(dtype)
    if result not in DTYPES or result.metadata is not None or result.names is not None:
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
    if _core.numpy.is_strict() and (values := _core.peek(x)) is not None and x.dtype.kind != "c":
        _core.share(values).astype(target)  # NumPy reports an overflow or a NaN
    if x.dtype.kind == "c" and target.kind not in "bc":
        warn("Casting complex values to real discards the imaginary part", np.exceptions.ComplexWarning)
        x = xp.real(x)
    return _core.astype(x, target)


def check_cast(function: str, source: DType, target: DType, casting: Any) -> None:
    require(casting in ("no", "equiv", "safe", "same_kind", "unsafe"), f"casting={casting!r}")
    if source != target and not np.can_cast(source, target, casting):
        raise TypeError(f"{function}: cannot cast {source} to {target} by the rule {casting!r}")


def holds_arrays(items: Any) -> bool:
    for _ in range(MAX_RANK):
        kinds = set(map(type, items))
        if (has_arrays := not kinds.isdisjoint(_ARRAYS)) or kinds.isdisjoint(_SEQUENCES):
            return has_arrays
        nested = items if kinds <= _SEQUENCES else (item for item in items if type(item) in _SEQUENCES)
        items = list(itertools.chain.from_iterable(nested))
    return False


def _is_known_number(x: Any) -> bool:
    return x.ndim == 0 and not _core.is_traced(x) if type(x) in _ARRAYS else type(x) in NUMBERS


def converted(x: Any, dtype: DTypeLike = None) -> Array:
    """An array from anything, in `dtype` if that is given. It may share memory with an array of any library.

    Arrays inside lists keep their gradients.
    """
    if dtype is None and (plain := _core.from_plain_list(x)) is not None:
        return cast(Array, _core.numpy.plain(plain)) if type(plain) is not Array else plain
    dtype = optional_dtype(dtype)
    if type(x) in _ARRAYS or _core.numpy.can_borrow(x):
        return cast_to(_quick_array(x), dtype)
    if type(x) in _SEQUENCES and holds_arrays(x):
        if not all(map(_is_known_number, x)):
            parts = [converted(part, dtype) for part in x]
            common = functools.reduce(np.promote_types, (part.dtype for part in parts))  # in order, as NumPy does
            return xp.stack([cast_to(part, common) for part in parts])
        x = [part.dtype.type(part.item()) if type(part) in _ARRAYS else part for part in x]
    values = np.asarray(x, dtype)
    dtype_of(values.dtype)
    require(values.ndim <= MAX_RANK, f"more than {MAX_RANK} axes")
    require(_core.numpy.can_borrow(values), "unaligned arrays")
    if values.ndim == 0 and (type(x) in NUMBERS or isinstance(x, np.generic)):
        return _core.full("array", (), values.item(), values.dtype)
    return _core.borrow(values)


def array_of(x: ArrayLike) -> Array:
    """An operand as an array, which shares NumPy's memory. One with habits of its own goes to NumPy."""
    array: Array | None = _quick_array(x)
    if array is not None:
        return array
    if type(x) not in _PLAIN and type(x) is not np.ndarray:
        raise Unsupported(f"Fusible does not support operands of type {type(x).__name__}")
    return converted(x)


def is_array(x: Any) -> bool:
    """Whether this is an array of ours, or a plain one of NumPy's."""
    return type(x) in _ARRAYS or type(x) is np.ndarray


def is_plain(x: Array) -> bool:
    """Whether an array is on the CPU, and no transform can see what is done with it."""
    return not _core.is_traced(x) and x.device == "cpu" and _core.numpy.is_direct_on_host()


def operand(x: ArrayLike) -> Any:
    """As `array_of`, but a Python number stays as it is, so that it takes the dtype of the arrays beside it."""
    return x if type(x) in NATIVE else array_of(x)


def arrays_of(items: Any) -> list[Array]:
    """The arrays of a sequence."""
    require(type(items) in _SEQUENCES or is_array(items), f"arrays in a {type(items).__name__}")
    return [array_of(item) for item in items]


def real_array_of(x: ArrayLike) -> Array:
    array = array_of(x)
    require(array.dtype.kind != "c", "complex numbers here")
    return array


def indices_of(function: str, x: ArrayLike) -> Array:
    """An operand that holds positions or counts, as int64. An empty list is such an operand."""
    array = array_of(x)
    if array.dtype.kind in "fc" and (is_array(x) or array.size > 0):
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


def scalar_like(operand: ArrayLike, view: Array) -> Array:
    """A view of NumPy's scalar is a scalar too, unless it has axes."""
    is_scalar = isinstance(operand, np.generic) or (type(operand) is Array and _core.is_scalar(operand))
    return view[()] if is_scalar and view.ndim == 0 else view


def never_scalar(result: Array) -> Array:
    """For the few functions of NumPy's that give a 0-d array."""
    return _core.copy(result) if _core.is_scalar(result) else result


def target_of(function: str, x: Any) -> Array:
    """An array to write to. Writes to one of NumPy's go through to its memory."""
    if type(x) in NUMBERS | _SEQUENCES or isinstance(x, np.generic) or (type(x) in _ARRAYS and _core.is_scalar(x)):
        raise TypeError(f"{function}: can write only to an array, and not to a scalar or a list")
    require(type(x) in _ARRAYS or _core.numpy.can_borrow(x), f"writing to this {type(x).__name__}")
    return array_of(x)


def deliver(function: str, result: Array, out: Any, casting: str = "same_kind") -> Array:
    """`result`, or `out` with the result written to it."""
    if out is None:
        return result
    if function in ("all", "any") and type(out) is np.ndarray and out.dtype.kind not in "biufc":
        # NumPy 2.4 can crash on this call.
        raise final(TypeError(f"{function}: out must hold numbers, and has dtype {out.dtype}"))
    target = target_of(function, out)
    if target.shape != result.shape:
        raise ValueError(f"{function}: a result of shape {result.shape} does not fit out of shape {target.shape}")
    check_cast(function, result.dtype, target.dtype, casting)
    target[...] = cast_to(result, target.dtype)
    return cast(Array, out)


def mask_of(function: str, where: ArrayLike, shape: tuple[int, ...]) -> Array:
    """A `where` argument, broadcast to `shape`."""
    mask = array_of(where)
    if is_array(where):
        check_cast(function, mask.dtype, np.dtype(bool), "safe")
    return _core.broadcast_to(cast_to(mask, bool), shape)
