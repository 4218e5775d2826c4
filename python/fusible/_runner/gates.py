"""Compiles code with its gates, and opens them once the program has imported NumPy."""

import ast
import warnings
from collections.abc import Callable, Iterator
from types import CodeType
from typing import Any

from . import MARK

# The code that Python would have made of each rewritten function, by the `id` of that.
plain_codes: dict[int, CodeType] = {}

# What forms.py made of each function, by the `id` of its plain code and of its rewritten code.
forms: dict[int, bytes] = {}
find_form: Callable[[CodeType, dict[str, Any]], None] | None = None  # adds one that is missing, if it can

_kept: list[CodeType] = []  # so that no other code gets one of those ids
_NOT_PLAIN_CALLS = 0x3A0  # the flags of generators and coroutines
_closed: list["Gate"] = []
_make_site: Callable[["Gate"], object] | None = None


class Gate:
    """A constant of the code. While it is open, the second form of its expression or its loop's head runs."""

    __slots__ = "form", "is_open", "site", "weight"

    def __init__(self, form: bytes | None = None, weight: int = 0) -> None:
        self.is_open = False
        self.form, self.weight = form, weight  # of a loop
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


def marked(
    parse: Callable[[], Any], compile_tree: Callable[[Any], CodeType], fuses: bool = True
) -> CodeType | None:
    """Rewritten code with a mark for each gate, or None if it needs none. Compile the plain code first.

    Its last constant has the forms of its functions.
    """
    from .rewrite import rewrite

    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # compiling the plain code gave them
        try:
            if (functions := rewrite(tree := parse(), fuses)) is None:
                return None
            code = compile_tree(tree)
        except RecursionError:
            return None
    return code.replace(co_consts=(*code.co_consts, functions))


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
        if type(constant) is tuple and constant and type(constant[0]) is str and constant[0] == MARK:
            return Gate(*constant[2:])
        if not isinstance(constant, CodeType):
            return constant
        constants = tuple(map(bound, constant.co_consts))
        is_changed = any(new is not old for new, old in zip(constants, constant.co_consts, strict=True))
        if not is_changed:
            return constant
        _kept.append(result := constant.replace(co_consts=constants))
        if own := by_place.get((constant.co_qualname, constant.co_firstlineno)):
            plain_codes[id(result)] = own
        return result

    result: CodeType = bound(code)
    functions = dict(code.co_consts[-1])
    for inner in (*inner_codes(plain), *inner_codes(result)):
        if not inner.co_flags & _NOT_PLAIN_CALLS and (form := functions.get((inner.co_name, inner.co_firstlineno))):
            _kept.append(inner)
            forms[id(inner)] = form
    return result


def compiled(source: bytes | str, path: str) -> CodeType:
    """As `compile` in the mode "exec", with gates."""
    plain = compile_module(source, path)
    return gated(marked_source(source, path), plain)
