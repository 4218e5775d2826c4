"""The functions that a compiled loop may call, by the names that src/loops/write knows them by."""

import ast
import builtins
import cmath
import inspect
import math
import operator
import os
import sys
from collections.abc import Iterator
from types import BuiltinFunctionType, CodeType, FunctionType, MethodType, ModuleType
from typing import Any

import numpy as np

from . import composites, gates
from .forms import form_of_function
from .operations import OPERATORS

Row = tuple[str, object, bool]  # the name, the function, and whether it is that of `fusible.numpy`

_BUILTINS = "abs bool complex divmod enumerate float int len max min pow range reversed round slice sum zip"
_NUMPY = """all amax amin any arange argmax argmin around array asarray clip copy cross diff dot empty empty_like
    flip full full_like imag isclose max mean min ones ones_like outer prod real roll round std sum transpose var
    where zeros zeros_like"""
_OF_SEQUENCES = "dist", "fsum", "prod", "sumprod"
_UFUNCS = {name: x for name, x in vars(np).items() if isinstance(x, np.ufunc) and x.nout == 1 and x.nin < 3}
_known: set[str] = set()
if isinstance(np.count_nonzero(np.zeros(1)), np.intp):  # from NumPy 2.3
    _NUMPY += " count_nonzero"


def _python_rows() -> Iterator[Row]:
    yield from ((name, vars(builtins)[name], False) for name in _BUILTINS.split() if _is_pythons(name))
    yield from ((f"operator.{ufunc}", getattr(operator, name), False) for name, ufunc in OPERATORS.values())
    for module in math, cmath:
        for name, function in vars(module).items():
            if _is_own(function, module.__name__, name) and name not in _OF_SEQUENCES:
                yield f"{module.__name__}.{name}", function, False


def _is_own(function: object, module: str, name: str) -> bool:
    """Not if the program has put another function in its place."""
    where = str(getattr(function, "__module__", "")).partition(".")[0]
    return type(function) is not FunctionType and (where, getattr(function, "__name__", "")) == (module, name)


def _is_in_numpy(function: object) -> bool:
    return type(function) is FunctionType and function.__globals__["__name__"].startswith("numpy.")


def _is_pythons(name: str) -> bool:
    return _is_own(vars(builtins)[name], "builtins", name)


def _numpy_rows(module: ModuleType) -> Iterator[Row]:
    is_ours = module is not np
    for name, ufunc in _UFUNCS.items():
        yield f"ufunc.{ufunc.__name__}", getattr(module, name), is_ours
    for name, function in [
        *((name, getattr(module, name)) for name in _NUMPY.split()),
        ("norm", module.linalg.norm),
    ]:
        if is_ours or _is_own(function, "numpy", name) or _is_in_numpy(function):
            yield f"numpy.{name}", function, is_ours


def new_rows() -> list[Row]:
    """Those that it has not given before."""
    rows = [] if _known else list(_python_rows())
    for name in "numpy", "fusible.numpy":
        if name not in _known and hasattr(sys.modules.get(name), "linalg"):
            rows += _numpy_rows(sys.modules[name])
            _known.add(name)
    return rows


def loop_of(name: str, dtypes: list[Any]) -> tuple[np.ufunc, int, tuple[Any, ...]] | None:
    """The ufunc, the place in its `types` of the loop that it would choose, and that loop's dtypes."""
    ufunc = sys.modules["numpy._core.umath"].clip if name == "clip" else _UFUNCS.get(name)
    if ufunc is None or ufunc.nin != len(dtypes) or (ufunc.signature and name != "matmul"):
        return None
    try:
        chosen = ufunc.resolve_dtypes((*dtypes, None))
        letters = "".join(dtype.char for dtype in chosen)
        place = ufunc.types.index(f"{letters[:-1]}->{letters[-1]}")
    except (TypeError, ValueError):
        return None
    return (ufunc, place, chosen) if set(letters) <= set("?bhilqBHILQefdFD") else None


def form_of(code: CodeType, namespace: dict[str, Any]) -> bytes | None:
    if id(code) not in gates.forms and gates.find_form is not None:
        gates.find_form(code, namespace)
    return gates.forms.get(id(code))


def composite(name: str) -> tuple[bytes, CodeType] | None:
    """The form and the code of what stands for a builtin in composites.py."""
    function = getattr(composites, name.replace(".", "_") if "." in name else f"{name}_", None)
    if function is None:
        return None
    tree: Any = ast.parse(inspect.getsource(function))
    return form_of_function(tree.body[0], set()), function.__code__


def file_of(code: CodeType) -> str:
    return ascii(os.path.basename(code.co_filename))[1:-1]


def describe(value: object) -> str:
    """What a loop has met and cannot take."""
    kind = type(value)
    if kind in (FunctionType, BuiltinFunctionType, MethodType, np.ufunc, type(np.sum), type):
        return ascii(getattr(value, "__name__", "a function"))[1:-1]
    if kind is ModuleType:
        return "a module"
    if type(value) is np.ndarray:
        return f"an {'' if value.flags.aligned else 'unaligned '}array of {value.dtype} with {value.ndim} axes"
    return "an integer of more than 64 bits" if kind is int else f"a {kind.__name__}"
