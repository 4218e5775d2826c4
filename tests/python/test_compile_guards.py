"""A compiled function sees every change to what it reads. The plain function is the oracle."""

import collections
import copy
import dataclasses
import enum
import functools
import pathlib
import pickle
import sys
import threading
import types
import weakref

import cloudpickle
import numpy as np
import pytest

import fusible as xp
import fusible.numpy as fnp
from helpers import assert_same

GAIN = 2.0


def follows(f, changes, traces=None, x=None):
    """Checks the compiled function before and after each change, and that it ends by replaying."""
    x = xp.asarray([1.0, 2.0, 3.0]) if x is None else x
    compiled = xp.compile(f)
    for change in [lambda: None, *changes]:
        change()
        for _ in range(3):
            replays = compiled.compile_info().replays
            assert_same(compiled(x), f(x))
        assert compiled.compile_info().replays == replays + 1, compiled.compile_info()
    assert traces is None or compiled.compile_info().traces == traces


def setter(holder, name, value):
    return lambda: setattr(holder, name, value)


@pytest.mark.parametrize("m", [xp, fnp])
def test_a_captured_array_is_a_hidden_argument(m):
    weights = m.ones(3)

    def write():
        weights[1] = 7

    def rebind():
        nonlocal weights
        weights = weights + 1

    follows(lambda x: x * (weights[::-1] + weights.sum()), [write, rebind, write], traces=1)


def test_a_captured_array_of_another_shape_or_dtype_is_traced_again():
    state = types.SimpleNamespace(w=xp.ones(3))
    values = [xp.ones((2, 3)), xp.ones(3, dtype="complex64"), 4]
    follows(lambda x: x * state.w, [setter(state, "w", w) for w in values], traces=4)


def test_a_new_tree_of_captured_weights_needs_no_trace_and_frees_the_old_one():
    model = types.SimpleNamespace(layers=[{"w": xp.full(3, 2.0), "b": (xp.ones(3),)} for _ in range(2)])

    def f(x):
        for layer in model.layers:
            x = x * layer["w"] + layer["b"][0]
        return x

    def update():
        model.layers = xp.tree_map(lambda w: w + 1, model.layers)

    follows(f, [update, update], traces=1)
    compiled, old = xp.compile(f), weakref.ref(model.layers[0]["w"])
    compiled(xp.ones(3))
    update()
    assert old() is None


def test_a_captured_numpy_array_is_compared_even_where_numpy_computes_with_it():
    table = np.ones(3)
    follows(lambda x: x * (table * 2) + float(table[0]), [lambda: table.fill(5), lambda: table.put(0, -0.0)])


@pytest.mark.parametrize("convert", [np.array, xp.asarray])
def test_captured_weights_are_not_kept_for_each_signature(convert, rng):
    codes = rng.integers(-9, 9, (512, 512)).astype("float32")
    stored = convert(codes)
    layer = xp.compile(lambda x: x @ (stored * 0.5))
    before = xp.stats()["live_bytes"]
    for length in range(1, 13):
        x = np.ones((length, 512), "float32")
        for _ in range(2):
            assert_same(layer(x), x @ (codes * 0.5))
    assert xp.stats()["live_bytes"] - before <= 1.5 * codes.nbytes


def test_a_global_is_seen_through_another_function(monkeypatch):
    def scaled(x):
        return x * GAIN

    module = sys.modules[__name__]
    follows(lambda x: scaled(x) + 1, [lambda g=g: monkeypatch.setattr(module, "GAIN", g) for g in (5.0, 0.0, -0.0)])


def test_a_module_is_seen_however_it_is_imported(monkeypatch):
    settings = types.ModuleType("own_settings")
    settings.gain = 2.0
    monkeypatch.setitem(sys.modules, "own_settings", settings)

    def imports(x):
        from own_settings import gain

        return x * gain

    follows(lambda x: x * settings.gain, [setter(settings, "gain", 3.0)])
    follows(imports, [setter(settings, "gain", 4.0)])


class Base:
    gain = 2.0

    def __init__(self):
        self.shift, self.steps, self.rng = 1.0, 0, np.random.default_rng()

    @property
    def doubled(self):
        return 2 * self.gain

    def __call__(self, x):
        return self.apply(x) + self.shift

    def apply(self, x):
        return x * self.doubled


def test_attributes_are_seen_on_the_instance_and_on_each_class():
    class Derived(Base):
        def apply(self, x):
            return super().apply(x) * 3

    model = Derived()
    follows(model, [setter(model, "shift", 5.0), setter(Derived, "gain", 7.0), setter(model, "gain", 9.0)])
    follows(model, [setter(Derived, "apply", lambda self, x: -x), setter(model, "apply", lambda x: x + 100)])


