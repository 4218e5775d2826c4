"""Random programs that run on NumPy, and on Fusible in every configuration. docs/testing.md has the method.

steps.py writes the lines of a program into a draft (draft.py), which tries each on NumPy (model.py, bounds.py).
running.py compares what Fusible prints for them, search.py does so in a process for each program, and shrinking.py
cuts a failure down. compiling.py runs a program again with its lines inside `compile`.
"""

import functools

import numpy as np

from helpers import mixed_values, random_values, whole_values

KINDS = {"whole": whole_values, "random": random_values, "mixed": mixed_values}


@functools.lru_cache(256)
def _sample(seed, kind, dtype, shape):
    with np.errstate(all="ignore"):
        return KINDS[kind](np.random.default_rng(seed), dtype, int(np.prod(shape))).reshape(shape)


def sample(seed, kind, dtype, shape):
    """A new NumPy array of a program's input. This is all that a program needs besides `np` and `xp`."""
    return _sample(seed, kind, dtype, shape).copy()
