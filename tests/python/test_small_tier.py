"""An op on a few computed elements runs at once, with no plan, and gives the bits that a plan would."""

import itertools

import numpy as np
import pytest

import fusible as xp
from helpers import (
    DTYPES,
    assert_same,
    computed,
    counting,
    output_of,
    random_values,
    run_script,
    settings,
    special_values,
)

pytestmark = pytest.mark.small

MOST = 2048
MOST_MAPPED = 1280

# Each has the shape (3, 4, 5) or broadcasts to it, from an array of shape (6, 8, 10).
VIEWS = [
    lambda x: x.reshape(-1)[7:67].reshape(3, 4, 5),
    lambda x: x[:3, :4, :5],
    lambda x: x[::-2, 1::2, ::-2],
    lambda x: x[:5, :4, :3].T,
    lambda x: x[1, 1, :5],
    lambda x: x[:3, :4, :1],
    lambda x: x[2:3, 0:1, 1],
    lambda x: xp.full_like(x[:3, :4, :5], 3),
]


def outcome(compute):
    try:
        return np.array(compute())
    except (TypeError, ValueError, OverflowError) as error:
        return type(error)


def assert_tiers_agree(compute, note=""):
    at_once = outcome(compute)
    with settings(small=False):
        planned = outcome(compute)
    if isinstance(planned, type):
        assert at_once is planned, note
    else:
        assert_same(at_once, planned, note)


def is_pending(x):
    return not xp.explain(x).startswith("0 kernels")


@pytest.mark.parametrize("name", xp._core.elementwise_names)
def test_an_elementwise_op_has_the_planned_bits_in_any_layout(name, backend):
    function = getattr(xp, name)
    arity = function.__doc__.partition("/")[0].count(",")
    rng = np.random.default_rng(sum(name.encode()))
    for dtype in DTYPES:
        dtypes = [dtype, *(rng.choice([dtype, rng.choice(DTYPES)]) for _ in range(arity - 1))]
        arrays = [computed(rng.choice(special_values(each), (6, 8, 10))) for each in dtypes]
        operands = [VIEWS[rng.integers(len(VIEWS))](x) for x in arrays]
        assert_tiers_agree(lambda: function(*operands), str(dtypes))  # noqa: B023


@pytest.mark.parametrize("name", ["sum", "prod", "mean", "var", "min", "max", "argmax", "any", "all"])
@pytest.mark.parametrize("dtype", ["bool", "int8", "uint64", "float16", "float32", "float64", "complex128"])
def test_a_reduction_keeps_the_planned_order(name, dtype, backend, rng):
    reduce = getattr(xp, name)
    line = computed(random_values(rng, dtype, 2 * MOST))
    for length in (1, 15, 16, 17, 31, 32, 33, 100, 511, 512, 513, 1537, MOST):
        assert_tiers_agree(lambda: reduce(line[:length]), str(length))  # noqa: B023
        assert_tiers_agree(lambda: reduce(line[::-2][:length]), str(length))  # noqa: B023
    for shape in [(3, 600), (40, 40), (15, 33), (2, 5, 70), (17, 2, 3)]:
        x = line[: np.prod(shape)].reshape(shape)
        for view, axis in itertools.product([x, x.T, x[::-1, 1:]], [None, 0, -1, (0, -1)]):
            assert_tiers_agree(lambda: reduce(view, axis), f"{shape} {axis}")  # noqa: B023


@pytest.mark.parametrize("dtype", ["int32", "float16", "float32", "float64", "complex64"])
def test_a_matrix_product_has_the_planned_bits(dtype, backend, rng):
    x = computed(random_values(rng, dtype, (4, 300, 300)) / (1 if dtype == "int32" else 300)).astype(dtype)
    xp.eval(x)
    for m, k, n in [
        (3, 3, 3),
        (1, 7, 1),
        (12, 12, 12),
        (13, 5, 2),
        (100, 3, 3),
        (32, 32, 32),
        (4, 300, 4),
        (9, 40, 1),
    ]:
        for a, b in [(x[0, :m, :k], x[1, :k, :n]), (x[0, :k, :m].T, x[1, :n, :k].T), (x[:, :m, :k], x[0, :k, 0])]:
            assert_tiers_agree(lambda: a @ b, f"{m} {k} {n}")  # noqa: B023


@pytest.mark.parametrize(
    ("to", "given"), list(itertools.product(["bool", "int8", "float32", "complex128"], repeat=2))
)
def test_writes_joins_and_copies_cast_and_broadcast_as_planned(to, given, backend, rng):
    a, values = random_values(rng, to, (6, 8, 10)), computed(random_values(rng, given, (6, 8, 10)))

    def written(target, source):
        x = computed(a)
        target(x)[...] = source(x if to == given else values)
        return x

    for target, source in itertools.product(VIEWS[:4], VIEWS):
        assert_tiers_agree(lambda: written(target, source))  # noqa: B023
    for axis, first, second in itertools.product(range(3), VIEWS[:4], VIEWS[2:4]):
        assert_tiers_agree(lambda: xp.concat([first(computed(a)), second(values)] * 2, axis=axis))  # noqa: B023


