"""A minute of random programs, and tests of the tools that make, judge and shrink them."""

import os
import re
import signal
import subprocess
import sys
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest

import fusible as xp
from helpers import BACKENDS, DTYPES, output_of, struct_ops
from random_programs import bounds
from random_programs.compiling import ROUNDS, wrapped
from random_programs.running import EAGER, Reference, configurations
from random_programs.search import shrunk, try_lines, try_seed
from random_programs.shrinking import shrink
from random_programs.steps import generate

pytestmark = pytest.mark.cpu  # the programs share memory with NumPy, and each runs in a forked process

HERE = Path(__file__).parent
FIND_PACKAGE = f"import sys; sys.path.append({str(HERE)!r})\n"
BATCH = 60
SEEDS = range(4 * BATCH)

# How programs reach the ops that are not functions of their name.
SPELLINGS = {
    "adjugate": r"xp\.grad\(xp\.linalg\.det\)",
    "assign": r"^v\d+\[[-\d:, ]+\] = ",
    "constant": r"lambda u: .*xp\.asarray\(",
    "coordinates": r"xp\.random\.permutation\(",
    "gather": r"xp\.take\(",
    "index": r"= v\d+\[",
    "scatter": r"^v\d+\[[:, ]*xp\..*\] = ",
    "scatter_add": r"xp\.add_at\(",
    **{
        f"scatter_{name}": rf'"(bitwise_)?{name}\w*\.at"'
        for name in ["multiply", "max", "min", "fmax", "fmin", "and", "or", "xor"]
    },
    "windows": r"sliding_window_view\(",
    "update": r"^def written\(u\): .* u\[.*\] = ",
}

# Only the derivatives of layers make these, and test_nn.py runs those under every setting.
OF_DERIVATIVES = {"conv_input", "conv_weight", "max_unpool", "avg_unpool", "overlap_add"}


@pytest.mark.parametrize("first", SEEDS[::BATCH])
def test_random_programs_match_numpy_in_every_configuration(first):
    command = [sys.executable, "-m", "random_programs", f"--seed={first}", f"--programs={BATCH}", "--failures=1"]
    process = subprocess.run(command, cwd=HERE, capture_output=True, text=True, check=False)
    assert (process.returncode, process.stderr) == (0, ""), process.stdout
    assert process.stdout.startswith(f"# {BATCH} programs")


# ---- the generator


def test_those_programs_have_every_op_and_dtype_in_up_to_200_steps():
    others = {*struct_ops(), "assign"} - OF_DERIVATIVES
    missing = {op: SPELLINGS.get(op, rf"xp\.(\w+\.)?{op}\(") for op in [*xp._core.elementwise_names, *others]}
    missing |= {dtype: rf'sample\(\d+, "\w+", "{dtype}"' for dtype in DTYPES}
    lengths = []
    for seed in SEEDS:
        lines = generate(seed).lines
        lengths.append(len(lines))
        text = "\n".join(lines)
        missing = {name: form for name, form in missing.items() if not re.search(form, text, re.MULTILINE)}
        if not missing:
            break
    assert not missing
    assert 180 < max(lengths) <= 200


def test_a_seed_gives_the_same_program_in_another_process():
    script = f"{FIND_PACKAGE}from random_programs.steps import generate; print(generate(5).lines)"
    assert output_of(script, PYTHONHASHSEED="1") == str(generate(5).lines)


def test_each_back_end_runs_fused_and_unfused_on_one_thread_and_several():
    planned = {(b, f, t, False) for b in BACKENDS for f in (False, True) for t in (1, 3)}
    assert sorted(configurations(3)) == sorted(planned | {(b, True, 3, True) for b in BACKENDS})


def test_most_stretches_of_a_program_are_replayed_under_compile():
    reference = generate(8)
    assert reference.compare_compiled(EAGER) > len(wrapped(reference.lines)[0]) * ROUNDS / 3


