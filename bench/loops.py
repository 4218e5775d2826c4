"""Times Python loops, plain and under `fusible.loops`, and the time that compiling them takes."""

import math
import time
from collections.abc import Callable
from typing import Any

import numpy as np

import fusible

CALLS = 4


def edit_distance(a: Any, b: Any) -> Any:
    table = np.add.outer(np.arange(len(a) + 1), np.arange(len(b) + 1))
    for i in range(1, len(a) + 1):
        for j in range(1, len(b) + 1):
            table[i, j] = min(
                table[i - 1, j] + 1, table[i, j - 1] + 1, table[i - 1, j - 1] + (a[i - 1] != b[j - 1])
            )
    return table


def insertion_sort(given: Any) -> Any:
    a = given.copy()
    for i in range(1, len(a)):
        value, j = a[i], i - 1
        while j >= 0 and a[j] > value:
            a[j + 1] = a[j]
            j -= 1
        a[j + 1] = value
    return a


def sieve(n: int) -> Any:
    is_prime = np.ones(n, bool)
    for i in range(2, n):
        if is_prime[i]:
            for j in range(i * i, n, i):
                is_prime[j] = False
    return is_prime


def smoothing(a: Any) -> Any:
    result, level = np.empty_like(a), 0
    for i, value in enumerate(a):
        result[i] = level = 0.9 * level + 0.1 * value
    return result


def escape_times(rows: int, columns: int) -> Any:
    result = np.zeros((rows, columns), int)
    for y in range(rows):
        for x in range(columns):
            c, z, k = complex(x / 100 - 2, y / 100 - 1), 0j, 0
            while abs(z) < 2 and k < 50:
                z, k = z * z + c, k + 1
            result[y, x] = k
    return result


def window_means(a: Any) -> Any:
    result = np.zeros_like(a)
    for i in range(1, a.shape[0] - 1):
        for j in range(1, a.shape[1] - 1):
            result[i, j] = a[i - 1 : i + 2, j - 1 : j + 2].mean()
    return result


def pair_forces(places: Any) -> Any:
    forces = np.zeros_like(places)
    for i in range(len(places)):
        for j in range(i):
            d = places[i] - places[j]
            pull = d / np.sum(d * d) ** 1.5
            forces[i] -= pull
            forces[j] += pull
    return forces


def slope(y: Any) -> Any:
    return np.array([y[1], -math.sin(y[0]) - 0.1 * y[1]])


def pendulum(steps: int) -> Any:
    path, y, h = np.empty((steps, 2)), np.array([1.0, 0.0]), 0.01
    for i in range(steps):
        path[i] = y = y + h * slope(y + h / 2 * slope(y))
    return path


def short_inner_loop(a: Any) -> Any:
    """The outer loop is outside the subset, and the inner one is too short to gain."""
    totals = []
    for _ in range(20_000):
        total = 0
        for k in range(3):
            total += a[k]
        totals.append(total)
    return totals


def long_integers(n: int) -> Any:
    """Every turn needs more than 64 bits."""
    state = 1
    for i in range(n):
        state = (state * 6364136223846793005 + i) % 2305843009213693951
    return state


def timed(function: Callable[..., Any], arguments: tuple[Any, ...]) -> tuple[float, Any]:
    start = time.perf_counter()
    result = function(*arguments)
    return time.perf_counter() - start, result


def main() -> None:
    rng = np.random.default_rng(0)
    cases: dict[Callable[..., Any], tuple[Any, ...]] = {
        edit_distance: tuple(rng.integers(0, 4, (2, 500))),
        insertion_sort: (rng.random(1500),),
        sieve: (500_000,),
        smoothing: (rng.random(500_000),),
        escape_times: (200, 300),
        window_means: (rng.random((150, 150)),),
        pair_forces: (rng.random((150, 3)),),
        pendulum: (20_000,),
        short_inner_loop: (rng.random(3),),
        long_integers: (300_000,),
    }
    print(f"{'':18}{'plain, ms':>10}{'first call':>12}{'later':>9}{'compiling, ms':>15}")
    for function, arguments in cases.items():
        ours, before = fusible.loops(function), fusible.stats()["compile_seconds"]
        pairs = [(timed(function, arguments), timed(ours, arguments)) for _ in range(CALLS)]
        if not all(np.array_equal(plain[1], own[1]) for plain, own in pairs):
            raise SystemExit(f"{function.__name__} gives another result")
        plain, times = min(plain[0] for plain, _ in pairs), [own[0] for _, own in pairs]
        ratios = f"{plain / times[0]:11.2f}x{plain / min(times):8.2f}x"
        compiling = fusible.stats()["compile_seconds"] - before
        print(f"{function.__name__:18}{plain * 1e3:10.1f}{ratios}{compiling * 1e3:15.2f}")


if __name__ == "__main__":
    main()
