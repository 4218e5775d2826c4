"""Fusible's arrays as the chunks of dask.array, in one process and on a cluster."""

import pickle
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

import fusible as xp
from helpers import computed, counting
from numpy_oracle import lines

da = pytest.importorskip("dask.array")
distributed = pytest.importorskip("distributed")
da.register_chunk_type(xp.Array)

VALUES = np.random.default_rng(0).normal(size=(40, 6))
EXPRESSIONS = lines("""
da.exp(d * 2) + 1 | d.sum(axis=0) | d.mean() | d.std(axis=0) | d.min(axis=1) | d.argmin(axis=0) | d.T @ d
da.tensordot(d, d, axes=(0, 0)) | da.einsum("ij,ik->jk", d, d) | d[3:25:2, ::-1] | d[[1, 30, 2]] | d[d[:, 0] > 0]
d.rechunk((7, 2)) | d.reshape(4, 10, 6) | da.concatenate([d, d]) | da.where(d > 0, d, 0) | d.cumsum(axis=0)
d * x | x * d | x @ d.T | da.nanmean(d, axis=0) | da.linalg.qr(d)[1] | da.fft.rfft(d, axis=1)
d.map_overlap(lambda b: b + np.roll(b, 1, 0), depth=1, boundary="reflect")
""")


def evaluate(expression, x, **options):
    return eval(expression, {"da": da, "np": np, "x": x, "d": da.from_array(x, chunks=(10, 6))}).compute(**options)


@pytest.fixture(scope="module")
def client():
    options = {"n_workers": 2, "threads_per_worker": 1, "dashboard_address": None}
    with (
        distributed.LocalCluster(**options) as cluster,
        distributed.Client(cluster, set_as_default=False) as client,
    ):
        yield client


@pytest.mark.parametrize("expression", EXPRESSIONS)
def test_results_are_those_of_numpy_chunks(expression):
    result = evaluate(expression, xp.asarray(VALUES), scheduler="threads")
    assert isinstance(result, xp.Array) or "argmin" in expression  # Dask keeps those in structured arrays
    np.testing.assert_allclose(np.asarray(result), evaluate(expression, VALUES, scheduler="sync"), atol=1e-12)


@pytest.mark.plans
def test_a_chunks_chain_of_ops_is_one_kernel():
    d = da.from_array(computed(VALUES), chunks=(10, 6))
    chain = da.tanh(da.exp(d * 2 + 1) / 3 - d).to_delayed()[1, 0]
    with counting() as growth:
        xp.eval(chain.compute(scheduler="sync"))
    assert (growth["kernels_launched"], growth["allocations"]) == (1, 1)


def test_sizeof_counts_the_elements_that_are_stored():
    from dask.sizeof import sizeof

    x = xp.ones((1000, 100)) * 2
    assert 800_000 < sizeof(x) < 801_000
    assert 800 < sizeof(xp.broadcast_to(x[0], (10**6, 100))) < 1800


@pytest.mark.cpu
def test_protocol_5_sends_the_elements_with_no_copy():
    x, buffers = computed(np.arange(10_000.0)), []
    header = pickle.dumps(x, protocol=5, buffer_callback=buffers.append)
    assert len(header) < 200
    assert np.shares_memory(np.frombuffer(*buffers), np.asarray(x))
    assert pickle.loads(header, buffers=buffers).tolist() == x.tolist()


def test_a_cluster_computes_with_our_chunks_on_one_thread_each(client):
    for expression in ("da.exp(d * 2) + 1", "d.std(axis=0)", "d.T @ d", "d.rechunk((7, 2))"):
        result = evaluate(expression, xp.asarray(VALUES), scheduler=client)
        assert isinstance(result, xp.Array)
        np.testing.assert_allclose(np.asarray(result), evaluate(expression, VALUES, scheduler="sync"), atol=1e-12)
    assert list(client.run(xp.get_num_threads).values()) == [1, 1]

    future = client.submit(xp.linspace, 0, 1, 10**6)
    assert float(client.submit(xp.sum, future).result()) == pytest.approx(500_000)
    assert 8_000_000 < client.nbytes([future.key], summary=False)[future.key] < 8_001_000


@pytest.mark.cpu  # the limit is on the host, where a driver and its compiler take most of it
def test_the_example_clusters_more_data_than_the_workers_may_hold():
    example = Path(__file__).parents[2] / "examples" / "kmeans_dask.py"
    command = [sys.executable, example, "--data", "768", "--memory", "350"]
    process = subprocess.run(command, capture_output=True, text=True, timeout=300, check=False)
    assert process.returncode == 0, process.stderr
    assert process.stdout.startswith("768 MiB of points, on 2 workers of 350 MiB")
    assert "Restarting" not in process.stderr
