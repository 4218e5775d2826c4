"""Adapts functions over trees to the flat lists of arrays that the transforms in C++ take."""

from collections.abc import Callable
from typing import Any

import numpy as np

from . import _core
from ._core import Array
from ._creation import convert, read
from ._tree import Structure, flatten, matching_leaves, unflatten


def to_array(function: str, leaf: Any) -> Array:
    """A leaf as an array. A Python number stays weak."""
    if isinstance(leaf, Array):
        return leaf
    if isinstance(leaf, int | float | complex) and not isinstance(leaf, np.generic):
        return _core.from_scalar(leaf)
    return convert(function, read(function, leaf), None, True) if isinstance(leaf, np.ndarray) else convert(function, leaf, None, None)


def to_arrays(function: str, tree: Any) -> tuple[list[Array], Structure]:
    leaves, structure = flatten(tree, marks_ndarrays=True)
    return [to_array(function, leaf) for leaf in leaves], structure


def matching_arrays(function: str, what: str, structure: Structure, tree: Any) -> list[Array]:
    return [to_array(function, leaf) for leaf in matching_leaves(function, what, structure, tree)]


class FlatFunction:
    """Calls `f(*arguments)` from flat lists, and remembers how to rebuild its result.

    With `has_aux`, `f` returns a pair whose second half is passed through undifferentiated.
    """

    def __init__(self, function: str, f: Callable[..., Any], arguments: Structure, has_aux: bool = False) -> None:
        self._function, self._f, self._arguments, self._has_aux = function, f, arguments, has_aux
        self.result: Structure = None
        self._aux: Any = None

    def __call__(self, arrays: list[Array]) -> list[Array]:
        result = self._f(*unflatten(self._arguments, arrays))
        if self._has_aux:
            if not isinstance(result, tuple | list) or len(result) != 2:
                raise TypeError(f"{self._function}: with has_aux, the function must return a pair (result, aux)")
            result, self._aux = result
        leaves, self.result = to_arrays(self._function, result)
        return leaves

    def aux(self) -> Any:
        """The auxiliary tree, once the transform has ended. Copying an array leaves its tracer behind."""
        leaves, structure = flatten(self._aux, marks_ndarrays=True)
        return unflatten(structure, [_core.astype(x, x.dtype) if isinstance(x, Array) else x for x in leaves])
