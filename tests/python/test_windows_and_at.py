"""`sliding_window_view` and the `at` of ufuncs, against NumPy."""

import numpy as np
import pytest
from numpy.lib.stride_tricks import sliding_window_view

import fusible as xp
import fusible.numpy as fnp
from derivatives import check_first_order, check_second_order
from helpers import DTYPES, assert_same, counting, mixed_values, replayed, whole_values

windows = fnp.lib.stride_tricks.sliding_window_view
WINDOWS = [((2, 3), None), (3, 0), ((2, 2), (1, 1)), (0, 1), ((), ()), (20, -1), (38, 1)]


@pytest.mark.parametrize(("shape", "axis"), WINDOWS)
def test_windows_are_a_read_only_view_with_no_fallback(shape, axis, rng):
    values = whole_values(rng, "float32", (4, 40))
    x = fnp.array(values)
    with counting() as growth:
        pending, view = windows(x * 2, shape, axis), windows(x, shape, axis)
    x[1] = values[1] = 7
    assert growth["numpy_fallbacks"] == 0 and not view.flags.writeable
    assert_same(view, sliding_window_view(values, shape, axis))
    assert view.strides == sliding_window_view(values, shape, axis).strides and pending.shape == view.shape


@pytest.mark.parametrize(("shape", "axis"), WINDOWS)
def test_windows_have_derivatives_and_map(shape, axis, rng):
    x = xp.asarray(rng.standard_normal((4, 40)))

    def f(x):
        return xp.sin(sliding_window_view(x * x, shape, axis))

    check_first_order(f, [x], rng)
    check_second_order(f, [x], rng)
    assert_same(xp.vmap(f)(xp.stack([x, x[::-1]]))[1], f(x[::-1]))
    gradient = xp.grad(lambda x: f(x).sum())
    assert_same(xp.trace(gradient, xp.spec(("n", "m"), "float64"))(x), gradient(x))


def test_a_traced_view_of_windows_sees_a_write_and_takes_none():
    def f(x, writes):
        y = x.copy()
        view = sliding_window_view(y, 2)
        (view if writes else y)[1] = 9
        return view + 0

    assert replayed(f)(xp.arange(3.0), False).tolist() == [[0, 9], [9, 2]]
    with pytest.raises(ValueError, match="read-only"):
        xp.trace(lambda x: f(x, True), xp.arange(3.0))


def test_writable_windows_are_numpys_and_a_long_one_is_refused():
    x = fnp.zeros(4)
    windows(x, 2, writeable=True)[1, 1] = 5
    assert x.tolist() == [0, 0, 5, 0]
    with pytest.raises(ValueError, match="larger than input"):
        windows(x, 5)


KINDS = {
    **dict.fromkeys(["maximum", "minimum", "fmax", "fmin", "multiply"], "biuf"),
    **dict.fromkeys(["bitwise_and", "bitwise_or", "bitwise_xor"], "biu"),
    **dict.fromkeys(["logical_and", "logical_or", "logical_xor"], "b"),
}


@pytest.mark.parametrize("dtype", DTYPES)
@pytest.mark.parametrize("name", KINDS)
def test_at_applies_the_function_for_each_selection(name, dtype, rng):
    if name.startswith("bitwise") and np.dtype(dtype).kind in "fc":
        with pytest.raises(TypeError):
            getattr(fnp, name).at(fnp.ones(3, dtype), [0], fnp.ones(1, dtype))
        return
    for index in [rng.integers(-9, 9, 30), (slice(None), [2, 0, 2]), np.arange(9) % 2 == 0, (3, slice(1, None))]:
        expected = mixed_values(rng, dtype, (9, 4))
        x, values = fnp.array(expected), mixed_values(rng, dtype, expected[index].shape)
        with counting() as growth:
            getattr(fnp, name).at(x, index, values)
        getattr(np, name).at(expected, index, values)
        assert_same(x, expected, zero_signs=False)
        assert growth["numpy_fallbacks"] == (np.dtype(dtype).kind not in KINDS[name])


@pytest.mark.parametrize("value", [2, 300, -1, 0.1, 1e300, np.float64(2.7), [1, 2, 3]])
@pytest.mark.parametrize("dtype", ["uint8", "int32", "float32"])
@pytest.mark.parametrize("name", ["maximum", "minimum", "multiply"])
def test_at_takes_values_of_another_dtype_as_numpy_does(name, dtype, value):
    x, expected = fnp.arange(4, dtype=dtype), np.arange(4, dtype=dtype)
    getattr(fnp, name).at(x, [3, 1, 3], value)
    getattr(np, name).at(expected, [3, 1, 3], value)
    assert_same(x, expected)


@pytest.mark.parametrize("name", ["maximum", "minimum", "fmax", "multiply"])
def test_at_has_derivatives_and_maps(name, rng):
    def f(x, values):
        y = x.copy()
        getattr(np, name).at(y, [0, 2, 2, 0, 2], values)
        return y

    arguments = [xp.asarray(rng.standard_normal(shape)) for shape in [(4, 3), (5, 3)]]
    check_first_order(f, arguments, rng)
    check_second_order(f, arguments, rng)
    assert_same(xp.vmap(f, 1, 1)(*arguments), f(*arguments))


def test_equal_extremes_share_the_gradient_of_at():
    def f(x, values):
        y = x.copy()
        np.maximum.at(y, [0, 0, 1], values)
        return y.sum()

    gradients = xp.grad(f, (0, 1))(xp.asarray([0.0, 5]), xp.asarray([2.0, 2, 5]))
    assert [g.tolist() for g in gradients] == [[0, 0.5], [0.5, 0.5, 0.5]]
