"""Rearranging elements, against NumPy: directly, in programs, under vmap and under derivatives."""

import itertools

import numpy as np
import pytest

import fusible as xp
from derivatives import Case, assert_close, check_first_order, check_second_order
from helpers import DTYPES, assert_same, computed, counting, mixed_values, same_everywhere, through_program

PAD_MODES = ["constant", "edge", "reflect", "symmetric", "wrap"]


def diagonal(m, x, offset=0, axis1=-2, axis2=-1):
    return (np.diagonal if m is np else xp._core.diagonal)(x, offset, axis1, axis2)


# Each takes a namespace and an array of shape (n, 3, 4).
VIEWS = {
    "broadcast_arrays": lambda m, x: m.broadcast_arrays(x[:, :1], x[0], x[0, 0, 0])[0],
    "expand_dims": lambda m, x: m.expand_dims(x, axis=(-1, 1)),
    "squeeze": lambda m, x: m.squeeze(x[None, :, 1:2], axis=(0, -2)),
    "flip": lambda m, x: m.flip(x),
    "flip-axes": lambda m, x: m.flip(x, axis=(0, -1)),
    "moveaxis": lambda m, x: m.moveaxis(x, (0, 2), (-1, 1)),
    "unstack": lambda m, x: m.unstack(x, axis=-2)[1],
    "diagonal": lambda m, x: diagonal(m, x, 1),
    "diagonal-tall": lambda m, x: diagonal(m, x, -1, 0, 2),
    "diagonal-wide": lambda m, x: diagonal(m, x, -2, 2, 0),
    "diagonal-block": lambda m, x: diagonal(m, x[:, 1:, ::-2]),
    "diagonal-outside": lambda m, x: diagonal(m, x, 4),
}
COPIES = {
    "stack": lambda m, x: m.stack([x, m.flip(x), x], axis=-2),
    "stack-one": lambda m, x: m.stack([x]),
    "roll": lambda m, x: m.roll(x, -7),
    "roll-axes": lambda m, x: m.roll(x, (7, -1, 2), axis=(0, 2, 0)),
    "roll-one-shift": lambda m, x: m.roll(x, 1, axis=(0, 1)),
    "roll-full-turn": lambda m, x: m.roll(x, 3, axis=1),
    "repeat": lambda m, x: m.repeat(x, 2),
    "repeat-first": lambda m, x: m.repeat(x, 3, axis=0),
    "repeat-middle": lambda m, x: m.repeat(x, 2, axis=-2),
    "repeat-once": lambda m, x: m.repeat(x, 1, axis=1),
    "repeat-never": lambda m, x: m.repeat(x, 0, axis=1),
    "repeat-counts": lambda m, x: m.repeat(x, m.asarray([2, 0, 3]), axis=1),
    "tile": lambda m, x: m.tile(x, (2, 2, 1, 3)),
    "tile-last": lambda m, x: m.tile(x, (2,)),
    "tile-nothing": lambda m, x: m.tile(x, ()),
    "meshgrid": lambda m, x: m.stack(m.meshgrid(x[:, 0, 0], x[0, :, 1], x[0, 0])),
    "meshgrid-ij": lambda m, x: m.meshgrid(x[:, 0, 0], x[0, :, 1], indexing="ij")[1],
    "tril": lambda m, x: m.tril(x, k=1),
    "triu": lambda m, x: m.triu(m.moveaxis(x, 0, -1), k=-1),
    "pad-values": lambda m, x: m.pad(x, ((1, 2), (0, 1), (2, 0)), constant_values=((1, 0), (0, 1), (1, 1))),
    "pad-nothing": lambda m, x: m.pad(x, 0),
    **{f"pad-{mode}": lambda m, x, mode=mode: m.pad(x, ((2, 1), (7, 0), (1, 3)), mode) for mode in PAD_MODES},
}
CASES = VIEWS | COPIES


def ours(name):
    return lambda x: CASES[name](xp, x)


def layouts(m, x):
    """Arrays of shape (5, 3, 4) that are contiguous, permuted, reversed and strided, and broadcast."""
    cube = m.reshape(x, (10, 3, 4))
    permuted = m.permute_dims(m.reshape(x[:60], (4, 5, 3)), (1, 2, 0))
    return cube[:5], permuted, cube[::-2, :, ::-1], m.broadcast_to(cube[0, :, :1], (5, 3, 4))