def test_an_attribute_that_no_code_names_may_change():
    model = Base()
    follows(model, [setter(model, "steps", 5), model.rng.random], traces=1)


def test_what_a_function_cannot_use_does_not_stop_it_from_being_traced():
    @dataclasses.dataclass(frozen=True)
    class Settings:
        width: int = 2
        folder: pathlib.Path = pathlib.Path()

    settings, layers = Settings(), [Base(), 3]
    follows(lambda x: sum(layer(x) for layer in layers if isinstance(layer, Base)) * settings.width, [], traces=1)


def test_an_attribute_of_an_argument_is_seen():
    class Scaler:
        __slots__ = ("gain",)

        @xp.compile
        def apply(self, x):
            return x * self.gain

    scaler = Scaler()
    for scaler.gain in (2.0, 5.0, xp.asarray([1.0, 3.0])):
        for _ in range(2):
            assert_same(scaler.apply(xp.ones(2)), np.ones(2) * np.asarray(scaler.gain))


class Mode(enum.Enum):
    FAST = 1
    SLOW = 2


def _holder(value):
    holder = Base()
    holder.value = value
    return holder


CHANGES = {
    "item": ({"a": [1.0]}, lambda s: s["a"][0], lambda s: s["a"].__setitem__(0, 3.0)),
    "length": ([1, 2], sum, lambda s: s.append(4)),
    "key": ({"a": 1}, lambda s: s.get("b", 0), lambda s: s.update(b=2)),
    "order": (collections.OrderedDict(a=1, b=2), lambda s: next(iter(s.values())), lambda s: s.move_to_end("a")),
    "set": ({1}, lambda s: 2 in s, lambda s: s.add(2)),
    "deque": (collections.deque([1, 2]), lambda s: s[0], lambda s: s.rotate()),
    "UserDict": (collections.UserDict(a=1), lambda s: s["a"], lambda s: s.update(a=2)),
    "getattr": (types.SimpleNamespace(ab=1), lambda s: getattr(s, "ba"[::-1]), lambda s: vars(s).update(ab=2)),
    "hasattr": (Base(), lambda s: hasattr(s, "later"), lambda s: vars(s).update(later=1)),
    "enum": (_holder(Mode.FAST), lambda s: s.value is Mode.FAST, lambda s: vars(s).update(value=Mode.SLOW)),
    "type": (_holder(1), lambda s: isinstance(s.value, bool), lambda s: vars(s).update(value=True)),
    "partial": (functools.partial(round, 1.26, ndigits=1), lambda s: s(), lambda s: s.keywords.update(ndigits=0)),
    "default": (lambda a=1: a, lambda s: s(), lambda s: setattr(s, "__defaults__", (2,))),
    "method": ([3, 5].index, lambda s: s(5), lambda s: s.__self__.reverse()),
    "generator": (np.random.default_rng(0), lambda s: copy.deepcopy(s).random(), lambda s: s.random()),
    "slice": (_holder(slice(1)), lambda s: len("abc"[s.value]), lambda s: vars(s).update(value=slice(2))),
}


@pytest.mark.parametrize("name", CHANGES)
def test_each_kind_of_state_is_guarded(name):
    state, read, change = CHANGES[name]
    before = read(state)
    follows(lambda x: x * read(state), [lambda: change(state)])
    assert read(state) != before


def test_captures_are_seen_through_other_transforms():
    w = xp.ones(3)
    inner = xp.compile(lambda x: (x * x * w).sum())

    def f(x):
        return xp.grad(inner)(x) + xp.vmap(lambda a: a * w[0])(x) + xp.scan(lambda c, a: (c + w, a), x, x)[0]

    follows(f, [lambda: w.__iadd__(2)], traces=1)


def test_code_may_branch_on_a_small_captured_array_or_a_float():
    mask, big = xp.asarray([True, False, True]), xp.ones(100_000)
    follows(lambda x: x[mask] * int(mask.sum()) + big[0], [lambda: mask.fill(True), lambda: big.fill(3)], traces=2)
    f = xp.compile(lambda x, rate: x * rate if rate > 0 else x)
    g = xp.compile(lambda x, rate: x * rate if isinstance(rate, float) else x)
    for rate in (2.0, 2.0, -1.0, 3.0):
        assert (float(f(xp.ones(()), rate)), float(g(xp.ones(()), rate))) == (rate if rate > 0 else 1, rate)
    assert f.compile_info()[:3] == g.compile_info()[:3] == (3, 4, 0)


