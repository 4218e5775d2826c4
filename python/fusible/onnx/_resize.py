"""Resizing, an axis at a time. Each new element is a weighted sum of a few old ones."""

import math
from dataclasses import dataclass
from fractions import Fraction
from typing import Any

from .. import _standard as xp
from .._core import Array
from ._extents import Extent, quotient, written
from ._values import along, cast, known, number, op, shape_of, wide


@dataclass
class _Sampling:
    mode: str = "nearest"
    coordinate_transformation_mode: str = "half_pixel"
    nearest_mode: str = "round_prefer_floor"
    antialias: int = 0
    cubic_coeff_a: float = -0.75
    exclude_outside: int = 0
    extrapolation_value: float = 0.0

    def _places(self, old: Array, count: Any, scale: Any, region: Any) -> Any:
        """Where each new element lies among the old ones."""
        i, new, how = (
            xp.arange(written(count), dtype=xp.float64),
            number(count),
            self.coordinate_transformation_mode,
        )
        steps = xp.where(new > 1, new - 1, 1)
        if how == "asymmetric":
            return i / scale
        if how == "align_corners":
            return i * (old - 1) / steps
        if how == "tf_crop_and_resize":
            start, end = region
            return (start + (end - start) * xp.where(new > 1, i / steps, 0.5)) * (old - 1)
        centres = (i + 0.5) / scale - 0.5
        return {
            "half_pixel": centres,
            "half_pixel_symmetric": centres + (old - new / scale) / 2,
            "pytorch_half_pixel": xp.where(new > 1, centres, 0),
            "tf_half_pixel_for_nn": centres + 0.5,
        }[how]

    def _weight(self, distance: Array) -> Array:
        if self.mode == "linear":
            return xp.maximum(1 - distance, 0)
        a = self.cubic_coeff_a
        near = ((a + 2) * distance - (a + 3)) * distance * distance + 1
        return xp.where(
            distance <= 1, near, xp.where(distance < 2, a * (((distance - 5) * distance + 8) * distance - 4), 0)
        )

    def resized(self, x: Array, axis: int, count: Any, scale: Any, region: Any) -> Array:
        old = number(shape_of(x)[axis])
        places = self._places(old, count, scale, region)

        def at(positions: Array) -> Array:
            return xp.take(x, cast(positions, xp.int64), axis=axis, mode="clip")

        if self.mode == "nearest":
            shift = {"round_prefer_floor": -0.5, "round_prefer_ceil": 0.5, "floor": 0, "ceil": 0}[self.nearest_mode]
            rounds_up = self.nearest_mode in ("round_prefer_floor", "ceil")
            result = at(xp.ceil(places + shift) if rounds_up else xp.floor(places + shift))
        else:
            if self.antialias and isinstance(scale, Array):
                raise ValueError("with antialias, its scale must not depend on a symbolic extent")
            narrowing = min(scale, 1) if self.antialias else 1
            reach = math.ceil({"linear": 1, "cubic": 2}[self.mode] / narrowing)
            taps = [xp.floor(places) + k for k in range(1 - reach, reach + 1)]
            weights = [self._weight(xp.abs(places - tap) * narrowing) for tap in taps]
            if self.exclude_outside:
                weights = [xp.where((tap >= 0) & (tap < old), w, 0) for tap, w in zip(taps, weights, strict=True)]
            total = sum(weights[1:], weights[0])
            terms = [
                at(tap) * along(cast(w / total, x.dtype), axis, x.ndim)
                for tap, w in zip(taps, weights, strict=True)
            ]
            result = sum(terms[1:], terms[0])
        if region is None:
            return result
        return xp.where(along((places < 0) | (places > old - 1), axis, x.ndim), self.extrapolation_value, result)


@op("Resize")
def _resize(
    x: Array,
    roi: Any = None,
    scales: Any = None,
    sizes: Any = None,
    *,
    axes: Any = None,
    keep_aspect_ratio_policy: str = "stretch",
    opset: int,
    **attributes: Any,
) -> Array:
    if opset < 11:
        roi, scales, attributes = (
            None,
            roi,
            {"coordinate_transformation_mode": "asymmetric", "nearest_mode": "floor", **attributes},
        )
    how, axes = _Sampling(**attributes), axes or list(range(x.ndim))
    old = [shape_of(x)[axis] for axis in axes]
    if sizes is None or not (counts := known(sizes, "sizes")):
        factors = known(scales, "scales")
        ratios = [Fraction(f) for f in factors]
        counts = [quotient(n * r.numerator, r.denominator) for n, r in zip(old, ratios, strict=True)]
    else:
        factors = [
            1
            if new == n
            else number(new) / number(n)
            if isinstance(new, Extent) or isinstance(n, Extent)
            else new / n
            for new, n in zip(counts, old, strict=True)
        ]
        if keep_aspect_ratio_policy != "stretch":
            factors = [(min if keep_aspect_ratio_policy == "not_larger" else max)(factors)] * len(axes)
            counts = [int(factors[0] * n + 0.5) for n in old]
    crops = how.coordinate_transformation_mode == "tf_crop_and_resize"
    y = x if how.mode == "nearest" else wide(x) if x.dtype.kind == "f" else cast(x, xp.float64)
    for i, axis in enumerate(axes):
        if crops or isinstance(factors[i], Array) or factors[i] != 1:
            y = how.resized(y, axis, counts[i], factors[i], (roi[i], roi[len(axes) + i]) if crops else None)
    return cast(y if y.dtype is x.dtype or x.dtype.kind == "f" else xp.round(y), x.dtype)
