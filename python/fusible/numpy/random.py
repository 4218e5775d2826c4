"""NumPy's random numbers, as our arrays. NumPy draws them, so a seed gives NumPy's stream."""

from typing import Any

import numpy as _np

from .._core import Array
from .._fallback import Exchange as _Exchange
from ._functions import Method as _Method
from ._functions import make_function as _make_function
from ._proxies import forward as _forward


def _method(original: type, name: str) -> Any:
    """NumPy's methods call each other, so they run on a plain generator that has the same bits."""

    def theirs(self: Any, *arguments: Any, **options: Any) -> Any:
        return getattr(self._plain, name)(*arguments, **options)

    direct = getattr(original, name)
    theirs.__name__, theirs.__doc__ = name, direct.__doc__
    return _make_function(
        theirs, kind=_Method, label=f"random.{name}", reason=None, direct=direct, receiver="_plain"
    )


def _add_methods(ours: type, original: type) -> None:
    shuffle_array = _method(original, "shuffle")

    def shuffle(self: Any, x: Any, *arguments: Any, **options: Any) -> None:
        """Shuffles an array, or a list, in place."""
        if isinstance(x, Array):
            shuffle_array(self, x, *arguments, **options)
        else:  # a list of arrays is shuffled itself
            self._plain.shuffle(x, *arguments, **options)

    for name in dir(original):
        if not name.startswith("_") and name not in ("bit_generator", "spawn"):
            setattr(ours, name, shuffle if name == "shuffle" else _method(original, name))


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


_shuffle = _make_function(_np.random.shuffle, label="random.shuffle", reason=None)


def shuffle(x: Any) -> None:
    """Shuffles an array along its first axis, or a list, in place."""
    (_shuffle if isinstance(x, Array) else _np.random.shuffle)(x)


__path__: list[str] = []  # so that `mtrand` and its kin can be imported

# Python looks a name up sooner in a module that has no `__getattr__`, and a single draw is short.
_find, __dir__ = _forward(__name__)
for _name in ("__all__", *dir(_np.random)):
    if _name not in globals() and (_name == "__all__" or not _name.startswith("_")):
        _find(_name)
