"""The list of public Python names and signatures, and which changes to it break a program."""

import ast
import sys
from collections.abc import Iterator
from typing import Any

import fusible

from . import surface


def _lines(path: str, value: Any, *, is_member: bool = False) -> Iterator[str]:
    yield path + (surface.call_form(value, is_method=is_member) if surface.is_function(value) else "")
    if isinstance(value, property) and value.fset:
        yield f"{path} can be set"
    if surface.is_our_class(value):
        yield from (f"{path} is a {base.__name__}" for base in value.__mro__[1:] if issubclass(base, Exception))
        for position, field in enumerate(getattr(value, "_fields", ())):
            yield f"{path}.{field} at {position}"
        for name, member in surface.members(value).items():
            yield from _lines(f"{path}.{name}", member, is_member=True)


def _results() -> dict[str, Any]:
    """A result of each function whose class has no public name, though programs use its members."""
    with fusible.profile() as profile:
        fusible.eval(x := fusible.ones((64, 64)) + fusible.eye(64))
    functions = {
        "fusible": ("unique_all", "unique_counts", "unique_inverse"),
        "fusible.linalg": ("eig", "eigh", "qr", "slogdet", "svd"),
    }
    return {
        **{f"{path}.{name}": getattr(sys.modules[path], name)(x) for path in functions for name in functions[path]},
        "fusible.Array.flags": x.flags,
        "fusible.__array_namespace_info__": fusible.__array_namespace_info__(),
        "fusible.finfo": fusible.finfo(float),
        "fusible.iinfo": fusible.iinfo(int),
        "fusible.profile": profile,
        "fusible.profile.evaluations": profile.evaluations[0],
        "fusible.profile.kernels": profile.kernels[0],
    }


def _result_lines() -> Iterator[str]:
    for path, result in _results().items():
        fields = getattr(result, "_fields", ())
        others = {name for name in dir(result) if name[0] != "_"} - {*fields, *dir(tuple)}
        yield from (f"{path} -> result.{field} at {position}" for position, field in enumerate(fields))
        yield from (f"{path} -> result.{name}" for name in others)
    yield from (f"fusible.stats -> result[{name}]" for name in fusible.stats())


def current() -> list[str]:
    """A line for each name, with its parameters if it is a function."""
    lines: list[str] = []
    for module in surface.modules():
        for name, value in surface.names(module).items():
            path = f"{module.__name__}.{name}"
            lines += [path] if surface.mirrors_numpy(module) else _lines(path, value)  # NumPy sets those signatures
    return [*lines, *_result_lines()]


def key(line: str) -> str:
    return line.partition("(")[0]


class _Parameters:
    def __init__(self, line: str) -> None:
        declaration = ast.parse(f"def f{line.removeprefix(key(line))}: ...").body[0]
        assert isinstance(declaration, ast.FunctionDef)
        arguments = declaration.args
        self.positional = [one.arg for one in arguments.posonlyargs + arguments.args]
        self.keywords = [one.arg for one in arguments.args + arguments.kwonlyargs]
        self.more_positional = arguments.vararg is not None
        self.more_keywords = arguments.kwarg is not None
        self.defaults = {one.arg: ast.unparse(value) for one, value in surface.defaults(arguments).items()}


def serves(old: str, new: str) -> bool:
    """Whether every use of the name that `old` allows means the same under `new`."""
    if "(" not in old or "(" not in new:
        return "(" not in old
    was, now = _Parameters(old), _Parameters(new)
    if was.more_positional > now.more_positional or was.more_keywords > now.more_keywords:
        return False
    if len(now.positional) < len(was.positional):
        return False
    # What each old parameter is called now. Only one that cannot be passed by keyword may have another name.
    heirs = {name: name for name in was.keywords} | dict(zip(was.positional, now.positional, strict=False))
    return (
        all(heirs[name] == name and name in now.keywords for name in was.keywords)
        and all(now.defaults.get(heirs[name]) == default for name, default in was.defaults.items())
        and all(name in now.defaults for name in {*now.positional, *now.keywords} - set(heirs.values()))
    )
