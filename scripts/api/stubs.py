"""Type stubs for the extension module, with the methods that Python files add to Array."""

import ast
import builtins
import inspect
import re
import sys
import textwrap
from importlib.util import resolve_name
from types import ModuleType
from typing import Any

import fusible
from fusible import _core

from . import surface

_HEADING = "# Written by `make api`. Do not edit.\n"

_PRELUDE = """
_Operand: TypeAlias = Array | complex | np.ndarray[Any, Any] | np.generic | Sequence[Any]
_Dims: TypeAlias = SupportsIndex | Sequence[SupportsIndex | str]

elementwise_names: list[str]
guards: Any
runner: Any
numpy: Any
trees: Any

# Its submodules are private, and are not declared.
def __getattr__(name: str) -> Any: ...
"""
_IMPORTS = {
    *("import os", "import pathlib", "import numpy as np"),
    *("from collections.abc import Callable, Iterator, Mapping, Sequence", "from numpy.typing import DTypeLike"),
    *("from typing import Any", "from typing import SupportsIndex", "from typing import TypeAlias"),
}

# The binding takes most arguments as plain objects, and converts them itself. Their names tell what they are.
_PARAMETERS = {
    **dict.fromkeys(("x", "x1", "x2", "x3", "y", "indices", "value", "min", "max"), "_Operand"),
    **dict.fromkeys(("axis", "axes", "shape"), "_Dims"),
    "dtype": "DTypeLike",
}

# A function that returns a plain object returns an Array, unless it is here.
_RESULTS = {
    **dict.fromkeys(("Array.dtype", "Spec.dtype", "result_type", "dtype_of"), "np.dtype[Any]"),
    **dict.fromkeys(("item", "Program.__call__", "Array.flat", "number", "to_capsule", "part_getter"), "Any"),
    "Array.shape": "tuple[int, ...]",
    "Spec.shape": "tuple[int | str | None, ...]",
    "stats": "dict[str, float]",
    **dict.fromkeys(("share", "share_bits"), "np.ndarray[Any, Any]"),
}

_OPERATORS = {
    **dict.fromkeys(("__abs__", "__invert__", "__neg__", "__pos__"), "(self, /) -> Array"),
    **dict.fromkeys(("__divmod__", "__rdivmod__"), "(self, other: _Operand, /) -> tuple[Array, Array]"),
    **dict.fromkeys(("__eq__", "__ne__"), "(self, other: object, /) -> Array"),
    **dict.fromkeys(("__index__", "__int__", "__len__"), "(self, /) -> int"),
    "__array_ufunc__": "(self, ufunc: np.ufunc, how: str, /, *inputs: Any, **options: Any) -> Any",
    "__bool__": "(self, /) -> bool",
    "__iter__": "(self, /) -> Iterator[Array]",
    "__float__": "(self, /) -> float",
    "__getitem__": "(self, index: Any, /) -> Array",
    "__setitem__": "(self, index: Any, value: _Operand, /) -> None",
}
_BINARY_OPERATOR = "(self, other: _Operand, /) -> Array"

_BARE_TYPES = {"tuple": "[Any, ...]", "list": "[Any]", "dict": "[str, Any]", "os.PathLike": "[str]"}


def _type(text: str) -> ast.expr:
    text = re.sub(r"\b(fusible\.(_core\.)?|collections\.abc\.)", "", text)
    text = re.sub(r"Callable\[\[.*?\]\]", lambda given: given[0].replace("Sequence", "list"), text)
    text = re.sub(r"[\w.]+\b(?!\[)", lambda word: word[0] + _BARE_TYPES.get(word[0], ""), text)
    return ast.parse(text, mode="eval").body


def _annotate_native(declaration: ast.FunctionDef, path: str) -> None:
    defaults = surface.defaults(declaration.args)
    for parameter in surface.parameters(declaration.args):
        if parameter.arg == "self":
            continue
        text = ast.unparse(parameter.annotation) if parameter.annotation else "object"
        if text.startswith("object"):
            default = getattr(defaults.get(parameter), "value", ...)
            text = _PARAMETERS.get(
                parameter.arg, type(default).__name__ if isinstance(default, bool | str | float) else "Any"
            )
            # Where the default is an axis, None may still mean all of them.
            is_optional = default is None or (parameter.arg == "axis" and default is not ...)
            text += " | None" if is_optional and text != "Any" else ""
        parameter.annotation = _type(text)
    result = ast.unparse(declaration.returns) if declaration.returns else "object"
    declaration.returns = _type(_RESULTS.get(path, "Array" if result == "object" else result))


