"""Bad input raises NumPy's exception at the call, with the function's name and the operands at fault."""

import operator

import numpy as np
import pytest
from numpy.exceptions import AxisError

import fusible as xp
from helpers import computed, counting

# Each case is an expression, its exception, and what the message must say. `x` is a (2, 3) array of int8.
CASES = [
    ("x + xp.ones(4)", ValueError, ["add", "(2, 3)", "(4,)"]),
    ("x < xp.ones((3, 3))", ValueError, ["less", "(2, 3)", "(3, 3)"]),
    ("xp.where(x, x.T, 0)", ValueError, ["where", "(2, 3)", "(3, 2)"]),
    ("xp.clip(x, x.T)", ValueError, ["clip", "(2, 3)", "(3, 2)"]),
    ("xp.add(x, [[1], [2, 3]])", ValueError, ["add"]),
    ("xp.add(x, 'one')", TypeError, ["add", "str"]),
    ("xp.exp(None)", TypeError, ["exp", "None"]),
    ("xp.exp(x, x)", TypeError, ["exp"]),
    ("x + 'one'", TypeError, ["str"]),
    ("pow(x, 2, 5)", TypeError, ["pow"]),
    ("x & 1.5", TypeError, ["bitwise_and", "int8", "1.5"]),
    ("-(x > 0)", TypeError, ["negative", "bool"]),
    ("xp.gcd(x, xp.ones(3, 'uint64'))", TypeError, ["gcd", "int8", "uint64"]),
    ("x * 1j // 2", TypeError, ["floor_divide", "complex128"]),
    ("x + 128", OverflowError, ["add", "128", "int8"]),
    ("xp.ones(1, 'uint8') * -1", OverflowError, ["multiply", "-1", "uint8"]),
    ("xp.ones(1) * 10**400", OverflowError, ["multiply", "float64"]),
    ("xp.where(x > 0, x, 300)", OverflowError, ["where", "300", "int8"]),
    ("x ** -1", ValueError, ["pow", "int8", "-1"]),
    ("x ** 200", OverflowError, ["pow", "200", "int8"]),
    ("xp.clip(x, 0.5, 1.5)", TypeError, ["clip", "int8", "float64"]),
    ("xp.clip(x * 1j, 0, 1)", TypeError, ["clip", "complex128"]),
    # reductions
    ("xp.sum(x, axis=2)", AxisError, ["sum", "2", "(2, 3)"]),
    ("x.argmax(-3)", AxisError, ["argmax", "-3", "(2, 3)"]),
    ("xp.mean(x, axis=(0, -2))", ValueError, ["mean", "(0, -2)"]),
    ("xp.var(x, axis=0.5)", TypeError, ["var", "float"]),
    ("xp.argmin(x, axis=(0, 1))", TypeError, ["argmin", "tuple"]),
    ("xp.max(x[:0], axis=0)", ValueError, ["max", "(0, 3)"]),
    ("xp.sum(x, dtype='U3')", TypeError, ["sum", "U3"]),
    ("xp.sum(x * 1j, dtype=float)", TypeError, ["sum", "complex128", "float64"]),
    ("xp.std(x, correction='one')", TypeError, ["std"]),
    # matmul
    ("x @ x", ValueError, ["matmul", "(2, 3)", "3 != 2"]),
    ("x @ 2", ValueError, ["matmul", "(2, 3)", "()"]),
    ("xp.ones((2, 1, 1)) @ xp.ones((3, 1, 1))", ValueError, ["matmul", "(2, 1, 1)", "(3, 1, 1)"]),
    ("operator.imatmul(x, x.T)", ValueError, ["matmul", "(2, 2)", "(2, 3)"]),
    ("operator.imatmul(x, 2)", ValueError, ["matmul", "(2, 3)"]),
    # indexing and writes
    ("x[2]", IndexError, ["2", "axis 0", "(2, 3)"]),
    ("x[0, -4]", IndexError, ["-4", "axis 1", "(2, 3)"]),
    ("x[2**70]", IndexError, ["out of bounds"]),
    ("x[0, 0, 0]", IndexError, ["3 indices", "(2, 3)"]),
    ("x[..., ...]", IndexError, ["ellipsis"]),
    ("x[1.0]", IndexError, ["float"]),
    ("x['a']", IndexError, ["str"]),
    ("x[(None,) * 31]", IndexError, ["33", "32"]),
    ("x[::0]", ValueError, ["step"]),
    ("x[0.5:]", TypeError, ["slice"]),
    ("operator.setitem(x, 2, 0)", IndexError, ["2", "(2, 3)"]),
    ("operator.setitem(x, 0, [1, 2])", ValueError, ["assign", "(2,)", "(3,)"]),
    ("operator.setitem(x, 0, 200)", OverflowError, ["assign", "200", "int8"]),
    ("operator.setitem(x, 0, [1, 2, 200])", OverflowError, ["assign", "200", "int8"]),
    ("operator.setitem(x, 0, xp.nan)", ValueError, ["assign", "NaN", "int8"]),
    ("operator.setitem(x, 0, 1j)", TypeError, ["assign", "complex", "int8"]),
    ("operator.setitem(x, ..., x * 1j)", TypeError, ["assign", "complex128", "int8"]),
    ("operator.setitem(x, 0, None)", TypeError, ["assign", "None"]),
    ("operator.delitem(x, 0)", ValueError, ["del"]),
    ("operator.iadd(x, 0.5)", TypeError, ["add", "float64", "int8"]),
    ("operator.itruediv(x, 2)", TypeError, ["divide", "float64", "int8"]),
    ("operator.iadd(x[0], x)", ValueError, ["add", "(2, 3)", "(3,)"]),
    # views
    ("x.reshape(4, 2)", ValueError, ["reshape", "(2, 3)", "(4, 2)"]),
    ("x.reshape(-1, -1)", ValueError, ["reshape", "-1"]),
    ("x.reshape(-2, -3)", ValueError, ["reshape", "(-2, -3)"]),
    ("x[:0].reshape(0, -1)", ValueError, ["reshape", "(0, 3)"]),
    ("x.T.reshape(6, copy=False)", ValueError, ["reshape", "(3, 2)", "copy"]),
    ("x.reshape(2**32, 2**32, 6)", ValueError, ["reshape"]),
    ("x.transpose(0)", ValueError, ["permute_dims", "(2, 3)"]),
    ("x.transpose(0, 0)", ValueError, ["permute_dims", "(0, 0)"]),
    ("x.transpose(0, 2)", AxisError, ["permute_dims", "2", "(2, 3)"]),
    ("x[0].mT", ValueError, ["matrix_transpose", "(3,)"]),
    ("xp.broadcast_to(x, (3,))", ValueError, ["broadcast_to", "(2, 3)", "(3,)"]),
    ("xp.broadcast_to(x, (-1, 2, 3))", ValueError, ["broadcast_to", "-1"]),
    # creation
    ("xp.zeros((2, -1))", ValueError, ["zeros", "(2, -1)"]),
    ("xp.zeros(2.0)", TypeError, ["zeros", "float"]),
    ("xp.ones((1,) * 33)", ValueError, ["ones", "32"]),
    ("xp.ones(2, object)", TypeError, ["ones", "dtype"]),
    ("xp.full(2, 300, 'uint8')", OverflowError, ["full", "300", "uint8"]),
    ("xp.full(2, [1, 2, 3])", ValueError, ["full", "(3,)", "(2,)"]),
    ("xp.asarray([300], dtype='uint8')", OverflowError, ["asarray", "300", "uint8"]),
    ("xp.asarray([[1], [2, 3]])", ValueError, ["asarray"]),
    ("xp.asarray(['a'])", TypeError, ["asarray"]),
    ("xp.asarray(np.ma.masked_equal([1, 2], 1))", TypeError, ["asarray", "mask"]),
    ("xp.asarray(np.ones((1,) * 33))", ValueError, ["asarray", "32"]),
    ("xp.asarray(np.ones((1,) * 64), copy=False)", ValueError, ["32"]),
    ("xp.arange(0, 1, 0)", ValueError, ["arange", "step"]),
    ("xp.arange(xp.nan)", ValueError, ["arange", "nan"]),
    ("xp.arange(xp.inf)", ValueError, ["arange", "inf"]),
    ("xp.arange(x)", TypeError, ["arange"]),
    ("xp.linspace(0, 1, -1)", ValueError, ["linspace", "-1"]),
    ("xp.linspace(0, 1, 2.5)", TypeError, ["linspace", "float"]),
    ("xp.eye(-1)", ValueError, ["eye", "-1"]),
    ("xp.ones(1, device='abacus')", ValueError, ["abacus"]),
    ("x.to_device('abacus')", ValueError, ["abacus"]),
    # sizes that overflow 64 bits
    ("xp.zeros(2**64)", ValueError, ["zeros", "64 bits"]),
    ("xp.zeros((2**32, 2**32))", ValueError, ["zeros", "4294967296"]),
    ("xp.zeros(2**61)", ValueError, ["zeros"]),
    ("xp.ones((2**40, 1)) + xp.ones(2**40)", ValueError, ["add"]),
    ("xp.ones((2**40, 1)) @ xp.ones((1, 2**40))", ValueError, ["matmul"]),
    ("xp.ones(2**62, bool).astype(float)", ValueError, ["astype"]),
    # as a number or a sequence
    ("bool(x)", ValueError, ["(2, 3)", "any()"]),
    ("float(x)", TypeError, ["float", "(2, 3)"]),
    ("int(x[0, 0] * xp.nan)", ValueError, ["NaN"]),
    ("float(x[0, 0] * 1j)", TypeError, ["complex"]),
    ("x.item()", ValueError, ["item", "(2, 3)"]),
    ("hash(x)", TypeError, ["hash"]),
    ("range(x[0, 0] / 2)", TypeError, ["float64"]),
    ("len(x[0, 0])", TypeError, ["len", "0-d"]),
    ("iter(x[0, 0])", TypeError, ["iter", "0-d"]),
    # the runtime
    ("xp.eval({1})", TypeError, ["eval", "set"]),
    ("xp.explain(1)", TypeError, ["explain", "int"]),
    ("xp.result_type()", ValueError, ["result_type"]),
    ("xp.set_num_threads(0)", ValueError, ["set_num_threads", "0"]),
    ("xp.set_cpu_backend('abacus')", ValueError, ["set_cpu_backend", "abacus", "portable"]),
    ("xp.Array()", TypeError, ["Array"]),
]


