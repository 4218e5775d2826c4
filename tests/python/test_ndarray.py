"""The class `fusible.numpy.ndarray`: its place among types, its scalars, its errors and its transforms."""

import abc
import collections.abc
import fractions
import json
import pickle
import sqlite3
import threading
import warnings
import weakref
from pathlib import Path

import numpy as np
import pytest

import fusible as xp
import fusible.numpy as fnp
from helpers import DTYPES, assert_same, counting, output_of, random_values, special_values, through_program
from numpy_oracle import check_as_drop_in, each, fallback, memory_order

# ---- the class


def test_class_covers_numpys_arrays_and_no_scalar():
    arrays = fnp.ones(2), fnp.array(1), fnp.ones(2, bool), np.ones(2), np.ma.ones(2), fnp.array(["a"])
    others = fnp.ones(2)[0], fnp.ones(2).sum(), 1.0, [1], xp.ones(2), xp.ones(2).sum()
    assert [isinstance(x, fnp.ndarray) for x in arrays + others] == [True] * 6 + [False] * 6
    assert (type(arrays[0]), issubclass(fnp.ndarray, xp.Array)) == (fnp.ndarray, True)


def test_op_that_mixes_the_two_classes_gives_an_ndarray():
    a, n = xp.ones((2, 2)), fnp.ones((2, 2))
    mixed = a + n, n + a, a @ n, xp.add(a, n), xp.concat([a, n]), xp.linalg.qr(n).Q, a.dot(n), fnp.exp(a), np.exp(n)
    plain = a + np.ones(2), np.exp(a), a.cumsum(), np.float64(2) * a, xp.asarray(n), xp.sum(n)
    assert [type(x) for x in mixed + plain] == [fnp.ndarray] * 9 + [xp.Array] * 6


@pytest.mark.plans
def test_standards_front_keeps_its_own_rules_beside_an_ndarray():
    x = fnp.arange(6.0).reshape(2, 3)
    with counting() as growth:
        total, plain = xp.sum(x * 2), xp.asarray(x)
    plain[0, 0] = 7
    assert (growth["kernels_launched"], float(total), x[0, 0]) == (0, 30, 7)
    assert all(y.flags.c_contiguous for y in (plain.T * 2, plain.T.astype("f4"), plain.T.round(), xp.exp(x.T)))


@pytest.mark.cpu
def test_derived_class_is_numpys_and_its_idioms_work():
    class Tagged(fnp.ndarray):
        def __new__(cls, values, tag):
            array = fnp.asarray(values).view(cls)
            array.tag = tag
            return array

        def __array_finalize__(self, source):
            fnp.ndarray.__array_finalize__(self, source)
            self.tag = getattr(source, "tag", None)

        def __getitem__(self, key):
            return fnp.ndarray.__getitem__(self, key)

        def __repr__(self):
            return f"{self.tag}: {fnp.ndarray.__repr__(self.view(fnp.ndarray))}"

    source = fnp.arange(3.0)
    tagged = Tagged(source, "m")
    tagged[0] = 5
    assert (issubclass(Tagged, np.ndarray), source[0], fnp.ndarray.sum(tagged)) == (True, 5, 8)
    assert repr((fnp.ones(3) + tagged)[1:]) == "m: array([2., 3.])"
    assert type(fnp.ndarray.__new__(Tagged, (2,), "i4")) is Tagged


def test_derived_class_can_have_an_abstract_base_and_array_cannot_be_derived_from():
    class Sized(fnp.ndarray, collections.abc.Sized, abc.ABC):
        pass

    assert len(Sized(3)) == 3
    with pytest.raises(TypeError, match=r"fusible\.numpy\.ndarray"):
        type("Mine", (xp.Array,), {})
    with pytest.raises(TypeError):
        object.__new__(fnp.ndarray)


@each("""
repr(m) | repr(f[0]) | repr(e) | repr(o) | repr(b) | repr(v[0]) | str(z) | repr(np.zeros((40, 40), "u1"))
f"{o:.2f}" | m.flags.num | m.T.flags.fnc | repr(m[1:].flags) | m.flags == m.copy("K").flags | m.base
m[1:][1:].base is m | m.T.base is m | np.reshape(m, (1, 3, 4)).base is m | np.split(m, 3)[1].base is m
m[[0]].flags.owndata | (m + 1).base | z.real.base is z | m.view("i8").base is m | np.asarray(m).base
np.lib.stride_tricks.sliding_window_view(v, 2).flags.owndata
m.flags.writeable = False; m.flags.writeable = True; m[0] = 1; m
x = m.diagonal(); x.setflags(write=True); x[0] = 1; m | x = v.copy(); x.resize(9); x
x = m.copy("F"); x.resize((2, 2)); x | x = m.copy(); x.resize(4, 3); x | v.dtype = "i8"; v | z.getfield("f8", 8)
z.setfield(1, "f8", 8); z | np.ndarray((2, 3), "i4").shape | np.ndarray((2, 3), order="F").strides
np.ndarray(3, buffer=v, offset=8) | np.empty(2, np.ndarray).dtype | import pickle; pickle.loads(m.dumps())
m.data.shape
isinstance(np.add, np.ufunc), isinstance(numpy.add, np.ufunc)
""")
def test_attribute_is_numpys(call):
    check_as_drop_in(call)


