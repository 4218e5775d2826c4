"""`compile`: replays a function's trace for as long as that gives what calling the function would."""

import enum
import functools
import itertools
import sys
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from . import _core
from ._containers import Containers, containers_of, refill
from ._core import Array, is_contiguous
from ._creation import read
from ._dtypes import ALL_DTYPES
from ._flat import number_if_weak, to_array
from ._guards import kinds
from ._guards.effects import Watch, may_store
from ._guards.guards import Guards
from ._guards.reach import Reach
from ._tree import NDARRAYS, Structure, fields_of, flatten, is_dataclass, unflatten, with_leaves

_MOST_SIGNATURES = 256  # for each compiled function; past this, the oldest is traced again if it comes back
_MOST_TRACES = 4  # for each signature, with different values of what the function reads
_SPARE_TRACES = 16  # past this many that were seldom replayed, a signature is traced only when it comes again
_MOST_COPIED_BYTES = 1 << 20  # of the arrays whose contents the traces of one function have taken
_LARGEST_FROZEN = 1 << 16  # bytes of a captured array of Fusible's whose contents a trace may take
_ARRAYS = frozenset({Array, *NDARRAYS})
_NUMBERS = frozenset({float, complex})
_DYNAMIC = _ARRAYS | _NUMBERS | {dtype.type for dtype in ALL_DTYPES} | {np.longlong, np.ulonglong}


class CompileInfo(NamedTuple):
    """How the calls of a compiled function have gone."""

    traces: int
    replays: int
    plain_calls: int
    reason: str | None  # why the last plain call was one


def _is_setting(tree: Any) -> bool:
    """Whether this is a dataclass that stays whole, as any other hashable object does, and is not a tree."""
    kind: Any = type(tree)
    if not is_dataclass(kind) or isinstance(tree, dict):
        return False
    if kind.__hash__ is object.__hash__:
        return True
    return not _ARRAYS.intersection(map(type, fields_of(tree).values())) and _is_hashable(tree)


def _is_hashable(x: Any) -> bool:
    try:
        hash(x)
    except TypeError:
        return False
    return True


def _key_of(leaf: Any) -> Any:
    """What the signature has of an argument that is not an array. The guards see to the rest."""
    kind: Any = type(leaf)
    is_new_each_time = is_dataclass(kind) and kind.__hash__ is object.__hash__
    return kind if is_new_each_time or not _is_hashable(leaf) else (kind, leaf)


def _borrowed(x: np.ndarray[Any, Any]) -> Array:
    array = read("compile", x)
    if not _core.numpy.can_borrow(x.view(np.ndarray)):  # it is a copy, so a write would be lost
        _core.numpy.set_writable(array, False)
    return array


