"""The random generators of NumPy and of Python, whose state shows whether a call has drawn from them."""

import pickle
import random
import sys
from typing import Any

import numpy as np


def is_generator(value: Any) -> bool:
    theirs = sys.modules.get("numpy.random")  # NumPy loads it on first use
    numpys = (theirs.Generator, theirs.RandomState, theirs.BitGenerator) if theirs else ()
    return isinstance(value, (random.Random, *numpys)) and not isinstance(value, random.SystemRandom)


def _bits_of(generator: Any) -> Any:
    return generator.bit_generator if isinstance(generator, np.random.Generator) else generator


def state_of(generator: Any) -> bytes:
    if isinstance(generator, random.Random):
        return pickle.dumps(generator.getstate())
    if isinstance(generator, np.random.RandomState):  # ours draws from a plain one
        return pickle.dumps(getattr(generator, "_plain", generator).get_state(legacy=False))
    return pickle.dumps(_bits_of(generator).state)


def set_state(generator: Any, state: bytes) -> None:
    if isinstance(generator, random.Random):
        generator.setstate(pickle.loads(state))
    elif isinstance(generator, np.random.RandomState):
        getattr(generator, "_plain", generator).set_state(pickle.loads(state))
    else:
        _bits_of(generator).state = pickle.loads(state)
