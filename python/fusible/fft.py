"""Discrete Fourier transforms.

A length `n`, or one in `s`, cuts its axis short or pads it with zeros first. `norm` names the direction that is
divided by the length, and with "ortho" both are divided by its square root.
"""

from collections.abc import Sequence
from typing import Any, Literal, TypeAlias

from numpy.typing import DTypeLike

from . import _core
from ._core import Array
from ._creation import placed
from ._products import Functions

__all__ = [
    "fft", "fftfreq", "fftn", "fftshift", "hfft", "ifft", "ifftn", "ifftshift", "ihfft", "irfft", "irfftn", "rfft",
    "rfftfreq", "rfftn",
]  # fmt: skip

_Norm: TypeAlias = Literal["backward", "ortho", "forward"]
_native: Functions = _core.fft


def fft(x: Any, /, *, n: int | None = None, axis: int = -1, norm: _Norm = "backward") -> Array:
    """The transform along one axis."""
    return _native.fft(x, n, axis, norm)


def ifft(x: Any, /, *, n: int | None = None, axis: int = -1, norm: _Norm = "backward") -> Array:
    """The inverse of `fft`."""
    return _native.ifft(x, n, axis, norm)


def rfft(x: Any, /, *, n: int | None = None, axis: int = -1, norm: _Norm = "backward") -> Array:
    """The first n // 2 + 1 terms of the transform of a real array. The others are their conjugates."""
    return _native.rfft(x, n, axis, norm)


def irfft(x: Any, /, *, n: int | None = None, axis: int = -1, norm: _Norm = "backward") -> Array:
    """The inverse of `rfft`. `n` is the length of the result, which by default is even."""
    return _native.irfft(x, n, axis, norm)


def hfft(x: Any, /, *, n: int | None = None, axis: int = -1, norm: _Norm = "backward") -> Array:
    """The real transform of a Hermitian signal, from its first half. `n` is as for `irfft`."""
    return _native.hfft(x, n, axis, norm)


def ihfft(x: Any, /, *, n: int | None = None, axis: int = -1, norm: _Norm = "backward") -> Array:
    """The inverse of `hfft`."""
    return _native.ihfft(x, n, axis, norm)


def fftn(
    x: Any, /, *, s: Sequence[int] | None = None, axes: Sequence[int] | None = None, norm: _Norm = "backward"
) -> Array:
    """`fft` along each axis. With `s` alone they are the last ones. A length of -1 is the axis's own."""
    return _native.fftn(x, s, axes, norm)


def ifftn(
    x: Any, /, *, s: Sequence[int] | None = None, axes: Sequence[int] | None = None, norm: _Norm = "backward"
) -> Array:
    """The inverse of `fftn`."""
    return _native.ifftn(x, s, axes, norm)


def rfftn(
    x: Any, /, *, s: Sequence[int] | None = None, axes: Sequence[int] | None = None, norm: _Norm = "backward"
) -> Array:
    """`rfft` along the last of the axes, and `fft` along the others."""
    return _native.rfftn(x, s, axes, norm)


def irfftn(
    x: Any, /, *, s: Sequence[int] | None = None, axes: Sequence[int] | None = None, norm: _Norm = "backward"
) -> Array:
    """The inverse of `rfftn`. `s` gives the lengths of the result."""
    return _native.irfftn(x, s, axes, norm)


def fftfreq(n: int, /, *, d: float = 1.0, dtype: DTypeLike | None = None, device: str | None = None) -> Array:
    """The frequency of each term of `fft`, for `n` samples that are `d` apart."""
    return placed(_native.fftfreq(n, d, float if dtype is None else dtype), device)


def rfftfreq(n: int, /, *, d: float = 1.0, dtype: DTypeLike | None = None, device: str | None = None) -> Array:
    """The frequency of each term of `rfft`."""
    return placed(_native.rfftfreq(n, d, float if dtype is None else dtype), device)


def fftshift(x: Any, /, *, axes: int | Sequence[int] | None = None) -> Array:
    """`x` rolled so that the term of frequency zero is in the middle of each axis."""
    return _native.fftshift(x, axes)


def ifftshift(x: Any, /, *, axes: int | Sequence[int] | None = None) -> Array:
    """The inverse of `fftshift`."""
    return _native.ifftshift(x, axes)
