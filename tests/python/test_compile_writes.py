"""A compiled function writes to its arrays in place, as the plain one does on NumPy's."""

import numpy as np
import pytest

import fusible as xp
import fusible.numpy as fnp
from helpers import assert_same, computed, counting, settings


def whole(x, y, i):
    x -= y
    return x * 2


def through_views(x, y, i):
    row, turned = x[1], x.T
    row[1:] = y[0, :-1]
    turned[2] += 1
    x.reshape(-1)[::5] *= 3
    return row + turned[0]


def overlapping(x, y, i):
    x[1:] = x[:-1]
    x[...] = x.T
    return x.sum(axis=0)


def keeps_earlier_values(x, y, i):
    old, doubled, first = x.copy(), x * 2, x[0, 0]
    x[0] = 9
    return old + doubled + first + x * 2


def at_traced_positions(x, y, i):
    x[:, i] = y[0]
    x[i][1:] += 1
    x[i, i] = -x[0, i]
    return x[i] * 1


def swaps(x, y, i):
    old = x.copy()
    x[...] = y
    y[...] = old
    return x - y


def by_mask_and_list(x, y, i):
    x[x > 6] = 0
    x[[0, 2]] = y[:2]
    fnp.add.at(x, [1, 1], 1.0)
    return x + 0


def returns_nothing(x, y, i):
    x[0] = y[1]


def returns_a_view(x, y, i):
    view = x[1:, ::2]
    x += 1
    return view


WRITERS = [whole, through_views, overlapping, keeps_earlier_values, at_traced_positions, swaps, by_mask_and_list]
WRITERS += [returns_nothing, returns_a_view]


@pytest.mark.parametrize("how", ["fusible", "numpy", "ndarray", "captured"])
@pytest.mark.parametrize("f", WRITERS)
def test_writes_land_as_in_numpy(f, how, rng):
    theirs = [rng.integers(9, size=(4, 4)).astype(float) for _ in range(2)]
    ours = [{"numpy": np.array, "ndarray": fnp.array}.get(how, xp.asarray)(a) for a in theirs]
    compiled = xp.compile((lambda i: f(*ours, i)) if how == "captured" else f)
    for turn in range(4):
        view, i = ours[0][1], np.int64(turn)
        got, expected = compiled(i) if how == "captured" else compiled(*ours, i), f(*theirs, i)
        for result, wanted in [(view, theirs[0][1]), *zip(ours, theirs, strict=True)]:
            assert_same(result, wanted)
        assert got is None if expected is None else np.array_equal(got, expected)
    assert compiled.compile_info().replays >= 3, compiled.compile_info()


@pytest.mark.cpu  # on a GPU, a write at a traced index goes through the host
@pytest.mark.parametrize("convert", [computed, np.array])
@pytest.mark.parametrize("returns", [False, True])
def test_a_decoders_cache_is_not_copied(convert, returns):
    @xp.compile
    def decode(cache, key, at):
        for layer in cache:
            layer[:, at] = key
            layer[0, :2] += 1
        return cache[1].sum(axis=1), cache if returns and convert is computed else None

    cache, expected = convert(np.zeros((2, 4, 5000, 8))), np.zeros((2, 4, 5000, 8))
    for at in range(4):
        with counting() as growth:
            total, same = decode(cache, np.full(8, at + 1.0), np.array(at))
        expected[:, :, at] = at + 1
        expected[:, 0, :2] += 1
        assert_same(total, expected[1].sum(axis=1))
        assert growth["bytes_allocated"] < expected.nbytes / 50 and (same is None or same is cache)
    assert_same(cache, expected)
    assert decode.compile_info()[:3] == (1, 4, 0)


def test_a_step_of_descent_updates_its_weights_in_place():
    def step(p, x):
        value, pull = xp.vjp(lambda w: (w * w * x).sum(), p["w"])
        p["w"] -= 1  # the tape still has the old values
        p["w"] -= pull(1.0)[0] / 8
        return value

    plain, compiled, f = {"w": xp.arange(3.0)}, {"w": xp.arange(3.0)}, xp.compile(step)
    for _ in range(3):
        assert_same(f(compiled, np.ones(3)), step(plain, np.ones(3)))
        assert_same(compiled["w"], plain["w"])
    assert f.compile_info()[:3] == (1, 3, 0)


