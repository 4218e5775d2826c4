"""NumPy's aliasing, on arrays that are computed late."""

import copy
import itertools
import math

import numpy as np
import pytest

import fusible as xp
from helpers import DTYPES, assert_same, computed, random_values

KEYS = [
    np.s_[...],
    np.s_[1],
    np.s_[-1, 2],
    np.s_[1, 2, 3, ...],
    np.s_[:, 1:3],
    np.s_[::-1, ::2, ::-3],
    np.s_[..., 0],
    np.s_[None, 1, ..., None, 2:],
    np.s_[5:1],
    np.s_[-100:100, 100:-100:-1],
    np.s_[:: 2**70, : 2**70, :: -(2**70)],
    np.s_[np.int8(1), np.array(2) :],
    (),
]


@pytest.fixture(params=["stored", "pending", "generated", "exported", "borrowed"])
def counted(request):
    """Makes 0, 1, 2, ... in a shape, as a pair of a Fusible array in some state and a NumPy array."""
    exports = []

    def make(*shape):
        values = np.arange(math.prod(shape)).reshape(shape)
        if request.param == "generated":
            return xp.arange(values.size).reshape(shape), values
        if request.param == "pending":
            return xp.asarray(values + 1) - 1, values
        x = xp.asarray(values.copy(), copy=request.param != "borrowed")
        if request.param == "exported":
            exports.append(np.asarray(x))
        return x, values

    return make


# ---- indexing


@pytest.mark.parametrize("key", KEYS, ids=str)
def test_basic_index_reads_and_writes_numpys_elements(key, counted):
    x, values = counted(3, 4, 5)
    assert_same(x[key] + 0, values[key])
    x[key] = values[key] = -1
    assert_same(x, values)


def test_every_small_slice_matches_python():
    values = list(range(5))
    x = xp.asarray(values)
    bounds = [None, *range(-7, 8)]
    for key in itertools.starmap(slice, itertools.product(bounds, bounds, [None, -6, -2, -1, 1, 2, 3])):
        assert x[key].tolist() == values[key], key


@pytest.mark.parametrize(
    "view",
    [
        lambda x: x[1:, ::-2],
        lambda x: x[None, ...],
        lambda x: x[2, 1, ...],
        lambda x: x.T,
        lambda x: x.mT,
        lambda x: x.transpose(1, 0),
        lambda x: x.reshape(2, -1, 3),
        lambda x: x[:, ::2].reshape(-1),
        lambda x: x.T.reshape(2, 3, 4),
        lambda x: next(iter(x)),
        lambda x: next(reversed(x)),
    ],
)
def test_write_through_a_view_shows_in_its_base_and_back(view, counted):
    x, values = counted(4, 6)
    part = view(x)
    part += 100
    view(values)[...] += 100
    assert_same(x.copy(), values)
    x *= 2
    assert_same(part, view(values) * 2)


@pytest.mark.parametrize(
    "duplicate",
    [
        lambda x: x.copy(),
        copy.copy,
        copy.deepcopy,
        lambda x: +x,
        lambda x: x**1,
        lambda x: x.astype(x.dtype),
        lambda x: xp.asarray(x, copy=True),
        lambda x: xp.reshape(x, x.shape, copy=True),
        lambda x: xp.sum(x, axis=()),
        xp.clip,
        xp.conj,
    ],
)
def test_new_array_and_its_source_are_independent(duplicate, counted):
    x, values = counted(4, 6)
    y = duplicate(x)
    y[0] = -1
    x[1] = -2
    assert_same(x[0], values[0])
    assert_same(y[1], values[1])


def test_reshape_shares_memory_exactly_when_numpys_does():
    views = [np.s_[...], np.s_[::2], np.s_[:, ::2], np.s_[..., ::2], np.s_[..., :3], np.s_[::-1, ::-1, ::-1]]
    for key, order in itertools.product(views, itertools.permutations(range(3))):
        for shape in [(-1,), (2, -1), (-1, 3), (4, 1, -1), (2, 2, -1), (-1, 2, 3), (6, -1), (1, -1, 1)]:
            values = np.arange(96).reshape(4, 4, 6)
            x = xp.asarray(values) * 1
            reshaped, expected = (array[key].transpose(order).reshape(shape) for array in (x, values))
            assert_same(reshaped * 1, expected)
            reshaped[...] = expected[...] = -1
            assert_same(x, values, (key, order, shape))


def test_new_results_are_in_c_order():
    x = xp.ones((3, 4, 5)).T
    for result in (x + 1, x.copy(), x.astype("int8"), xp.sum(x, 1), xp.asarray(np.ones((3, 4), order="F"))):
        assert np.asarray(result).flags.c_contiguous


