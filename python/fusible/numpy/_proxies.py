"""Every name of NumPy's that is not written out here, and the submodules that hold only such names."""

import importlib
import importlib.machinery
import importlib.util
import sys
from collections.abc import Callable, Hashable
from types import ModuleType
from typing import Any, cast

import numpy as np

from .._fallback import MISSING
from ._dispatch import IMPLEMENTATIONS
from ._functions import Method, make_function
from ._ufunc import COUNTERPARTS, ufunc

_PREFIX = "fusible."
_NO_ARRAYS = "broadcast_shapes", "isdtype", "issubdtype", "promote_types"  # either way, so they need no stand-in
_PRIVATE = "__all__", "__array_namespace_info__", "__version__", "_NoValue"  # and yet forwarded


def _takes_arrays(value: Any) -> bool:
    """Whether this is a function, or the one class that writes to its arguments and refuses any but NumPy's."""
    return value is np.nditer or (callable(value) and not isinstance(value, type) and hasattr(value, "__name__"))


def forward(module_name: str) -> tuple[Callable[[str], Any], Callable[[], list[str]]]:
    """The `__getattr__` and `__dir__` that give one of our modules the other names of its namesake in NumPy."""
    namespace = vars(sys.modules[module_name])
    original = importlib.import_module(module_name.removeprefix(_PREFIX))
    # Drawing NumPy's random numbers and checking results are not work that Fusible could have done.
    reason = None if original.__name__ in ("numpy.random", "numpy.testing") else MISSING
    label = original.__name__.partition(".")[2]

    def __getattr__(name: str) -> Any:
        if name.startswith("_") and name not in (*_PRIVATE, *getattr(original, "__all__", ())):
            raise AttributeError(f"module {module_name!r} has no attribute {name!r}")
        value = getattr(original, name)
        if isinstance(value, ModuleType):
            if value.__name__ == f"{original.__name__}.{name}":
                value = importlib.import_module(_PREFIX + value.__name__)
            elif value.__name__.startswith("numpy."):
                value = _proxy(f"{module_name}.{name}", value)
        elif isinstance(value, np.ufunc):
            value = COUNTERPARTS.get(value) or ufunc(value)
        elif _takes_arrays(value) and label != "typing" and name not in _NO_ARRAYS:
            options: dict[str, Any] = {
                "module": module_name,
                "label": f"{label}.{name}".lstrip("."),
                "reason": reason,
            }
            value = make_function(
                value, **options, **(IMPLEMENTATIONS.get(value, {}) if isinstance(value, Hashable) else {})
            )
            value.__qualname__ = name
        namespace[name] = value
        return value

    def __dir__() -> list[str]:
        return sorted({*dir(original), *(name for name in namespace if name.startswith("__"))})

    return __getattr__, __dir__


def _proxy(name: str, original: ModuleType) -> ModuleType:
    """The stand-in for a module that NumPy also offers under another name, as `emath` is."""
    return sys.modules.setdefault(name, importlib.import_module(_PREFIX + original.__name__))


class _Submodules:  # importing the abstract classes for a finder and a loader would take 10 ms
    """Makes `fusible.numpy.x` importable for each `numpy.x`. It is asked last, so our own files come first."""

    def find_spec(self, fullname: str, path: Any, target: Any = None) -> importlib.machinery.ModuleSpec | None:
        if not fullname.startswith(_PREFIX + "numpy.") or fullname.rpartition(".")[2].startswith("__"):
            return None
        original = importlib.util.find_spec(fullname.removeprefix(_PREFIX))
        if original is None:
            return None
        return importlib.machinery.ModuleSpec(
            fullname, cast(Any, self), is_package=original.submodule_search_locations is not None
        )

    def create_module(self, spec: importlib.machinery.ModuleSpec) -> None:
        """Leaves that to Python."""

    def exec_module(self, module: ModuleType) -> None:
        vars(module)["__getattr__"], vars(module)["__dir__"] = forward(module.__name__)


sys.meta_path.append(_Submodules())


class vectorize(np.vectorize):
    """NumPy's `vectorize`, taking and giving our arrays. Each call is a fallback."""

    __module__ = "fusible.numpy"  # type: ignore[assignment]

    __call__ = make_function(
        np.vectorize.__call__, kind=Method, label="vectorize", reason="it calls Python for each element"
    )
