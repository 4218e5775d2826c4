import numpy as np
import pytest

import fusible as xp
from helpers import BACKENDS, settings


@pytest.fixture(autouse=True)
def quiet_numpy():
    """NumPy is the oracle for overflow and NaN too, where it would warn."""
    with np.errstate(all="ignore"):
        yield


@pytest.fixture(autouse=True)
def default_settings(request):
    """Each test starts from the same settings, whatever the environment and earlier tests chose."""
    marker = request.node.get_closest_marker
    is_small = not marker("plans") and bool(marker("small") or not request.config.getoption("--plans"))
    with settings(backend=BACKENDS[-1], fusion=True, threads=2, small=is_small):
        yield


@pytest.fixture(autouse=True)
def cpu_if_marked(request, monkeypatch):
    """A test marked `cpu` is about the CPU's memory or code, and runs there whatever FUSIBLE_DEVICE says."""
    before = xp.get_default_device()
    if request.node.get_closest_marker("cpu") or request.node.get_closest_marker("small"):
        monkeypatch.delenv("FUSIBLE_DEVICE", raising=False)
        xp.set_default_device("cpu")
    yield
    xp.set_default_device(before)


@pytest.fixture(params=BACKENDS)
def backend(request, default_settings):
    """Runs a test once on each back end."""
    with settings(backend=request.param):
        yield request.param


@pytest.fixture
def rng():
    return np.random.default_rng(20)


def pytest_addoption(parser):
    parser.addoption("--plans", action="store_true", help="plan small arrays as large ones are, in every test")


def pytest_configure(config):
    config.addinivalue_line("markers", "small: runs with the small tier on, and so on the CPU")
    config.addinivalue_line("markers", "plans: runs with the small tier off, since it is about pending work")
    config.addinivalue_line("markers", "cpu: runs with the CPU as the default device, whatever FUSIBLE_DEVICE says")
