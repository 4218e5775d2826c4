"""Derivatives, vmap and programs of sorts, searches, running totals and prod."""

import itertools

import numpy as np
import pytest

import fusible as xp
from derivatives import Case, assert_close, check_first_order, check_second_order
from helpers import assert_same, random_values
from test_program_ops import assert_faithful
from test_vmap import looped, mappings

SMOOTH = {
    "prod": Case(xp.prod, [(2, 3)]),
    "prod-0d": Case(xp.prod, [()]),
    "prod-axes": Case(lambda x: xp.prod(x, axis=(0, 2), keepdims=True), [(2, 2, 3)]),
    "prod-long": Case(lambda x: xp.prod(x, axis=0), [(18, 2)], 0.5, 1.1),
    "cumulative_sum": Case(lambda x: xp.cumulative_sum(x * x, axis=0), [(3, 2)]),
    "cumulative_sum-initial": Case(lambda x: xp.cumulative_sum(x, include_initial=True), [(4,)]),
    "cumulative_prod": Case(lambda x: xp.cumulative_prod(x, axis=0), [(4, 2)]),
    "cumulative_prod-initial": Case(lambda x: xp.cumulative_prod(x, axis=1, include_initial=True), [(2, 4)]),
    "sort": Case(lambda x: xp.sort(x) ** 2, [(2, 5)]),
    "sort-descending": Case(lambda x: xp.sort(x, axis=0, descending=True), [(4, 3)]),
    "top_k": Case(lambda x: xp.top_k(x, 2).values ** 2, [(2, 5)]),
    "top_k-smallest": Case(lambda x: xp.top_k(x, 3, axis=0, largest=False).values, [(4, 3)]),
}
WHOLE = {
    "top_k-indices": Case(lambda x: xp.top_k(x, 2, axis=0).indices, [(4, 3)]),
    "argsort": Case(lambda x: xp.argsort(x, axis=0, descending=True), [(4, 3)]),
    "searchsorted": Case(lambda x, v: xp.searchsorted(xp.sort(x), v, side="right"), [(6,), (2, 4)]),
    "searchsorted-sorter": Case(lambda x, v: xp.searchsorted(x, v, sorter=xp.argsort(x)), [(6,), ()]),
    "isin": Case(lambda x, members: xp.isin(xp.round(x * 9), xp.round(members * 9)), [(2, 5), (20,)]),
    "isin-few": Case(lambda x, members: xp.isin(xp.round(x), xp.round(members)), [(5,), (2, 1)]),
}
EVERY = SMOOTH | WHOLE


@pytest.mark.parametrize("dtype", ["float64", "complex128"])
@pytest.mark.parametrize("name", SMOOTH)
def test_derivatives_match_finite_differences(name, dtype, rng):
    arguments = SMOOTH[name].arguments(rng, dtype)
    check_first_order(SMOOTH[name].f, arguments, rng)
    check_second_order(SMOOTH[name].f, arguments, rng)


@pytest.mark.parametrize("zeros", [(), (0,), (3,), (1, 2), (0, 1, 3), (0, 1, 2, 3)], ids=str)
@pytest.mark.parametrize("name", ["prod", "cumulative_prod"])
def test_derivatives_of_products_are_exact_at_zeros_up_to_the_third(name, zeros):
    values = np.array([2.0, 3.0, 5.0, 7.0])
    values[list(zeros)] = 0
    lengths = [4] if name == "prod" else [1, 2, 3, 4]

    def expected(taken):  # a product loses the factors that it is differentiated in, once each
        distinct = len(set(taken)) == len(taken)
        return sum(np.delete(values[:n], taken).prod() for n in lengths if distinct and max(taken) < n)

    def f(x):
        return xp.sum(getattr(xp, name)(x))

    for order, derivative in [(1, xp.grad(f)), (2, xp.hessian(f)), (3, xp.jacobian(xp.hessian(f)))]:
        exact = [expected(taken) for taken in itertools.product(range(4), repeat=order)]
        assert np.asarray(derivative(xp.asarray(values))).ravel().tolist() == exact


