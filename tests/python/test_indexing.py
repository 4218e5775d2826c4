"""Reading and writing through arrays of indices and masks, against NumPy."""

import numpy as np
import pytest

import fusible as xp
from helpers import DTYPES, INTEGERS, computed, counting, settings, through_program


def cost_of(make):
    """The kernels and the allocations that making and computing an array take."""
    before = xp.stats()
    xp.eval(make())
    after = xp.stats()
    return tuple(after[key] - before[key] for key in ("kernels_launched", "allocations"))


def same(got, expected):
    np.testing.assert_array_equal(np.asarray(got), expected, strict=True)


def random_view(rng, dtype="float64"):
    """The same strided view of a NumPy array and of a copy of it, and both whole arrays."""
    shape = tuple(rng.integers(1, 6, rng.integers(1, 5)))
    whole = (rng.permutation(np.prod(shape)).reshape(shape) % 100).astype(dtype)
    key = tuple(slice(None, None, int(rng.choice([1, 1, -1, 2]))) for _ in shape)
    order = tuple(rng.permutation(len(shape)).tolist())
    ours = xp.asarray(whole)
    return whole[key].transpose(order), xp.permute_dims(ours[key], order), whole, ours


def random_index(rng, shape):
    """An index with at least one array. Its arrays broadcast together."""
    block = tuple(rng.integers(1, 4, rng.integers(0, 3)))
    while True:
        parts, axis, has_mask = [], 0, False
        while axis < len(shape) and rng.random() < 0.9:
            extent, kind = shape[axis], rng.integers(8)
            if kind == 0:
                parts.append(None)
                continue
            if kind == 1 and not any(part is ... for part in parts):
                parts.append(...)
                axis = int(rng.integers(axis, len(shape) + 1))
                parts += [rng.integers(-n, n, block or 1) for n in shape[axis:]]
                break
            if kind == 2:
                parts.append(int(rng.integers(-extent, extent)))
            elif kind in (3, 4):
                parts.append(slice(int(rng.integers(0, 2)), None, int(rng.choice([1, -1, 2]))))
            elif kind == 5 and not has_mask:
                covered = shape[axis : axis + rng.integers(0, 3)]
                parts.append(np.asarray(rng.random(covered) < 0.6))
                axis, has_mask = axis + len(covered) - 1, True
            else:
                own = tuple(int(rng.choice([1, n])) for n in block) or (1,)
                parts.append(rng.integers(-extent, extent, own).astype(rng.choice(["int8", "int32", "int64"])))
            axis += 1
        try:
            np.empty(shape)[tuple(parts)]
        except IndexError:
            continue
        if any(isinstance(part, np.ndarray) for part in parts):
            return tuple(parts)


def ours(index):
    return tuple(xp.asarray(part) if isinstance(part, np.ndarray) else part for part in index)


@pytest.mark.parametrize("seed", range(8))
def test_random_indices_read_as_in_numpy(seed, backend):
    rng = np.random.default_rng(seed)
    for _ in range(100):
        view, x, _, _ = random_view(rng, rng.choice(DTYPES))
        index = random_index(rng, view.shape)
        same(x[ours(index)], view[index])


@pytest.mark.parametrize("seed", range(8))
def test_random_indices_write_and_add_as_in_numpy(seed):
    rng = np.random.default_rng(seed)
    for _ in range(100):
        view, x, whole, x_whole = random_view(rng, rng.choice(DTYPES))
        index = random_index(rng, view.shape)
        shape = view[index].shape
        shape = tuple(int(rng.choice([1, n, n])) for n in shape[rng.integers(len(shape) + 1) :])
        value = rng.integers(0, 9, shape).astype(view.dtype)
        earlier, expected_earlier = x + x, view + view
        if rng.random() < 0.5:
            # NumPy promises no order among repeats, so each element is written on its own.
            positions = np.arange(view.size).reshape(view.shape)[index]
            for position, item in zip(positions.flat, np.broadcast_to(value, positions.shape).flat, strict=True):
                view[np.unravel_index(position, view.shape)] = item
            x[ours(index)] = value
        else:
            np.add.at(view, index, np.broadcast_to(value, view[index].shape))
            xp.add_at(x, ours(index), value)
        same(x_whole, whole)
        same(earlier, expected_earlier)


def test_lists_ranges_and_numpy_arrays_are_indices():
    a = np.arange(12).reshape(3, 4)
    x = xp.asarray(a)
    for index in ([2, 0], ([0, 1], [3, 2]), (slice(None), range(2)), [], [True, False, True], True, False, a > 6):
        same(x[index], a[index])


