"""Records what programs print on one machine, and checks that another prints the same bits on each back end.

The record holds the programs' inputs too, since NumPy's random numbers may differ in a last bit between machines.
It needs tests/python on the path.
"""

import argparse
import contextlib
import pickle
import platform
import sys
import warnings
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any, NamedTuple
from unittest import mock

import numpy as np

import fusible as xp
from helpers import BACKENDS, COMPLEX, DTYPES, FLOATS, assert_same, settings
from oracles import OPS, arity
from random_programs import bounds, sample
from random_programs.model import Unspecified
from random_programs.running import Reference
from random_programs.steps import ACCEPTED, REDUCTIONS, generate

ELEMENTS = 20_003
SEEDS = range(1000, 1200)

# The last bits of these are those of the system's libm and long double, as docs/arm.md says. Random programs hold
# them to their bounds on each machine.
_COMPLEX_FUNCTIONS = "acos acosh asin asinh atan atanh log log10 log1p log2 pow rsqrt sigmoid sqrt tan tanh"
FROM_THE_SYSTEM = {"float64": ["digamma", "lgamma"], "complex64": ["pow"], "complex128": _COMPLEX_FUNCTIONS.split()}


class Record(NamedTuple):
    lines: list[str]
    samples: dict[tuple, np.ndarray]
    printed: list[tuple[str, np.ndarray]]  # with the line that printed each


def is_from_the_system(name: str, dtype: str) -> bool:
    return name in FROM_THE_SYSTEM.get(dtype, [])


def array(seed: int, dtype: str, shape: tuple[int, ...] = (ELEMENTS,), kind: str = "mixed") -> str:
    return f'xp.asarray(sample({seed}, "{kind}", "{dtype}", {shape}))'


def single_calls() -> Iterator[str]:
    """Far more values for each op than random programs give it."""
    for name in OPS:
        for dtype in ACCEPTED[name]:
            dtypes = {"where": ["bool", dtype, dtype], "ldexp": [dtype, "int8"]}.get(name, [dtype] * arity(name))
            if not is_from_the_system(name, dtype):
                yield f"xp.{name}({', '.join(array(seed, one) for seed, one in enumerate(dtypes))})"
    for name in FROM_THE_SYSTEM["float64"]:  # only a negative argument goes to the system
        yield f"xp.{name}(xp.abs({array(0, 'float64')}))"
    for dtype in DTYPES:
        for to in COMPLEX if dtype in COMPLEX else DTYPES:
            yield f'xp.astype({array(0, dtype)}, "{to}")'
        for name in dict.fromkeys([*REDUCTIONS, "cumulative_sum", "sort", "argsort"]):
            if dtype not in COMPLEX or name in ("sum", "prod", "mean", "var", "cumulative_sum"):
                yield from (f"xp.{name}({array(1, dtype, (67, 301), 'random')}, axis={axis})" for axis in (0, 1))
    for dtype in FLOATS:
        yield f'xp.linspace(-1.7, 9.1, {ELEMENTS}, dtype="{dtype}")'
        for name in ("uniform", "normal"):
            yield f'xp.random.{name}(xp.random.key(3), {ELEMENTS}, dtype="{dtype}")'
    for dtype in COMPLEX:
        for length in (1000, 4096, 6561, 10_007, 1 << 17):
            yield from (f"xp.fft.{name}({array(2, dtype, (length,), 'random')})" for name in ("fft", "ifft"))


def random_program(seed: int) -> list[str]:
    """Without the lines whose last bits are LAPACK's or the system's, and those that then make no sense."""
    judge = bounds.elementwise

    def refusing(name: str, got: np.ndarray, operands: list[Any]) -> None:
        if is_from_the_system(name, got.dtype.name):
            raise Unspecified
        judge(name, got, operands)

    lines = [line for line in generate(seed).lines if "xp.linalg." not in line]
    with mock.patch.object(bounds, "elementwise", refusing):
        return Reference(lines).lines


def printed_by(lines: list[str], source: Callable[..., np.ndarray]) -> list[tuple[str, np.ndarray]]:
    printed: list[tuple[str, np.ndarray]] = []
    scope = {"np": np, "xp": xp, "sample": source, "suppress": contextlib.suppress}
    with np.errstate(all="ignore"), warnings.catch_warnings(action="ignore"):
        for line in lines:
            scope["print"] = lambda value, line=line: printed.append((line, np.array(value)))
            exec(line, scope)
    return printed


def recorded(lines: list[str]) -> Record:
    samples: dict[tuple, np.ndarray] = {}
    return Record(lines, samples, printed_by(lines, lambda *key: samples.setdefault(key, sample(*key)).copy()))


def record(path: Path) -> None:
    programs = [[f"print({call})"] for call in single_calls()] + [random_program(seed) for seed in SEEDS]
    with path.open("wb") as file:
        pickle.dump((platform.machine(), len(programs)), file)
        for lines in programs:
            pickle.dump(tuple(recorded(lines)), file)


def differences(expected: Record) -> Iterator[str]:
    for backend in BACKENDS:
        with settings(backend=backend):
            printed = printed_by(expected.lines, lambda *key: expected.samples[key].copy())
        try:
            for (line, got), (_, wanted) in zip(printed, expected.printed, strict=True):
                assert_same(got, wanted, f"{backend}: {line}")
        except AssertionError as error:
            yield "\n".join([*expected.lines[:-1], str(error)])


def compare(path: Path) -> int:
    failures = elements = 0
    with path.open("rb") as file:
        machine, programs = pickle.load(file)
        if machine == platform.machine():
            sys.exit(f"{path} was recorded on {machine} too")
        for _ in range(programs):
            expected = Record(*pickle.load(file))
            elements += sum(values.size for _, values in expected.printed)
            for difference in differences(expected):
                failures += 1
                print(difference, end="\n\n", flush=True)
    print(f"# {programs} programs and {elements} elements against {machine}, on {BACKENDS}: {failures} failures")
    return 1 if failures else 0


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("action", choices=["record", "compare"])
    parser.add_argument("file", type=Path)
    arguments = parser.parse_args()
    sys.exit((record if arguments.action == "record" else compare)(arguments.file))
