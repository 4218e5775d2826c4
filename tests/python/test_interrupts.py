"""Signals. Most work here would take hours, so a test that fails to stop it runs into its script's time limit."""

import pytest

from helpers import BACKENDS, output_of

PRELUDE = """
    import os, signal, threading
    signal.signal(signal.SIGINT, signal.default_int_handler)

    def stops(work):
        # The timer's thread can run only because a kernel lets go of the GIL.
        threading.Timer(0.3, os.kill, (os.getpid(), signal.SIGINT)).start()
        try:
            work()
        except KeyboardInterrupt:
            return True

    def slow(x, calls=60):
        for _ in range(calls):
            x = xp.gcd(x * 2654435761 + 1, x * 40503 + 2**61)
        return x
"""

ENDLESS = {
    "one long sum": "xp.sum(xp.sin(xp.arange(2.0**50)))",
    "a few long rows": "xp.max(xp.sin(xp.arange(2.0**48).reshape(4, -1)), axis=1)",
    "many rows": "xp.sum(xp.sin(xp.arange(2.0**42).reshape(-1, 2**20)), axis=1)",
    "columns": "xp.sum(xp.sin(xp.arange(2.0**46).reshape(-1, 64)), axis=0)",
}


@pytest.mark.parametrize("threads", ["1", "3"])
@pytest.mark.parametrize("backend", sorted({BACKENDS[0], BACKENDS[-1]}))
def test_ctrl_c_stops_a_reduction_which_stays_pending(backend, threads):
    script = f"""
    near = xp.arange(1_000_000) * 2
    for work in {list(ENDLESS.values())}:
        y = eval(work)
        print(stops(lambda: xp.eval(near, y)), "sin" in xp.explain(y), int(near.sum()))
    """
    lines = output_of(PRELUDE + script, FUSIBLE_NUM_THREADS=threads, FUSIBLE_CPU=backend).splitlines()
    assert lines == ["True True 999999000000"] * len(ENDLESS)


def test_ctrl_c_does_not_spoil_an_input_that_the_result_would_overwrite():
    script = """
    x = xp.asarray(np.arange(15_000_000))
    x = slow(x)
    before = xp.stats()["live_bytes"]
    print(stops(lambda: xp.eval(x)), xp.stats()["live_bytes"] - before)
    x = x[:3000].copy()
    print(x.tolist() == slow(xp.arange(3000)).tolist())
    """
    assert output_of(PRELUDE + script, FUSIBLE_NUM_THREADS="2") == "True 0\nTrue"


def test_ctrl_c_leaves_a_pending_write_pending():
    script = """
    x = xp.asarray(np.arange(15_000_000))
    x[1:] = slow(x[1:])
    print(stops(lambda: xp.eval(x)), "gcd" in xp.explain(x))
    """
    assert output_of(PRELUDE + script, FUSIBLE_NUM_THREADS="2") == "True True"


# A write to NumPy's memory runs at once.
def test_ctrl_c_leaves_no_write_half_done():
    script = """
    theirs = np.zeros(30_000_001, "int64")
    x = xp.asarray(theirs, copy=False)
    def write():
        x[1:] = slow(xp.arange(30_000_000))
    print(stops(write), bool(xp.any(x)))
    """
    assert output_of(PRELUDE + script, FUSIBLE_NUM_THREADS="2") == "True False"


def test_a_slow_write_that_is_not_interrupted_lands_whole():
    script = """
    a = np.arange(1_000_000)
    x = xp.asarray(a)
    x[::-2] = slow(x[::-2], 8)
    for _ in range(8):
        a[::-2] = np.gcd(a[::-2] * 2654435761 + 1, a[::-2] * 40503 + 2**61)
    print(np.array_equal(x, a))
    """
    assert output_of(PRELUDE + script, FUSIBLE_NUM_THREADS="1") == "True"


def test_ctrl_c_stops_a_compiled_loop():
    script = """
    climb = xp.compile(lambda x, top: xp.while_loop(lambda x: x < top, lambda x: x + 1, x))
    count = xp.compile(lambda x: xp.scan(lambda c, _: (c + 1, None), x, length=2**50)[0])
    start = xp.asarray(0.0)
    print(stops(lambda: climb(start, np.inf)), stops(lambda: count(start)), climb(start, 5.0).item())
    """
    assert output_of(PRELUDE + script) == "True True 5.0"


def test_what_any_handler_raises_stops_the_work():
    script = f"""
    def leave(*_):
        raise TimeoutError(int(xp.arange(1_000_000).sum()))
    signal.signal(signal.SIGALRM, leave)
    climb = xp.compile(lambda x: xp.while_loop(lambda x: x < np.inf, lambda x: x + 1, x))
    for work in (lambda: climb(xp.asarray(0.0)), lambda: float({ENDLESS["many rows"]}[0])):
        signal.setitimer(signal.ITIMER_REAL, 0.05)
        try:
            work()
        except TimeoutError as error:
            print(error)
    """
    assert output_of(PRELUDE + script, FUSIBLE_NUM_THREADS="3").split() == ["499999500000"] * 2


