"""The ops that make arrays, change their shapes, or move their elements."""

import itertools
import math
from typing import Any

import numpy as np

from .. import _core
from .. import _standard as xp
from .._core import Array
from ._extents import Extent, is_negative, least, quotient, written
from ._values import (
    OPS,
    along,
    array,
    as_shape,
    cast,
    common_shape,
    is_known,
    known,
    number,
    op,
    shape_of,
    sizes,
    whole_numbers,
    with_extent,
    with_shape,
)

_ENDLESS = 2**31 - 1  # exporters write at least this for a slice with no end

OPS["Identity"] = lambda x: x
OPS["Shape"] = lambda x, start=0, end=None: sizes(shape_of(x)[start:end])
OPS["Size"] = lambda x: sizes(math.prod(shape_of(x)))
OPS["Transpose"] = lambda x, perm=None: x.T if perm is None else xp.permute_dims(x, perm)
OPS["Unsqueeze"] = lambda x, axes: xp.expand_dims(x, whole_numbers(axes, "axes"))


@op("Constant")
def _constant(
    value: Any = None,
    value_float: Any = None,
    value_floats: Any = None,
    value_int: Any = None,
    value_ints: Any = None,
) -> Any:
    if value_float is not None or value_floats is not None:
        return _core.copy_from(np.array(value_floats if value_float is None else value_float, np.float32))
    return value if value is not None else sizes(value_ints if value_int is None else value_int)


@op("ConstantOfShape")
def _filled(shape: Any, value: Any = None) -> Array:
    extents = as_shape(known(shape, "shape"))
    return xp.zeros(extents, xp.float32) if value is None else xp.full(extents, value.item(), value.dtype)


