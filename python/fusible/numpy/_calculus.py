"""Differences, integrals, interpolation, convolution and polynomials."""

from typing import Any, cast

import numpy as np

from .. import _core
from .. import _standard as xp
from .._core import Array
from ._dispatch import (
    ArrayLike,
    Axes,
    along,
    array_of,
    axes_of,
    axis_of,
    cast_to,
    filled,
    flattened,
    implements,
    inexact,
    is_plain,
    operand,
    real_array_of,
    require,
)
from ._shapes import atleast_1d

__all__ = ["convolve", "correlate", "diff", "gradient", "interp", "polyval", "trapezoid"]

_FEW_TAPS = 12  # on a long signal, these are quickest as one fused sum
_MOST_TAPS = 64  # each tap is an op, so NumPy's dot products are faster for a longer filter
_LONG_SIGNAL = 1 << 16  # from here on, padding it takes longer than summing its ends by themselves


@implements
def diff(a: ArrayLike, n: int = 1, axis: int = -1, prepend: ArrayLike = None, append: ArrayLike = None) -> Array:
    """Each element minus the one before it along an axis, `n` times over. Booleans give whether they differ."""
    if n == 0:
        return cast(Array, a)
    x = array_of(a)
    before, after = (None if piece is None else array_of(piece) for piece in (prepend, append))
    return xp.diff(x, axis=axis, n=n, prepend=before, append=after)


def _slopes(f: Array, spacing: Any, edge_order: int) -> Array:
    """The derivative along the last axis. `spacing` is a number, or the gaps between the samples."""
    if f.shape[-1] <= edge_order:
        raise ValueError(f"gradient: {f.shape[-1]} samples are too few for edge_order={edge_order}")
    chords = (f[..., 1:] - f[..., :-1]) / spacing
    first, last = chords[..., :1], chords[..., -1:]
    inner = (f[..., 2:] - f[..., :-2]) / (spacing[1:] + spacing[:-1] if np.ndim(spacing) else 2.0 * spacing)
    if np.ndim(spacing):  # between equal gaps a sample takes no part in its own slope, even if it is NaN
        uneven = (spacing[1:] * chords[..., :-1] + spacing[:-1] * chords[..., 1:]) / (spacing[1:] + spacing[:-1])
        if _core.is_traced(spacing):  # a term that is +0 between equal gaps, but has their derivative
            bend = chords[..., :-1] - chords[..., 1:]
            skew = (spacing[:-1] - spacing[1:]) / (spacing[1:] + spacing[:-1])
            inner = inner - (skew * xp.where(xp.isfinite(bend), bend, 0) + 0.0)
        inner = xp.where(xp.all(spacing == spacing[0]), inner, uneven)
    if edge_order == 2:  # a parabola's slope is linear, and equals that of a chord at the chord's middle
        first, last = 2 * first - inner[..., :1], 2 * last - inner[..., -1:]
    return cast_to(xp.concat([first, inner, last], axis=-1), f.dtype)


@implements
def gradient(f: ArrayLike, *varargs: ArrayLike, axis: Axes = None, edge_order: int = 1) -> Any:
    """Central differences along each axis, for a spacing or for the coordinates of the samples."""
    x = array_of(f)
    require(x.dtype != bool and edge_order in (1, 2), "booleans, or this edge_order")
    axes, spacings = axes_of("gradient", axis, x.ndim), [*map(operand, varargs)] or [1.0]
    spacings *= len(axes) if len(spacings) == 1 and np.ndim(spacings[0]) == 0 else 1
    if len(spacings) != len(axes):
        raise TypeError(f"gradient: got {len(spacings)} spacings for {len(axes)} axes")
    results = []
    for one, spacing in zip(axes, spacings, strict=True):
        if np.shape(spacing) not in ((), (x.shape[one],)):
            raise ValueError(
                f"gradient: coordinates of shape {spacing.shape} do not fit an extent of {x.shape[one]}"
            )
        gaps = xp.diff(inexact(spacing)) if np.ndim(spacing) else spacing
        results.append(xp.moveaxis(_slopes(xp.moveaxis(inexact(x), one, -1), gaps, edge_order), -1, one).copy())
    return results[0] if len(results) == 1 else tuple(results)


@implements
def trapezoid(y: ArrayLike, x: ArrayLike = None, dx: ArrayLike = 1.0, axis: int = -1) -> Array:
    """The integral along an axis by the trapezoidal rule."""
    values, widths = array_of(y), operand(dx)
    last = axis_of("trapezoid", axis, values.ndim)
    if x is not None:
        points = array_of(x)
        widths = (
            diff(points)[(..., *[None] * (values.ndim - 1 - last))] if points.ndim == 1 else diff(points, 1, axis)
        )
    return xp.sum(widths * (along(values, last, np.s_[1:]) + along(values, last, np.s_[:-1])) / 2.0, axis=axis)