@pytest.mark.cpu
def test_numpys_iterator_writes_to_the_elements():
    check_as_drop_in('x = np.nditer(m, op_flags=["readwrite"]); next(x)[...] = 9; m')


def test_array_can_be_weakly_referenced_but_not_hashed():
    x = fnp.array(1.0)
    reference = weakref.ref(x)
    assert (reference() is x, isinstance(x, collections.abc.Hashable)) == (True, False)
    del x
    assert reference() is None


def test_read_only_memory_cannot_be_made_writable():
    locked = fnp.ones(3)
    locked.flags.writeable = False
    for x in (fnp.frombuffer(bytes(8)), fnp.broadcast_to(fnp.ones(1), 3), locked[1:]):
        with pytest.raises(ValueError, match="writable"):
            x.flags.writeable = True


def test_star_import_takes_the_private_names_that_numpy_exports():
    source = "np._private = 1; np.__all__.append('_private'); from fusible.numpy import *; print(_private)"
    assert output_of(source) == "1"


# ---- scalars


@pytest.mark.cpu
@pytest.mark.parametrize("dtype", DTYPES)
def test_element_is_numpys_scalar_with_the_same_bits(dtype):
    values = special_values(dtype)
    ours, filled = fnp.array(values), fnp.zeros(len(values), dtype)
    for position, (element, expected) in enumerate(zip(ours, values, strict=True)):
        assert (type(element), element.tobytes()) == (type(expected), expected.tobytes())
        filled[np.int8(position)] = element
    assert_same(filled, values)


@pytest.mark.cpu
def test_mean_serves_wherever_a_float_does():
    mean = fnp.arange(4.0).mean()
    stored = sqlite3.connect(":memory:").execute("select ?", (mean,)).fetchone()[0]
    assert (json.dumps(mean), fractions.Fraction(mean), stored) == ("1.5", fractions.Fraction(3, 2), 1.5)


@pytest.mark.cpu  # a GPU has its own `sin`, and an element is computed on the host
@pytest.mark.parametrize("name", ["exp", "sin", "log1p", "tanh", "cbrt"])
def test_function_of_an_element_has_the_bits_of_that_of_the_array(name, rng):
    x, function = fnp.array(rng.random(200) * 9), getattr(fnp, name)
    assert [function(element) for element in x] == [function(float(e)) for e in x] == function(x).tolist()


@pytest.mark.parametrize("dtype", ["float64", "float32", "complex128", "int64", "uint8"])
@pytest.mark.parametrize("symbol", "+-*/")
@pytest.mark.plans
def test_numpys_scalar_on_the_left_promotes_as_in_numpy_and_stays_lazy(dtype, symbol):
    scalar = np.dtype(dtype).type(3)
    for values in (np.array([1, 2, 4], other) for other in ("float32", "int8", dtype)):
        for x in (fnp.array(values), xp.asarray(values)):
            with counting() as growth:
                result = eval(f"s {symbol} x", {"s": scalar, "x": x})
            assert (type(result), growth["kernels_launched"]) == (type(x), 0)
            assert_same(result, eval(f"s {symbol} x", {"s": scalar, "x": values}))
    assert eval(f"s {symbol} 2, 6 {symbol} s", {"s": scalar}) == eval(f"3 {symbol} 2, 6 {symbol} 3")


# ---- memory order


def test_results_have_numpys_order_for_random_layouts(rng):
    def laid_out(shape):
        order = rng.permutation(len(shape))
        values = rng.random([shape[axis] for axis in order]).transpose(np.argsort(order))
        return values[:: rng.choice([1, -1])]

    for _ in range(300):
        shape = rng.integers(1, 4, rng.integers(2, 5))
        a, b = laid_out(shape), laid_out(np.where(rng.random(len(shape)) < 0.3, 1, shape)[rng.integers(2) :])
        for compute in (lambda m, x, y: x - y, lambda m, x, y: m.where(x > 0.5, y, 0), lambda m, x, y: m.copy(x)):
            got, want = compute(fnp, fnp.asarray(a), fnp.asarray(b)), compute(np, a, b)
            assert_same(got, want)
            assert memory_order(got) == memory_order(want), (a.strides, b.strides)