def test_a_trace_that_keeps_what_it_captured_is_found_out(monkeypatch):
    def stale(f):
        programs = {}

        def call(*x):
            return programs.setdefault(len(x), xp.trace(f, *x))(*x)

        call.compile_info = lambda: SimpleNamespace(replays=0)
        return call

    monkeypatch.setattr(xp, "compile", stale)
    lines = ['v1 = xp.asarray(sample(0, "random", "float32", (4,)))', "v2 = v1 * 2", "print(np.array(v2))"]
    with pytest.raises(AssertionError, match="under compile"):
        for padding in range(8):  # the length of a program chooses how its stretches read their variables
            Reference(lines + lines[-1:] * padding).compare_compiled(EAGER)


# ---- the model


def test_the_model_skips_lines_without_one_right_result():
    lines = [
        'v1 = xp.asarray(sample(0, "random", "float32", (4, 4)))',
        "v2 = xp.gcd(v1, v1)",
        "v3 = xp.add(v2, 1)",
        "v4 = v1 @ v1",
        "v5 = xp.signbit(xp.log(v1))",
        "print(np.array(v1))",
    ]
    assert Reference(lines).lines == [lines[0], lines[-1]]


@pytest.mark.parametrize("dtype", ["float16", "float32", "float64", "complex64", "complex128"])
@pytest.mark.parametrize(
    "call", ["exp(v1)", "tanh(v1)", "sum(v1, axis=0)", "prod(v1, axis=0)", "var(v1, axis=0, correction=0)"]
)
def test_the_model_refuses_a_result_outside_its_bound(call, dtype, monkeypatch):
    lines = [f'v1 = xp.astype(xp.linspace(0.3, 1.4, 5, dtype="float64"), "{dtype}")', f"v2 = xp.{call}"]
    assert Reference(lines).lines == lines
    name = call.partition("(")[0]
    function = getattr(xp, name)
    error = float(np.finfo(dtype).eps) * (40 if "axis" in call else 6)
    monkeypatch.setattr(xp, name, lambda x, **options: function(x, **options) * (1 + error))
    with pytest.raises(AssertionError, match="times the bound"):
        Reference(lines)


def test_a_sum_of_whole_numbers_must_be_exact():
    with pytest.raises(AssertionError, match="times the bound"):
        bounds.total("sum", np.nextafter(np.array(6.0), 7), np.arange(4.0), {})


# ---- failures


def test_shrinking_keeps_just_the_lines_that_matter():
    lines = [f"v{n + 1} = xp.{'cos' if n in (40, 120) else 'sin'}(v{n})" for n in range(200)]

    def still_fails(candidate):
        return candidate if "".join(candidate).count("cos") == 2 else None

    assert shrink(["v0 = xp.ones(3)", *lines], still_fails) == [
        "v0 = xp.ones(3)",
        "v41 = xp.cos(v0)",
        "v121 = xp.cos(v41)",
    ]


def first_long_failure():
    return next(outcome for outcome in map(try_seed, SEEDS) if outcome.kind and len(outcome.lines) > 100)


@pytest.mark.filterwarnings("ignore:.*use of fork:DeprecationWarning")
class TestWithAFault:
    def test_a_wrong_value_in_one_configuration_shrinks_to_a_script_that_runs(self, monkeypatch):
        subtract = xp.subtract

        def faulty(x, y):
            is_wrong = (xp.get_cpu_backend(), xp.get_fusion(), xp.get_num_threads()) == ("portable", True, 1)
            return subtract(y, x) if is_wrong else subtract(x, y)

        monkeypatch.setattr(xp, "subtract", faulty)
        short = shrunk(first_long_failure())
        assert (short.kind, short.tried) == ("AssertionError", [("portable", True, 1, False)])
        assert len(short.lines) <= 5
        assert "xp.subtract(" in "".join(short.lines)
        assert output_of(f"{FIND_PACKAGE}np.seterr(all='ignore')\n{short}")

    def test_a_crash_is_reported_and_shrunk(self, monkeypatch):
        monkeypatch.setattr(xp, "sum", lambda *_, **__: os.kill(os.getpid(), signal.SIGKILL))
        lines = ["v1 = xp.ones(3)", "v2 = xp.sin(v1)", "v3 = xp.eye(2)", "v4 = xp.sum(v2, axis=0)"]
        short = shrunk(try_lines(lines, [EAGER]))
        assert (short.kind, short.lines) == ("Crash", ["v1 = xp.ones(3)", "v4 = xp.sum(v1, axis=0)"])
