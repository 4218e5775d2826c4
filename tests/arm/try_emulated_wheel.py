"""Checks the installed aarch64 wheel, in the emulator. The `fusible` command needs an emulator of its own."""

import re
import runpy
import subprocess
import tempfile
from pathlib import Path

import numpy as np

import fusible as xp

TESTS = Path(__file__).resolve().parents[1]
EMULATE = TESTS.parent / "build/arm-root/emulate"
PACKAGE = Path(xp.__file__).resolve().parent
LARGEST_PAGE = 1 << 16


def check_command(folder: Path) -> None:
    (folder / "f.fus").write_text(str(xp.trace(lambda a: xp.sin(a @ a), xp.spec((40, 40), xp.float64))))
    values = np.linspace(0, 0.1, 1600).reshape(40, 40)
    np.save(folder / "a.npy", values)
    command = [EMULATE, PACKAGE / "bin/fusible", "run", "f.fus", "--input", "a=a.npy", "--output", "out/"]
    subprocess.run(command, cwd=folder, check=True, stdout=subprocess.DEVNULL)
    np.testing.assert_allclose(np.load(folder / "out/result0.npy"), np.sin(values @ values), rtol=1e-13)


def check_segments(binary: Path) -> None:
    """A kernel with pages of 64 KiB can map a segment only if its offset and address agree within one."""
    headers = subprocess.check_output(["aarch64-linux-gnu-readelf", "--segments", "--wide", binary], text=True)
    segments = re.findall(r"LOAD +(0x\w+) +(0x\w+)", headers)
    assert segments, binary
    assert all((int(address, 16) - int(offset, 16)) % LARGEST_PAGE == 0 for offset, address in segments), binary


if __name__ == "__main__":
    assert xp.get_cpu_backend() == "neon"
    runpy.run_path(str(TESTS / "install/try_wheel.py"))["check_package"]()
    carried = list(PACKAGE.with_suffix(".libs").iterdir())
    assert any("vixl" in library.name for library in carried), carried
    for binary in [*carried, *PACKAGE.glob("*.so"), PACKAGE / "bin/fusible"]:
        check_segments(binary)
    with tempfile.TemporaryDirectory() as scratch:
        check_command(Path(scratch))
