"""Times NPBench's NumPy programs under `python` and `python -m fusible`, and its Numba versions.

    python bench/npbench.py CHECKOUT [--preset M] [--only REGEX] [--rounds N] [--numba PYTHON]

Each version has a process of its own, and the best of its calls counts. Results must agree with NumPy's within the
suite's tolerances.
"""

import argparse
import copy
import importlib
import json
import math
import pickle
import re
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import Any

# The programs that loop in Python over elements or short slices.
LOOPING = """adi cholesky crc16 durbin gramschmidt lu ludcmp nussinov scattering_self_energies seidel_2d spmv symm
    syr2k syrk trisolv trmm"""
SECONDS = 1.5  # after which no further call starts, once there have been two
MOST_CALLS = 10


def _listed(value: Any) -> list[Any]:
    return [] if value is None else list(value) if isinstance(value, tuple | list) else [value]


def _agrees(expected: Any, got: Any, about: dict[str, Any]) -> bool:
    import numpy as np

    if np.allclose(expected, got, about.get("rtol", 1e-5), about.get("atol", 1e-8)):
        return True
    return bool(np.linalg.norm(expected - got) / np.linalg.norm(expected) < about.get("norm_error", 1e-5))


def _time_one(checkout: str, info: str, preset: str, version: str, results: str) -> None:
    """Prints the first time, the best, and whether the results agree with those that the first run saved."""
    import numpy as np

    sys.path.insert(0, checkout)
    about = json.loads(Path(info).read_text())["benchmark"]
    stem = f"npbench.benchmarks.{about['relative_path'].replace('/', '.')}.{about['module_name']}"
    data = dict(about["parameters"][preset])
    np.random.seed(0)
    if start := about.get("init"):
        values = getattr(importlib.import_module(stem), start["func_name"])(*map(data.get, start["input_args"]))
        data.update(zip(start["output_args"], _listed(values), strict=True))
    function = getattr(importlib.import_module(f"{stem}_{version}"), about["func_name"])
    times = list[float]()
    while len(times) < 2 or (len(times) < MOST_CALLS and sum(times[1:]) < SECONDS):
        own = data | {name: copy.copy(data[name]) for name in about["array_args"]}
        began = time.perf_counter()
        result = function(*(own[name] for name in about["input_args"]))
        times.append(time.perf_counter() - began)
    outputs = [*_listed(result), *(own[name] for name in about["output_args"])]
    if not Path(results).exists():
        Path(results).write_bytes(pickle.dumps(outputs))
    pairs = zip(pickle.loads(Path(results).read_bytes()), outputs, strict=False)
    print(json.dumps([times[0], min(times), all(_agrees(*pair, about) for pair in pairs)]))


def _measure(python: list[str], *words: object) -> tuple[float, float] | None:
    """None if it fails or does not validate."""
    done = subprocess.run(
        [*python, __file__, "--one", *map(str, words)], capture_output=True, text=True, check=False
    )
    first, best, is_valid = json.loads(done.stdout.splitlines()[-1]) if done.returncode == 0 else (0, 0, False)
    return (first, best) if is_valid else None


def _mean(ratios: list[float]) -> str:
    return f"{math.exp(sum(map(math.log, ratios)) / len(ratios)):.2f}x on {len(ratios)}" if ratios else "nothing"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("checkout", type=Path)
    parser.add_argument("--preset", default="M")
    parser.add_argument("--only", default="", metavar="REGEX")
    parser.add_argument("--rounds", type=int, default=1, help="how often NumPy and the runner take turns")
    parser.add_argument("--numba", metavar="PYTHON", help="an interpreter that has Numba and SciPy")
    options = parser.parse_args()

    ours, theirs = dict[str, float](), dict[str, float]()
    print(f"{'':26}{'NumPy, ms':>10}{'runner':>9}{'first call':>12}{'Numba':>9}")
    for info in sorted(options.checkout.glob("bench_info/*.json")):
        about = json.loads(info.read_text())["benchmark"]
        if not re.search(options.only, name := about["module_name"]):
            continue
        files = options.checkout.glob(f"npbench/benchmarks/{about['relative_path']}/{name}_numba_*.py")
        with tempfile.TemporaryDirectory() as folder:
            given, results = (options.checkout, info, options.preset), Path(folder, "results")
            both = [sys.executable], [sys.executable, "-m", "fusible"]
            rounds = [
                [_measure(python, *given, "numpy", results) for python in both] for _ in range(options.rounds)
            ]
            versions = [file.stem.removeprefix(f"{name}_") for file in files] if options.numba else []
            peers = [times[1] for one in versions if (times := _measure([options.numba], *given, one, results))]
        if not all(map(all, rounds)):
            sys.exit(f"{name} failed or did not validate")
        plain, fused = ([min(times) for times in zip(*side, strict=True)] for side in zip(*rounds, strict=True))
        ours[name] = plain[1] / fused[1]
        if peers:
            theirs[name] = plain[1] / min(peers)
        peer = f"{theirs[name]:9.2f}" if peers else ""
        print(f"{name:26}{plain[1] * 1e3:10.2f}{ours[name]:9.2f}{plain[0] / fused[0]:12.2f}{peer}", flush=True)
    for title, names in ("All", list(ours)), ("With Numba", list(theirs)), ("Looping", LOOPING.split()):
        means = [_mean([ratios[name] for name in names if name in ratios]) for ratios in (ours, theirs)]
        print(f"{title}: the runner {means[0]}, Numba {means[1]}")


if __name__ == "__main__":
    _time_one(*sys.argv[2:]) if sys.argv[1:2] == ["--one"] else main()
