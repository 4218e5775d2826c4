"""vmap against a Python loop."""

import itertools

import numpy as np
import pytest

import fusible as xp
from derivatives import CASES, FLAT, INTEGER_OPS, assert_close, check_first_order
from helpers import assert_same

EVERY = CASES | FLAT


def looped(f, arguments, axes):
    size = next(x.shape[axis] for x, axis in zip(arguments, axes, strict=True) if axis is not None)
    items = [
        [
            x if axis is None else x[(*[slice(None)] * (axis % x.ndim), i)]
            for x, axis in zip(arguments, axes, strict=True)
        ]
        for i in range(size)
    ]
    return np.stack([np.asarray(f(*item)) for item in items])


def mappings(case, rng, size=3):
    """Arguments and their axes, for each choice of the operands that are mapped."""
    batches = case.arguments(rng, batch=(size,))
    for axes in itertools.product([0, None], repeat=len(batches)):
        if 0 in axes:
            yield [x if axis == 0 else x[0] for x, axis in zip(batches, axes, strict=True)], axes


@pytest.mark.parametrize("name", EVERY)
def test_each_op_maps_over_any_of_its_operands(name, rng):
    f = EVERY[name].f
    for arguments, axes in mappings(EVERY[name], rng):
        got, expected = xp.vmap(f, axes)(*arguments), looped(f, arguments, axes)
        assert got.dtype == expected.dtype
        assert_close(got, expected, note=str(axes))


@pytest.mark.parametrize("name", INTEGER_OPS)
def test_each_integer_op_maps(name, rng):
    arguments = [xp.asarray(rng.integers(0, 30, shape)) for shape in [(3, 2), (4, 1, 3)]]
    count = 1 if name == "bitwise_invert" else 2
    f, axes = getattr(xp, name), (0, 2)[:count]
    assert_same(xp.vmap(f, axes)(*arguments[:count]), looped(f, arguments[:count], axes))


@pytest.mark.parametrize("name", EVERY)
def test_each_op_maps_twice_and_over_nothing(name, rng):
    case = EVERY[name]
    arguments = case.arguments(rng, batch=(2, 3))
    expected = looped(xp.vmap(case.f), arguments, [0] * len(arguments))
    assert_close(xp.vmap(xp.vmap(case.f))(*arguments), expected)
    assert_close(xp.vmap(xp.vmap(case.f), 1, 1)(*arguments), expected)
    assert_same(xp.vmap(case.f)(*case.arguments(rng, batch=(0,))), expected[0, :0])


@pytest.mark.parametrize("name", CASES)
def test_each_op_maps_inside_and_outside_a_gradient(name, rng):
    f = CASES[name].f
    for arguments, axes in mappings(CASES[name], rng, size=2):
        check_first_order(xp.vmap(f, axes), arguments, rng, str(axes))
        for i in range(len(arguments)):
            gradient = xp.grad(lambda *x: xp.sum(xp.real(xp.sin(f(*x)))), i)
            assert_close(xp.vmap(gradient, axes)(*arguments), looped(gradient, arguments, axes), note=str(axes))


@pytest.mark.parametrize(("in_axis", "out_axis"), list(itertools.product([0, 1, 2, -1, -3], [0, 1, -1, -2])))
def test_any_axis_can_be_mapped_and_put_anywhere(in_axis, out_axis, rng):
    x = xp.asarray(rng.random((2, 3, 4)))

    def f(item):
        return item.T * item[0, 1]

    assert_same(xp.vmap(f, in_axis, out_axis)(x), np.moveaxis(looped(f, [x], [in_axis]), 0, out_axis))


def test_nested_maps_over_different_arguments_give_every_pair(rng):
    x, y = rng.random((2, 4)), rng.random((3, 4))
    assert_close(xp.vmap(xp.vmap(xp.matmul, (None, 0)), (0, None))(xp.asarray(x), xp.asarray(y)), x @ y.T)
    assert_close(xp.vmap(lambda a: xp.vmap(lambda b: a @ b)(y))(x), x @ y.T)
    assert_close(xp.vmap(lambda a: xp.vmap(lambda b: a)(y))(x), np.broadcast_to(x[:, None], (2, 3, 4)))


def test_axes_follow_trees_and_keywords_map_their_first_axis(rng):
    a, b, c = rng.random((3, 2)), rng.random((2, 3)), rng.random(3)

    def f(tree, label, *, scale):
        return {"sum": (tree["a"] + tree["b"][0]) * scale, label: [tree["b"][1]]}

    got = xp.vmap(f, ({"a": 0, "b": (1, None)}, None), {"sum": 1, "same": None})(
        {"a": a, "b": (b, c)}, "same", scale=c
    )
    assert_close(got, {"sum": (a.T + b) * c, "same": [c]})


@pytest.mark.parametrize("size", [0, 2])
def test_a_result_that_ignores_the_batch_is_repeated_unless_its_axis_is_none(size):
    x, constant = xp.ones((size, 3)), xp.arange(4.0)
    repeated, single, number = xp.vmap(lambda _: (constant, constant, 2), out_axes=(0, None, 0))(x)
    assert_same(repeated, np.tile(np.arange(4.0), (size, 1)))
    assert_same(single, np.arange(4.0))
    assert_same(number, np.full(size, 2))
    single[0] = 9
    assert constant[0] == 0


def test_a_result_shares_nothing_with_its_argument():
    x = xp.zeros((2, 3))
    y = xp.vmap(lambda item: item)(x)
    y[0] = 1
    x[1] = 2
    assert (x.tolist(), y.tolist()) == ([[0] * 3, [2] * 3], [[1] * 3, [0] * 3])


def test_python_numbers_stay_weak():
    assert_same(
        xp.vmap(lambda x, k: x * k + 1, (0, None))(xp.ones(2, dtype=xp.float16), 0.5), np.float16([1.5] * 2)
    )


def test_a_map_is_traced_with_a_symbolic_batch(rng):
    def f(row, w):
        return xp.tanh(w @ row).reshape(2, 1) * xp.argmax(row)

    program = xp.trace(xp.vmap(f, (0, None)), xp.spec(("n", 3), xp.float64), xp.spec((2, 3), xp.float64))
    for size in (1, 4):
        arguments = xp.asarray(rng.random((size, 3))), xp.asarray(rng.random((2, 3)))
        assert_close(program(*arguments), looped(f, arguments, (0, None)))


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda x: xp.vmap(xp.add)(x, x.T), "different sizes, 2 and 3"),
        (lambda x: xp.vmap(xp.sin, None)(x), "at least one"),
        (lambda x: xp.vmap(xp.sin, 2)(x), "vmap.*2"),
        (lambda x: xp.vmap(xp.sin)(x[0, 0]), "vmap"),
        (lambda x: xp.vmap(xp.sin, (0, 0))(x), "in_axes"),
        (lambda x: xp.vmap(xp.sin, 0, 2)(x), "out_axes"),
        (lambda x: xp.vmap(xp.sin, 0, None)(x), "depends on the mapped"),
        (lambda x: xp.vmap(lambda row: row + xp.ones(2))(x), r"\(3,\).*\(2,\)"),
    ],
)
def test_mistakes_are_named(call, message):
    with pytest.raises(ValueError, match=message):
        call(xp.ones((2, 3)))


def test_an_item_that_escapes_cannot_be_used():
    kept = []
    with pytest.raises(TypeError, match="it changes 'kept'"):
        xp.vmap(lambda item: kept.append(item) or item)(xp.ones((2, 3)))
    with pytest.raises(ValueError, match="has ended"):
        kept[0] + 1
