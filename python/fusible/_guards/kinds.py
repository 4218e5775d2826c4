"""What is known about each kind of object and each library: whether it has state, and whether that can be seen."""

import collections
import datetime
import enum
import functools
import re
import sys
import types
import typing
from typing import Any

import numpy as np

from .._core import Program, Spec
from .._tree import is_dataclass


class Home(enum.Enum):
    """Where a function or class is from."""

    USER = enum.auto()  # its code is followed; any installed package that is not listed here counts too
    PURE = enum.auto()  # it reads only what it is given
    SYSTEM = enum.auto()  # the rest of the standard library: clocks, files, logs, threads


_PURE = frozenset({
    "fusible", "numpy", "scipy", "__future__", "_abc", "_bisect", "_collections", "_collections_abc", "_functools",
    "_heapq", "_operator", "_struct", "_typing", "abc", "bisect", "builtins", "cmath", "collections", "contextlib",
    "copy", "dataclasses", "enum", "fractions", "functools", "heapq", "itertools", "math", "numbers", "operator",
    "re", "reprlib", "statistics", "string", "struct", "types", "typing",
})  # fmt: skip

# The exceptions in those libraries: they use files, settings or the system's entropy.
IMPURE_BUILTINS = frozenset({"__import__", "breakpoint", "eval", "exec", "globals", "input", "open", "print"})
IMPURE_NAMES = frozenset({
    "fromfile", "genfromtxt", "load", "loadmat", "loadtxt", "memmap", "open_memmap", "save", "savemat", "savetxt",
    "savez", "savez_compressed", "set_default_device", "set_fallback", "set_printoptions", "seterr", "tofile",
})  # fmt: skip
NEW_GENERATORS = frozenset(
    {
        "MT19937",
        "PCG64",
        "PCG64DXSM",
        "Philox",
        "Random",
        "RandomState",
        "SFC64",
        "SeedSequence",
        "default_rng",
        "spawn",
    }
)
SEEDING = frozenset({"seed", "set_state", "setstate"})
READING_STATE = "get_state", "getstate", "state"

# With one of these, code can read or set an attribute that it does not name.
REFLECTION = frozenset({"__dict__", "__getattribute__", "attrgetter", "dir", "getattr", "vars"})
REFLECTION |= {"__setattr__", "delattr", "methodcaller", "setattr"}
MUTATORS = frozenset({
    "__delitem__", "__setitem__", "add", "append", "appendleft", "at", "clear", "copyto", "discard", "extend",
    "fill", "heappop", "heappush", "insert", "out", "place", "pop", "popitem", "popleft", "put", "putmask",
    "remove", "reverse", "rotate", "setdefault", "setitem", "shuffle", "sort", "update",
})  # fmt: skip

# Special methods run without being named, except these. A constructor names every attribute, read or not.
CONSTRUCTORS = frozenset({"__init__", "__new__", "__post_init__"})
_NEVER_IMPLICIT = CONSTRUCTORS | {"__del__", "__format__", "__getstate__", "__init_subclass__", "__reduce__"}
_NEVER_IMPLICIT |= {"__annotate__", "__annotate_func__", "__reduce_ex__", "__repr__", "__setstate__", "__str__"}
_OF_DATACLASSES = frozenset(f"__{name}__" for name in ("delattr", "eq", "ge", "gt", "hash", "le", "lt", "setattr"))
IMPLIED = {
    **dict.fromkeys(("__class__", "replace", "type"), CONSTRUCTORS),
    **dict.fromkeys(("format", "repr", "str"), frozenset({"__format__", "__repr__", "__str__"})),
}

SEQUENCES = tuple, list, set, frozenset, collections.deque
_VALUES = frozenset({bool, int, str, bytes, range, datetime.date, datetime.datetime, datetime.timedelta})
_NUMPY_VALUES = np.number, np.bool_, np.character, np.datetime64
_ATOMS = _VALUES | {float, complex, object, type(None), type(...), type(NotImplemented), re.Pattern, Program, Spec}
_ATOMS |= {types.GetSetDescriptorType, types.MemberDescriptorType, types.WrapperDescriptorType, types.CodeType}
_ATOMS |= {types.MethodDescriptorType, types.UnionType, types.GenericAlias, typing.TypeVar, np.finfo, np.iinfo}
_ATOMS |= {type(collections.namedtuple("_", "field").field)}  # type: ignore[attr-defined]
_PLAIN_BASES = frozenset({object, dict, *SEQUENCES, int, float, complex, str, bytes, typing.Generic})
_PLAIN_BASES |= {collections.OrderedDict, collections.defaultdict, types.SimpleNamespace}
_IS_HEAP_TYPE, _IS_IMMUTABLE_TYPE = 1 << 9, 1 << 8  # in `__flags__`

