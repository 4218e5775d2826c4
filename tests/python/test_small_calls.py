"""The calls of `fusible.numpy` that take no Python: natives, NumPy's own routines, and plain fallbacks."""

import importlib.util
import operator
import pickle
import re
import threading
import tracemalloc
import warnings
from pathlib import Path

import numpy as np
import pytest

import fusible as xp
import fusible.numpy as fnp
from fusible.numpy._routines import ROUTINES
from helpers import assert_same, counting, settings, special_values
from numpy_oracle import assert_alike, assert_same_kind, check_as_drop_in, each, fallback, run

pytestmark = pytest.mark.small


def _load_sweep():
    spec = importlib.util.spec_from_file_location("functions", Path(__file__).parents[2] / "bench/functions.py")
    module = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    return module


SWEEP = _load_sweep()
UNSPECIFIED = "empty", "partition", "unique_values", "linalg.eig", "linalg.svd(", "linalg.pinv", "linalg.cond"


def test_the_sweep_has_every_function():
    timed = {re.match(r"np\.([\w.]+)", row)[1] for row in SWEEP.ROWS if row.startswith("np.")}
    covered = {
        operator.attrgetter(name)(np)
        for name in {*timed, *SWEEP.NOT_TIMED.split()}
        if hasattr(np, name.split(".")[0])
    }
    for module in (np, np.linalg, np.fft):
        functions = {name: getattr(module, name) for name in module.__all__}
        assert not [
            name for name, f in functions.items() if callable(f) and not isinstance(f, type) and f not in covered
        ]


@pytest.mark.parametrize("size", [3, 300])
@pytest.mark.parametrize("row", [row for row in SWEEP.ROWS if not any(text in row for text in UNSPECIFIED)])
def test_each_row_of_the_sweep_gives_what_numpy_gives(row, size):
    def outcome(module):
        scope = SWEEP.inputs(module, size)
        module.random.seed(1)
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            exec(row if "= " in row else f"result = {row}", scope)
        return scope.get("result"), scope["out"], scope["sheet"]

    got, expected = outcome(fnp), outcome(np)
    assert_alike(got, expected)
    assert_same_kind(got, expected)


def test_each_routine_is_that_of_a_function_of_ours():
    for name in ROUTINES:
        function = vars(fnp.ndarray)[name[1:]] if name.startswith(".") else operator.attrgetter(name)(fnp)
        assert function.__wrapped__ is not function._original, f"{name} has no implementation"


