"""How much memory the process takes, and what still works when there is little."""

import numpy as np
import pytest

import fusible as xp
from helpers import assert_same, computed, counting, output_of

PRELUDE = """
    import resource
    import fusible.numpy as fnp

    def mebibytes(field):
        return next(int(line.split()[1]) >> 10 for line in open("/proc/self/status") if line.startswith(field))

    def leave_room(room):
        resource.setrlimit(resource.RLIMIT_AS, ((mebibytes("VmSize") + room) << 20, resource.RLIM_INFINITY))

    float(xp.arange(1e6).sum())  # this starts the threads
    start = mebibytes("VmHWM")
    M = 2**17  # float64 elements in a mebibyte
"""


def run(script):
    return output_of(PRELUDE + script, FUSIBLE_NUM_THREADS="2").splitlines()


def test_a_result_that_does_not_fit_spoils_no_other_work():
    script = """
    big = xp.zeros(400 * M)
    big[0] = 1
    leave_room(60)
    narrow, first = xp.astype(big, xp.float32), big[:1] + 1
    del big
    print(float(xp.arange(3.0).sum()), first.tolist())
    try:
        xp.eval(narrow)
    except MemoryError:
        print(float(xp.arange(4.0).sum()), float(narrow[0]), float(narrow.sum()), float(narrow.max()))
    """
    assert run(script) == ["3.0 [2.0]", "6.0 1.0 1.0 1.0"]


def test_an_array_with_no_room_for_a_copy_can_be_updated_and_read():
    script = """
    x = xp.asarray(np.full(64 * M, 3.0))
    leave_room(30)
    before = x.mean()
    x *= 2
    xp.eval(x)
    between = x.max()
    print(np.asarray(x)[0], float(before), float(between))
    windows = [x[i : i + 2].sum() for i in range(2000)]
    x[0] = 1
    print(float(x[0]), float(windows[0]))
    """
    assert run(script) == ["6.0 3.0 6.0", "1.0 12.0"]


def test_a_reader_that_does_not_fit_does_not_stop_a_write():
    x = computed(np.ones(2**16))
    total = xp.sum(xp.broadcast_to(x[:, None], (2**24, 2**16, 1)) @ x[None, :])
    x[0] = 5
    assert x[:2].tolist() == [5, 1]
    with pytest.raises(MemoryError):
        float(total)


def test_freed_arrays_leave_their_address_space_to_numpy():
    script = """
    leave_room(150)
    for size, count in [(100 * M, 1), (M // 2, 200)]:
        arrays = [xp.ones(size) + i for i in range(count)]
        xp.eval(*arrays)
        del arrays
        print(xp.stats()["cached_bytes"] < 20 << 20)
        if count == 1:
            print(np.empty(120 * M).size == 120 * M)
    """
    assert run(script) == ["True"] * 3


def test_arrays_of_growing_size_do_not_pile_up():
    script = """
    for step in range(20):
        xp.eval(xp.arange(float(int(64 * M / 1.1 ** (19 - step)))))
    print(mebibytes("VmHWM") - start)
    """
    assert int(run(script)[0]) < 2 * 64


def test_a_loop_over_several_sizes_stops_faulting_pages_in():
    script = """
    def faults():
        before = resource.getrusage(resource.RUSAGE_SELF).ru_minflt
        for size in (20, 24, 28, 32):
            xp.eval(xp.arange(float(size * M)))
        return resource.getrusage(resource.RUSAGE_SELF).ru_minflt - before
    print(*[faults() for _ in range(5)])
    """
    counts = [int(count) for count in run(script)[0].split()]
    assert counts[-1] < 10 < counts[0]


def test_zeros_take_memory_only_where_they_are_written():
    script = """
    for make in (xp.zeros, xp.empty, fnp.zeros, lambda shape: fnp.empty(shape, order="F")):
        x = make((400, M))
        pending = x + 1
        x[3, :4] = 2
        x[5, 5] = 1
        print(float(np.asarray(x)[3, 3]), float(pending[3, :4].sum()))
    print(mebibytes("VmHWM") - start < 40)
    """
    assert run(script) == ["2.0 4.0"] * 4 + ["True"]


@pytest.mark.parametrize("size", [2**19, 5 * 2**20])
@pytest.mark.parametrize("value", [0.0, -0.0])
def test_zeros_never_show_what_a_freed_array_held(size, value):
    for _ in range(2):
        x = xp.full(size, value)
        x[0] = 1
        assert_same(x[1:], np.full(size - 1, value))
        x[1:] = 7
        del x


def test_load_of_a_file_in_fortran_order_takes_little_more_than_the_file(tmp_path):
    values = (np.arange(3 * 8 * 2**20, dtype="int32")).reshape(3, 4096, 2048).T  # 96 MiB
    np.save(tmp_path / "x.npy", values)
    script = f"""
    x = xp.load({str(tmp_path / "x.npy")!r})
    xp.eval(x)
    print(mebibytes("VmHWM") - start)
    """
    assert int(run(script)[0]) < 96 + 32
    assert_same(xp.load(tmp_path / "x.npy"), values)


@pytest.mark.cpu
@pytest.mark.plans
def test_a_write_after_thousands_of_pending_reductions_computes_none_of_them():
    values = np.arange(100_000.0)
    x = computed(values)
    sums = [x[i : i + 20].sum() for i in range(3000)]
    with counting() as growth:
        x[0] = -1
    assert (growth["kernels_launched"], growth["allocations"]) == (0, 1)
    xp.eval(*sums)
    assert [float(total) for total in sums] == [values[i : i + 20].sum() for i in range(3000)]