class _Call:
    """The arguments of one call. Arrays and floats are dynamic, and the other leaves are roots of the guards."""

    def __init__(self, f: Callable[..., Any], args: tuple[Any, ...], kwargs: dict[str, Any]) -> None:
        self.f, self.tree = f, (args, kwargs)
        self.leaves, self.structure = flatten(self.tree, NDARRAYS, _is_setting)
        self.dynamic: list[int] = []
        self.arrays: list[Array] = []
        self.borrowed: list[Array] = []
        self.roots: list[Any] = [f]
        keys: list[Any] = []
        for position, leaf in enumerate(self.leaves):
            if type(leaf) in _ARRAYS:
                self.arrays.append(leaf)
            elif type(leaf) in _DYNAMIC:
                self.arrays.append(to_array("compile", leaf))
            elif isinstance(leaf, np.ndarray):
                self.borrowed.append(_borrowed(leaf))
                self.arrays.append(self.borrowed[-1])
            else:
                self.roots.append(leaf)
                keys += position, _key_of(leaf)
                continue
            self.dynamic.append(position)
        self.signature = self.structure, _core.signature_of(self.arrays), _core.is_profiling(), *keys

    def floats(self) -> list[Any]:
        return [leaf for leaf in self.leaves if type(leaf) in _NUMBERS]

    def leaves_with(self, arrays: list[Array], keep_floats: bool) -> list[Any]:
        """The leaves, with one of these arrays in the place of each dynamic one."""
        leaves = list(self.leaves)
        for position, array in zip(self.dynamic, arrays, strict=True):
            if not keep_floats or type(leaves[position]) not in _NUMBERS:
                leaves[position] = array
        return leaves

    def own(self, result: Any) -> Any:
        """A leaf of the result. It is none of NumPy's arrays, and shares no memory with one that was given."""
        if type(result) in _ARRAYS:
            is_view = self.borrowed and (_core.is_aliased(result) or not _core.is_writable(result))
            if is_view and any(_core.are_views_of_one_array(result, x) for x in self.borrowed):
                return result.copy()
        elif type(result) is np.ndarray and _core.numpy.can_borrow(result):
            return to_array("compile", result)
        return result

    def plainly(self) -> Any:
        """Calls the function itself. Only a container with NumPy's values in it is not the caller's own."""
        given = self.leaves_with(self.arrays, keep_floats=True)
        tree = with_leaves(self.tree, iter(given), _is_setting)
        result = self.f(*tree[0], **tree[1]) if tree is self.tree else self._call_with_copies(tree, given)
        return with_leaves(result, map(self.own, flatten(result, (), _is_setting)[0]), _is_setting)

    def _call_with_copies(self, tree: Any, given: list[Any]) -> Any:
        """What the function stores into a copy of a container goes to the original."""
        originals, copies = containers_of(self.tree), Containers(tree)
        try:
            return self.f(*tree[0], **tree[1])
        finally:
            if changed := copies.changed():
                own = dict(zip(map(id, copies.all + given), originals + self.leaves, strict=True))
                for i in changed:
                    refill(originals[i], copies.all[i], lambda child: own.get(id(child), child))


class _Trace:
    """One trace of the function, which is good while its guards pass.

    A `special` one takes the values of floats and of small captured arrays, so that code may branch on them.
    """

    def __init__(self, call: _Call, reach: Reach, special: bool) -> None:
        frozen = [i for i in reach.arrays if special and _can_freeze(reach.values[i])]
        self.guards: Guards = reach.guards(frozen)
        self._floats = call.floats() if special else None
        self._structure: Structure = None
        self._constants: list[Any] = []
        # Where each leaf of the result is, among the constants, the arguments, the values found and the outputs.
        self._sources: list[int] = []
        hidden = [reach.values[i] for i in self.guards.hidden]
        self._replay = _core.Replay(functools.partial(self._record, call, reach), call.arrays + hidden, hidden)
        self._has_frozen_arrays = self._replay.writes() and self.guards.copied_bytes > 0

    def _record(self, call: _Call, reach: Reach, inputs: list[Array]) -> list[Array]:
        given = call.leaves_with(inputs, keep_floats=self._floats is not None)
        args, kwargs = tree = unflatten(call.structure, given)
        given = flatten(tree, (), _is_setting)[0]  # now with their classes
        arrays = [leaf for leaf in given if type(leaf) in _ARRAYS]
        containers, signature = Containers(tree), _core.signature_of(arrays)
        result = call.f(*args, **kwargs)
        if containers.changed() or _core.signature_of(arrays) != signature:
            raise TypeError("it stores into an argument")

        known = {
            id(given[position]): i for i, position in enumerate(call.dynamic) if type(given[position]) in _ARRAYS
        }
        known = {key: len(call.dynamic) + i for key, i in reach.positions.items()} | known
        leaves, self._structure = flatten(result, NDARRAYS, lambda part: id(part) in known and _is_setting(part))
        self._constants = [leaf for leaf in leaves if _is_constant(leaf)]
        constants = itertools.count()
        outputs: list[Array] = []
        for leaf in leaves:
            if _is_constant(leaf):
                self._sources.append(next(constants))
                continue
            if id(leaf) not in known:
                if type(leaf) not in _ARRAYS and not _core.numpy.can_borrow(leaf):
                    raise TypeError(f"it returns a new {type(leaf).__name__}, which is not a tree")
                known[id(leaf)] = len(call.dynamic) + len(reach.values) + len(outputs)
                outputs.append(to_array("compile", leaf))
            self._sources.append(len(self._constants) + known[id(leaf)])
        return outputs

    def check(self, call: _Call) -> list[Any] | None:
        """What the guards find, if they pass."""
        if self._floats is not None and not all(map(kinds.is_same, self._floats, call.floats())):
            return None
        return self.guards.check(call.roots)

    def run(self, call: _Call, values: list[Any]) -> list[Any] | None:
        """The result in a list, or None if these arrays must go to the function itself."""
        inputs = call.arrays + [values[i] for i in self.guards.hidden]
        outputs = self._replay.run(
            inputs + self.guards.frozen_arrays(values) if self._has_frozen_arrays else inputs
        )
        if outputs is None:
            return None
        pool = self._constants + call.arrays + values + outputs
        return [unflatten(self._structure, [call.own(number_if_weak(pool[i])) for i in self._sources])]


