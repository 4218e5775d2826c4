"""`fusible.numpy` on a GPU."""

import pickle

import numpy as np
import pytest
from gpus import FIRST, KIND

import fusible as xp
import fusible.numpy as fnp
from helpers import assert_same, counting


@pytest.fixture
def x():
    return fnp.arange(6.0, device=KIND).reshape(2, 3)


def test_scalars_stay_on_the_device_and_nothing_waits(x):
    with counting() as growth:
        mean = x.mean()
        result = (x.T - mean) * x[1, 1] / fnp.sqrt(4.0)
        xp.eval(result)
    assert (growth["synchronizations"], mean.device, result.device) == (0, FIRST, FIRST)
    assert (fnp.isscalar(mean), isinstance(mean, fnp.ndarray), repr(mean)) == (True, False, "np.float64(2.5)")
    assert (type(result), result.flags.fnc, type(mean.to_device("cpu"))) == (fnp.ndarray, True, np.float64)
    assert_same(result, (np.arange(6.0).reshape(2, 3).T - 2.5) * 2)


def test_numpys_arrays_and_strange_operands_join_it(x):
    large = np.ones((5000, 2, 3))
    results = x + large, x * range(3), fnp.asarray(large) - x, pickle.loads(pickle.dumps(x))
    assert {result.device for result in results} == {FIRST}
    x += np.ma.ones(3)
    assert (x.tolist(), results[1].tolist()) == ([[1, 2, 3], [4, 5, 6]], [[0, 1, 4], [0, 4, 10]])


def test_it_has_no_address_and_a_mistake_is_not_computed_on_the_host(x):
    assert not hasattr(x, "__array_interface__")
    with pytest.raises(BufferError):
        memoryview(x)
    with pytest.raises(ValueError, match="cpu"):
        x + fnp.ones(3, device="cpu")


def test_errstate_raises_and_results_stay_on_the_device(x):
    with fnp.errstate(divide="raise"):
        assert (x / 2).device == FIRST
        with pytest.raises(FloatingPointError):
            1 / x
