"""`fusible.numpy` shares memory with NumPy in both directions, and neither front copies a large operand."""

import ctypes
import io
import threading
import tracemalloc
import weakref

import numpy as np
import pytest

import fusible as xp
import fusible.numpy as fnp
from helpers import DTYPES, assert_same, counting, random_values
from numpy_oracle import each

both_classes = pytest.mark.parametrize("make", [fnp.array, xp.asarray])


def kernels_for_a_chain(x):
    with counting() as growth:
        xp.eval((x + 1) * 2)
    return growth["kernels_launched"]


def test_asarray_shares_and_earlier_results_keep_their_values():
    theirs = np.zeros(5000)
    ours = fnp.asarray(theirs)
    before = ours + 1
    ours[1], theirs[2] = 5, 7
    ours += 1
    assert (theirs[:3].tolist(), ours[:3].tolist(), before[:3].tolist()) == ([1, 6, 8], [1, 6, 8], [1, 1, 1])


@each("""
np.asarray(a) | np.reshape(a, -1) | np.ravel(a) | np.transpose(a) | np.array_split(a, 1)[0] | np.flip(a)
np.real(a) | np.atleast_3d(a) | np.squeeze(a) | np.ascontiguousarray(a) | np.array(a, copy=None)
np.einsum("ij->ji", a)
""")
def test_write_through_a_view_reaches_a_mapped_file(call, tmp_path):
    np.save(file := tmp_path / "a.npy", np.zeros((2, 3)))
    mapped = fnp.load(file, mmap_mode="r+")
    eval(call, {"np": fnp, "a": mapped})[...] = 1
    mapped.flush()
    assert_same(np.load(file), np.ones((2, 3)))


@pytest.mark.cpu
@each("""
a @ v | v @ a.T | np.dot(a, v) | np.mean(a) | np.std(a[::2]) | np.asarray(a).max(0) | np.take(a, [1], 0)
np.shape(a) | np.zeros_like(a, shape=1) | np.searchsorted(a.ravel(), 1) | np.einsum("ij->i", a)
np.linalg.norm(a, axis=1) | xp.sum(a) | xp.matmul(a, v) | a @ xp.asarray(v) | xp.take(a, [1], axis=0)
xp.vecdot(a, a) | xp.compile(xp.max)(a) | x.__setitem__(slice(1, None), a[1:]) | np.mean(mapped) | xp.mean(mapped)
mapped @ v | np.asarray(mapped).sum()
""")
def test_large_operand_is_read_where_it_lies(call, tmp_path):
    a, v, x = np.ones((1000, 1000)), fnp.ones(1000), fnp.array(np.zeros((1000, 1000)))
    mapped = np.lib.format.open_memmap(tmp_path / "a.npy", "w+", shape=a.shape)
    tracemalloc.start()
    try:
        with counting() as growth:
            np.asarray(eval(call, {"np": fnp, "xp": xp, "a": a, "v": v, "x": x, "mapped": mapped}))
        assert growth["bytes_allocated"] + tracemalloc.get_traced_memory()[1] < a.nbytes / 8
    finally:
        tracemalloc.stop()


@each("""
xp.reshape(a, -1) | xp.permute_dims(a, (1, 0)) | xp.matrix_transpose(a) | xp.broadcast_to(a, (2, 100, 100))
xp.flip(a) | xp.broadcast_arrays(a, a)[0] | xp.expand_dims(a) | xp.squeeze(a, ()) | xp.moveaxis(a, 0, 1)
xp.unstack(a)[0] | xp.linalg.diagonal(a) | xp.einsum("ij->ji", a) | xp.diff(a, n=0) | xp.linalg.matrix_power(a, 1)
xp.pad(a, 0) | xp.clip(a) | xp.astype(a, a.dtype, copy=False) | xp.roll(a, 0) | xp.tile(a, 1) | xp.repeat(a, 1)
xp.concat([a]) | xp.stack([a]) | xp.meshgrid(a.ravel())[0] | xp.real(a) | xp.sum(a, axis=())
xp.fft.fftshift(a, axes=()) | xp.tril(a, k=100) | +xp.positive(a) | xp.linalg.matrix_transpose(a)
xp.full(a.shape, a) | xp.compile(lambda y: y)(a) | xp.vmap(lambda y: y)(a)
""")
def test_standards_functions_never_give_a_view_of_numpys_array(call):
    a = np.ones((100, 100))
    result = eval(call, {"xp": xp, "a": a})
    a[...] = 5
    assert float(result.max()) == 1


def test_array_that_only_we_hold_fuses_and_is_not_copied():
    theirs = np.ones(5000)
    ours, view = fnp.asarray(theirs[1:]), theirs[::2]
    assert kernels_for_a_chain(ours) == 2
    del theirs
    assert kernels_for_a_chain(ours) == 2
    del view
    assert kernels_for_a_chain(ours) == 1
    with counting() as growth:
        drawn = fnp.random.default_rng(0).random(5000)
    assert (growth["allocations"], kernels_for_a_chain(drawn)) == (0, 1)


