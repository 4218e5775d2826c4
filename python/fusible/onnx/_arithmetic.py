"""Elementwise ops, reductions and products."""

import functools
import math
from collections.abc import Callable
from typing import Any

from .. import _core
from .. import _standard as xp
from .._core import Array
from ._model import dtype_of
from ._values import OPS, along, cast, common_shape, number, op, shape_of, whole_numbers, wide, with_shape

_UNARY = """Abs Acos Acosh Asin Asinh Atan Atanh Ceil Cos Cosh Erf Exp Floor IsNaN Log Reciprocal Round
    Sigmoid Sign Sin Sinh Sqrt Tan Tanh"""


def _broadcasting(function: Callable[..., Array]) -> Callable[..., Array]:
    """Two formulas for one extent would both live on, and grow with each layer."""

    def call(*operands: Array, **attributes: Any) -> Array:
        return with_shape(function(*operands, **attributes), common_shape(list(map(shape_of, operands))))

    return call


def _folding(function: Callable[[Array, Array], Array]) -> Callable[..., Array]:
    return lambda *operands: functools.reduce(function, operands)


def _divide(a: Array, b: Array) -> Array:
    return a / b if a.dtype.kind == "f" else (a - xp.fmod(a, b)) // b


def _power(x: Array, y: Array) -> Array:
    if x.dtype.kind == "f" and y.ndim == 0 and (exponent := _core.peek(y)) is not None:
        return xp.pow(x, exponent.item())
    return cast(x**y, x.dtype)


def _shift(x: Array, y: Array, *, direction: str) -> Array:
    return x << y if direction == "LEFT" else x >> y


_BINARY: dict[str, Callable[..., Array]] = {
    "Add": xp.add,
    "And": xp.logical_and,
    "BitShift": _shift,
    "BitwiseAnd": xp.bitwise_and,
    "BitwiseOr": xp.bitwise_or,
    "BitwiseXor": xp.bitwise_xor,
    "Div": _divide,
    "Equal": xp.equal,
    "Greater": xp.greater,
    "GreaterOrEqual": xp.greater_equal,
    "Less": xp.less,
    "LessOrEqual": xp.less_equal,
    "Max": _folding(xp.maximum),
    "Mean": lambda *operands: functools.reduce(xp.add, operands) / len(operands),
    "Min": _folding(xp.minimum),
    "Mod": lambda a, b, fmod=0: xp.fmod(a, b) if fmod else a % b,
    "Mul": xp.multiply,
    "Or": xp.logical_or,
    "PRelu": lambda x, slope: xp.where(x < 0, x * slope, x),
    "Pow": _power,
    "Sub": xp.subtract,
    "Sum": _folding(xp.add),
    "Where": xp.where,
    "Xor": xp.logical_xor,
}


def _activation(function: Callable[..., Array]) -> Callable[..., Array]:
    return lambda x, **attributes: cast(function(wide(x), **attributes), x.dtype)


def _hard_sigmoid(x: Array, alpha: float = 0.2, beta: float = 0.5) -> Array:
    return xp.clip(x * alpha + beta, 0, 1)


def _elu(x: Array, alpha: float = 1.0, width: float = 1.0) -> Array:
    return xp.where(x > 0, x, alpha * xp.expm1(x / width))


_ACTIVATIONS: dict[str, Callable[..., Array]] = {
    "Celu": lambda x, alpha=1.0: _elu(x, alpha, alpha),
    "Elu": _elu,
    "Gelu": xp.nn.gelu,
    "HardSigmoid": _hard_sigmoid,
    "HardSwish": lambda x: x * _hard_sigmoid(x, 1 / 6),
    "LeakyRelu": lambda x, alpha=0.01: xp.where(x < 0, x * alpha, x),
    "Mish": lambda x: x * xp.tanh(xp.logaddexp(x, 0)),
    "Relu": lambda x: xp.maximum(x, 0),
    "Selu": lambda x, alpha=1.6732631921768188, gamma=1.0507010221481323: gamma * _elu(x, alpha),
    "Softplus": lambda x: xp.logaddexp(x, 0),
    "Softsign": lambda x: x / (1 + xp.abs(x)),
    "Swish": lambda x, alpha=1.0: x * xp.sigmoid(x * alpha),
    "ThresholdedRelu": lambda x, alpha=1.0: xp.where(x > alpha, x, 0),
}

OPS.update({name: getattr(xp, name.lower()) for name in _UNARY.split()})
OPS.update(Neg=xp.negative, Not=xp.logical_not, BitwiseNot=xp.bitwise_invert)
OPS.update({name: _broadcasting(function) for name, function in _BINARY.items()})
OPS.update({name: _activation(function) for name, function in _ACTIVATIONS.items()})


@op("IsInf")
def _is_inf(x: Array, detect_negative: int = 1, detect_positive: int = 1) -> Array:
    return xp.isinf(x) & xp.where(x < 0, bool(detect_negative), bool(detect_positive))


@op("Clip")
def _clip(x: Array, min: Any = None, max: Any = None) -> Array:
    x = x if min is None else xp.maximum(x, min)
    return x if max is None else xp.minimum(x, max)


@op("Cast")
def _cast(x: Array, to: int, saturate: int = 1, round_mode: str = "up") -> Array:
    return cast(x, dtype_of(to))


@op("CastLike")
def _cast_like(x: Array, model: Array, saturate: int = 1, round_mode: str = "up") -> Array:
    return cast(x, model.dtype)


# ---- reductions


