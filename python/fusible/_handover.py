"""The one rule for what Fusible does not understand: it goes to NumPy. The extension module calls this file.

A `cause` says why a call came here. It is None if nothing of ours takes these operands, True if floating-point
errors are to be reported, NumPy's mark for an absent argument if there is one, and otherwise the error that we
raised. Returning that error has it raised again.
"""

import dis
import operator
import sys
from collections.abc import Callable, Iterator, Mapping
from typing import Any

import numpy as np

from . import _core
from ._bfloat16 import bfloat16
from ._core import Array
from ._creation import convert, read
from ._fallback import DTYPES, MAX_RANK, Unsupported, arrays_in, call_numpy, get_fallback, replaced, report, warn
from ._tree import NDARRAYS

_native = _core.numpy
_NOT_GIVEN = vars(np)["_NoValue"]  # the default of many of NumPy's arguments, which other libraries pass on
_MISTAKES = TypeError, ValueError, LookupError, ArithmeticError, AttributeError
_NUMBERS: tuple[Any, ...] = int, float, complex
_MIRRORED = {"lt": "gt", "le": "ge", "eq": "eq", "ne": "ne", "gt": "lt", "ge": "le"}

Arguments = tuple[Any, ...]
Options = Mapping[str, Any]


def is_ndarray(x: Any) -> bool:
    return type(x) in NDARRAYS


def like(model: Any, result: Any) -> Any:
    """`result`, as the front of `model` gives it."""
    return _native.as_ndarrays(result) if is_ndarray(model) else result


def is_on_host(x: Array) -> bool:
    """Whether NumPy can work on the array's own memory."""
    return not _core.is_traced(x) and x.device == "cpu"


def _can_run_on_numpy(arguments: Any) -> bool:
    """Under a transform, NumPy's writes would escape it."""
    return not _native.is_under_transform() and all(map(is_on_host, arrays_in(arguments)))


def _can_run_on_copies(arguments: Any) -> bool:
    """As `_can_run_on_numpy`, but the arrays may all be on one GPU, to which NumPy's writes are carried back."""
    arrays = list(arrays_in(arguments))
    is_plain = not _native.is_under_transform() and not any(map(_core.is_traced, arrays))
    return is_plain and len({x.device for x in arrays}) <= 1


def _strictly(
    name: str, ours: Callable[..., Any], theirs: Callable[..., Any], arguments: Arguments, options: Options
) -> Any:
    """A call that reports floating-point errors. Kernels keep no record of those, so NumPy runs it."""
    if _can_run_on_numpy((arguments, options)):
        return _native.as_ndarrays(call_numpy(name, theirs, arguments, options, None))
    if any(_core.peek(x) is None for x in arrays_in((arguments, options))):
        if _core.is_compiling():
            raise TypeError(f"{name}: errstate asks to hear of floating-point errors")
        warn(f"{name}: floating-point errors cannot be detected under trace, scan or vmap", RuntimeWarning)
    else:
        copies, copied_options = replaced((arguments, options), _copy_of_values)
        theirs(*copies, **copied_options)
    with np.errstate(all="ignore"):
        return ours(*arguments, **options)


def _copy_of_values(x: Any) -> Any:
    if not isinstance(x, Array):
        return x.copy() if isinstance(x, np.ndarray) else x
    values = np.array(_core.peek(x))
    return values.item() if _core.is_weak(x) else values[()] if _core.is_scalar(x) else values


def _second_opinion(
    name: str, theirs: Callable[..., Any], arguments: Arguments, options: Options, error: Exception
) -> Any:
    """NumPy's answer to a call that we refused, or its own refusal."""
    is_spent = any(isinstance(x, Iterator) and not hasattr(x, "base") for x in (*arguments, *options.values()))
    is_final = (
        not isinstance(error, _MISTAKES) or hasattr(error, "is_final") or is_spent or get_fallback() == "raise"
    )
    if is_final or str(options.get("device") or "cpu") != "cpu" or not _can_run_on_copies((arguments, options)):
        return error
    try:
        result = call_numpy(name, theirs, arguments, options, None)
    except MemoryError:
        return error
    except _MISTAKES as refusal:
        if str(refusal) != str(error):
            refusal.add_note(str(error))
        raise
    report(name, f"Fusible refuses this ({error})")
    return _native.as_ndarrays(result)


def _as_plain_array(name: str, x: Any) -> Any:
    """A mapped, byte-swapped or unaligned array of numbers, or bfloat16, as an Array. Others stay as they are."""
    if (type(x) is np.ndarray or isinstance(x, np.generic)) and bfloat16 == x.dtype:
        return read(name, x)
    is_odd = type(x) is np.memmap or (type(x) is np.ndarray and not _native.can_borrow(x))
    return read(name, x) if is_odd and x.dtype.newbyteorder("=") in DTYPES and x.ndim <= MAX_RANK else x