# Objects of C that are nothing but these attributes.
WRAPPERS: dict[type, tuple[str, ...]] = {
    types.MethodType: ("__func__", "__self__"),
    types.MethodWrapperType: ("__self__",),
    staticmethod: ("__func__",),
    classmethod: ("__func__",),
    property: ("fget", "fset", "fdel"),
    slice: ("start", "stop", "step"),
    functools.partial: ("func", "args", "keywords"),
    functools.cached_property: ("func",),
    type(functools.cache(len)): ("__wrapped__",),
}
CACHES = functools.cached_property, type(functools.cache(len))


@functools.lru_cache(1024)
def home_of(module: object) -> Home:
    package = str(module).partition(".")[0]
    return Home.PURE if package in _PURE else Home.SYSTEM if package in sys.stdlib_module_names else Home.USER


def asks_for_floats(names: set[str]) -> bool:
    asks = not names.isdisjoint(("__class__", "isinstance", "type"))
    return "isscalar" in names or (asks and not names.isdisjoint(("Complex", "Number", "Real", "complex", "float")))


def is_atom(value: Any) -> bool:
    """Whether nothing about it can change."""
    return type(value) in _ATOMS or issubclass(type(value), (*_NUMPY_VALUES, np.dtype))


def is_same(a: Any, b: Any) -> bool:
    """Whether two objects are one, or are atoms that nothing but `is` tells apart."""
    if a is b or type(a) is not type(b):
        return a is b
    if isinstance(a, _NUMPY_VALUES):
        return bool(a.dtype == b.dtype and a.tobytes() == b.tobytes())
    return repr(a) == repr(b) if type(a) in (float, complex) else type(a) in _VALUES and bool(a == b)


def _is_from_class_statement(kind: type) -> bool:
    makers = [vars(kind)[name] for name in ("__new__", "__init__") if name in vars(kind)]
    slots = sum(type(member) is types.MemberDescriptorType for member in vars(kind).values())
    room = kind.__basicsize__ - (kind.__base__ or object).__basicsize__
    return (
        kind.__flags__ & (_IS_HEAP_TYPE | _IS_IMMUTABLE_TYPE) == _IS_HEAP_TYPE
        and all(isinstance(maker, types.FunctionType | staticmethod) for maker in makers)
        and room <= (slots + 2) * tuple.__itemsize__  # a pointer for each slot, the dict and weak references
    )


@functools.lru_cache(1024)
def is_transparent(kind: type) -> bool:
    """Whether all the state of an instance is in its attributes and items."""
    return all(
        base in _PLAIN_BASES or (home_of(base.__module__) is not Home.SYSTEM and _is_from_class_statement(base))
        for base in kind.__mro__
    )


def module_of(native: Any) -> object:
    """The module of a function of compiled code, or None if the object is something else."""
    if not callable(native):
        return None
    module = getattr(native, "__module__", None)
    if module is None and type(native).__module__ == "nanobind":  # such as the pullback of `vjp`
        return "fusible"
    return "numpy" if type(native) is np.ufunc else module


def read_by_libraries(instance: Any) -> frozenset[str]:
    """The attributes that code which is not followed may read. It has no use for a path, a log or a lock."""
    is_read = is_dataclass(type(instance)) or any(
        home_of(base.__module__) is Home.PURE and base not in _PLAIN_BASES and "__slots__" not in vars(base)
        for base in type(instance).__mro__
    )
    items = vars(instance).items() if is_read else ()
    return frozenset(name for name, value in items if home_of(type(value).__module__) is not Home.SYSTEM)


def slots_of(kind: type) -> tuple[str, ...]:
    members = (vars(base).items() for base in kind.__mro__ if "__slots__" in vars(base))
    return tuple(name for items in members for name, member in items if type(member) is types.MemberDescriptorType)


def implicit_methods(kind: type) -> frozenset[str]:
    """The special methods of a class that code may run without naming them.

    Those that `dataclass` writes read only the fields, which count anyway.
    """

    def is_implicit(name: str, member: Any) -> bool:
        if name in _OF_DATACLASSES and is_dataclass(kind) and isinstance(member, types.FunctionType):
            return member.__code__.co_filename != "<string>"
        return name not in _NEVER_IMPLICIT and (callable(member) or type(member) in WRAPPERS)

    return frozenset(name for name, member in vars(kind).items() if name[:2] == "__" and is_implicit(name, member))
