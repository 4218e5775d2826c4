"""Lloyd's k-means as ordinary array code. Fusible runs it, then NumPy runs the same code and checks it."""

import argparse
import sys
import time
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

import fusible
from kmeans_data import Floats, InputError, draw, load


def assign(xp: Any, points: Any, centres: Any) -> tuple[Any, Any]:
    """Each point's nearest centre, and the mean squared distance to it."""
    distances = xp.sum((points[:, None, :] - centres[None, :, :]) ** 2, axis=-1)
    return xp.argmin(distances, axis=1), xp.mean(xp.min(distances, axis=1))


def move(xp: Any, points: Any, centres: Any, labels: Any) -> Any:
    """The mean of each cluster. A centre with no points stays where it is."""
    members = xp.astype(labels[:, None] == xp.arange(centres.shape[0]), points.dtype)
    counts = xp.sum(members, axis=0)[:, None]
    return xp.where(counts > 0, (members.T @ points) / xp.maximum(counts, 1), centres)


@dataclass(frozen=True)
class Step:
    """One iteration: the centres that it starts from, what it computes and how long that takes."""

    start: Any
    labels: Any
    error: float
    centres: Any
    seconds: float

    def in_numpy(self) -> "Step":
        """The same, in the host's memory."""
        start, labels, centres = map(np.asarray, (self.start, self.labels, self.centres))
        return Step(start, labels, self.error, centres, self.seconds)


def iterate(xp: Any, points: Any, start: Any) -> tuple[Step, bool]:
    """One iteration, and whether it moved a centre. No array leaves the device."""
    began = time.perf_counter()
    labels, error = assign(xp, points, start)
    centres = move(xp, points, start, labels)
    has_moved = bool(xp.any(centres != start))  # reading a result is what makes Fusible compute
    error = float(error)
    return Step(start, labels, error, centres, time.perf_counter() - began), has_moved


def cluster(points: Floats, start: Floats, iterations: int) -> list[Step]:
    """Iterates in Fusible until the centres stop moving, or for at most `iterations`."""
    steps = []
    ours, centres = fusible.asarray(points), fusible.asarray(start)
    for number in range(1, iterations + 1):
        step, has_moved = iterate(fusible, ours, centres)
        steps.append(step)
        print(f"  iteration {number:3}  mean squared distance {step.error:<12.6g}{step.seconds * 1e3:8.1f} ms")
        if not has_moved:
            break
        centres = step.centres
    return [step.in_numpy() for step in steps]


def disagreement(points: Floats, ours: Step, theirs: Step) -> str | None:
    """How two iterations from the same centres differ by more than rounding, if they do."""
    tolerance = np.finfo(points.dtype).eps ** 0.5
    exact = points.astype(np.float64)
    disputed = ours.labels != theirs.labels
    first, second = (np.sum((exact[disputed] - s.start[s.labels[disputed]]) ** 2, axis=1) for s in (ours, theirs))
    if not np.allclose(first, second, rtol=tolerance, atol=0):
        return "a point is not given to its nearest centre"
    if not np.isclose(ours.error, theirs.error, rtol=tolerance, atol=0):
        return f"the mean squared distance is {ours.error}, not {theirs.error}"
    # A near-tie may go either way, so the means are taken over our clusters.
    means = move(np, exact, ours.start, ours.labels)
    if not np.all(np.abs(ours.centres - means) <= tolerance * np.max(np.abs(exact), axis=0)):
        return "a centre is not the mean of its points"
    return None


def check(points: Floats, steps: list[Step]) -> float:
    """Repeats each iteration in NumPy and returns the seconds it took. Exits if one disagrees.

    Each starts from Fusible's centres, since one near-tie would send two separate runs different ways.
    """
    theirs = [iterate(np, points, step.start)[0] for step in steps]
    for number, pair in enumerate(zip(steps, theirs, strict=True), 1):
        if reason := disagreement(points, *pair):
            sys.exit(f"kmeans: Fusible and NumPy disagree in iteration {number}: {reason}")
    return sum(step.seconds for step in theirs)


def positive(text: str) -> int:
    if not text.isdecimal() or int(text) == 0:
        raise argparse.ArgumentTypeError(f"{text!r} is not a positive whole number")
    return int(text)


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    sources = "photo (the default), digits, or a .npy file of points (n, d) or of an image (h, w, 3)"
    parser.add_argument("data", nargs="?", default="photo", help=sources)
    parser.add_argument("-k", "--clusters", type=positive, default=16, help="default: %(default)s")
    parser.add_argument("--iterations", type=positive, default=15, help="the most to run; default: %(default)s")
    parser.add_argument("--output", type=Path, default=Path("kmeans.png"), help="default: %(default)s")
    return parser.parse_args()


def run(source: str, clusters: int, iterations: int, output: Path) -> None:
    data = load(source)
    count, dimensions = data.points.shape
    if count < clusters:
        raise InputError(f"{source}: {count} points are fewer than {clusters} clusters; lower --clusters")
    print(data.title)
    print(f"{count:,} {data.points.dtype} points in {dimensions} dimensions, {clusters} clusters")
    start = data.points[np.random.default_rng(0).choice(count, clusters, replace=False)]

    device, host = fusible.get_default_device(), f"{fusible.get_cpu_backend()}, {fusible.get_num_threads()} threads"
    print(f"Fusible ({host if device == 'cpu' else device}):")
    before = fusible.stats()
    steps = cluster(data.points, start, iterations)
    spent = {name: total - before[name] for name, total in fusible.stats().items()}
    print("Repeating each iteration in NumPy...", flush=True)
    ours, theirs = sum(step.seconds for step in steps), check(data.points, steps)

    print(f"All {len(steps)} iterations agree with NumPy.")
    print(f"NumPy    {theirs * 1e3:8.1f} ms")
    print(f"Fusible  {ours * 1e3:8.1f} ms, {theirs / ours:.1f}x NumPy's speed")
    print(f"{spent['kernels_launched'] / len(steps):.3g} kernels per iteration", end="; ")
    print(f"planning and compiling took {spent['compile_seconds'] * 1e3:.1f} ms of Fusible's time")
    try:
        draw(data, steps[-1].centres, steps[-1].labels).save(output)
    except (OSError, ValueError) as error:
        raise InputError(f"cannot save {output}: {error}") from error
    print(f"Saved {output}")


def main() -> None:
    arguments = parse_arguments()
    try:
        run(arguments.data, arguments.clusters, arguments.iterations, arguments.output)
    except InputError as error:
        sys.exit(f"kmeans: {error}")
    except MemoryError as error:
        sys.exit(f"kmeans: out of memory; use fewer points or clusters ({error})")


if __name__ == "__main__":
    main()
