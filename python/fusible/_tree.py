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
Parts: TypeAlias = tuple[tuple[Any, ...] | None, Iterable[Any]]
Predicate: TypeAlias = Callable[[Any], bool] | None

_NDARRAY: Structure = _core.numpy.ndarray, None, ()
NDARRAYS: tuple[type, ...] = _core.numpy.ndarray, _core.numpy.lazy_scalar
_USUAL_LEAVES = frozenset({Array, *NDARRAYS, float, int})


def is_dataclass(kind: type) -> bool:
    return hasattr(kind, "__dataclass_fields__")


def parts_of(tree: Any) -> Parts | None:
    """A container's keys and children, or None for a leaf. A dataclass's are all its attributes."""
    if type(tree) in _USUAL_LEAVES:
        return None
    if isinstance(tree, tuple | list):
        return None, tree
    if isinstance(tree, dict):
        return tuple(tree), tree.values()
    if is_dataclass(type(tree)):
        fields = {f.name: getattr(tree, f.name) for f in dataclasses.fields(tree) if hasattr(tree, f.name)}
        fields |= getattr(tree, "__dict__", {})
        return tuple(fields), fields.values()
    return (None, ()) if tree is None else None


def _flatten(tree: Any, leaves: list[Any], marked: tuple[type, ...], is_whole: Predicate) -> Structure:
    kind = type(tree)
    parts = parts_of(tree)
    if parts is None or (is_whole is not None and parts[0] is not None and is_whole(tree)):
        leaves.append(tree)
        return _NDARRAY if kind in marked else None
    keys = parts[0] and tuple([(key, type(key)) for key in parts[0]])
    return kind, keys, tuple([_flatten(child, leaves, marked, is_whole) for child in parts[1]])


def flatten(tree: Any, marked: tuple[type, ...] = (), is_whole: Predicate = None) -> tuple[list[Any], Structure]:
    """The leaves in order, and what `unflatten` needs to put them back. It marks the leaves of some exact types.

    A dict or dataclass for which `is_whole` is true counts as a leaf.
    """
    leaves: list[Any] = []
    return leaves, _flatten(tree, leaves, marked, is_whole)


def _unflatten(structure: Structure, leaves: Iterator[Any]) -> Any:
    if structure is None:
        return next(leaves)
    if structure is _NDARRAY:
        return _core.numpy.as_ndarrays(next(leaves))
    kind, keys, structures = structure
    children = [_unflatten(child, leaves) for child in structures]
    if keys is None:
        return None if kind is type(None) else kind(*children) if hasattr(kind, "_fields") else kind(children)
    items = zip([key for key, _ in keys], children, strict=True)
    if issubclass(kind, dict):
        return (OrderedDict if issubclass(kind, OrderedDict) else dict)(items)
    instance: Any = object.__new__(kind)  # its `__post_init__` has had its say on the original
    for name, child in items:
        object.__setattr__(instance, name, child)
    return instance


def unflatten(structure: Structure, leaves: Iterable[Any]) -> Any:
    return _unflatten(structure, iter(leaves))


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
    leaves: list[Any] = []
    if not _match(structure, tree, leaves):
        raise TypeError(
            f"{function}: {what} must have the structure {describe(structure)}, not {describe(flatten(tree)[1])}"
        )
    return leaves


def spread_prefix(function: str, what: str, prefix: Any, tree: Any) -> list[Any]:
    """For each leaf of `tree`, the leaf of `prefix` that lies at or above it. Here None counts as a leaf."""
    outer = None if prefix is None else parts_of(prefix)
    if outer is None:
        return [prefix] * len(flatten(tree)[0])
    inner = parts_of(tree)
    above = None if inner is None else _in_order(inner[0], outer)
    if inner is None or above is None or len(above) != len(list(inner[1])):
        raise ValueError(f"{function}: {what} {prefix!r} does not match the structure {describe(flatten(tree)[1])}")
    return [leaf for pair in zip(above, inner[1], strict=True) for leaf in spread_prefix(function, what, *pair)]


def with_leaves(tree: Any, leaves: Iterator[Any], is_whole: Predicate = None) -> Any:
    """`tree` with the next of these in the place of each leaf. A part whose leaves all stay is the very same."""
    parts = parts_of(tree)
    if parts is None or (is_whole is not None and parts[0] is not None and is_whole(tree)):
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