# ---- values


@pytest.mark.parametrize("name", CASES)
def test_every_dtype_is_moved_bit_for_bit(name, rng):
    for dtype in DTYPES:
        x = mixed_values(rng, dtype, (5, 3, 4))
        assert_same(CASES[name](xp, computed(x)), CASES[name](np, x), dtype)


@pytest.mark.parametrize("name", CASES)
def test_layouts_fusion_and_back_ends_change_nothing(name, rng):
    x = rng.random(120, dtype="float32")
    results = same_everywhere(lambda: tuple(CASES[name](xp, y) + 1 for y in layouts(xp, computed(x) * 2)), (2,))
    for result, y in zip(results, layouts(np, x * 2), strict=True):
        assert_same(result, CASES[name](np, y) + 1)


@pytest.mark.parametrize("shape", [(), (0,), (1,), (2, 0), (0, 2), (1, 1)])
def test_empty_and_0d_arrays(shape):
    x = np.full(shape, 7, "int8")
    for f in [
        lambda m, x: m.expand_dims(x, axis=-1),
        lambda m, x: m.squeeze(x, axis=None),
        lambda m, x: m.flip(x),
        lambda m, x: m.moveaxis(x, (), ()),
        lambda m, x: m.stack([x, x], axis=-1),
        lambda m, x: m.roll(x, 3),
        lambda m, x: m.repeat(x, 2),
        lambda m, x: m.repeat(x, m.arange(x.size) + 2),
        lambda m, x: m.tile(x, (2, 0)),
        lambda m, x: m.tile(x, (3,)),
        lambda m, x: m.meshgrid(x, x)[1],
        lambda m, x: m.pad(x, 2),
        *([lambda m, x: m.tril(x), diagonal] if len(shape) == 2 else []),
    ]:
        assert_same(f(xp, xp.asarray(x)), f(np, x))


def test_the_greatest_rank_has_room_for_repeats():
    x = np.arange(6).reshape((2, *[1] * 30, 3))
    assert_same(xp.repeat(x, 2, axis=0), np.repeat(x, 2, axis=0))
    assert_same(xp.tile(x[0], (2, *[1] * 28, 2, 2)), np.tile(x[0], (2, *[1] * 28, 2, 2)))


@pytest.mark.parametrize("far", [2**31 - 1, 2**31, 2**63 - 1])
def test_far_offsets_and_shifts_do_not_overflow(far):
    x = np.arange(1, 13).reshape(3, 4)
    for sign in (1, -1):
        assert_same(xp.tril(x, k=sign * far), x * (sign > 0))
        assert_same(xp.triu(x, k=sign * far), x * (sign < 0))
        rolled = np.roll(x, 2 * sign * far % 3, axis=0)
        for run in [lambda f: f, xp.compile, lambda f: xp.trace(f, xp.spec(("n", 4), xp.int64))]:
            assert_same(run(lambda y, s=sign * far: xp.roll(y, (s, s), axis=(0, 0)))(x), rolled)
            assert run(lambda y, s=sign * far: diagonal(xp, y, s))(x).shape == (0,)


@pytest.mark.parametrize("far", [2**63 - 1, 2**63, 10**30])
def test_a_diagonal_may_be_numbered_by_any_integer(far):
    ones, zeros = np.ones((2, 3)), np.zeros((2, 3))
    for k in (far, -far):
        assert_same(xp.eye(2, 3, k=k), zeros)
        assert_same(xp.tril(ones, k=k), ones if k > 0 else zeros)
        assert_same(xp.triu(ones, k=k), zeros if k > 0 else ones)
        assert diagonal(xp, ones, k).shape == (0,)


@pytest.mark.parametrize("mode", PAD_MODES)
def test_pads_of_every_width(mode):
    for extent, before, after in itertools.product(range(1, 5), [0, 1, 3, 4, 9], [0, 2, 3, 11]):
        x = np.arange(1, extent + 1)
        assert_same(xp.pad(x, (before, after), mode), np.pad(x, (before, after), mode), (extent, before, after))


