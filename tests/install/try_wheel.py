"""Checks an installed wheel: each library that it carries is the one loaded, and gives the right answers."""

import math
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np

import fusible as xp

PACKAGES = Path(xp.__file__).resolve().parents[1]
CARRIED = ("sleef", "hwy", "fmt", "openblas")


def check_libraries(listing):
    """Every path in the listing of a process's libraries that names one of ours is inside the installation."""
    for name in CARRIED:
        paths = {
            Path(word).resolve() for word in listing.split() if word.startswith("/") and name in Path(word).name
        }
        assert paths, f"{name} is not loaded"
        assert all(path.is_relative_to(PACKAGES) for path in paths), paths


def check_package():
    values = np.random.default_rng(0).uniform(0.1, 0.9, (300, 300))
    x = xp.asarray(values)
    np.testing.assert_allclose(xp.sin(x) + xp.asinh(x), np.sin(values) + np.arcsinh(values), rtol=1e-14)
    np.testing.assert_allclose(xp.acos(x * 1j), np.arccos(values * 1j), rtol=1e-14)
    np.testing.assert_allclose(x @ x, values @ values, rtol=1e-13)
    np.testing.assert_array_equal(xp.sort(x), np.sort(values))
    # libm stands in for a function that is not found in SLEEF, and would agree with itself in every last bit.
    if xp.get_cpu_backend() != "portable":
        assert xp.tan(x[0]).tolist() != [math.tan(value) for value in values[0]]
    check_libraries(Path("/proc/self/maps").read_text())
    for name in ("py.typed", "_core.pyi"):
        assert (PACKAGES / "fusible" / name).is_file(), name


def check_command(folder):
    (folder / "f.fus").write_text(str(xp.trace(lambda a: xp.sin(a @ a), xp.spec((40, 40), xp.float64))))
    values = np.linspace(0, 0.1, 1600).reshape(40, 40)
    np.save(folder / "a.npy", values)
    command = [Path(sys.executable).parent / "fusible", "run", "f.fus", "--input", "a=a.npy", "--output", "out/"]
    subprocess.run(command, cwd=folder, env={}, check=True, stdout=subprocess.DEVNULL)
    np.testing.assert_allclose(np.load(folder / "out/result0.npy"), np.sin(values @ values), rtol=1e-13)
    check_libraries(subprocess.check_output(["ldd", PACKAGES / "fusible/bin/fusible"], text=True))


if __name__ == "__main__":
    check_package()
    with tempfile.TemporaryDirectory() as scratch:
        check_command(Path(scratch))
