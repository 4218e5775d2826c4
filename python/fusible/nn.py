"""The layers of neural networks, as functions with PyTorch's argument names and layouts.

Each has gradients, maps with `vmap` and traces. Floats of 16 bits are computed as float32, and rounded once.
"""

from collections.abc import Sequence
from typing import Any, Literal, TypeAlias

import numpy as np

from . import _core
from ._core import Array
from ._creation import Shape
from ._products import Functions

__all__ = ["attention", "avg_pool", "conv", "conv_transpose", "cross_entropy", "gelu", "layer_norm", "max_pool"]

# A number for all spatial axes or for each, where a pair gives that before and that after.
Padding: TypeAlias = int | Sequence[int | tuple[int, int]]

_native: Functions = _core.nn


def _ends(function: str, padding: Any) -> tuple[Any, Any]:
    if isinstance(padding, str):
        raise ValueError(f"{function}: the padding cannot be {padding!r}")
    if not isinstance(padding, tuple | list):
        return padding, padding
    pairs = [one if isinstance(one, tuple | list) else (one, one) for one in padding]
    if any(len(pair) != 2 for pair in pairs):
        raise ValueError(f"{function}: each entry of the padding must be a number or a pair, but it is {padding!r}")
    return [pair[0] for pair in pairs], [pair[1] for pair in pairs]


def _same(weight: Any, stride: Shape, dilation: Shape) -> list[tuple[int, int]]:
    if np.any(np.not_equal(stride, 1)):
        raise ValueError(f"conv: padding='same' needs a stride of 1, not {stride!r}")
    kernel = np.shape(weight)[2:]
    steps = np.ravel(dilation).tolist()
    totals = [(size - 1) * steps[axis % len(steps)] for axis, size in enumerate(kernel)]
    return [(total // 2, total - total // 2) for total in totals]


def _kernel(x: Any, size: Shape) -> Any:
    """One number is the size along every axis after the batch and the channels."""
    return size if np.ndim(size) else (size,) * max(np.ndim(x) - 2, 1)


def conv(
    input: Any,
    weight: Any,
    bias: Any = None,
    stride: Shape = 1,
    padding: Padding | Literal["valid", "same"] = 0,
    dilation: Shape = 1,
    groups: int = 1,
) -> Array:
    """The correlation of (batch, channels, ...) with weights (out channels, channels / groups, ...).

    There are 1 to 3 spatial axes, and the batch axis may be absent. If the channels of the input are adjacent in
    memory, so are those of the result.
    """
    if isinstance(padding, str) and padding in ("valid", "same"):
        padding = _same(weight, stride, dilation) if padding == "same" else 0
    return _native.conv(input, weight, bias, stride, *_ends("conv", padding), dilation, groups)


def conv_transpose(
    input: Any,
    weight: Any,
    bias: Any = None,
    stride: Shape = 1,
    padding: Padding = 0,
    output_padding: Shape = 0,
    groups: int = 1,
    dilation: Shape = 1,
) -> Array:
    """The gradient of `conv` in its input, with weights (channels, out channels / groups, ...)."""
    ends = _ends("conv_transpose", padding)
    return _native.conv_transpose(input, weight, bias, stride, *ends, dilation, output_padding, groups)


def max_pool(
    input: Any,
    kernel_size: Shape,
    stride: Shape | None = None,
    padding: Padding = 0,
    dilation: Shape = 1,
    ceil_mode: bool = False,
) -> Array:
    """The greatest element of each window. The first of equal ones gets the gradient.

    A tuple `kernel_size` pools so many last axes, and a number pools all after the batch and the channels.
    """
    kernel, steps = _kernel(input, kernel_size), () if stride is None else stride
    return _native.max_pool(input, kernel, steps, *_ends("max_pool", padding), dilation, ceil_mode)


def avg_pool(
    input: Any,
    kernel_size: Shape,
    stride: Shape | None = None,
    padding: Padding = 0,
    ceil_mode: bool = False,
    count_include_pad: bool = True,
    divisor_override: int | None = None,
    *,
    dilation: Shape = 1,
) -> Array:
    """The mean of each window. `kernel_size` is as for `max_pool`."""
    kernel, steps, ends = _kernel(input, kernel_size), () if stride is None else stride, _ends("avg_pool", padding)
    return _native.avg_pool(input, kernel, steps, *ends, dilation, ceil_mode, count_include_pad, divisor_override)


def layer_norm(
    input: Any, normalized_shape: Shape, weight: Any = None, bias: Any = None, eps: float = 1e-5
) -> Array:
    """The input with mean 0 and variance 1 over last axes of this shape, times `weight`, plus `bias`."""
    return _native.layer_norm(input, normalized_shape, weight, bias, eps)


def gelu(input: Any, approximate: Literal["none", "tanh"] = "none") -> Array:
    """Each element times the chance that a standard normal number is below it."""
    return _native.gelu(input, approximate)


def attention(
    query: Any,
    key: Any,
    value: Any,
    attn_mask: Any = None,
    dropout_p: float = 0.0,
    is_causal: bool = False,
    *,
    scale: float | None = None,
    enable_gqa: bool = False,
) -> Array:
    """`softmax(query @ key.mT * scale + mask) @ value`, as PyTorch's `scaled_dot_product_attention`.

    A boolean mask is true where a query may see a key. A query that sees none gives zeros. `dropout_p` must be 0.
    """
    if dropout_p != 0:
        raise ValueError("attention: dropout_p must be 0, since random numbers need a key; use softmax for dropout")
    return _native.attention(query, key, value, attn_mask, is_causal, scale, enable_gqa)


def cross_entropy(
    input: Any,
    target: Any,
    weight: Any = None,
    *,
    ignore_index: int = -100,
    reduction: Literal["none", "mean", "sum"] = "mean",
    label_smoothing: float = 0.0,
) -> Array:
    """The loss of logits (batch, classes, ...) or (classes), against class numbers or probabilities."""
    return _native.cross_entropy(input, target, weight, ignore_index, reduction, label_smoothing)
