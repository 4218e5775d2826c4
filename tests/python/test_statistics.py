"""diff, count_nonzero, logsumexp and softmax."""

import mpmath
import numpy as np
import pytest

import fusible as xp
from derivatives import Case, assert_close, check_first_order, check_second_order
from helpers import DTYPES, FLOATS, assert_same, computed, counting, mixed_values, same_everywhere

INF, NAN = np.inf, np.nan

CASES = {
    "diff": lambda x: xp.diff(x, axis=0, n=2),
    "diff-ends": lambda x: xp.diff(x, prepend=x[0, 0], append=x[:, :2]),
    "diff-number": lambda x: xp.diff(x[1:], axis=0, prepend=1.0) + xp.diff(x[1:], append=2.0),
    "logsumexp": xp.logsumexp,
    "logsumexp-axis": lambda x: xp.logsumexp(x, 0),
    "logsumexp-keepdims": lambda x: xp.logsumexp(x, -1, keepdims=True),
    "softmax": xp.softmax,
    "softmax-first": lambda x: xp.softmax(x, 0),
    "softmax-all": lambda x: xp.softmax(x, None),
}


@pytest.mark.parametrize("dtype", DTYPES)
def test_diff_and_count_nonzero_equal_numpys(dtype, rng):
    x = mixed_values(rng, dtype, (6, 37))
    for options in [
        {},
        {"axis": 0, "n": 3},
        {"axis": 0, "n": 6},
        {"prepend": x[:, :2], "append": x[0, 0]},
        {"axis": 0, "prepend": 1},
    ]:
        assert_same(xp.diff(x, **options), np.diff(x, **options), options)
    for options in [{}, {"axis": 0}, {"axis": (1, 0), "keepdims": True}]:
        assert_same(xp.count_nonzero(x.T, **options), np.count_nonzero(x.T, **options), options)


def test_diff_of_order_zero_is_a_new_array_with_its_ends():
    x = xp.arange(3)
    same, joined = xp.diff(x, n=0), xp.diff(x, n=0, append=7)
    x[0] = 9
    assert (same.tolist(), joined.tolist()) == ([0, 1, 2], [0, 1, 2, 7])


def test_diff_of_a_huge_order_is_empty():
    assert xp.diff(xp.ones((2, 3)), n=2**62).shape == (2, 0)


@pytest.mark.parametrize("dtype", FLOATS)
@pytest.mark.parametrize("offset", [0, 3e4, -3e4])
def test_logsumexp_and_softmax_match_mpmath_at_any_offset(dtype, offset, rng):
    x = (rng.uniform(-8, 8, (3, 70)) + offset).astype(dtype)
    with mpmath.workprec(100):
        powers = [[mpmath.exp(value) for value in row] for row in x.tolist()]
        logarithms = [float(mpmath.log(sum(row))) for row in powers]
        shares = [[float(power / total) for power in row] for row in powers for total in [sum(row)]]
    results = same_everywhere(lambda: (xp.logsumexp(x, 1), xp.softmax(x)))
    info = np.finfo(dtype)
    assert [result.dtype for result in results] == [dtype, dtype]
    np.testing.assert_allclose(results[0], logarithms, rtol=2 * info.eps)
    # Rounding a difference of up to 16 moves its exponential by 4 eps.
    np.testing.assert_allclose(results[1], shares, rtol=8 * info.eps, atol=info.smallest_subnormal)


@pytest.mark.parametrize("dtype", FLOATS)
def test_infinities_and_nan(dtype, backend):
    top = np.finfo(dtype).max
    table = [
        ([-INF, -INF], -INF, [0, 0]),
        ([-INF, 2], 2, [0, 1]),
        ([INF, top], INF, [1, 0]),
        ([INF, INF], INF, [0.5, 0.5]),
        ([-INF, INF], INF, [0, 1]),
        ([top, -top], top, [1, 0]),
        ([-top, -INF], -top, [1, 0]),
        ([NAN, 1], NAN, [NAN, NAN]),
        ([INF, NAN], NAN, [NAN, NAN]),
        ([-INF, NAN], NAN, [NAN, NAN]),
    ]
    x, logarithms, shares = (np.array(column, dtype) for column in zip(*table, strict=True))
    assert_same(xp.logsumexp(x, -1), logarithms)
    assert_same(xp.softmax(x), shares)


