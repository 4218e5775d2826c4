"""Times one training step of examples/train_digits.py in Fusible, eager PyTorch and jax.jit.

    python training.py [--libraries a,b]

Each library runs in a process of its own, from the same weights. A step is timed until its new weights and its loss
are in memory, and the libraries must agree on the loss after 20 steps.
"""

import argparse
import json
import statistics
import subprocess
import sys
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np

from measure import TorchNamespace

sys.path.insert(0, str(Path(__file__).parent.parent / "examples"))
import train_digits as model

LIBRARIES = ["torch", "jax.jit", "fusible", "fusible.compile"]
Weights = dict[str, Any]
Step = Callable[[Weights, Any, Any, float], tuple[Weights, Any]]


def torch_step() -> tuple[Callable[[Any], Any], Step]:
    import torch

    xp = TorchNamespace(torch)

    def step(weights: Weights, images: Any, targets: Any, rate: float) -> tuple[Weights, Any]:
        value = model.loss(xp, {name: w.requires_grad_() for name, w in weights.items()}, images, targets)
        gradients = torch.autograd.grad(value, list(weights.values()))
        with torch.no_grad():
            for weight, gradient in zip(weights.values(), gradients, strict=True):
                weight.sub_(gradient, alpha=rate)
        return weights, value.detach()

    return torch.tensor, step


def jax_step() -> tuple[Callable[[Any], Any], Step]:
    import jax

    @jax.jit  # type: ignore[untyped-decorator, unused-ignore]
    def step(weights: Weights, images: Any, targets: Any, rate: float) -> tuple[Weights, Any]:
        value, gradients = jax.value_and_grad(model.loss, argnums=1)(jax.numpy, weights, images, targets)
        return jax.tree.map(lambda weight, gradient: weight - rate * gradient, weights, gradients), value

    def waiting(*arguments: Any) -> tuple[Weights, Any]:
        weights, value = step(*arguments)
        return weights, value.block_until_ready()

    return jax.numpy.asarray, waiting


def fusible_step(compiled: bool) -> tuple[Callable[[Any], Any], Step]:
    xp = model.xp
    step = xp.compile(model.step) if compiled else model.step

    def waiting(*arguments: Any) -> tuple[Weights, Any]:
        weights, value = step(*arguments)
        xp.eval(value, *weights.values())
        return weights, value

    return xp.asarray, waiting


def measure(library: str) -> dict[str, float]:
    peers = {"torch": torch_step, "jax.jit": jax_step}
    convert, step = peers[library]() if library in peers else fusible_step(library.endswith(".compile"))
    rng = np.random.default_rng(0)
    images, targets = (convert(array[: model.BATCH]) for array in model.digits(rng))
    weights = {name: convert(weight) for name, weight in model.first_weights(rng).items()}
    times, losses = [], []
    for turn in range(3000):
        start = time.perf_counter()
        weights, value = step(weights, images, targets, 0.1 * 0.999**turn)
        times.append(time.perf_counter() - start)
        losses.append(float(value))
    return {"first": times[0], "steady": statistics.median(times), "loss": losses[20]}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--libraries", default=",".join(LIBRARIES))
    parser.add_argument("--child", choices=LIBRARIES, help=argparse.SUPPRESS)
    args = parser.parse_args()
    if args.child:
        print(json.dumps(measure(args.child)))
        return
    losses = []
    print(f"{'':18}{'step, us':>10}{'first step, ms':>16}{'loss':>10}")
    for library in args.libraries.split(","):
        child = subprocess.run([sys.executable, __file__, "--child", library], stdout=subprocess.PIPE, check=True)
        row = json.loads(child.stdout.splitlines()[-1])
        losses.append(row["loss"])
        print(f"{library:18}{row['steady'] * 1e6:10.0f}{row['first'] * 1e3:16.1f}{row['loss']:10.5f}")
    if max(losses) - min(losses) > 1e-4 * max(losses):
        sys.exit("the libraries disagree on the loss, so the times mean nothing")


if __name__ == "__main__":
    main()