def call(function: Any, arguments: Arguments, options: Options, cause: Any, is_numpy: bool) -> Any:
    """Finishes a call of a function or method of `fusible.numpy`."""
    name, theirs = function._label, function._original
    if cause is True:
        return _strictly(name, function, theirs, arguments, options)
    if cause is None:
        reason = function._reason
    elif cause is _NOT_GIVEN:  # it would pass for a true `keepdims`
        if all(x is not _NOT_GIVEN for x in arguments):
            return function(*arguments, **{key: x for key, x in options.items() if x is not _NOT_GIVEN})
        reason = "Fusible does not support numpy._NoValue by position"
    elif isinstance(cause, Unsupported):
        if not is_numpy or not all(map(is_on_host, arrays_in((arguments, options)))):
            given = arguments, options
            if (plain := replaced(given, lambda x: _as_plain_array(name, x))) is not given:
                return function(*plain[0], **plain[1])
        reason = str(cause)
    elif type(cause) is TypeError and cause.__traceback__ is None:  # the arguments did not bind
        reason = f"Fusible's {cause}"
    elif is_numpy:
        return _second_opinion(name, theirs, arguments, options, cause)
    else:
        return cause
    result = call_numpy(name, theirs, arguments, options, reason)
    return _native.as_ndarrays(result) if is_numpy else result


def _not_understood(operand: Any) -> str:
    kind = f" of {operand.dtype}" if type(operand) is np.ndarray else ""
    return f"Fusible does not support operands of type {type(operand).__name__}{kind}"


def apply(name: str, operands: Arguments) -> Any:
    """An elementwise function of `fusible`, with an operand of a subclass of NumPy's array."""
    strange = next(x for x in operands if isinstance(x, np.ndarray) and type(x) is not np.ndarray)
    if not hasattr(np, name) or type(strange) is np.memmap:
        return getattr(_core, name)(*(read(name, x) if isinstance(x, np.ndarray) else x for x in operands))
    result = call_numpy(name, getattr(np, name), operands, {}, _not_understood(strange))
    return _native.as_ndarrays(result) if any(map(is_ndarray, operands)) else result


# ---- operators


def _has_a_say(other: Any) -> bool:
    """Whether this is another library's array, to which NumPy gives a turn."""
    return not isinstance(other, np.ndarray | np.generic) and (
        hasattr(type(other), "__array_ufunc__") or hasattr(other, "__array_priority__")
    )


def _reflected(name: str, ours: Array, other: Any) -> Any:
    """What the other operand's own method makes of our array."""
    if isinstance(other, np.ndarray | np.generic) or (name in ("eq", "ne") and not _has_a_say(other)):
        return NotImplemented
    if name.startswith("i") and (_has_a_say(other) or hasattr(other, "__array__")):
        return NotImplemented  # its answer would replace ours, which must be written to
    method = getattr(type(other), f"__{_MIRRORED.get(name) or 'r' + name.lstrip('i').rstrip('_')}__", None)
    return NotImplemented if method is None else method(other, ours)


def _as_plain_operand(name: str, other: Any) -> Any:
    """The same numbers as an operand that we understand, if it has no habits that this would lose."""
    if (isinstance(other, np.generic) and bfloat16 != other.dtype) or _has_a_say(other):
        return None
    if kind := next((kind for kind in _NUMBERS if isinstance(other, kind)), None):
        return kind(other)
    if isinstance(other, range | list | tuple):
        return list(other)
    return None if (array := _as_plain_array(name, other)) is other else array


def operate(name: str, operands: Arguments, cause: Any) -> Any:
    """Finishes an operator, which has this name in the module `operator`."""
    function = divmod if name == "divmod" else getattr(operator, name)
    if cause is True:
        return _strictly(name, function, function, operands, {})
    if cause is not None:
        return _second_opinion(name, function, operands, {}, cause)

    is_reflected = not isinstance(operands[0], Array)
    ours, other = (operands[1], operands[0]) if is_reflected else (operands[0], operands[-1])
    if _core.is_weak(ours) and not isinstance(other, np.ndarray | int | float | complex):
        return NotImplemented  # as for the Python number that it stands for
    if name in ("eq", "ne") and (other is None or type(other) in (str, bytes)):
        return like(ours, _core.logical_and(_core.full_like(name, ours, True, bool), name == "ne"))

    # Here an array loses more than time by going through NumPy, so another way comes first if there is one.
    if not is_ndarray(ours) or not _can_run_on_numpy(ours):
        try:
            plain = (
                convert("assign", other, ours.dtype, None) if name == "setitem" else _as_plain_operand(name, other)
            )
        except TypeError as error:
            if not is_ndarray(ours) or (answer := _second_opinion(name, function, operands, {}, error)) is error:
                raise
            return answer
        if plain is not None:
            return function(*(plain if x is other else x for x in operands))
        if other is None or type(other) in (str, bytes):
            return NotImplemented
        if not is_reflected and (answer := _reflected(name, ours, other)) is not NotImplemented:
            return answer
    return like(
        ours, call_numpy(name, function, operands, {}, None if _has_a_say(other) else _not_understood(other))
    )


def is_called_from_compiled_code() -> bool:
    """Whether the assignment that asks this was made by something other than a line of Python."""
    frame = sys._getframe().f_back
    return frame is None or dis.opname[frame.f_code.co_code[frame.f_lasti]] != "STORE_SUBSCR"
