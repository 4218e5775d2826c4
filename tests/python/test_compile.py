"""compile traces once for each signature, borrows NumPy's memory, and keeps floats weak."""

import collections
import gc
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import fusible as xp
from helpers import assert_same, computed, counting, random_values


def test_it_traces_once_for_each_shape_and_dtype():
    f = xp.compile(lambda x: x * 2)
    for x in [np.ones(3), np.ones(4), np.ones(3, "float32"), np.ones((3, 1)), np.array(1.0)] * 2:
        assert_same(f(x), x * 2)
        assert_same(f(xp.asarray(np.array(x + 1))), x * 2 + 2)
    assert f.compile_info().traces == 5


def test_ints_bools_strings_and_none_are_part_of_the_signature():
    f = xp.compile(lambda x, option: (x, repr(option)))
    options = [1, True, 0, False, 2, "1", None, (1,), [1], {"a": 1}, {"b": 1}, np.str_("1"), xp.Array]
    assert [f(xp.ones(2), option)[1] for option in options * 2] == list(map(repr, options * 2))
    assert f.compile_info().traces == len(options)
    assert [f(xp.ones(2), {n})[1] for n in (1, 1, 2, 2)] == ["{1}", "{1}", "{2}", "{2}"]


def test_it_decorates_functions_of_trees_and_keywords():
    Pair = collections.namedtuple("Pair", ["low", "high"])

    @xp.compile
    def bounds(layer, *, scale=1.0, shift=0.0):
        """The extremes."""
        y = layer["w"][0] * scale + layer["b"] + shift
        return {"range": Pair(y.min(), y.max()), "rest": [None, y.ndim]}

    result = bounds({"w": [np.array([1.0, 2.0])], "b": xp.ones(2)}, shift=0.5, scale=3.0)
    assert result == {"range": Pair(4.5, 7.5), "rest": [None, 1]}
    assert bounds({"b": xp.ones(2), "w": [np.array([1.0, 2.0])]}, scale=0.5, shift=3.0)["range"].high == 5
    assert (bounds.__name__, bounds.__doc__) == ("bounds", "The extremes.")


def test_it_works_on_methods_and_inside_itself():
    class Model:
        @xp.compile
        def twice(self, x):
            return x * 2

    assert xp.compile(lambda x: Model().twice(x) + 1)(np.arange(2)).tolist() == [1, 3]


def test_it_composes_with_grad_in_both_orders(rng):
    def loss(w, x, rate):
        return (xp.tanh(x @ w) ** 2).sum() * rate

    for f in (xp.compile(xp.grad(loss)), xp.grad(xp.compile(loss))):
        for rate in (0.5, 0.1):
            w, x = rng.standard_normal(3), rng.standard_normal((4, 3))
            assert_same(f(w, x, rate), xp.grad(loss)(xp.asarray(w), xp.asarray(x), rate))
    assert xp.grad(xp.compile(lambda a: a * a))(3.0) == 6


def test_a_captured_differentiated_value_is_never_replayed():
    held = []
    f = xp.compile(lambda x: (x * held[-1]).sum() * held[-1])
    gradient = xp.grad(lambda w: held.append(w) or f(xp.ones(2)))
    assert [gradient(xp.asarray(w)) for w in (1.0, 5.0)] == [4, 20]


LAYOUTS = {
    "plain": lambda a: a,
    "read-only": lambda a: np.broadcast_to(a, a.shape),
    "strided": lambda a: a[::-2, 1::3],
    "fortran": np.asfortranarray,
    "broadcast": lambda a: np.broadcast_to(a[0], a.shape),
}
COPIED_LAYOUTS = {
    "swapped": lambda a: a.astype(">f8"),
    "unaligned": lambda a: np.frombuffer(bytearray(b"\0" + a.tobytes()), a.dtype, offset=1).reshape(a.shape),
}


@pytest.mark.cpu
@pytest.mark.parametrize("layout", LAYOUTS)
@pytest.mark.plans
def test_numpy_arguments_are_read_in_place_by_one_kernel(layout, rng):
    x = LAYOUTS[layout](rng.standard_normal((60, 70)))
    f = xp.compile(lambda x: (x * 2 + 1) * x - 3)
    with counting() as growth:
        y = f(x)
        xp.eval(y)
    assert (growth["allocations"], growth["kernels_launched"]) == (1, 1)
    assert_same(y, (x * 2 + 1) * x - 3)


def written(x):
    y = x.copy()
    y[0] = 5
    y += 1
    return y


