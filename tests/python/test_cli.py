"""The fusible command."""

import os
import resource
import shutil
import signal
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import pytest

import fusible as xp
from helpers import assert_same

COMMAND = Path(shutil.which("fusible", path=f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"))
MODEL = Path(__file__).parents[2] / "examples/model.fus"
X = np.arange(12, dtype="float32").reshape(4, 3) / 10


@pytest.fixture
def fusible(tmp_path):
    """Runs the command with no environment, in a folder that has model.fus, x.npy and some wrong files."""
    shutil.copy(MODEL, tmp_path)
    np.save(tmp_path / "x.npy", X)
    np.save(tmp_path / "wide.npy", X.T)
    (tmp_path / "cut.npy").write_bytes((tmp_path / "x.npy").read_bytes()[:-1])
    (tmp_path / "bad.fus").write_text(MODEL.read_text().replace("tanh", "tan h"))

    def run(line, code=0):
        process = subprocess.run(
            [COMMAND, *line.split()], cwd=tmp_path, env={}, capture_output=True, text=True, timeout=60, check=False
        )
        assert process.returncode == code, process.stderr
        assert (process.stdout if code else process.stderr) == ""
        return process.stderr if code else process.stdout

    return run


def test_it_is_a_native_program_without_python():
    content = COMMAND.read_bytes()
    assert content.startswith(b"\x7fELF")
    assert b"libpython" not in content


@pytest.mark.parametrize("length", [48, 263])
def test_it_runs_fourier_transforms(fusible, tmp_path, length):
    samples = np.random.default_rng(0).standard_normal((6, length))
    np.save(tmp_path / "signal.npy", samples)
    xp.trace(lambda x: xp.fft.rfftn(x), xp.spec(samples.shape, xp.float64)).save(tmp_path / "spectrum.fus")
    fusible("run spectrum.fus --input x=signal.npy --output out/")
    np.testing.assert_allclose(np.load(tmp_path / "out/result0.npy"), np.fft.rfftn(samples), rtol=0, atol=1e-12)


def test_run_writes_each_result(fusible, tmp_path):
    output = fusible("run model.fus --input x=x.npy --input gain=0.3 --output out/deep/")
    assert output == "out/deep/result0.npy: float32[4, 2]\nout/deep/result1.npy: float32[2]\n"
    for i, expected in enumerate(xp.Program.load(MODEL)(X, 0.3)):
        assert_same(np.load(tmp_path / f"out/deep/result{i}.npy"), expected)


@pytest.mark.parametrize(
    ("kind", "typed", "expected"),
    [
        ("float", "2", 2.0),
        ("float", "-0", -0.0),
        ("float32[]", "+1e-3", np.float32(1e-3)),
        ("int", "-9007199254740993", -(2**53) - 1),
        ("uint64[]", "18446744073709551615", np.uint64(2**64 - 1)),
        ("bool[]", "true", True),
    ],
)
def test_a_scalar_may_be_typed(kind, typed, expected, fusible, tmp_path):
    (tmp_path / "p.fus").write_text(f"fusible 1 program(a: {kind}) {{ return a }}")
    fusible(f"run -i a={typed} p.fus -o .")
    assert_same(np.load(tmp_path / "result0.npy"), expected)


def test_check_fmt_and_explain_agree_with_the_library(fusible):
    program = xp.Program.load(MODEL)
    assert fusible("check model.fus") == "model.fus: ok\n"
    assert fusible("fmt model.fus") == str(program)
    assert fusible("explain model.fus --size n=64 --ir") == program.explain({"n": 64}, ir=True)
    assert fusible("explain model.fus --dot") == program.to_dot()


def test_help_version_and_info(fusible):
    assert all(word in fusible("--help") for word in ["run", "check", "fmt", "explain", "info"])
    assert "--input" in fusible("run --help")
    assert fusible("--version").strip() == xp.__version__
    assert all(word in fusible("info").lower() for word in ["cpu", "threads", "blas", "gpu"])


@pytest.mark.parametrize(
    ("line", "code", "message"),
    [
        ("check bad.fus", 1, "bad.fus: line 7, column 11: expected '('"),
        ("fmt absent.fus", 1, "absent.fus"),
        ("check x.npy", 1, "x.npy: line 1"),
        ("run model.fus -i x=wide.npy -i gain=1 -o out", 1, "argument 'x' must be float32[n, 3]"),
        ("run model.fus -i x=cut.npy -i gain=1 -o out", 1, "cut.npy is truncated"),
        ("run model.fus -i x=absent.npy -i gain=1 -o out", 1, "absent.npy"),
        ("run model.fus -i x=x.npy -i gain=1 -o x.npy", 1, "x.npy"),
        ("explain model.fus --size m=1", 1, "'m'"),
        ("", 2, "subcommand"),
        ("frobnicate", 2, "--help"),
        ("check", 2, "program"),
        ("run model.fus -i x=x.npy -i gain=1", 2, "--output"),
        ("run model.fus -i x=x.npy -o out", 2, "'gain' (float) is missing"),
        ("run model.fus -i y=x.npy -o out", 2, "no argument 'y'"),
        ("run model.fus -i x.npy -o out", 2, "NAME=VALUE"),
        ("run model.fus -i x=x.npy -i x=x.npy -o out", 2, "twice"),
        ("explain model.fus --size n=many", 2, "whole number"),
    ],
)
def test_a_fault_gives_1_and_wrong_usage_gives_2(line, code, message, fusible, tmp_path):
    assert message in fusible(line, code)
    assert not (tmp_path / "out").exists()


def start_run(folder, size, **options):
    """A run whose results are the sum of `size` ones, and the ones."""
    (folder / "p.fus").write_text("fusible 1 program(x: float64[n]) { s = sum(x) y = add(x, 0) return (s, y) }")
    np.save(folder / "ones.npy", np.ones(size))
    arguments = [COMMAND, "run", "p.fus", "-i", "x=ones.npy", "-o", "out"]
    return subprocess.Popen(arguments, cwd=folder, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL, **options)


def test_a_run_that_cannot_write_leaves_all_the_old_results(tmp_path):
    assert start_run(tmp_path, 10).wait(60) == 0
    run = start_run(tmp_path, 10_000, preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (4096, 4096)))
    assert run.wait(60) == 1
    results = {file.name: np.load(file).sum() for file in (tmp_path / "out").iterdir()}
    assert results == {"result0.npy": 10, "result1.npy": 10}


@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGTERM])
def test_a_run_that_is_stopped_between_two_results_leaves_neither_nor_a_draft(stop, tmp_path):
    (tmp_path / "out").mkdir()
    os.mkfifo(tmp_path / "out/result1.npy")
    run = start_run(tmp_path, 100_000, preexec_fn=lambda: signal.signal(stop, signal.SIG_DFL))
    with (tmp_path / "out/result1.npy").open("rb") as pipe:  # the first result is written, and the second must wait
        pipe.read(1)
        run.send_signal(stop)
        time.sleep(0.15)  # it looks for a signal ten times a second
        pipe.read()
    assert run.wait(60) == -stop
    assert os.listdir(tmp_path / "out") == ["result1.npy"]


