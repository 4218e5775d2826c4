"""Stores into the lists, dicts and dataclasses of a tree. A transformed function is often given copies of those."""

from collections.abc import Callable
from typing import Any, NoReturn

from . import _core
from ._tree import fields_of, is_dataclass


def containers_of(tree: Any) -> list[Any]:
    """The lists, dicts and dataclasses in a tree, outermost first."""
    return [found[0] for found in _core.trees.containers_with_parts(tree)]


class Containers:
    """What the containers of a tree hold, to tell later whether a function has stored into them."""

    def __init__(self, tree: Any) -> None:
        self._before = _core.trees.containers_with_parts(tree)
        self.all = [found[0] for found in self._before]

    def changed(self) -> list[int]:
        """Their positions in `all`."""
        return [i for i, before in enumerate(self._before) if _core.trees.has_changed(before)]

    def refuse_changes(self, function: str) -> None:
        if changed := self.changed():
            refuse_store(function, self.all[changed[0]])


def refuse_store(function: str, container: Any) -> NoReturn:
    raise TypeError(
        f"{function}: the function stores into a {type(container).__name__} that is its argument, which the caller "
        "would not see; change a copy, and return that"
    )


def refill(container: Any, model: Any, convert: Callable[[Any], Any] = lambda child: child) -> None:
    """Makes a container hold what another holds."""
    keys, given = _core.trees.parts_of(model)
    children = list(map(convert, given))
    if keys is None:
        container[:] = children
    elif is_dataclass(type(container)) and not isinstance(container, dict):
        for name in set(fields_of(container)).difference(keys):
            object.__delattr__(container, name)
        for name, child in zip(keys, children, strict=True):
            object.__setattr__(container, name, child)
    else:
        if tuple(container) != keys:
            container.clear()
        for key, child in zip(keys, children, strict=True):
            container[key] = child
