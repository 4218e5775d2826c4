import numpy as np
import pytest

from helpers import BACKENDS, settings


@pytest.fixture(autouse=True)
def quiet_numpy():
    """NumPy is the oracle for overflow and NaN too, where it would warn."""
    with np.errstate(all="ignore"):
        yield


@pytest.fixture(autouse=True)
def default_settings():
    """Each test starts from the same settings, whatever the environment and earlier tests chose."""
    with settings(backend=BACKENDS[-1], fusion=True, threads=2):
        yield


@pytest.fixture(params=BACKENDS)
def backend(request, default_settings):
    """Runs a test once on each back end."""
    with settings(backend=request.param):
        yield request.param


@pytest.fixture
def rng():
    return np.random.default_rng(20)