@pytest.mark.parametrize("handle", [weakref.ref, memoryview, lambda a: a.ctypes, lambda a: a.flat])
def test_array_that_can_still_be_reached_is_not_taken_over(handle):
    theirs = np.ones(5000)
    ours, kept = fnp.asarray(theirs), handle(theirs)
    del theirs
    assert (kernels_for_a_chain(ours), kept is not None) == (2, True)


def test_memory_of_another_owner_is_never_taken_over():
    memory = bytearray(8 * 5000)
    ours = fnp.frombuffer(memory)
    before = ours + 1
    ours[...] = ours + 2
    memory[:8] = bytes(8)
    assert (np.frombuffer(memory)[:2].tolist(), ours[:2].tolist(), before[:2].tolist()) == ([0, 2], [0, 2], [1, 1])


@pytest.mark.cpu
def test_array_that_was_taken_over_can_be_shared_again():
    ours = fnp.asarray(np.ones(5000))
    before = ours * 2
    np.asarray(ours)[0] = 7
    assert (ours[0], before[0], ours.base) == (7, 2, None)


def test_threads_may_drop_numpys_array_while_it_is_read():
    wrong = []

    def work():
        for step in range(200):
            held = [np.full(20_000, float(step))]
            ours = fnp.asarray(held[0])
            dropper = threading.Thread(target=held.clear)
            dropper.start()
            ours += 1
            wrong.extend([step] * int((ours * 2).sum() != 40_000 * (step + 1)))
            dropper.join()

    threads = [threading.Thread(target=work) for _ in range(3)]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()
    assert wrong == []


@pytest.mark.cpu
@both_classes
@pytest.mark.parametrize("dtype", DTYPES)
def test_buffer_describes_the_elements_as_numpys_does(dtype, make, rng):
    values = random_values(rng, dtype, (4, 6))
    for index in (..., np.s_[::-1, ::2], np.s_[0, 0, ...]):
        ours, theirs = memoryview(make(values)[index]), memoryview(values[index])
        for name in ("format", "shape", "strides", "readonly"):
            assert getattr(ours, name) == getattr(theirs, name)
        assert ours.tobytes() == theirs.tobytes()


@pytest.mark.cpu
@both_classes
def test_buffer_shares_until_it_is_released(make):
    x = make(np.ones(5000))
    before = x * 2
    io.BytesIO(np.array([3.0]).tobytes()).readinto(x)
    with memoryview(x) as view:
        during = x * 2
        view[1] = 4
    assert ([float(y[i]) for y in (x, before, during) for i in (0, 1)], kernels_for_a_chain(x)) == (
        [3, 4, 2, 2, 6, 2],
        1,
    )


def test_read_only_array_and_lazy_scalar_refuse_a_write_through_a_buffer():
    with pytest.raises(TypeError):
        io.BytesIO(bytes(8)).readinto(fnp.broadcast_to(fnp.ones(1), 1))
    with pytest.raises(BufferError):
        memoryview(xp.ones(2).sum())


@pytest.mark.cpu
@both_classes
@pytest.mark.parametrize("address_of", [lambda x: x.ctypes.data, lambda x: x.__array_interface__["data"][0]])
def test_address_stays_valid_while_the_array_lives(address_of, make):
    x = make(np.ones(5000))
    element = ctypes.c_double.from_address(address_of(x[1:]))
    x[...] = x * 3
    before = x + 1
    assert element.value == 3
    element.value = 9
    assert (float(x[1]), float(before[1])) == (9, 4)


def test_array_over_a_buffer_writes_to_it():
    memory = bytearray(24)
    fnp.ndarray((2,), "f8", memory, offset=8)[:] = 7
    assert np.frombuffer(memory).tolist() == [0, 7, 7]


@both_classes
@pytest.mark.filterwarnings("ignore:you are shuffling")
@pytest.mark.parametrize("generator", [np.random.default_rng, np.random.RandomState])
@pytest.mark.parametrize("shape", [(9,), (9, 2), (40, 3, 2), (3, 5000)])
def test_numpys_own_shuffle_is_right(shape, generator, make):
    theirs = np.arange(np.prod(shape)).reshape(shape)
    ours = make(theirs)
    for x in (theirs, ours):
        generator(5).shuffle(x)
    assert_same(ours, theirs)


def test_pythons_own_swap_of_two_rows_does_what_it_does_in_numpy():
    theirs, ours = np.eye(3), fnp.eye(3)
    for x in (theirs, ours):
        x[0], x[1] = x[1], x[0]
    assert_same(ours, theirs)
