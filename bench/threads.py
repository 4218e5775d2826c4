"""Times how little the user's threads wait for each other: `python threads.py`."""

import statistics
import time
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import numpy as np

import fusible as xp


def work(x: Any, calls: int) -> None:
    for _ in range(calls):
        xp.eval(xp.sum(xp.sin(x) * xp.exp(-x) + xp.tanh(x)))


def waits_for_an_element(pool: ThreadPoolExecutor) -> tuple[float, list[float]]:
    """How long one kernel takes in another thread, and each read of an element meanwhile."""
    line, other = xp.asarray(np.linspace(0, 1, 20_000)), xp.asarray(np.arange(1000.0))
    waits: list[float] = []
    start = time.perf_counter()
    kernel = pool.submit(lambda: xp.eval(xp.sum(xp.sin(line[:, None] * line))))
    while not kernel.done():
        time.sleep(0.001)
        before = time.perf_counter()
        float(other[len(waits) % 1000])
        waits.append(time.perf_counter() - before)
    kernel.result()
    return time.perf_counter() - start, sorted(waits)


def gain_from_two_threads(pool: ThreadPoolExecutor, size: int) -> float:
    arrays, calls = [xp.asarray(np.linspace(0, 1, size)) for _ in range(2)], 20_000_000 // size
    start = time.perf_counter()
    for x in arrays:
        work(x, calls)
    middle = time.perf_counter()
    list(pool.map(work, arrays, [calls] * 2))
    return (middle - start) / (time.perf_counter() - middle)


def main() -> None:
    with ThreadPoolExecutor(2) as pool:
        for threads in (xp.get_num_threads(), 1):
            xp.set_num_threads(threads)
            seconds, waits = waits_for_an_element(pool)
            times = f"median {statistics.median(waits) * 1e3:.3f} ms, worst {waits[-1] * 1e3:.3f} ms"
            print(f"x[i] beside a kernel of {seconds:.1f} s on {threads} threads: {times} in {len(waits)} reads")
        for size in (1_000_000, 100_000, 10_000):
            gains = sorted(gain_from_two_threads(pool, size) for _ in range(7))
            print(f"two threads, {size:,} elements: {gains[3]:.2f}x the work ({gains[0]:.2f} to {gains[-1]:.2f})")


if __name__ == "__main__":
    main()
