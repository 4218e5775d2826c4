"""The public Python names, and the signature of each function, whether it is written in C++ or in Python."""

import ast
import importlib
import inspect
import re
import textwrap
from collections.abc import Iterator
from pathlib import Path
from types import MethodDescriptorType, ModuleType, WrapperDescriptorType
from typing import Any

import fusible


def modules(package: ModuleType = fusible) -> Iterator[ModuleType]:
    """A package, then its public modules."""
    yield package
    if getattr(package, "__path__", None):
        folder = Path(inspect.getfile(package)).parent
        found = [file.stem for file in sorted(folder.glob("[!_]*.py"))]
        found += [file.parent.name for file in sorted(folder.glob("[!_]*/__init__.py"))]
        for name in found:
            yield from modules(importlib.import_module(f"{package.__name__}.{name}"))


def mirrors_numpy(module: ModuleType) -> bool:
    return module.__name__.startswith("fusible.numpy")


def names(module: ModuleType) -> dict[str, Any]:
    """The public names that a module defines, without those that it forwards to NumPy."""
    defined = vars(module)
    if mirrors_numpy(module):
        theirs = importlib.import_module(module.__name__.removeprefix("fusible."))
        listed = [name for name in dir(theirs) if name in defined and not name.startswith("_")]
        if "__getattr__" not in defined:  # it holds the forwarded names too
            listed = [name for name in listed if inspect.unwrap(defined[name]) is not getattr(theirs, name)]
    else:
        listed = [*defined.get("__all__", ()), *filter(re.compile("__(version|array_.*)__").fullmatch, defined)]
    return {name: defined[name] for name in sorted(listed) if not inspect.ismodule(defined[name])}


def is_our_class(value: Any) -> bool:
    return inspect.isclass(value) and value.__module__.startswith("fusible")


def _overloads(function: Any) -> Any:
    """nanobind's text, docstring and defaults for each. A public function is a builtin around nanobind's own."""
    inner = function.__self__ if inspect.isbuiltin(function) else function
    return getattr(inner, "__nb_signature__", None)


def is_native(function: Any) -> bool:
    return _overloads(function) is not None


def is_function(value: Any) -> bool:
    return is_native(value) or inspect.isfunction(value)


def is_operator(value: Any) -> bool:
    """Whether this is a method that Python made from a slot or a C function of the type."""
    return isinstance(value, WrapperDescriptorType | MethodDescriptorType)


def members(cls: type) -> dict[str, Any]:
    """The public methods, operators and properties that a class defines."""
    unsupported = ("__new__", "__delitem__") if is_native_class(cls) else ("__new__", "__repr__", "__getnewargs__")
    return {
        name: value
        for name, value in sorted(vars(cls).items())
        if (name.endswith("__") or not name.startswith("_")) and name not in unsupported
        if is_function(value) or isinstance(value, property) or (is_operator(value) and name != "__init__")
    }


def is_native_class(cls: type) -> bool:
    return type(cls).__module__ == "nanobind" or cls is fusible.Array


def docstring(value: Any) -> str:
    """What was written about a function, class or property, without the signature that nanobind puts first."""
    if isinstance(value, property) and is_native(value.fget) and _overloads(value.fget)[0][1]:
        value = value.fget
    return inspect.cleandoc((_overloads(value)[0][1] if is_native(value) else value.__doc__) or "")


def implementation(function: Any) -> Any:
    """The function that declares this one's parameters. Some methods hand all of theirs to `fusible.numpy`."""
    delegate = re.match(r"`fusible\.numpy\.(\w+)` of this array", docstring(function))
    if delegate:
        function = importlib.import_module("fusible.numpy._array").METHODS[delegate[1]]
    return function if is_native(function) else inspect.unwrap(function)


def _native_source(function: Any) -> str:
    (text, _, defaults), *overloads = _overloads(function)
    if overloads:
        raise ValueError(f"{function.__name__} has overloads, which the stubs cannot show; give it one signature")
    text = re.sub(r"\\(=?)(\d+)", lambda mark: (str if mark[1] else repr)(defaults[int(mark[2])]), text)
    return "def f" + text[text.index("(") :] + ": ..."


def _is_plain(default: ast.expr) -> bool:
    """Whether a default means something to a reader who does not have the source around it."""
    return all(node.id in ("float", "int", "inf") for node in ast.walk(default) if isinstance(node, ast.Name))


def signature(function: Any, *, is_method: bool = False) -> ast.FunctionDef:
    """A function's declaration. Annotations are as written, since evaluated ones vary with NumPy's version."""
    function = implementation(function)
    source = _native_source(function) if is_native(function) else textwrap.dedent(inspect.getsource(function))
    declaration = ast.parse(source).body[0]
    if not isinstance(declaration, ast.FunctionDef):
        raise ValueError(f"{function.__name__} is public, so write it with def")
    arguments = declaration.args
    hidden = ast.Constant(...)
    arguments.defaults = [value if _is_plain(value) else hidden for value in arguments.defaults]
    arguments.kw_defaults = [value if not value or _is_plain(value) else hidden for value in arguments.kw_defaults]
    if is_method and (positional := arguments.posonlyargs or arguments.args):
        positional[0] = ast.arg("self")
    return declaration


def parameters(arguments: ast.arguments) -> list[ast.arg]:
    every = (*arguments.posonlyargs, *arguments.args, arguments.vararg, *arguments.kwonlyargs, arguments.kwarg)
    return [parameter for parameter in every if parameter is not None]


def defaults(arguments: ast.arguments) -> dict[ast.arg, ast.expr]:
    last = zip(reversed(arguments.posonlyargs + arguments.args), reversed(arguments.defaults), strict=False)
    keywords = zip(arguments.kwonlyargs, arguments.kw_defaults, strict=True)
    return {parameter: value for parameter, value in (*last, *keywords) if value is not None}


def call_form(function: Any, *, is_method: bool = False) -> str:
    """The parameters and their defaults, in brackets, with no annotations and no `self`."""
    arguments = signature(function).args
    if is_method and not is_static(function):
        del (arguments.posonlyargs or arguments.args)[:1]
    for parameter in parameters(arguments):
        parameter.annotation = None
    return f"({ast.unparse(arguments)})"


def is_static(member: Any) -> bool:
    return type(member).__name__ == "nb_func"
