"""What the GPU tests share."""

import os

import numpy as np
import pytest

import fusible as xp
from helpers import assert_same

KIND = os.environ.get("TEST_GPU", "cuda")
FIRST = xp.zeros(
    1, dtype="int8", device=KIND
).device  # with no GPU this raises, so the tests cannot pass by skipping
_info = xp.__array_namespace_info__()
GPUS = [name for name in _info.devices() if name.startswith(KIND) and "float64" in _info.dtypes(device=name)]
IS_STAND_IN = "CUDA_STAND_IN" in os.environ
IS_IMITATION = IS_STAND_IN or "PRETEND" in os.environ
needs_stand_in = pytest.mark.skipif(not IS_STAND_IN, reason="it looks inside the stand-in")
needs_two_gpus = pytest.mark.skipif(len(GPUS) < 2, reason="there is one GPU")

ONE_KERNEL = f"""
    total = xp.asarray([1.0, 2.0], device="{KIND}") + 1
    print(total.tolist(), xp.stats()["kernels_compiled"])
"""


def on_gpu(values):
    return xp.asarray(values, device=KIND)


def results_on(device, f, *operands):
    """What `f` gives for these NumPy operands on a device, computed together."""
    results = f(*(xp.asarray(x, device=device) for x in operands))
    results = list(results) if isinstance(results, list | tuple) else [results]
    xp.eval(*results)
    assert {x.device for x in results} == {device}
    return [np.asarray(x) for x in results]


def assert_agrees(f, *operands, gpus=GPUS[:1], ulps=0):
    """Each GPU gives the CPU's bits, or else values within so many units of the last place."""
    expected = results_on("cpu", f, *operands)
    for gpu in gpus:
        for i, (got, want) in enumerate(zip(results_on(gpu, f, *operands), expected, strict=True)):
            if ulps > 0:
                scale = np.maximum(np.abs(want), np.finfo(want.dtype).tiny)
                is_close = np.isfinite(scale) & (np.abs(got - want) <= scale * np.finfo(want.dtype).eps * ulps)
                got = np.where(is_close, want, got)
            assert_same(got, want, f"result {i} on {gpu}")