@op("Range")
def _range(start: Any, limit: Any, delta: Any, stash_type: int = 1) -> Array:
    first, end, step = (np.ravel(known(x, "bounds")).tolist()[0] for x in (start, limit, delta))
    if isinstance(first, Extent) or isinstance(end, Extent):
        count = quotient((end - first) * (1 if step > 0 else -1) + abs(step) - 1, abs(step))
    else:
        count = max(-int((first - end) // step), 0)
    return cast(xp.arange(written(count)) * step + array(start), start.dtype)


@op("Squeeze")
def _squeeze(x: Array, axes: Any = None) -> Array:
    if axes is None and not all(isinstance(n, int) for n in x.shape):
        raise ValueError("without axes, its result would depend on whether a symbolic extent is 1")
    if axes is None:
        return xp.squeeze(x, None)
    dropped = np.lib.array_utils.normalize_axis_tuple(whole_numbers(axes, "axes"), x.ndim)
    return with_shape(x, [n for axis, n in enumerate(shape_of(x)) if axis not in dropped])


@op("Reshape")
def _reshape(x: Array, shape: Any, allowzero: int = 0) -> Array:
    own = shape_of(x)
    extents = [own[i] if n == 0 and not allowzero else n for i, n in enumerate(known(shape, "shape"))]
    if extents.count(-1) == 1:
        extents[extents.index(-1)] = quotient(math.prod(own), -math.prod(extents))
    return with_shape(x, extents)


@op("Flatten")
def _flatten(x: Array, axis: int = 1) -> Array:
    return with_shape(x, [math.prod(shape_of(x)[:axis]), math.prod(shape_of(x)[axis:])])


@op("Expand")
def _expand(x: Array, shape: Any) -> Array:
    extents = known(shape, "shape")
    xp.broadcast_shapes(x.shape, as_shape(extents))  # for its errors
    return xp.broadcast_to(x, as_shape(common_shape([shape_of(x), extents])))


@op("Tile")
def _tile(x: Array, repeats: Any) -> Array:
    pairs = list(zip(known(repeats, "repeats"), shape_of(x), strict=True))
    copies = xp.broadcast_to(x[(None, slice(None)) * x.ndim], as_shape(n for pair in pairs for n in pair))
    return with_shape(copies, map(math.prod, pairs))


@op("Concat")
def _concat(*parts: Array, axis: int) -> Array:
    return with_extent(xp.concat(parts, axis=axis), axis, sum(shape_of(x)[axis] for x in parts))


def _sliced(x: Array, axis: int, start: Any, end: Any, step: int = 1) -> Array:
    """With symbols, the start and a negative end must lie within the axis, or the program raises."""
    extent, before = shape_of(x)[axis], [slice(None)] * (axis % x.ndim)
    if not any(isinstance(n, Extent) for n in (start, end, extent)):
        return x[(*before, slice(max(start, -extent), end, step))]
    if step < 0:
        if (start, step) != (-1, -1) or isinstance(end, Extent) or end > -_ENDLESS:
            raise ValueError("along a symbolic extent, a negative step must reverse the whole axis")
        return xp.flip(x, axis=axis)
    first, last = (n + extent if is_negative(n) else n for n in (start, end))
    if not isinstance(end, Extent) and end >= _ENDLESS:
        last = extent
    elif not is_negative(end) and not isinstance(first, Extent) and last != first + 1:
        last = least(last, extent)
    count = quotient(last - first + step - 1, step)
    if isinstance(start, Extent) or isinstance(end, Extent):
        return xp.take(x, xp.arange(written(count)) * step + number(first), axis=axis)
    return with_extent(x[(*before, slice(start, end, step))], axis, count)


@op("Slice")
def _slice(x: Array, starts: Any, ends: Any, axes: Any = None, steps: Any = None) -> Array:
    bounds = list(zip(known(starts, "starts"), known(ends, "ends"), strict=True))
    for i, axis in enumerate(range(len(bounds)) if axes is None else whole_numbers(axes, "axes")):
        x = _sliced(x, axis, *bounds[i], 1 if steps is None else whole_numbers(steps, "steps")[i])
    return x


@op("Split")
def _split(x: Array, split: Any = None, axis: int = 0, num_outputs: int = 0, *, outputs: int) -> list[Array]:
    extent = shape_of(x)[axis]
    if split is None:
        each = quotient(extent + outputs - 1, outputs)
        split = [each] * (outputs - 1) + [extent - each * (outputs - 1)]
    ends = list(itertools.accumulate(known(split, "split")))
    return [_sliced(x, axis, start, end) for start, end in zip([0, *ends], ends, strict=False)]


@op("Pad")
def _pad(x: Array, pads: Any, value: Any = None, axes: Any = None, mode: Any = "constant") -> Array:
    """A negative amount cuts. It may cut into a constant that is added at the other end."""
    chosen = range(x.ndim) if axes is None else whole_numbers(axes, "axes")
    amounts, fill = whole_numbers(pads, "pads"), xp.reshape(value, ()) if isinstance(value, Array) else value
    options = {"constant_values": fill} if mode == "constant" and fill is not None else {}

    def extended(x: Array, axis: int, before: int, after: int) -> Array:
        widths = [(max(before, 0), max(after, 0)) if i == axis % x.ndim else (0, 0) for i in range(x.ndim)]
        return with_extent(xp.pad(x, widths, mode, **options), axis, shape_of(x)[axis] + sum(widths[axis]))

    def cut(x: Array, axis: int, before: int, after: int) -> Array:
        return _sliced(x, axis, max(-before, 0), after if after < 0 else _ENDLESS)

    for axis, before, after in zip(chosen, amounts[: len(chosen)], amounts[len(chosen) :], strict=True):
        for change in [(cut, extended), (extended, cut)][mode == "constant"] if before or after else ():
            x = change(x, axis, before, after)
    return x


@op("Trilu")
def _triangle(x: Array, k: Any = None, upper: int = 1) -> Array:
    above = _core.coordinates(x, -1) - _core.coordinates(x, -2) - (0 if k is None else xp.reshape(k, ()))
    return xp.where(above >= 0 if upper else above <= 0, x, False)


@op("DepthToSpace")
def _depth_to_space(x: Array, blocksize: int, mode: str = "DCR") -> Array:
    (n, depth, h, w), b = shape_of(x), blocksize
    c = quotient(depth, b * b)
    parts, order = ([b, b, c], (0, 3, 4, 1, 5, 2)) if mode == "DCR" else ([c, b, b], (0, 1, 4, 2, 5, 3))
    return with_shape(xp.permute_dims(with_shape(x, [n, *parts, h, w]), order), [n, c, h * b, w * b])


@op("SpaceToDepth")
def _space_to_depth(x: Array, blocksize: int, mode: str = "DCR") -> Array:
    (n, c, height, width), b = shape_of(x), blocksize
    h, w = quotient(height, b), quotient(width, b)
    order = (0, 3, 5, 1, 2, 4) if mode == "DCR" else (0, 1, 3, 5, 2, 4)
    return with_shape(xp.permute_dims(with_shape(x, [n, c, h, b, w, b]), order), [n, c * b * b, h, w])


# ---- indices


@op("Gather")
def _gather(x: Array, indices: Array, axis: int = 0) -> Array:
    if indices.ndim == 0 and is_known(indices):
        return x[(*[slice(None)] * (axis % x.ndim), known(indices, "index"), ...)]
    return xp.take(x, indices, axis=axis)


def _beside(indices: Array, axis: int) -> tuple[Array, ...]:
    """The index that takes these along one axis, and each element's own position along the others."""
    return tuple(
        indices if i == axis % indices.ndim else _core.coordinates(indices, i) for i in range(indices.ndim)
    )


OPS["GatherElements"] = lambda x, indices, axis=0: x[_beside(indices, axis)]


@op("GatherND")
def _gather_nd(x: Array, indices: Array, batch_dims: int = 0) -> Array:
    columns = [indices[..., i] for i in range(indices.shape[-1])]
    return x[(*(_core.coordinates(columns[0], i) for i in range(batch_dims)), *columns)]


def _scattered(x: Array, index: tuple[Array, ...], updates: Array, reduction: str) -> Array:
    if reduction == "mean":
        sums = _scattered(
            cast(x, {"f": xp.float64, "i": xp.int64}.get(x.dtype.kind, xp.uint64)), index, updates, "add"
        )
        counts = _scattered(xp.ones_like(sums), index, xp.ones_like(updates), "add")
        return cast(sums / counts if x.dtype.kind == "f" else sums // counts, x.dtype)
    result = x.copy()
    if reduction == "none":
        result[index] = updates
    elif reduction == "add":
        xp.add_at(result, index, updates)
    else:
        function = {"mul": "multiply.at", "max": "maximum.at", "min": "minimum.at"}[reduction]
        _core.numpy_at(function, result, tuple(one[None] for one in index), updates[None])
    return result


@op("ScatterElements")
def _scatter_elements(x: Array, indices: Array, updates: Array, axis: int = 0, reduction: str = "none") -> Array:
    return _scattered(x, _beside(indices, axis), updates, reduction)


@op("ScatterND")
def _scatter_nd(x: Array, indices: Array, updates: Array, reduction: str = "none") -> Array:
    return _scattered(x, tuple(indices[..., i] for i in range(indices.shape[-1])), updates, reduction)


@op("OneHot")
def _one_hot(indices: Array, depth: Array, values: Array, axis: int = -1) -> Array:
    count, classes = int(whole_numbers(depth, "depth")[0]), xp.expand_dims(cast(indices, xp.int64), axis)
    is_on = xp.where(classes < 0, classes + count, classes) == along(xp.arange(count), axis, classes.ndim)
    return xp.where(is_on, values[1], values[0])
