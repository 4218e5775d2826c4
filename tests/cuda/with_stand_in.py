"""Runs a command with a stand-in for NVIDIA's driver and libraries, which this builds first.

    python tests/cuda/with_stand_in.py python -m pytest tests/cuda

It needs NVRTC and NVIDIA's headers: from the `cuda-test` dependency group, CUDA_HOME or /usr/local/cuda.
"""

import hashlib
import os
import shutil
import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
SOURCE = ROOT / "tests" / "cuda" / "stand_in"
COMPILER = os.environ.get("CXX", "g++")


def find_toolkit():
    """The folder of headers, and NVRTC."""
    wheels = [Path(folder) / "nvidia" / "cu13" for folder in sys.path]
    for home in [*wheels, Path(os.environ.get("CUDA_HOME", "/usr/local/cuda"))]:
        for nvrtc in home.glob("lib*/libnvrtc.so.1?"):
            if (home / "include" / "cusolverDn.h").exists():
                return home / "include", nvrtc
    sys.exit("NVRTC and NVIDIA's headers were not found; run `pip install --group cuda-test`")


def build():
    """The folder of the libraries. It also keeps the kernels, so it is made afresh only when a source changes."""
    headers, nvrtc = find_toolkit()
    inputs = [*sorted(SOURCE.iterdir()), ROOT / "src" / "backend" / "gpu" / "cuda" / "api.h", Path(__file__)]
    digest = hashlib.sha256(b"".join(map(Path.read_bytes, inputs)) + bytes(nvrtc.resolve())).hexdigest()
    folder = ROOT / "build" / "cuda-stand-in"
    if (folder / digest).exists():
        return folder
    shutil.rmtree(folder, ignore_errors=True)
    folder.mkdir(parents=True)
    builtins = next(nvrtc.parent.glob("libnvrtc-builtins.so.*"))
    paths = {"SOURCE": SOURCE, "BUILD": folder, "COMPILER": COMPILER, "NVRTC": nvrtc, "NVRTC_BUILTINS": builtins}
    command = [COMPILER, "-std=c++20", "-O1", "-Wall", "-Wextra", "-shared", "-fPIC", "-Wl,-Bsymbolic"]
    command += [f'-DSTAND_IN_{name}="{path}"' for name, path in paths.items()]
    command += [f"-I{ROOT / 'src'}", f"-I{ROOT / 'include'}"]
    command += ["-isystem", headers, "-isystem", headers / "cccl", *SOURCE.glob("*.cpp")]
    subprocess.run([*command, "-ldl", "-llapacke", "-o", folder / "libcuda.so.1"], check=True)
    major = int(nvrtc.suffix[1:])
    wheels = folder / "packages" / "nvidia" / f"cu{major}" / "lib"  # Fusible looks in wheels first
    wheels.mkdir(parents=True)
    for name, version in (("nvrtc", major), ("cublas", major), ("cusolver", major - 1), ("cufft", major - 1)):
        (wheels / f"lib{name}.so.{version}").symlink_to(folder / "libcuda.so.1")
    (folder / digest).touch()
    return folder


if __name__ == "__main__":
    folder = build()
    for variable, first in (("LD_LIBRARY_PATH", folder), ("PYTHONPATH", folder / "packages")):
        os.environ[variable] = os.pathsep.join(filter(None, [str(first), os.environ.get(variable)]))
    os.environ["CUDA_STAND_IN"] = str(folder)
    # A kernel that NVRTC has not seen must not pass later for one that it has.
    os.environ["FUSIBLE_CACHE_DIR"] = str(folder / "unchecked" if "STAND_IN_SKIP_NVRTC" in os.environ else folder)
    os.execvp(sys.argv[1], sys.argv[1:])
