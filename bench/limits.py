"""How near the workloads come to this machine's limits: a copy's bandwidth, and twice one thread's speed.

It also shows the planning and compiling in each first call, and the cost of ten times the size.
"""

import statistics
import time
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

import fusible
from workloads import WORKLOADS

xp: Any = fusible

MEMORY_BOUND = ["reciprocal", "linear_mix", "adam", "stencil", "symmetrize"]
COMPUTE_BOUND = ["power", "gcd_lcm", "haversine", "black_scholes"]
SCALED = ["gate", "softmax", "standardize", "stencil"]

Call = Callable[[], tuple[Any, ...]]


def inputs_of(name: str, scale: int = 1) -> list[Any]:
    return [xp.asarray(a) for a in WORKLOADS[name].inputs(np.random.default_rng(1), scale)]


def seconds(call: Call) -> float:
    times = []
    for _ in range(15):
        start = time.perf_counter()
        xp.eval(*call())
        times.append(time.perf_counter() - start)
    return statistics.median(times)


def bytes_allocated(call: Call) -> int:
    before = xp.stats()["bytes_allocated"]
    xp.eval(*call())
    return int(xp.stats()["bytes_allocated"] - before)


def share_of_copy(call: Call, inputs: list[Any]) -> float:
    """The workload's speed against a copy that reads and writes as many bytes in all."""
    moved = sum(a.size * a.dtype.itemsize for a in (*inputs, *call()))
    source = xp.asarray(np.ones(moved // 8, np.float32))
    return seconds(lambda: (source.copy(),)) / seconds(call)


def gain_from_threads(call: Call) -> float:
    threads = xp.get_num_threads()
    xp.set_num_threads(1)
    alone = seconds(call)
    xp.set_num_threads(2)
    together = seconds(call)
    xp.set_num_threads(threads)
    return alone / together


def main() -> None:
    print(f"{'':22}{'ms compiling':>14}{'of a copy':>12}{'2 threads':>12}{'10x: time':>12}{'memory':>9}")
    for name, work in WORKLOADS.items():
        inputs = inputs_of(name)
        call = partial(work.run, xp, *inputs)
        before = xp.stats()["compile_seconds"]
        xp.eval(*call())
        row = f"{name:22}{(xp.stats()['compile_seconds'] - before) * 1e3:14.2f}"
        row += f"{share_of_copy(call, inputs):12.0%}" if name in MEMORY_BOUND else " " * 12
        row += f"{gain_from_threads(call):11.2f}x" if name in COMPUTE_BOUND else " " * 12
        if name in SCALED:
            large = partial(work.run, xp, *inputs_of(name, 10))
            row += f"{seconds(large) / seconds(call):11.1f}x{bytes_allocated(large) / bytes_allocated(call):8.1f}x"
        print(row.rstrip(), flush=True)


if __name__ == "__main__":
    main()
