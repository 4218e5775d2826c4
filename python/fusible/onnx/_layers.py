"""Convolution, pooling and normalisation."""

import functools
import math
from collections.abc import Callable, Sequence
from typing import Any

from .. import _core
from .. import _standard as xp
from .._core import Array
from ._extents import Extent, quotient
from ._model import dtype_of
from ._values import OPS, along, cast, known, number, op, shape_of, wide, with_shape


class _Windows:
    """The attributes that place windows, with their defaults."""

    def __init__(
        self,
        x: Array,
        kernel_shape: Sequence[int],
        auto_pad: str = "NOTSET",
        dilations: Any = None,
        pads: Any = None,
        strides: Any = None,
    ) -> None:
        rank = len(kernel_shape)
        self.image, self.auto_pad = shape_of(x)[2:], auto_pad
        self.stride, self.dilation = strides or [1] * rank, dilations or [1] * rank
        self.spans = [(size - 1) * step + 1 for size, step in zip(kernel_shape, self.dilation, strict=True)]
        self.padding = list(zip(pads[:rank], pads[rank:], strict=True)) if pads else [(0, 0)] * rank

    def share(self, totals: Sequence[Any]) -> None:
        """Puts half of each padding at each end."""
        if any(isinstance(total, Extent) for total in totals):
            raise ValueError("its padding would depend on a symbolic extent")
        halves = [(total // 2, total - total // 2) for total in totals]
        self.padding = halves if self.auto_pad == "SAME_UPPER" else [(b, a) for a, b in halves]

    def slide(self, layer: Callable[..., Array], ceil_mode: int = 0) -> Array:
        if self.auto_pad.startswith("SAME"):
            axes = list(zip(self.image, self.stride, self.spans, strict=True))
            totals = [(quotient(n + step - 1, step) - 1) * step + span - n for n, step, span in axes]
            self.share([total if isinstance(total, Extent) else max(total, 0) for total in totals])
        result = layer(stride=self.stride, padding=self.padding, dilation=self.dilation)
        counts = [
            quotient(n + before + (min(after + step, span) - 1 if ceil_mode else after) - span + step, step)
            for n, (before, after), step, span in zip(
                self.image, self.padding, self.stride, self.spans, strict=True
            )
        ]
        return with_shape(result, [*shape_of(result[(..., *[0] * len(counts))]), *counts])


@op("Conv")
def _conv(x: Array, w: Array, b: Any = None, *, group: int = 1, kernel_shape: Any = None, **where: Any) -> Array:
    return _Windows(x, w.shape[2:], **where).slide(lambda **how: xp.nn.conv(x, w, b, groups=group, **how))


@op("ConvTranspose")
def _conv_transpose(
    x: Array,
    w: Array,
    b: Any = None,
    *,
    group: int = 1,
    kernel_shape: Any = None,
    output_padding: Any = None,
    output_shape: Any = None,
    **where: Any,
) -> Array:
    """The result may be longer than the windows reach, and there it has only the bias."""
    how = _Windows(x, w.shape[2:], **where)
    axes = zip(how.image, how.stride, how.spans, output_padding or [0] * len(how.spans), strict=True)
    longest = [(n - 1) * step + span + more for n, step, span, more in axes]
    if output_shape or how.auto_pad.startswith("SAME"):
        wanted = output_shape or [n * step for n, step in zip(how.image, how.stride, strict=True)]
        how.share([n - m for n, m in zip(longest, wanted[-len(longest) :], strict=True)])
        how.padding = [ends if sum(ends) >= 0 else (0, sum(ends)) for ends in how.padding]
    cut = [(before, max(after, 0)) for before, after in how.padding]
    result = xp.nn.conv_transpose(x, w, None, how.stride, cut, output_padding or 0, group, how.dilation)
    result = xp.pad(result, [(0, 0), (0, 0), *((0, max(-after, 0)) for _, after in how.padding)])
    extents = [n - sum(ends) for n, ends in zip(longest, how.padding, strict=True)]
    result = with_shape(result, [shape_of(x)[0], w.shape[1] * group, *extents])
    return result if b is None else result + along(b, 1, x.ndim)


def _pool(layer: Callable[..., Array], x: Array, kernel_shape: Any, ceil_mode: int = 0, **where: Any) -> Array:
    windows = _Windows(x, kernel_shape, **where)
    overhangs = bool(ceil_mode) and not windows.auto_pad.startswith("SAME")
    return windows.slide(lambda **how: layer(x, kernel_shape, ceil_mode=overhangs, **how), overhangs)


@op("MaxPool")
def _max_pool(x: Array, *, storage_order: int = 0, outputs: int, **where: Any) -> Any:
    """The position of each greatest element is the derivative along the positions."""
    if outputs == 1:
        return _pool(xp.nn.max_pool, x, **where)
    order = [0, 1, *(range(x.ndim - 1, 1, -1) if storage_order else range(2, x.ndim))]
    positions = xp.zeros((), xp.float64)
    for axis in order:
        positions = positions * number(shape_of(x)[axis]) + _core.coordinates(x, axis)
    values, found = xp.jvp(lambda y: _pool(xp.nn.max_pool, y, **where), (cast(x, xp.float64),), (positions,))
    return cast(values, x.dtype), cast(found, xp.int64)


@op("AveragePool")
def _average_pool(x: Array, *, count_include_pad: int = 0, **where: Any) -> Array:
    """Undilated, a window's overhang never counts, as in the frameworks that export this op. They have no dilated
    form, and there the standard's own tests count it."""
    counts_all = count_include_pad and max(where.get("dilations", [1])) > 1
    divisor = math.prod(where["kernel_shape"]) if counts_all else None
    layer = functools.partial(xp.nn.avg_pool, count_include_pad=bool(count_include_pad), divisor_override=divisor)
    return _pool(layer, x, **where)


OPS["GlobalAveragePool"] = lambda x: xp.mean(x, axis=tuple(range(2, x.ndim)), keepdims=True)
OPS["GlobalMaxPool"] = lambda x: xp.max(x, axis=tuple(range(2, x.ndim)), keepdims=True)


@op("Dropout")
def _dropout(x: Array, ratio: Any = 0.5, training_mode: Any = None, seed: int = 0) -> Any:
    if training_mode is not None and known(training_mode, "mode") and (ratio is None or known(ratio, "ratio") != 0):
        raise ValueError("it would draw random numbers; export the model for inference")
    return x, xp.ones_like(x, xp.bool)


# ---- normalisation


def _over_classes(function: Callable[[Array, int], Array]) -> Callable[..., Array]:
    """Before opset 13, all the axes from one on count as one."""

    def call(x: Array, axis: int | None = None, *, opset: int) -> Array:
        axis = axis if axis is not None else -1 if opset >= 13 else 1
        if opset >= 13 or axis % x.ndim == x.ndim - 1:
            return function(x, axis)
        shape = shape_of(x)
        return with_shape(function(with_shape(x, [*shape[:axis], math.prod(shape[axis:])]), -1), shape)

    return call


def _log_softmax(x: Array, axis: int) -> Array:
    """The greatest term of the sum is 1, and is kept apart so that it does not hide the others."""
    shifted = wide(x) - xp.stop_gradient(xp.max(x, axis=axis, keepdims=True))
    ones = cast(shifted == 0, shifted.dtype)
    rest, count = (xp.sum(terms, axis=axis, keepdims=True) for terms in (xp.exp(shifted) - ones, ones))
    return cast(shifted - xp.log1p(rest + (count - 1)), x.dtype)


OPS["Softmax"] = _over_classes(xp.softmax)
OPS["LogSoftmax"] = _over_classes(_log_softmax)
OPS["Hardmax"] = _over_classes(
    lambda x, axis: cast(_core.coordinates(x, axis) == xp.argmax(x, axis=axis, keepdims=True), x.dtype)
)


def _standardised(x: Array, first: int, epsilon: float) -> tuple[Array, Array, Array]:
    """Over the axes from one on. It also gives the mean, and the reciprocal of the deviation."""
    axes = tuple(range(first % x.ndim, x.ndim))
    mean = xp.mean(x := wide(x), axis=axes, keepdims=True)
    factor = xp.rsqrt(xp.mean(xp.square(centred := x - mean), axis=axes, keepdims=True) + epsilon)
    return centred * factor, mean, factor


@op("LayerNormalization")
def _layer_norm(
    x: Array, scale: Array, b: Any = None, axis: int = -1, epsilon: float = 1e-5, stash_type: int = 1
) -> Any:
    y, *statistics = _standardised(x, axis, epsilon)
    return cast(y * scale if b is None else y * scale + b, x.dtype), *(
        cast(z, dtype_of(stash_type)) for z in statistics
    )


@op("RMSNormalization")
def _rms_norm(x: Array, scale: Array, axis: int = -1, epsilon: float = 1e-5, stash_type: int = 1) -> Array:
    squares = xp.mean(xp.square(wide(x)), axis=tuple(range(axis % x.ndim, x.ndim)), keepdims=True)
    return cast(x * xp.rsqrt(squares + epsilon) * scale, scale.dtype)


def _by_channel(y: Array, scale: Array, b: Array, dtype: Any) -> Array:
    return cast(y * along(scale, 1, y.ndim) + along(b, 1, y.ndim), dtype)


@op("InstanceNormalization")
def _instance_norm(x: Array, scale: Array, b: Array, epsilon: float = 1e-5) -> Array:
    return _by_channel(_standardised(x, 2, epsilon)[0], scale, b, x.dtype)


@op("GroupNormalization")
def _group_norm(
    x: Array, scale: Array, b: Array, *, num_groups: int, epsilon: float = 1e-5, stash_type: int = 1
) -> Array:
    """Before opset 21, the scale and the bias have an entry for each group."""
    n, channels, *rest = shape = shape_of(x)
    y = _standardised(with_shape(x, [n, num_groups, quotient(channels, num_groups), *rest]), 2, epsilon)[0]
    return with_shape(
        _by_channel(y if scale.shape == (num_groups,) else with_shape(y, shape), scale, b, x.dtype), shape
    )


@op("BatchNormalization")
def _batch_norm(
    x: Array,
    scale: Array,
    b: Array,
    mean: Array,
    variance: Array,
    epsilon: float = 1e-5,
    momentum: float = 0.9,
    training_mode: int = 0,
    spatial: int = 1,
) -> Any:
    if not spatial:
        raise ValueError("its statistics must be for whole channels")
    running = []
    if training_mode:
        axes = (0, *range(2, x.ndim))
        own = xp.mean(wide(x), axis=axes), xp.var(wide(x), axis=axes)
        running = [
            cast(old * momentum + new * (1 - momentum), old.dtype)
            for old, new in zip((mean, variance), own, strict=True)
        ]
        mean, variance = own
    factor = scale * xp.rsqrt(wide(variance) + epsilon)
    return _by_channel(wide(x) - along(mean, 1, x.ndim), factor, b, x.dtype), *running


@op("LpNormalization")
def _lp_norm(x: Array, axis: int = -1, p: int = 2) -> Array:
    norms = xp.linalg.vector_norm(x, axis=axis, keepdims=True, ord=p)
    return x / xp.where(norms == 0, 1, norms)


@op("LRN")
def _local_response_norm(
    x: Array, *, size: int, alpha: float = 1e-4, beta: float = 0.75, bias: float = 1.0
) -> Array:
    means = xp.nn.avg_pool(xp.moveaxis(xp.square(wide(x)), 1, -1), (size,), 1, [((size - 1) // 2, size // 2)])
    return cast(x / (bias + alpha * xp.moveaxis(means, -1, 1)) ** beta, x.dtype)
