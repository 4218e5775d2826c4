"""The ops with which a model computes its shapes, on operands that hold symbolic extents."""

import functools
import math
import operator
from collections.abc import Callable
from typing import Any

import numpy as np

from .. import _standard as xp
from ._extents import Extent, Undecided, are_equal, least, quotient
from ._model import dtype_of
from ._values import Sizes, is_known, known, sizes


def _each(function: Callable[[Any, Any], Any]) -> Callable[..., Any]:
    return lambda *operands: functools.reduce(np.frompyfunc(function, 2, 1), operands)


def _divide(a: Any, b: Any) -> Any:
    if isinstance(a, Extent) or isinstance(b, Extent):
        return quotient(a, b)
    return abs(a) // abs(b) * (1 if (a < 0) == (b < 0) else -1)


def _integers(x: Any) -> Any:
    if any(isinstance(one, Extent) for one in np.ravel(x)):
        raise Undecided("an index is symbolic")
    return np.array(x, np.int64)


def _axes(axes: Any) -> Any:
    return None if axes is None else tuple(_integers(axes).flat)


def _slice(x: Any, starts: Any, ends: Any, axes: Any = None, steps: Any = None) -> Any:
    index = [slice(None)] * x.ndim
    for i, axis in enumerate(range(len(starts)) if axes is None else _integers(axes)):
        index[axis] = slice(*_integers([starts[i], ends[i], 1 if steps is None else steps[i]]).tolist())
    return x[tuple(index)]


def _product(x: Any, axes: Any = None, keepdims: int = 1, noop_with_empty_axes: int = 0) -> Any:
    if x.ndim != 1 or noop_with_empty_axes:
        raise Undecided("it is no vector")
    return [math.prod(x)] if keepdims else math.prod(x)


_OPS: dict[str, Callable[..., Any]] = {
    "Add": _each(operator.add),
    "Cast": lambda x, to, saturate=1: x,
    "Concat": lambda *parts, axis: np.concatenate(parts, axis),
    "Div": _each(_divide),
    "Equal": _each(are_equal),
    "Gather": lambda x, indices, axis=0: np.take(x, _integers(indices), axis),
    "Identity": lambda x: x,
    "Max": _each(lambda a, b: a + b - least(a, b)),
    "Min": _each(least),
    "Mul": _each(operator.mul),
    "Neg": operator.neg,
    "ReduceProd": _product,
    "Reshape": lambda x, shape, allowzero=0: x.reshape([n or x.shape[i] for i, n in enumerate(_integers(shape))]),
    "Shape": lambda x, start=0, end=None: x.shape[start:end],
    "Slice": _slice,
    "Squeeze": lambda x, axes=None: x.squeeze(_axes(axes)),
    "Sub": _each(operator.sub),
    "Transpose": lambda x, perm=None: x.transpose(perm),
    "Unsqueeze": lambda x, axes: np.expand_dims(x, _axes(axes)),
    "Where": lambda condition, a, b: np.where(condition.astype(bool), a, b),
}


def on_sizes(name: str, inputs: list[Any], attributes: dict[str, Any]) -> Any:
    """The node's result, or None if it must be computed when the program runs."""
    if name not in _OPS or not any(isinstance(x, Sizes) for x in inputs) or not all(map(is_known, inputs)):
        return None
    dtype = inputs[1 if name == "Where" else 0].dtype
    dtype = xp.bool if name == "Equal" else xp.int64 if name == "Shape" else dtype
    if name == "Cast" and (dtype := dtype_of(attributes["to"])) not in (xp.int32, xp.int64):
        return None
    operands = [x if x is None else np.array(known(x, "input"), object) for x in inputs]
    try:
        return sizes(_OPS[name](*operands, **attributes), dtype)
    except Undecided:
        return None
