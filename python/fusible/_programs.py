"""Tracing functions into programs, and calling those."""

import inspect
import itertools
import re
from collections import OrderedDict
from collections.abc import Callable, Iterable
from typing import Any, TypeAlias

import numpy as np

from . import _core
from ._containers import Containers
from ._core import Array, Program, Spec
from ._creation import read
from ._flat import number_if_weak, to_array
from ._tree import NDARRAYS, flatten, is_leaf, parts_of, unflatten

__all__ = ["explain", "trace"]

Path: TypeAlias = tuple[Any, ...]  # to a leaf: each key is in a list, and each position is not


def as_argument(function: str, leaf: Any) -> Array:
    """A leaf as an argument. A program only reads it, and only during the call, so NumPy's memory is borrowed."""
    return read(function, leaf) if isinstance(leaf, np.ndarray) else to_array(function, leaf)


def _as_spec(leaf: Any) -> Spec:
    if isinstance(leaf, Spec):
        return leaf
    return _core.spec_of(as_argument("trace", leaf() if leaf is float or leaf is int or leaf is complex else leaf))


def _listed(tree: Any, numbers: Any, path: Path = ()) -> list[tuple[int, Path]]:
    """The number that `flatten` gives each leaf, and its path, in a program's order: a dict's keys are sorted."""
    parts = parts_of(tree)
    if parts is None:
        return [(next(numbers), path)]
    steps: Iterable[Any] = itertools.count() if parts[0] is None else ([key] for key in parts[0])
    children = [
        (step, _listed(child, numbers, (*path, step))) for child, step in zip(parts[1], steps, strict=False)
    ]
    if isinstance(tree, dict) and not isinstance(tree, OrderedDict):
        children.sort(key=lambda child: (type(child[0][0]).__name__, child[0][0]))
    return [leaf for _, leaves in children for leaf in leaves]


def _order(tree: Any) -> list[int]:
    return [number for number, _ in _listed(tree, itertools.count())]


def key_in_name(key: str) -> str:
    return re.sub(r"\W", lambda match: f"_{ord(match[0]):x}", key, flags=re.ASCII)


def _keys_in_name(path: Path) -> str:
    """The end of the name of a leaf that lies under a key, by which a call finds out that it has other keys."""
    if not any(isinstance(step, list) for step in path):
        return ""
    return "".join("__" + key_in_name(str(step[0] if isinstance(step, list) else step)) for step in path)


def _argument_names(f: Callable[..., Any], specs: tuple[Any, ...]) -> list[str]:
    try:
        parameters = list(inspect.signature(f).parameters.values())
    except ValueError:  # a builtin with no signature
        parameters = []
    given = [p.name for p in parameters if p.kind in (p.POSITIONAL_ONLY, p.POSITIONAL_OR_KEYWORD)]
    names: list[str] = []
    for name, spec in zip(itertools.chain(given, itertools.repeat(None)), specs, strict=False):
        for i, (_, path) in enumerate(_listed(spec, itertools.count())):
            keys = _keys_in_name(path)
            names.append(
                (name or "arg") + keys if keys else "" if name is None else f"{name}_{i}" if path else name
            )
    return names


def trace(f: Callable[..., Any], *specs: Any) -> Program:
    """The program of what `f` does to values with these specs.

    A spec comes from `spec`, or is an array to take one from, or is `float` for a weak Python number. Trees of
    specs and of results are flattened. Arrays that `f` captures are read now.
    """
    leaves, structure = flatten(specs, NDARRAYS)
    order = _order(specs)
    returns_tuple = False

    def flat(inputs: list[Array]) -> list[Array]:
        nonlocal returns_tuple
        by_number = dict(zip(order, inputs, strict=True))
        arguments = unflatten(structure, map(by_number.get, range(len(order))))
        containers = Containers(arguments)
        result = f(*arguments)
        containers.refuse_changes("trace")
        results, own = flatten(result)
        returns_tuple = not is_leaf(own)
        return [to_array("trace", results[i]) for i in _order(result)]

    names = _argument_names(f, specs)
    return _core.trace(flat, [_as_spec(leaves[i]) for i in order], names, lambda: returns_tuple)


def _flattened(names: list[str], arguments: tuple[Any, ...]) -> list[Any]:
    listed = _listed(arguments, itertools.count())
    for name, (_, path) in zip(names, listed, strict=False):
        keys = _keys_in_name(tuple(itertools.dropwhile(lambda step: not isinstance(step, list), path)))
        if keys and "__" in name.strip("_") and not name.rstrip("_").endswith(keys.rstrip("_")):
            given = "".join(map(str, (step if isinstance(step, list) else [step] for step in path[1:])))
            raise TypeError(
                f"program: argument '{name}' is given the item {given}, so the keys are not those traced"
            )
    leaves = flatten(arguments)[0]
    return [leaves[number] for number, _ in listed]


def call(program: Program, arguments: tuple[Any, ...]) -> Any:
    """`program(*arguments)`. Trees are flattened, unless there is already one value for each argument."""
    names = program.argument_names
    is_flat = len(arguments) == len(names) and all(
        isinstance(a, list | None) or parts_of(a) is None for a in arguments
    )
    leaves = arguments if is_flat else _flattened(names, arguments)
    labels = itertools.chain((f"program: argument '{name}'" for name in names), itertools.repeat("program"))
    results = [number_if_weak(x) for x in _core.run(program, list(map(as_argument, labels, leaves)))]
    return tuple(results) if _core.returns_tuple(program) else results[0]


def explain(*arrays: Any, ir: bool = False) -> str:
    """The plan that `eval` would run for these arrays, or that one program runs, as text.

    It lists the kernels, their ops and the bytes that they read and write. `ir=True` adds each kernel's primitives.
    """
    is_program = len(arrays) == 1 and isinstance(arrays[0], Program)
    return str(arrays[0].explain(ir=ir) if is_program else _core.explain(*arrays, ir=ir))
