"""DLPack on a GPU."""

import ctypes

import numpy as np
import pytest
from gpus import needs_stand_in, on_gpu

import fusible as xp
from helpers import DTYPES, assert_same, counting, random_values


class Producer:
    """Another library's array, as far as a consumer can tell."""

    def __init__(self, array):
        self.array = array

    def __dlpack_device__(self):
        return self.array.__dlpack_device__()

    def __dlpack__(self, **options):
        self.options = options
        return self.array.__dlpack__(**options)


def test_memory_is_shared_in_both_directions_with_no_copy_or_wait():
    x = on_gpu(np.arange(6.0))
    producer = Producer(x[::2])
    with counting() as growth:
        y = xp.from_dlpack(producer)
        earlier = y + 1
        y[1] = 9
        x[0] = 7
    assert (growth["host_to_device_copies"], growth["synchronizations"]) == (0, 0)
    assert (producer.__dlpack_device__(), producer.options["stream"], y.device) == ((2, 0), 1, "cuda:0")
    assert (x.tolist(), y.tolist(), earlier.tolist()) == ([7, 1, 9, 3, 4, 5], [7, 9, 4], [1, 3, 5])


def test_another_device_needs_a_copy():
    x = on_gpu(np.arange(3.0))
    assert_same(np.from_dlpack(x, device="cpu"), np.arange(3.0))
    assert xp.from_dlpack(np.ones(2), device="cuda").device == "cuda:0"
    assert xp.from_dlpack(Producer(x), device="cpu").tolist() == [0, 1, 2]
    with pytest.raises(BufferError):
        x.__dlpack__(dl_device=(1, 0), copy=False)
    with pytest.raises(ValueError, match="not a CUDA stream"):
        x.__dlpack__(stream=0)


@needs_stand_in
@pytest.mark.parametrize(
    ("stream", "waiting"), [(None, None), (1, None), (-1, None), (2, 2), (0x7F00_0000_0000,) * 2]
)
def test_the_consumers_stream_is_made_to_wait(stream, waiting):
    last_waiting = ctypes.CDLL("libcuda.so.1").stand_in_last_waiting_stream
    last_waiting.restype = ctypes.c_void_p
    on_gpu([1.0]).__dlpack__(stream=stream)
    assert last_waiting() == waiting


@needs_stand_in
def test_borrowed_memory_is_kept_until_the_kernels_that_read_it_have_run():
    xp.synchronize()
    with counting() as growth:
        y = xp.from_dlpack(Producer(on_gpu(np.ones(1024))))
        del y
    assert growth["live_bytes"] == 8192
    with counting() as growth:
        xp.synchronize()
    assert growth["live_bytes"] == -8192


@pytest.mark.parametrize("library", ["cupy", "torch"])
def test_exchange_with_another_library_on_a_stream_of_its_own(library, rng):
    other = pytest.importorskip(library)
    stream = other.cuda.Stream(non_blocking=True) if library == "cupy" else other.cuda.stream(other.cuda.Stream())
    size = 1 << 24  # large enough that work is still running when the exchange is made
    with stream:
        theirs = other.from_dlpack(xp.sqrt(xp.full(size, 9.0, device="cuda")) + 1)
        ours = xp.from_dlpack(theirs * 2)
    assert float(xp.sum(ours)) == 8 * size
    for dtype in DTYPES:
        values = random_values(rng, dtype, (3, 4))
        assert_same(xp.from_dlpack(other.from_dlpack(on_gpu(values).T)), values.T)
    x = on_gpu([1.0, 2.0])
    other.from_dlpack(x)[0] = 5
    assert x.tolist() == [5, 2]