def _interpolated(x: Array, knots: Array, values: Array, left: Array, right: Array) -> Array:
    result = values[-1]
    if len(knots) > 1:
        below = xp.clip(xp.searchsorted(knots, x, side="right") - 1, 0, len(knots) - 2)
        x0, x1, y0, y1 = (
            xp.take(part, below, mode="clip") for part in (knots[:-1], knots[1:], values[:-1], values[1:])
        )
        slope = (y1 - y0) / (x1 - x0)
        # With an infinite value, a line from one end can be NaN where that from the other is not.
        rise, backward = slope * (x - x0), slope * (x - x1) + y1
        forward = xp.where(x == x0, y0 - (0 - rise), rise + y0)  # the first keeps a -0.0, and has the same slope
        line = xp.where(xp.isnan(forward), backward, forward)
        exact = xp.where((x == x0) | ((y0 == y1) & ~xp.isnan(x)), y0, line)
        result = xp.where(x == knots[-1], result, xp.where(xp.isnan(forward), exact, line))
    return xp.where(x < knots[0], left, xp.where(x > knots[-1], right, result))


def _near(x: Array, knots: Array, values: Array) -> tuple[Array, Array]:
    """The part of a table that `x` needs. For one point that is two rows, so the others may stay pending."""
    if _core.numpy.is_under_transform() or x.size != 1 or len(knots) < 2 or x.device != "cpu":
        return knots, values
    below = min(max(int(xp.searchsorted(knots, flattened(x)[0], side="right")) - 1, 0), len(knots) - 2)
    return knots[below : below + 2], _core.numpy.glimpse(values[below : below + 2])


@implements
def interp(x: ArrayLike, xp: ArrayLike, fp: ArrayLike, left: Any = None, right: Any = None) -> Array:
    """The piecewise linear function through the points (xp, fp), at x. `xp` must rise."""

    def read(given: ArrayLike) -> Array:
        return cast_to(real_array_of(given), np.float64)

    knots, values = read(xp), read(fp)
    if knots.ndim != 1 or knots.shape != values.shape or len(knots) == 0:
        raise ValueError(f"interp: xp and fp must be vectors of one length, not {knots.shape} and {values.shape}")
    points = read(x)
    knots, values = _near(points, knots, values)
    ends = values[0] if left is None else read(left), values[-1] if right is None else read(right)
    return _interpolated(points, knots, values, *ends)


def _convolved(function: str, x: Array, y: Array, mode: str, leans_right: bool = False) -> Array:
    if x.ndim != 1 or y.ndim != 1 or x.size == 0 or y.size == 0:
        raise ValueError(f"{function}: expected two vectors with elements, but got shapes {x.shape} and {y.shape}")
    signal, taps = (x, y) if len(x) >= len(y) else (y, x)
    require(mode in ("full", "same", "valid") and np.float16 not in (x.dtype, y.dtype), "this mode, or float16")
    reach = len(taps) - 1
    before = {"full": reach, "same": (reach + 1 - leans_right) // 2, "valid": 0}[mode]
    after = reach - before if mode == "same" else before
    # An infinite tap times the padding is not part of the sum.
    may_pad = _core.peek(taps) is not None and bool(xp.all(xp.isfinite(taps))) if before or after else True
    fuses_well = len(taps) <= _FEW_TAPS and len(signal) >= _LONG_SIGNAL
    dtype = xp.result_type(x, y)
    if may_pad and not fuses_well and dtype.kind == "f" and is_plain(x) and is_plain(y):
        return _core.sliding_sums(cast_to(signal, dtype), cast_to(taps, dtype)[::-1], before, after)
    require(len(taps) <= _MOST_TAPS or _core.is_traced(x) or _core.is_traced(y), "a filter this long")

    def sums(line: Array, before: int = 0, after: int = 0) -> Array:
        inside = None if may_pad or not before + after else xp.pad(filled(len(line), 1, bool), (before, after))
        line = xp.pad(line, (before, after)) if before + after else line
        count, total = len(line) - reach, filled((), False)
        if not _core.is_traced(line):
            xp.eval(line)
        for i, tap in enumerate(taps[::-1]):
            term = line[i : i + count] * tap
            total = (term if inside is None else xp.where(inside[i : i + count], term, False)) + total
        return total

    if len(signal) < _LONG_SIGNAL or not before + after:
        return sums(signal, before, after)
    return xp.concat([sums(signal[:reach], before, 0), sums(signal), sums(signal[len(signal) - reach :], 0, after)])


@implements
def convolve(a: ArrayLike, v: ArrayLike, mode: str = "full") -> Array:
    """The discrete convolution of two vectors."""
    return _convolved("convolve", atleast_1d(array_of(a)), atleast_1d(array_of(v)), mode)


@implements
def correlate(a: ArrayLike, v: ArrayLike, mode: str = "valid") -> Array:
    """The sums of products of `a` with the conjugate of `v`, at each shift."""
    x, y = array_of(a), array_of(v)
    return _convolved("correlate", x, xp.conj(xp.flip(y)), mode, leans_right=x.size < y.size)


@implements
def polyval(p: ArrayLike, x: ArrayLike) -> Array:
    """The polynomial with these coefficients, highest power first, at x."""
    points = array_of(x)
    result = xp.zeros_like(points)
    for coefficient in array_of(p):
        result = result * points + coefficient
    return result