@pytest.mark.parametrize(
    "form", [2, (2,), (1, 2), [[1, 2]], [[1], [2]], ((1, 0), (2, 3)), np.array([[0, 1], [2, 0]])]
)
def test_pad_takes_numpys_forms(form):
    x = np.arange(6.0).reshape(2, 3)
    assert_same(xp.pad(x, form), np.pad(x, form))
    assert_same(xp.pad(x, 1, constant_values=form), np.pad(x, 1, constant_values=form))


def test_pad_takes_widths_for_some_axes():
    x = np.arange(6.0).reshape(1, 2, 3)
    assert_same(xp.pad(x, {-1: (1, 2), 0: 1}), np.pad(x, ((1, 1), (0, 0), (1, 2))))


def test_stack_promotes_and_takes_any_operand():
    parts = [np.array([1, 2], "int8"), xp.asarray([3, 4], xp.float32), (True, False)]
    assert_same(xp.stack(parts), np.array([[1, 2], [3, 4], [1, 0]], "float32"))


def test_shapes_broadcast_with_names_and_unknown_extents():
    assert xp.broadcast_shapes() == ()
    assert xp.broadcast_shapes((2, 1, 0), 1, [3, 1]) == (2, 3, 0)
    assert xp.broadcast_shapes(("n", 1, None), (None, 1)) == ("n", None, None)


# ---- aliasing


@pytest.mark.parametrize("name", CASES)
def test_a_result_is_a_view_exactly_when_numpys_is(name):
    def run(m):
        x = m.reshape(m.arange(60.0), (5, 3, 4)) + 1
        result = CASES[name](m, x)
        x[...] = -1
        return result

    assert_same(run(xp), run(np))


@pytest.mark.parametrize("name", COPIES)
def test_a_new_result_is_writable_and_c_ordered(name):
    x = xp.ones((4, 3, 5)).T
    result = COPIES[name](xp, x)
    result[...] = 2
    assert np.asarray(result).flags.c_contiguous
    assert_same(x, np.ones((5, 3, 4)))


@pytest.mark.parametrize("run", [lambda f: f, xp.compile])
def test_a_diagonal_is_a_read_only_view(run):
    def f(x):
        y = x + 1
        lines = diagonal(xp, y), diagonal(xp, y.T, 1)
        y[1] = 5
        with pytest.raises(ValueError, match="read-only"):
            lines[0][0] = 1
        return lines

    assert [line.tolist() for line in run(f)(xp.zeros((3, 3)))] == [[1, 5, 1], [5, 1]]


# ---- transforms


@pytest.mark.parametrize("name", CASES)
def test_a_program_prints_parses_and_runs_at_any_length(name, rng):
    for first, lengths in [(5, [5]), ("n", [1, 2, 6])]:
        program = xp.trace(ours(name), xp.spec((first, 3, 4), xp.float32))
        parsed = xp.Program.parse(str(program))
        assert parsed == program
        for length in lengths:
            x = rng.random((length, 3, 4), dtype="float32")
            assert_same(parsed(x), CASES[name](np, x), length)


@pytest.mark.parametrize("name", [name for name in CASES if name != "roll"])
def test_an_extent_with_no_name_works_too(name, rng):
    program = xp.trace(lambda x: CASES[name](xp, x[1:]), xp.spec(("n", 3, 4), xp.float64))
    for length in (2, 5):
        x = rng.random((length, 3, 4))
        assert_same(program(x), CASES[name](np, x[1:]), length)


@pytest.mark.parametrize("offset", [-4, -1, 0, 2, 3])
def test_the_diagonal_of_a_square_of_any_size(offset, rng):
    program = xp.trace(lambda x: diagonal(xp, x, offset), xp.spec(("n", "n"), xp.float64))
    for size in (0, 1, 3, 5):
        x = rng.random((size, size))
        assert_same(program(x), np.diagonal(x, offset))


@pytest.mark.parametrize("name", CASES)
def test_vmap_equals_a_loop(name, rng):
    x = rng.random((5, 2, 3, 4))
    assert_same(xp.vmap(ours(name), 1)(x), np.stack([CASES[name](np, x[:, i]) for i in range(2)]))


