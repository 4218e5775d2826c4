"""Which device arrays are on, and what is copied or waited for."""

import threading

import numpy as np
import pytest
from gpus import FIRST, GPUS, KIND, assert_agrees, needs_two_gpus, on_gpu

import fusible as xp
from helpers import assert_same, counting

TRAFFIC = ["host_to_device_copies", "device_to_host_copies", "synchronizations", "host_fallbacks"]


def traffic(growth):
    return [growth[name] for name in TRAFFIC]


@pytest.fixture
def x():
    return on_gpu(np.arange(6.0))


def test_new_arrays_are_made_on_their_device_with_no_copy(x):
    with counting() as growth:
        made = [xp.zeros(6, device=KIND), xp.arange(6.0, device=FIRST), xp.ones_like(x), x[:0] + 1, x[2]]
        made += [xp.full(6, x[1]), xp.sum(x[:0]), xp.concat([x[:0], x[:0]])]
        xp.eval(*made)
    assert {array.device for array in made} == {FIRST}
    assert traffic(growth) == [0, 0, 0, 0]
    assert xp.ones_like(x, device="cpu").device == "cpu"


def test_scalars_are_arguments_and_nothing_waits(x):
    for f in (lambda x: x / 2.5, xp.mean, xp.var, xp.std, lambda x: xp.clip(x, 0, 1)):
        with counting() as growth:
            xp.eval(f(x))
        assert (growth["allocations"], traffic(growth)) == (1, [0, 0, 0, 0])
    with counting() as growth:
        x[1] = 5
        x[2] = x[3]
    assert traffic(growth) == [0, 0, 0, 0]
    with counting() as growth:
        assert float(x[2]) == 3
    assert traffic(growth) == [0, 1, 1, 0]


@pytest.mark.parametrize(
    ("name", "mix"),
    [
        ("add", lambda x, y: x + y),
        ("matmul", lambda x, y: y @ x),
        ("assign", lambda x, y: y.__setitem__(slice(2), x[:2])),
        ("assign", lambda x, y: x.__setitem__(0, y[0])),
        ("concat", lambda x, y: xp.concat([x, y])),
        ("searchsorted", lambda x, y: xp.searchsorted(x, y)),
    ],
)
def test_mixing_devices_is_an_error_that_names_both(name, mix, x):
    with pytest.raises(
        ValueError, match=rf"{name}: operands are on (cpu and {FIRST}|{FIRST} and cpu); .*to_device"
    ):
        mix(x, xp.ones(6))
    assert x.tolist() == [0, 1, 2, 3, 4, 5]


def test_numpy_arrays_and_lists_follow_the_other_operand(x):
    for result in (x + np.ones(6), np.ones(6) + x, x + [1.0] * 6, x + xp.abs(-np.ones(6))):
        assert (result.device, result.tolist()) == (FIRST, [1, 2, 3, 4, 5, 6])


def test_to_device_copies_only_between_devices(x):
    assert x.to_device(KIND) is x
    assert xp.asarray(x, device=KIND) is x
    with pytest.raises(ValueError, match="needs a copy"):
        xp.asarray(x, device="cpu", copy=False)
    with pytest.raises(ValueError, match="needs a copy"):
        xp.asarray(np.ones(2), device=KIND, copy=False)
    values = np.arange(24.0).reshape(4, 6)
    for view in (lambda a: a, lambda a: a.T, lambda a: a[1:, ::-2], lambda a: a[:0], lambda a: a[2, 3]):
        there = view(xp.asarray(values)).to_device(KIND)
        back = view(on_gpu(values)).to_device("cpu")
        assert (there.device, back.device) == (FIRST, "cpu")
        assert_same(there, view(values))
        assert_same(back, view(values))
    back = x.to_device("cpu")
    back[0] = 9
    assert x.tolist()[0] == 0


def test_numpy_gets_a_copy_that_cannot_be_written(x, tmp_path):
    assert not np.asarray(x).flags.writeable
    xp.save(tmp_path / "x", x)
    assert_same(np.load(tmp_path / "x.npy"), np.arange(6.0))


def test_the_default_device_takes_new_and_floating_arrays():
    kept = xp.asarray([3.0, 1.0, 2.0])
    xp.set_default_device(KIND)
    assert xp.__array_namespace_info__().default_device() == FIRST
    assert [xp.ones(2).device, xp.asarray([1]).device, xp.abs(np.ones(6)).device] == [FIRST] * 3
    assert [xp.asarray(np.ones(size), copy=False).device for size in (0, 3)] == ["cpu"] * 2
    with counting() as growth:
        kept[[0, 1]] = 5.0, 4.0
        assert (xp.sort(kept) + 1).tolist() == [3, 5, 6]
    assert growth["host_fallbacks"] == 0


