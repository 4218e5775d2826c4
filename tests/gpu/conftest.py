"""These tests need a GPU of the kind that TEST_GPU names, or what stands in for one."""

import sys
from pathlib import Path

import numpy as np
import pytest

sys.path += [str(Path(__file__).parent), str(Path(__file__).parents[1] / "python")]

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
