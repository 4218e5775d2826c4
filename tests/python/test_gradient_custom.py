"""custom_vjp. The rules here differ from the true derivatives, so that a test sees which one ran."""

import numpy as np
import pytest

import fusible as xp
from derivatives import assert_close
from helpers import assert_same, replayed


def with_rules(f, forward, backward, **options):
    function = xp.custom_vjp(f, **options)
    function.defvjp(forward, backward)
    return function


product = with_rules(lambda x, y: x * y, lambda x, y: (x * y, (x, y)), lambda r, g: (10 * g * r[1], 100 * g * r[0]))
scaled = with_rules(lambda x, k: x * k, lambda x, k: (x * k, k), lambda k, g: (10 * g * k, None))
doubling = with_rules(lambda x: xp.exp(x), lambda x: (doubling(x),) * 2, lambda y, g: (2 * g * y,))

WRAPPERS = {
    "direct": lambda f: f,
    "compile": replayed,
    "trace": lambda f: lambda *x: xp.trace(f, *x)(*x),
    "text": lambda f: lambda *x: xp.Program.parse(str(xp.trace(f, *x)))(*x),
    "vmap": lambda f: lambda *x: xp.vmap(f)(*(xp.full(2, v) for v in x))[1],
    "vmap of one": lambda f: lambda x, *rest: xp.mean(xp.vmap(lambda x: f(x, *rest))(xp.full(2, x))),
    "compiled vmap": lambda f: replayed(WRAPPERS["vmap of one"](f)),
    "vmap of compiled": lambda f: WRAPPERS["vmap of one"](replayed(f)),
    "scan": lambda f: lambda *x: xp.scan(lambda c, _: (c, f(*x)), None, length=2)[1][0],
    "cond": lambda f: replayed(lambda *x: xp.cond(x[0] > -9, f, lambda *x: xp.asarray(x[0]), *x)),
}


@pytest.fixture(params=WRAPPERS)
def wrap(request):
    return WRAPPERS[request.param]


@pytest.mark.parametrize("number", [float, xp.asarray])
def test_the_rule_replaces_the_derivative(wrap, number):
    x, y = number(2.0), number(3.0)
    assert_close(wrap(product)(x, y), 6)
    assert_close(xp.value_and_grad(wrap(product), (0, 1))(x, y), (6, (30, 200)))
    assert_close(wrap(xp.grad(product, 1))(x, y), 200)
    assert_close(xp.jvp(wrap(product), (x, y), (1.0, 0.5)), (6, 130))
    assert_close(wrap(lambda x, y: xp.jvp(product, (x, y), (1.0, 0.5))[1])(x, y), 130)


def test_the_rule_applies_at_second_order(wrap):
    x = xp.asarray(0.0)
    assert_close(xp.grad(xp.grad(wrap(doubling)))(x), 4)
    assert_close(wrap(xp.grad(xp.grad(doubling)))(x), 4)
    assert_close(xp.jvp(xp.grad(wrap(doubling)), (x,), (1.0,))[1], 4)
    assert_close(xp.grad(lambda x: xp.jvp(wrap(doubling), (x,), (1.0,))[1])(x), 4)


def derivative(f, order):
    return f if order == 0 else xp.grad(derivative(f, order - 1))


@pytest.mark.parametrize("order", [3, 4, 5])
@pytest.mark.parametrize("name", [name for name in WRAPPERS if name != "text"])
def test_the_rule_applies_at_any_order(name, order):
    x = xp.asarray(0.5)
    expected = 2**order * np.exp(0.5)
    assert_close(derivative(WRAPPERS[name](doubling), order)(x), expected)
    assert_close(WRAPPERS[name](derivative(doubling, order))(x), expected)
    assert_close(replayed(derivative(WRAPPERS[name](doubling), order))(x), expected)
    assert_close(xp.jvp(derivative(WRAPPERS[name](doubling), order - 1), (x,), (1.0,))[1], expected)


def test_traced_rules_that_call_each_other_and_skip_a_cotangent_apply_at_any_order():
    sine = with_rules(
        lambda x, k: xp.sin(x), lambda x, k: (sine(x, k), (x, k)), lambda r, g: (g * r[1] * cosine(*r), None)
    )
    cosine = with_rules(
        lambda x, k: xp.cos(x), lambda x, k: (cosine(x, k), (x, k)), lambda r, g: (-g * r[1] * sine(*r), None)
    )
    compiled = replayed(sine)
    for order in range(6):
        expected = 3**order * np.sin(0.5 + order * np.pi / 2)
        assert_close(derivative(compiled, order)(xp.asarray(0.5), xp.asarray(3.0)), expected)


def test_text_holds_two_orders_of_a_rule_that_calls_itself_and_says_so():
    x = xp.asarray(0.0)
    with pytest.raises(TypeError, match="only twice once it is in a program's text"):
        derivative(WRAPPERS["text"](doubling), 3)(x)
    assert_close(WRAPPERS["text"](derivative(doubling, 3))(x), 8)