def _import_of(name: str, module: ModuleType) -> str:
    """The statement that gives a stub the name that an annotation in this module uses."""
    for node in ast.walk(ast.parse(inspect.getsource(module))):
        for alias in node.names if isinstance(node, ast.Import | ast.ImportFrom) else ():
            if (alias.asname or alias.name) != name:
                continue
            if isinstance(node, ast.ImportFrom):
                source = resolve_name("." * node.level + (node.module or ""), module.__package__)
                return f"from {source} import {ast.unparse(alias)}"
            return f"import {ast.unparse(alias)}"
    return f"from {module.__name__} import {name}"


class _Stub:
    """Declarations, and the imports that they need."""

    def __init__(self) -> None:
        self.imports = set(_IMPORTS)
        self._sources: dict[str, str] = {}

    def function(self, path: str, function: Any, *, decorator: str = "", doc: str = "") -> str:
        is_method = "." in path and not surface.is_static(function)
        declaration = surface.signature(function, is_method=is_method)
        implementation = surface.implementation(function)
        if surface.is_native(implementation):
            _annotate_native(declaration, path)
        else:
            self._import_annotations(declaration, sys.modules[implementation.__globals__["__name__"]])
        for default in surface.defaults(declaration.args).values():
            if isinstance(default, ast.Name) and default.id == "inf":
                self.imports.add("from math import inf")
        result = ast.unparse(declaration.returns) if declaration.returns else "Any"
        line = f"def {path.rpartition('.')[2]}({ast.unparse(declaration.args)}) -> {result}:"
        return (decorator and f"@{decorator}\n") + line + (_body(doc or surface.docstring(function)) or " ...")

    def _import_annotations(self, declaration: ast.FunctionDef, module: ModuleType) -> None:
        annotations = [declaration.returns, *(one.annotation for one in surface.parameters(declaration.args))]
        for node in (node for annotation in annotations if annotation for node in ast.walk(annotation)):
            if not isinstance(node, ast.Name) or hasattr(builtins, node.id) or node.id == "Array":
                continue
            statement = _import_of(node.id, module)
            if self._sources.setdefault(node.id, statement) != statement:  # two modules mean different things by it
                node.id = f"_{re.sub(r'[^a-z]+', '_', statement.split()[1])}_{node.id}"
                statement = f"{statement.partition(' as ')[0]} as {node.id}"
            self.imports.add(statement)

    def member(self, cls: type, name: str, value: Any) -> str:
        path = f"{cls.__name__}.{name}"
        if surface.is_operator(value):
            return f"def {name}{_OPERATORS.get(name, _BINARY_OPERATOR)}: ..."
        if not isinstance(value, property):
            return self.function(path, value, decorator="staticmethod" if surface.is_static(value) else "")
        getter = self.function(path, value.fget, decorator="property", doc=surface.docstring(value))
        return getter + (f"\n@{name}.setter\ndef {name}(self, value: Any) -> None: ..." if value.fset else "")

    def cls(self, cls: type) -> str:
        if fields := getattr(cls, "_fields", ()):
            self.imports.add("from typing import NamedTuple")
            return f"class {cls.__name__}(NamedTuple):" + "".join(f"\n    {field}: Array" for field in fields)
        bases = [base.__name__ for base in cls.__bases__ if base is not object]
        lines = [self.member(cls, name, value) for name, value in surface.members(cls).items()]
        lines += ["line: int", "column: int"] if cls is fusible.ParseError else []
        heading = f"class {cls.__name__}" + (f"({', '.join(bases)}):" if bases else ":")
        return heading + _body(surface.docstring(cls)) + "\n" + textwrap.indent("\n".join(lines) or "...", "    ")


def _body(doc: str) -> str:
    doc = doc.replace("\\", "\\\\").replace('"', '\\"')
    return doc and "\n" + textwrap.indent(f'"""{doc}"""', "    ")


def core() -> str:
    """The text of _core.pyi."""
    declared = {name: value for name, value in vars(_core).items() if callable(value)}
    stub = _Stub()
    parts = [
        stub.cls(value) if inspect.isclass(value) else stub.function(name, value)
        for name, value in sorted(declared.items())
    ]
    # As with NumPy's arrays, == gives an array.
    header = _HEADING + '# mypy: disable-error-code="override"\n' + "\n".join(sorted(stub.imports))
    listed = textwrap.fill(f"__all__ = {sorted(_core.__all__)}", 116, subsequent_indent="    ")
    return "\n".join([header, _PRELUDE, listed, *parts]) + "\n"