def _extreme(function: Callable[..., Array], is_least: bool) -> Callable[..., Array]:
    def reduce(x: Array, axis: Any, keepdims: bool) -> Array:
        if all(x.shape[one] != 0 for one in (range(x.ndim) if axis is None else axis)):
            return function(x, axis=axis, keepdims=keepdims)
        ends = {"f": (-math.inf, math.inf), "b": (False, True)}.get(x.dtype.kind) or (
            xp.iinfo(x).min,
            xp.iinfo(x).max,
        )
        return xp.full_like(xp.sum(x, axis=axis, keepdims=keepdims), ends[is_least], x.dtype)

    return reduce


def _reduction(function: Callable[..., Array]) -> Callable[..., Array]:
    def reduce(x: Array, axes: Any = None, keepdims: int = 1, noop_with_empty_axes: int = 0) -> Array:
        chosen = () if axes is None else whole_numbers(axes, "axes")
        axis = chosen if chosen or noop_with_empty_axes else None
        return cast(function(wide(x), axis=axis, keepdims=bool(keepdims)), x.dtype)

    return reduce


_REDUCTIONS: dict[str, Callable[..., Array]] = {
    "L1": lambda x, **how: xp.sum(xp.abs(x), **how),
    "L2": lambda x, **how: xp.sqrt(xp.sum(x * x, **how)),
    "LogSum": lambda x, **how: xp.log(xp.sum(x, **how)),
    "LogSumExp": xp.logsumexp,
    "Max": _extreme(xp.max, False),
    "Mean": xp.mean,
    "Min": _extreme(xp.min, True),
    "Prod": xp.prod,
    "Sum": xp.sum,
    "SumSquare": lambda x, **how: xp.sum(x * x, **how),
}
OPS.update({f"Reduce{name}": _reduction(function) for name, function in _REDUCTIONS.items()})


def _position(function: Callable[..., Array]) -> Callable[..., Array]:
    def find(x: Array, axis: int = 0, keepdims: int = 1, select_last_index: int = 0) -> Array:
        if not select_last_index:
            return function(x, axis=axis, keepdims=bool(keepdims))
        return number(shape_of(x)[axis] - 1) - function(xp.flip(x, axis=axis), axis=axis, keepdims=bool(keepdims))

    return find


OPS.update(ArgMax=_position(xp.argmax), ArgMin=_position(xp.argmin))


@op("CumSum")
def _cumulative_sum(x: Array, axis: Array, exclusive: int = 0, reverse: int = 0) -> Array:
    (one,) = whole_numbers(axis, "axis")
    sums = xp.cumulative_sum(
        xp.flip(x, axis=one) if reverse else x, axis=one, dtype=x.dtype, include_initial=bool(exclusive)
    )
    sums = with_shape(sums[(*[slice(None)] * (one % x.ndim), slice(-1))], shape_of(x)) if exclusive else sums
    return xp.flip(sums, axis=one) if reverse else sums


@op("TopK")
def _top_k(x: Array, k: Any, axis: int = -1, largest: int = 1, sorted: int = 1) -> Any:
    return xp.top_k(x, whole_numbers(k, "k")[0], axis, bool(largest))


# ---- products

OPS["MatMul"] = xp.matmul
OPS["Einsum"] = lambda *operands, equation: xp.einsum(equation, *operands)


@op("Gemm")
def _gemm(
    a: Array, b: Array, c: Any = None, alpha: float = 1, beta: float = 1, transA: int = 0, transB: int = 0
) -> Array:
    product = (a.mT if transA and a.ndim > 1 else a) @ (b.T if transB else b)
    product = product if alpha == 1 else product * alpha
    return cast(product if c is None or beta == 0 else product + (c if beta == 1 else c * beta), a.dtype)


# ---- quantized numbers


def _per_block(x: Array, like: Array, axis: int, block_size: int) -> Array:
    """A scale or a zero point, lined up with the array that it is for."""
    if not block_size:
        return xp.reshape(x, ()) if x.shape == (1,) else along(x, axis, like.ndim)
    return xp.take(x, xp.arange(like.shape[axis]) // block_size, axis=axis)


@op("DequantizeLinear")
def _dequantize(
    x: Array, scale: Array, zero: Any = None, axis: int = 1, block_size: int = 0, output_dtype: int = 0
) -> Array:
    steps = cast(x, xp.float32)
    steps = steps if zero is None else steps - cast(_per_block(zero, x, axis, block_size), xp.float32)
    return cast(
        steps * _per_block(scale, x, axis, block_size), dtype_of(output_dtype) if output_dtype else scale.dtype
    )


@op("QuantizeLinear")
def _quantize(
    x: Array,
    scale: Array,
    zero: Any = None,
    axis: int = 1,
    block_size: int = 0,
    output_dtype: int = 0,
    saturate: int = 1,
) -> Array:
    steps = wide(xp.round(cast(x, scale.dtype) / _per_block(scale, x, axis, block_size)))
    if zero is None:
        return cast(steps, dtype_of(output_dtype) if output_dtype else xp.uint8)
    return cast(steps + cast(_per_block(zero, x, axis, block_size), steps.dtype), zero.dtype)


@op("DynamicQuantizeLinear")
def _quantize_dynamically(x: Array) -> Any:
    low, high = xp.minimum(xp.min(x), 0), xp.maximum(xp.max(x), 0)
    scale = xp.where(high == low, 1, (high - low) / 255)
    zero = cast(xp.round(-low / scale), xp.uint8)
    return _quantize(x, scale, zero), scale, zero


@op("MatMulInteger")
def _integer_product(a: Array, b: Array, a_zero: Any = None, b_zero: Any = None) -> Array:
    """Float64 holds every sum exactly, and has the faster product."""
    left, right = cast(a, xp.float64), cast(b, xp.float64)
    left = left if a_zero is None else left - (a_zero[:, None] if a_zero.ndim == 1 else a_zero)
    return cast(cast(left @ (right if b_zero is None else right - b_zero), xp.int64), xp.int32)
