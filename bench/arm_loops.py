"""Counts the instructions in NEON inner loops: Fusible's, and those that g++ -O3 makes of the same work.

It needs an AArch64 Python, which may be emulated, and times nothing. `make bench-arm` runs it.
"""

import ctypes
import mmap
import re
import subprocess
import tempfile
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

import fusible

xp: Any = fusible

TOOLS = "aarch64-linux-gnu-"
# Fusible never contracts a product and a sum. The other two options free g++ to vectorise.
OPTIONS = ["-O3", "-ffp-contract=off", "-fno-math-errno", "-fno-trapping-math"]
LENGTH = 1 << 14
TERMS = [1 / (k + 1.5) for k in range(9)]
IN_CPP = {"bool": "bool", "float32": "float", "float64": "double", "complex64": "Pair"}
HEADER = "#include <cmath>\n#include <cstdint>\nstruct Pair { float re, im; };\n"


class Kernel(NamedTuple):
    name: str
    dtype: str  # of x and y
    fused: Callable[[Any, Any], Any]
    plain: str  # the result for element i, where s is a scalar that is not known until the loop runs
    sums: bool = False


def horner(x: Any, _: Any) -> Any:
    total = TERMS[0]
    for term in TERMS[1:]:
        total = xp.fma(x, total, term)
    return total


def horner_in_cpp() -> str:
    total = f"{TERMS[0]}f"
    for term in TERMS[1:]:
        total = f"std::fma(x[i], {total}, {term}f)"
    return total


KERNELS = [
    Kernel("`x + y`", "float32", lambda x, y: x + y, "x[i] + y[i]"),
    Kernel("`s * x + y`", "float64", lambda x, y: 2.5 * x + y, "s * x[i] + y[i]"),
    Kernel(
        "`sqrt(x * x + y * y)`",
        "float32",
        lambda x, y: xp.sqrt(x * x + y * y),
        "std::sqrt(x[i] * x[i] + y[i] * y[i])",
    ),
    Kernel(
        "a stencil of 3 points",
        "float64",
        lambda x, _: (x[:-2] + x[1:-1] + x[2:]) * 0.3,
        "(x[i] + x[i + 1] + x[i + 2]) * s",
    ),
    Kernel("a polynomial of degree 8, by `fma`", "float32", horner, horner_in_cpp()),
    Kernel(
        "`where(x < y, x * s, y)`",
        "float32",
        lambda x, y: xp.where(x < y, x * 0.3, y),
        "x[i] < y[i] ? x[i] * s : y[i]",
    ),
    Kernel("`x < y`", "float32", lambda x, y: x < y, "x[i] < y[i]"),
    Kernel(
        "`x * y`",
        "complex64",
        lambda x, y: x * y,
        "Pair{x[i].re * y[i].re - x[i].im * y[i].im, x[i].re * y[i].im + x[i].im * y[i].re}",
    ),
    Kernel("`maximum(x, y) - x`", "uint8", lambda x, y: xp.maximum(x, y) - x, "(x[i] > y[i] ? x[i] : y[i]) - x[i]"),
    Kernel("`astype(x, float32)`", "uint8", lambda x, _: xp.astype(x, xp.float32), "x[i]"),
    Kernel("`(x ^ y) * s + x`", "uint32", lambda x, y: (x ^ y) * 77 + x, "(x[i] ^ y[i]) * s + x[i]"),
    Kernel("`x * y + x`", "int64", lambda x, y: x * y + x, "x[i] * y[i] + x[i]"),
    Kernel("`sum(x * y)`", "float32", lambda x, y: xp.sum(x * y), "x[i] * y[i]", sums=True),
    Kernel("`sum(x * x)`", "float64", lambda x, _: xp.sum(x * x), "x[i] * x[i]", sums=True),
]


class Loop(NamedTuple):
    instructions: int
    elements: int


def loops_in(listing: str) -> Iterator[list[str]]:
    """The runs of instructions whose only branch is the last, which goes back to the first."""
    code = {int(at, 16): text for at, text in re.findall(r"^ *(\w+):\t(.*)$", listing, re.MULTILINE)}
    for end, text in code.items():
        branch = re.match(r"(?:b\.\w+\t|cbn?z\t\w+, )(?:0x)?(\w+)", text)
        body = [code.get(at, "") for at in range(int(branch[1], 16), end + 4, 4)] if branch else []
        if body and not any(re.match(r"(b\.\w+|b|blr?|[ct]bn?z|ret)\b", line) for line in body[:-1]):
            yield body


