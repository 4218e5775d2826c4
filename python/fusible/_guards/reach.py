"""Finds all that a function can read, without running it.

From the function, it follows globals and closures, every item of a container, and each attribute whose name is in
some code that it has met. So it may find more than a call reads. What it cannot see into is an obstacle.
"""

import collections
import contextlib
import functools
import importlib.util
import sys
import types
from collections.abc import Callable, Iterable
from typing import Any, NamedTuple

import numpy as np

from .. import _core
from .._core import Array
from .._tree import is_dataclass
from . import kinds
from .bytecode import Uses, uses_of
from .generators import is_generator, state_of
from .guards import ATTRIBUTES, CELLS, COMPUTED, ENTRIES, MEMBERS, NAMES, VARIABLES, Guards, Step
from .kinds import Home, home_of

_MOST_VALUES = 10_000  # checking more on each call would take longer than `compile` saves
ABSENT = _core.guards.absent


class Names(set[str]):
    """The attributes that code may read."""

    are_all = False

    def has(self, name: object) -> bool:
        return name in self or (self.are_all and not str(name).startswith(("__", "_abc_")))


class Place(NamedTuple):
    """The items of a container, or some variables, which code can set."""

    label: str  # of a container
    read: Callable[[], dict[Any, Any]]
    write: Callable[[Any, Any], None] | None


class _Holder(NamedTuple):
    position: int
    kind: type | None  # the class whose attributes are meant, if they are not the value's own
    always: frozenset[str]
    done: set[str]