@pytest.mark.parametrize("name", SMOOTH)
def test_a_gradient_keeps_a_narrow_dtype(name, rng):
    (x,) = SMOOTH[name].arguments(rng, "float16")
    gradient = xp.grad(lambda x: xp.sum(SMOOTH[name].f(x)))
    assert gradient(x).dtype == xp.float16
    assert_close(gradient(x), gradient(x.astype(xp.float64)), 5e-3)


def test_the_gradient_of_tied_elements_follows_the_stable_order():
    weights = xp.asarray([1.0, 2.0, 3.0])
    for descending, expected in [(False, [2, 1, 3]), (True, [1, 3, 2])]:
        gradient = xp.grad(lambda x, d=descending: xp.sort(x, descending=d) @ weights)(xp.asarray([4.0, 0.0, 4.0]))
        assert gradient.tolist() == expected


def test_a_nan_that_where_drops_after_a_sort_stays_out_of_the_gradient():
    def f(x):
        roots = xp.sort(xp.sqrt(x))
        return xp.sum(xp.where(xp.isnan(roots), 0, roots))

    assert xp.grad(f)(xp.asarray([-1.0, 4.0, 1.0])).tolist() == [0, 0.25, 0.5]


@pytest.mark.parametrize("name", EVERY)
def test_each_maps_over_any_of_its_operands_and_twice(name, rng):
    f = EVERY[name].f
    for arguments, axes in mappings(EVERY[name], rng):
        assert_same(xp.vmap(f, axes)(*arguments), looped(f, arguments, axes), axes)
    arguments = EVERY[name].arguments(rng, batch=(2, 3))
    assert_same(xp.vmap(xp.vmap(f))(*arguments), looped(xp.vmap(f), arguments, [0] * len(arguments)))


TRACED = {
    "prod": lambda x: (xp.prod(x), xp.prod(x, axis=0, dtype="complex128"), xp.prod(x > 0, axis=1, keepdims=True)),
    "cumulative_sum": lambda x: (xp.cumulative_sum(x, axis=0, include_initial=True), xp.cumulative_sum(x[0] > 0)),
    "cumulative_prod": lambda x: (xp.cumulative_prod(x[1:], axis=1, dtype="float16", include_initial=True),),
    "sort": lambda x: (xp.sort(x), xp.sort(x, axis=0, descending=True)),
    "argsort": lambda x: (xp.argsort(x[1:]), xp.argsort(x, axis=0, descending=True)),
    "searchsorted": lambda x: (xp.searchsorted(xp.sort(x[:, 0]), x, side="right"), xp.isin(x, x[:, 1])),
}


@pytest.mark.parametrize("rows", [5, "n"])
@pytest.mark.parametrize("name", TRACED)
def test_each_survives_tracing_and_text(name, rows, rng):
    program = assert_faithful(
        TRACED[name], [random_values(rng, "float32", (5, 4))], [xp.spec((rows, 4), "float32")]
    )
    assert f"= {name}(" in str(program)


@pytest.mark.parametrize("name", ["prod", "cumulative_prod", "cumulative_sum", "sort"])
def test_a_gradient_is_traced_once_for_any_length(name, rng):
    gradient = xp.grad(lambda x: xp.sum(xp.sin(getattr(xp, name)(x, axis=0))))
    program = xp.Program.parse(str(xp.trace(gradient, xp.spec(("n", 2), "float64"))))
    for length in (0, 1, 6):
        x = xp.asarray(rng.standard_normal((length, 2)))
        assert_same(program(x), gradient(x))


@pytest.mark.parametrize(
    ("call", "words"),
    [
        ("sort(x)", "from the end"),
        ("argsort(x, axis=-3)", "axis"),
        ("cumulative_sum(x, y, axis=-1)", "one dtype and shape"),
        ("searchsorted(x, y)", "cannot search"),
    ],
)
def test_a_program_with_wrong_operands_is_refused(call, words):
    text = str(xp.trace(lambda x, y: xp.matmul(x, y), xp.spec((2, 3), "float32"), xp.spec((3,), "float32")))
    with pytest.raises(xp.ParseError, match=words):
        xp.Program.parse(text.replace("matmul(x, y)", call))
