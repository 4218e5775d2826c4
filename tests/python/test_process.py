"""Settings, threads, fork, signals and exit."""

import itertools
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import fusible as xp
from helpers import BACKENDS, assert_same, computed, output_of, run_script, settings

# Keeps another thread inside large kernels until the process ends.
BUSY_THREAD = """
    import threading
    started = threading.Event()
    def work():
        x = xp.asarray(np.ones(1_000_000))
        while True:
            xp.eval(xp.sin(x), x @ x)
            started.set()
    threading.Thread(target=work, daemon=True).start()
    started.wait()
"""


# ---- settings


def test_defaults_are_fusion_the_best_back_end_and_every_usable_cpu():
    script = """
        import os
        print(xp.get_fusion(), xp.get_cpu_backend(), xp.get_num_threads() - len(os.sched_getaffinity(0)))
    """
    assert output_of(script) == f"True {BACKENDS[-1]} 0"


def test_openmps_limit_lowers_the_default_thread_count():
    script = "print(xp.get_num_threads())"
    assert output_of(script, OMP_NUM_THREADS="1,4") == "1"
    assert output_of(script, OMP_NUM_THREADS="1", FUSIBLE_NUM_THREADS="3") == "3"
    assert (
        output_of(script, OMP_NUM_THREADS="many") == output_of(script, OMP_NUM_THREADS="999") == output_of(script)
    )


def test_environment_chooses_the_settings(tmp_path):
    script = """
        xp.eval(xp.asarray([1.0, 2.0]) * 2 + 1)
        print(xp.get_num_threads(), xp.get_fusion(), xp.get_cpu_backend(), xp.get_cache_dir())
        print(xp.stats()["kernels_launched"])
    """
    variables = {"FUSIBLE_NUM_THREADS": "5", "FUSIBLE_FUSION": "0", "FUSIBLE_CPU": "portable"}
    assert output_of(script, **variables, FUSIBLE_CACHE_DIR=str(tmp_path)) == f"5 False portable {tmp_path}\n2"


@pytest.mark.parametrize(
    ("name", "value"),
    [("NUM_THREADS", "0"), ("NUM_THREADS", "2x"), ("NUM_THREADS", "9" * 20), ("FUSION", "off"), ("CPU", "abacus")],
)
def test_bad_setting_in_the_environment_fails_the_import_by_name(name, value):
    process = run_script("", **{f"FUSIBLE_{name}": value})
    assert process.returncode == 1
    assert f"FUSIBLE_{name}" in process.stderr
    assert value in process.stderr


def test_functions_change_the_settings(tmp_path):
    before = xp.get_cache_dir()
    try:
        xp.set_cache_dir(tmp_path)
        with settings("portable", False, 3):
            now = xp.get_cpu_backend(), xp.get_fusion(), xp.get_num_threads(), xp.get_cache_dir()
    finally:
        xp.set_cache_dir(before)
    assert now == ("portable", False, 3, tmp_path)


def test_settings_can_change_while_work_is_pending():
    x = xp.arange(200_000)
    for step, choice in enumerate(itertools.product(BACKENDS, (True, False), (7, 1, 3)), 1):
        pending = x + 1
        with settings(*choice):
            xp.eval(pending)
            xp.synchronize()
            x = pending * 1
        assert int(x.sum()) == 199_999 * 100_000 + step * 200_000


def test_one_thread_starts_no_others():
    script = """
        import os
        before = len(os.listdir("/proc/self/task"))
        xp.eval(xp.exp(xp.arange(2e6)), xp.ones((300, 300)) @ xp.ones((300, 300)))
        print(len(os.listdir("/proc/self/task")) - before)
    """
    assert output_of(script, FUSIBLE_NUM_THREADS="1") == "0"


def test_callers_rounding_mode_neither_changes_results_nor_is_changed():
    script = """
        import ctypes, ctypes.util, platform
        libm = ctypes.CDLL(ctypes.util.find_library("m"))
        toward_zero = 0xC00 if platform.machine() == "x86_64" else 0xC00000
        values = np.arange(1.0, 500_000.0)
        expected = values / 10
        assert libm.fesetround(toward_zero) == 0
        got = np.asarray(xp.asarray(values) / 10)
        print(np.array_equal(got, expected), np.array_equal(values / 10, expected))
    """
    assert output_of(script, FUSIBLE_NUM_THREADS="3") == "True False"


# ---- threads


def test_threads_share_pending_arrays():
    base = xp.arange(300_000) * 2

    def work(scale):
        return [int(xp.sum(base * scale + i)) for i in range(20)]

    with ThreadPoolExecutor(6) as pool:
        results = list(pool.map(work, range(12)))
    assert results == [[299_999 * 300_000 * scale + 300_000 * i for i in range(20)] for scale in range(12)]


