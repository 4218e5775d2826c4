"""These tests need a GPU, or the stand-in that with_stand_in.py builds. Each compares it with the portable CPU."""

import sys
from pathlib import Path

import numpy as np
import pytest

sys.path.append(str(Path(__file__).parents[1] / "python"))

import fusible as xp
from helpers import settings


@pytest.fixture(autouse=True)
def cpu_as_the_default():
    before = xp.get_default_device()
    xp.set_default_device("cpu")
    with settings(backend="portable", fusion=True), np.errstate(all="ignore"):
        yield
    xp.set_default_device(before)


@pytest.fixture
def rng():
    return np.random.default_rng(4)
