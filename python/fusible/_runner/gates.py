"""Compiles code with its gates, and opens them once the program has imported NumPy."""

import ast
import warnings
from collections.abc import Callable, Iterator
from types import CodeType
from typing import Any

from . import MARK

# The code that Python would have made of each rewritten function, by the `id` of that.
plain_codes: dict[int, CodeType] = {}

_rewritten: list[CodeType] = []  # so that no other code gets one of those ids
_closed: list["Gate"] = []
_make_site: Callable[["Gate"], object] | None = None


class Gate:
    """A constant of the code. While it is open, the second form of its expression runs."""

    __slots__ = "is_open", "site"

    def __init__(self) -> None:
        self.is_open = False
        _closed.append(self)
        if _make_site is not None:
            open_all(_make_site)

    def __reduce__(self) -> Any:
        return type, ("Gate", (), {"is_open": False})  # so that a copy of the code needs no Fusible


def open_all(make_site: Callable[[Gate], object]) -> None:
    global _make_site
    _make_site = make_site
    while _closed:
        gate: Any = _closed.pop()
        gate.site = make_site(gate)
        gate.is_open = True


def compile_module(source: Any, path: str) -> CodeType:
    """Python's own code for a module's text or tree."""
    code: CodeType = compile(source, path, "exec", dont_inherit=True)
    return code


def marked(parse: Callable[[], Any], compile_tree: Callable[[Any], CodeType]) -> CodeType | None:
    """Rewritten code with a mark for each gate, or None if it needs none. Compile the plain code first."""
    from .rewrite import rewrite

    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # compiling the plain code gave them
        try:
            return compile_tree(tree) if rewrite(tree := parse()) else None
        except RecursionError:
            return None


def marked_source(source: bytes | str, path: str) -> CodeType | None:
    return marked(lambda: ast.parse(source, path), lambda tree: compile_module(tree, path))


def inner_codes(code: CodeType) -> Iterator[CodeType]:
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield constant
            yield from inner_codes(constant)


def gated(code: CodeType | None, plain: CodeType) -> CodeType:
    """The code to run, from what `marked` gave."""
    if code is None:
        return plain
    by_place = {(inner.co_qualname, inner.co_firstlineno): inner for inner in inner_codes(plain)}

    def bound(constant: Any) -> Any:
        if type(constant) is tuple and len(constant) == 2 and type(constant[0]) is str and constant[0] == MARK:
            return Gate()
        if not isinstance(constant, CodeType):
            return constant
        constants = tuple(map(bound, constant.co_consts))
        is_changed = any(new is not old for new, old in zip(constants, constant.co_consts, strict=True))
        if not is_changed:
            return constant
        _rewritten.append(result := constant.replace(co_consts=constants))
        if own := by_place.get((constant.co_qualname, constant.co_firstlineno)):
            plain_codes[id(result)] = own
        return result

    result: CodeType = bound(code)
    return result


def compiled(source: bytes | str, path: str) -> CodeType:
    """As `compile` in the mode "exec", with gates."""
    plain = compile_module(source, path)
    return gated(marked_source(source, path), plain)