# ---- writes


def test_earlier_results_keep_the_old_values(counted):
    x, values = counted(40, 50)
    results = x + 1, x.sum(), x.T[::2] * 2, x @ x.T, x[3, 4]
    x[3, 4] = -5
    x[1:] = 7
    x -= 1
    expected = values + 1, values.sum(), values.T[::2] * 2, values @ values.T, values[3, 4]
    for got, want in zip(results, expected, strict=True):
        assert_same(got, want)


def test_assigned_value_is_copied(counted):
    (x, _), (y, values) = counted(6), counted(6)
    x[...] = y
    y[0] = 50
    x[1] = 60
    assert (x.tolist(), y.tolist()) == ([0, 60, *values[2:]], [50, *values[1:]])


OVERLAPS = [
    (np.s_[1:], lambda a: a[:-1]),
    (np.s_[:-1], lambda a: a[1:]),
    (np.s_[:, 1:], lambda a: a[:, :-1]),
    (np.s_[...], lambda a: a[::-1]),
    (np.s_[...], lambda a: a.T),
    (np.s_[::-1], lambda a: a),
    (np.s_[::2], lambda a: a[: len(a) // 2]),
    (np.s_[1:], lambda a: a[1]),
    (np.s_[1:], lambda a: a[2, 2, ...]),
    (np.s_[:, 2], lambda a: a[3]),
    (np.s_[1:], lambda a: (a * 2)[:-1] + a[1:]),
    (np.s_[1:], lambda a: a[1:] - a[1:].max(0)),
    (np.s_[1:], lambda a: a[1:] - a.sum(1, keepdims=True)[:-1]),
    (np.s_[1:-1, 1:-1], lambda a: a[:-2, 1:-1] + a[2:, 1:-1] + a[1:-1, :-2] + a[1:-1, 2:]),
]


@pytest.mark.parametrize("size", [6, 400])
@pytest.mark.parametrize(("key", "source"), OVERLAPS)
def test_overlapping_write_reads_old_values(key, source, size, counted):
    x, values = counted(size, size)
    x[key] = source(x)
    values[key] = source(values).copy()
    x[key] += source(x)
    values[key] += source(values).copy()
    assert_same(x, values)


def test_overlap_between_two_borrowings_of_one_buffer_reads_old_values():
    values = np.arange(5000)
    first, second = xp.asarray(values[1:], copy=False), xp.asarray(values[:-1], copy=False)
    first += second
    assert values.tolist() == [0, *range(1, 9999, 2)]


@pytest.mark.parametrize("dtype", DTYPES)
def test_assignment_broadcasts_and_casts_as_in_numpy(dtype, rng):
    values = random_values(rng, dtype, (3, 4))
    x = computed(values)
    for value in (True, 3, 2.75, [1, 0, 2, 3], [[1], [2]], np.float32(1.5), np.arange(4.0)[None, None] * 1.5):
        x[1:] = values[1:] = value
        assert_same(x.copy(), values, value)
    for value in (True, 3, 2.75, np.float32(1.5), np.int8(2)):
        x[0, 1] = values[0, 1] = value
        assert_same(x.copy(), values, value)


def test_broadcast_view_is_read_only_but_follows_its_base():
    x = xp.zeros(3)
    view = xp.broadcast_to(x, (2, 3))
    for target in (view, view[0], view.T):
        with pytest.raises(ValueError, match="read-only"):
            target[...] = 1
        with pytest.raises(ValueError, match="read-only"):
            target += 1
    x[1] = 5
    assert view.tolist() == [[0, 5, 0]] * 2
    assert not np.asarray(view).flags.writeable


def test_view_outlives_its_base():
    view = (xp.arange(10) * 2)[3:6]
    view[0] = 1
    assert view.tolist() == [1, 8, 10]


# ---- 0-d arrays


def test_elements_swap(counted):
    x, _ = counted(4)
    x[0], x[3] = x[3], x[0]
    assert x.tolist() == [3, 1, 2, 0]


@pytest.mark.parametrize(
    "make", [lambda x: x[1], lambda x: x[np.array(1)], lambda x: x.sum(), lambda x: x[1, ...] + 0, lambda x: x @ x]
)
def test_in_place_operator_on_a_scalar_rebinds_the_name(make):
    x = xp.asarray([0, 1])
    scalar = other = make(x)
    scalar += 0.5
    assert (scalar.item(), other.item(), x.tolist()) == (1.5, 1, [0, 1])


@pytest.mark.parametrize("wrap", [lambda f: f, xp.compile], ids=["direct", "compiled"])
@pytest.mark.parametrize(
    "view",
    [
        lambda s: s[None],
        lambda s: s[...],
        lambda s: s.T,
        lambda s: s.reshape(1),
        lambda s: xp.permute_dims(s, ()),
        lambda s: xp.expand_dims(s, 0),
        lambda s: xp.squeeze(s, None),
        lambda s: xp.flip(s),
        lambda s: xp.moveaxis(s, (), ()),
        lambda s: xp.asarray(s, copy=True),
    ],
)
def test_array_made_from_a_scalar_is_written_in_place_and_leaves_the_scalar_alone(view, wrap):
    def f(x):
        total = xp.sum(x)
        made = other = view(total)
        made += 1
        return total, other

    assert [result.item() for result in wrap(f)(xp.arange(4.0))] == [6, 7]


def test_in_place_operator_on_a_0d_array_writes_to_it():
    for x in (xp.asarray(1), xp.ones((), xp.int64), xp.asarray([1])[0, ...]):
        other = x
        x += 1
        assert other.item() == 2


@pytest.mark.parametrize(
    "index",
    [
        lambda lib: np.array(1),
        lambda lib: lib.asarray(1),
        lambda lib: lib.arange(3)[1, ...],
        lambda lib: (slice(None), lib.asarray(1, dtype="uint8")),
        lambda lib: (*[None] * 6, np.array(1)),
        lambda lib: np.int64(1),
        lambda lib: lib.arange(3)[1],
        lambda lib: (..., lib.argmax(lib.arange(2))),
        lambda lib: slice(lib.asarray(1), None),
    ],
)
def test_a_0d_array_as_an_index_gives_a_copy_and_a_scalar_gives_a_view(index):
    x, expected = xp.zeros((3, 2)), np.zeros((3, 2))
    for lib, array in ((xp, x), (np, expected)):
        part = array[index(lib)]
        part += 1
        array[index(lib)] += 2
    assert_same(x, expected)


def test_0d_result_acts_as_a_python_number():
    two, half = xp.sum(xp.asarray([1, 1])), xp.mean(xp.asarray([2.0, 3.0]))
    assert (int(half), float(two), complex(two), bool(two), bool(two - 2)) == (2, 2.0, 2 + 0j, True, False)
    assert ("abc"[two], [0] * two, two * (1,), "ab" * two, list(range(two))) == (
        "c",
        [0, 0],
        (1, 1),
        "abab",
        [0, 1],
    )
    assert {2: "two", 2.5: "half"}[half] == "half"
    assert (hash(two), round(half), float(round(half / 3, 2)), math.floor(half)) == (hash(2), 2, 0.83, 2)
    assert (f"{half:.2f}", f"{two:03d}", str(half), f"{half}") == ("2.50", "002", "2.5", "2.5")
    assert xp.arange(5)[two:].tolist() == [2, 3, 4]
    assert xp.zeros((two, two)).shape == (2, 2)


@pytest.mark.parametrize("dtype", DTYPES)
def test_item_and_tolist_give_numpys_python_objects(dtype, rng):
    values = random_values(rng, dtype, (2, 3))
    x = xp.asarray(values)
    assert repr(x.T.tolist()) == repr(values.T.tolist())
    assert repr([x[1, 2].item(), x[:1, 1].item(), x[0, 0].tolist()]) == repr([values.item(i) for i in (5, 1, 0)])


def test_array_is_a_sequence_of_its_rows():
    x = xp.asarray([[1, 2], [3, 4], [5, 6]])
    assert (len(x), [row.tolist() for row in x], 4 in x, 7 in x) == (3, [[1, 2], [3, 4], [5, 6]], True, False)


# ---- text


def test_repr_shows_values_and_dtype():
    assert repr(xp.asarray([[1, 2], [3, 4]], dtype=xp.int8)) == "Array([[1, 2],\n       [3, 4]], dtype=int8)"
    assert repr(xp.asarray(1.5)) == "Array(1.5, dtype=float64)"
    assert str(xp.asarray([0.5, 1])) == "[0.5 1. ]"


def test_repr_shows_the_shape_when_the_values_do_not():
    assert repr(xp.zeros((0, 3))) == "Array([], shape=(0, 3), dtype=float64)"
    assert repr(xp.broadcast_to(1, 10**12)) == "Array([1, 1, 1, ..., 1, 1, 1], shape=(1000000000000,), dtype=int64)"