def test_run_takes_arguments_by_their_keys_and_writes_safetensors(fusible, tmp_path):
    w = {"h.0.wéight": np.float32([1, 2, 3]), "nested": {"bias": np.float32([4, 5, 6])}}

    def f(w, x, gain):
        return (x * w["h.0.wéight"] * gain + w["nested"]["bias"]).astype(xp.bfloat16), x

    xp.trace(f, w, X, float).save(tmp_path / "f.fus")
    xp.save(
        tmp_path / "w", {"h.0.wéight": w["h.0.wéight"], "nested.bias": w["nested"]["bias"], "x": X * 0, "unused": 1}
    )
    output = fusible("run f.fus -i w.safetensors -i x=x.npy -i gain=2 -o out/all.safetensors")
    assert output == "out/all.safetensors, result0: bfloat16[4, 3]\nout/all.safetensors, result1: float32[4, 3]\n"
    assert xp.load(tmp_path / "out/all.safetensors")["result0"].tolist() == f(w, xp.asarray(X), 2)[0].tolist()
    assert "'gain' (float) is missing" in fusible("run f.fus -i w.safetensors -o out", 2)
    assert "save a .safetensors file" in fusible("run f.fus -i w.safetensors -i gain=2 -o out", 1)


def test_a_key_that_suits_two_dicts_needs_their_names(fusible, tmp_path):
    xp.trace(lambda a, b: a["w"] - b["w"], {"w": X}, {"w": X}).save(tmp_path / "f.fus")
    for name, value in {"one": {"w": X * 3}, "two": {"w": X}, "none": {"v": X}}.items():
        xp.save(tmp_path / name, value)
    assert "suits both 'a__w' and 'b__w'" in fusible("run f.fus -i one.safetensors -o out", 2)
    assert "no key of none.safetensors suits" in fusible("run f.fus -i none.safetensors -o out", 2)
    fusible("run f.fus -i a=one.safetensors -i b=two.safetensors -o out")
    assert_same(np.load(tmp_path / "out/result0.npy"), X * 3 - X)
