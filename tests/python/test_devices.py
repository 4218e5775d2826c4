"""What can be seen of devices and DLPack with no GPU. tests/gpu has the rest."""

import gc
import weakref

import numpy as np
import pytest

import fusible as xp
import fusible.numpy as fnp
from helpers import DTYPES, assert_same, counting, output_of, random_values, run_script


class OldProducer:
    """An array from before DLPack 1.0."""

    def __init__(self, array):
        self.__dlpack_device__ = array.__dlpack_device__
        self.__dlpack__ = lambda stream=None: array.__dlpack__(stream=stream)


def test_asking_for_a_gpu_names_what_is_missing(tmp_path):
    asked = run_script("xp.ones(1, device='cuda')", CUDA_VISIBLE_DEVICES="")
    assert "ValueError: device 'cuda' is not available: NVIDIA's driver" in asked.stderr
    by_default = run_script("", CUDA_VISIBLE_DEVICES="", FUSIBLE_DEVICE="cuda")
    assert "FUSIBLE_DEVICE: device 'cuda' is not available" in by_default.stderr
    hidden = {"CUDA_VISIBLE_DEVICES": "", "OCL_ICD_VENDORS": str(tmp_path)}
    assert output_of("print(xp.__array_namespace_info__().devices())", **hidden) == "('cpu',)"


@pytest.mark.parametrize("name", ["gpu", "cuda:", "cuda:-1", "cuda:1x", "cuda:256", "opencl:", "CPU", 0])
def test_a_name_that_is_no_device_is_refused(name):
    for use in (xp.set_default_device, xp.ones(1).to_device, lambda device: xp.asarray([1], device=device)):
        with pytest.raises(ValueError, match="unknown device"):
            use(name)


def test_inspection_lists_dtypes_by_kind():
    info = xp.__array_namespace_info__()
    assert set(info.dtypes()) == set(DTYPES) - {"float16"}
    assert info.dtypes(kind=("bool", "real floating")) == {
        name: np.dtype(name) for name in ("bool", "float32", "float64")
    }
    assert info.default_dtypes()["indexing"] == xp.argmax(xp.ones(1)).dtype
    assert xp.ones((1,) * info.capabilities()["max dimensions"]).size == 1
    with pytest.raises(ValueError, match="unknown kind"):
        info.dtypes(kind="floating")


@pytest.mark.parametrize("dtype", DTYPES)
def test_dlpack_keeps_dtypes_and_strides(dtype, rng):
    values = random_values(rng, dtype, (3, 4, 5))
    for view in (lambda x: x, lambda x: x.T[::-2], lambda x: x[:0], lambda x: x[1, 2, 3, ...]):
        for wrap in (lambda x: x, OldProducer):
            assert_same(np.from_dlpack(wrap(view(xp.asarray(values, device="cpu")))), view(values))
            assert_same(xp.from_dlpack(wrap(view(values))), view(values))


@pytest.mark.cpu
def test_dlpack_keeps_read_only_arrays_so():
    assert not np.from_dlpack(xp.broadcast_to(xp.ones(1), (3,))).flags.writeable
    with pytest.raises(BufferError, match="read-only"):
        xp.broadcast_to(xp.ones(1), (3,)).__dlpack__()
    values = np.ones(2)
    values.flags.writeable = False
    with pytest.raises(ValueError, match="read-only"):
        xp.from_dlpack(values)[0] = 2


@pytest.mark.parametrize("module", [xp, fnp])
def test_memory_that_is_not_known_to_be_writable_is_never_written(module):
    values = np.arange(4.0)
    x = module.from_dlpack(OldProducer(values))
    for write in (lambda: x.__iadd__(1), lambda: x[1:].fill(0), lambda: x.setflags(write=True)):
        with pytest.raises(ValueError, match=r"read-only|writable"):
            write()
    assert not np.asarray(x).flags.writeable
    xp.eval(module.from_dlpack(OldProducer(values)) + 1)  # a dying operand's buffer is not reused
    module.from_dlpack(OldProducer(values), copy=True)[0] = 9
    assert values.tolist() == [0, 1, 2, 3]
    values[0] = 5
    assert x.tolist() == [5, 1, 2, 3]


def test_an_array_on_the_cpu_has_no_cuda_array_interface():
    assert not hasattr(xp.ones(2, device="cpu"), "__cuda_array_interface__")


def test_dlpack_lets_go_of_memory():
    values = np.ones(3)
    alive = weakref.ref(values)
    x = xp.from_dlpack(values)
    del values
    assert alive() is not None
    del x
    gc.collect()
    assert alive() is None
    with counting() as growth:
        xp.ones(1000).__dlpack__(max_version=(1, 0))  # a capsule that nobody takes
        np.from_dlpack(xp.ones(1000), device="cpu")
    assert growth["live_bytes"] == 0


def test_dlpack_copies_memory_that_is_not_aligned():
    unaligned = np.zeros(9, "u1")[1:].view("f4")
    assert xp.from_dlpack(unaligned).tolist() == [0, 0]
    with pytest.raises(ValueError, match="aligned"):
        xp.from_dlpack(unaligned, copy=False)


def test_dlpack_refuses_what_the_cpu_cannot_give():
    with pytest.raises(BufferError):
        xp.ones(1).__dlpack__(dl_device=(8, 0))
    with pytest.raises(ValueError, match="no streams"):
        xp.ones(1, device="cpu").__dlpack__(stream=1)
