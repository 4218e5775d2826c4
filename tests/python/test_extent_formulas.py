"""Symbolic extents that follow from others."""

import numpy as np
import pytest

import fusible as xp

VECTORS = xp.spec(("n",), "float64"), xp.spec(("m",), "float64")


@pytest.mark.parametrize(
    ("formula", "extent"), [("(n + m)", 10), ("((n*m) / 4)", 5), ("( n - m )", 4), ("((m min n) + (2 * 3))", 9)]
)
def test_a_formula_is_worked_out_in_each_run(formula, extent):
    def f(x, y):
        return xp.cond(x[0] > 0, lambda: xp.arange(formula), lambda: xp.zeros(formula, int))

    program = xp.trace(f, *VECTORS)
    again = xp.trace(lambda a, b: program(a, b), xp.spec(("p",), "float64"), xp.spec(("q",), "float64"))
    assert str(program).startswith("fusible 2") and again == program
    for form in (xp.Program.parse(str(program)), again, xp.compile(lambda *x: program(*x))):
        assert form(np.ones(7), np.ones(3)).tolist() == list(range(extent))


def test_positions_can_be_counted_along_a_symbolic_extent():
    program = xp.trace(lambda x, y: (x + xp.arange(x.shape[0]), xp.arange(1, y.shape[0], 2, "int8")), *VECTORS)
    assert [x.tolist() for x in program(np.full(3, 10.0), np.ones(6))] == [[10, 11, 12], [1, 3, 5]]


@pytest.mark.parametrize("formula", ["(m - n)", "(n / (m - 3))"])
def test_an_extent_that_does_not_exist_raises_in_the_run(formula):
    with pytest.raises(ValueError, match="which no array can have"):
        xp.trace(lambda x, y: xp.ones(formula), *VECTORS)(np.ones(7), np.ones(3))


@pytest.mark.parametrize(
    ("formula", "message"),
    [
        *((bad, "is not a formula") for bad in ["(n)", "(n + 1", "(n + 1) + 1", "(n % 2)", "(-1 + n)", "(1n + 1)"]),
        ("(n + k)", "no argument has the extent"),
        ("(" * 2000, "longer than the limit"),
    ],
)
def test_a_bad_formula_is_refused(formula, message):
    with pytest.raises(ValueError, match=message):
        xp.trace(lambda x, y: xp.ones(formula), *VECTORS)
