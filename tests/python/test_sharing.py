"""Memory that NumPy or a DLPack consumer can see too."""

import gc
import weakref

import numpy as np
import pytest

import fusible as xp
from helpers import DTYPES, assert_same, computed, counting, random_values

exporting = pytest.mark.parametrize("export", [np.asarray, np.from_dlpack])
importing = pytest.mark.parametrize("borrow", [lambda values: xp.asarray(values, copy=False), xp.from_dlpack])


def test_asarray_copies_a_numpy_array():
    values = np.zeros((2, 3))
    whole, strided = xp.asarray(values), xp.asarray(values.T)
    values += 1
    whole[0] = 5
    assert (whole.tolist(), strided.tolist()) == ([[5] * 3, [0] * 3], [[0] * 2] * 3)
    assert (values == 1).all()


@pytest.mark.parametrize("size", [2**20 - 1, 2**20, 2**20 + 1, 5 * 2**18, 5 * 2**18 + 3])
def test_a_copy_that_threads_share_has_every_byte(size, rng):
    values = rng.integers(0, 256, size, dtype=np.uint8)
    assert_same(xp.asarray(values), values)


def test_numpy_operand_is_read_at_the_call():
    values = np.ones(5000)
    results = xp.ones(5000) + values, xp.sum(values), xp.matmul(values, values)
    values[:] = 9
    assert [float(result.max()) for result in results] == [2, 5000, 5000]


@exporting
@importing
@pytest.mark.parametrize("dtype", DTYPES)
def test_round_trip_keeps_address_strides_and_dtype(dtype, borrow, export, rng):
    values = random_values(rng, dtype, (6, 8))
    for view in (values, values.T, values[::-1, 1::3], values[2, 3, ...]):
        back = export(borrow(view))
        assert (back.ctypes.data, back.strides) == (view.ctypes.data, view.strides)
        assert_same(back, view)


@pytest.mark.cpu
@exporting
@importing
def test_empty_array_makes_the_round_trip(borrow, export):
    assert_same(export(borrow(np.zeros((3, 0), "int8"))), np.zeros((3, 0), "int8"))


@pytest.mark.cpu
@exporting
@pytest.mark.parametrize("make", [lambda: xp.zeros(4), lambda: xp.ones(4) - 1, lambda: computed(np.zeros(4))])
def test_writes_on_either_side_of_an_export_show_at_once(make, export):
    x = make()
    shared = export(x)
    x += 1
    assert shared.tolist() == [1, 1, 1, 1]
    x[...] = 2
    x[1] = 3
    x[2:] = xp.arange(2)
    assert shared.tolist() == [2, 3, 0, 1]
    shared[0] = 7
    assert (x * 1).tolist() == [7, 3, 0, 1]


@importing
def test_writes_on_either_side_of_a_borrowing_show_at_once(borrow):
    values = np.zeros((2, 2))
    x = borrow(values.T)
    x += 1
    x[0, 1] = 5
    assert values.tolist() == [[1, 1], [5, 1]]
    values[0] = 7
    assert (x * 1).tolist() == [[7, 5], [7, 1]]


@pytest.mark.cpu
@exporting
@pytest.mark.parametrize("size", [4, 100_000])
def test_ops_recorded_before_and_during_an_export_ignore_later_writes(size, export):
    x = computed(np.ones(size))
    before = x * 2, x.copy(), x.sum()
    shared = export(x[1:])
    during = x * 2, x.copy(), x.sum(), x[1], x[-2:] + xp.zeros((9, 1)), x @ x
    shared[:] = 50
    assert [float(result.max()) for result in before + during] == [2, 1, size, 2, 1, size, 1, 1, size]


@pytest.mark.cpu
@exporting
def test_export_outlives_its_array_and_is_never_reused(export):
    x = xp.arange(1000.0)
    shared = export(x)
    x = x + 1
    xp.eval(x, *(xp.full(1000, -1.0) * i for i in range(5)))
    del x
    assert_same(shared, np.arange(1000.0))


@importing
def test_borrowed_buffer_is_never_reused_and_is_let_go(borrow):
    values = np.ones(1000)
    xp.eval(borrow(values) + 1)
    assert (values == 1).all()
    view, alive = borrow(values)[5:], weakref.ref(values)
    del values
    assert alive() is not None
    assert float(view.sum()) == 995
    del view
    gc.collect(0)
    assert alive() is None


@pytest.mark.cpu
@exporting
@pytest.mark.plans
def test_array_fuses_again_when_its_export_ends(export):
    x = computed(np.ones(100))
    export(x)
    with counting() as growth:
        xp.eval((x + 1) * 2)
    assert growth["kernels_launched"] == 1


@pytest.mark.cpu
@exporting
def test_export_of_a_computed_array_copies_nothing(export):
    x = computed(np.ones((30, 30)))
    with counting() as growth:
        assert np.shares_memory(export(x), export(x.T[3:]))
    assert growth["allocations"] == 0


@importing
def test_read_only_memory_stays_read_only(borrow):
    values = np.frombuffer(bytes(32))
    x = borrow(values)
    with pytest.raises(ValueError, match="read-only"):
        x[0] = 1
    assert not np.asarray(x).flags.writeable
    assert (x + 1).tolist() == [1] * 4


def test_copies_can_be_asked_for():
    x, values = xp.zeros(3), np.zeros(3)
    for duplicate in (np.array(x), np.from_dlpack(x, device="cpu", copy=True), np.asarray(x, dtype="float32")):
        duplicate[0] = 1
    xp.from_dlpack(values, copy=True)[0] = 1
    xp.from_dlpack(x, copy=True)[0] = 1
    assert x.tolist() == values.tolist() == [0, 0, 0]


@pytest.mark.parametrize(
    ("source", "dtype"),
    [
        ([1, 2], None),
        (1.5, None),
        (np.zeros(2, ">f4"), None),
        (np.zeros(9, "u1")[1:].view("f4"), None),
        (np.zeros(2), "float32"),
    ],
)
def test_sharing_that_needs_a_copy_is_refused(source, dtype):
    with pytest.raises(ValueError, match="asarray"):
        xp.asarray(source, dtype=dtype, copy=False)


def test_dlpack_reports_the_cpu():
    assert xp.ones(1, device="cpu").__dlpack_device__() == (1, 0)


def test_numpy_functions_accept_arrays():
    x = xp.asarray([3.0, 1.0, 2.0]) * 2
    assert np.concatenate([x, x]).tolist() == [6, 2, 4] * 2
    assert (np.sort(x).tolist(), np.sum(x), np.mean(x), np.hypot(x, 0).tolist()) == ([2, 4, 6], 12, 4, [6, 2, 4])


@pytest.mark.cpu
def test_numpy_writes_through_out_and_in_place_operators():
    x, values = xp.zeros(2), np.ones(2)
    earlier = x + 1
    np.add(values, 2, out=x)
    values += x
    assert (x.tolist(), values.tolist(), earlier.tolist()) == ([3, 3], [4, 4], [1, 1])


def test_any_numpy_array_is_an_operand_and_is_read_at_once():
    x = xp.ones(3)
    records = np.zeros(3, [("flag", "u1"), ("value", "f8")])
    records["value"] = values = np.arange(3.0)
    for operand in (values.copy(), values[::-1].copy()[::-1], values.astype(">f8"), records["value"]):
        total = x + operand
        operand[...] = 9
        assert total.tolist() == [1, 2, 3]
