"""Runs a command with three of PoCL's devices, which describe themselves as layer.cpp says.

    python tests/opencl/with_devices.py python -m pytest tests/gpu tests/opencl

opencl:0 is then a large GPU, opencl:1 a small one with no float64, and opencl:2 a CPU.
"""

import os
import subprocess
import sys
from pathlib import Path

SOURCE = Path(__file__).resolve().with_name("layer.cpp")
FOLDER = SOURCE.parents[2] / "build" / "opencl"


def built_layer():
    layer = FOLDER / "layer.so"
    if not layer.exists() or layer.stat().st_mtime < SOURCE.stat().st_mtime:
        FOLDER.mkdir(parents=True, exist_ok=True)
        subprocess.run(
            [os.environ.get("CXX", "g++"), "-std=c++20", "-shared", "-fPIC", SOURCE, "-o", layer], check=True
        )
    return layer


if __name__ == "__main__":
    settings = {
        "TEST_GPU": "opencl",
        "OPENCL_LAYERS": str(built_layer()),
        "PRETEND": "gn-",
        "OCL_ICD_VENDORS": "pocl.icd",
        "POCL_DEVICES": "pthread pthread pthread",
        "POCL_WORK_GROUP_SPECIALIZATION": "0",  # or else PoCL compiles each kernel a second time
        "POCL_CACHE_DIR": str(FOLDER / "pocl"),
        "FUSIBLE_CACHE_DIR": str(FOLDER),
    }
    os.execvpe(sys.argv[1], sys.argv[1:], settings | os.environ)
