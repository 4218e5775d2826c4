"""The list of public C++ declarations, and which changes to it break a program."""

import os
import re
import subprocess
from collections.abc import Iterator
from typing import Any

from cxxheaderparser.simple import parse_string

from . import ROOT

_HEADERS = ROOT / "include/fusible"
_SEPARATOR = "; "  # between parameters, since a type may hold commas


def _own_text() -> str:
    """What fusible.h gives, with its macros expanded, and without the standard library that it includes."""
    command = [os.environ.get("CXX", "c++"), "-std=c++20", "-E", "-x", "c++", f"-I{ROOT}/include", "-"]
    text = subprocess.check_output(command, input="#include <fusible/fusible.h>\n", text=True)
    pieces = re.split(r'^# \d+ "(.*)".*\n', text, flags=re.MULTILINE)
    return "".join(
        piece for file, piece in zip(pieces[1::2], pieces[2::2], strict=True) if f"{ROOT}/include" in file
    )


def _function(scope: str, function: Any) -> str:
    parameters = [
        one.type.format() + (f" = {one.default.format()}" if one.default else "") for one in function.parameters
    ]
    words = [word for word in ("const", "static", "explicit") if getattr(function, word, False)]
    words += [f"-> {function.return_type.format()}"] if function.return_type else []
    name = function.name.format().replace("()", "_call")
    return " ".join([f"{scope}::{name}({_SEPARATOR.join(parameters)})", *words])


def _is_public(declaration: Any) -> bool:
    return getattr(declaration, "access", None) in (None, "public") and not getattr(declaration, "deleted", False)


def _lines(scope: str, body: Any) -> Iterator[str]:
    def public(kind: str) -> list[Any]:
        return list(filter(_is_public, getattr(body, kind, ())))

    for function in public("functions") + public("methods"):
        yield _function(scope, function)
    for friend in getattr(body, "friends", ()):
        if friend.fn:
            yield _function(scope, friend.fn)
    for variable in public("variables"):
        yield f"{scope}::{variable.name.format()}: {variable.type.format()}"
    for position, field in enumerate(public("fields")):  # a brace list sets them in order
        yield f"{scope}::{field.name}: {field.type.format()} at {position}"
    for alias in public("using_alias"):
        yield f"{scope}::{alias.alias} = {alias.type.format()}"
    for enum in public("enums"):
        yield from (f"{scope}::{enum.typename.segments[-1].name}::{value.name}" for value in enum.values)
    for inner in body.classes:
        if _is_public(inner.class_decl):
            name = f"{scope}::{inner.class_decl.typename.segments[-1].format()}"
            yield name
            yield from (
                f"{name} is a {base.typename.format()}" for base in filter(_is_public, inner.class_decl.bases)
            )
            yield from _lines(name, inner)
    for name, inner in getattr(body, "namespaces", {}).items():
        if name != "detail":
            yield from _lines(f"{scope}::{name}", inner)


def current() -> list[str]:
    """A line for each header and declaration. Parameters have types and defaults; no call uses their names."""
    headers = [f"#include <fusible/{header.name}>" for header in _HEADERS.glob("*.h")]
    return [*headers, *_lines("fusible", parse_string(_own_text()).namespace.namespaces["fusible"])]


def key(line: str) -> str:
    return line.partition("(")[0]


def _parts(line: str) -> tuple[list[str], str]:
    """A function's parameters, and what follows them."""
    start = end = line.index("(")
    while line.count("(", start, end + 1) > line.count(")", start, end + 1):
        end += 1
    return list(filter(None, line[start + 1 : end].split(_SEPARATOR))), line[end:]


def serves(old: str, new: str) -> bool:
    """Whether every call that `old` allows means the same under `new`, which may add defaults and parameters."""
    if "(" not in old or "(" not in new:
        return old == new
    (was, old_rest), (now, new_rest) = _parts(old), _parts(new)
    return (
        old_rest == new_rest
        and len(now) >= len(was)
        and all(a in (b, b.partition(" = ")[0]) for a, b in zip(was, now, strict=False))
        and all(" = " in added for added in now[len(was) :])
    )
