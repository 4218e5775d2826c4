"""Trading time for memory in reverse mode."""

import functools
from collections.abc import Callable
from typing import Any, ParamSpec, TypeVar, cast

from . import _core
from ._core import Array
from ._tree import NDARRAYS, Structure, flatten, unflatten

_Arguments = ParamSpec("_Arguments")
_Result = TypeVar("_Result")


def checkpoint(f: Callable[_Arguments, _Result]) -> Callable[_Arguments, _Result]:
    """`f`, but reverse mode keeps nothing that it computes on the way, and computes that again when it is needed.

    Under a transform `f` is called once and its ops are recorded, so it cannot branch on traced values.
    """

    @functools.wraps(f)
    def wrapped(*args: _Arguments.args, **kwargs: _Arguments.kwargs) -> _Result:
        if not _core.numpy.is_under_transform():
            return f(*args, **kwargs)
        leaves: list[Any] = []
        structure: Structure = None

        def flat(_: list[Array]) -> list[Array]:
            nonlocal leaves, structure
            leaves, structure = flatten(f(*args, **kwargs), NDARRAYS)
            return [leaf for leaf in leaves if isinstance(leaf, Array)]

        arrays = iter(_core.checkpoint(flat, []))
        return cast(_Result, unflatten(structure, [next(arrays) if isinstance(x, Array) else x for x in leaves]))

    return wrapped
