"""Times the programs of programs.py against NumPy, under the runner and with the import changed.

Each runs in a new process. A ratio above 1 is a gain, and the exit status is 1 if any result differs from NumPy's.
"""

import argparse
import pickle
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import Any

import numpy as np

import programs

RUNNER = ["-m", "fusible"]
WAYS = {"numpy": ([], "numpy"), "runner": (RUNNER, "numpy"), "import": ([], "fusible.numpy")}


def run(name: str, way: str, runs: int) -> tuple[list[float], list[Any]]:
    flags, module = WAYS[way]
    with tempfile.NamedTemporaryFile() as file:
        subprocess.run([sys.executable, *flags, programs.__file__, name, module, str(runs), file.name], check=True)
        times, results = pickle.loads(Path(file.name).read_bytes())
    return times, results


def agrees(got: list[Any], expected: list[Any], tolerance: float) -> bool:
    return all(
        (x.shape, x.dtype) == (y.shape, y.dtype)
        and np.abs(x.astype(float) - y).max() <= tolerance * np.abs(y).max()
        for x, y in zip(got, expected, strict=True)
    )


def start_seconds(flags: list[str], code: str) -> float:
    start = time.perf_counter()
    subprocess.run([sys.executable, *flags, "-c", code], check=True)
    return time.perf_counter() - start


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", type=lambda text: text.split(","), default=[*programs.PROGRAMS, "no_arrays"])
    parser.add_argument("--processes", type=int, default=3, help="for each way, in turns")
    parser.add_argument("--runs", type=int, default=3, help="in each process; the best counts")
    options = parser.parse_args()
    print(f"{'program':22}{'NumPy, s':>9}{'runner':>9}{'first run':>11}{'import':>9}")
    rows, wrong = [], False
    for name in options.only:
        turns = [{way: run(name, way, options.runs) for way in WAYS} for _ in range(options.processes)]
        best = {way: min(min(turn[way][0]) for turn in turns) for way in WAYS}
        first = {way: min(turn[way][0][0] for turn in turns) for way in WAYS}
        row = [best["numpy"] / best["runner"], first["numpy"] / first["runner"], best["numpy"] / best["import"]]
        tolerance = programs.PROGRAMS.get(name, (None, 0))[1]
        is_right = all(agrees(turn[way][1], turn["numpy"][1], tolerance) for turn in turns for way in WAYS)
        print(
            f"{name:22}{best['numpy']:9.3f}{row[0]:9.2f}{row[1]:11.2f}{row[2]:9.2f}{'' if is_right else '  WRONG'}"
        )
        rows += [row] if name in programs.PROGRAMS else []
        wrong |= not is_right
    if rows:
        means = map(statistics.geometric_mean, zip(*rows, strict=True))
        print("{:31}{:9.2f}{:11.2f}{:9.2f}".format("geometric mean, with arrays", *means))
    for code in "pass", "import numpy", "import numpy; numpy.sin(numpy.ones(9999))":
        theirs, ours = (
            min(start_seconds(flags, code) for _ in range(options.processes * 3)) for flags in ([], RUNNER)
        )
        print(f"the runner adds {(ours - theirs) * 1e3:.0f} ms to {theirs * 1e3:.0f} for: {code}")
    sys.exit(wrong)


if __name__ == "__main__":
    main()
