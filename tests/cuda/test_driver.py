"""The memory pool, the cache on disk, and processes."""

import ctypes
import os
import subprocess
import threading

import numpy as np
import pytest
from gpus import GPUS, needs_stand_in, needs_two_gpus, on_gpu

import fusible as xp
from helpers import counting, output_of, run_script

ONE_KERNEL = """
    total = xp.asarray([1.0, 2.0], device="cuda") + 1
    print(total.tolist(), xp.stats()["kernels_compiled"])
"""


def test_memory_that_is_freed_stays_in_the_pool():
    x = on_gpu(np.ones(1 << 20))
    with counting() as growth:
        del x
    assert growth["live_bytes"] == -(8 << 20)
    xp.synchronize()
    assert xp.stats()["cached_bytes"] >= 8 << 20


def test_running_out_of_memory_leaves_arrays_usable():
    x = on_gpu(np.arange(4.0))
    with pytest.raises(MemoryError, match="cuda:0"):
        xp.eval(xp.broadcast_to(x, (1 << 36, 4)) + 1)
    assert (x + 1).tolist() == [1, 2, 3, 4]


@needs_stand_in
def test_the_pool_gives_memory_back_before_it_fails():
    for mebibytes in (40, 41):  # the second GPU has 64
        assert xp.asarray(np.ones(mebibytes << 20, "uint8"), device="cuda:1").size == mebibytes << 20


@needs_stand_in
def test_a_gpu_with_no_pools_works():
    assert output_of(ONE_KERNEL, FUSIBLE_CACHE_DIR=str(xp.get_cache_dir()), STAND_IN_NO_POOLS="1").startswith(
        "[2.0"
    )


def test_kernels_are_cached_on_disk_and_a_damaged_one_is_compiled_again(tmp_path):
    folder = tmp_path / "cuda"
    folder.mkdir()
    for age in (1, 2):
        with open(folder / f"{age}.kernel", "wb") as file:
            file.truncate(200 << 20)
        os.utime(folder / f"{age}.kernel", (1000 - age, 1000 - age))
    assert output_of(ONE_KERNEL, FUSIBLE_CACHE_DIR=str(tmp_path)) == "[2.0, 3.0] 1"
    assert output_of(ONE_KERNEL, FUSIBLE_CACHE_DIR=str(tmp_path)) == "[2.0, 3.0] 0"
    (entry,) = set(folder.iterdir()) - {folder / "1.kernel"}  # the oldest went, to keep within the bound
    whole = entry.read_bytes()
    for damaged in (whole[:-9], whole[:-9] + b"?" + whole[-8:]):
        entry.write_bytes(damaged)
        assert output_of(ONE_KERNEL, FUSIBLE_CACHE_DIR=str(tmp_path)) == "[2.0, 3.0] 1"
        assert entry.read_bytes() == whole


def test_a_cache_that_cannot_be_written_is_done_without(tmp_path):
    (tmp_path / "file").touch()
    assert output_of(ONE_KERNEL, FUSIBLE_CACHE_DIR=str(tmp_path / "file")) == "[2.0, 3.0] 1"


def test_a_forked_child_gets_a_clear_error_and_keeps_the_cpu():
    source = """
        import os, warnings
        warnings.simplefilter("ignore")
        x, spare = xp.asarray([1.0], device="cuda"), xp.asarray([2.0], device="cuda")
        if os.fork() == 0:
            del spare
            try:
                x.tolist()
            except RuntimeError as error:
                print("spawn" in str(error), (xp.ones(1) + 1).tolist(), xp.__array_namespace_info__().devices())
            xp.synchronize()
        else:
            os.wait()
            print(x.tolist())
    """
    assert output_of(source).splitlines() == ["True [2.0] ('cpu',)", "[1.0]"]


def test_the_environment_chooses_the_default_device():
    assert output_of("pending = xp.ones(2) + 1; print(pending.device)", FUSIBLE_DEVICE="cuda") == "cuda:0"


def test_a_missing_gpu_is_named():
    with pytest.raises(ValueError, match=f"'cuda:99' is not available: the driver has {len(GPUS)} GPU"):
        xp.ones(1, device="cuda:99")