def test_the_result_is_a_new_array_in_c_order():
    x = xp.reshape(xp.arange(12), (3, 4))
    taken = x[:, [3, 1]]
    assert np.asarray(taken).flags.c_contiguous
    taken[...] = 0
    same(x, np.arange(12).reshape(3, 4))


def test_a_pending_read_keeps_the_values_and_indices_that_it_was_given():
    x, index = xp.asarray([10, 20, 30]), xp.asarray([2, 0])
    taken = x[index]
    x[2], index[1] = -1, 1 << 40
    assert taken.tolist() == [30, 10]


@pytest.mark.parametrize("dtype", ["int8", "int32", "int64", "uint8", "uint64"])
@pytest.mark.parametrize("length", [3, 300_000])
def test_an_index_out_of_range_raises_at_the_call_and_writes_nothing(dtype, length):
    info = np.iinfo(dtype)
    x = xp.arange(5.0)
    for bad in {5, info.max, *([-6, info.min] if info.min else [])}:
        index = np.zeros(length, dtype)
        index[-1] = bad
        with pytest.raises(IndexError, match=f"index: {bad} is out of bounds"):
            x[index]
        with pytest.raises(IndexError, match=f"take: {bad} is out of bounds"):
            xp.take(x, index)
        with pytest.raises(IndexError, match="out of bounds"):
            x[index] = 7
    same(x, np.arange(5.0))


@pytest.mark.parametrize(
    "make",
    [
        lambda i: i + 1,
        lambda i: i * 2,
        lambda i: i - 6,
        lambda i: xp.astype(i + 250, xp.uint8) // 2,
        lambda i: xp.astype(i + 125, xp.int8) - 125,
        lambda i: (i + 2) % 6,
        lambda i: i % -7,
        lambda i: (i + 4) & 7,
        lambda i: xp.maximum(i, 5),
        lambda i: xp.astype(xp.astype(i, xp.float32) * 3, xp.int64),
        lambda i: xp.astype(i - 1, xp.uint64),
    ],
)
def test_computed_indices_are_checked_unless_they_are_proved_in_range(make):
    index = make(xp.arange(5))
    expected = make(xp.asarray(np.arange(5))).tolist()
    if all(-5 <= i < 5 for i in expected):
        assert xp.arange(5)[index].tolist() == [i % 5 for i in expected]
    else:
        with pytest.raises(IndexError, match="out of bounds"):
            xp.arange(5)[index]


def test_bad_indices_name_their_fault():
    x = xp.zeros((3, 4))
    for index, message in [
        (xp.asarray([0.5]), "integers or booleans"),
        (([0, 1], [0, 1, 2]), "could not be broadcast together"),
        (([0], [0], [0]), "too many"),
        (xp.asarray([True, False]), r"mask of shape \(2,\)"),
        ("a", "got str"),
        (1.5, "got float"),
        (["a"], "cannot make an array"),
    ]:
        with pytest.raises(IndexError, match=message):
            x[index]
    with pytest.raises(IndexError, match="extent 0"):
        xp.take(xp.zeros(0), [0], mode="clip")
    with pytest.raises(ValueError, match="does not broadcast"):
        x[[0, 1]] = xp.zeros((3, 4))
    with pytest.raises(ValueError, match="read-only"):
        xp.broadcast_to(x, (2, 3, 4))[[0]] = 1
    with pytest.raises(TypeError, match="add_at: a float64 sum"):
        xp.add_at(xp.arange(3), [0], 0.5)
    with pytest.raises(OverflowError):
        xp.zeros(3, dtype=xp.int8)[[0]] = 300


def test_repeats_count_once_and_the_last_wins():
    x = xp.zeros(3)
    x[[0, 0, 2]] += 1
    assert x.tolist() == [1, 0, 1]
    x[[1, 1, 1]] = [4, 5, 6]
    assert x.tolist() == [1, 6, 1]


def test_a_write_reads_the_old_values_and_indices():
    x = xp.asarray([1, 2, 3, 0])
    x[x] = x
    assert x.tolist() == [0, 1, 2, 3]
    x[[1, 2, 3]] = x[:3]
    assert x.tolist() == [0, 0, 1, 2]
    memory = np.arange(4)
    xp.asarray(memory, copy=False)[[1, 2, 3]] = xp.asarray(memory[:3], copy=False)
    assert memory.tolist() == [0, 0, 1, 2]


@pytest.mark.parametrize("axis", [None, 0, 1, -1])
def test_take_matches_numpy(axis, rng):
    a = rng.random((5, 6, 7))
    index = rng.integers(-9, 9, (3, 2))
    same(xp.take(a, index % 5, axis=axis), np.take(a, index % 5, axis=axis))
    same(xp.take(a, index, axis=axis, mode="clip"), np.take(a, index, axis=axis, mode="clip"))


