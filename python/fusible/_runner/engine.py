"""Gives the extension module its table of operations, and opens the gates. It is imported just after NumPy."""

import ast
import builtins
import functools
import importlib
import math
import operator
import sys
from types import MemberDescriptorType, MethodDescriptorType, ModuleType
from typing import Any

import numpy as np

from .. import _core
from . import gates
from .imports import only_installed_modules
from .operations import BUILTINS, FUNCTIONS, MATH, METHODS, OPERATORS, OUTERS, SUBSCRIPT

runner = _core.runner
# Of classes with slots, and of named tuples.
_FIELDS = MemberDescriptorType, type(vars(type(MATH))["name"])


@functools.cache
def _our_numpy() -> ModuleType:
    with only_installed_modules():
        return importlib.import_module("fusible.numpy")


def _named(numpy: ModuleType, name: str) -> Any:
    if name.endswith(("fft", "fft2", "fftn")):
        return getattr(numpy.fft, name)
    return getattr(numpy if hasattr(np, name) else numpy.linalg, name)


def counterpart(theirs: Any) -> Any:
    """What does for Fusible's arrays what this does for NumPy's."""
    ours = _our_numpy()
    if isinstance(getattr(theirs, "__self__", None), np.ufunc):
        return getattr(ours, theirs.__self__.__name__).outer
    if isinstance(theirs, MethodDescriptorType):
        return lambda x, *arguments, **options: getattr(x, theirs.__name__)(*arguments, **options)
    return (
        theirs
        if getattr(theirs, "__module__", None) in ("builtins", "_operator")
        else _named(ours, theirs.__name__)
    )


def _is_plain_attribute(owner: Any, name: str) -> bool:
    """Whether reading it runs nobody's code."""
    for kind in type(owner).__mro__[:-1]:
        members = kind.__dict__
        if "__getattr__" in members or (
            "__getattribute__" in members and kind.__module__ not in ("builtins", "types")
        ):
            return False
        if name in members and hasattr(type(members[name]), "__get__") and type(members[name]) not in _FIELDS:
            return False
    return not isinstance(owner, type | ModuleType | super)


@functools.cache
def _import_names() -> None:
    with only_installed_modules():
        importlib.import_module("fusible._runner.names")


def _may_compile_loops() -> bool:
    """From Python 3.12, a debugger may use `sys.monitoring`, where it is tool 0. A tool for coverage is tool 1."""
    _import_names()
    monitoring = getattr(sys, "monitoring", None)
    return monitoring is None or not (monitoring.get_tool(0) or monitoring.get_tool(1))


def _site_for(gate: gates.Gate) -> object:
    return runner.make_site(gate) if gate.form is None else runner.make_loop_site(gate, gate.weight)


def _start() -> None:
    for name, row in FUNCTIONS.items():
        runner.add_function(_named(np, name), row)
    for name, row in METHODS.items():
        runner.add_method(sys.intern(name), getattr(np.ndarray, name), row)
    for name, row in OUTERS.items():
        runner.add_function(method := getattr(np, name).outer, row)
        runner.add_outer(getattr(np, name), method)
    for name, row in BUILTINS.items():
        runner.add_function(getattr(builtins, name), row)
    for function in filter(callable, vars(math).values()):
        runner.add_function(function, MATH)
    for name, theirs in OPERATORS.values():
        runner.add_function(getattr(operator, name), FUNCTIONS[theirs])
    runner.add_function(operator.getitem, SUBSCRIPT)
    in_place = [
        f"__i{name.rstrip('_')}__" for kind, (name, _) in OPERATORS.items() if issubclass(kind, ast.operator)
    ]
    runner.finish(
        [getattr(operator, name) for name, _ in OPERATORS.values()],
        [getattr(operator, name) for name in in_place],
        operator.getitem,
        _is_plain_attribute,
    )
    runner.show_plain_code(gates.plain_codes)
    runner.prepare_loops(_may_compile_loops, lambda: None)
    gates.open_all(_site_for)


_start()