def test_chain_in_fortran_order_is_one_kernel_even_when_it_works_in_place(rng):
    values = np.asfortranarray(rng.random((300, 200)))
    x = fnp.array(values)
    with counting() as growth:
        y = fnp.where(x > 0.5, x * 2, 0) + 1
        y *= x
        xp.eval(y)
    assert (growth["kernels_launched"], growth["allocations"], y.flags.f_contiguous) == (1, 1, True)
    assert_same(y, (np.where(values > 0.5, values * 2, 0) + 1) * values)


# ---- errors

ERRORS = {
    "divide": "1 / x | np.log(x) | x.astype(int) // 0 | np.divide(1, x, out=x) | x **= -1 | np.log(0.0)"
    " | numpy.log(x)",
    "invalid": "x / x | np.sqrt(x - 1) | (x + np.nan).astype(int) | np.array(x + np.nan, int)"
    " | np.sum([np.inf, -np.inf])",
    "over": "np.exp(x + 1000) | (x + 1e308).sum() | (x + 1e200) @ (x + 1e200) | x.astype('f4')[0] = 1e300",
    "under": "np.exp(x - 1000)",
}
FAULTS = [(kind, line) for kind, lines in ERRORS.items() for line in lines.split(" | ")]


@pytest.mark.parametrize(("kind", "line"), FAULTS)
def test_floating_point_error_is_silent_until_it_is_asked_for(kind, line):
    def run():
        exec(line, {"np": fnp, "numpy": np, "x": fnp.zeros(3)})

    with np.errstate(all="warn", under="ignore"), warnings.catch_warnings(), fallback("raise"):
        warnings.simplefilter("error")
        run()
        for errstate in (fnp.errstate, np.errstate):
            with errstate(**{kind: "raise"}), pytest.raises(FloatingPointError):
                run()
        with fnp.errstate(**{kind: "warn"}), pytest.warns(RuntimeWarning, match="encountered"):
            run()
        calls = []
        with fnp.errstate(**{kind: "call"}, call=lambda name, flag: calls.append(name)):
            run()
        assert calls
        run()


def test_ignoring_errors_or_putting_the_defaults_back_keeps_fusion():
    def kernels():
        with counting() as growth:
            xp.eval(fnp.log(fnp.zeros(5000)) * 2 + 1)
        return growth["kernels_launched"], growth["allocations"]

    with np.errstate(all="warn", under="ignore"):
        with fnp.errstate(divide="ignore"):
            assert kernels() == (1, 1)
        old = fnp.seterr(all="raise")
        with pytest.raises(FloatingPointError):
            kernels()
        fnp.seterr(**old)
        assert (kernels(), fnp.geterr()) == ((1, 1), np.geterr())


def test_errstate_governs_only_its_thread_its_function_and_ndarrays():
    results = []

    @fnp.errstate(divide="raise")
    def invert(x):
        thread = threading.Thread(target=lambda: results.append((1 / fnp.zeros(1)).tolist()))
        thread.start()
        thread.join()
        return 1 / x

    with pytest.raises(FloatingPointError):
        invert(fnp.zeros(1))
    assert results[0] == invert(xp.zeros(1)).tolist() == (1 / fnp.zeros(1)).tolist() == [np.inf]


def test_errstate_raises_under_grad_and_says_that_it_cannot_under_trace():
    def loss(x):
        return fnp.log(x).sum()

    with fnp.errstate(all="raise"):
        assert xp.grad(loss)(fnp.array([2.0])).tolist() == [0.5]
        with pytest.raises(FloatingPointError):
            xp.grad(loss)(fnp.zeros(1))
        with pytest.warns(RuntimeWarning, match="cannot be detected"):
            assert through_program(loss)(fnp.ones(2)) == 0


@each("""
10 ** np.arange(-1, 2) | np.power(x, -x) | y = +x; y **= -x | np.power(2, np.int8(-1)) | x[0] = np.float64("nan")
x[0] = np.float64("inf") | x[0] = x[:1] | x.fill(np.float64("nan")) | np.arange() | np.add.reduce([], initial=None)
np.nanmean(x / 2, out=np.array(0)) | np.dot(np.eye(2), np.eye(2), np.eye(2).T) | np.searchsorted(x, 0, sorter=x - 1)
""")
def test_numpys_exception_is_raised_and_nothing_is_written(call):
    with pytest.raises(Exception) as expected:
        exec(call, {"np": np, "x": np.arange(3)})
    x = fnp.arange(3)
    with pytest.raises(expected.type):
        exec(call, {"np": fnp, "x": x})
    assert x.tolist() == [0, 1, 2]


