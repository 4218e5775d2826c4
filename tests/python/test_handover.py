"""What Fusible does not understand goes to NumPy, which gives subclasses and other libraries their turn."""

import datetime
import enum
import fractions
import operator

import numpy as np
import pytest

import fusible as xp
import fusible.numpy as fnp
from helpers import assert_same, counting
from numpy_oracle import check_as_drop_in, each, fallback

pytestmark = pytest.mark.filterwarnings("ignore::PendingDeprecationWarning")
both_classes = pytest.mark.parametrize("make", [fnp.array, xp.asarray])


class Metres(np.ndarray):
    """Takes over ufuncs, as a quantity with units does, and lets NumPy do the work."""

    def __array_ufunc__(self, ufunc, method, *inputs, out=(), **options):
        inputs, out = ([x.view(np.ndarray) if isinstance(x, Metres) else x for x in xs] for xs in (inputs, out))
        result = super().__array_ufunc__(ufunc, method, *inputs, **options, **({"out": tuple(out)} if out else {}))
        return result if out or result is NotImplemented else result.view(Metres)


class Named:
    """Results are compared as text, and the usual text has an address in it."""

    def __repr__(self):
        return type(self).__name__


class Aloof(Named):
    __array_ufunc__ = None

    def __radd__(self, other):
        return "aloof"

    def __eq__(self, other):
        return "aloof"


class Senior(Named):
    __array_priority__ = 100

    def __rmul__(self, other):
        return "senior"


class Tagged(Named):
    def __array_ufunc__(self, ufunc, method, *inputs, **options):
        return ufunc.__name__


class Level(enum.IntEnum):
    HIGH = 2


OPERANDS = {
    "matrix": lambda: np.matrix([[1.0, 2], [3, 4]]),
    "masked": lambda: np.ma.array([[1.0, 2], [3, 4]], mask=[[0, 1], [0, 0]]),
    "units": lambda: np.array([1.0, 2]).view(Metres),
    "range": lambda: range(1, 3),
    "duration": lambda: np.timedelta64(7, "D"),
    "timedelta": lambda: datetime.timedelta(1),
    "fraction": lambda: fractions.Fraction(1, 2),
    "swapped": lambda: np.array([1, 2], ">i2"),
    "objects": lambda: np.array([1, 2], object),
    "long": lambda: np.longdouble(2),
    "enum": lambda: Level.HIGH,
    "none": lambda: None,
    "text": lambda: "2",
    "aloof": Aloof,
    "senior": Senior,
    "tagged": Tagged,
}
OPERATORS = ["add", "mul", "truediv", "matmul", "eq", "ne", "lt", "iadd", "imul"]


def outcome(function, *operands):
    try:
        result = function(*operands)
    except (TypeError, ValueError):
        return "refused"
    return repr(np.asarray(result) if isinstance(result, xp.Array) else result), [result is x for x in operands]


@both_classes
@pytest.mark.parametrize("kind", OPERANDS)
def test_operator_gives_numpys_answer_for_a_strange_operand_on_either_side(kind, make):
    for name in OPERATORS:
        for step in (1, -1):
            theirs = np.array([[1.0, 2], [4, 8]])
            ours, function = make(theirs), getattr(operator, name)
            expected = outcome(function, *(theirs, OPERANDS[kind]())[::step])
            assert outcome(function, *(ours, OPERANDS[kind]())[::step]) == expected, (name, step)
            assert_same(ours, theirs, name)


@pytest.mark.parametrize("kind", OPERANDS)
def test_assignment_and_functions_give_numpys_answer_for_a_strange_operand(kind):
    lines = [
        "x[0] = y",
        "x[0, 0] = y",
        "x.flat[:2] = y",
        "x.fill(y)",
        "r = x.dot(y)",
        "r = x.clip(y)",
        "r = y in x",
    ]
    lines += ["r = np.maximum(x, y)", "r = np.where(x > 1, x, y)", "r = np.vstack([x, y])", "r = np.zeros_like(y)"]
    for line in lines:

        def run(module, x, line=line):
            exec(line, scope := {"np": module, "x": x, "y": OPERANDS[kind](), "r": None})
            return scope["r"]

        theirs, ours = np.array([[1.0, 2], [4, 8]]), fnp.array([[1.0, 2], [4, 8]])
        assert outcome(run, fnp, ours) == outcome(run, np, theirs), line
        assert_same(ours, theirs, line)


