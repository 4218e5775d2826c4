"""NumPy's random numbers, as our arrays. NumPy draws them, so a seed gives NumPy's stream."""

from collections.abc import Callable
from typing import Any

import numpy as _np

from .. import _core
from .._core import Array
from .._fallback import Exchange as _Exchange
from .._fallback import call_numpy as _call_numpy
from ._proxies import forward as _forward


def _draw(name: str, function: Callable[..., Any], arguments: tuple[Any, ...], options: dict[str, Any]) -> Any:
    if name == "shuffle" and arguments and not isinstance(arguments[0], Array):
        return function(*arguments, **options)  # a list of arrays is shuffled itself
    return _core.numpy.as_ndarrays(_call_numpy(f"random.{name}", function, arguments, options, None))


def _add_methods(ours: type, original: type) -> None:
    """NumPy's methods call each other, so they run on a plain generator that has the same bits."""

    def add(name: str) -> None:
        def method(self: Any, *arguments: Any, **options: Any) -> Any:
            return _draw(name, getattr(self._plain, name), arguments, options)

        method.__name__, method.__doc__ = name, getattr(original, name).__doc__
        setattr(ours, name, method)

    for name in dir(original):
        if not name.startswith("_") and name not in ("bit_generator", "spawn"):
            add(name)


class Generator(_np.random.Generator):
    """NumPy's `Generator`, taking and giving our arrays."""

    def __init__(self, bit_generator: _np.random.BitGenerator) -> None:
        super().__init__(bit_generator)
        self._plain = _np.random.Generator(bit_generator)

    def __reduce__(self) -> Any:
        return Generator, (self.bit_generator,)


class RandomState(_np.random.RandomState):
    """NumPy's `RandomState`, taking and giving our arrays."""

    def __init__(self, seed: Any = None) -> None:
        self._plain = _np.random.RandomState(_Exchange("RandomState").shared(seed))
        super().__init__(self._plain._bit_generator)

    def __reduce__(self) -> Any:
        return RandomState, (self._plain._bit_generator,), self._plain.get_state(legacy=False)

    def __setstate__(self, state: Any) -> None:
        self._plain.set_state(state)


_add_methods(Generator, _np.random.Generator)
_add_methods(RandomState, _np.random.RandomState)


def default_rng(seed: Any = None) -> Generator:
    """A generator with the stream that NumPy's has for this seed."""
    if isinstance(seed, Generator):
        return seed
    return Generator(_np.random.default_rng(_Exchange("default_rng").shared(seed)).bit_generator)


def shuffle(x: Any) -> None:
    """Shuffles an array along its first axis, or a list, in place."""
    _draw("shuffle", _np.random.shuffle, (x,), {})


__getattr__, __dir__ = _forward(__name__)
