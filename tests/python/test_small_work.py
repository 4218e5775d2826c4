"""Single elements and short dot products take no plan, and give what a kernel would."""

import itertools
import operator

import numpy as np
import pytest

import fusible as xp
from helpers import DTYPES, settings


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


@pytest.mark.parametrize("dtype", ["float32", "float64", "complex64", "complex128"])
def test_short_dot_products_make_no_plan_at_any_length(dtype, rng):
    a = (rng.integers(-9, 9, (70, 70)) * (1 + 2j if "complex" in dtype else 1)).astype(dtype)
    x = xp.asarray(a)
    plans = xp.stats()["plans_made"]
    for n in range(1, 70):
        assert complex(x[n, :n] @ x[n:0:-1, 3]) == a[n, :n] @ a[n:0:-1, 3]
        assert complex(xp.broadcast_to(x[1, :1], (n,)) @ x[2, :n]) == a[1, 0] * a[2, :n].sum()
    assert xp.stats()["plans_made"] == plans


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


@pytest.mark.parametrize("fusion", [True, False])
@pytest.mark.parametrize("dtype", ["int8", "float32", "complex128"])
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
