"""What is particular to OpenCL: finding devices, its memory, and DLPack."""

import ctypes
import importlib
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from gpus import on_gpu

import fusible as xp
from helpers import assert_same, counting, output_of, run_script


def test_the_command_lists_each_device_and_what_it_lacks():
    listing = subprocess.run(
        [Path(sys.executable).with_name("fusible"), "devices"], capture_output=True, text=True, check=True
    ).stdout
    first, narrow = listing.split("opencl:0: ")[1].split("opencl:1: ")
    assert listing.startswith("cpu: ")
    assert "Portable Computing Language" in first
    assert "lacks float64" in narrow.split("opencl:2: ")[0]
    assert "float64" not in first


def test_gpus_come_before_cpus():
    source = "print(['float64' in xp.__array_namespace_info__().dtypes(device=f'opencl:{i}') for i in range(3)])"
    assert run_script(source, PRETEND="--n").stdout.strip() == "[False, True, True]"


def test_a_missing_device_or_driver_is_named(tmp_path):
    with pytest.raises(ValueError, match="'opencl:9' is not available: OpenCL has 3 devices"):
        xp.ones(1, device="opencl:9")
    asked = run_script("xp.ones(1, device='opencl')", OCL_ICD_VENDORS=str(tmp_path))
    assert "device 'opencl' is not available: no OpenCL driver has a device" in asked.stderr


def test_memory_is_given_back_before_an_array_is_refused():
    def allocate(mebibytes):
        return xp.asarray(np.ones(mebibytes << 20, "uint8"), device="opencl:1")  # it has 64, and 48 for one array

    for mebibytes in (30, 47, 40):
        kept = None
        kept = allocate(mebibytes)
    for mebibytes in (30, 49):
        with pytest.raises(MemoryError, match="opencl:1"):
            allocate(mebibytes)
    assert int(kept[-1]) == 1


def test_a_loop_over_growing_arrays_keeps_little():
    source = """
        for mebibytes in range(20, 60, 4):
            xp.asarray(np.empty(mebibytes << 20, "uint8"), device="opencl")
        print(xp.stats()["cached_bytes"] >> 20)
    """
    host = int(output_of(source.replace("opencl", "cpu")))
    assert 56 <= int(output_of(source)) - host <= 56 + 64


def test_a_long_queue_ends_with_the_right_value():
    x = on_gpu([0.0, 1.0])
    with counting() as growth:
        for _ in range(1000):
            x = x + 1
            xp.eval(x)
    assert (growth["synchronizations"], x.tolist()) == (0, [1000, 1001])


def test_dlpack_gives_a_buffer_of_opencls_with_an_offset():
    x = on_gpu(np.arange(64.0))
    capsule = x[3:].__dlpack__()
    pointer_in = ctypes.PYFUNCTYPE(ctypes.c_void_p, ctypes.py_object, ctypes.c_char_p)(
        ("PyCapsule_GetPointer", ctypes.pythonapi)
    )
    words = (ctypes.c_uint64 * 6).from_address(pointer_in(capsule, b"dltensor"))
    size, memory_size = ctypes.c_size_t(), 0x1102
    ask = ctypes.CDLL("libOpenCL.so.1").clGetMemObjectInfo
    assert ask(ctypes.c_void_p(words[0]), memory_size, ctypes.c_size_t(8), ctypes.byref(size), None) == 0
    assert (x.__dlpack_device__(), size.value, words[5]) == ((4, 0), 512, 24)


def test_dlpack_shares_with_fusible_and_copies_for_the_cpu():
    x = on_gpu(np.arange(6.0))
    y = xp.from_dlpack(x[1::2])
    y[1] = 9
    assert (y.device, x.tolist()) == ("opencl:0", [0, 1, 2, 9, 4, 5])
    assert_same(np.from_dlpack(y, device="cpu"), np.array([1.0, 9, 5]))
    assert not hasattr(x, "__cuda_array_interface__")
    with pytest.raises(ValueError, match="no streams"):
        x.__dlpack__(stream=1)


def test_factorizations_and_transforms_go_through_the_host(rng):
    a = rng.normal(size=(5, 5))
    with counting() as growth:
        results = xp.linalg.inv(on_gpu(a)), xp.fft.rfft(on_gpu(a))
    assert ({x.device for x in results}, growth["host_fallbacks"]) == ({"opencl:0"}, 2)
    for got, expected in zip(results, (np.linalg.inv(a), np.fft.rfft(a)), strict=True):
        np.testing.assert_allclose(np.asarray(got), expected, atol=1e-12)


def test_a_step_of_the_demo_brings_only_two_numbers_to_the_host(rng, monkeypatch):
    monkeypatch.syspath_prepend(Path(__file__).parents[2] / "examples")
    kmeans = importlib.import_module("kmeans")
    points = rng.normal(size=(5000, 3)).astype("float32")
    xp.set_default_device("opencl")
    ours = xp.asarray(points)
    with counting() as growth:
        step, has_moved = kmeans.iterate(xp, ours, ours[:16])
    assert [growth[name] for name in ("device_to_host_copies", "host_to_device_copies", "host_fallbacks")] == [
        2,
        0,
        0,
    ]
    assert has_moved
    assert kmeans.disagreement(points, step.in_numpy(), kmeans.iterate(np, points, points[:16])[0]) is None