def test_numpys_refusal_carries_ours_which_names_the_function():
    with pytest.raises(ValueError, match="operands could not be broadcast") as caught:
        fnp.ones(2) + fnp.ones(3)
    assert caught.value.__notes__[0].startswith("add: ")


def test_negative_power_raises_under_transforms_too():
    power = xp.compile(lambda k: 2**k)
    assert power(fnp.arange(3)).tolist() == [1, 2, 4]
    with pytest.raises(IndexError):
        power(fnp.arange(-1, 2))


# ---- transforms


@pytest.mark.cpu
def test_function_sees_and_gives_what_it_does_with_no_transform():
    seen = []

    def loss(w):
        seen.append((type(w), isinstance(w.sum(), fnp.ndarray), fnp.isscalar(w[0]), type(fnp.sqrt(4.0))))
        return (w**2).sum() * fnp.sqrt(4.0)

    w = fnp.array([1.0, 2.0])
    value, gradient = xp.value_and_grad(loss)(w)
    scalars = loss(w), value, xp.compile(loss)(w), xp.jvp(loss, (w,), (w,))[0], xp.cond(True, loss, loss, w)
    arrays = (
        gradient,
        xp.vmap(loss)(w[None]),
        xp.hessian(loss)(w),
        xp.scan(lambda c, x: (c, loss(x)), 0, w[None])[1],
    )
    assert [(type(x), x) for x in scalars] == [(np.float64, 10)] * 5
    assert [(type(x), x.tolist()) for x in arrays] == [
        (fnp.ndarray, y) for y in ([4, 8], [10], [[4, 0], [0, 4]], [10])
    ]
    assert set(seen) == {(fnp.ndarray, False, True, np.float64)}


def test_compiled_function_keeps_numpys_order_and_tells_the_classes_apart():
    doubled = xp.compile(lambda x: x.T * 2)
    ours, plain = doubled(fnp.ones((2, 3))), doubled(xp.ones((2, 3)))
    assert (type(ours), ours.flags.fnc, type(plain), plain.flags.c_contiguous) == (
        fnp.ndarray,
        True,
        xp.Array,
        True,
    )


@pytest.mark.parametrize("transform", [xp.grad, through_program])
def test_numpy_is_not_asked_to_make_a_write_that_a_transform_refuses(transform):
    captured = fnp.zeros(2)

    def writes(x):
        captured[0] = 1
        return x.sum()

    with pytest.raises(ValueError, match="captured"):
        transform(writes)(fnp.ones(2))
    assert captured.tolist() == [0, 0]


@pytest.mark.plans
def test_eval_and_explain_take_all_that_the_module_gives():
    x = fnp.arange(3.0) + 1
    assert "1 kernel" in xp.explain(x, fnp.sqrt(2.0))
    xp.eval(x, x.sum(), fnp.array(["a"]))


# ---- pickle


@pytest.mark.parametrize("protocol", [2, 5])
def test_pickle_keeps_the_class_and_the_order(protocol, rng):
    values = random_values(rng, "float32", (3, 4))
    for view in (values, values.T, values[::-1, ::2], values[0, 0, ...], values[:0]):
        loaded = pickle.loads(pickle.dumps(fnp.asarray(view), protocol))
        assert (type(loaded), loaded.flags.fnc) == (fnp.ndarray, view.flags.fnc)
        assert_same(loaded, view)


@pytest.mark.parametrize("protocol", [2, 5])
def test_pickles_of_format_2_load_with_no_import_of_the_module(protocol):
    file = Path(__file__).parent / f"data/ndarrays_v2_protocol{protocol}.pickle"
    loaded = pickle.loads(file.read_bytes())
    assert list(loaded) == [*DTYPES, "fortran", "0-d"]
    for dtype in DTYPES:
        assert_same(loaded[dtype], np.arange(6).reshape(2, 3).astype(dtype))
    assert (loaded["fortran"].strides, loaded["fortran"].tolist()) == ((8, 24), [[0, 3], [1, 4], [2, 5]])
    assert output_of(f"import pickle; print(repr(pickle.load(open({str(file)!r}, 'rb'))['0-d']))") == "array(2.5)"
