"""Ctrl-C. The work here would take hours, so a test that fails to stop it runs into its script's time limit."""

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
    x = xp.asarray(np.arange(30_000_000))
    x = slow(x)
    before = xp.stats()["live_bytes"]
    print(stops(lambda: xp.eval(x)), xp.stats()["live_bytes"] - before)
    x = x[:3000].copy()
    print(x.tolist() == slow(xp.arange(3000)).tolist())
    """
    assert output_of(PRELUDE + script, FUSIBLE_NUM_THREADS="2") == "True 0\nTrue"


def test_ctrl_c_leaves_no_write_half_done():
    script = """
    x = xp.asarray(np.zeros(30_000_001, "int64"))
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


def test_a_handler_of_the_users_own_runs_after_the_work_has_finished():
    script = """
    heard = []
    signal.signal(signal.SIGINT, lambda *_: heard.append(1))
    y = slow(xp.arange(400_000))
    timer = threading.Timer(0.02, os.kill, (os.getpid(), signal.SIGINT))
    timer.start()
    xp.eval(y)
    timer.join()
    print(heard, y[:50].tolist() == slow(xp.arange(50)).tolist())
    """
    assert output_of(PRELUDE + script, FUSIBLE_NUM_THREADS="1") == "[1] True"
