"""The benchmark's report, on workloads of its own."""

import json
import math
import os
import subprocess
import sys
from pathlib import Path

import pytest

WORKLOADS = """
import time
import numpy as np
from workloads import Workload

def stalls(xp, x):
    time.sleep(0 if xp is np else 60)
    return (x + 1,)

WORKLOADS = {
    "stalls": Workload(stalls, lambda rng, s: [np.ones(4)]),
    "quick": Workload(lambda xp, x: (x + 1,), lambda rng, s: [np.ones(4)]),
}
"""


@pytest.mark.parametrize("only", ["stalls", "stalls,quick"])
def test_first_call_that_does_not_end_in_time_is_saved_and_reported_as_a_failure(tmp_path, only):
    (tmp_path / "own.py").write_text(WORKLOADS)
    script = Path(__file__).parents[2] / "bench/measure.py"
    options = f"--workloads own --only {only} --libraries numpy,fusible --patience 2 --json table.json".split()
    process = subprocess.run(
        [sys.executable, script, *options],
        cwd=tmp_path,
        env=os.environ | {"PYTHONPATH": str(tmp_path)},
        capture_output=True,
        text=True,
        check=False,
    )
    assert (process.returncode, "none in time" in process.stderr) == (1, True), process.stderr
    assert "no ratio for stalls" in process.stdout
    assert ("x the fastest peer" in process.stdout) == ("quick" in only)
    assert json.loads((tmp_path / "table.json").read_text())["fusible"]["stalls"]["first"] == math.inf