@pytest.mark.parametrize(("expression", "error", "words"), CASES, ids=[case[0] for case in CASES])
def test_mistake_raises_at_the_call_and_leaves_arrays_usable(expression, error, words):
    x = computed(np.arange(6, dtype="int8").reshape(2, 3)) + 1
    with pytest.raises(error) as caught:
        eval(expression, {"xp": xp, "np": np, "operator": operator, "x": x})
    assert [word for word in words if word not in str(caught.value)] == [], caught.value
    assert x.tolist() == [[1, 2, 3], [4, 5, 6]]


def test_result_too_large_for_memory_raises_at_evaluation_and_loses_nothing():
    x = computed(np.arange(4.0)) + 1
    small, huge = x * 2, x + xp.zeros((2**56, 1))
    with counting() as growth:
        for _ in range(2):
            with pytest.raises(MemoryError):
                xp.eval(small, huge)
    assert growth["live_bytes"] == 0
    with pytest.raises(MemoryError):
        huge[0, 0] = 1
    assert (x.tolist(), small.tolist(), (huge[5] + 0).tolist()) == ([1, 2, 3, 4], [2, 4, 6, 8], [1, 2, 3, 4])


ODD_VALUES = [
    None,
    "text",
    b"text",
    ...,
    -1,
    0,
    2**63,
    -(2**200),
    1.5,
    float("nan"),
    1j,
    (),
    [[]],
    [1, None],
    {},
    object,
]
ODD_VALUES += [(0, 0), np.float16(2), np.zeros((0, 2)), np.array(["a"]), np.array(1, object), np.longdouble(1)]


