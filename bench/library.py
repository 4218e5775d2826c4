"""The ops that are library calls or plain data movement, on large inputs. NumPy is their peer:

measure.py --workloads library --libraries numpy,fusible
"""

from typing import Any

import numpy as np

from workloads import N, Results, Workload, collector, uniform

WORKLOADS: dict[str, Workload] = {}
workload = collector(WORKLOADS)


@workload(lambda rng, s: [uniform(rng, N // 2, np.float64)])
def sort(xp: Any, x: Any) -> Results:
    return (xp.sort(x),)


@workload(lambda rng, s: [uniform(rng, (4096, 1024), np.float32)])
def sort_rows(xp: Any, x: Any) -> Results:
    return (xp.sort(x, axis=-1),)


@workload(lambda rng, s: [uniform(rng, N // 4, np.float64)])
def argsort(xp: Any, x: Any) -> Results:
    return (xp.argsort(x),)


@workload(lambda rng, s: [uniform(rng, N, np.float64)])
def cumulative_sum(xp: Any, x: Any) -> Results:
    return (xp.cumulative_sum(x),)


@workload(lambda rng, s: [uniform(rng, N, np.float64), rng.integers(0, N, N // 2)])
def take(xp: Any, x: Any, indices: Any) -> Results:
    return (xp.take(x, indices),)


@workload(lambda rng, s: [uniform(rng, (N // 256, 256), np.float32), rng.integers(0, N // 256, N // 256)])
def take_rows(xp: Any, x: Any, indices: Any) -> Results:
    return (xp.take(x, indices, axis=0),)


@workload(lambda rng, s: [uniform(rng, N, np.float64), rng.random(N) < 0.5])
def boolean_index(xp: Any, x: Any, mask: Any) -> Results:
    return (x[mask],)


@workload(lambda rng, s: [uniform(rng, N, np.float64), rng.random(N) < 0.999])
def boolean_index_dense(xp: Any, x: Any, mask: Any) -> Results:
    return (x[mask],)


@workload(lambda rng, s: [uniform(rng, N // 2, np.float64) for _ in range(3)])
def concat(xp: Any, a: Any, b: Any, c: Any) -> Results:
    return (xp.concat([a, b, c]),)


@workload(lambda rng, s: [uniform(rng, (1500, 1500), np.float64) for _ in range(2)])
def matmul(xp: Any, a: Any, b: Any) -> Results:
    return (a @ b,)


@workload(
    lambda rng, s: [uniform(rng, (1500, 1500), np.float64) + 100 * np.eye(1500), uniform(rng, 1500, np.float64)],
    1e-9,
)
def solve(xp: Any, a: Any, b: Any) -> Results:
    return (xp.linalg.solve(a, b),)
