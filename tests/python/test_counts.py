"""What work costs, in kernels, allocations and compilations. Nothing here is timed."""

import numpy as np
import pytest

import fusible as xp
from helpers import DTYPES, assert_same, computed, counting, settings

pytestmark = pytest.mark.usefixtures("backend")


def cost(*arrays):
    """The kernels and the allocations that evaluating these takes."""
    with counting() as growth:
        xp.eval(*arrays)
    return growth["kernels_launched"], growth["allocations"]


@pytest.fixture
def x(rng):
    return computed(rng.random((300, 200)))


# ---- fusion


@pytest.mark.plans
def test_recording_runs_and_allocates_nothing(x):
    with counting() as growth:
        y = xp.std(xp.exp(x.T[::2]) @ x + xp.ones(200) * xp.arange(200), axis=0)
        assert (y.shape, y.dtype, y.ndim, y.size, len(y)) == ((200,), xp.float64, 1, 200, 200)
    assert (growth["kernels_launched"], growth["allocations"]) == (0, 0)


def test_elementwise_chain_is_one_kernel_and_one_allocation(x):
    y = xp.where(x > 0.5, xp.sin(x) * 2 + 1, xp.clip(xp.exp(-x) / 3, 0.1, 0.2)).astype(xp.float32) ** 2
    with counting() as growth:
        xp.eval(y)
    assert (growth["kernels_launched"], growth["allocations"], growth["bytes_allocated"]) == (1, 1, 4 * x.size)


def test_named_intermediates_are_not_stored(x):
    a = x + 1
    b = a * a
    assert cost(xp.sqrt(b) - a) == (1, 1)


def test_chain_through_views_and_broadcasts_is_one_kernel(x):
    assert cost((x * 2).T[::-1, 1:] + (x[1:, 0] + 1) - x[0, :, None]) == (1, 1)
    assert cost((x * 2).reshape(-1, 50)[3:] + 1) == (1, 1)


@pytest.mark.parametrize("dtype", DTYPES)
def test_division_by_a_scalar_makes_no_array_for_it(dtype):
    x = computed(np.ones(1000, dtype))
    with counting() as growth:
        xp.eval(x / 7)
    assert (growth["kernels_launched"], growth["allocations"]) == (1, 1)


@pytest.mark.cpu
def test_results_that_are_evaluated_together_share_a_kernel(x):
    assert cost(x + 1, x * 2, xp.exp(x)) == (1, 3)
    assert cost(xp.sum(x), xp.max(x)) == (1, 2)


def test_without_fusion_each_op_is_a_kernel(x):
    with settings(fusion=False):
        assert cost(xp.exp(x + 1) * 2)[0] == 3


def test_computed_array_and_its_views_cost_nothing_more(x):
    assert cost(x, x.T, x[::2, None], x.reshape(-1), xp.broadcast_to(x, (2, 300, 200))) == (0, 0)


@pytest.mark.cpu
def test_generated_operands_are_not_stored():
    assert cost(xp.sum(xp.arange(100_000) * xp.ones(100_000) + xp.linspace(0, 1, 100_000))) == (1, 1)


@pytest.mark.cpu
def test_std_of_exp_stores_no_broadcast_temporary(x):
    with counting() as growth:
        xp.eval(xp.std(xp.exp(x), axis=0))
    assert growth["bytes_allocated"] <= 3 * 200 * 8


def test_squared_distances_store_no_broadcast_temporary(x):
    p, c = x, computed(np.asarray(x)[:10])
    with counting() as growth:
        xp.eval(xp.sum((p[:, None] - c[None]) ** 2, -1))
    assert (growth["kernels_launched"], growth["allocations"], growth["bytes_allocated"]) == (1, 1, 300 * 10 * 8)


def test_softmax_is_one_kernel_and_one_allocation(x):
    def softmax():
        weights = xp.exp(x - xp.max(x, -1, keepdims=True))
        return weights / xp.sum(weights, -1, keepdims=True)

    assert cost(softmax()) == (1, 1)


def test_shared_subexpressions_do_not_multiply(x):
    y = x
    for _ in range(100):
        y = (y + y) / 2
    assert cost(y) == (1, 1)
    assert_same(y, x)


# ---- compilation


