"""Stores into the lists, dicts and dataclasses of a tree. A transformed function is often given copies of those."""

from collections.abc import Callable
from typing import Any, NoReturn

from ._tree import is_dataclass, parts_of


def containers_of(tree: Any) -> list[Any]:
    """The lists, dicts and dataclasses in a tree, outermost first."""
    parts = parts_of(tree)
    if parts is None or tree is None:
        return []
    inner = [container for child in parts[1] for container in containers_of(child)]
    return inner if isinstance(tree, tuple) else [tree, *inner]


def _contents(container: Any) -> tuple[Any, list[Any]]:
    keys, children = parts_of(container) or (None, ())
    return keys, list(children)


class Containers:
    """What the containers of a tree hold, to tell later whether a function has stored into them."""

    def __init__(self, tree: Any) -> None:
        self.all = containers_of(tree)
        self._before = list(map(_contents, self.all))

    def changed(self) -> list[int]:
        """Their positions in `all`."""
        return [
            i
            for i, ((keys, now), before) in enumerate(zip(map(_contents, self.all), self._before, strict=True))
            if keys != before[0] or list(map(id, now)) != list(map(id, before[1]))
        ]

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
    keys, children = _contents(model)
    children = list(map(convert, children))
    if keys is None:
        container[:] = children
    elif is_dataclass(type(container)) and not isinstance(container, dict):
        for name in set(_contents(container)[0]).difference(keys):
            object.__delattr__(container, name)
        for name, child in zip(keys, children, strict=True):
            object.__setattr__(container, name, child)
    else:
        if tuple(container) != keys:
            container.clear()
        for key, child in zip(keys, children, strict=True):
            container[key] = child
