"""One kernel of each kind passes Oclgrind, and compiles for real GPUs. See `make test-opencl-tools`."""

import os
import subprocess
import sys
from pathlib import Path

import pytest
from kinds import KINDS

GPU, NARROW_GPU, CPU = "g", "n", "-"  # see layer.cpp
OCLGRIND = {"OCL_ICD_VENDORS": "/usr/lib/oclgrind/liboclgrind-rt-icd.so", "OCLGRIND_DATA_RACES": "1"}
OCLGRIND |= {"OCLGRIND_UNIFORM_WRITES": "1", "OCLGRIND_CHECK_API": "1"}


def run_kinds(role, cache, **variables):
    settings = {"PRETEND": role, "POCL_DEVICES": "pthread", "FUSIBLE_CACHE_DIR": str(cache)}
    command = [sys.executable, Path(__file__).with_name("kinds.py")]
    process = subprocess.run(
        command, env=os.environ | settings | variables, capture_output=True, text=True, check=False
    )
    return process.returncode, process.stderr, process.stdout.splitlines()


def sources_for(role, folder):
    """Each kernel's options and a file of its source, from the keys in the cache."""
    assert run_kinds(role, folder) == (0, "", [*KINDS])
    entries = sorted((folder / "opencl").iterdir())
    assert len(entries) >= len(KINDS)
    for entry in entries:
        compiler, _, source = entry.read_bytes().partition(b"\0")[0].decode().partition("\n")
        entry.with_suffix(".cl").write_text(source)
        yield compiler.rpartition("; ")[2], entry.with_suffix(".cl")


def succeeds(*command):
    process = subprocess.run(command, capture_output=True, text=True, check=False)
    assert process.returncode == 0, process.stdout + process.stderr
    return process.stdout


@pytest.mark.parametrize("role", [GPU, NARROW_GPU, CPU])
def test_oclgrind_finds_no_race_and_no_bad_access(role, tmp_path):
    assert run_kinds(role, tmp_path, **OCLGRIND) == (0, "", [*KINDS])


def test_oclgrind_does_find_the_races_that_barriers_prevent(tmp_path):
    assert "data race" in run_kinds(GPU, tmp_path, **OCLGRIND, OCLGRIND_BUILD_OPTIONS="-Dbarrier=(void)")[1]


@pytest.mark.parametrize(("chip", "role"), [("skl", GPU), ("tgllp", NARROW_GPU)])  # Skylake, and Tiger Lake
def test_intels_compiler_makes_machine_code(chip, role, tmp_path):
    for options, file in sources_for(role, tmp_path):
        said = succeeds(
            "ocloc", "compile", "-file", file, "-device", chip, "-options", options, "-out_dir", tmp_path
        )
        assert "Build succeeded" in said


@pytest.mark.parametrize("chip", ["gfx906", "gfx1030"])  # with waves of 64 threads, and of 32
def test_clang_makes_machine_code_for_amd(chip, tmp_path):
    libraries = next(Path("/usr/lib").glob("*/amdgcn/bitcode"))
    for options, file in sources_for(GPU, tmp_path):
        target = ["--target=amdgcn-amd-amdhsa", f"-mcpu={chip}", f"--rocm-device-lib-path={libraries}"]
        code = succeeds("clang-15", *target, *options.split(), "-O3", "-S", "-o", "-", file)
        assert "s_endpgm" in code
