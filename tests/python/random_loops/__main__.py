"""python -m random_loops --seed 0 --programs 100000, from tests/python."""

import argparse
import sys

from . import check, program_for

parser = argparse.ArgumentParser("python -m random_loops")
parser.add_argument("--seed", type=int, default=0)
parser.add_argument("--programs", type=int, default=1000)
parser.add_argument("--failures", type=int, default=5, help="stop after so many")
options = parser.parse_args()

failures = compiled = raised = count = 0
for seed in range(options.seed, options.seed + options.programs):
    count += 1
    try:
        turns, has_raised = check(program_for(seed), seed)
    except AssertionError as error:
        print(f"seed {seed}: {error}\n", flush=True)
        if (failures := failures + 1) == options.failures:
            break
    else:
        compiled, raised = compiled + (turns > 0), raised + has_raised
print(f"{count} programs: {failures} differ, {compiled} had compiled turns, {raised} raised")
sys.exit(failures > 0)