@pytest.mark.parametrize(("axis", "shape"), [(0, (2, 6, 7)), (1, (5, 9, 1)), (-1, (1, 1, 3)), (2, (5, 6, 0))])
def test_take_along_axis_matches_numpy(axis, shape, rng):
    a = rng.random((5, 6, 7))
    index = rng.integers(-5, 5, shape)
    same(xp.take_along_axis(a, index, axis=axis), np.take_along_axis(a, index, axis))


@pytest.mark.parametrize("density", [0, 0.001, 0.5, 1])
@pytest.mark.parametrize("shape", [(0,), (7,), (200_003,), (31, 17, 5), (3, 0)])
def test_nonzero_and_masks_match_numpy(shape, density, rng):
    a = rng.random(shape)
    mask = a < density
    for got, expected in zip(xp.nonzero(a * mask), np.nonzero(mask), strict=True):
        same(got, expected)
    same(xp.asarray(a)[mask], a[mask])
    same(xp.asarray(a).T[mask.T], a.T[mask.T])


@pytest.mark.cpu
@pytest.mark.plans
def test_take_fuses_into_what_reads_it(rng):
    x, index = xp.asarray(rng.random((500, 300))), xp.asarray(rng.integers(0, 300, 400))
    assert cost_of(lambda: xp.exp(xp.take(x, index, axis=0)) + 1) == (1, 1)
    assert cost_of(lambda: xp.take(x, index, axis=1) * 2) == (1, 1)
    assert cost_of(lambda: xp.sum(x[index, index] * 2)) == (1, 1)
    assert cost_of(lambda: x[(xp.arange(500) * 7) % 500] * 2) == (1, 1)


@pytest.mark.plans
def test_writing_a_number_through_a_mask_fuses(rng):
    x = xp.asarray(rng.random(1000))

    def floored():
        y = x - 0.5
        y[y < 0] = 0
        return y * 2

    assert cost_of(floored) == (1, 1)
    same(floored(), np.maximum(np.asarray(x) - 0.5, 0) * 2)


@pytest.mark.cpu
def test_a_scatter_into_a_computed_array_does_not_copy_it():
    x = xp.asarray(np.zeros(1_000_000))
    before = xp.stats()["bytes_allocated"]
    x[[5, 7]] = 1
    xp.add_at(x, [5, 5], 2)
    assert xp.stats()["bytes_allocated"] - before < 1000
    assert float(xp.sum(x)) == 6


def test_a_gather_does_not_overwrite_its_own_table(rng):
    a, index = rng.random(1000), rng.permutation(1000)
    with settings(threads=1):
        same(xp.asarray(a)[index] + 1, a[index] + 1)
        same((xp.asarray(a) * 2)[index] + 1, (a * 2)[index] + 1)


# ---- transforms

ROWS = np.array([[2, 0], [2, 2]])
MASK = np.array([True, False, True, True])


def written(x, y):
    z = xp.sin(x)
    z[ROWS, 1:] = y[0, :3] * 2
    return z


def added(x, y):
    z = xp.sin(x)
    xp.add_at(z, (slice(None), [1, 1, 3]), y[:, 1:] ** 2)
    return z


def masked(x, y):
    z = x * y
    z[z > 0.2] = 0.5
    z[:, MASK] = y[:, :3]
    return z


FUNCTIONS = {
    "gather": lambda x, y: xp.exp(x)[ROWS, ::-1] * y[0],
    "mask": lambda x, y: (x * y)[:, MASK],
    "take_along_axis": lambda x, y: xp.take_along_axis(x * y, xp.asarray([[0], [3], [3]]), axis=1),
    "concat": lambda x, y: xp.concat([x * y, xp.sin(y), x[:, :1]], axis=1) ** 2,
    "scatter": written,
    "scatter_add": added,
    "masked write": masked,
}


@pytest.fixture(params=FUNCTIONS)
def function(request):
    return FUNCTIONS[request.param]


def test_derivatives_match_finite_differences(function, rng):
    x, y, dx, dy = (xp.asarray(a) for a in rng.random((4, 3, 4)))

    def loss(x, y):
        return xp.sum(xp.sin(function(x, y)))

    def slope(x, y):
        gx, gy = xp.grad(loss, (0, 1))(x, y)
        return xp.sum(gx * dx + gy * dy)

    for f in (loss, slope):
        h = 1e-6
        expected = float(f(x + h * dx, y + h * dy) - f(x - h * dx, y - h * dy)) / (2 * h)
        gx, gy = xp.grad(f, (0, 1))(x, y)
        assert float(xp.sum(gx * dx + gy * dy)) == pytest.approx(expected, rel=1e-6)
        assert float(xp.jvp(f, (x, y), (dx, dy))[1]) == pytest.approx(expected, rel=1e-6)


