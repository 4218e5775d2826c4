"""The list of public Python names and signatures, and which changes to it break a program."""

import ast
from collections.abc import Iterator
from typing import Any

from . import surface


def _lines(path: str, value: Any, *, is_member: bool = False) -> Iterator[str]:
    yield path + (surface.call_form(value, is_method=is_member) if surface.is_function(value) else "")
    if surface.is_our_class(value):
        for position, field in enumerate(getattr(value, "_fields", ())):
            yield f"{path}.{field} at {position}"
        for name, member in surface.members(value).items():
            yield from _lines(f"{path}.{name}", member, is_member=True)


def current() -> list[str]:
    """A line for each name, with its parameters if it is a function."""
    lines: list[str] = []
    seen = []
    for module in surface.modules():
        for name, value in surface.names(module).items():
            path = f"{module.__name__}.{name}"
            is_repeat = surface.is_our_class(value) and value in seen
            lines += [path] if is_repeat else _lines(path, value)
            seen += [value] if surface.is_our_class(value) else []
    return lines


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
