"""Times the planning and code generation of new kernels: random chains of 20 ops, each never seen before."""

import random
import statistics
from collections.abc import Callable
from typing import Any

import fusible

xp: Any = fusible

OPS = 20
Link = Callable[[Any, Any], Any]
ARITHMETIC: list[Link] = [
    lambda a, b: a + b,
    lambda a, b: a * b,
    lambda a, b: a - 0.5,
    lambda a, b: a / 3,
    lambda a, b: xp.sqrt(a),
    xp.maximum,
]
MATH: list[Link] = [lambda a, b: xp.exp(a), lambda a, b: xp.log(a), lambda a, b: xp.tanh(a), lambda a, b: xp.sin(a)]


def compile_milliseconds(links: list[Link], dtype: Any, rng: random.Random) -> float:
    x, y = xp.ones(4000, dtype), xp.ones(4000, dtype)  # too long for the small tier
    xp.eval(x, y)
    result = x
    for link in rng.choices(links, k=OPS):
        result = link(result, y)
    before = xp.stats()
    xp.eval(result)
    after = xp.stats()
    if after["kernels_compiled"] != before["kernels_compiled"] + 1:
        raise RuntimeError("the chain was not one new kernel")
    return float(after["compile_seconds"] - before["compile_seconds"]) * 1e3


def main() -> None:
    rng = random.Random(0)
    print(f"{f'ms for a new kernel of {OPS} ops':44}{'median':>8}{'90th percentile':>17}")
    for label, links in (("arithmetic", ARITHMETIC), ("40% exp, log, tanh and sin", ARITHMETIC + MATH)):
        for dtype in (xp.float32, xp.float64):
            times = [compile_milliseconds(links, dtype, rng) for _ in range(200)]
            deciles = statistics.quantiles(times, n=10)
            print(f"{f'{label}, {dtype}':44}{deciles[4]:8.3f}{deciles[8]:17.3f}")


if __name__ == "__main__":
    main()