def test_masked_elements_and_rows_get_a_gradient_of_zero():
    x = xp.asarray([[-INF, -INF, -INF], [-INF, 1.0, 1.0]])
    weights = xp.asarray([1.0, 2.0, 4.0])
    assert xp.grad(lambda x: xp.sum(xp.logsumexp(x, 1)))(x).tolist() == [[0, 0, 0], [0, 0.5, 0.5]]
    assert xp.grad(lambda x: xp.sum(xp.softmax(x) * weights))(x).tolist() == [[0, 0, 0], [0, -0.5, 0.5]]
    assert xp.jvp(lambda x: xp.logsumexp(x, 1), (x,), (xp.ones((2, 3)),))[1].tolist() == [0, 1]


def test_a_float16_sum_is_not_narrowed():
    x = xp.zeros(70_000, xp.float16)
    assert_same(xp.logsumexp(x), np.float16(np.log(70_000)))
    assert_same(xp.softmax(x)[0], np.float16(1 / 70_000))


def test_integers_empty_and_0d_arrays():
    assert_same(xp.softmax(np.array([-128, 127], "int8"))[1], 1.0)
    assert_same(xp.logsumexp(np.array([True])), 1.0)
    assert_same(xp.logsumexp(xp.zeros((2, 0)), 1), [-INF, -INF])
    assert_same(xp.logsumexp(xp.zeros((2, 0)), 0), np.zeros(0))
    assert_same(xp.softmax(xp.zeros((2, 0))), np.zeros((2, 0)))
    assert_same(xp.logsumexp(3.0), 3.0)
    assert_same(xp.softmax(3.0, None), 1.0)
    assert_same(xp.count_nonzero(xp.zeros((0, 2)), axis=0), [0, 0])


@pytest.mark.parametrize("dtype", FLOATS)
@pytest.mark.parametrize(
    "f", [xp.softmax, lambda x: xp.logsumexp(x, -1), xp.diff, lambda x: xp.count_nonzero(x, axis=1)]
)
def test_rows_are_one_kernel_and_one_allocation(f, dtype, rng):
    result = f(computed(rng.random((600, 200)).astype(dtype)) * 2)
    with counting() as growth:
        xp.eval(result)
    assert (growth["kernels_launched"], growth["allocations"]) == (1, 1)


@pytest.mark.parametrize("name", CASES)
def test_derivatives_match_finite_differences(name, rng):
    case = Case(CASES[name], [(4, 3)])
    check_first_order(case.f, case.arguments(rng), rng)
    check_second_order(case.f, case.arguments(rng), rng)


@pytest.mark.parametrize("f", [*CASES.values(), lambda x: xp.count_nonzero(x > 0.5, axis=0)])
def test_vmap_and_programs_equal_the_direct_call(f, rng):
    batch = xp.asarray(rng.random((2, 5, 3)))
    assert_close(xp.vmap(f)(batch), np.stack([np.asarray(f(x)) for x in batch]))
    program = xp.Program.parse(str(xp.trace(f, xp.spec(("n", 3), xp.float64))))
    for x in (batch[0], batch[1, :2]):
        assert_same(program(x), f(x))


@pytest.mark.parametrize(
    ("name", "error", "call"),
    [
        ("diff", ValueError, lambda: xp.diff(1.0)),
        ("diff", ValueError, lambda: xp.diff([1, 2], n=-1)),
        ("diff", ValueError, lambda: xp.diff(xp.ones((2, 3)), prepend=xp.ones((3, 1)))),
        ("diff", np.exceptions.AxisError, lambda: xp.diff([1, 2], axis=1)),
        ("count_nonzero", np.exceptions.AxisError, lambda: xp.count_nonzero([1, 2], axis=1)),
        ("logsumexp", TypeError, lambda: xp.logsumexp([1j])),
        ("softmax", TypeError, lambda: xp.softmax([1j])),
        ("softmax", ValueError, lambda: xp.softmax([1.0], (0, 0))),
    ],
)
def test_a_mistake_names_the_function(name, error, call):
    with pytest.raises(error, match=f"^{name}: "):
        call()