@needs_two_gpus
@pytest.mark.parametrize("theirs", [None, 0])
def test_a_threads_context_is_put_back(theirs):
    driver, contexts = ctypes.CDLL("libcuda.so.1"), [ctypes.c_void_p(), ctypes.c_void_p(1)]

    def work():
        if theirs is not None:
            driver.cuDevicePrimaryCtxRetain(ctypes.byref(contexts[0]), theirs)
            driver.cuCtxSetCurrent(contexts[0])
        x = xp.asarray([[2.0]], device=GPUS[1])
        assert (x @ x).tolist() == [[4]]
        del x
        driver.cuCtxGetCurrent(ctypes.byref(contexts[1]))

    thread = threading.Thread(target=work)
    thread.start()
    thread.join()
    assert contexts[1].value == contexts[0].value


# ---- which of NVIDIA's libraries are opened

OPENED = """
    print(*sorted({line.split()[-1] for line in open("/proc/self/maps") if FOLDER in line}))
"""
NVRTC = """
    int nvrtcGetNumSupportedArchs(int* count) { *count = 2; return 0; }
    int nvrtcGetSupportedArchs(int* numbers) { numbers[0] = 70; numbers[1] = 90; return 0; }
    int nvrtcVersion, nvrtcGetErrorString, nvrtcCreateProgram, nvrtcDestroyProgram, nvrtcCompileProgram;
    int nvrtcGetProgramLogSize, nvrtcGetProgramLog, nvrtcGetCUBINSize, nvrtcGetCUBIN;
"""


def make_library(path, source="", *options):
    path.parent.mkdir(parents=True, exist_ok=True)
    command = [os.environ.get("CXX", "g++"), "-shared", "-fPIC", f"-Wl,-soname,{path.name}", "-o", path, *options]
    subprocess.run([*command, "-x", "c", "-"], input=source, text=True, check=True)
    return str(path)


def before(variable, folder):
    return {variable: f"{folder}{os.pathsep}{os.environ[variable]}"}


def opened_under(folder, source, **variables):
    return output_of(f"\n    FOLDER = {str(folder)!r}\n    {source}{OPENED}", **variables).splitlines()


@needs_stand_in
def test_a_wheel_is_preferred_to_the_library_path(tmp_path):
    for major in (12, 13):
        make_library(tmp_path / f"libnvrtc.so.{major}", NVRTC)
    assert opened_under(tmp_path, "xp.ones(1, device='cuda')", **before("LD_LIBRARY_PATH", tmp_path)) == []


@needs_stand_in
def test_a_wheel_gets_its_dependencies_from_wheels(tmp_path):
    wheel = tmp_path / "nvidia" / "cu13" / "lib"
    needed = make_library(wheel / "libcublasLt.so.13")
    make_library(tmp_path / "libcublasLt.so.13")
    blas = make_library(wheel / "libcublas.so.13", "", "-Wl,--no-as-needed", needed)
    source = "import pytest; x = xp.ones((9, 9), device='cuda'); pytest.raises(RuntimeError, xp.eval, x @ x)"
    variables = before("LD_LIBRARY_PATH", tmp_path) | before("PYTHONPATH", tmp_path)
    assert opened_under(
        tmp_path, source, **variables, STAND_IN_SKIP_NVRTC="1", FUSIBLE_CACHE_DIR=str(tmp_path / "cache")
    ) == [f"{blas} {needed}"]


@needs_stand_in
def test_a_card_that_cuda_13_dropped_gets_the_libraries_of_12(tmp_path):
    nvrtc = make_library(tmp_path / "nvidia" / "cuda_nvrtc" / "lib" / "libnvrtc.so.12", NVRTC)
    variables = {"STAND_IN_VOLTA": "1", **before("PYTHONPATH", tmp_path)}
    assert opened_under(tmp_path, "xp.ones(1, device='cuda:0')", **variables) == []
    assert opened_under(tmp_path, "print(xp.ones(1, device='cuda:1').device)", **variables) == ["cuda:1", nvrtc]
    make_library(tmp_path / "nvidia" / "cublas" / "lib" / "libcublas.so.12")
    source = "x = xp.asarray(np.ones((9, 9)), device='cuda:1'); xp.eval(x @ x)"
    assert "libcublas.so.12 is too old" in run_script(source, **variables).stderr
