"""Times single statements under the runner against plain NumPy, at several sizes. A ratio above 1 is a gain."""

import argparse
import statistics
import time
from collections.abc import Callable
from typing import Any

import numpy as np

from fusible._runner import gates, hosts

SETUP = """
rng = np.random.default_rng(0)
x, y, z, out = rng.random((4, n)) + 0.5
f, g = x.astype(np.float32), y.astype(np.float32)
i, j = rng.integers(1, 1000, (2, n))
u, v = i.astype(np.uint8), j.astype(np.uint8)
c, mask, order, table = x + 1j * y, x > 1, rng.permutation(n), rng.random(1000)
knots = np.linspace(0, 2, 1000)
side = int(n**0.5)
m, k = rng.random((2, side, side))
row, points = m[0].copy(), rng.random((n // 3 + 1, 3))
"""

STATEMENTS = """
x + y
x * 2.0 + y
x * y + z * 2.0 - 1.0
f * g + f
f * g + f * 2.0 - 1.0
i * j + i
i % 7
i // j
x % 0.3
(i << 2) ^ j
u * v + u
u * 0.5 + v
u.astype(np.float32) * 2
c * c + c
c * c
c * 2.0
c**2 + c
abs(c) * 2 + x
np.exp(1j * x)
x / y
x ** 2 + y ** 2
x ** 3
x ** 1.5
f ** 1.5
np.sqrt(x)
np.sqrt(x * x + y * y)
np.exp(x)
np.exp(f)
np.log(x)
np.log(f)
np.sin(x)
np.sin(f)
np.tan(x)
np.tanh(x)
np.tanh(f)
np.arctan(x)
np.arccos(x - 1)
np.arctan2(x, y)
np.hypot(x, y)
np.log10(x)
np.log1p(x)
np.cosh(x)
np.cbrt(x)
np.exp(-x * x / 2)
np.maximum(x - 1, 0)
(x > 1) & (y < 1)
np.where(mask, x, y)
np.where(x > 1, x * y, 0.0)
np.clip(x, 0.7, 1.2)
np.clip(x * y, 0.7, 1.2)
np.roll(x, 1) + np.roll(x, -1) - 2 * x
np.roll(m, 1, axis=1)
np.roll(m, 1, 0) + np.roll(m, 1, 1) - 2 * m
np.outer(row, row)
m - np.outer(row, row)
row[:, None] - row
m.T + k
m.T * 2 + k.T
points * table[:3] + 1
x[::2] * y[::2] + 1
m[2:, 1:-1] + m[:-2, 1:-1] + m[1:-1, 2:] + m[1:-1, :-2]
k[1:-1, 1:-1] = (m[2:, 1:-1] + m[:-2, 1:-1] + m[1:-1, 2:] + m[1:-1, :-2]) / 4
m[1:-1] = (m[2:] + m[:-2]) / 2
out[:] = x + y
out += x
out += 0.001 * x
out *= 1.0
x.sum()
f.sum()
i.sum()
mask.sum()
(x * y).sum()
np.sum((x - y) ** 2)
x.mean()
x.std()
x.max()
np.abs(x - y).max()
m.sum(axis=0)
m.sum(axis=1)
m.max(axis=0)
m.max(axis=1)
m.std(axis=0)
points.sum(axis=1)
points.max(axis=1)
points.mean(axis=0)
(points * points).sum(axis=1)
np.linalg.norm(points, axis=1)
points.argmin(axis=1)
(points > 0.9).any(axis=1)
np.nanmean(x)
np.pad(m, 1)
np.gradient(m)
np.diff(x)
np.round(x, 2)
np.radians(x)
np.nan_to_num(x)
np.isclose(x, y)
np.repeat(x, 3)
np.unique(i)
np.unique(x)
np.histogram(x, 50)
np.cross(points, points)
np.interp(x, knots, table)
np.searchsorted(knots, x)
np.polyval(table[:4], x)
np.cumsum(x)
np.cumsum(m, axis=0)
np.sort(x)
np.argsort(x, kind="stable")
np.nonzero(mask)
x[mask]
x[x > 1]
x[x > 0]
x[order]
table[i]
table[u]
i[: side * side].reshape(side, side) @ j[:side]
i @ j
np.maximum(m @ k + row, 0)
""".strip().splitlines()


def timer(statement: str, arrays: dict[str, Any], compiled: Callable[[str, str], Any]) -> Callable[[int], float]:
    """A function that gives the seconds for one pass of the statement, out of so many."""
    space = dict(arrays)
    names = ", ".join(f"{name}={name}" for name in space if not name.startswith("_"))
    loop = f"for _ in range(passes):\n        {statement}"
    source = f"def run(passes, {names}):\n    start = clock()\n    {loop}\n    return (clock() - start) / passes"
    exec(compiled(source, "<statement>"), space)
    run: Callable[[int], float] = space["run"]
    return run


def ratio(statement: str, size: int, seconds: float) -> float:
    arrays: dict[str, Any] = {"np": np, "n": size, "clock": time.perf_counter}
    exec(SETUP, arrays)  # both get the same, since NumPy's speed depends on their alignment
    plain = timer(statement, arrays, lambda source, path: compile(source, path, "exec"))
    ours = timer(statement, arrays, gates.compiled)
    passes = max(2, int(seconds / min(plain(1), plain(1))))
    rounds = [(plain(passes), ours(passes)) for _ in range(5)]
    return min(theirs for theirs, _ in rounds) / min(own for _, own in rounds)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--sizes", default="9,1100,2500,5000,10000,20000,70000,150000,1000000")
    parser.add_argument("--only", default="", help="the statements that contain this text")
    parser.add_argument("--seconds", type=float, default=0.003, help="for each round")
    options = parser.parse_args()
    sizes = [int(size) for size in options.sizes.split(",")]
    hosts.install()
    print("".join(f"{size:>9}" for size in sizes))
    rows = []
    for statement in (one for one in STATEMENTS if options.only in one):
        rows.append([ratio(statement, size, options.seconds) for size in sizes])
        print("".join(f"{one:9.2f}" for one in rows[-1]), "", statement, flush=True)
    for name, summary in ("geometric mean", statistics.geometric_mean), ("worst", min):
        print("".join(f"{summary(column):9.2f}" for column in zip(*rows, strict=True)), "", name)


if __name__ == "__main__":
    main()
