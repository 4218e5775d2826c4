"""Memory, the cache on disk, and processes."""

import os
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from gpus import FIRST, KIND, ONE_KERNEL, on_gpu

import fusible as xp
from helpers import counting, output_of


def test_memory_that_is_freed_stays_in_the_pool():
    x = on_gpu(np.ones(1 << 20))
    with counting() as growth:
        del x
    assert growth["live_bytes"] == -(8 << 20)
    xp.synchronize()
    assert xp.stats()["cached_bytes"] >= 8 << 20


def test_running_out_of_memory_leaves_arrays_usable():
    x = on_gpu(np.arange(4.0))
    with pytest.raises(MemoryError, match=FIRST):
        xp.eval(xp.broadcast_to(x, (1 << 36, 4)) + 1)
    assert (x + 1).tolist() == [1, 2, 3, 4]


def test_kernels_are_cached_on_disk_and_a_damaged_one_is_compiled_again(tmp_path):
    folder = tmp_path / KIND
    folder.mkdir()
    for age in (1, 2):
        with open(folder / f"{age}.kernel", "wb") as file:
            file.truncate(200 << 20)
        os.utime(folder / f"{age}.kernel", (1000 - age, 1000 - age))
    assert output_of(ONE_KERNEL, FUSIBLE_CACHE_DIR=str(tmp_path)) == "[2.0, 3.0] 1"
    assert output_of(ONE_KERNEL, FUSIBLE_CACHE_DIR=str(tmp_path)) == "[2.0, 3.0] 0"
    (entry,) = set(folder.iterdir()) - {folder / "1.kernel", folder / "lock"}  # the oldest went, to make room
    whole = entry.read_bytes()
    for damaged in (whole[:-9], whole[:-9] + b"?" + whole[-8:]):
        entry.write_bytes(damaged)
        assert output_of(ONE_KERNEL, FUSIBLE_CACHE_DIR=str(tmp_path)) == "[2.0, 3.0] 1"
        assert entry.read_bytes() == whole


def test_processes_that_start_together_compile_a_kernel_once(tmp_path):
    folders = {"FUSIBLE_CACHE_DIR": str(tmp_path), "POCL_CACHE_DIR": str(tmp_path)}
    with ThreadPoolExecutor(4) as pool:
        outputs = pool.map(lambda _: output_of(ONE_KERNEL, **folders), range(4))
    assert sorted(outputs) == ["[2.0, 3.0] 0"] * 3 + ["[2.0, 3.0] 1"]


def test_a_cache_that_cannot_be_written_is_done_without(tmp_path):
    (tmp_path / "file").touch()
    assert output_of(ONE_KERNEL, FUSIBLE_CACHE_DIR=str(tmp_path / "file")) == "[2.0, 3.0] 1"


def test_a_forked_child_gets_a_clear_error_and_keeps_the_cpu():
    source = f"""
        import os, warnings
        devices = xp.__array_namespace_info__().devices
        warnings.simplefilter("ignore")
        x, spare = xp.asarray([1.0], device="{KIND}"), xp.asarray([2.0], device="{KIND}")
        if os.fork() == 0:
            del spare
            try:
                x.tolist()
            except RuntimeError as error:
                print("spawn" in str(error), (xp.ones(1) + 1).tolist(), "{FIRST}" in devices())
            xp.synchronize()
        else:
            os.wait()
            print(x.tolist())
    """
    assert output_of(source).splitlines() == ["True [2.0] False", "[1.0]"]


def test_the_environment_chooses_the_default_device():
    assert output_of("pending = xp.ones(2) + 1; print(pending.device)", FUSIBLE_DEVICE=KIND) == FIRST


def test_a_process_may_end_with_work_still_queued(tmp_path):
    source = "x = xp.ones(1 << 20)\nfor _ in range(20):\n    x = xp.sqrt(x + 1)\n    xp.eval(x)"
    assert output_of(source, FUSIBLE_DEVICE=KIND, FUSIBLE_CACHE_DIR=str(tmp_path)) == ""
