"""Operators, methods, promotion and weak scalars."""

import itertools
import operator

import numpy as np
import pytest

import fusible as xp
from helpers import DTYPES, assert_same, computed, whole_values
from oracles import IN_NUMPY, OPS, arity, result_dtype

ARITHMETIC = ["add", "sub", "mul", "truediv", "floordiv", "mod", "pow", "and", "or", "xor", "lshift", "rshift"]
COMPARISONS = ["eq", "ne", "lt", "le", "gt", "ge"]


def function_of(symbol):
    return getattr(operator, f"__{symbol}__")


@pytest.mark.parametrize("name", OPS)
def test_op_accepts_the_dtypes_that_numpy_does_and_promotes_alike(name):
    ones = {dtype: xp.ones(1, dtype) for dtype in DTYPES}
    for dtypes in itertools.product(DTYPES, repeat=arity(name)):
        expected = result_dtype(name, *dtypes)
        if expected is None:
            with pytest.raises(TypeError, match=f"{name}: got {' and '.join(dtypes)}"):
                getattr(xp, name)(*map(ones.get, dtypes))
        else:
            assert getattr(xp, name)(*map(ones.get, dtypes)).dtype == expected, dtypes


@pytest.mark.parametrize("symbol", ["add", "mul", "truediv", "lt", "eq"])
def test_operands_of_two_dtypes_give_numpys_values(symbol, rng):
    for first, second in itertools.product(DTYPES[:-2], repeat=2):
        a, b = whole_values(rng, first, 40, 100), whole_values(rng, second, 40, 100)
        assert_same(function_of(symbol)(xp.asarray(a), xp.asarray(b)), function_of(symbol)(a, b), (first, second))


@pytest.mark.parametrize("name", [name for name in OPS if arity(name) == 2])
def test_python_scalars_are_weak_and_numpy_scalars_are_not(name):
    scalars = [True, 2, 2.0, 2j, np.int64(2), np.float64(2), np.uint8(2), np.array(2, "float32"), [2], (2.0,)]
    for dtype, scalar, order in itertools.product(DTYPES, scalars, (1, -1)):
        try:
            expected = IN_NUMPY[name](*[np.ones(1, dtype), scalar][::order]).dtype
        except TypeError:
            with pytest.raises(TypeError, match=name):
                getattr(xp, name)(*[xp.ones(1, dtype), scalar][::order])
        else:
            assert getattr(xp, name)(*[xp.ones(1, dtype), scalar][::order]).dtype == expected, (dtype, scalar)


def test_result_type_matches_numpy():
    for items in itertools.product([*map(np.dtype, DTYPES), True, 1, 1.0, 1j], repeat=3):
        assert xp.result_type(*items) == np.result_type(*items), items
    assert xp.result_type(xp.ones(2, xp.int8), np.float32(1), "int16") == xp.float32


def test_ops_on_python_numbers_alone_give_default_dtypes():
    assert_same(xp.add(1, 2), np.int64(3))
    assert_same(xp.divide(1, 2), np.float64(0.5))
    assert_same(xp.sqrt(4), np.float64(2))
    assert_same(xp.where(True, 1, 2.5), np.float64(1))
    assert_same(xp.logical_and(True, 0.0), np.False_)


def test_scalar_is_narrowed_to_the_arrays_dtype_before_it_is_used():
    x = np.array([0.1, 1, 3], "float32")
    for symbol in ("eq", "gt", "sub", "mod"):
        assert_same(function_of(symbol)(xp.asarray(x), 0.1), function_of(symbol)(x, 0.1), symbol)


@pytest.mark.parametrize("symbol", ARITHMETIC + COMPARISONS)
@pytest.mark.parametrize("other", [2, np.int8(2), np.array([3, 2, 1]), [3, 2, 1], (3, 2, 1)], ids=repr)
def test_operator_matches_numpy_on_either_side(symbol, other):
    values = np.array([1, 2, 5], "int16")
    x = xp.asarray(values)
    for order in (1, -1):
        got = function_of(symbol)(*[x, other][::order])
        assert isinstance(got, xp.Array)
        assert_same(got, function_of(symbol)(*[values, other][::order]))


@pytest.mark.parametrize("symbol", ARITHMETIC)
def test_special_methods_can_be_called_directly(symbol):
    values = np.array([1, 3, 5], "int32")
    for name in (f"__{symbol}__", f"__r{symbol}__"):
        assert_same(getattr(xp.asarray(values), name)(2), getattr(values, name)(2), name)
        assert_same(
            getattr(xp.asarray(values), name)(xp.asarray(values[::-1])), getattr(values, name)(values[::-1])
        )
        assert getattr(xp.asarray(values), name)("2") is NotImplemented


@pytest.mark.parametrize("symbol", ARITHMETIC)
def test_in_place_operator_casts_or_refuses_as_numpy_does(symbol):
    update = function_of(f"i{symbol}")
    for dtype, other in itertools.product(DTYPES, [*(np.ones(3, d) for d in DTYPES), True, 1, 1.0, 1 + 0j]):
        values = np.array([1, 2, 4]).astype(dtype)
        x = computed(values)
        try:
            update(values, other)
        except TypeError:
            with pytest.raises(TypeError):
                update(x, other)
        else:
            assert update(x, other) is x
        assert_same(x, values, (dtype, other), zero_signs=False)


def test_in_place_operator_computes_in_the_wider_dtype_and_then_narrows():
    x = xp.asarray([1.0], dtype=xp.float32)
    x += np.array([2.0**-24 + 2.0**-50])
    assert x.tolist() == [1 + 2.0**-23]


def test_in_place_power_can_be_called_directly():
    x = xp.asarray([2, 3])
    assert x.__ipow__(2) is x
    assert x.tolist() == [4, 9]


def test_unary_operators_and_divmod_match_numpy():
    values = np.array([-7, 0, 9], "int8")
    for function in (operator.neg, operator.pos, operator.invert, abs):
        assert_same(function(xp.asarray(values)), function(values))
    assert [part.tolist() for part in divmod(xp.asarray(values), 4)] == [[-2, 0, 2], [1, 0, 1]]
    assert [part.tolist() for part in divmod(10, xp.asarray(values))] == [[-2, 0, 1], [-4, 0, 1]]


def test_unknown_operand_gets_its_own_turn():
    class Other:
        def __radd__(self, left):
            return "reflected"

    x = xp.ones(2)
    assert x + Other() == "reflected"
    x += Other()
    assert x == "reflected"


@pytest.mark.parametrize("name", [name for name in OPS if name not in ("real", "imag")])
def test_method_is_the_function_with_the_array_first(name):
    operands = [xp.asarray(values) for values in ([1, 0, 6], [2, 5, 4], [7, 8, 9])][: arity(name)]
    assert_same(getattr(operands[0], name)(*operands[1:]), getattr(xp, name)(*operands))


@pytest.mark.parametrize("name", ["sum", "mean", "var", "std", "min", "max", "argmin", "argmax", "all", "any"])
def test_reduction_method_takes_numpys_arguments(name):
    values = np.array([[1.0, 0.0], [3.0, 8.0]])
    assert_same(getattr(xp.asarray(values), name)(1, keepdims=True), getattr(values, name)(1, keepdims=True))


def test_clip_method_takes_either_bound():
    x = xp.asarray([1, 5, 9])
    assert [x.clip(2, 6).tolist(), x.clip(min=2).tolist(), x.clip(max=6).tolist()] == [
        [2, 5, 6],
        [2, 5, 9],
        [1, 5, 6],
    ]
