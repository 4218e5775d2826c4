"""The memory pool, contexts, and which libraries are opened."""

import ctypes
import os
import subprocess
import threading

import numpy as np
import pytest
from gpus import GPUS, ONE_KERNEL, needs_stand_in, needs_two_gpus

import fusible as xp
from helpers import output_of, run_script


@needs_stand_in
def test_the_pool_gives_memory_back_before_it_fails():
    for mebibytes in (40, 41):  # the second GPU has 64
        assert xp.asarray(np.ones(mebibytes << 20, "uint8"), device="cuda:1").size == mebibytes << 20


@needs_stand_in
def test_a_gpu_with_no_pools_works():
    assert output_of(ONE_KERNEL, FUSIBLE_CACHE_DIR=str(xp.get_cache_dir()), STAND_IN_NO_POOLS="1").startswith(
        "[2.0"
    )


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
