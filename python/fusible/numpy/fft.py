"""Discrete Fourier transforms, with NumPy's arguments."""

from collections.abc import Callable, Sequence
from typing import Any, cast

import numpy as _np

from .. import _standard as _xp
from .._core import Array
from ._dispatch import ArrayLike, Axes, array_of, cast_to, deliver, implements, require
from ._dispatch import published as _published
from ._proxies import forward as _forward


def _input(name: str, a: ArrayLike) -> Array:
    """The operand in the real or complex dtype that the transform takes."""
    x = array_of(a)
    require(x.dtype != _np.float16, "float16 here")
    takes_real = name.startswith(("rfft", "ihfft"))
    if takes_real and x.dtype.kind == "c":
        raise TypeError(f"{name}: expected real numbers, but got {x.dtype}")
    return cast_to(x, _np.result_type(x.dtype, 1.0 if takes_real else 1j))


def _defined(function: Callable[..., Array], name: str, doc: str) -> Callable[..., Array]:
    function.__name__, function.__qualname__, function.__doc__ = name, name, doc
    return implements(function, _np.fft)


def _into(out: Any, name: str, *arguments: Any) -> Array:
    """The bits that the call has without `out`, which for a small array are those of NumPy's routine."""
    return deliver(name, array_of(globals()[name](*arguments)), out)


def _one_axis(name: str, doc: str) -> Callable[..., Array]:
    def transform(
        a: ArrayLike, n: int | None = None, axis: int = -1, norm: str | None = None, out: Any = None
    ) -> Array:
        if out is not None:
            return _into(out, name, a, n, axis, norm)
        return cast(Array, getattr(_xp.fft, name)(_input(name, a), n=n, axis=axis, norm=norm or "backward"))

    return _defined(transform, name, doc)


def _several_axes(name: str, doc: str) -> Callable[..., Array]:
    def transform(
        a: ArrayLike,
        s: Sequence[int] | None = None,
        axes: Sequence[int] | None = (-2, -1) if name.endswith("2") else None,
        norm: str | None = None,
        out: Any = None,
    ) -> Array:
        if out is not None:
            return _into(out, name, a, s, axes, norm)
        axes = range(-len(s), 0) if axes is None and s is not None else axes
        require(axes is None or len(set(axes)) == len(axes) > 0, "repeated axes, or none")
        sizes, order = (None if given is None else tuple(given) for given in (s, axes))
        direct = getattr(_xp.fft, name[:-1] + "n")
        return cast(Array, direct(_input(name, a), s=sizes, axes=order, norm=norm or "backward"))

    return _defined(transform, name, doc)


fft = _one_axis("fft", "The transform along an axis.")
ifft = _one_axis("ifft", "The inverse of `fft`.")
rfft = _one_axis("rfft", "The transform of real numbers along an axis, without the negative frequencies.")
irfft = _one_axis("irfft", "The inverse of `rfft`.")
hfft = _one_axis("hfft", "The real transform of half of a signal that has Hermitian symmetry.")
ihfft = _one_axis("ihfft", "The inverse of `hfft`.")
fft2 = _several_axes("fft2", "The transform along two axes.")
ifft2 = _several_axes("ifft2", "The inverse of `fft2`.")
rfft2 = _several_axes("rfft2", "The transform of real numbers along two axes.")
irfft2 = _several_axes("irfft2", "The inverse of `rfft2`.")
fftn = _several_axes("fftn", "The transform along several axes.")
ifftn = _several_axes("ifftn", "The inverse of `fftn`.")
rfftn = _several_axes("rfftn", "The transform of real numbers along several axes.")
irfftn = _several_axes("irfftn", "The inverse of `rfftn`.")


def _implements(function: Callable[..., Array]) -> Callable[..., Array]:
    return implements(function, _np.fft)


@_implements
def fftfreq(n: int, d: float = 1.0, device: Any = None) -> Array:
    """The frequency of each element of `fft`, for samples that are `d` apart."""
    return _xp.fft.fftfreq(n, d=float(d), device=device)


@_implements
def rfftfreq(n: int, d: float = 1.0, device: Any = None) -> Array:
    """The frequency of each element of `rfft`, for samples that are `d` apart."""
    return _xp.fft.rfftfreq(n, d=float(d), device=device)


@_implements
def fftshift(x: ArrayLike, axes: Axes = None) -> Array:
    """A spectrum with frequency 0 moved to the middle."""
    return _xp.fft.fftshift(array_of(x), axes=axes)


@_implements
def ifftshift(x: ArrayLike, axes: Axes = None) -> Array:
    """The inverse of `fftshift`."""
    return _xp.fft.ifftshift(array_of(x), axes=axes)


globals().update(_published(_np.fft))
__getattr__, __dir__ = _forward(__name__)
