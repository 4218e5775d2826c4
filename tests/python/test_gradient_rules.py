"""The derivative of every op, against finite differences."""

import numpy as np
import pytest

import fusible as xp
from derivatives import CASES, FLAT, INTEGER_OPS, assert_close, check_first_order, check_second_order
from helpers import assert_same, computed, counting, replayed

OTHER_OPS = ["clip", "astype", "stop_gradient", "matmul", "sum", "mean", "var", "std", "min", "max", "argmin"]
OTHER_OPS += ["argmax", "all", "any", "index", "reshape", "permute_dims", "broadcast_to", "full", "full_like"]
TYPED = [(name, "float64") for name in CASES] + [(n, "complex128") for n in CASES if CASES[n].takes_complex]


def test_every_op_has_a_rule_or_a_declared_zero():
    covered = {name.split("-")[0] for name in [*CASES, *FLAT, *INTEGER_OPS]}
    assert covered == {*xp._core.elementwise_names, *OTHER_OPS, "update"}


@pytest.mark.parametrize(("name", "dtype"), TYPED)
def test_first_derivatives_match_finite_differences(name, dtype, rng):
    check_first_order(CASES[name].f, CASES[name].arguments(rng, dtype), rng)


@pytest.mark.parametrize(("name", "dtype"), TYPED)
def test_second_derivatives_match_finite_differences(name, dtype, rng):
    check_second_order(CASES[name].f, CASES[name].arguments(rng, dtype), rng)


@pytest.mark.parametrize("name", CASES)
def test_a_jacobian_by_columns_agrees_with_the_gradient(name, rng):
    arguments = CASES[name].arguments(rng, "complex128" if CASES[name].takes_complex else "float64")
    numbers = range(len(arguments))

    def loss(*x):
        return xp.sum(xp.real(xp.sin(CASES[name].f(*x))))

    blocks = xp.jacobian(lambda *x: (loss(*x), xp.zeros(200)), numbers)(*arguments)[0]
    assert_close(blocks, xp.grad(loss, numbers)(*arguments))


@pytest.mark.parametrize("name", FLAT)
def test_a_flat_op_is_a_constant_factor(name, rng):
    f, (x, *rest) = FLAT[name].f, FLAT[name].arguments(rng)
    factor = np.asarray(f(x, *rest)).sum()

    def scaled(x, *rest):
        return xp.sum(x) * xp.sum(f(x, *rest))

    gradients = xp.grad(scaled, range(1 + len(rest)))(x, *rest)
    assert_close(gradients, (np.full(x.shape, factor), *(np.zeros(y.shape) for y in rest)))
    assert_close(xp.jvp(scaled, [x, *rest], [xp.ones_like(y) for y in [x, *rest]])[1], factor * x.size)


@pytest.mark.parametrize("name", INTEGER_OPS)
def test_an_op_without_a_rule_takes_no_floats(name):
    with pytest.raises(TypeError, match=name):
        xp.grad(lambda x: getattr(xp, name)(*[x] * (1 if name == "bitwise_invert" else 2)))(xp.ones(()))


@pytest.mark.parametrize("name", CASES)
def test_a_compiled_gradient_and_the_gradient_of_a_program_equal_the_direct_one(name, rng):
    arguments = CASES[name].arguments(rng)

    def loss(*x):
        return xp.sum(xp.real(xp.sin(CASES[name].f(*x))))

    numbers = range(len(arguments))
    expected = xp.grad(loss, numbers)(*arguments)
    assert_close(replayed(xp.grad(loss, numbers))(*arguments), expected)
    assert_close(xp.grad(replayed(loss), numbers)(*arguments), expected)


@pytest.mark.parametrize("name", [name for name in CASES if len(CASES[name].shapes) > 1])
def test_mixed_dtypes_give_gradients_in_the_dtype_and_shape_of_each_input(name, rng):
    f, wide = CASES[name].f, CASES[name].arguments(rng)
    mixed = [x.astype(["float64", "float32"][i % 2]) for i, x in enumerate(wide)]
    gradient = xp.grad(lambda *x: xp.sum(xp.real(f(*x))), range(len(wide)))
    for x, got, expected in zip(mixed, gradient(*mixed), gradient(*wide), strict=True):
        assert (got.dtype, got.shape) == (x.dtype, x.shape)
        assert_close(got, expected, 1e-5)
    value, tangent = xp.jvp(f, mixed, mixed)
    assert (tangent.dtype, tangent.shape) == (value.dtype, value.shape)


@pytest.mark.parametrize("dtype", ["float16", "float32", "complex64"])
def test_narrow_dtypes_stay_narrow(dtype, rng):
    for name, case in CASES.items():
        if case.takes_complex or dtype != "complex64":
            arguments = case.arguments(rng, dtype)
            value, pullback = xp.vjp(case.f, *arguments)
            assert value.dtype == case.f(*arguments).dtype == xp.jvp(case.f, arguments, arguments)[1].dtype, name
            assert {gradient.dtype.name for gradient in pullback(value)} == {dtype}, name


def test_integer_operands_are_constants():
    k = xp.asarray([1, 2, 3], dtype=xp.int8)
    got = xp.grad(lambda x: xp.sum(x * k + x**k + k / x) + k @ x)(xp.full(3, 2.0, dtype=xp.float32))
    assert_same(got, np.float32([2 + 1 - 0.25, 4 + 4 - 0.5, 6 + 12 - 0.75]))


def test_the_count_of_a_mean_is_never_narrowed_to_float16():
    got = xp.grad(lambda x: xp.mean(x) * 1000)(xp.ones(70_000, dtype=xp.float16))
    assert_same(got, np.full(70_000, 1000 / 70_000, "float16"))


def test_a_complex_gradient_is_the_direction_of_steepest_ascent():
    z = xp.asarray(3 + 4j)
    assert_close(xp.grad(lambda z: xp.abs(z) ** 2)(z), 6 + 8j)
    assert_close(xp.grad(lambda z: xp.real(z * z))(z), 6 - 8j)
    assert_close(xp.grad(xp.imag)(z), 1j)


@pytest.mark.plans
def test_the_gradient_of_a_gate_takes_at_most_two_kernels(rng):
    x, y = rng.standard_normal((2, 1000))
    arguments = computed(x), computed(y)
    with counting() as growth:
        gradients = xp.grad(lambda x, y: xp.sum(xp.reciprocal(1 + xp.exp(-x)) * y**2 / 3), (0, 1))(*arguments)
        xp.eval(*gradients)
    assert 1 <= growth["kernels_launched"] <= 2
    s = 1 / (1 + np.exp(-x))
    assert_close(gradients, (s * (1 - s) * y**2 / 3, s * 2 * y / 3))
