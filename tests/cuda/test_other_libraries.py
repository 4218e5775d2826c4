"""`asarray` of another library's GPU array, and the CUDA array interface."""

import ctypes
import weakref

import numpy as np
import pytest
from gpus import GPUS, needs_stand_in, on_gpu

import fusible as xp
import fusible.numpy as fnp
from helpers import assert_same, counting

VALUES = np.arange(12.0).reshape(3, 4)


class OnGpu:
    def __array__(self, dtype=None, copy=None):
        raise TypeError("it is on a GPU")


class WithDlpack(OnGpu):
    def __init__(self, array):
        self.__dlpack__, self.__dlpack_device__ = array.__dlpack__, array.__dlpack_device__


class WithInterface(OnGpu):
    def __init__(self, array, **changes):
        self.array, self.__cuda_array_interface__ = array, array.__cuda_array_interface__ | changes


def read_through_the_driver(address, count):
    values, driver, context = np.empty(count), ctypes.CDLL("libcuda.so.1"), ctypes.c_void_p()
    driver.cuDevicePrimaryCtxRetain(ctypes.byref(context), 0)
    driver.cuCtxSetCurrent(context)
    driver.cuMemcpyDtoH_v2(
        ctypes.c_void_p(values.ctypes.data), ctypes.c_uint64(address), ctypes.c_size_t(8 * count)
    )
    driver.cuCtxSetCurrent(None)
    return values.tolist()


@pytest.mark.parametrize("kind", [WithDlpack, WithInterface])
def test_it_is_copied_or_shared_on_its_own_gpu(kind):
    x = xp.asarray(VALUES, device=GPUS[-1])
    theirs = kind(x[::-1, 1::2])
    with counting() as growth:
        copies = [xp.asarray(theirs), xp.asarray(theirs, copy=True), fnp.array(theirs), xp.positive(theirs)]
        shared = [xp.asarray(theirs, copy=False), fnp.asarray(theirs)]
    assert (growth["device_to_host_copies"], growth["numpy_fallbacks"]) == (0, 0)
    assert {array.device for array in copies + shared} == {GPUS[-1]}
    shared[0][0, 0] = -1
    assert (float(x[2, 1]), float(shared[1][0, 0])) == (-1, -1)
    for copy in copies:
        assert_same(copy, VALUES[::-1, 1::2])
    moved = xp.asarray(kind(x[0]), dtype="int8", device="cpu")
    assert (moved.device, moved.dtype, moved.tolist()) == ("cpu", np.int8, [0, 1, 2, 3])
    assert xp.asarray(kind(x[:0])).shape == (0, 4)
    for options in ({"device": "cpu"}, {"dtype": "float32"}):
        with pytest.raises(ValueError, match="needs a copy"):
            xp.asarray(theirs, copy=False, **options)


def test_the_interface_gives_an_address_that_stays_right():
    x = on_gpu(VALUES) + 1
    interface = x.__cuda_array_interface__
    address, is_read_only = interface.pop("data")
    assert interface == {"version": 3, "shape": (3, 4), "typestr": "<f8", "strides": None, "stream": 1}
    assert (read_through_the_driver(address, 2), is_read_only) == ([1, 2], False)
    x += 1
    assert read_through_the_driver(address, 2) == [2, 3]
    turned = x.T[1:, ::-1].__cuda_array_interface__
    assert (turned["data"][0] - address, turned["strides"]) == (72, (8, -32))
    assert xp.broadcast_to(x, (2, 3, 4)).__cuda_array_interface__["data"] == (address, True)
    assert x[:0].__cuda_array_interface__["data"][0] == 0


def test_a_traced_array_has_no_interface():
    def has_it(x):
        assert not hasattr(x, "__cuda_array_interface__")
        return xp.sum(x)

    xp.grad(has_it)(on_gpu(VALUES))


def test_the_producer_is_held_and_its_read_only_memory_is_not_written():
    x = on_gpu(VALUES)
    theirs = WithInterface(x, data=(x.__cuda_array_interface__["data"][0], True))
    shared, alive = xp.asarray(theirs, copy=False), weakref.ref(theirs)
    del theirs
    xp.synchronize()
    assert alive() is not None
    with pytest.raises(ValueError, match="read-only"):
        shared[0] = 1
    del shared
    xp.synchronize()
    assert alive() is None


@needs_stand_in
@pytest.mark.parametrize(("stream", "ordered"), [(None, None), (1, None), (2, 2), (0x7F00_0000_0000,) * 2])
def test_work_waits_for_the_producers_stream_and_that_for_a_copy(stream, ordered):
    driver = ctypes.CDLL("libcuda.so.1")
    awaited, waiting = driver.stand_in_last_awaited_stream, driver.stand_in_last_waiting_stream
    awaited.restype = waiting.restype = ctypes.c_void_p
    theirs = WithInterface(on_gpu(VALUES), stream=stream)
    with counting() as growth:
        xp.asarray(theirs, copy=False)
        assert (awaited(), waiting()) == (ordered, None)
        xp.asarray(theirs)
        assert (awaited(), waiting()) == (ordered, ordered)
    assert growth["synchronizations"] == 0


@pytest.mark.parametrize(
    ("changes", "cause"),
    [
        ({"stream": 0}, "not a CUDA stream"),
        ({"mask": object()}, "mask"),
        ({"typestr": ">f8"}, "not one of Fusible's dtypes"),
        ({"strides": (12, 4)}, "multiples of 8 bytes"),
        ({"strides": (8,)}, "differ in length"),
        ({"data": (VALUES.ctypes.data, False)}, "no memory at the address"),
    ],
)
def test_an_interface_that_cannot_be_honoured_is_refused(changes, cause):
    with pytest.raises((TypeError, ValueError), match=cause):
        xp.asarray(WithInterface(on_gpu(VALUES), **changes))


@pytest.mark.parametrize("library", ["cupy", "torch"])
def test_exchange_with_a_real_library(library):
    other = pytest.importorskip(library)
    x = on_gpu(VALUES)
    theirs = (
        other.asarray(WithInterface(x)) if library == "cupy" else other.as_tensor(WithInterface(x), device="cuda")
    )
    theirs += 1
    assert_same(x, VALUES + 1)
    assert_same(xp.asarray(theirs * 2), 2 * VALUES + 2)