@pytest.mark.parametrize("width", [5, 100_000])
def test_threads_write_to_disjoint_views_at_once(width):
    x = xp.zeros((6, width))

    def work(row):
        view = x[row]
        for step in range(30):
            view += row
            view[step % 5] += 1
            assert float(view.sum()) == (step + 1) * (row * width + 1)
            assert np.asarray(view)[-1] >= row

    with ThreadPoolExecutor(6) as pool:
        list(pool.map(work, range(6)))
    assert_same(x, np.arange(6.0)[:, None] * 30 + 6 * (np.arange(width) < 5))


@pytest.mark.cpu
def test_threads_borrow_and_drop_numpy_memory_at_once():
    big = computed(np.ones(400_000))

    def work(value):
        return {float(xp.sum(xp.asarray(np.full(400_000, value), copy=False) * big)) for _ in range(20)}

    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(work, range(4))) == [{400_000 * value} for value in range(4)]


@pytest.mark.parametrize("work", ["xp.sum(xp.sin(x))", "xp.sort(x)", "m @ m", "xp.linalg.qr(m)[0]"])
def test_long_work_lets_other_python_threads_run(work):
    script = f"""
        import sys, threading, time
        x = xp.asarray(np.random.default_rng(0).random(2**20))
        m, turns = x.reshape(1024, 1024), [0]
        def count():
            while True:
                turns[0] += 1
                time.sleep(0)
        sys.setswitchinterval(1000)  # so the GIL changes hands only when it is let go
        threading.Thread(target=count, daemon=True).start()
        before = turns[0]
        for _ in range(100):
            if turns[0] == before:
                xp.eval({work})
        print(turns[0] > before)
    """
    assert output_of(script, FUSIBLE_NUM_THREADS="1") == "True"


# ---- fork, signals and exit


def test_forked_child_computes_while_another_thread_was_busy():
    script = """
    import os, signal, warnings
    warnings.simplefilter("ignore", DeprecationWarning)
    pending, square = xp.arange(1_000_000) * 2, xp.ones((200, 200))
    codes = []
    for _ in range(8):
        if (child := os.fork()) == 0:
            signal.alarm(60)
            right = int(pending.sum()) == 999_999_000_000 and float((square @ square).min()) == 200
            os._exit(0 if right else 1)
        codes.append(os.waitpid(child, 0)[1])
    print(set(codes), int(pending.max()))
    """
    assert output_of(BUSY_THREAD + script, FUSIBLE_NUM_THREADS="3") == "{0} 1999998"


@pytest.mark.parametrize("method", ["fork", "forkserver", "spawn"])
def test_multiprocessing_sends_pending_arrays_both_ways(method):
    script = f"""
        import multiprocessing, warnings
        warnings.simplefilter("ignore", DeprecationWarning)
        x = xp.arange(400_000)
        xp.eval(x * 3, xp.ones((300, 300)) @ xp.ones((300, 300)))  # so that the parent has threads
        with multiprocessing.get_context("{method}").Pool(2) as pool:
            results = pool.map(xp.square, [x + i for i in range(4)])
        print([np.array_equal(y, (np.arange(400_000) + i) ** 2) for i, y in enumerate(results)], type(results[0]))
    """
    assert output_of(script, FUSIBLE_NUM_THREADS="3") == "[True, True, True, True] <class 'fusible.Array'>"


def test_exit_is_silent_with_work_pending_and_memory_shared():
    script = """
        x = xp.asarray(np.ones(1_000_000), copy=False)
        pending, shared, cycle = xp.exp(xp.ones(2**50)), np.asarray(x + 1), []
        cycle += [cycle, x, xp.sum(xp.arange(10)), np.from_dlpack(x), x.__dlpack__()]
        print("done")
    """
    assert output_of(script, FUSIBLE_NUM_THREADS="3") == "done"


def test_arrays_work_in_atexit_handlers_while_another_thread_is_busy():
    script = """
    import atexit
    pending = xp.arange(1_000_000) + 1
    atexit.register(lambda: print(int(pending.sum())))
    """
    assert output_of(BUSY_THREAD + script, FUSIBLE_NUM_THREADS="3") == "500000500000"


def test_keyboard_interrupt_loses_nothing():
    script = """
        import signal
        signal.signal(signal.SIGALRM, signal.default_int_handler)
        x = xp.arange(300_000)
        for _ in range(20):
            try:
                signal.setitimer(signal.ITIMER_REAL, 0.003)
                while True:
                    x[1:] += 1
                    xp.eval(xp.sin(x))
            except KeyboardInterrupt:
                pass
        print(np.unique(np.diff(np.asarray(x[1:]))), int(x[0]))
    """
    assert output_of(script) == "[1] 0"