def test_nondiff_arguments_come_first_in_the_backward_rule(wrap):
    applied = with_rules(
        lambda f, x, k=2: f(x) * k,
        lambda f, x, k: (f(x) * k, None),
        lambda f, k, _, g: (f(g) * k * k,),
        nondiff_argnums=(0, 2),
    )
    assert_close(xp.grad(wrap(lambda x: applied(xp.negative, x)))(xp.asarray(3.0)), -4)
    assert_close(wrap(xp.grad(lambda x: applied(xp.negative, k=5, x=x)))(xp.asarray(3.0)), -25)


def test_trees_integers_and_missing_cotangents(wrap):
    def f(tree, count):
        return {"sum": tree["a"] + tree["b"], "count": count + 1, "unused": tree["a"]}

    function = with_rules(
        f,
        lambda tree, count: (f(tree, count), (count, "label")),
        lambda r, g: ({"a": g["sum"] * r[0] + g["unused"], "b": None}, None),
    )
    call = wrap(lambda a, b: function({"a": a, "b": b}, 7)["sum"])
    assert_close(xp.grad(call, (0, 1))(xp.asarray(1.0), xp.asarray(2.0)), (7, 0))
    assert_close(xp.jvp(call, (xp.asarray(1.0), xp.asarray(2.0)), (1.0, 1.0)), (3, 7))


def test_python_numbers_stay_weak(wrap):
    x = xp.asarray(2, dtype=xp.float32)
    assert_same(wrap(lambda x: scaled(x, 0.5))(x), np.float32(1))
    assert_same(xp.grad(wrap(lambda x: scaled(x, 0.5)))(x), np.float32(5))
    value, gradient = xp.value_and_grad(wrap(lambda x: x * product(2.0, 3.0)))(x)
    assert_same(value, np.float32(12))
    assert_same(gradient, np.float32(6))
    assert_same(xp.value_and_grad(replayed(lambda k: x * product(k, 3.0)))(2.0)[0], np.float32(12))


def test_a_constant_may_be_captured(wrap):
    k = xp.asarray(3.0)
    f = with_rules(lambda x: x * k, lambda x: (x * k, None), lambda _, g: (10 * g * k,))
    assert_close(xp.grad(wrap(f))(xp.asarray(1.0)), 30)


def closing_over(k):
    return with_rules(lambda x: x * k, lambda x: (x * k, k), lambda k, g: (10 * g * k,))


def test_capturing_a_differentiated_value_raises(wrap):
    f = wrap(lambda x: closing_over(x)(x))
    for call in (xp.grad(f), lambda x: xp.jvp(f, (x,), (x,))):
        with pytest.raises(TypeError, match="pass it as an argument"):
            call(xp.asarray(1.0))


def test_capturing_a_mapped_value_raises_unless_it_is_traced():
    x = xp.asarray([1.0, 2])
    f = xp.vmap(lambda x: closing_over(x + 1)(x))
    assert_close(replayed(f)(x), [2, 6])
    assert_close(xp.grad(lambda x: xp.sum(replayed(f)(xp.stop_gradient(x)) * x))(x), [2, 6])
    with pytest.raises(TypeError, match="pass it as an argument"):
        f(x)


def test_capturing_a_value_from_a_transform_further_in_raises():
    x = xp.asarray([1.0, 2])
    for call in (
        xp.vmap(lambda x: xp.grad(lambda k: closing_over(k)(x))(1.0)),
        xp.vmap(lambda v: xp.vmap(lambda k: closing_over(k)(v))(x)),
        xp.grad(lambda v: xp.sum(xp.vmap(lambda k: closing_over(k)(v))(x))),
    ):
        with pytest.raises(TypeError, match="pass it as an argument"):
            call(x)


def test_a_value_from_a_transform_further_out_may_be_captured():
    x = xp.asarray([1.0, 2])
    assert_close(xp.vmap(lambda k: xp.grad(closing_over(k))(1.0))(x), [10, 20])
    assert_close(xp.grad(lambda k: xp.grad(closing_over(k))(1.0))(2.0), 10)


def test_a_complex_rule_is_an_adjoint():
    f = with_rules(lambda z: z * 1j, lambda z: (z * 1j, None), lambda _, g: (g * -1j,))
    assert_close(xp.jvp(f, (1 + 0j,), (2 + 1j,))[1], -1 + 2j)
    assert_close(xp.grad(lambda z: xp.real(f(z)))(1 + 0j), -1j)


@pytest.mark.parametrize(
    ("forward", "backward", "error", "message"),
    [
        (lambda x: x, lambda _, g: (g,), TypeError, "pair"),
        (lambda x: (x, None), lambda _, g: g, TypeError, "tuple of 1"),
        (lambda x: (x, None), lambda _, g: (g[:1],), ValueError, "shape"),
    ],
)
def test_a_misshapen_rule_is_named(forward, backward, error, message):
    with pytest.raises(error, match=f"custom_vjp.*{message}"):
        xp.grad(lambda x: xp.sum(with_rules(lambda x: x, forward, backward)(x)))(xp.ones(2))


def test_a_function_without_a_rule_cannot_be_called():
    with pytest.raises(TypeError, match="defvjp"):
        xp.custom_vjp(lambda x: x)(1.0)