@each("""
np.zeros((2, 0)) | np.zeros(numpy.int64(2), "i1") | np.ones((), bool) | np.full((2,), 3, float)
np.full(2, 2.5, int) | np.full_like(i, 2) | np.full_like(u, 2.5) | np.zeros_like(t, complex)
np.ones_like(m[:, ::2]) | np.arange(2, 9, 3) | np.arange(0.5, 2) | np.array([1, 2], float)
np.array([[1, 2.5]], dtype=np.float64) | np.array([v, w], float) | np.array([o, o]) | np.array((m, m))
np.asarray(m, float) | np.asarray(m, None) | np.asarray(i, "f8") | m.astype(None) | np.ascontiguousarray(t[:, ::2])
np.asfortranarray(v) | m.T.flatten() | m.copy().ravel() | m[:, :1].ravel() | m.reshape(2, 3, 2) | m.reshape((2, -1))
m.reshape(k[0], -1) | m.reshape(1, 2, 3, 2) | t.transpose(1, 0, 2) | t.transpose((2, 1, 0)) | o.transpose()
t.swapaxes(-1, 0) | t[:1, :, :1].squeeze() | v[:1].squeeze() | e.squeeze() | np.atleast_2d(v) | np.atleast_3d(v)
np.atleast_3d(m) | m.item(5) | m.T.item(-2) | v[:1].item() | b.item(0) | z.item(1) | np.real(z.T) | np.imag(z[::-1])
z.imag | m.real | np.concatenate((m, m), axis=-1) | np.vstack([v, w[::-1]]) | np.column_stack([k, k])
np.hstack([u, u]) | np.stack((v,)) | np.copyto(m, m[0]); m | np.copyto(v, v[::-1]); v | i.fill(2); i
f.fill(0.1); f | np.fabs(f) | np.rint(-0.5) | np.reciprocal(4.0) | np.degrees(1.0) | np.radians(f) | np.conj(z)
np.conj(b) | np.float_power(w, v) | np.ldexp(v, k) | np.clip(f, 0, 0.5) | np.clip(s, -1, np.nan)
np.where(b, f, 0.5) | np.where(i, m, f) | np.sum(t, axis=(0, 2), keepdims=True) | t.mean(-1) | u.max(keepdims=True)
b.all(1) | np.any(e) | np.add.reduce(u) | np.add.accumulate(b[0]) | np.linalg.norm(0 * v) | np.linalg.norm(s)
np.linalg.norm(f, axis=0, keepdims=True) | np.linalg.norm(e) | np.linalg.vector_norm(t) | np.linalg.matrix_norm(m)
np.take(v, k - 3) | v.take(k[:0]) | np.nonzero(s) | np.flatnonzero(0 * k) | np.vdot(v, w) | np.vecdot(f[0], m[0])
np.inner(f[0], f[1]) | np.add(v, w, v) | np.multiply(v, 2, out=w) | np.negative(v[::-1], out=v)
np.add(k, 1, out=v) | np.sqrt(2) | np.add(v[0], 1) | np.less(k[0], 2.5) | np.arctan2(1, v[0]) | np.negative(k[0])
s // s[::-1] | m // m[0] | f[0] // h[0] | m[[0, 1], [1, 2]] = [7, 8]; m | t[:, k[:2]] = 0; t | i[k[:2]] = 2.7; i
m[b] = m[b][::-1]; m | v[k] = v; v | v[k > 0] = w[0]; v | list(m.T.flat) | list(k) | [*t][1] | m.flat[-1]
t.tolist()
""")
def test_a_short_path_gives_numpys_values_classes_order_and_views(call):
    check_as_drop_in(call)


def test_a_norm_that_would_overflow_or_underflow_is_scaled():
    for scale in (1e200, 1e-200):
        assert fnp.linalg.norm(fnp.array([3.0, 4.0]) * scale) == pytest.approx(5 * scale, rel=1e-15)


def test_a_norm_has_the_same_bits_under_compile(rng):
    x = fnp.array(rng.random((37, 41)))
    norm = xp.compile(lambda y: fnp.linalg.norm(y))
    assert fnp.linalg.norm(x) == norm(x) == norm(x)
    assert fnp.linalg.norm(x.T[::2]) == norm(x.T[::2])


def test_an_inexact_routine_is_chosen_by_shapes_and_not_by_what_is_pending(rng):
    long, taps = fnp.array(rng.random(10_000)), fnp.array(rng.random(40))
    pending, stored = long * 3, long * 3
    xp.eval(stored)
    assert_same(fnp.convolve(pending[:500], taps), fnp.convolve(stored[:500], taps))