# Calls `action` each time that the engine looks for signals during `work`, which must be at least once. The timer
# is set again after each call, so work that began again each time would never end.
DURING = """
    def during(work, action):
        calls = []
        def handler(_, frame):
            if frame.f_code is work.__code__ and xp.stats()["kernels_launched"] == launched[0]:
                calls.append(action())
                launched[0] = xp.stats()["kernels_launched"]
            signal.setitimer(signal.ITIMER_REAL, 0.01)
        signal.signal(signal.SIGALRM, handler)
        launched = [xp.stats()["kernels_launched"]]
        signal.setitimer(signal.ITIMER_REAL, 0.01)
        work()
        signal.signal(signal.SIGALRM, lambda *_: None)  # Python complains of one that is ignored as it arrives
        signal.setitimer(signal.ITIMER_REAL, 0)
        assert calls, "no handler ran"
        return calls

    # An input of `slow(x, 8)` of at least this size, and a sample of its result from NumPy. The engine looks for
    # signals ten times a second, so the input is made long enough to keep this machine busy for half a second.
    import timeit
    xp.set_cpu_backend("portable")
    def sample(size):
        seconds = min(timeit.repeat(lambda: xp.eval(slow(xp.arange(20_000), 8)), number=1, repeat=5))
        a = np.arange(max(size, int(0.5 / seconds * 20_000)))
        expected = a[::997]
        for _ in range(8):
            expected = np.gcd(expected * 2654435761 + 1, expected * 40503 + 2**61)
        return a, xp.asarray(a), expected
"""


@pytest.mark.parametrize("threads", ["1", "3"])
def test_a_handler_may_compute_save_and_write_while_the_work_waits(threads, tmp_path):
    script = f"""
    a, x, expected = sample(800_000 * {threads})
    def checkpoint():
        xp.save({str(tmp_path / "x.npy")!r}, x)
        x[:5] = -1
        x[...] *= 2
        return int(xp.arange(1_000_000).sum())
    y = slow(x, 8)
    sums = during(lambda: xp.eval(y), checkpoint)
    print(set(sums), np.array_equal(y[::997], expected), int(x[0]), int(x[7]) == 7 << len(sums))
    """
    assert output_of(PRELUDE + DURING + script, FUSIBLE_NUM_THREADS=threads) == "{499999500000} True -2 True"


# The first is slow in the pass that writes, and the second in a kernel before it.
@pytest.mark.parametrize(
    ("value", "size"), [("slow(x, 8)", 2_600_000), ("(lambda y: y - y.min() // 2**62)(slow(x, 8))", 800_000)]
)
def test_a_write_lands_whole_though_a_handler_reads_and_writes_its_array(value, size):
    script = f"""
    a, x, expected = sample({size})
    out = xp.asarray(np.zeros(9 * len(a), "int64"))[: len(a) + 1]  # so small a part is written at once
    def write():
        out[1:] = {value}
    def count():
        out[0] += 1
        return out + 0
    earlier = during(write, count)
    print(np.array_equal(out[1::997], expected), int(out[0]) == len(earlier), int(earlier[0].sum()))
    """
    assert output_of(PRELUDE + DURING + script, FUSIBLE_NUM_THREADS="1") == "True True 1"


def test_a_handler_may_replace_the_array_that_is_being_read():
    script = """
    a, x, expected = sample(1_500_000)
    y = slow(x, 8)
    def replace():
        y[...] = x + 1
    read = []
    during(lambda: read.append(y[997]), replace)
    print(int(read[0]) in (998, expected[1]), np.array_equal(y, a + 1))
    """
    assert output_of(PRELUDE + DURING + script, FUSIBLE_NUM_THREADS="2") == "True True"


def test_a_handler_may_fork_and_wait_for_a_thread_that_uses_fusible():
    script = """
    from concurrent.futures import ThreadPoolExecutor
    def leave(*_):
        if os.fork() == 0:
            os._exit(int(xp.arange(1_000_000).sum()) % 251)
        with ThreadPoolExecutor() as pool:
            total = pool.submit(lambda: int(xp.arange(1_000_000).sum())).result()
        print(total, os.waitstatus_to_exitcode(os.wait()[1]) == total % 251)
        raise SystemExit
    import warnings
    warnings.simplefilter("ignore", DeprecationWarning)  # of a fork with threads
    signal.signal(signal.SIGALRM, leave)
    signal.setitimer(signal.ITIMER_REAL, 0.05)
    float(xp.sum(xp.sin(xp.arange(2.0**50))))
    """
    assert output_of(PRELUDE + script, FUSIBLE_NUM_THREADS="2") == "499999500000 True"
