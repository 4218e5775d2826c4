"""Time steps on a grid far larger than a cache. Run `measure.py --workloads steps --libraries jax.jit,fusible`."""

from typing import Any

import numpy as np

from workloads import Results, Workload, collector, put, repeat, uniform

WORKLOADS: dict[str, Workload] = {}
workload = collector(WORKLOADS)


def smoothed(u: Any) -> Any:
    return 0.2 * (u[1:-1, 1:-1] + u[2:, 1:-1] + u[:-2, 1:-1] + u[1:-1, 2:] + u[1:-1, :-2])


@workload(lambda rng, s: [uniform(rng, (4096 * s, 4096), np.float64)])
def heat_steps(xp: Any, start: Any) -> Results:
    """Fifty steps on 128 MiB."""
    return (repeat(lambda u: put(u, np.s_[1:-1, 1:-1], smoothed(u)), xp.asarray(start, copy=True), 50),)


@workload(lambda rng, s: [uniform(rng, (4096 * s, 4096), np.float64)])
def padded_steps(xp: Any, start: Any) -> Results:
    """The same with zeros at the edge and no write, which is how JAX is quickest."""
    return (repeat(lambda u: xp.pad(smoothed(u), 1), start, 50),)
