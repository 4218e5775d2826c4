import re
import subprocess
import sys
from pathlib import Path

import pytest

EXAMPLE = Path(__file__).parents[2] / "examples" / "train_digits.py"


@pytest.mark.parametrize("options", [[], ["--eager"]])
def test_the_network_learns_the_digits_with_flat_memory_and_no_late_kernels(options):
    output = subprocess.run([sys.executable, EXAMPLE, *options], capture_output=True, text=True, check=True).stdout
    assert float(re.search(r"test accuracy ([\d.]+)%", output)[1]) >= 95
    assert "\n0 kernels compiled after the third step\nmemory grew by 0 bytes" in output