@pytest.mark.parametrize("in_axes", [(0, 0), (0, None), (None, 0)])
def test_vmap_matches_a_loop(function, in_axes, rng):
    batches = [xp.asarray(a) for a in rng.random((2, 5, 3, 4))]
    given = [batch if axis == 0 else batch[0] for batch, axis in zip(batches, in_axes, strict=True)]
    items = [[batch[i if axis == 0 else 0] for batch, axis in zip(batches, in_axes, strict=True)] for i in range(5)]
    same(xp.vmap(function, in_axes)(*given), np.stack([np.asarray(function(*item)) for item in items]))


def test_vmap_maps_over_indices(rng):
    a, index = rng.random((5, 6, 2)), rng.integers(-6, 6, (5, 3))

    def cleared(x, i):
        y = x.copy()
        y[i] = x[i[0]]
        return y

    same(xp.vmap(lambda x, i: x[i])(a, index), np.stack([x[i] for x, i in zip(a, index, strict=True)]))
    same(xp.vmap(lambda i: xp.asarray(a)[0, i, 1])(index), a[0, index, 1])
    same(xp.vmap(cleared)(a, index), np.stack([cleared(x, i) for x, i in zip(a, index, strict=True)]))


def test_programs_with_a_symbolic_extent_print_parse_and_differentiate(function, rng):
    x, y = (xp.asarray(a) for a in rng.random((2, 3, 4)))
    gradient = xp.grad(lambda x, y: xp.sum(function(x, y) ** 2), 1)
    for f in (function, gradient):
        program = xp.trace(f, *[xp.spec(("n", 4), xp.float64)] * 2)
        parsed = xp.Program.parse(str(program))
        assert parsed == program
        same(parsed.optimize()(x, y), np.asarray(f(x, y)))
        assert "kernel" in parsed.explain({"n": 3})


def test_the_gradient_of_a_concat_along_a_symbolic_axis():
    gradient = xp.grad(lambda x, y: xp.sum(xp.concat([y, x, x * x])[1:] * 2), (0, 1))
    program = xp.trace(gradient, xp.spec("n", xp.float64), xp.spec("m", xp.float64))
    assert [g.tolist() for g in program(xp.asarray([1.0, 2.0]), xp.zeros(3))] == [[6, 10], [0, 2, 2]]


def test_a_program_checks_its_indices_when_it_runs():
    program = xp.trace(lambda x, i: x[i], xp.spec("n", xp.float64), xp.spec((), xp.int64))
    assert float(program(xp.arange(3.0), xp.asarray(-1))) == 2
    with pytest.raises(IndexError, match="3 is out of bounds"):
        program(xp.arange(3.0), xp.asarray(3))


def test_a_shape_that_depends_on_traced_values_says_so():
    for f in (lambda x: x[x > 0], xp.nonzero):
        for transform in (through_program, xp.vmap):
            with pytest.raises(TypeError, match="the shape of the result depends on the values"):
                transform(f)(xp.ones((2, 2)))


def test_elements_that_are_not_selected_stay_out_of_the_gradient():
    x = xp.asarray([4.0, 0.0, -1.0])
    assert xp.grad(lambda x: xp.sum(xp.sqrt(x)[x > 0]))(x).tolist() == [0.25, 0, 0]


@pytest.mark.cpu
@pytest.mark.parametrize("dtype", INTEGERS)
def test_indices_of_every_dtype_are_checked_with_no_reduction(dtype):
    x, indices = computed(np.arange(100.0)), computed(np.arange(100).astype(dtype))
    xp.eval(x[indices[:20]])
    with counting() as growth:
        assert [float(x[indices[:n]][-1]) for n in range(17, 33)] == list(range(16, 32))
    assert growth["plans_made"] == 0
    with pytest.raises(IndexError, match=f"{np.iinfo(dtype).max} is out of bounds"):
        x[computed(np.array([0, np.iinfo(dtype).max], dtype))]


@pytest.mark.cpu
@pytest.mark.parametrize("dtype", DTYPES)
@pytest.mark.parametrize("share", [0, 0.01, 0.5, 0.999, 1])
def test_a_mask_of_the_whole_shape_copies_its_elements_with_no_list_of_positions(dtype, share, backend, rng):
    a, mask = rng.integers(0, 100, (4, 25_013)).astype(dtype), rng.random((3, 25_013)) < share
    x, ours = computed(a), computed(mask)
    assert cost_of(lambda: x[1:][ours]) == (1, 1)
    chosen = x[1:][ours]
    same(x[1:][ours[::-1]], a[1:][mask[::-1]])
    x[2] = 0
    same(chosen, a[1:][mask])