@pytest.mark.parametrize("m", [xp, np])
@pytest.mark.parametrize(
    "choose",
    [lambda a: (a, a), lambda a: (a[1:], a[:-1]), lambda a: (a.T, a[::-1] * 1), lambda a: (a[:, :2], a[:, 2:])],
)
def test_arguments_that_overlap_or_are_strided_behave_as_in_the_plain_call(choose, m):
    def f(x, y):
        flat = x.reshape(-1)
        x += 1
        return flat.sum() + y * 2

    compiled, ours, theirs = xp.compile(f), m.asarray(np.arange(16.0).reshape(4, 4)), np.arange(16.0).reshape(4, 4)
    compiled(*(m.zeros(x.shape) for x in choose(theirs)))
    assert_same(compiled(*choose(ours)), f(*choose(theirs)))
    assert_same(ours, theirs)


def writes_to_a_reshape(x):
    y = x * 2
    y.reshape(-1)[1] = 99
    return y


@pytest.mark.parametrize("f", [writes_to_a_reshape, lambda x: x.ravel("K") + 0, lambda x: x * x.strides[0]])
def test_a_function_that_can_tell_the_memory_order_sees_the_real_one(f):
    compiled, values = xp.compile(f), np.arange(9.0).reshape(3, 3)
    for x in [values, values.T] * 2:
        assert_same(compiled(fnp.array(x)), f(x))


def test_a_write_to_an_argument_reaches_a_captured_numpy_array_over_the_same_memory():
    table = np.zeros(2)

    @xp.compile
    def f(x):
        x += 1
        return x * table.sum()

    assert [f(np.zeros(2)).tolist() for _ in range(3)] == [[0, 0]] * 3
    assert f(table).tolist() == [2, 2]


def test_a_0d_array_is_written_and_a_scalar_is_not():
    f = xp.compile(lambda x: x.__iadd__(1))
    for make in (lambda: xp.zeros(()), lambda: xp.zeros(2).sum(), lambda: np.zeros(()), lambda: np.float64(0)):
        ours, plain = make(), make()
        f(ours)
        alias = plain
        alias += 1
        assert float(ours) == float(plain)


@pytest.mark.parametrize("x", [np.broadcast_to(0.0, 2), np.zeros(2, ">f8"), xp.broadcast_to(xp.zeros(()), (2,))])
def test_a_write_that_could_not_land_raises(x):
    f = xp.compile(lambda x: x.__iadd__(1))
    f(np.zeros(2))
    with pytest.raises(ValueError, match="read-only"):
        f(x)


def test_an_error_leaves_the_writes_before_it():
    @xp.compile
    def f(x, y, i):
        x += y
        x[i] = 0

    x, y = xp.zeros(3), np.ones(3)
    f(x, y, np.array(0))
    with pytest.raises(IndexError):
        f(x, y, np.array(3))
    y[:] = 50
    assert x.tolist() == [1, 2, 2]


def test_results_share_memory_where_those_of_the_plain_call_do():
    x = xp.zeros(4)
    views, twins = xp.compile(lambda x: (x, x[1:], x + 0)), xp.compile(lambda x: (y := x + 1, y, y[1:]))
    for turn in range(1, 3):
        same, view, new = views(x)
        view += 1
        new += 100
        assert same is x and x.tolist() == [0, turn, turn, turn]
        first, second, part = twins(x)
        part[...] = -1
        assert first is second and first.tolist() == [1, -1, -1, -1]
    assert views.compile_info().replays == 2


def test_a_write_under_another_transform_still_raises():
    f = xp.compile(lambda x: x.__iadd__(1).sum())
    f(xp.ones(2))
    with pytest.raises(ValueError, match="cannot write to an argument"):
        xp.grad(f)(xp.ones(2))
    assert xp.grad(lambda x: f(x * 3))(xp.ones(2)).tolist() == [3, 3]


@pytest.mark.parametrize("small", [False, True])
@pytest.mark.parametrize("length", [40, 20_000])
@pytest.mark.parametrize(
    "line",
    [
        "x[2:] *= x[1:-1] + x[:-2]",
        "x[1:] = (x[:-1] + 1) * 2",
        "x[1:] += (x[1:] * 2)[::-1]",
        "x[1:] = -(x[1:] + 1) * (x[1:] + 1)[::-1]",
        "x[1:] = np.concatenate([x[-9:], x[1:-9]])",
        "x[1:] = x[np.arange(len(x) - 1)] + 1",
        "x[1:] //= x[:-1]",
        "x[1:] **= x[:-1] % 2",
    ],
)
def test_a_write_reads_the_old_values_however_deep_in_its_expression(line, length, small, rng):
    def defined_for(module):
        exec(f"def write(x): {line}", scope := {"np": module})
        return scope["write"]

    compiled = xp.compile(defined_for(fnp))
    for write in (defined_for(fnp), compiled, compiled):
        a = rng.integers(1, 9, length).astype(float)
        x = fnp.array(a)
        with settings(small=small):
            write(x)
        defined_for(np)(a)
        assert_same(x, a)
    assert compiled.compile_info().replays > 0