def bytes_moved(body: list[str], verb: str) -> int:
    """By the instructions that begin with "ld" or "st", to or from anywhere but the stack."""
    sizes = {"b": 1, "h": 2, "s": 4, "w": 4, "d": 8, "x": 8, "q": 16}
    total = 0
    for line in body:
        if not line.startswith(verb) or "[sp" in line:
            continue
        if several := re.match(r"..(\d)\t", line):
            total += 16 * int(several[1])
        elif plain := re.match(r"..u?([rp])([bh]?)\t(\w)", line):
            total += sizes[plain[2] or plain[3]] * (2 if plain[1] == "p" else 1)
        else:
            raise ValueError(f"cannot size {line}")
    return total


def widest_loop(binary: Path, options: list[str], verb: str, bytes_each: int) -> Loop:
    listing = subprocess.check_output([TOOLS + "objdump", "--no-show-raw-insn", *options, binary], text=True)
    loops = [Loop(len(body), bytes_moved(body, verb) // bytes_each) for body in loops_in(listing)]
    return max(loops, key=lambda loop: loop.elements)


def code_pages() -> set[int]:
    """The executable pages that belong to no file."""
    spans = re.findall(r"^(\w+)-(\w+) r-xp \w+ \S+ 0 *$", Path("/proc/self/maps").read_text(), re.MULTILINE)
    return {page for start, end in spans for page in range(int(start, 16), int(end, 16), mmap.PAGESIZE)}


def source_of(kernel: Kernel, result: str) -> str:
    operand, result = (IN_CPP.get(dtype, f"std::{dtype}_t") for dtype in (kernel.dtype, result))
    # Fusible sums in 32 lanes. Given the same order, g++ may use vectors too.
    loop = f"for (long i = 0; i < n; ++i) z[i] = {kernel.plain};"
    if kernel.sums:
        loop = f"""{result} lanes[32] = {{}};
            for (long first = 0; first < n; first += 32) {{
              _Pragma("GCC unroll 32")
              for (int lane = 0; lane < 32; ++lane) {{ long i = first + lane; lanes[lane] += {kernel.plain}; }}
            }}
            for (int lane = 0; lane < 32; ++lane) z[lane] = lanes[lane];"""
    arguments = f"const {operand}* x, const {operand}* y, {result}* __restrict z, {operand} s, long n"
    return f"{HEADER}void f({arguments}) {{ {loop} }}"


def compare(kernel: Kernel, folder: Path) -> tuple[Loop, Loop]:
    x, y = (xp.asarray(np.arange(LENGTH).astype(kernel.dtype)) for _ in range(2))
    before = code_pages()
    result = np.asarray(kernel.fused(x, y))
    pages = sorted(code_pages() - before)
    (folder / "fused").write_bytes(b"".join(ctypes.string_at(page, mmap.PAGESIZE) for page in pages))
    command = [TOOLS + "g++", *OPTIONS, "-c", "-x", "c++", "-", "-o", str(folder / "plain")]
    subprocess.run(command, input=source_of(kernel, result.dtype.name), text=True, check=True)
    # A turn's elements are told from the bytes that it stores, or for a sum from those that it loads.
    measure = ("ld", result.itemsize * (1 + ("y[" in kernel.plain))) if kernel.sums else ("st", result.itemsize)
    return (
        widest_loop(folder / "fused", ["-D", "-b", "binary", "-m", "aarch64"], *measure),
        widest_loop(folder / "plain", ["-d"], *measure),
    )


def main() -> None:
    xp.set_cpu_backend("neon")
    print("| Kernel | dtype | Fusible | g++ | Ratio |\n|---|---|---|---|---|")
    with tempfile.TemporaryDirectory() as folder:
        for kernel in KERNELS:
            loops = compare(kernel, Path(folder))
            ours, theirs = (loop.instructions / loop.elements for loop in loops)
            cells = [f"{loop.instructions} for {loop.elements}" for loop in loops]
            print(f"| {kernel.name} | {kernel.dtype} | {' | '.join(cells)} | {ours / theirs:.2f} |")


if __name__ == "__main__":
    main()