def test_an_op_with_no_kernel_goes_through_the_host(x):
    with counting() as growth:
        result = xp.cumulative_prod(x + 1)
    assert traffic(growth) == [1, 1, 1, 1]
    assert (result.device, result.tolist()) == (FIRST, [1, 2, 6, 24, 120, 720])


def test_indexing_with_arrays_and_masks(x):
    def index(x):
        x[[0, 0, -1]] = [7.0, 8.0, 9.0]
        return x[x > 3], x[[-1, 2]], xp.cumulative_sum(x)

    assert_agrees(index, np.arange(6.0))
    with pytest.raises(IndexError, match="6 is out of bounds"):
        x[on_gpu([1, 6])]


def test_gradients_are_on_the_device_of_their_argument(rng):
    def loss(w, x):
        return xp.mean(xp.tanh(xp.sum(x * w, axis=1)) ** 2)

    def derivatives(w, x):
        yield xp.grad(loss)(w, x)
        yield xp.grad(xp.sum)(w)
        yield xp.grad(lambda w: xp.sum(x))(w)
        yield xp.vmap(lambda row: row * w)(x)

    assert_agrees(lambda w, x: list(derivatives(w, x)), rng.normal(size=3), rng.normal(size=(5, 3)))


def test_a_program_runs_where_its_arguments_are(x):
    weights = xp.asarray(np.arange(6.0))
    program = xp.trace(lambda x: (x + weights, x + xp.asarray([1.0] * 6), xp.ones(6)), xp.spec((6,), xp.float64))
    for runnable in (program, xp.Program.parse(str(program))):
        for device in (FIRST, "cpu", FIRST):
            results = runnable(x.to_device(device))
            assert {result.device for result in results} == {device}
            assert [result.tolist()[5] for result in results] == [10, 6, 1]
    assert (weights.device, weights.tolist()[5]) == ("cpu", 5)


@pytest.mark.parametrize("device", ["cpu", FIRST])
def test_a_programs_constant_from_the_cpu_is_not_copied_for_each_call(device):
    table, rows = xp.asarray(np.arange(100_000.0)), xp.asarray([3, 5], device=device)
    program = xp.trace(lambda rows: xp.take(table, rows), rows)
    xp.eval(program(rows))
    with counting() as growth:
        assert [program(rows).tolist() for _ in range(5)] == [[3, 5]] * 5
    assert growth["bytes_allocated"] < table.nbytes / 100


def test_a_loop_that_captures_a_table_from_the_cpu_runs_where_its_state_is():
    table = xp.asarray(np.arange(100_000.0))

    def total(rows):
        return xp.scan(lambda total, row: (total + xp.take(2 * table, row), None), xp.sum(rows) * 0.0, rows)[0]

    for f in (total, xp.compile(total)):
        for device in (FIRST, "cpu", FIRST):
            result = f(xp.asarray([3, 5], device=device))
            assert (result.device, float(result)) == (device, 16)


def test_a_compiled_function_may_capture_a_gpus_array(x):
    result = xp.compile(lambda y: x + y)(np.ones(6))
    assert (result.device, result.tolist()) == (FIRST, [1, 2, 3, 4, 5, 6])
    assert "[0.0, 1.0, 2.0, 3.0, 4.0, 5.0]" in str(xp.trace(lambda y: x + y, x))


@needs_two_gpus
def test_two_gpus_keep_their_arrays_apart(x):
    other = x.to_device(GPUS[1])
    with pytest.raises(ValueError, match=f"{FIRST} and {GPUS[1]}"):
        x + other
    results = [x + x, other + other, x.to_device("cpu") + 1]
    xp.eval(*results)
    assert [(y.device, y.tolist()[5]) for y in results] == [(FIRST, 10), (GPUS[1], 10), ("cpu", 6)]


def test_threads_share_a_gpu(x):
    results = {}

    def work(i):
        results[i] = (x + on_gpu(np.full(6, float(i)))).tolist()

    threads = [threading.Thread(target=work, args=(i,)) for i in range(4)]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()
    assert results == {i: [i + k for k in range(6)] for i in range(4)}