@pytest.mark.parametrize("name", CASES)
def test_derivatives_match_finite_differences(name, rng):
    case = Case(lambda x: CASES[name](xp, x * x), [(3, 3, 4)])
    check_first_order(case.f, case.arguments(rng, "complex128"), rng)
    check_second_order(case.f, case.arguments(rng), rng)


@pytest.mark.parametrize("name", CASES)
def test_a_gradient_traces_at_any_length(name, rng):
    gradient = xp.grad(lambda x: xp.sum(xp.sin(CASES[name](xp, x))))
    x = xp.asarray(rng.random((4, 3, 4)))
    assert_close(xp.trace(gradient, xp.spec(("n", 3, 4), xp.float64))(x), gradient(x))


def test_a_padding_value_has_a_gradient():
    assert xp.grad(lambda v: xp.sum(xp.pad(xp.ones((2, 3)), 1, constant_values=v)))(0.5) == 4 * 5 - 2 * 3


def test_traced_counts_are_refused_with_the_reason():
    for transformed in [through_program(xp.repeat), xp.vmap(xp.repeat)]:
        with pytest.raises(TypeError, match="repeat: the result's shape depends on the counts"):
            transformed(xp.ones((2, 2)), xp.ones((2, 2), xp.int64)[:, 0])


@pytest.mark.parametrize(
    ("name", "f"),
    [
        ("squeeze", lambda x: xp.squeeze(x, 0)),
        ("squeeze", lambda x: xp.squeeze(x, None)),
        ("unstack", xp.unstack),
        ("diagonal", lambda x: diagonal(xp, x)),
        ("roll", lambda x: xp.roll(x[1:], 1)),
        ("repeat", lambda x: xp.repeat(x, [1, 2], axis=0)),
    ],
)
def test_what_needs_a_number_refuses_a_symbol(name, f):
    with pytest.raises(TypeError, match=f"^{name}: "):
        xp.trace(f, xp.spec(("n", "m"), xp.float64))


# ---- cost


@pytest.mark.cpu
@pytest.mark.parametrize(
    "f",
    [
        lambda m, x, order: m.concat([x * 2, m.flip(x)], axis=1),
        lambda m, x, order: m.stack([x * 2, x + 1]),
        lambda m, x, order: m.roll(x * 2, 3, axis=0) - m.roll(x, -1, axis=1),
        lambda m, x, order: m.roll(x, (3, 4), axis=(0, 1)),
        lambda m, x, order: m.flip(x * 2),
        lambda m, x, order: m.tril(x * 2),
        lambda m, x, order: m.take(x, order, axis=0),
        lambda m, x, order: m.where(x > 0.5, x * 2, -x),
        lambda m, x, order: m.pad(x * 2, 2, "reflect"),
        lambda m, x, order: m.pad(x * 2, 1),
        lambda m, x, order: m.subtract(*m.meshgrid(x[0], x[:, 0])),
    ],
)
def test_rearranging_makes_no_pass_of_its_own(f, rng):
    x, order = rng.random((300, 200)), rng.permutation(300)
    operands = computed(x), computed(order)
    result = f(xp, *operands) * 3 + 1
    with counting() as growth:
        xp.eval(result)
    assert (growth["kernels_launched"], growth["allocations"]) == (1, 1)
    assert_same(result, f(np, x, order) * 3 + 1)


@pytest.mark.parametrize("f", [lambda x: xp.repeat(x * 2, 3, axis=1), lambda x: xp.tile(x * 2, (2, 3))])
def test_repeating_stores_only_its_result(f, rng):
    result = f(computed(rng.random((300, 200))))
    with counting() as growth:
        xp.eval(result)
    assert (growth["kernels_launched"], growth["bytes_allocated"]) == (1, result.size * 8)


# ---- errors