def _is_constant(leaf: Any) -> bool:
    return kinds.is_atom(leaf) or isinstance(leaf, enum.Enum)


def _can_freeze(x: Array) -> bool:
    return not _core.is_traced(x) and x.nbytes <= _LARGEST_FROZEN


def _wrong_order(call: _Call, reach: Reach) -> str | None:
    """A trace takes its arguments to be in C order. Code can tell by asking, or by whether a reshape is a view."""
    reshapes = may_store(reach) and not reach.names.isdisjoint(("ravel", "reshape"))
    if not reshapes and reach.names.isdisjoint(("A", "K", "flags", "strides")):
        return None
    if all(_core.is_traced(x) or is_contiguous(x) for x in call.arrays + [reach.values[i] for i in reach.arrays]):
        return None
    return "it may depend on the memory order of an array that is not in C order"


class _History:
    """The traces for one signature. A function that misses them often is looked at ever more rarely."""

    def __init__(self) -> None:
        self.traces: list[_Trace] = []
        self.reason: str | None = None
        self._hits = self._misses = 0

    def hit(self) -> None:
        self._hits += 1
        if self._hits % 16 == 0:
            self._misses //= 2

    def miss(self) -> bool:
        """Whether it is worth trying to trace."""
        self._misses += 1
        return self._misses <= _MOST_TRACES or self._misses.bit_count() == 1


