"""Time steps on a grid far larger than any cache. Run it with `measure.py --workloads steps`."""

from typing import Any

import numpy as np

from workloads import Results, Workload, collector, put, repeat, uniform

WORKLOADS: dict[str, Workload] = {}
workload = collector(WORKLOADS)


@workload(lambda rng, s: [uniform(rng, (4096 * s, 4096), np.float64)])
def heat_steps(xp: Any, start: Any) -> Results:
    """Fifty steps on 128 MiB."""

    def step(u: Any) -> Any:
        mean = 0.2 * (u[1:-1, 1:-1] + u[2:, 1:-1] + u[:-2, 1:-1] + u[1:-1, 2:] + u[1:-1, :-2])
        return put(u, np.s_[1:-1, 1:-1], mean)

    return (repeat(step, xp.asarray(start, copy=True), 50),)