X = np.zeros((2, 3))
ERRORS = [
    ("broadcast_shapes", ValueError, lambda: xp.broadcast_shapes((2,), (1,), (3,))),
    ("broadcast_shapes", ValueError, lambda: xp.broadcast_shapes((-1,))),
    ("broadcast_shapes", ValueError, lambda: xp.broadcast_shapes((2**40, 1), (2**40,))),
    ("broadcast_shapes", TypeError, lambda: xp.broadcast_shapes(None)),
    ("broadcast_arrays", ValueError, lambda: xp.broadcast_arrays(X, X.T)),
    ("expand_dims", IndexError, lambda: xp.expand_dims(X, 3)),
    ("expand_dims", ValueError, lambda: xp.expand_dims(X, (0, -4))),
    ("expand_dims", ValueError, lambda: xp.expand_dims(X, range(31))),
    ("expand_dims", TypeError, lambda: xp.expand_dims(X, None)),
    ("squeeze", ValueError, lambda: xp.squeeze(X, 0)),
    ("flip", np.exceptions.AxisError, lambda: xp.flip(X, axis=2)),
    ("moveaxis", ValueError, lambda: xp.moveaxis(X, (0, 1), 0)),
    ("moveaxis", ValueError, lambda: xp.moveaxis(X, (0, 1), (1, -1))),
    ("unstack", np.exceptions.AxisError, lambda: xp.unstack(1.0)),
    ("unstack", MemoryError, lambda: xp.unstack(xp.zeros(2**62, xp.bool))),
    ("diagonal", ValueError, lambda: diagonal(xp, X[0])),
    ("diagonal", ValueError, lambda: diagonal(xp, X, 0, 1, -1)),
    ("stack", ValueError, lambda: xp.stack([])),
    ("stack", ValueError, lambda: xp.stack([X, X.T])),
    ("stack", np.exceptions.AxisError, lambda: xp.stack([X], axis=-4)),
    ("stack", TypeError, lambda: xp.stack(x for x in X)),
    ("roll", ValueError, lambda: xp.roll(X, (1, 2, 3), axis=(0, 1))),
    ("roll", TypeError, lambda: xp.roll(X, "n")),
    ("repeat", ValueError, lambda: xp.repeat(X, -1)),
    ("repeat", ValueError, lambda: xp.repeat(X, 2**62)),
    ("repeat", ValueError, lambda: xp.repeat(X, [1, -1], axis=0)),
    ("repeat", ValueError, lambda: xp.repeat(X, [2**62, 2**62], axis=0)),
    ("repeat", ValueError, lambda: xp.repeat(X, np.array([2**63, 1], "uint64"), axis=0)),
    ("repeat", ValueError, lambda: xp.repeat(X, [1, 2])),
    ("repeat", ValueError, lambda: xp.repeat(X, [[1, 2]], axis=0)),
    ("repeat", TypeError, lambda: xp.repeat(X, 1.5)),
    ("tile", ValueError, lambda: xp.tile(X, (-1, 1))),
    ("tile", ValueError, lambda: xp.tile(X, (2**31, 2**31))),
    ("tile", ValueError, lambda: xp.tile(X, [1] * 33)),
    ("meshgrid", ValueError, lambda: xp.meshgrid(X[0], indexing="yx")),
    ("meshgrid", ValueError, lambda: xp.meshgrid(*[xp.zeros(2**32)] * 2)),
    ("tril", ValueError, lambda: xp.tril(X[0])),
    ("triu", TypeError, lambda: xp.triu(X, k=None)),
    ("pad", ValueError, lambda: xp.pad(X, -1)),
    ("pad", ValueError, lambda: xp.pad(X, (1, 2, 3))),
    ("pad", ValueError, lambda: xp.pad(X, 2**62)),
    ("pad", ValueError, lambda: xp.pad(X, 1, "mirror")),
    ("pad", ValueError, lambda: xp.pad(X, 1, "edge", constant_values=1)),
    ("pad", ValueError, lambda: xp.pad(X[:0], 1, "wrap")),
    ("pad", TypeError, lambda: xp.pad(X, 1.5)),
    ("pad", TypeError, lambda: xp.pad(X, 1, constant_values=1j)),
    ("pad", OverflowError, lambda: xp.pad(X.astype("int8"), 1, constant_values=300)),
    ("pad", np.exceptions.AxisError, lambda: xp.pad(X, {2: 1})),
]


@pytest.mark.parametrize(("name", "error", "call"), ERRORS)
def test_a_mistake_names_the_function(name, error, call):
    with pytest.raises(error, match=f"^{name}: "):
        call()
