"""Systems that withhold something: memory, threads, or the right to run generated code."""

import errno
import platform
import subprocess
import sys
import textwrap

import pytest

from helpers import output_of


def test_memory_limit_raises_memory_error_and_the_process_goes_on():
    script = """
        import resource
        x = xp.arange(2**22) + 0
        xp.eval(x)
        used = int(open("/proc/self/statm").read().split()[0]) * resource.getpagesize()
        resource.setrlimit(resource.RLIMIT_AS, (used + 2**28, resource.getrlimit(resource.RLIMIT_AS)[1]))
        results = [x + i for i in range(20)]
        try:
            xp.eval(*results)
        except MemoryError:
            print([int(results.pop()[1]) for _ in range(20)] == list(range(20, 0, -1)))
    """
    assert output_of(script, FUSIBLE_NUM_THREADS="2") == "True"


@pytest.mark.parametrize("spare_mebibytes", [1, 20, 45, 80, 130])
def test_every_kind_of_op_gives_its_result_or_memory_error_near_a_limit(spare_mebibytes):
    script = f"""
        import resource
        a = np.arange(2.0**21)[::-1]
        square = a[: 2**18].reshape(512, 512) % 7 + np.eye(512) * 4096
        def works(lib):
            x, i, m = lib.asarray(a), lib.asarray(a.astype(int)), lib.asarray(square)
            return x, [
                lambda: x * 2, lambda: m @ m, lambda: lib.linalg.solve(m, m), lambda: lib.sort(x),
                lambda: lib.argsort(x), lambda: lib.cumulative_sum(x), lambda: x[i], lambda: x[x > 5],
                lambda: lib.linalg.inv(lib.reshape(m, (-1, 32, 32)) + 9999 * lib.eye(32)),
                lambda: lib.concat([x, x]), lambda: lib.sum(m, axis=0),
            ]
        expected = [work().reshape(-1)[-3:].tolist() for work in works(np)[1]]
        x, ours = works(xp)
        used = int(open("/proc/self/statm").read().split()[0]) * resource.getpagesize()
        unlimited = resource.getrlimit(resource.RLIMIT_AS)
        for limit in ((used + {spare_mebibytes} * 2**20, unlimited[1]), unlimited):
            resource.setrlimit(resource.RLIMIT_AS, limit)
            for work, values in zip(ours, expected):
                try:
                    assert np.allclose(xp.reshape(work(), -1)[-3:].tolist(), values)
                except MemoryError:
                    assert limit is not unlimited
        print(np.array_equal(x, a))
    """
    assert output_of(script, FUSIBLE_NUM_THREADS="2") == "True"


# Makes one system call fail in this process, if its third argument has one of some bits, as a sandbox would.
FORBID = """
    import ctypes, struct

    def forbid(number, bits, error):
        load, if_equal, if_any_bit, give = 0x20, 0x15, 0x45, 0x06
        steps = [(load, 0, 0, 0), (if_equal, 0, 3, number), (load, 0, 0, 32), (if_any_bit, 0, 1, bits)]
        steps += [(give, 0, 0, 0x50000 + error), (give, 0, 0, 0x7FFF0000)]
        code = ctypes.create_string_buffer(b"".join(struct.pack("HBBI", *step) for step in steps))
        no_new_privileges, set_seccomp, filtered = 38, 22, 2
        libc = ctypes.CDLL(None)
        assert libc.prctl(no_new_privileges, *map(ctypes.c_ulong, (1, 0, 0, 0))) == 0
        assert libc.prctl(set_seccomp, ctypes.c_ulong(filtered), struct.pack("HP", 6, ctypes.addressof(code))) == 0
"""
MPROTECT = {"x86_64": 10, "aarch64": 226}[platform.machine()]
NO_EXECUTABLE_MEMORY = (
    FORBID
    + f"""
    forbid({MPROTECT}, 4, {errno.EACCES})
"""
)
SQUARES = """
    x = xp.arange(300_000)
    print(int(xp.sum(x * x)) == sum(i * i for i in range(300_000)))
"""


def test_system_that_forbids_executable_memory_gets_the_portable_back_end():
    script = """
    import fusible as xp
    print(xp.get_cpu_backend())
    try:
        xp.set_cpu_backend("avx2")
    except ValueError as error:
        print("executable memory" in str(error))
    """
    command = [sys.executable, "-c", textwrap.dedent(NO_EXECUTABLE_MEMORY + script + SQUARES)]
    assert subprocess.check_output(command, env={}, text=True).split() == ["portable", "True", "True"]


def test_kernels_still_run_when_executable_memory_is_forbidden_later():
    assert output_of(NO_EXECUTABLE_MEMORY + SQUARES) == "True"


def test_kernels_run_when_no_thread_can_be_started():
    script = """
    import os, resource
    used = int(open("/proc/self/statm").read().split()[0]) * resource.getpagesize()
    resource.setrlimit(resource.RLIMIT_AS, (used + 2**21, resource.getrlimit(resource.RLIMIT_AS)[1]))
    threads = len(os.listdir("/proc/self/task"))
    """
    after = """
    print(len(os.listdir("/proc/self/task")) - threads)
    """
    assert output_of(script + SQUARES + after, FUSIBLE_NUM_THREADS="4") == "True\n0"


def test_more_threads_than_openblas_was_built_for_stay_out_of_it():
    script = """
        x = xp.asarray(np.ones((640, 640), "float32"))
        print(float((x @ xp.broadcast_to(x, (256, 640, 640)))[-1, -1, -1]))
    """
    assert output_of(script, FUSIBLE_NUM_THREADS="256") == "640.0"
