"""Single elements, small copies and short dot products take no plan, and give what a kernel would."""

import itertools
import operator

import numpy as np
import pytest

import fusible as xp
import fusible.numpy as fnp
from helpers import DTYPES, INTEGERS, computed, counting, settings, whole_values
from helpers import assert_same as assert_same_array


def plans_run(action):
    """The kernels that `action` launches, and the buffers that it takes."""
    before = xp.stats()
    action()
    after = xp.stats()
    return tuple(after[key] - before[key] for key in ("kernels_launched", "allocations"))


def samples(dtype):
    dtype = np.dtype(dtype)
    if dtype.kind == "b":
        return np.array([False, True])
    if dtype.kind in "iu":
        info = np.iinfo(dtype)
        return np.array([0, 1, 7, info.max, info.min, info.min // 9], dtype)
    values = np.array([-0.0, 0.3, -2.5, np.inf, np.nan, np.finfo(dtype).smallest_subnormal], dtype)
    return (
        values
        if dtype.kind == "f"
        else np.array([complex(a.real, b.real) for a, b in itertools.pairwise(values)], dtype)
    )


def outcome(function, *operands):
    try:
        return np.asarray(function(*operands))
    except (TypeError, ValueError, OverflowError) as error:
        return type(error)


def assert_same(single, vector):
    if isinstance(vector, type):
        assert single is vector
        return
    assert single.dtype == vector.dtype
    assert repr(single.item()) == repr(vector.flat[0].item())


@pytest.mark.parametrize("name", xp._core.elementwise_names)
def test_one_element_alone_has_the_bits_that_it_has_in_an_array(name, backend):
    function = getattr(xp, name)
    arity = function.__doc__.partition("/")[0].count(",")
    rng = np.random.default_rng(sum(name.encode()))
    for dtype in DTYPES * 3:
        dtypes = [dtype, *(rng.choice([dtype, rng.choice(DTYPES)]) for _ in range(arity - 1))]
        values = [rng.choice(samples(each)) for each in dtypes]
        vectors = [xp.asarray(np.full(3, value)) for value in values]
        singles = [vector[0] for vector in vectors]
        assert_same(outcome(function, *singles), outcome(function, *vectors))
        number = [3, -1, 2**63, 0.5, 1j, True][rng.integers(6)]
        if arity > 1:
            assert_same(outcome(function, *singles[:-1], number), outcome(function, *vectors[:-1], number))


def test_integers_of_any_two_dtypes_compare_by_their_true_values():
    integers = [np.dtype(dtype) for dtype in DTYPES if np.dtype(dtype).kind in "iu"]
    for a, b in itertools.product(integers, repeat=2):
        for x, y in [(np.iinfo(a).max, np.iinfo(b).max), (np.iinfo(a).min, np.iinfo(b).max), (np.iinfo(a).max, 1)]:
            assert bool(xp.asarray([x], dtype=a)[0] < xp.asarray([y], dtype=b)[0]) == (x < y)
    assert xp.asarray([2**63 - 1])[0] < xp.asarray([2**63], dtype=xp.uint64)[0]


@pytest.mark.cpu
def test_a_loop_over_elements_runs_no_kernel(rng):
    a = rng.integers(0, 9, (6, 6)).astype("int32")
    x = xp.asarray(a)

    def relax(m):
        for i, j, k in itertools.product(range(6), repeat=3):
            m[i, j] = min(m[i, j], m[i, k] + m[k, j] * np.int64(2) // 3)

    relax(a)
    assert plans_run(lambda: relax(x)) == (0, 0)
    np.testing.assert_array_equal(x, a)


def test_writing_an_element_leaves_pending_results_and_earlier_elements_alone():
    x = xp.asarray([1.0, 2.0])
    element, pending = x[0], x * 2
    x[0] = x[1]
    x[1] = 9
    assert (float(element), pending.tolist(), x.tolist()) == (1, [2, 4], [2, 9])


@pytest.mark.parametrize("dtype", DTYPES)
def test_numpy_scalars_keep_their_dtype(dtype):
    for value in samples(dtype):
        assert_same(np.asarray(xp.where(True, value, value)), np.asarray([value]))
    assert operator.mul(xp.ones(2, dtype=xp.int8), samples(dtype)[1]).dtype == np.result_type("int8", dtype)


@pytest.mark.cpu
@pytest.mark.parametrize("dtype", ["float32", "float64", "complex64", "complex128"])
def test_short_dot_products_make_no_plan_at_any_length(dtype, rng):
    a = (rng.integers(-9, 9, (70, 70)) * (1 + 2j if "complex" in dtype else 1)).astype(dtype)
    x = xp.asarray(a)
    plans = xp.stats()["plans_made"]
    for n in range(1, 70):
        assert complex(x[n, :n] @ x[n:0:-1, 3]) == a[n, :n] @ a[n:0:-1, 3]
        assert complex(xp.broadcast_to(x[1, :1], (n,)) @ x[2, :n]) == a[1, 0] * a[2, :n].sum()
    assert xp.stats()["plans_made"] == plans


@pytest.mark.plans
def test_a_column_is_written_from_another_with_one_kernel(rng):
    a = rng.random((200, 7))
    x = xp.asarray(a)

    def add_columns(m):
        m[:, 2] += m[:, 3]

    add_columns(a)
    assert plans_run(lambda: add_columns(x)) == (1, 0)
    np.testing.assert_array_equal(x, a)


def test_scalars_that_are_kept_never_change():
    x = xp.asarray(np.arange(100))
    kept = [x[i] * 0.5 for i in range(100)]
    views = [x[i][None] for i in range(100)]
    pending = [x * x[i] for i in range(100)]
    shared = [np.asarray(x[i] > 50) for i in range(100)]
    for i in range(100):
        written = x[i] + 1
        written[...] = xp.sum(x)
        assert int(written) == 4950
    assert [float(value) for value in kept] == [i * 0.5 for i in range(100)]
    assert [view.tolist() for view in views] == [[i] for i in range(100)]
    assert [int(value[1]) for value in pending] == list(range(100))
    assert [bool(value) for value in shared] == [i > 50 for i in range(100)]


@pytest.mark.cpu
@pytest.mark.parametrize("fusion", [True, False])
@pytest.mark.parametrize("dtype", ["int8", "float32", "complex128"])
@pytest.mark.plans
def test_a_loop_over_ever_longer_vectors_makes_few_plans(dtype, fusion, backend, rng):
    a, b = rng.integers(0, 5, (2, 300, 300)).astype(dtype)
    x, y = xp.asarray(a), xp.asarray(b)
    order = rng.permutation(300)

    def triangle(m, p, q, order):
        totals = []
        for n in range(1, 300):
            p[:n, n] += q[n, n:0:-1] * 2 - q[0][order[:n]]
            held = q[n, :n] + 1
            totals.append((held * held - m.ones(n, dtype=dtype))[n // 2])
        return totals

    plans = xp.stats()["plans_made"]
    with settings(fusion=fusion):
        got = triangle(xp, x, y, xp.asarray(order))
    assert xp.stats()["plans_made"] - plans < 60
    np.testing.assert_array_equal(got, triangle(np, a, b, order))
    np.testing.assert_array_equal(x, a)


@pytest.mark.parametrize("dtype", DTYPES)
def test_numpy_scalars_on_either_side_give_numpy_values(dtype):
    for a, b in itertools.product(samples(dtype)[:3], repeat=2):
        ours = computed(np.array([b, b]))
        for got in (a * ours[0], ours[0] * a, xp.multiply(a, b), (a * ours)[1]):
            np.testing.assert_allclose(np.asarray(got), a * b, rtol=1e-6, strict=True)
        assert bool(ours[0]) == bool(b)


def test_pending_results_keep_the_numpy_scalars_that_they_were_made_with():
    x = computed(np.ones(3, "float32"))
    pending = [np.float32(i) * x + np.int8(i) for i in range(100)]
    assert [each.tolist() for each in pending] == [[2 * i] * 3 for i in range(100)]


PARTS = [np.s_[3, :6], np.s_[:6, 3], np.s_[2, 7:1:-1], np.s_[1:7, 3], np.s_[6:0:-1, 0]]
BLOCKS = [np.s_[:3, :4], np.s_[1:4, 2:6], np.s_[7:4:-1, ::2], np.s_[5:, 4:]]


@pytest.mark.parametrize("dtype", DTYPES)
def test_small_parts_are_copied_as_in_numpy_even_where_they_overlap(dtype, backend, rng):
    for to, source in [*itertools.product(PARTS, repeat=2), *itertools.product(BLOCKS, repeat=2)]:
        a, b = whole_values(rng, dtype, (2, 8, 8), 100)
        x, y = computed(a), computed(b)
        x[to], a[to] = y[source], b[source]
        y[to], b[to] = y[source], b[source].copy()
        np.testing.assert_array_equal(x, a, strict=True)
        np.testing.assert_array_equal(y, b, strict=True)


@pytest.mark.small
def test_a_small_copy_makes_no_plan_and_leaves_pending_results_alone():
    x, row = computed(np.zeros((3, 37), "int16")), computed(np.arange(37, dtype="int16"))
    with counting() as growth:
        x[0, ::-1] = row
    assert (growth["plans_made"], growth["allocations"]) == (0, 0)
    pending = x + 1
    x[1] = row
    assert (pending[1].tolist(), x[1].tolist()) == ([1] * 37, list(range(37)))


def test_a_small_copy_between_two_arrays_over_one_memory_reads_before_it_writes():
    memory = np.arange(20.0)
    first, second = xp.asarray(memory, copy=False), xp.asarray(memory[1:], copy=False)
    second[0:12:2] = first[1:7]
    assert memory[1:13:2].tolist() == [1, 2, 3, 4, 5, 6]


def test_a_read_only_view_is_not_even_assigned_to_itself():
    x = xp.broadcast_to(computed(np.ones(4)), (3, 4))
    with pytest.raises(ValueError, match="read-only"):
        x[0] = x[0]


@pytest.mark.small
@pytest.mark.parametrize("dtype", INTEGERS)
def test_a_few_elements_are_fetched_at_once(dtype, rng):
    a = whole_values(rng, "complex128", 40, 100)
    i = rng.integers(-20 if dtype[0] == "i" else 0, 20, 30).astype(dtype)
    x, indices = computed(a), computed(i)
    for length in (0, 1, 15):
        with counting() as growth:
            few = x[::-2][indices[: 2 * length : 2]]
            xp.eval(few)
        assert growth["plans_made"] == 0
        np.testing.assert_array_equal(few, a[::-2][i[: 2 * length : 2]], strict=True)
    for outside in {40, np.iinfo(dtype).max, np.iinfo(dtype).min} - {0}:
        with pytest.raises(IndexError, match=f"{outside} is out of bounds"):
            x[computed(np.array([0, outside], dtype))]


def test_out_takes_the_result_whether_or_not_it_has_its_shape_and_dtype():
    for shape, dtype in itertools.product([(3,), (2, 3)], ["float32", "float64"]):
        x, out = computed(np.arange(3.0)), xp.zeros(shape, dtype=dtype)
        assert fnp.add(x, 1, out) is out
        assert fnp.negative(out, out=out) is out
        np.testing.assert_array_equal(out, np.broadcast_to(np.array([-1, -2, -3], dtype), shape), strict=True)
    with pytest.raises(TypeError, match="cannot cast"):
        fnp.add(x, 1, out=xp.zeros(3, dtype=xp.int64))


LISTS = [
    [1, 2], (1.5, -0.0), [2**53 + 1, 0.5, 2**63 - 1], [[1, 2], (3, np.nan)], [[[1]], [[-(2**63)]]],
    [2**63, 1], [2**63, -1], [1, True], [True], [1.0, 2j], [1, np.float32(2)], [np.float32(2)], [], [[], []],
    [np.ones(2), [1, 2]],
]  # fmt: skip


@pytest.mark.parametrize("make", [xp.asarray, fnp.array])
def test_lists_are_read_as_numpy_reads_them(make):
    for items in LISTS:
        assert_same_array(make(items), np.array(items), str(items))
    for dtype, other in itertools.product(["int8", "int64", "uint64", "float32", "float64"], [3, 0.5]):
        a = np.arange(3).astype(dtype)
        x = computed(a)
        assert_same_array(make([[x[1], other], [other, x[2] + 1]]), np.array([[a[1], other], [other, a[2] + 1]]))
    endless = []
    endless.append(endless)
    for ragged in ([[1, 2], [3]], [1, [2]], [[1], 2], [[0.0] * 9000] + [[1]] * 9000, endless):
        with pytest.raises(ValueError, match=r"inhomogeneous|dimension|same shape|shapes"):
            make(ragged)
