"""Adapts functions over trees to the flat lists of arrays that the transforms in C++ take."""

from collections.abc import Callable
from typing import Any

import numpy as np

from . import _core
from ._containers import Containers
from ._core import Array
from ._creation import convert, read
from ._dtypes import ALL_DTYPES
from ._tree import NDARRAYS, Structure, flatten, matching_leaves, unflatten

# What a function gives that comes back as `fusible.numpy` would give it.
IN_RESULTS = *NDARRAYS, *(dtype.type for dtype in ALL_DTYPES)


def to_array(function: str, leaf: Any) -> Array:
    """A leaf as an array. A Python number stays weak."""
    if isinstance(leaf, Array):
        return leaf
    if isinstance(leaf, int | float | complex) and not isinstance(leaf, np.generic):
        return _core.from_scalar(leaf)
    if isinstance(leaf, np.ndarray):
        return convert(function, read(function, leaf), None, True)
    array = convert(function, leaf, None, None)
    return array[()] if isinstance(leaf, np.generic) else array


def number_if_weak(x: Any) -> Any:
    """Arithmetic among Python numbers gives a Python number, as it does in the direct code."""
    return x.item() if type(x) is Array and _core.is_weak(x) and not _core.is_traced(x) else x


def to_arrays(function: str, tree: Any, marked: tuple[type, ...] = NDARRAYS) -> tuple[list[Array], Structure]:
    leaves, structure = flatten(tree, marked)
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
        arguments = unflatten(self._arguments, arrays)
        containers = Containers(arguments)
        result = self._f(*arguments)
        containers.refuse_changes(self._function)
        if self._has_aux:
            if not isinstance(result, tuple | list) or len(result) != 2:
                raise TypeError(f"{self._function}: with has_aux, the function must return a pair (result, aux)")
            result, self._aux = result
        leaves, self.result = to_arrays(self._function, result, IN_RESULTS)
        return leaves

    def aux(self) -> Any:
        """The auxiliary tree, once the transform has ended. Copying an array leaves its tracer behind."""
        leaves, structure = flatten(self._aux, NDARRAYS)
        return unflatten(structure, [_core.astype(x, x.dtype) if isinstance(x, Array) else x for x in leaves])
