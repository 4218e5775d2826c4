"""docs/reference.md, from the docstrings."""

import textwrap
from collections.abc import Iterable, Iterator
from types import ModuleType
from typing import Any

import fusible
from fusible import _core

from . import surface
from .shown import HIDDEN_METHODS

_INTRODUCTION = """\
<!-- Written by `make api` from the docstrings. Do not edit. -->
# Python reference

An operand may be a Fusible array, a NumPy array, a number or nested lists. [Semantics](semantics.md) has the rules
that all functions share. The C++ names are documented in [their headers](../include/fusible)."""


def _fill(text: str, first: str = "", rest: str = "") -> str:
    return textwrap.fill(
        text, 120, initial_indent=first, subsequent_indent=rest, break_long_words=False, break_on_hyphens=False
    )


def _escaped(doc: str) -> str:
    """Markdown would take a product outside backticks for emphasis."""
    parts = doc.split("`")
    parts[::2] = [part.replace("*", "\\*").replace("<", "&lt;") for part in parts[::2]]
    return "`".join(parts)


def _entry(name: str, value: Any, *, is_method: bool = False) -> str:
    form = surface.call_form(value, is_method=is_method) if surface.is_function(value) else ""
    if fields := getattr(value, "_fields", None):
        form = f"({', '.join(fields)})"
    return f"- **`{name}{form}`**\n" + _fill(_escaped(" ".join(surface.docstring(value).split())), "  ", "  ")


def _listed(names: Iterable[str]) -> str:
    return _fill(" ".join(f"`{name}`" for name in names))


def _class(name: str, cls: type) -> Iterator[str]:
    members = {one: value for one, value in surface.members(cls).items() if one not in HIDDEN_METHODS}
    same = [one for one in members if one in _core.elementwise_names and surface.is_native(members[one])]
    special = [one for one in members if one.startswith("__")]
    yield f"### {name}"
    yield _fill(_escaped(surface.docstring(cls)))
    yield "\n".join(_entry(one, members[one], is_method=True) for one in members if one not in same + special)
    if same:
        yield "These elementwise functions are methods too:\n" + _listed(same)
    if special:
        yield "Operators and protocols:\n" + _listed(special)


def _module(module: ModuleType) -> Iterator[str]:
    public = surface.names(module)
    yield f"## {module.__name__}"
    yield _fill(_escaped(surface.docstring(module)))
    if surface.mirrors_numpy(module):
        yield "Fusible has its own form of these:\n" + _listed(public) if public else ""
        return
    constants = [name for name, value in public.items() if not callable(value)]
    classes = [name for name, value in public.items() if surface.is_our_class(value) and surface.members(value)]
    elementwise = sorted(_core.elementwise_names) if module is fusible else []
    others = [name for name in public if name not in constants + classes + elementwise]
    if constants:
        yield "Constants:\n" + _listed(constants)
    if elementwise:
        yield "### Elementwise functions"
        yield "\n".join(_entry(name, public[name]) for name in elementwise)
        yield "### Other functions and types"
    yield "\n".join(_entry(name, public[name]) for name in others)
    for name in classes:
        yield from _class(name, public[name])


def page() -> str:
    """The text of the page."""
    modules = list(surface.modules())
    contents = _fill(" | ".join(f"[{one.__name__}](#{one.__name__.replace('.', '')})" for one in modules))
    paragraphs = [_INTRODUCTION, contents, *(paragraph for module in modules for paragraph in _module(module))]
    return "\n\n".join(filter(None, paragraphs)) + "\n"
