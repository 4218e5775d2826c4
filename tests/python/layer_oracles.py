"""Convolution and pooling in NumPy, from a table of the pixel that each tap of each window reads."""

import math

import numpy as np

PADDING, OVERHANG = -1, -2


def pixels(image, kernel, stride=1, padding=0, dilation=1, ceil_mode=False):
    """Flat positions, with the shape (windows along each axis ..., taps)."""
    rank = len(kernel)
    stride, padding, dilation = (np.broadcast_to(x, rank) for x in (stride, padding, dilation))
    counts = (np.array(image) + 2 * padding - dilation * (np.array(kernel) - 1) - 1) / stride
    counts = (np.ceil(counts) if ceil_mode else np.floor(counts)).astype(int) + 1
    counts -= ceil_mode & ((counts - 1) * stride >= image + padding)
    if min(counts) < 1:
        raise ValueError("the kernel does not fit")
    starts = np.moveaxis(np.indices(counts), 0, -1) * stride - padding
    at = starts[..., None, :] + np.indices(kernel).reshape(rank, -1).T * dilation
    flat = np.ravel_multi_index(tuple(np.moveaxis(at, -1, 0)), image, mode="clip")
    flat = np.where(((at < 0) | (at >= image)).any(-1), PADDING, flat)
    return np.where((at >= image + padding).any(-1), OVERHANG, flat)


def read(x, table, fill=0):
    rank = table.ndim - 1
    return np.where(table >= 0, x.reshape(*x.shape[:-rank], -1)[..., np.maximum(table, 0)], fill)


def added_up(taps, table, image):
    leading = taps.shape[: -table.ndim]
    total = np.zeros((*leading, math.prod(image) + 2), taps.dtype)
    np.add.at(total, (..., table), taps)
    return total[..., :-2].reshape(*leading, *image)


def _grouped(x, axis, groups):
    return x.reshape(*x.shape[:axis], groups, x.shape[axis] // groups, *x.shape[axis + 1 :])


def _filters(w, groups):
    return _grouped(w.reshape(*w.shape[:2], -1), 0, groups)


def conv(x, w, stride=1, padding=0, dilation=1, groups=1):
    taps = read(x, pixels(x.shape[2:], w.shape[2:], stride, padding, dilation))
    y = np.einsum("ngc...k,gock->ngo...", _grouped(taps, 1, groups), _filters(w, groups))
    return y.reshape(len(x), len(w), *y.shape[3:])


def conv_input(y, w, image, stride=1, padding=0, dilation=1, groups=1):
    table = pixels(image, w.shape[2:], stride, padding, dilation)
    y = np.pad(y, [(0, 0), (0, 0), *((0, m - n) for m, n in zip(table.shape, y.shape[2:], strict=False))])
    taps = np.einsum("ngo...,gock->ngc...k", _grouped(y, 1, groups), _filters(w, groups))
    return added_up(taps.reshape(len(y), groups * w.shape[1], *table.shape), table, image)


def conv_weight(x, y, kernel):
    taps = read(x, pixels(x.shape[2:], kernel))
    taps, y = taps.reshape(*x.shape[:2], -1, taps.shape[-1]), y.reshape(*y.shape[:2], -1)
    return np.einsum("ncpk,nop->ock", taps, y).reshape(y.shape[1], x.shape[1], *kernel)


def conv_transpose(y, w, stride=1, padding=0, output_padding=0, groups=1, dilation=1):
    span = np.multiply(dilation, np.array(w.shape[2:]) - 1) + 1
    image = (np.array(y.shape[2:]) - 1) * stride + span - np.multiply(2, padding) + output_padding
    return conv_input(y, w, tuple(image.tolist()), stride, padding, dilation, groups)


def max_pool(x, kernel, stride=None, padding=0, dilation=1, ceil_mode=False):
    table = pixels(x.shape[-len(kernel) :], kernel, stride or kernel, padding, dilation, ceil_mode)
    return read(x, table, -np.inf).max(-1).astype(x.dtype)


def max_unpool(g, x, kernel, stride=None, padding=0):
    table = pixels(image := x.shape[-len(kernel) :], kernel, stride or kernel, padding)
    first = read(x, table, -np.inf).argmax(-1)[..., None]
    return added_up(np.where(first == np.arange(table.shape[-1]), g[..., None], 0), table, image)


def avg_pool(x, kernel, stride=None, padding=0, ceil_mode=False, count_include_pad=True, divisor_override=None):
    table = pixels(x.shape[-len(kernel) :], kernel, stride or kernel, padding, 1, ceil_mode)
    counts = divisor_override or (table >= (PADDING if count_include_pad else 0)).sum(-1)
    return (read(x, table).sum(-1) / counts).astype(x.dtype)


def avg_unpool(g, x, kernel):
    table = pixels(image := x.shape[-len(kernel) :], kernel, kernel)
    return added_up(np.repeat(g[..., None] / table.shape[-1], table.shape[-1], -1), table, image)
