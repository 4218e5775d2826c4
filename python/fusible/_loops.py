"""`fusible.loops`: what the runner does for a loop, for one function."""

import __future__

import ast
import copy
import functools
import linecache
import warnings
from collections.abc import Callable, Iterator
from types import CodeType, FunctionType
from typing import Any, TypeVar, cast

Function = TypeVar("Function", bound=Callable[..., Any])

_packages: set[str] = set()  # that use the decorator, and so whose functions are the user's wherever they lie


def _package_of(namespace: dict[str, Any]) -> str:
    return str(namespace.get("__name__")).partition(".")[0]


@functools.lru_cache(maxsize=16)
def _parsed(source: str, path: str) -> ast.Module:
    return ast.parse(source, path)


@functools.lru_cache(maxsize=64)
def _versions(source: str, path: str, flags: int, statement: int | None) -> dict[CodeType, CodeType]:
    """Code with gates for each plain code in a file, or in one of its statements."""
    from ._runner import gates

    def compile_tree(tree: ast.Module) -> CodeType:
        code: CodeType = compile(tree, path, "exec", flags, dont_inherit=True)
        return code

    def parse() -> ast.Module:
        tree = _parsed(source, path)
        return (
            ast.parse(source, path) if statement is None else ast.Module([copy.deepcopy(tree.body[statement])], [])
        )

    plain = compile_tree(parse())
    ours = gates.gated(gates.marked(parse, compile_tree, fuses=False), plain)
    by_place = {(code.co_qualname, code.co_firstlineno): code for code in gates.inner_codes(ours)}
    return {code: by_place[code.co_qualname, code.co_firstlineno] for code in gates.inner_codes(plain)}


def _candidates(code: CodeType, namespace: dict[str, Any]) -> Iterator[dict[CodeType, CodeType]]:
    """IPython compiles each statement of a cell by itself."""
    source = "".join(linecache.getlines(code.co_filename, namespace))
    flags = code.co_flags & __future__.annotations.compiler_flag
    yield _versions(source, code.co_filename, flags, None)
    for place, node in enumerate(_parsed(source, code.co_filename).body):
        if (node.end_lineno or 0) >= code.co_firstlineno:
            yield _versions(source, code.co_filename, flags, place)
            return


def _with_gates(code: CodeType, namespace: dict[str, Any]) -> CodeType | None:
    """None unless the source at hand compiles to this very code, so a file that has since changed is not used."""
    with warnings.catch_warnings(action="ignore"):
        try:
            return next((versions[code] for versions in _candidates(code, namespace) if code in versions), None)
        except (SyntaxError, ValueError):
            return None


def _find_form(code: CodeType, namespace: dict[str, Any]) -> None:
    from ._runner import gates, imports

    is_users = _package_of(namespace) in _packages or not imports.is_installed(code.co_filename)
    if is_users and (ours := _with_gates(code, namespace)) and id(ours) in gates.forms:
        gates.forms[id(code)] = gates.forms[id(ours)]


def loops(function: Function) -> Function:
    """Compiles the hot `for` and `while` loops of a function, as `python -m fusible` does.

    They mean what they did, on arrays of NumPy and of `fusible.numpy`. A loop outside the subset runs as before.
    """
    from ._runner import engine, gates

    if not isinstance(function, FunctionType):
        raise TypeError(
            f"loops: got a {type(function).__name__}, but it needs a function; put it below other decorators"
        )
    code = engine.runner.own_code(function)
    if id(code) in gates.plain_codes:
        return cast(Function, function)
    _packages.add(_package_of(function.__globals__))
    gates.find_form = _find_form
    if (ours := _with_gates(code, function.__globals__)) is None:
        message = f"loops: {function.__qualname__} runs as before, since its source cannot be found or has changed"
        warnings.warn(message, RuntimeWarning, stacklevel=2)
        return cast(Function, function)
    result = FunctionType(
        ours, function.__globals__, function.__name__, function.__defaults__, function.__closure__
    )
    result.__kwdefaults__ = function.__kwdefaults__
    return cast(Function, functools.update_wrapper(result, function))
