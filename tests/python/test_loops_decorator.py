"""`fusible.loops`, on NumPy's arrays and on those of `fusible.numpy`."""

import functools
import importlib
import pickle
import traceback

import numpy as np
import pytest

import fusible as xp
import fusible.numpy as fnp
from fusible._runner import engine

pytestmark = pytest.mark.cpu
N = 20_000


def turns_of(function, *arguments):
    before = engine.runner.loop_counts()[1]
    return function(*arguments), engine.runner.loop_counts()[1] - before


def blend(old, new, weight=0.25):
    return old + weight * (new - old)


@xp.loops
def smoothed(x, module, *, start=0):
    """Each value leans on the one before."""
    result, level = module.empty_like(x), start
    for i in range(len(x)):
        result[i] = level = blend(level, module.sqrt(x[i]))
    return result


@xp.loops
def relaxed(m, module):
    for turn in range(N):
        row = m[turn % len(m)]
        state = module.zeros(3) + row / 2
        tail, nothing = state[1:], row[:0]
        row[:2] += tail / N
    return row, state, tail, nothing


@pytest.mark.parametrize("module", [np, fnp])
def test_a_decorated_loop_is_compiled_with_the_functions_that_it_calls(module):
    x = np.linspace(0, 9, N)
    got, turns = turns_of(smoothed, module.asarray(x.copy()) * 1, module)
    assert turns > N * 0.9 and type(got) is module.ndarray
    assert np.array_equal(got, smoothed.__wrapped__(x, np))


@pytest.mark.parametrize("module", [np, fnp])
def test_views_and_new_arrays_come_out_as_the_modules_own(module):
    m, expected = module.arange(12.0).reshape(4, 3), np.arange(12.0).reshape(4, 3)
    got, turns = turns_of(relaxed, m, module)
    assert turns > N * 0.9 and {type(x) for x in got} == {module.ndarray}
    assert all(map(np.array_equal, got, relaxed.__wrapped__(expected, np)))
    row, state, tail, _ = got
    row[0] = tail[0] = -1
    assert m[-1, 0] == state[1] == -1


def test_pending_work_reads_the_values_from_before_the_loop():
    @xp.loops
    def count(x):
        for i in range(len(x)):
            x[i] += i

    for _ in range(2):
        x = fnp.ones(N)
        doubled = x * 2
        _, turns = turns_of(count, x)
        assert turns > N * 0.9 and np.all(doubled == 2) and np.array_equal(x + 0, np.arange(N) + 1)


def test_a_loop_over_traced_arrays_runs_as_before():
    @xp.loops
    def total(x):
        s = 0.0
        for i in range(3000):
            s = s + x[i % 3] * i
        return s

    assert xp.grad(total)(fnp.ones(3)).tolist() == [sum(range(k, 3000, 3)) for k in range(3)]


def test_an_error_names_the_users_line():
    @xp.loops
    def shift(x):
        for i in range(N):
            x[i] = x[i + 1]

    x = np.arange(N)
    with pytest.raises(IndexError, match=f"index {N} is out of bounds") as caught:
        shift(x)
    assert traceback.extract_tb(caught.tb)[-1].line == "x[i] = x[i + 1]"
    assert np.array_equal(x[:-1], np.arange(1, N))


def test_the_function_keeps_its_name_its_defaults_and_its_pickle():
    assert (smoothed.__name__, smoothed.__kwdefaults__) == ("smoothed", {"start": 0})
    assert smoothed.__doc__ == "Each value leans on the one before."
    assert pickle.loads(pickle.dumps(smoothed)) is smoothed
    assert xp.loops(smoothed) is smoothed


def test_source_that_has_changed_is_not_used(tmp_path, monkeypatch):
    source = "def f(x):\n    for i in range(len(x)):\n        x[i] = {}\n    return x\n"
    (tmp_path / "edited.py").write_text(source.format(1))
    monkeypatch.syspath_prepend(tmp_path)
    f = importlib.import_module("edited").f
    (tmp_path / "edited.py").write_text(source.format(2))
    with pytest.warns(RuntimeWarning, match="f runs as before, since its source cannot be found or has changed"):
        assert np.all(xp.loops(f)(np.zeros(N)) == 1)


def test_what_is_no_function_is_refused():
    with pytest.raises(TypeError, match="loops: got a partial"):
        xp.loops(functools.partial(blend, 1))