def test_no_function_or_method_crashes_or_blames_itself_on_odd_arguments(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)  # save takes a string for a file's name
    x = xp.ones((2, 2))
    names = [name for name in xp.__all__ if callable(getattr(xp, name)) and not name.startswith("set_")]
    methods = [
        name for name in vars(xp.Array) if callable(getattr(x, name, None)) and name not in ("__new__", "__init__")
    ]
    values = [*ODD_VALUES, x]
    calls = [(), *((a,) for a in values), *((a, b) for a in values for b in values), *((x, a, a) for a in values)]
    expected = (TypeError, ValueError, IndexError, OverflowError, AttributeError, MemoryError, BufferError)
    surprises = []
    for function in [getattr(xp, name) for name in names] + [getattr(x, name) for name in methods]:
        allowed = (*expected, FileNotFoundError) if function is xp.load else expected
        for arguments in calls:
            try:
                result = function(*arguments)
                if isinstance(result, xp.Array) and result.size < 1000:
                    xp.eval(result)
            except allowed:
                pass
            except ZeroDivisionError:  # Python's own, from NumPy's arithmetic on objects
                assert any(getattr(argument, "dtype", None) == "O" for argument in arguments)
            except Exception as error:
                surprises.append((function.__name__, arguments, error))
    assert surprises == []
