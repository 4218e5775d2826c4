"""How grad and its kin are called, and what a function may do under them."""

import copy
import math

import numpy as np
import pytest

import fusible as xp
from derivatives import assert_close
from helpers import assert_same, counting

TRANSFORMS = {
    "grad": lambda f, x: xp.grad(lambda x: xp.sum(f(x)))(x),
    "jvp": lambda f, x: xp.jvp(f, (x,), (x,)),
    "vmap": lambda f, x: xp.vmap(f)(x[None]),
    "trace": xp.trace,
    "compile": lambda f, x: xp.compile(f)(x),
    "scan": lambda f, x: xp.scan(lambda _, row: (None, f(row)), None, x[None]),
}


@pytest.mark.parametrize(
    ("f", "slope"),
    [
        (lambda x: x, 1),
        (lambda x: 2.0, 0),
        (lambda x: 3 * x * x - x / 2 + 1 / x, 9 - 0.5 - 1 / 2.25),
        (lambda x: x**3 + 2**x + x**x, 6.75 + 2**1.5 * math.log(2) + 1.5**1.5 * (math.log(1.5) + 1)),
        (lambda x: abs(-x) + x % 1 + 4 % x + x // 1, 0),
        (lambda x: xp.sin(x) + xp.maximum(x, 0) + xp.sum(x) + xp.asarray(x), math.cos(1.5) + 3),
        (lambda x: xp.sum(xp.full(3, x) + xp.clip(xp.arange(3.0), x, None) + xp.where(x > 0, x, 0)), 8),
        (lambda x: x * x if x > 1 else -x, 3),
        (lambda x: xp.real((x * 1j) ** 2), -3),
    ],
)
def test_python_floats_can_be_differentiated(f, slope):
    assert xp.grad(f)(1.5).dtype == xp.float64
    assert_close(xp.grad(f)(1.5), slope)
    assert_close(xp.jvp(f, (1.5,), (2.0,))[1], 2 * slope)
    assert_close(xp.grad(lambda t: xp.jvp(f, (1.5,), (t,))[1])(1.0), slope)


def test_a_differentiated_python_float_stays_weak():
    data = xp.ones(3, dtype=xp.float32)
    value, gradient = xp.value_and_grad(lambda k: xp.sum(data * (k * k)))(2.0)
    assert_same(value, np.float32(12))
    assert_same(gradient, np.float64(12))
    assert_same(xp.compile(xp.grad(lambda k: xp.sum(data * (k * k))))(2.0), np.float64(12))


def test_python_numbers_and_numpy_arrays_are_arguments():
    assert_close(xp.grad(lambda z: xp.abs(z) ** 2)(1 + 2j), 2 + 4j)
    assert_same(xp.grad(lambda x: np.float32([1, 2]) @ x * np.float32(2))(np.float32([5, 5])), np.float32([2, 4]))


def test_code_may_branch_and_loop_on_values():
    def root(a):
        x = a
        while abs(x * x - a) > 1e-14:
            x = (x + a / x) / 2
        return x

    assert_close(xp.grad(root)(4.0), 0.25)
    assert_close(xp.grad(xp.grad(root))(4.0), -1 / 32, 1e-9)
    assert_close(xp.grad(lambda x: x[int(xp.argmax(x))] * int(x[0]))(xp.asarray([2.5, 7.0])), [0, 2])


def test_an_augmented_assignment_to_a_0d_value_rebinds():
    def f(x):
        before = x
        x *= 3
        x += before
        return x * before

    assert_close(xp.grad(f)(2.0), 16)
    assert_close(xp.grad(f)(xp.asarray(2.0)), 16)


def test_a_write_after_a_use_leaves_that_use_alone():
    def f(x):
        weights = xp.ones(2)
        y = xp.exp(x * weights)
        used = xp.sum(y * weights)
        weights[0], y[1] = 50, 70
        return used

    assert_close(xp.grad(f)(xp.zeros(2)), [1, 1])


def test_a_loop_of_element_writes_keeps_no_copy_for_each():
    def smoothed(x):
        y = xp.zeros_like(x)
        for i in range(1, len(x)):
            y[i] = 0.5 * y[i - 1] + x[i]
        return xp.sum(y)

    size = 1000
    with counting() as growth:
        value, pullback = xp.vjp(smoothed, xp.ones(size))
        xp.eval(value)
    assert growth["live_bytes"] < 100 * 8 * size
    assert_close(pullback(1.0)[0], [0, *(2 - 0.5 ** np.arange(size - 1))[::-1]])


def test_a_long_chain_of_views_needs_no_deep_stack():
    def f(x):
        whole = view = x * 1
        for _ in range(30_000):
            view = view[::-1]
        whole[0] = 5
        return view @ view

    assert_close(xp.grad(f)(xp.ones(2)), [0, 2])


def test_an_integer_array_that_is_written_to_carries_no_gradient():
    def f(x):
        whole = xp.zeros(2, dtype=xp.int64)
        whole[...] = x
        return xp.sum(whole * x)

    assert_close(xp.grad(f)(xp.asarray([1.5, 2.5])), [1, 2])


WRITES = [
    lambda a: a.__setitem__(0, 5),
    lambda a: a.__iadd__(1),
    lambda a: a[0].__imul__(2),
    lambda a: a.T[::-1].__setitem__(..., 5),
    lambda a: a.reshape(-1).__setitem__(0, 5),
    lambda a: xp.asarray(a).__setitem__(0, 5),
    lambda a: next(iter(a)).__setitem__(0, 5),
]


@pytest.mark.parametrize("write", WRITES)
def test_a_compiled_function_writes_to_an_argument_or_a_captured_array(write):
    x, captured, expected = xp.ones((2, 2)), xp.ones((2, 2)), xp.ones((2, 2))
    f = xp.compile(lambda x: (write(x), write(captured))[2:])
    for _ in range(3):
        f(x), write(expected)
        assert x.tolist() == captured.tolist() == expected.tolist()
    assert f.compile_info().replays >= 2


@pytest.mark.parametrize("transform", [name for name in TRANSFORMS if name != "compile"])
@pytest.mark.parametrize("write", WRITES)
def test_writing_to_an_argument_or_a_captured_array_raises(transform, write):
    x, captured = xp.ones((2, 2)), xp.ones((2, 2))
    for f in (lambda x: (write(x), x)[1], lambda x: (write(captured), x)[1]):
        with pytest.raises(ValueError, match="cannot write to an argument or a captured array"):
            TRANSFORMS[transform](f, x)
    x[0, 0] = captured[0, 0] = 2
    assert x.tolist() == captured.tolist() == [[2, 1], [1, 1]]


@pytest.mark.parametrize("transform", ["grad", "jvp"])
@pytest.mark.parametrize(
    "read",
    [
        lambda x: float(x[0]),
        lambda x: complex(x[0]),
        lambda x: math.sin(x[0]),
        lambda x: x[0].item(),
        lambda x: x.tolist(),
        lambda x: round(x[0], 2),
        lambda x: xp.arange(x[0]),
        lambda x: xp.linspace(0, x[0], 3),
        lambda x: np.asarray([x[0], x[1]]),
        lambda x: np.zeros(2).__setitem__(0, x[0]),
        np.asarray,
        np.array,
        np.from_dlpack,
    ],
)
def test_reading_a_differentiated_value_raises(transform, read):
    with pytest.raises((TypeError, ValueError)) as caught:
        TRANSFORMS[transform](lambda x: (read(x * 2), x)[1], xp.ones(2))
    assert "would lose the gradient" in f"{caught.value} {caught.value.__cause__}"


@pytest.mark.parametrize(
    "same", [copy.copy, copy.deepcopy, xp.from_dlpack, lambda x: x.copy(), lambda x: xp.eval(x) or x]
)
def test_a_copy_keeps_its_gradient(same):
    assert_close(xp.grad(lambda x: xp.sum(same(x * 2)))(xp.ones(2)), [2, 2])


def test_a_differentiated_value_prints_and_can_be_read_after_stop_gradient(capsys):
    def f(x):
        print(x, repr(x), f"{x[0]:.2f}", float(xp.stop_gradient(x)[1]))
        return xp.sum(x * xp.stop_gradient({"x": x})["x"])

    assert_close(xp.grad(f)(xp.asarray([1.0, 2])), [1, 2])
    assert capsys.readouterr().out == "[1. 2.] Array([1., 2.], dtype=float64) 1.00 2.0\n"


def test_stop_gradient_stops_every_level():
    assert_close(xp.grad(xp.grad(lambda x: x * x * xp.stop_gradient(x)))(3.0), 6)
    assert_close(xp.grad(xp.compile(lambda x: x * xp.stop_gradient(x)))(3.0), 3)
    assert_close(xp.grad(lambda x: xp.sum(xp.vmap(xp.stop_gradient)(x) * x))(xp.full(2, 3.0)), [3, 3])


def test_nested_derivatives_keep_their_variables_apart():
    assert_close(xp.grad(lambda x: x * xp.grad(lambda y: x + y)(1.0))(1.0), 1)
    assert_close(xp.grad(lambda x: x * xp.grad(lambda y: x * y)(x))(3.0), 6)
    assert_close(xp.jvp(lambda x: x * xp.jvp(lambda y: x + y, (x,), (1.0,))[1], (3.0,), (1.0,))[1], 1)
    with pytest.raises(TypeError, match="would lose"):
        xp.grad(lambda x: xp.grad(lambda y: y * float(x))(1.0))(1.0)


@pytest.mark.parametrize("is_shared", [False, True])
def test_later_writes_do_not_change_a_pullback(is_shared):
    memory = np.array([2.0, 3]), np.array([5.0, 7])
    captured, x = (xp.asarray(values, copy=not is_shared) for values in memory)
    value, pullback = xp.vjp(lambda x: xp.square(x) * captured, x)
    for array in (value, *(memory if is_shared else (captured, x))):
        array[...] = 0
    for _ in range(2):
        (gradient,) = pullback(xp.ones_like(x))
        assert_close(gradient, [20, 42])
        gradient[0] = 9


def test_gradients_are_writable_and_share_nothing():
    cotangent = xp.ones(2)
    first, second = xp.vjp(xp.add, xp.ones(2), xp.ones(2))[1](cotangent)
    spread = xp.grad(xp.sum)(xp.ones(2))
    first[0] = spread[0] = 5
    assert [x.tolist() for x in (first, second, cotangent, spread)] == [[5, 1], [1, 1], [1, 1], [5, 1]]


def test_a_pullback_leaves_its_cotangent_alone():
    def f(x):
        y = x * 1
        y[0] = y[1]
        return y

    cotangent = xp.asarray([1.0, 2])
    assert_close(xp.vjp(f, xp.ones(2))[1](cotangent)[0], [0, 3])
    assert cotangent.tolist() == [1, 2]


@pytest.mark.parametrize(
    ("call", "error", "message"),
    [
        (lambda: xp.grad(xp.sin)(1), TypeError, "grad.*int64"),
        (lambda: xp.grad(xp.sum)(xp.asarray([True])), TypeError, "grad.*bool"),
        (lambda: xp.vjp(xp.sin, xp.arange(2)), TypeError, "vjp.*int64"),
        (lambda: xp.jvp(xp.sin, (1,), (1,)), TypeError, "jvp.*int64"),
        (lambda: xp.jacobian(xp.sin)(xp.arange(2)), TypeError, "jacobian.*int64"),
        (lambda: xp.grad(xp.sin)(xp.ones(1)), TypeError, r"scalar.*\[1\]"),
        (lambda: xp.grad(lambda x: (x, x))(1.0), TypeError, "one real floating-point scalar"),
        (lambda: xp.grad(lambda x: None)(1.0), TypeError, "one real floating-point scalar"),
        (lambda: xp.grad(lambda x: x * 1j)(1.0), TypeError, "one real floating-point scalar"),
        (lambda: xp.grad(xp.argmax)(xp.ones(2)), TypeError, "one real floating-point scalar"),
        (lambda: xp.grad(xp.sin, 1)(1.0), TypeError, "argnums"),
        (lambda: xp.grad(xp.add, (0, -2))(1.0, 1.0), ValueError, "twice"),
        (lambda: xp.grad(xp.sin, has_aux=True)(1.0), TypeError, "pair"),
        (lambda: xp.grad(xp.sin)("x"), TypeError, "grad.*str"),
        (lambda: xp.jvp(xp.sin, (xp.ones(2),), (xp.ones(3),)), ValueError, r"\(3,\).*\(2,\)"),
        (lambda: xp.jvp(xp.sin, (1.0,), (1j,)), TypeError, "complex"),
        (lambda: xp.jvp(xp.sin, 1.0, 1.0), TypeError, "tuples"),
        (lambda: xp.vjp(xp.sin, xp.ones(2))[1](1.0), ValueError, "shape"),
        (lambda: xp.vjp(xp.sin, 1.0)[1]((1.0, 1.0)), TypeError, "structure"),
    ],
)
def test_mistakes_are_named(call, error, message):
    with pytest.raises(error, match=message):
        call()


def test_argnums_choose_arguments_and_the_rest_pass_through():
    def f(a, mode, b, *, power):
        return a * b**power if mode == "product" else a

    assert_close(xp.grad(f, -1)(2.0, "product", 3.0, power=2), 12)
    assert_close(xp.grad(f, (2, 0))(2.0, "product", 3.0, power=2), (12, 9))
    assert_close(xp.grad(f, (2,))(2.0, "first", 3.0, power=2), (0,))


def test_aux_comes_back_as_ordinary_values():
    def f(x):
        return xp.sum(x**3), {"twice": (2 * x)[::-1], "note": "text"}

    x = xp.asarray([1.0, 2])
    for aux in (
        xp.value_and_grad(f, has_aux=True)(x)[0][1],
        *(transform(f, has_aux=True)(x)[1] for transform in (xp.grad, xp.jacobian, xp.hessian)),
        xp.vjp(f, x, has_aux=True)[2],
        xp.jvp(f, (x,), (x,), has_aux=True)[2],
        xp.compile(xp.grad(f, has_aux=True))(x)[1],
    ):
        assert (aux["twice"].tolist(), aux["note"]) == ([4, 2], "text")
    assert_close(xp.grad(lambda x: xp.grad(f, has_aux=True)(x)[1]["twice"][0])(x), [0, 2])


def test_jacobian_and_hessian_put_the_axes_of_the_result_first(rng):
    a, x = rng.random((2, 3)), rng.random(3)
    in_a, in_x = xp.jacobian(xp.matmul, (0, 1))(a, x)
    assert_close((in_a, in_x), (np.eye(2)[:, :, None] * x, a))
    assert_close(xp.hessian(lambda x: (a @ x) ** 2)(x), 2 * a[:, :, None] * a[:, None, :])
    assert_close(xp.compile(xp.hessian(lambda x: xp.sum(x**3)))(x), np.diag(6 * x))
    assert_close(xp.vmap(xp.jacobian(xp.sin))(a), np.eye(3) * np.cos(a)[:, None])
    assert_close(xp.hessian(lambda x, y: x * y**2, (0, 1))(2.0, 3.0), ((0, 6), (6, 4)))
    assert xp.jacobian(xp.sin)(xp.ones((0, 2))).shape == (0, 2, 0, 2)


SYMBOLIC = [
    lambda x, w: xp.mean(xp.tanh(x @ w) ** 2),
    lambda x, w: xp.sum(xp.var(x * w, axis=0, correction=1)) + xp.std(x),
    lambda x, w: xp.sum(xp.max(x + w, axis=0) * xp.min(x, axis=1, keepdims=True)),
    lambda x, w: xp.sum(x[1:] * x[:-1] * w) + x[-1, 0] * xp.sum(x[::2]),
    lambda x, w: xp.sum(xp.sin(x.reshape(-1))) * xp.sum(x.T @ x * w),
    lambda x, w: xp.sum(xp.where(x > 0.5, xp.log(x - 0.5), xp.full_like(x, w[0]))),
    lambda x, w: xp.sum(xp.sin(x[:, None] - x * w)),
    lambda x, w: xp.sum(xp.sin(x[2:] * w + x[0])),
    lambda x, w: xp.sum(xp.sin(x[1:].reshape(-1)) * w[0]),
    lambda x, w: (lambda y: (y[1:].__imul__(w), y.__setitem__(0, w), xp.sum(y * y))[2])(x.copy()),
    lambda x, w: xp.sum(xp.vmap(lambda row: xp.sin(row @ w))(x)),
    lambda x, w: xp.sum(xp.scan(lambda c, row: (xp.sin(c * row), c), w, x)[1]),
]


@pytest.mark.parametrize("f", SYMBOLIC)
def test_gradients_and_symbolic_extents_combine_in_either_order(f, rng):
    specs = xp.spec(("n", 3), xp.float64), xp.spec((3,), xp.float64)
    of_program, traced = xp.grad(xp.trace(f, *specs), (0, 1)), xp.trace(xp.grad(f, (0, 1)), *specs)
    pushed = xp.trace(lambda *x: xp.jvp(f, x, x)[1], *specs)
    for rows in (2, 3, 5):
        arguments = xp.asarray(rng.random((rows, 3))), xp.asarray(rng.random(3))
        expected = xp.grad(f, (0, 1))(*arguments)
        assert_close(of_program(*arguments), expected)
        assert_close(traced(*arguments), expected)
        assert_close(pushed(*arguments), xp.jvp(f, arguments, arguments)[1])


def test_a_compiled_function_that_captures_a_differentiated_value_keeps_its_gradient():
    scale = []
    scaled = xp.compile(lambda x: x * scale[-1])
    for k in (2.0, 3.0):
        assert_close(xp.grad(lambda k: scale.append(k * k) or scaled(xp.ones(())))(k), 2 * k)