@pytest.mark.parametrize("dtype", DTYPES)
def test_a_few_elements_of_a_long_vector_are_read_and_written_as_in_numpy(dtype, backend, rng):
    a = random_values(rng, dtype, 10_000)
    x = computed(a)
    for index in (rng.integers(-5000, 5000, MOST), np.array([3, 3, -1], "int8"), np.array([7], "uint64")):
        values = random_values(rng, dtype, len(index))
        with counting() as growth:
            assert_same(x[::-2][computed(index)], a[::-2][index])
            x[::-2][computed(index)], a[::-2][index] = computed(values), values
        assert growth["plans_made"] == 0
    for mask in (rng.random(300) < 0.5, np.zeros(300, bool)):
        assert_same(x[:300][computed(mask)], a[:300][mask])
        assert_same(xp.nonzero(computed(mask))[0], mask.nonzero()[0])
        x[:300][computed(mask)], a[:300][mask] = x[1 : mask.sum() + 1], a[1 : mask.sum() + 1].copy()
    for outside in (10_000, -10_001, 2**63 - 1, -(2**63)):
        with pytest.raises(IndexError, match="out of bounds"):
            x[computed(np.array([0, outside]))] = x[5]
    assert_same(x, a)


def test_a_loop_over_every_small_length_makes_no_plan_and_soon_compiles_nothing(backend):
    """It has a process of its own, since a range stays pending once any GPU has been named."""
    script = f"""
        x = xp.asarray(np.random.default_rng(0).random({MOST}))

        def step(n):
            y = xp.sqrt(x[:n] * n + xp.arange(n)) - x[::-1][:n]
            y[n // 2 :] += x[: n - n // 2]
            return float(xp.sum(xp.concat([y[:5], xp.ones(2)]))) + float(xp.max(y))

        step(9)
        before = xp.stats()["kernels_compiled"]
        for n in range(6, {MOST_MAPPED + 1}, 7):
            step(n)
        print(xp.stats()["plans_made"], xp.stats()["kernels_compiled"] - before)
    """
    assert output_of(script, FUSIBLE_CPU=backend) == "0 0"


def test_only_small_results_of_computed_operands_run_at_once():
    x = computed(np.ones(MOST + 1))
    assert not any(map(is_pending, [x[:MOST_MAPPED] + 1, x[1:].copy(), xp.sum(x[1:].reshape(2, -1), 1)]))
    assert all(map(is_pending, [x[: MOST_MAPPED + 1] + 1, x.copy()]))
    assert is_pending((x + 1)[:3] * 2)
    assert is_pending(xp.sum(x) * 2)
    assert is_pending(x[:50, None] * x[:50])


def test_a_small_constant_that_pending_work_reads_can_be_stored_and_written():
    ones = xp.ones(3)
    pending = ones[:, None] * computed(np.arange(5000.0))
    assert float(xp.sum(ones @ xp.ones((3, 3)))) == 9
    ones[1] = 7
    assert_same(pending, np.ones((3, 1)) * np.arange(5000.0))
    assert ones.tolist() == [1, 7, 1]


def test_a_copy_of_another_librarys_booleans_holds_zeros_and_ones():
    x = xp.asarray(np.array([0, 2, 255], "uint8").view(bool), copy=False)
    assert np.asarray(x.copy()).view("uint8").tolist() == [0, 1, 1]


def test_tracing_runs_nothing():
    with counting() as growth:
        xp.trace(lambda x: xp.exp(x) * 2 + xp.sum(x), xp.spec((3,), xp.float64))
    assert (growth["kernels_launched"], growth["kernels_compiled"]) == (0, 0)


def test_a_profile_lists_small_ops():
    x = computed(np.arange(3.0))
    with xp.profile() as profile:
        for _ in range(5):
            xp.sum(xp.exp(x))
    assert {(kernel.ops, kernel.calls) for kernel in profile.kernels} == {("exp", 5), ("sum", 5)}


def test_many_small_results_keep_no_graph_alive():
    process = run_script("""
        import resource
        x = xp.arange(3.0) + 1
        before = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
        results = [xp.sqrt((x * i + 1) ** 2 + x) / 2 for i in range(100_000)]
        print((resource.getrusage(resource.RUSAGE_SELF).ru_maxrss - before) * 1024 // len(results))
    """)
    assert int(process.stdout) < 1000, process.stderr
