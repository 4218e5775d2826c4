"""Tracing functions into programs, calling those, and compiling."""

import functools
import inspect
import itertools
import os
from collections.abc import Callable
from typing import Any

import numpy as np

from . import _core
from ._core import Array, Program, Spec
from ._creation import read
from ._flat import FlatFunction, to_array
from ._tree import NDARRAYS, Structure, flatten, is_leaf, unflatten

_MOST_SIGNATURES = 256  # for each compiled function; past this, the oldest is traced again if it comes back
_SLOT = object()  # stands where a tree has an array


def _argument(function: str, leaf: Any) -> Array:
    """A leaf as an argument. A program only reads it, and only during the call, so NumPy's memory is borrowed."""
    return read(function, leaf) if isinstance(leaf, np.ndarray) else to_array(function, leaf)


def _result(x: Array) -> Any:
    """Arithmetic among Python numbers gives a Python number, as it does in the direct code."""
    return x.item() if _core.is_weak(x) and not _core.is_traced(x) else x


def _as_spec(leaf: Any) -> Spec:
    if isinstance(leaf, Spec):
        return leaf
    spec: Spec = _core.spec_of(
        _argument("trace", leaf() if leaf is float or leaf is int or leaf is complex else leaf)
    )
    return spec


def _argument_names(f: Callable[..., Any], specs: tuple[Any, ...]) -> list[str]:
    try:
        parameters = inspect.signature(f).parameters.values()
    except ValueError:  # a builtin with no signature
        return []
    names = [p.name for p in parameters if p.kind in (p.POSITIONAL_ONLY, p.POSITIONAL_OR_KEYWORD)]
    return [
        name if structure is None else f"{name}_{i}"
        for name, (leaves, structure) in zip(names, map(flatten, specs), strict=False)
        for i in range(len(leaves))
    ]


def trace(f: Callable[..., Any], *specs: Any) -> Program:
    """The program of what `f` does to values with these specs.

    A spec comes from `spec`, or is an array to take one from, or is `float` for a weak Python number. Trees of
    specs and of results are flattened. Arrays that `f` captures are read now.
    """
    leaves, structure = flatten(specs, NDARRAYS)
    flat = FlatFunction("trace", f, structure)
    names = _argument_names(f, specs)
    program: Program = _core.trace(
        flat, [_as_spec(leaf) for leaf in leaves], names, lambda: not is_leaf(flat.result)
    )
    return program


def call(program: Program, arguments: tuple[Any, ...]) -> Any:
    """`program(*arguments)`. Trees are flattened, unless there is already one value for each argument."""
    names = program.argument_names
    is_flat = len(arguments) == len(names) and not any(isinstance(a, dict | tuple) for a in arguments)
    leaves = arguments if is_flat else flatten(arguments)[0]
    labels = itertools.chain((f"program: argument '{name}'" for name in names), itertools.repeat("program"))
    results = [_result(x) for x in _core.run(program, list(map(_argument, labels, leaves)))]
    return tuple(results) if _core.returns_tuple(program) else results[0]


def _is_dynamic(leaf: Any) -> bool:
    return isinstance(leaf, Array | float | complex | np.ndarray | np.number | np.bool_)


def _rebuild(structure: Structure, fixed: list[Any], arrays: Any) -> Any:
    """A tree from the leaves that were fixed when it was traced, with the next array in each slot."""
    remaining = iter(arrays)
    return unflatten(structure, [next(remaining) if leaf is _SLOT else leaf for leaf in fixed])


def _trace_call(
    f: Callable[..., Any], structure: Structure, fixed: list[Any], arrays: list[Array]
) -> tuple[Program, Structure, list[Any]]:
    result: list[Any] = []

    def flat(inputs: list[Array]) -> list[Array]:
        args, kwargs = _rebuild(structure, fixed, inputs)
        leaves, own = flatten(f(*args, **kwargs), NDARRAYS)
        is_array = [isinstance(leaf, Array | np.ndarray) for leaf in leaves]
        result[:] = own, [_SLOT if flag else leaf for leaf, flag in zip(leaves, is_array, strict=True)]
        return [to_array("compile", leaf) for leaf, flag in zip(leaves, is_array, strict=True) if flag]

    program = _core.trace(flat, [_core.spec_of(x) for x in arrays], [], lambda: True)
    return program.optimize(), result[0], result[1]


def compile(f: Callable[..., Any]) -> Callable[..., Any]:
    """A function that traces `f` once for each signature, and replays the program from C++.

    The signature is the arrays' shapes and dtypes, the structure of the arguments, and every other leaf but floats.
    Floats are weak run-time scalars. NumPy arrays are read in place.
    """
    traced: dict[Any, tuple[Program, Structure, list[Any]]] = {}

    @functools.wraps(f)
    def compiled(*args: Any, **kwargs: Any) -> Any:
        leaves, structure = flatten((args, kwargs), NDARRAYS)
        arrays = [_argument("compile", leaf) for leaf in leaves if _is_dynamic(leaf)]
        fixed = [_SLOT if _is_dynamic(leaf) else leaf for leaf in leaves]
        signature = structure, _core.signature_of(arrays), *fixed, *map(type, fixed)
        try:
            entry = traced.get(signature)
        except TypeError as error:
            raise TypeError(
                f"compile: an argument that is not an array or a float must be hashable: {error}"
            ) from None
        if entry is None:
            entry = _trace_call(f, structure, fixed, arrays)
            if len(traced) >= _MOST_SIGNATURES:
                for oldest in list(traced)[:1]:  # from a copy, since another thread may change the dict
                    traced.pop(oldest, None)
            if not _core.captures_traced(entry[0]):
                traced[signature] = entry
        return _rebuild(entry[1], entry[2], map(_result, _core.run(entry[0], arrays)))

    return compiled


def explain(*arrays: Any, ir: bool = False) -> str:
    """The plan that `eval` would run for these arrays, or that one program runs, as text.

    It lists the kernels, their ops and the bytes that they read and write. `ir=True` adds each kernel's primitives.
    """
    is_program = len(arrays) == 1 and isinstance(arrays[0], Program)
    return str(arrays[0].explain(ir=ir) if is_program else _core.explain(*arrays, ir=ir))


def save(file: str | os.PathLike[str], x: Any) -> None:
    """Writes a .npy file, adding that ending as NumPy does. A failure leaves an old file whole."""
    path = os.fsdecode(file)
    _core.save(path if path.endswith(".npy") else path + ".npy", _argument("save", x))
