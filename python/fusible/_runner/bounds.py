"""How far Fusible's value of one op may be from NumPy's. docs/runner.md states these bounds."""

from typing import Any, NamedTuple

import numpy as np

from .. import numpy as ours
from .operations import FUNCTIONS

_ULPS = 8  # each library may be 4 from the true value
_ACCUMULATE = "sum", "nansum", "cumsum", "prod", "cumprod", "mean", "nanmean", "var", "std", "norm", "trapezoid"


class Op(NamedTuple):
    name: str
    theirs: Any
    ours: Any
    arguments: list[Any]
    keywords: tuple[str, ...]

    def call(self, function: Any, values: list[Any]) -> Any:
        count = len(values) - len(self.keywords)
        return function(*values[:count], **dict(zip(self.keywords, values[count:], strict=True)))


class Difference(Exception):
    pass


def _allowed(op: Op, values: list[Any], expected: Any) -> Any:
    row, is_complex = FUNCTIONS.get(op.name), any(map(np.iscomplexobj, values))
    if row and row.form == "product" and expected.dtype.kind in "fc":
        return (
            (values[0].shape[-1] + _ULPS) * np.finfo(expected.dtype).eps * op.call(op.theirs, [*map(abs, values)])
        )
    if row is None or (row.is_exact and not is_complex) or expected.dtype.kind not in "fc":
        return 0
    eps = np.finfo(expected.dtype).eps
    if "fft" in op.name:  # every term has the error of the largest
        return (
            _ULPS * eps * np.log2(2 + expected.size) * np.max(abs(expected), initial=0, where=np.isfinite(expected))
        )
    if is_complex:
        return _ULPS * (eps * abs(expected) + np.finfo(expected.dtype).smallest_subnormal)
    if op.name == "logaddexp":
        return _ULPS * np.spacing(np.fmax(abs(expected), np.fmax(*map(abs, values))).astype(expected.dtype))
    if row.form in ("pointwise", "power") and op.name != "sinc":
        return _ULPS * np.spacing(abs(expected))
    if op.name not in _ACCUMULATE:
        return eps**0.5 * np.max(abs(expected), initial=0, where=np.isfinite(expected))
    terms = values[0].size if op.name.startswith("cum") else values[0].size / max(expected.size, 1)
    share = min((terms + _ULPS) * eps, eps**0.5)
    magnitudes = abs(values[0].astype(float))
    if op.name in ("var", "std"):  # an error in the mean shows where the values hardly vary
        return share * abs(expected) + (share * magnitudes.max()) ** (2 if op.name == "var" else 1)
    return share * abs(op.call(op.theirs, [magnitudes, *values[1:]]))


def _check(name: str, got: Any, expected: Any, allowed: Any, other: str) -> None:
    if (got.shape, got.dtype) != (expected.shape, expected.dtype):
        raise Difference(
            f"{name}: Fusible gives {got.dtype}{got.shape}, and {other} {expected.dtype}{expected.shape}"
        )
    differs = (got != expected) & ((got == got) | (expected == expected))
    if got.dtype.kind in "fc":
        differs &= ~(np.isfinite(got - expected) & (abs(got - expected) <= allowed))
    if differs.any():
        first = tuple(map(int, np.unravel_index(differs.argmax(), differs.shape)))
        where = f"{differs.sum()} of {differs.size} values differ. At {list(first)}, " if first else ""
        raise Difference(f"{name}: {where}Fusible gives {got[first]}, and {other} {expected[first]}")


def _parts(result: Any) -> list[Any]:
    return [np.asarray(part) for part in (result if isinstance(result, tuple) else [result])]


def check_same(name: str, fused: Any, alone: Any) -> None:
    with np.errstate(all="ignore"):
        for pair in zip(_parts(fused), _parts(alone), strict=True):
            _check(name, pair[0], pair[1], 0, "with no fusion it gives")


def stepwise(op: Op) -> tuple[Any, int]:
    """Fusible's value, and how many ops it took. Both libraries get Fusible's operands, so that no error grows."""
    operands = [stepwise(x) if type(x) is Op else (x, 0) for x in op.arguments]
    values = [value for value, _ in operands]
    with np.errstate(all="ignore"):
        result = op.call(op.ours, [ours.asarray(x) if type(x) is np.ndarray else x for x in values])
        for got, expected in zip(_parts(result), _parts(op.call(op.theirs, values)), strict=True):
            _check(op.name, got, expected, _allowed(op, values, expected), "NumPy")
    return result if isinstance(result, tuple) else np.asarray(result), 1 + sum(count for _, count in operands)