class _Compiled:
    def __init__(self, function: Callable[..., Any]) -> None:
        self.function = function
        self._histories: dict[Any, _History] = {}
        self._traces = self._replays = self._plain_calls = 0
        self._reason: str | None = None

    def __reduce__(self) -> Any:
        return _Compiled, (self.function,)

    def info(self) -> CompileInfo:
        return CompileInfo(self._traces, self._replays, self._plain_calls, self._reason)

    def call(self, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        call = _Call(self.function, args, kwargs)
        if _core.is_under_trace():
            return call.plainly()  # it becomes part of that trace
        if "fusible.numpy" in sys.modules and _core.numpy.is_strict():
            return self._plainly(call, "errstate asks to hear of floating-point errors")
        if (history := self._histories.get(call.signature)) is None:
            history = self._new_history(call.signature)
            if self._traces > _SPARE_TRACES and self._replays < 2 * self._traces:
                return self._plainly(call, "few of its signatures come twice")
        for trace in history.traces:
            if (values := trace.check(call)) is not None:
                history.hit()
                return self._replay(call, trace, values)
        if history.miss():
            return self._learn(call, history)
        return self._plainly(call, history.reason or "what it reads changes on most calls")

    def _new_history(self, signature: Any) -> _History:
        if len(self._histories) >= _MOST_SIGNATURES:
            for oldest in list(self._histories)[:1]:  # from a copy, since another thread may change the dict
                self._histories.pop(oldest, None)
        return self._histories.setdefault(signature, _History())

    def _plainly(self, call: _Call, reason: str | None) -> Any:
        self._plain_calls += 1
        self._reason = reason
        return call.plainly()

    def _replay(self, call: _Call, trace: _Trace, values: list[Any]) -> Any:
        result = trace.run(call, values)
        if result is None:
            return self._plainly(
                call, "it writes to an array that is strided or overlaps another, or is transformed"
            )
        self._replays += 1
        return result[0]

    def _learn(self, call: _Call, history: _History) -> Any:
        """Answers a call that no trace fits, and traces the function if it has no effect but on Fusible's arrays.

        Tracing would spoil any other effect. So where there can be one, this call is a plain one, and is watched.
        """
        history.traces = [trace for trace in history.traces[: _MOST_TRACES - 1] if not trace.guards.copied_bytes]
        reach = Reach(call.roots, ["the function", *["an argument"] * (len(call.roots) - 1)])
        history.reason = (
            reach.obstacle or _wrong_order(call, reach) or self._lack_of_room(reach, reach.numpy_arrays)
        )
        if history.reason is not None:
            return self._plainly(call, history.reason)
        if not reach.can_change():
            if (trace := self._trace(call, reach, history)) is None:
                return self._plainly(call, history.reason)
            self._keep(trace, history)
            return self._replay(call, trace, reach.values)
        watch = Watch(reach)
        result = self._plainly(call, "it is watched for effects before it is traced")
        history.reason = watch.effect()
        if history.reason is None:
            trace = self._trace(call, reach, history)
            if effect := watch.effect():
                watch.take_back_traced_values()
                history.reason = effect
            elif trace is not None:
                self._keep(trace, history)
        self._reason = history.reason or self._reason
        return result

    def _lack_of_room(self, reach: Reach, copied: list[int]) -> str | None:
        taken = sum(trace.guards.copied_bytes for own in list(self._histories.values()) for trace in own.traces)
        if taken + sum(reach.values[i].nbytes for i in copied) <= _MOST_COPIED_BYTES:
            return None
        largest = reach.labels[max(copied, key=lambda i: reach.values[i].nbytes)]
        return f"it would have to compare too many elements on each call, as of '{largest}'"

    def _trace(self, call: _Call, reach: Reach, history: _History) -> _Trace | None:
        """If tracing fails, the plain call will raise or not, as it should."""
        small = [i for i in reach.arrays if _can_freeze(reach.values[i])]
        can_be_special = (call.floats() or small) and not self._lack_of_room(reach, reach.numpy_arrays + small)
        for special in (False, True) if can_be_special else (False,):
            if not special and call.floats() and reach.asks_for_floats:
                history.reason = "it asks whether a value is a float"
                continue
            try:
                return _Trace(call, reach, special)
            except Exception as error:
                history.reason = str(error)
        return None

    def _keep(self, trace: _Trace, history: _History) -> None:
        history.traces, history.reason = [trace, *history.traces], None
        self._traces += 1


kinds.WRAPPERS[_Compiled] = ("function",)


def compile(f: Callable[..., Any]) -> Callable[..., Any]:
    """A function that does what `f` does, by replaying a trace from C++ wherever that is the same.

    It traces once for each signature, and again if something that `f` reads has changed. Where `f` has an effect
    that no trace could repeat, it calls `f` itself. Its `compile_info()` says how the calls have gone, and why.
    """
    cache = _Compiled(f)

    @functools.wraps(f)
    def compiled(*args: Any, **kwargs: Any) -> Any:
        return cache.call(args, kwargs)

    vars(compiled)["compile_info"] = cache.info
    return compiled
