"""Runs random programs, and prints a short script for each that fails. Run it in tests/python."""

import argparse
import itertools
import sys
import time

from random_programs.search import shrunk, try_seed


def main():
    parser = argparse.ArgumentParser("python -m random_programs", description=__doc__)
    parser.add_argument("--seed", type=int, default=0, help="of the first program; the others count up from it")
    limit = parser.add_mutually_exclusive_group()
    limit.add_argument("--programs", type=int, default=1, help="how many to run")
    limit.add_argument("--minutes", type=float, help="how long to go on starting new ones")
    parser.add_argument("--failures", type=int, help="stop after this many")
    parser.add_argument("--device", default="cpu", help="the default device of each program, such as opencl")
    parser.add_argument("--show", action="store_true", help="print every program")
    arguments = parser.parse_args()

    start = time.monotonic()
    programs = steps = failures = 0
    for seed in itertools.count(arguments.seed):
        outcome = try_seed(seed, arguments.device)
        programs += 1
        steps += len(outcome.lines)
        if arguments.show:
            print(f"# Seed {seed}", *outcome.lines, "", sep="\n", flush=True)
        if outcome.kind:
            failures += 1
            short = shrunk(outcome)
            print(
                f"# Seed {seed}, shrunk from {len(outcome.lines)} steps to {len(short.lines)}\n{short}\n",
                flush=True,
            )
        seconds = time.monotonic() - start
        is_done = programs >= arguments.programs if arguments.minutes is None else seconds >= 60 * arguments.minutes
        if is_done or failures == arguments.failures:
            break
    print(f"# {programs} programs, {steps} steps, {failures} failures, {seconds:.0f} s")
    return 1 if failures else 0


sys.exit(main())
