"""Checks that what a traced function read is as it was."""

from typing import Any, TypeAlias

import numpy as np

from .. import _core
from .._core import Array
from .kinds import is_same

# How a step reads more values from one that was found before. python/binding/guards.cpp has their keys.
VARIABLES, CELLS, MEMBERS, ATTRIBUTES, NAMES, ENTRIES, COMPUTED = range(7)

Step: TypeAlias = tuple[int, int, Any, int]  # its holder, how it reads, its keys, and the count of values after it


def contents_of(x: Any) -> tuple[Any, ...]:
    values = _core.share(x.copy()) if isinstance(x, Array) else x  # sharing the array itself would stop fusion
    return values.dtype, values.shape, values.strides, values.tobytes("A")


class Guards:
    """The way from some roots to each value that a function can read, and what must be found there.

    Values are numbered in the order in which the steps find them. The guards hold no array or container, so a new
    one that is like the old one passes, and the old one can be freed.
    """

    def __init__(
        self,
        values: list[Any],
        steps: list[Step],
        fixed: list[int],
        aliases: list[tuple[int, int]],
        hidden: list[int],
        by_contents: list[int],
    ) -> None:
        self._steps, self._aliases, self.hidden = steps, aliases, hidden
        self._kinds = list(map(type, values))
        self._expected = [(i, values[i]) for i in fixed]
        self._signature = _core.signature_of([values[i] for i in hidden])
        self._contents = {i: contents_of(values[i]) for i in by_contents}
        self.copied_bytes = sum(values[i].nbytes for i in by_contents)

    def check(self, roots: list[Any]) -> list[Any] | None:
        """The values that are there now, if they pass."""
        values: list[Any] | None = _core.guards.follow(roots, self._steps, self._kinds)
        passes = (
            values is not None
            and _core.guards.has_values(values, self._expected, is_same)
            and (not self._aliases or all(values[i] is values[j] for i, j in self._aliases))
            and (not self.hidden or _core.signature_of([values[i] for i in self.hidden]) == self._signature)
            and (not self._contents or all(self._has_contents(values[i], i) for i in self._contents))
        )
        return values if passes else None

    def _has_contents(self, x: Any, position: int) -> bool:
        expected = self._contents[position]
        is_readable = x.shape == expected[1] and not (isinstance(x, Array) and _core.is_traced(x))
        return is_readable and contents_of(x) == expected

    def frozen_arrays(self, values: list[Any]) -> list[Array]:
        """The arrays whose contents are part of the trace."""
        arrays = [values[i] for i in self._contents]
        return [
            _core.borrow(x) if type(x) is np.ndarray else x
            for x in arrays
            if isinstance(x, Array) or _core.numpy.can_borrow(x)
        ]