def test_a_function_that_catches_the_refusal_of_a_value_is_not_traced():
    def f(x):
        try:
            return x * float(x[0])
        except TypeError:
            return x

    assert [xp.compile(f)(xp.full(1, a)).tolist() for a in (2.0, 3.0)] == [[4], [9]]


def test_state_that_changes_on_every_call_is_traced_ever_more_rarely():
    state = types.SimpleNamespace(rate=0.0)
    f = xp.compile(lambda x: x * state.rate)
    for state.rate in map(float, range(300)):
        assert float(f(xp.ones(()))) == state.rate
    assert f.compile_info().traces <= 10
    assert "changes on most calls" in f.compile_info().reason


def test_signatures_that_come_only_once_are_not_all_traced():
    f = xp.compile(lambda x: x.sum())
    assert [int(f(xp.ones(n))) for n in range(100)] == list(range(100))
    traces = f.compile_info().traces
    f(xp.ones(99))
    assert traces < 20 and f.compile_info().traces == traces + 1


def test_what_cannot_be_seen_into_runs_the_function_itself():
    numbers, lengths = iter(range(9)), list(range(20_000))
    f, g = xp.compile(lambda x: x * next(numbers)), xp.compile(lambda x: x * lengths[-1])
    for turn in range(3):
        lengths[-1] = turn
        assert (float(f(xp.ones(()))), float(g(xp.ones(())))) == (turn, turn)
    assert "'numbers' is a range_iterator" in f.compile_info().reason
    assert "'lengths' has more than 10,000 items" in g.compile_info().reason


def test_another_librarys_array_is_read_on_each_call():
    class Tensor:
        values = np.ones(2)

        def __array__(self, dtype=None, copy=None):
            return self.values

    tensor, double = Tensor(), xp.compile(lambda x: xp.asarray(x) * 2)
    for tensor.values in (np.ones(2), np.ones(2), np.full(2, 5.0)):
        assert_same(double(tensor), tensor.values * 2)


def test_a_cache_is_filled_with_values_and_not_with_traced_arrays():
    class Model:
        @functools.cached_property
        def mask(self):
            return xp.arange(3.0)

    model, ramp = Model(), functools.cache(lambda n: xp.arange(float(n)))
    f = xp.compile(lambda x: x * model.mask + ramp(3))
    assert [f(xp.ones(3)).tolist() for _ in range(4)] == [[0, 2, 4]] * 4
    assert f.compile_info().replays > 0
    assert not xp._core.is_traced(model.mask) and not xp._core.is_traced(ramp(3))


def test_a_hashable_dataclass_stays_whole_and_another_is_a_tree():
    @dataclasses.dataclass(frozen=True)
    class Settings:
        width: float

    @dataclasses.dataclass
    class State:
        w: object
        time: float

    f = xp.compile(lambda state, settings: State(state.w * round(settings.width), state.time + 0.5))
    state = State(xp.ones(1), 0.0)
    for _ in range(3):
        state = f(state, Settings(2.2))
    assert (state.w.tolist(), state.time, f.compile_info().traces) == ([8], 1.5, 1)


def test_other_threads_see_captured_arrays_as_they_are_while_one_traces():
    weights, seen = xp.ones(3), []

    def hook(frame, event, argument):
        if frame.f_code is f.__code__ and event == "call":
            thread = threading.Thread(target=lambda: seen.append((weights * 2).tolist()))
            thread.start()
            thread.join()

    def f(x):
        return x * weights

    sys.setprofile(hook)
    try:
        compiled = xp.compile(f)
        compiled(xp.ones(3))
    finally:
        sys.setprofile(None)
    assert (seen, compiled.compile_info().traces) == ([[2, 2, 2]], 1)


@xp.compile
def tripled(x):
    return 3 * x


def test_compiled_functions_and_programs_go_to_workers():
    weights = xp.full(2, 3.0)
    spec = xp.spec(("n",), "float64")
    assert pickle.loads(pickle.dumps(spec)) == spec
    for f in (xp.compile(lambda x: x * weights), xp.grad(xp.compile(lambda x: x @ weights)), tripled):
        for _ in range(2):
            assert cloudpickle.loads(cloudpickle.dumps(f))(xp.ones(2)).tolist() == [3, 3]
            f(xp.ones(2))
    assert cloudpickle.loads(cloudpickle.dumps(xp.vmap(tripled)))(xp.ones(2)).tolist() == [3, 3]
    program = xp.trace(lambda x: x * weights[0], spec)
    assert pickle.loads(pickle.dumps(program)) == program
    assert pickle.loads(pickle.dumps(tripled)) is tripled
