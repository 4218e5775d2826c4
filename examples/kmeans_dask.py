"""Lloyd's k-means on more data than a Dask cluster's workers may hold. Each chunk is a Fusible array."""

import argparse
import sys
import tempfile
from pathlib import Path
from typing import Any

import dask.array as da
import numpy as np
from dask.distributed import Client, LocalCluster

import fusible as xp
from kmeans import assign, positive

WORKERS, DIMENSIONS, CLUSTERS = 2, 16, 8
CHUNK_BYTES = 16 << 20
CHUNK_POINTS = CHUNK_BYTES // (4 * DIMENSIONS)


def write_chunk(file: Path, seed: int, sources: Any) -> None:
    """Points scattered about the sources, which take turns."""
    noise = xp.random.normal(xp.random.key(seed), (CHUNK_POINTS, DIMENSIONS), dtype=xp.float32)
    xp.save(file, noise + xp.tile(sources, (CHUNK_POINTS // CLUSTERS, 1)))


def read_points(files: list[Path]) -> Any:
    """One array of the files' points. A chunk is read when a task needs it, and dropped afterwards."""
    return da.map_blocks(
        lambda block_id: xp.load(files[block_id[0]]),
        chunks=((CHUNK_POINTS,) * len(files), (DIMENSIONS,)),
        meta=xp.empty((0, 0), dtype=xp.float32),
    )


def tally(points: Any, centres: Any) -> Any:
    """For one chunk, each cluster's sum of points, followed by its count."""
    labels, _ = assign(xp, points, centres)
    members = xp.astype(labels[:, None] == xp.arange(CLUSTERS), points.dtype)
    totals = xp.concat([members.T @ points, xp.sum(members, axis=0)[:, None]], axis=1)
    xp.eval(totals)  # pending work would keep the chunk alive, where Dask cannot see it
    return xp.astype(totals[None], xp.float64)


def iterate(points: Any, centres: Any) -> Any:
    meta = xp.empty((0, 0, 0))
    tallies = points.map_blocks(
        lambda chunk: tally(chunk, centres), new_axis=2, chunks=(1, CLUSTERS, DIMENSIONS + 1), meta=meta
    )
    totals = tallies.sum(axis=0).compute()
    sums, counts = totals[:, :-1], totals[:, -1:]
    return xp.where(counts > 0, xp.astype(sums / counts, xp.float32), centres)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=positive, default=2048, help="MiB of points; default: %(default)s")
    parser.add_argument("--memory", type=positive, default=400, help="MiB for each worker; default: %(default)s")
    parser.add_argument("--iterations", type=positive, default=3, help="default: %(default)s")
    arguments = parser.parse_args()
    rng = np.random.default_rng(0)
    sources = xp.asarray(rng.uniform(-3, 3, (CLUSTERS, DIMENSIONS)), dtype=xp.float32)
    centres = sources + xp.asarray(rng.normal(size=sources.shape), dtype=xp.float32)
    with (
        tempfile.TemporaryDirectory() as folder,
        LocalCluster(
            n_workers=WORKERS, threads_per_worker=1, memory_limit=arguments.memory << 20, dashboard_address=None
        ) as cluster,
        Client(cluster) as client,
    ):
        files = [Path(folder, f"{i}.npy") for i in range(-(-(arguments.data << 20) // CHUNK_BYTES))]
        client.gather(client.map(write_chunk, files, range(len(files)), sources=sources))
        points = read_points(files)
        print(f"{points.nbytes >> 20} MiB of points, on {WORKERS} workers of {arguments.memory} MiB")
        for number in range(1, arguments.iterations + 1):
            centres = iterate(points, centres)
            print(
                f"iteration {number}: the centres are within {xp.max(xp.abs(centres - sources)):.4f} of the sources"
            )
        if not xp.all(xp.abs(centres - sources) < 0.05):
            sys.exit("kmeans_dask: the centres have not reached the sources; raise --iterations")


if __name__ == "__main__":
    main()
