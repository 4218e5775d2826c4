"""Nested tuples, lists, dicts and dataclasses of values, as JAX's pytrees. None is an empty tree."""

import dataclasses
from collections import OrderedDict
from collections.abc import Callable, Iterable, Iterator
from typing import Any, TypeAlias

from . import _core
from ._core import Array

# None for a leaf, or _NDARRAY for one that comes back as `fusible.numpy` would give it. Otherwise it is the
# container's type, its keys if it has any, and the structure of each child.
# Each key is paired with its type, since 1, 1.0 and True are equal.
Structure: TypeAlias = "tuple[type, tuple[Any, ...] | None, tuple[Structure, ...]] | None"
Parts: TypeAlias = tuple[tuple[Any, ...] | None, tuple[Any, ...]]
Predicate: TypeAlias = Callable[[Any], bool] | None

_NDARRAY: Structure = _core.trees.marked_leaf
NDARRAYS: tuple[type, ...] = _core.numpy.ndarray, _core.numpy.lazy_scalar

parts_of: Callable[[Any], Parts | None] = _core.trees.parts_of  # a container's keys and children; None for a leaf


def flatten(tree: Any, marked: tuple[type, ...] = (), is_whole: Predicate = None) -> tuple[list[Any], Structure]:
    """The leaves in order, and what `unflatten` needs to put them back. It marks the leaves of some exact types.

    A dataclass for which `is_whole` is true counts as a leaf.
    """
    flat: tuple[list[Any], Structure] = _core.trees.flatten(tree, marked, is_whole)
    return flat


def unflatten(structure: Structure, leaves: Iterable[Any]) -> Any:
    return _core.trees.unflatten(structure, leaves)


def is_dataclass(kind: type) -> bool:
    return hasattr(kind, "__dataclass_fields__")


def fields_of(instance: Any) -> dict[str, Any]:
    """A dataclass's children, which are all its attributes."""
    fields = {f.name: getattr(instance, f.name) for f in dataclasses.fields(instance) if hasattr(instance, f.name)}
    return fields | getattr(instance, "__dict__", {})


def container_of(kind: Any, keys: tuple[Any, ...] | None, children: tuple[Any, ...]) -> Any:
    """Any container but a plain tuple, list or dict."""
    if keys is None:
        return None if kind is type(None) else kind(*children) if hasattr(kind, "_fields") else kind(children)
    items = zip([key for key, _ in keys], children, strict=True)
    if issubclass(kind, dict):
        return (OrderedDict if issubclass(kind, OrderedDict) else dict)(items)
    instance = object.__new__(kind)  # its `__post_init__` has had its say on the original
    for name, child in items:
        object.__setattr__(instance, name, child)
    return instance


def is_leaf(structure: Structure) -> bool:
    return structure is None or structure is _NDARRAY


def describe(structure: Structure) -> str:
    """The tree with * for each leaf."""
    return repr(unflatten(structure, iter(lambda: "*", None))).replace("'*'", "*")


def _in_order(keys: Iterable[Any] | None, parts: Parts) -> list[Any] | None:
    """The children in the order of these keys, or None if they have others."""
    if keys is None or parts[0] is None:
        return list(parts[1]) if keys is parts[0] else None
    by_key = dict(zip(parts[0], parts[1], strict=True))
    children = [by_key.pop(key) for key in keys if key in by_key]
    return None if by_key else children


def _match(structure: Structure, tree: Any, leaves: list[Any]) -> bool:
    parts = parts_of(tree)
    if structure is None or structure is _NDARRAY or parts is None:
        leaves.append(tree)
        return parts is None and is_leaf(structure)
    kind, keys, structures = structure
    children = _in_order(keys and [key for key, _ in keys], parts)
    return (
        (type(tree) is kind or (issubclass(kind, dict) and isinstance(tree, dict)))
        and children is not None
        and len(children) == len(structures)
        and all(_match(own, child, leaves) for own, child in zip(structures, children, strict=True))
    )


def matching_leaves(function: str, what: str, structure: Structure, tree: Any) -> list[Any]:
    """The leaves of `tree`, which must have this structure but for the order of keys, in the structure's order."""
    leaves, own = flatten(tree, NDARRAYS)
    if own != structure and not _match(structure, tree, leaves := []):
        raise TypeError(f"{function}: {what} must have the structure {describe(structure)}, not {describe(own)}")
    return leaves


def spread_prefix(function: str, what: str, prefix: Any, tree: Any) -> list[Any]:
    """For each leaf of `tree`, the leaf of `prefix` that lies at or above it. Here None counts as a leaf."""
    outer = None if prefix is None else parts_of(prefix)
    if outer is None:
        return [prefix] * len(flatten(tree)[0])
    inner = parts_of(tree)
    above = None if inner is None else _in_order(inner[0], outer)
    if inner is None or above is None or len(above) != len(inner[1]):
        raise ValueError(f"{function}: {what} {prefix!r} does not match the structure {describe(flatten(tree)[1])}")
    return [leaf for pair in zip(above, inner[1], strict=True) for leaf in spread_prefix(function, what, *pair)]


def with_leaves(tree: Any, leaves: Iterator[Any], is_whole: Predicate = None) -> Any:
    """`tree` with the next of these in the place of each leaf. A part whose leaves all stay is the very same."""
    parts = parts_of(tree)
    if parts is None or (is_whole is not None and is_whole(tree)):
        return next(leaves)
    children = [with_leaves(child, leaves, is_whole) for child in parts[1]]
    if all(new is old for new, old in zip(children, parts[1], strict=True)):
        return tree
    keys = parts[0] and tuple([(key, None) for key in parts[0]])
    return unflatten((type(tree), keys, (None,) * len(children)), children)


def arrays_of(function: str, tree: Any) -> list[Array]:
    """The arrays among the leaves of a container."""
    leaves, structure = flatten(tree)
    if is_leaf(structure):
        raise TypeError(f"{function}: expected Fusible arrays or trees of them, but got {type(tree).__name__}")
    return [leaf for leaf in leaves if isinstance(leaf, Array)]


def tree_map(f: Callable[..., Any], tree: Any, *rest: Any) -> Any:
    """`f` applied to each leaf of nested tuples, lists, dicts and dataclasses, and that of each other tree."""
    leaves, structure = flatten(tree)
    others = [matching_leaves("tree_map", "each tree", structure, other) for other in rest]
    return unflatten(structure, map(f, leaves, *others))