@each("""
np.fmax(x, y) | np.fmin(x, y) | np.heaviside(x, y) | np.divmod(x, y) | x // y | np.modf(x)
np.multiply.outer(x[:40], y[:40]) | np.maximum.accumulate(x[~np.isnan(x)][::-1])
np.minimum.accumulate(np.where(x == 0, x, 1)) | np.unique(x[:60]) | np.union1d(x[:30], y[:30])
np.intersect1d(x, y) | np.unique_counts(x) | np.unique_values(x[:60]) | np.lexsort((x, y))
np.interp(x, np.sort(y[np.isfinite(y)][:30]), x[:30]) | np.bincount(k, np.sin(k + x)) | np.argmax(x)
np.argmin(x * 0) | np.digitize(x, [-1, 0, 1]) | np.searchsorted(np.sort(x), y)
z = np.zeros(3, x.dtype); np.add.at(z, k % 3, np.sin(k)); z
""")
@pytest.mark.parametrize("dtype", ["float16", "float32", "float64"])
def test_no_bit_depends_on_whether_the_operands_of_a_routine_are_pending(call, dtype, rng):
    values = np.tile(rng.choice(special_values(dtype), (2, 1500)), 2)
    values[:, :8] = [[0, -0.0, 0, -0.0, -0.0, 0, 1, np.nan], [-0.0, 0, 0, -0.0, 1, 1, -0.0, 0]]
    x, y = fnp.array(values)
    k = fnp.array(rng.integers(0, 9, 1500))
    stored = run(call, fnp, {"x": x[:1500], "y": y[:1500], "k": k})
    pending = run(call, fnp, {"x": (+x)[:1500], "y": (+y)[:1500], "k": (fnp.tile(k, 2) + 0)[:1500]})
    for one, other in zip(*(r if isinstance(r, tuple) else (r,) for r in (stored, pending)), strict=True):
        assert_same(one, other)


def test_a_routine_is_no_fallback_and_leaves_nothing_shared():
    x = fnp.array([[0.0, 1.0], [2.0, 0.0]])
    with counting() as growth:
        results = [x, *fnp.nonzero(x), fnp.vstack([x, x]), fnp.fft.fft(x), fnp.argwhere(x), fnp.diag(x)]
    assert growth["numpy_fallbacks"] == 0
    for result in results:
        assert not xp.explain(result[..., None] + xp.ones(5000)).startswith("0 kernels")


def test_a_rare_argument_of_a_small_call_still_raises_when_fallbacks_do():
    with fallback("raise"), pytest.raises(xp.FallbackError):
        fnp.quantile(fnp.arange(5.0), 0.5, method="hazen")


def test_a_routine_is_silent_until_asked():
    x = fnp.array([np.inf, 0.0])
    with np.errstate(invalid="warn"), warnings.catch_warnings():
        warnings.simplefilter("error")
        assert_same(fnp.divmod(x, x)[0], np.array([np.nan, np.nan]))
        assert np.geterr()["invalid"] == "warn"
    with fnp.errstate(invalid="raise"), pytest.raises(FloatingPointError):
        fnp.divmod(x, x)


def test_floats_saturate_in_small_calls_too():
    bad, target = fnp.array([np.nan, 1e300]), fnp.zeros(2, "int32")
    fnp.put(target, [0, 1], bad)
    joined = fnp.concatenate([bad], dtype="int32", casting="unsafe")
    assert target.tolist() == joined.tolist() == [0, 2**31 - 1]


def test_a_routines_write_leaves_pending_results_and_copies_alone():
    x = fnp.zeros(3)
    pending, copy = x[:, None] + fnp.ones(5000), x.copy()
    fnp.put(x, [1], [7.0])
    assert (x.tolist(), copy.tolist(), float(pending.max())) == ([0, 7, 0], [0, 0, 0], 1)


def test_what_a_callback_keeps_of_an_array_stays_valid_and_shared():
    x, kept = fnp.arange(6.0).reshape(2, 3), []
    fnp.apply_over_axes(lambda a, axis: kept.append(a) or a, x, 0)
    fnp.ediff1d(fnp.ones((2, 2)))
    x += 1
    kept[0][0, 0] = 9
    assert x[0].tolist() == [9, 2, 3]
    del x
    fnp.ones(6).copy().fill(-1)
    assert kept[0].tolist() == [[9, 2, 3], [4, 5, 6]]


def test_a_callback_that_reshapes_its_argument_harms_no_later_call():
    def meddle(a, axis):
        a.shape = (1, 2, 3)
        a.dtype = np.int64
        a.flags.writeable = False
        return np.ones((1, 1, 1))

    for _ in range(20):
        x = fnp.arange(6.0).reshape(2, 3)
        fnp.apply_over_axes(meddle, x, 0)
        fnp.place(x[None], x[None] > 3, 0)
        assert x.tolist() == [[0, 1, 2], [3, 0, 0]]


