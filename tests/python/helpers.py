"""What the tests share: dtypes, sample values, exact comparison and the engine's settings."""

import contextlib
import gc
import os
import re
import subprocess
import sys
import textwrap
from pathlib import Path

import numpy as np

import fusible as xp
from fusible._gpu_views import as_addresses

SIGNED = ["int8", "int16", "int32", "int64"]
UNSIGNED = ["uint8", "uint16", "uint32", "uint64"]
INTEGERS = SIGNED + UNSIGNED
FLOATS = ["float16", "float32", "float64"]
COMPLEX = ["complex64", "complex128"]
DTYPES = ["bool", *INTEGERS, *FLOATS, *COMPLEX]


def _cpu_has(*flags):
    # Asking the system rather than Fusible keeps a broken detection from hiding the generator's tests.
    info = Path("/proc/cpuinfo")
    return info.exists() and set(flags) <= set(info.read_text().split())


BACKENDS = ["portable"]
if _cpu_has("avx2", "fma", "f16c"):
    BACKENDS.append("avx2")
if _cpu_has("avx512f", "avx512vl", "avx512bw", "avx512dq", "avx512cd"):
    BACKENDS.append("avx512")
if os.uname().machine == "aarch64":
    BACKENDS = ["portable", "neon"]  # under an emulator, /proc/cpuinfo describes the other CPU


@contextlib.contextmanager
def settings(backend=None, fusion=None, threads=None, small=None):
    before = xp.get_cpu_backend(), xp.get_fusion(), xp.get_num_threads()
    was_small = xp._core.numpy.set_small_tier(True)
    try:
        xp._core.numpy.set_small_tier(was_small if small is None else small)
        xp.set_cpu_backend(backend or before[0])
        xp.set_fusion(before[1] if fusion is None else fusion)
        xp.set_num_threads(threads or before[2])
        yield
    finally:
        xp.set_cpu_backend(before[0])
        xp.set_fusion(before[1])
        xp.set_num_threads(before[2])
        xp._core.numpy.set_small_tier(was_small)


def _differences(got, want, zero_signs):
    if want.dtype.kind == "c":
        return _differences(got.real, want.real, zero_signs) | _differences(got.imag, want.imag, zero_signs)
    if want.dtype.kind == "b":
        return got.view("uint8") != want.view("uint8")
    differs = got != want
    if want.dtype.kind == "f":
        differs |= zero_signs & (np.signbit(got) != np.signbit(want))
        differs &= ~(np.isnan(got) & np.isnan(want))
    return differs


def assert_same(result, expected, note="", *, operands=(), zero_signs=True):
    """The same dtype, shape and bits, except that all NaNs are alike."""
    got, want = np.asarray(result), np.asarray(expected)
    assert (got.dtype, got.shape) == (want.dtype, want.shape), note
    if got.tobytes() == want.tobytes():
        return
    wrong = np.argwhere(_differences(got, want, zero_signs))
    lines = [
        f"at {at}: got {got[at]}, not {want[at]} {[np.broadcast_to(x, got.shape)[at].item() for x in operands]}"
        for at in map(tuple, wrong[:6].tolist())
    ]
    assert len(wrong) == 0, "\n".join([f"{note}: {len(wrong)} of {got.size} differ", *lines])


def same_everywhere(compute, threads=(1, 2, 3, 7)):
    """What `compute` returns, once it is known that no back end, setting or tier changes a bit."""
    choices = [(backend, fusion, threads[0], None) for backend in BACKENDS for fusion in (False, True)]
    choices += [(BACKENDS[-1], True, count, None) for count in threads[1:]]
    choices += [(BACKENDS[-1], True, threads[0], small) for small in (False, True)]
    first = None
    for choice in choices:
        with settings(*choice):
            results = compute()
            arrays = results if isinstance(results, tuple) else (results,)
            xp.eval(*arrays)
        values = [np.asarray(array) for array in arrays]
        first = first or values
        for value, expected in zip(values, first, strict=True):
            assert_same(value, expected, f"{choice} against {choices[0]}")
    return first if isinstance(results, tuple) else first[0]


