"""Nested tuples, lists and dicts of values, as JAX's pytrees. None is an empty tree."""

from collections import OrderedDict
from collections.abc import Callable, Iterable, Iterator
from typing import Any, TypeAlias

from . import _core

# None for a leaf, or _NDARRAY for one that comes back as `fusible.numpy` would give it. Otherwise it is the
# container's type, a dict's keys, and the structure of each child.
# Each key is paired with its type, since 1, 1.0 and True are equal.
Structure: TypeAlias = "tuple[type, tuple[Any, ...] | None, tuple[Structure, ...]] | None"

_NDARRAY: Structure = _core.numpy.ndarray, None, ()
NDARRAYS: tuple[type, ...] = _core.numpy.ndarray, _core.numpy.lazy_scalar


def _children(tree: Any) -> tuple[tuple[Any, ...] | None, Iterable[Any]] | None:
    """A container's keys and children, or None for a leaf. Only an OrderedDict's order of keys matters."""
    if isinstance(tree, tuple | list):
        return None, tree
    if isinstance(tree, OrderedDict):
        return tuple(tree), tree.values()
    if isinstance(tree, dict):
        keys = tuple(sorted(tree, key=lambda key: (type(key).__name__, key)))
        return keys, [tree[key] for key in keys]
    return (None, ()) if tree is None else None


def _flatten(tree: Any, leaves: list[Any], marked: tuple[type, ...]) -> Structure:
    parts = _children(tree)
    if parts is None:
        leaves.append(tree)
        return _NDARRAY if type(tree) in marked else None
    keys = parts[0] and tuple([(key, type(key)) for key in parts[0]])
    return type(tree), keys, tuple([_flatten(child, leaves, marked) for child in parts[1]])


def flatten(tree: Any, marked: tuple[type, ...] = ()) -> tuple[list[Any], Structure]:
    """The leaves in order, and what `unflatten` needs to put them back. It marks the leaves of some exact types."""
    leaves: list[Any] = []
    return leaves, _flatten(tree, leaves, marked)


def _unflatten(structure: Structure, leaves: Iterator[Any]) -> Any:
    if structure is None:
        return next(leaves)
    if structure is _NDARRAY:
        return _core.numpy.as_ndarrays(next(leaves))
    kind, keys, structures = structure
    children = [_unflatten(child, leaves) for child in structures]
    if keys is not None:
        return (OrderedDict if issubclass(kind, OrderedDict) else dict)(
            zip([key for key, _ in keys], children, strict=True)
        )
    if kind is type(None):
        return None
    return kind(*children) if hasattr(kind, "_fields") else kind(children)


def unflatten(structure: Structure, leaves: Iterable[Any]) -> Any:
    return _unflatten(structure, iter(leaves))


def is_leaf(structure: Structure) -> bool:
    return structure is None or structure is _NDARRAY


def describe(structure: Structure) -> str:
    """The tree with * for each leaf."""
    return repr(unflatten(structure, iter(lambda: "*", None))).replace("'*'", "*")


def matching_leaves(function: str, what: str, structure: Structure, tree: Any) -> list[Any]:
    """The leaves of `tree`, which must have this structure."""
    leaves, own = flatten(tree, NDARRAYS)
    if own != structure and describe(own) != describe(structure):
        raise TypeError(f"{function}: {what} must have the structure {describe(structure)}, not {describe(own)}")
    return leaves


def spread_prefix(function: str, what: str, prefix: Any, tree: Any) -> list[Any]:
    """For each leaf of `tree`, the leaf of `prefix` that lies at or above it. Here None counts as a leaf."""
    outer = None if prefix is None else _children(prefix)
    if outer is None:
        return [prefix] * len(flatten(tree)[0])
    inner = _children(tree)
    if inner is None or inner[0] != outer[0] or len(list(inner[1])) != len(list(outer[1])):
        raise ValueError(f"{function}: {what} {prefix!r} does not match the structure {describe(flatten(tree)[1])}")
    return [leaf for pair in zip(outer[1], inner[1], strict=True) for leaf in spread_prefix(function, what, *pair)]


def tree_map(f: Callable[..., Any], tree: Any, *rest: Any) -> Any:
    """`f` applied to each leaf of nested tuples, lists and dicts, and to the same leaf of each further tree."""
    leaves, structure = flatten(tree)
    others = [matching_leaves("tree_map", "each tree", structure, other) for other in rest]
    return unflatten(structure, map(f, leaves, *others))