@pytest.mark.parametrize("layout", [*LAYOUTS, *COPIED_LAYOUTS])
@pytest.mark.parametrize(
    "f",
    [
        lambda x: x,
        lambda x: x.T[1:],
        lambda x: x[0, 0],
        lambda x: x.reshape(-1),
        lambda x: x.copy(),
        lambda x: x + 1,
        lambda x: xp.broadcast_to(x, (2, *x.shape)),
        lambda x: xp.cond(x[0, 0] < 99, lambda: x, lambda: -x),
        lambda x: xp.while_loop(lambda s: s[0] < 2, lambda s: (s[0] + 1, written(s[1])), (0, x))[1],
        lambda x: xp.scan(lambda c, row: (row, c), x[0], x)[0],
        xp.stop_gradient,
        written,
    ],
)
def test_results_and_numpy_arguments_never_alias(f, layout, rng):
    x = (LAYOUTS | COPIED_LAYOUTS)[layout](rng.standard_normal((6, 7)))
    before = np.array(x, "float64")
    expected = np.array(f(xp.asarray(before)))
    result, scribbled = xp.compile(f)(x), xp.compile(f)(x)
    scribbled[...] = 0
    xp.eval(scribbled)
    assert np.array_equal(x, before)
    memory = x if x.flags.writeable else x.base
    memory[...] = np.nan
    del x, memory
    gc.collect(0)
    assert_same(result, expected)


def test_a_function_that_branches_on_an_array_runs_itself():
    f = xp.compile(lambda x: x if x[0] > 0 else -x)
    assert [f(np.full(1, a)).tolist() for a in (2.0, -3.0)] == [[2], [3]]
    assert f.compile_info()[:3] == (0, 0, 2) and "where, cond or while_loop" in f.compile_info().reason


@pytest.mark.parametrize("dtype", ["float16", "float32", "int8", "complex64"])
def test_a_new_float_is_weak_and_neither_traces_nor_compiles(dtype, rng):
    def step(x, rate):
        return x - (1 - rate) * x / (rate * 3)

    f = xp.compile(step)
    x = computed(random_values(rng, dtype, 50))
    f(x, 0.7)
    with counting() as growth:
        results = {rate: f(x, rate) for rate in (0.1, 1e-3, 123.456)}
    assert (f.compile_info().traces, growth["kernels_compiled"]) == (1, 0)
    for rate, result in results.items():
        assert_same(result, step(x, rate))


@pytest.mark.parametrize(
    "f",
    [
        lambda a, b: (a + b, a - b, a * b, a / b, -a, +a, abs(a), a // b, a % b),
        lambda a, b: (abs(a) ** b, a**2, a**3, a**-1, abs(a) ** 0.5, 2**b, 1 - 0.999**b, a * 10**30, 7 // a),
        lambda a, b: (a * 1j + b, (a + 2j) * (b - 1j), (a + 2j) / (b - 1j)),
    ],
)
def test_arithmetic_among_floats_gives_pythons_bits(f, rng):
    compiled = xp.compile(f)
    for a, b in (rng.standard_normal((200, 2)) * 3).tolist():
        assert repr(compiled(a, b)) == repr(f(a, b))


def test_a_float_exponent_acts_as_in_the_direct_code(rng):
    x = computed(random_values(rng, "float32", 100))
    f = xp.compile(lambda x, p: x**p)
    for p in (0.5, 2.0, 3.0, -1.0, 1.7):
        assert_same(f(x, p), x**p)


def test_an_augmented_assignment_to_a_float_rebinds_it():
    def f(x, rate):
        first = rate
        rate *= 0.5
        return x * rate + first

    assert_same(xp.compile(f)(np.float32([1, 2]), 0.1), f(np.float32([1, 2]), 0.1))


@pytest.mark.parametrize("wrap", [lambda a: a, xp.asarray, lambda a: xp.asarray(a, copy=False)])
def test_captured_arrays_are_read_on_each_call(wrap):
    captured = wrap(np.ones(3))
    f = xp.compile(lambda x: x + captured)
    f(np.zeros(3))
    captured[0] = 9
    assert f(np.zeros(3)).tolist() == [9, 1, 1]
    assert f(np.zeros((1, 3))).tolist() == [[9, 1, 1]]


def test_threads_share_a_compiled_function_past_its_cache_size():
    f = xp.compile(lambda x, k: (x * k).sum())
    with ThreadPoolExecutor(4) as pool:
        totals = list(pool.map(lambda k: int(f(np.arange(100), k % 300)), range(900)))
    assert totals == [4950 * (k % 300) for k in range(900)]


@pytest.mark.parametrize("rate", [0.25, -0.25])
def test_comparing_floats_gives_a_weak_bool_that_counts_as_an_int(rate):
    def f(x, a):
        return x * ((a > 0) * a), (a > 0) + (a > 0), (a > 0) & (a < 1), -(a > 0), a < 0

    x = xp.asarray([1, 2], dtype=xp.float32)
    program = xp.trace(f, x, float)
    assert xp.Program.parse(str(program)) == program
    for got in (xp.compile(f)(x, rate), program(x, rate)):
        assert_same(got[0], f(np.float32([1, 2]), rate)[0])
        assert repr(got[1:]) == repr(f(x, rate)[1:])


def test_equal_dict_keys_of_different_types_are_different_signatures():
    f = xp.compile(lambda table: {key: value + 1 for key, value in table.items()})
    assert [type(next(iter(f({key: xp.ones(1)})))) for key in (1, True, 1.0)] == [int, bool, float]