def special_values(dtype):
    """The values of a dtype at which code tends to go wrong."""
    dtype = np.dtype(dtype)
    if dtype.kind == "b":
        return np.array([False, True])
    if dtype.kind in "iu":
        info = np.iinfo(dtype)
        sizes = [0, 1, 2, 3, 6, 7, 10, info.bits - 1, info.bits, 100, info.max // 3, info.max // 2, info.max - 1]
        sizes += [info.max // 2 + 1, info.max, info.max + 1, 2**24 + 1, 2**31, 2**32 - 1, 2**52 + 1, 2**53 + 1]
        return np.array(sorted({v for s in sizes for v in (s, -s) if info.min <= v <= info.max}), dtype)
    info = np.finfo(dtype)
    if dtype.kind == "c":
        parts = [0.0, -0.0, 1, -1, 2.5, -0.75, info.smallest_subnormal, info.max, np.inf, -np.inf, np.nan]
        return np.array([complex(re, im) for re in parts for im in parts], dtype)
    sizes = [0, info.smallest_subnormal, info.tiny, info.eps, 0.1, 0.5, 1 - info.epsneg, 1, 1 + info.eps, 1.5, 2]
    sizes += [2.5, 3, 7, 88.5, 1000, 1 / info.eps - 0.5, 2 / info.eps - 1, info.max / 2, info.max, np.inf]
    return np.array([*sizes, *(-float(size) for size in sizes), np.nan], dtype)


def random_values(rng, dtype, shape):
    """Values of every magnitude for integers, and of a few decades around 1 for floats."""
    dtype = np.dtype(dtype)
    if dtype.kind == "b":
        return rng.random(shape) < 0.5
    if dtype.kind in "iu":
        info = np.iinfo(dtype)
        values = rng.integers(info.min, info.max, shape, dtype, endpoint=True)
        return values >> rng.integers(0, info.bits, shape, dtype)
    parts = rng.standard_normal((2, *np.atleast_1d(shape))) * 4.0 ** rng.integers(-3, 3, shape)
    return (parts[0] + 1j * parts[1] if dtype.kind == "c" else parts[0]).astype(dtype)


def mixed_values(rng, dtype, shape):
    """Random values, with special ones in about a third of the places."""
    special = rng.choice(special_values(dtype), shape)
    return np.where(rng.random(shape) < 0.35, special, random_values(rng, dtype, shape))


def whole_values(rng, dtype, shape, limit=4):
    """Small whole numbers, whose sums and products are exact in any order."""
    kind = np.dtype(dtype).kind
    values = rng.integers(0 if kind in "ub" else -limit, 1 if kind == "b" else limit, shape, endpoint=True)
    if kind == "c":
        values = values + 1j * rng.integers(-limit, limit, shape, endpoint=True)
    return np.asarray(values).astype(dtype)


def computed(values):
    """A stored array that shares nothing with NumPy."""
    array = xp.asarray(values)
    xp.eval(array)
    return array


def shares_memory(x, y):
    """`numpy.shares_memory`, on any device."""
    return np.shares_memory(np.asarray(as_addresses(x)), np.asarray(as_addresses(y)))


@contextlib.contextmanager
def counting():
    """Yields a dict that holds, after the block, how much each of the statistics grew in it."""
    gc.collect(0)
    before, growth = xp.stats(), {}
    yield growth
    growth.update({name: value - before[name] for name, value in xp.stats().items()})


def run_script(source, **variables):
    """Runs code in a new interpreter, with `np` and `xp` imported and only these settings in its environment."""
    environment = {name: value for name, value in os.environ.items() if not name.startswith(("FUSIBLE_", "OMP_"))}
    return subprocess.run(
        [sys.executable, "-c", "import numpy as np\nimport fusible as xp\n" + textwrap.dedent(source)],
        env=environment | variables,
        capture_output=True,
        text=True,
        timeout=120,
        check=False,
    )


def output_of(source, **variables):
    """What a script prints. It must succeed and print no error."""
    process = run_script(source, **variables)
    assert (process.returncode, process.stderr) == (0, ""), f"exit status {process.returncode}\n{process.stderr}"
    return process.stdout.strip()


def replayed(f):
    """`compile(f)`, where a call fails unless a trace answers it. `f` may be called twice."""
    compiled = xp.compile(f)

    def call(*args, **kwargs):
        for _ in range(2):  # the first call may be watched
            before = compiled.compile_info().plain_calls
            result = compiled(*args, **kwargs)
            if compiled.compile_info().plain_calls == before:
                return result
        raise AssertionError(compiled.compile_info().reason)

    return call


def through_program(f):
    """A function that traces `f`, and runs the program. It raises where `compile` would call `f` itself."""
    return lambda *args: xp.trace(f, *args)(*args)


def struct_ops():
    """The names that the structs of ops give themselves in the source, but for those that no program holds."""
    source = "".join(file.read_text() for file in (Path(__file__).parents[2] / "src").rglob("*.*"))
    lines = re.findall(r"static constexpr std::string_view name =([^;]*);(?![^;]*has_text = false)", source)
    return {*re.findall(r'"(\w+)"', "".join(lines)), *re.findall(r'\{"(scatter\w*)", "', source)}
