"""The memory order that NumPy gives each function's result, when an operand is not in C's.

A rule takes NumPy's function, our result, which is in C order, and the call's arguments. The copy that it makes
fuses with the result.
"""

from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from .. import _core
from .._core import Array, is_only_fortran
from .._fallback import replaced

Arguments = tuple[Any, ...]
Options = dict[str, Any]
Order = list[int] | None  # the axes from the outermost in, or None for C's order
Rule = Callable[[Any, Any, Arguments, Options], Any]

_native = _core.numpy
_MOST_ANSWERS = 1024
_answers: dict[str, Order] = {}


def _arrays(values: Any) -> Iterator[Array]:
    return (array for array in map(_native.quick_array, values) if array is not None)


def _rule(choose: Callable[[Any, Array, Arguments, Options], Order]) -> Rule:
    def arranged(theirs: Any, result: Any, arguments: Arguments, options: Options) -> Any:
        if type(result) is tuple:
            return tuple(arranged(theirs, part, arguments, options) for part in result)
        if (
            type(result) is not Array
            or result.ndim < 2
            or any(result is x for x in (*arguments, *options.values()))
        ):
            return result
        order = choose(theirs, result, arguments, options)
        return _native.in_order(result, order) if order is not None and len(order) == result.ndim else result

    return arranged


@_rule
def like_operands(theirs: Any, result: Array, arguments: Arguments, options: Options) -> Order:
    operands = [x for x in _arrays((*arguments, *options.values())) if x.ndim <= result.ndim]
    return None if options.get("order") == "C" else list(_native.memory_order(operands, result.ndim))


@_rule
def like_copy(theirs: Any, result: Array, arguments: Arguments, options: Options) -> Order:
    return next(map(_native.copy_order, _arrays(arguments[:1])), None)


@_rule
def fortran_or_c(theirs: Any, result: Array, arguments: Arguments, options: Options) -> Order:
    is_fortran = any(map(is_only_fortran, _arrays(arguments[:1])))
    return list(range(result.ndim))[::-1] if is_fortran else None


class _Miniature:
    """Describes an array of at most 3 elements along each axis, which lies in memory as another does."""

    def __init__(self, x: Array) -> None:
        self._shape = [min(extent, 3) if isinstance(extent, int) else 3 for extent in x.shape]
        self._order, self._dtype = _native.memory_order([x], x.ndim), x.dtype

    def __repr__(self) -> str:
        return f"{self._shape}{self._order}{self._dtype.char}"

    def made(self) -> np.ndarray[Any, Any]:
        return np.ones([self._shape[axis] for axis in self._order], self._dtype).transpose(np.argsort(self._order))


@_rule
def as_numpy_shows(theirs: Any, result: Array, arguments: Arguments, options: Options) -> Order:
    """NumPy's own function shows its order on miniatures of the operands."""
    call = replaced(
        (arguments, options), lambda x: _Miniature(_native.quick_array(x)) if _has_axes(x) else _number(x)
    )
    key = f"{theirs!r}{call}"
    if key not in _answers:
        if len(_answers) >= _MOST_ANSWERS:
            _answers.clear()
        small, small_options = replaced(call, lambda x: x.made() if isinstance(x, _Miniature) else x)
        try:
            with np.errstate(all="ignore"):
                shown = theirs(*small, **small_options)
        except (ValueError, IndexError, TypeError):  # the miniatures do not fit together as the operands do
            shown = None
        shown = shown[0] if isinstance(shown, tuple) else shown
        order = None if shown is None else sorted(range(shown.ndim), key=lambda axis: -abs(shown.strides[axis]))
        _answers[key] = order
        return order
    return _answers.get(key)


def _has_axes(x: Any) -> bool:
    return bool((isinstance(x, Array) or _native.can_borrow(x)) and x.ndim > 0)


def _number(x: Any) -> Any:
    return x.dtype.type(1) if isinstance(x, Array) else x


RULES: dict[str, Rule] = {
    name: rule
    for rule, names in {
        like_operands: """angle choose clip cumprod cumsum cumulative_prod cumulative_sum diff fix isclose iscomplex
            isneginf isposinf isreal nancumprod nancumsum polyval select sinc where""",
        like_copy: """fft fft2 fftn fftshift gradient hfft ifft ifft2 ifftn ifftshift ihfft irfft irfft2 irfftn
            nan_to_num partition rfft rfft2 rfftn sort""",
        fortran_or_c: "insert pad",
        as_numpy_shows: """all any append average block column_stack concatenate count_nonzero dstack hstack kron
            max mean median min nanmax nanmean nanmedian nanmin nanprod nanstd nansum nanvar norm prod ptp roll
            round stack std sum trapezoid tril triu var vector_norm vstack""",
    }.items()
    for name in names.split()
}