@pytest.mark.cpu
@pytest.mark.plans
def test_new_scalars_and_sizes_compile_nothing():
    def run(size, scalar):
        x, n = computed(np.ones(size, "float32")), computed(np.ones(size, "int32"))
        xp.eval(xp.tanh(x * scalar) / (scalar + 1) + x ** (scalar + 0.25))
        xp.eval(n // scalar + n % (scalar + 2))
        xp.eval(xp.var(x * scalar, correction=scalar))

    run(2, 5)  # folds of a few elements are layout classes of their own
    run(5, 5)
    run(100, 5)
    with counting() as growth:
        for scalar, size in enumerate([1, 3, 7, 33, 64, 1000, 4097, 100_001, 1_000_000], 6):
            run(size, scalar)
    assert growth["kernels_compiled"] == 0


def test_new_scalars_and_offsets_reuse_the_plan_and_give_new_values():
    x = computed(np.arange(100))
    xp.eval(x[1:11] * 3)
    with counting() as growth:
        results = [(x[i : i + 10] * i).tolist() for i in range(2, 50)]
    assert growth["plans_made"] == 0
    assert results == [[j * i for j in range(i, i + 10)] for i in range(2, 50)]


@pytest.mark.cpu
def test_new_program_is_counted_as_compiled(backend):
    y = computed(np.ones(5, "uint16"))
    with counting() as growth:
        for dtype in ("float16", "int8", "complex64") * 3:
            y = xp.isnan(xp.tan(y.astype(dtype))) ^ (y > 1)
        xp.eval(y)
    assert growth["kernels_compiled"] > 0
    assert growth["compile_seconds"] > 0


# ---- steady loops


def relax(x, step):
    return 0.5 * x + xp.tanh(x) * (step % 3) / 8


def relax_and_read(x, step):
    x = relax(x, step)
    assert float(x.sum()) >= 0
    return x


def normalise(x, step):
    return (x + step) / xp.max(x + step, axis=1, keepdims=True)


def diffuse(x, _):
    x[1:-1] = (x[:-2] + x[2:]) / 2
    return x


def accumulate(x, step):
    x += step
    return x


def add_new_data(x, step):
    return x + xp.asarray(np.full(x.shape, step, "float32"))


def multiply(x, _):
    return xp.tanh(x @ x)


@pytest.mark.parametrize("step", [relax, relax_and_read, normalise, diffuse, accumulate, add_new_data, multiply])
def test_steady_loop_keeps_flat_memory_and_stops_compiling(step):
    x = computed(np.ones((16, 16), "float32"))
    peaks = []
    for _ in range(3):
        with counting() as growth:
            live = []
            for i in range(3000):
                x = step(x, i)
                live.append(xp.stats()["live_bytes"])
        peaks.append(max(live))
    assert growth["kernels_launched"] > 0
    assert growth["kernels_compiled"] == 0
    assert peaks[2] <= peaks[1]


def test_loop_that_reads_its_state_does_not_replay_earlier_steps(x):
    for step in range(40):
        x = relax_and_read(x, step)
    assert xp.explain(x.sum()).count("tanh") <= 2


def test_pending_results_do_not_pin_unbounded_memory():
    start, most = xp.stats()["live_bytes"], 0
    chunk = np.ones(1 << 20)
    totals = []
    for _ in range(64):
        totals.append(xp.sum(xp.asarray(chunk)))
        most = max(most, xp.stats()["live_bytes"] - start)
    assert most <= 20 * chunk.nbytes
    assert [float(total) for total in totals] == [1 << 20] * 64


# ---- memory


@pytest.mark.cpu
def test_element_write_and_read_allocate_and_launch_nothing(x):
    with counting() as growth:
        for i in range(100):
            x[i, 1] = i
            x[i, 2] = x[i, 1]
            x.T[3, i] = np.float64(i)
    assert (growth["kernels_launched"], growth["allocations"]) == (0, 0)
    assert x[:100, 1:4].tolist() == [[i] * 3 for i in range(100)]


def test_element_update_never_copies_the_array(x):
    with counting() as growth:
        for i in range(100):
            x[i, 1] += x[i, 0] * 2
    assert growth["bytes_allocated"] <= 100 * 2 * 8


@pytest.mark.plans
def test_write_to_part_of_an_array_goes_straight_into_it(x):
    other = computed(np.ones(200))
    with counting() as growth:
        x[5] = xp.exp(other) * 2
        x[6:] += other
        xp.eval(x)
    assert (growth["kernels_launched"], growth["allocations"]) == (2, 0)


def test_update_of_a_whole_array_reuses_its_buffer(x):
    x *= 2
    x += 1
    assert cost(x) == (1, 0)


def test_dropped_array_goes_from_live_to_cached_bytes():
    x = computed(np.ones(1 << 15))
    with counting() as growth:
        del x
    assert (growth["live_bytes"], growth["cached_bytes"]) == (-(1 << 18), 1 << 18)


def test_evaluated_result_lets_go_of_its_inputs():
    with counting() as growth:
        total = xp.sum(computed(np.ones(1 << 15)) * 2)
        xp.eval(total)
    assert growth["live_bytes"] <= 64


def test_stats_has_the_documented_names():
    names = {"kernels_launched", "kernels_compiled", "compile_seconds", "allocations", "bytes_allocated"}
    names |= {"host_to_device_copies", "synchronizations", "live_bytes", "cached_bytes"}
    assert names <= set(xp.stats())


# ---- explain


def test_explain_names_kernels_ops_and_bytes_and_runs_nothing(x):
    y = xp.sum(xp.exp(x) * 2, axis=1)
    with counting() as growth:
        text = xp.explain(y)
    assert (growth["kernels_launched"], growth["allocations"]) == (0, 0)
    assert text.splitlines() == [
        "1 kernel, 1 allocation (2400 bytes)",
        "kernel 1: reads 480000 bytes, writes 2400 bytes",
        "  for 300, reducing 200: exp multiply sum",
    ]


@pytest.mark.cpu
def test_explain_predicts_what_eval_does(x):
    results = xp.tanh(x @ x.T) - 1, xp.var(x, axis=0)
    text = xp.explain(*results)
    assert "BLAS" in text
    assert text.startswith("{} kernels, {} allocations".format(*cost(*results)))
    assert xp.explain(*results).startswith("0 kernels")


def test_explain_can_show_the_primitives(x):
    assert "sqrt" not in xp.explain(x**0.5)
    assert "sqrt" in xp.explain(x**0.5, ir=True)