def test_a_fallback_is_counted_once_even_if_it_raises():
    x = fnp.arange(3.0)
    with counting() as growth:
        fnp.ediff1d(x)
        fnp.hanning(3)
        fnp.base_repr(3)
        fnp.random.rand(3)
        with pytest.raises(ValueError, match="mask and data"):
            fnp.place(x, [True], 0)
    assert growth["numpy_fallbacks"] == 3


def test_threads_make_small_calls_on_the_same_arrays():
    table, failures = fnp.arange(1000.0), []

    def work(start):
        own = fnp.zeros(600)
        for i in range(start, start + 300):
            fnp.put(own, [i % 600], fnp.interp(i + 0.5, table, table))
            if fnp.fmax(own, table[:600])[i % 600] != i + 0.5:
                failures.append(i)

    threads = [threading.Thread(target=work, args=(start,)) for start in (0, 200, 400, 600)]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()
    assert not failures


@pytest.mark.parametrize("point", [-1.0, 0.0, 2.5, 7.0, 99_999.0, 1e9, np.nan])
def test_interpolating_one_point_stores_a_pending_table_only_the_second_time(point):
    knots = fnp.arange(100_000.0)
    xp.eval(knots)
    values = knots * knots
    values.sum()
    expected = np.interp(point, np.arange(100_000.0), np.arange(100_000.0) ** 2, right=-3)
    for most_bytes in (10_000, 810_000, 100):
        tracemalloc.start()
        with counting() as growth:
            assert_same(fnp.interp(point, knots, values, right=-3), expected)
        assert growth["bytes_allocated"] < most_bytes
        assert tracemalloc.get_traced_memory()[1] < 100_000
        tracemalloc.stop()
    assert xp.explain(values).startswith("0 kernels")


@pytest.mark.parametrize("mode", ["full", "same", "valid"])
@pytest.mark.parametrize("taps", [[2.0], [1.0, 2.0], [1.0, -2.0, np.inf, 4.0], [3.0] * 7])
def test_a_long_signal_is_convolved_up_to_its_ends(mode, taps, rng):
    signal = rng.integers(1, 9, 70_000).astype(float)
    for name in ("convolve", "correlate"):
        assert_same(getattr(fnp, name)(fnp.array(signal), taps, mode), getattr(np, name)(signal, taps, mode))


@pytest.mark.parametrize("dtype", ["int8", "uint32", "int64"])
def test_integers_are_found_among_many_that_lie_close_together(dtype, rng):
    info = np.iinfo(dtype)
    for first in (info.min, info.min + 1, 3, info.max - 60, info.max - 59):
        members = np.array([first, first + 59, *(first + int(i) for i in rng.integers(0, 60, 30))], dtype)
        near = [value for value in range(first - 3, first + 63) if -(2**63) <= value < 2**63]
        elements = np.array([*near, -(2**63), 2**63 - 1, 0])
        expected = np.array([value in members.tolist() for value in elements.tolist()])
        for small in (False, True):
            with settings(small=small):
                assert_same(fnp.isin(fnp.array(elements), fnp.array(members)), expected)


def test_iterators_see_later_writes_and_know_their_place():
    x = fnp.arange(6.0).reshape(2, 3)
    rows, elements = iter(x[0]), x.T.flat
    assert (next(rows), next(elements), operator.length_hint(rows)) == (0, 0, 2)
    x += 10
    assert list(pickle.loads(pickle.dumps(rows))) == [11, 12]
    assert (list(rows), next(elements), elements.index, elements.coords, len(elements)) == (
        [11, 12],
        13,
        2,
        (1, 0),
        6,
    )


def test_the_modules_inside_random_can_be_reached():
    assert fnp.random.bit_generator.SeedSequence is np.random.SeedSequence
    assert fnp.random.mtrand.RandomState is np.random.RandomState