@each("""
np.flipud(i.astype(">u2")).tobytes() | np.array(i.astype(">u2")).dtype.str | np.asarray(k, ">i4").tobytes()
np.concatenate([k.astype(">i4")]).tobytes() | np.zeros(2, np.dtype("f8", metadata={"a": 1})).dtype.metadata["a"]
np.datetime64("2020-01-01") + k * np.timedelta64(7, "D") | v[v != None] | k == range(7) | v[:] = "2"; v
v[0] = None; v | v[numpy.ma.array([1, 2])] | np.mean(numpy.ma.masked_less(m, 0)) | np.reshape(numpy.matrix(m), -1)
np.add(f, 4.0, casting="safe") | np.add(numpy.zeros(57, "u1")[1:].view("f8"), 1) | k.choose(v, w, v, mode="clip")
""")
def test_dtype_or_argument_that_we_lack_goes_to_numpy(call):
    check_as_drop_in(call)


def test_strictest_casting_of_a_python_number_raises():
    with pytest.raises(TypeError):
        fnp.add(fnp.ones(3, "f4"), 4.0, casting="equiv")


def test_overrides_find_the_function_in_a_table_of_ours_or_of_numpys():
    class Looks:
        def __init__(self, module):
            self.table = {module.add: "add", module.sum: "sum", module.unwrap: "unwrap"}

        def __array_ufunc__(self, ufunc, *_, **__):
            return self.table[ufunc]

        def __array_function__(self, function, *_):
            return self.table[function]

    for x in (Looks(fnp), Looks(np)):
        assert (fnp.add(x, 1), fnp.ones(1) + x, fnp.sum(x), fnp.unwrap(x)) == ("add", "add", "sum", "unwrap")


def test_object_whose_array_method_gives_one_of_ours_converts():
    class Signal:
        def __array__(self, dtype=None, copy=None):
            return fnp.array([1.0, 2, 6], dtype)

    assert (fnp.asarray(Signal()).tolist(), fnp.mean(Signal())) == ([1, 2, 6], 3)
    assert (fnp.ones(3) + Signal()).tolist() == (fnp.hstack([Signal()]) + 1).tolist() == [2, 3, 7]


def test_subclass_in_the_place_of_a_number_gets_its_turn():
    class Count(np.ndarray):
        def item(self):
            return self

        def __array_function__(self, function, *_):
            return function.__name__

    one = np.array(1).view(Count)
    assert fnp.percentile(fnp.ones(2), one) == "percentile"
    assert fnp.roll(fnp.arange(2), one).tolist() == xp.roll(xp.arange(2), one).tolist() == [1, 0]


def test_standards_functions_never_strip_a_subclass():
    length = np.array([1.0, 2]).view(Metres)
    assert type(xp.add(xp.ones(2), length)) is Metres
    for function in (xp.sum, xp.sigmoid, xp.grad(xp.sum), xp.compile(xp.sum)):
        with pytest.raises(TypeError, match="Metres would lose its meaning"):
            function(length)
    assert xp.asarray(length).tolist() == [1, 2]


def test_strange_operand_counts_as_a_fallback_and_a_refused_one_writes_nothing():
    x = fnp.ones(2, device="cpu")  # on a GPU, a range is read as a list
    with counting() as growth:
        x += range(2)
    with fallback("raise"), pytest.raises(xp.FallbackError, match="range"):
        x += range(2)
    assert (growth["numpy_fallbacks"], x.tolist()) == (1, [1, 2])


def test_traced_array_takes_plain_numbers_in_any_form_and_refuses_the_rest():
    def loss(x):
        assert (x == None).tolist() == [False, False]  # noqa: E711
        return (x * range(2) * Level.HIGH * np.array([1, 3], ">i2")).sum()

    assert xp.grad(loss)(fnp.ones(2)).tolist() == [0, 6]
    for other in (OPERANDS["matrix"](), OPERANDS["masked"](), fractions.Fraction(1)):
        for function in (operator.mul, operator.eq):
            with pytest.raises(TypeError, match="NumPy would have to compute this"):
                xp.grad(lambda x, function=function, other=other: function(x, other).sum())(fnp.ones(2))


def test_mapped_or_swapped_data_can_be_differentiated_against(tmp_path):
    mapped = np.lib.format.open_memmap(tmp_path / "a.npy", "w+", shape=(2,))
    mapped[:] = 3, 4
    for data in (mapped, np.array([3.0, 4], ">f8")):
        for product in (operator.matmul, fnp.dot, np.dot, lambda a, w: fnp.multiply(w, a).sum()):
            assert xp.grad(product, 1)(data, fnp.ones(2)).tolist() == [3, 4]


def test_function_that_is_called_back_runs_once_when_it_raises():
    calls = []

    def fails(*arguments):
        calls.append(type(arguments[0]))
        raise ValueError("mine")

    for run in (lambda: fnp.fromfunction(fails, (2,)), lambda: fnp.fromiter(map(fails, [1, 2]), float)):
        with pytest.raises(ValueError, match="mine"):
            run()
    assert calls == [fnp.ndarray, int]
