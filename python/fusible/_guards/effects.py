"""Tells whether a call drew random numbers, or changed anything outside the function."""

from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

from .. import _core
from .._core import Array
from .._tree import flatten
from . import kinds
from .generators import set_state, state_of
from .reach import ABSENT, Place, Reach

_LARGEST_WATCHED = 1 << 20  # bytes of one NumPy array; each call of `vmap` that could write to it copies it


def _has_traced(value: Any) -> bool:
    """Whether it is or holds an array whose value a trace or a batch hides."""
    try:
        return any(isinstance(leaf, Array) and _core.peek(leaf) is None for leaf in flatten(value)[0])
    except ValueError:  # the transform has ended
        return True


class _Change(NamedTuple):
    place: Place
    key: Any
    old: Any
    new: Any

    def __str__(self) -> str:
        return f"it changes '{self.place.label}'" if self.place.label else f"it sets '{self.key}'"


def may_store(reach: Reach) -> bool:
    """Whether any of the code has a statement or a name that stores."""
    return reach.rebinds or reach.stores_items or reach.names.are_all or not kinds.MUTATORS.isdisjoint(reach.names)


class Watch:
    """The state of all that a function can reach, but for the elements of Fusible's arrays."""

    def __init__(self, reach: Reach, stores: bool = True) -> None:
        self._states = [(generator, state_of(generator)) for generator in reach.generators.values()]
        self._places = [(place, place.read()) for place in reach.places if stores]
        arrays = [(reach.labels[i], reach.values[i]) for i in reach.numpy_arrays if stores]
        self._arrays = [(label, x, x.tobytes("A")) for label, x in arrays if x.nbytes <= _LARGEST_WATCHED]

    def has_drawn(self) -> bool:
        return any(state_of(generator) != state for generator, state in self._states)

    def take_back_draws(self) -> None:
        for generator, state in self._states:
            if state_of(generator) != state:
                set_state(generator, state)

    def _changes(self) -> Iterator[_Change]:
        for place, before in self._places:
            after = place.read()
            for key in before | after:
                old, new = before.get(key, ABSENT), after.get(key, ABSENT)
                if not kinds.is_same(old, new):
                    yield _Change(place, key, old, new)

    def effect(self, may_fill: bool = False) -> str | None:
        """What has happened since, if anything. With `may_fill`, a known value may go where there was none."""
        if self.has_drawn():
            return "it draws random numbers"
        for change in self._changes():
            if not (may_fill and (change.old is ABSENT or change.old is None) and not _has_traced(change.new)):
                return str(change)
        return next((f"it writes to '{label}'" for label, x, old in self._arrays if x.tobytes("A") != old), None)

    def take_back_traced_values(self) -> None:
        """A store of what was there already shows only once the value is traced."""
        for place, key, old, new in list(self._changes()):
            if place.write is not None and old is not ABSENT and _has_traced(new):
                place.write(key, old)


def call_without_effects(function: str, f: Callable[..., Any], args: Any, kwargs: Any, others: Any = ()) -> Any:
    """Calls a function whose one call stands for many, or for none. It can read `others` through its arguments."""
    reach = Reach([f, *others], ["the function", *["an argument"] * len(others)])
    if makers := kinds.NEW_GENERATORS & reach.bare_calls:
        raise TypeError(f"{function}: the function is called only once, so {min(makers)}() would draw only once")
    watch = Watch(reach, may_store(reach))
    result = f(*args, **kwargs)
    if watch.has_drawn():
        watch.take_back_draws()
        raise TypeError(
            f"{function}: the function draws from a random generator, but is called only once; draw beforehand and "
            "pass the numbers in, or use fusible.random with a key"
        )
    if effect := watch.effect(may_fill=True):
        raise TypeError(f"{function}: the function is called only once, but {effect}; return the value instead")
    return result