class Reach:
    """The values that a function can read. The first are the `roots`: itself, and arguments that are not arrays."""

    def __init__(self, roots: list[Any], labels: list[str]) -> None:
        self.values, self.labels = list(roots), labels
        self.positions: dict[int, int] = {}  # of all but atoms, by `id`
        self.arrays: list[int] = []
        self.numpy_arrays: list[int] = []
        self.generators: dict[int, Any] = {}
        self.places: list[Place] = []
        self.obstacle: str | None = None
        self.names = Names()
        self.bare_calls: set[str] = set()
        self.rebinds = self.stores_items = self.asks_for_floats = False
        self._has_state = False  # in a container or a cache
        self._steps: list[Step] = []
        self._fixed: list[int] = []
        self._aliases: list[tuple[int, int]] = []
        self._holders: list[_Holder] = []
        self._only_compared: set[int] = set()
        self._unread_generators: list[int] = []
        self._libraries: set[str] = set()
        self._classes: set[tuple[int, frozenset[str]]] = set()
        self._visited = 0
        self._walk()

    def guards(self, frozen: list[int]) -> Guards:
        """Fusible's arrays are checked by shape and dtype, but the `frozen` ones and NumPy's by their contents."""
        hidden = [i for i in self.arrays if i not in frozen]
        return Guards(self.values, self._steps, self._fixed, self._aliases, hidden, self.numpy_arrays + frozen)

    def can_change(self) -> bool:
        """Whether a call might change any of it, apart from the elements of Fusible's arrays."""
        return bool(self.rebinds or self.names.are_all or self._has_state or self.generators or self.numpy_arrays)

    def _walk(self) -> None:
        while self._visited < len(self.values):
            while self._visited < min(len(self.values), _MOST_VALUES):
                self._visited += 1
                self._visit(self._visited - 1)
            if len(self.values) > _MOST_VALUES:
                self._refuse(f"it can read more than {_MOST_VALUES:,} objects")
                break
            self.names.are_all |= not kinds.REFLECTION.isdisjoint(self.names)
            for holder in self._holders:
                self._read_attributes(holder)
            while self._unread_generators and any(map(self.names.has, kinds.READING_STATE)):
                self._read(self._unread_generators.pop(), COMPUTED, lambda generator: [state_of(generator)])
        has_numpy = not self._libraries.isdisjoint(("numpy", "fusible.numpy", "scipy"))
        if has_numpy and not self.names.isdisjoint(("random", "rvs")):
            self.generators[0] = np.random.mtrand._rand
        if self._libraries and (impure := kinds.IMPURE_NAMES & self.names):
            self._refuse(f"it uses {min(impure)}")
        if (has_numpy or self.generators) and (makers := kinds.NEW_GENERATORS & self.names):
            self._refuse(f"it makes a random generator with {min(makers)}")
        if self.generators and not kinds.SEEDING.isdisjoint(self.names):
            self._refuse("it can seed a random generator")

    def _refuse(self, reason: str) -> None:
        self.obstacle = self.obstacle or reason

    def _read(self, holder: int, how: int, keys: Any, labels: Any = ()) -> None:
        found = _core.guards.read(how, self.values[holder], keys)
        self.values += found
        self.labels += labels or [self.labels[holder]] * len(found)
        self._steps.append((holder, how, keys, len(self.values)))

    def _read_named(self, holder: int, how: int, keys: Any, names: Iterable[str], write: Any) -> None:
        """Reads variables that code can set."""
        value, names = self.values[holder], tuple(names)
        self._read(holder, how, keys, names)
        self.places.append(
            Place("", lambda: dict(zip(names, _core.guards.read(how, value, keys), strict=True)), write)
        )

    def _visit(self, position: int) -> None:
        value = self.values[position]
        kind: Any = type(value)
        if kinds.is_atom(value) or (position in self._only_compared and isinstance(value, type)):
            self._fixed.append(position)
        elif (first := self.positions.setdefault(id(value), position)) != position:
            self._aliases.append((first, position))
        elif issubclass(kind, Array):
            self.arrays.append(position)
        elif kind is np.ndarray and not value.dtype.hasobject:
            self.numpy_arrays.append(position)
        elif kind is dict or kind in kinds.SEQUENCES:
            self._visit_items(position)
        elif kind is types.FunctionType:
            self._visit_function(position)
        elif kind in kinds.WRAPPERS:
            self._has_state |= kind in kinds.CACHES
            self._read(position, MEMBERS, kinds.WRAPPERS[kind])
        elif issubclass(kind, types.ModuleType):
            self._visit_module(position)
        elif issubclass(kind, type):
            self._visit_class(position)
        elif is_generator(value):
            self._fixed.append(position)
            self.generators[id(value)] = value
            self._unread_generators.append(position)
        elif kinds.is_transparent(kind):
            self._visit_instance(position)
        else:
            self._visit_native(position)

    def _visit_items(self, position: int) -> None:
        value = self.values[position]
        base: Any = next(base for base in (dict, *kinds.SEQUENCES) if isinstance(value, base))
        if base.__len__(value) > _MOST_VALUES:
            return self._refuse(f"'{self.labels[position]}' has more than {_MOST_VALUES:,} items")
        self._read(position, *((ENTRIES, None) if base is dict else (COMPUTED, base.__iter__)))
        if isinstance(value, collections.OrderedDict):  # it keeps an order of its own
            self._read(position, COMPUTED, collections.OrderedDict.__iter__)
        if base not in (tuple, frozenset):
            self._has_state = True
            items: Any = {dict: dict.items, set: lambda own: zip(own, own, strict=True)}.get(base, enumerate)
            self.places.append(
                Place(self.labels[position], lambda: dict(items(value)), getattr(value, "__setitem__", None))
            )

    def _visit_function(self, position: int) -> None:
        """A library's function is followed only into its closure, which may hold the user's."""
        self._fixed.append(position)
        function = self.values[position]
        code, module = function.__code__, function.__globals__.get("__name__")
        if home_of(module) is not Home.USER:
            self._visit_library(position, module, function.__name__)
        else:
            self._visit_code(position, uses_of(code))
        if cells := {
            name: cell
            for name, cell in zip(code.co_freevars, function.__closure__ or (), strict=True)
            if name != "__class__"
        }:

            def write(name: str, value: Any) -> None:
                cells[name].cell_contents = value

            self._read_named(position, CELLS, tuple(cells.values()), cells, write)

    def _visit_code(self, position: int, uses: Uses) -> None:
        function = self.values[position]
        variables = function.__globals__
        self.names |= uses.attributes
        self.bare_calls |= uses.bare_calls
        self.rebinds |= uses.rebinds
        self.stores_items |= uses.stores_items
        self.asks_for_floats |= uses.asks_for_floats
        for name in kinds.IMPURE_BUILTINS.intersection(uses.globals).difference(variables):
            self._refuse(f"it calls {name}")
        self._read(position, MEMBERS, ("__code__", "__defaults__", "__kwdefaults__"))
        if uses.globals:
            self._read_named(position, VARIABLES, (variables, uses.globals), uses.globals, variables.__setitem__)
        if uses.tested:
            self._read(position, VARIABLES, (variables, uses.tested), uses.tested)
            self._only_compared.update(range(len(self.values) - len(uses.tested), len(self.values)))
        if uses.imports:
            self._read_imports(position, uses.imports)
        if uses.rebinds or vars(function):
            self._hold(position, frozenset())

    def _read_imports(self, position: int, imports: Iterable[tuple[str, int]]) -> None:
        package = self.values[position].__globals__.get("__package__")
        for name, level in imports:
            with contextlib.suppress(ImportError):
                whole = importlib.util.resolve_name("." * level + name, package)
                self._read(position, VARIABLES, (sys.modules, (whole, whole.partition(".")[0])), (whole, whole))
                self._has_state = True  # the first call may load it

    def _visit_library(self, position: int, module: object, name: object) -> None:
        """A function, class or module that is not the user's."""
        if home_of(module) is Home.SYSTEM or (module == "builtins" and name in kinds.IMPURE_BUILTINS):
            return self._refuse(f"it uses '{self.labels[position]}' of {module}")
        parts = str(module).split(".")
        library = "fusible.numpy" if parts[:2] == ["fusible", "numpy"] else parts[0]
        if library in ("fusible", "fusible.numpy", "numpy", "scipy"):
            self._libraries.add(library)
            self.names.update({"random"}.intersection(parts))
        self.names.are_all |= module == "copy"
        if isinstance(name, str):
            self.names.update((name, *kinds.IMPLIED.get(name, ())))

    def _visit_module(self, position: int) -> None:
        name = self.values[position].__name__
        self._fixed.append(position)
        if home_of(name) is Home.PURE:
            self._visit_library(position, name, None)
        else:
            self._hold(position, frozenset({"__getattr__"}))

    def _visit_class(self, position: int) -> None:
        """A class that code can call, and so its constructors too."""
        kind = self.values[position]
        self._fixed.append(position)
        if home_of(kind.__module__) is Home.USER:
            self._read_classes(position, kind, kinds.CONSTRUCTORS)
            self._read_classes(position, type(kind))
        elif not issubclass(kind, BaseException):
            self._visit_library(position, kind.__module__, kind.__name__)

    def _read_classes(self, position: int, kind: type, also: frozenset[str] = frozenset()) -> None:
        for base in kind.__mro__:
            if home_of(base.__module__) is Home.USER and (id(base), also) not in self._classes:
                self._classes.add((id(base), also))
                self._hold(position, kinds.implicit_methods(base) | also, base)

    def _visit_instance(self, position: int) -> None:
        """An object that is equal by value may be another one on the next call."""
        value = self.values[position]
        kind: Any = type(value)
        is_value = is_dataclass(kind) or kind.__eq__ is not object.__eq__
        if not is_value or isinstance(value, int | float | complex | str | bytes):
            self._fixed.append(position)
        if isinstance(value, (dict, *kinds.SEQUENCES)):
            self._visit_items(position)
        if slots := kinds.slots_of(kind):
            self._read_named(position, MEMBERS, slots, slots, functools.partial(object.__setattr__, value))
        if kind.__dictoffset__:
            self._hold(position, kinds.read_by_libraries(value))
        self._read_classes(position, kind)

    def _visit_native(self, position: int) -> None:
        """An object of compiled code. A function of a known library is the only kind that has no state."""
        value = self.values[position]
        owner = value.__self__ if isinstance(value, types.BuiltinFunctionType) else None
        if owner is not None and not isinstance(owner, types.ModuleType):
            self.names.add(value.__name__)
            return self._read(position, MEMBERS, ("__self__", "__name__"))
        self._fixed.append(position)
        module = kinds.module_of(value)
        if home_of(module) is Home.USER:
            return self._refuse(f"'{self.labels[position]}' is a {type(value).__name__}, which it cannot see into")
        self._visit_library(position, module, getattr(value, "__name__", None))

    def _hold(self, position: int, always: frozenset[str], kind: type | None = None) -> None:
        """From now on, reads each attribute of a value, or of one of its classes, whose name comes up."""
        holder = self.values[position] if kind is None else kind
        self._holders.append(_Holder(position, kind, always, set()))
        self._read(position, NAMES, (kind, tuple(vars(holder))))

        def named(names: Names = self.names) -> dict[str, Any]:  # a cycle through `self` would keep arrays alive
            return {name: value for name, value in vars(holder).items() if names.has(name)}

        write = functools.partial(setattr, holder) if isinstance(holder, type) else vars(holder).__setitem__
        self.places.append(Place("", named, write))

    def _read_attributes(self, holder: _Holder) -> None:
        namespace = vars(self.values[holder.position] if holder.kind is None else holder.kind)
        names = tuple(
            n for n in tuple(namespace) if n not in holder.done and (n in holder.always or self.names.has(n))
        )
        if names:
            holder.done.update(names)
            self._read(holder.position, ATTRIBUTES, (holder.kind, names), names)
