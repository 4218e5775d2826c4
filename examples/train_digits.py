"""Trains a small network on scikit-learn's handwritten digits, with `grad` and `compile`.

The data is the UCI "Optical Recognition of Handwritten Digits" set (E. Alpaydin and C. Kaynak, 1998).
"""

import argparse
import sys
from dataclasses import dataclass
from typing import Any

import numpy as np
from sklearn.datasets import load_digits

import fusible

xp: Any = fusible

BATCH = 128
HIDDEN = 128
TEST_IMAGES = 389  # leaves 11 whole batches to train on


def logits(xp: Any, weights: dict[str, Any], images: Any) -> Any:
    hidden = xp.tanh(images @ weights["w1"] + weights["b1"])
    return hidden @ weights["w2"] + weights["b2"]


def loss(xp: Any, weights: dict[str, Any], images: Any, targets: Any) -> Any:
    """The mean cross-entropy against one-hot targets."""
    scores = logits(xp, weights, images)
    scores = scores - xp.max(scores, axis=1, keepdims=True)
    return xp.mean(xp.log(xp.sum(xp.exp(scores), axis=1)) - xp.sum(scores * targets, axis=1))


def step(weights: dict[str, Any], images: Any, targets: Any, rate: float) -> tuple[dict[str, Any], Any]:
    """One step of gradient descent: the new weights, and the loss before it."""
    value, gradients = xp.value_and_grad(loss, argnums=1)(xp, weights, images, targets)
    return xp.tree_map(lambda weight, gradient: weight - rate * gradient, weights, gradients), value


def first_weights(rng: np.random.Generator) -> dict[str, Any]:
    def layer(inputs: int, outputs: int) -> Any:
        return rng.normal(0, inputs**-0.5, (inputs, outputs)).astype(np.float32)

    biases = {"b1": np.zeros(HIDDEN, np.float32), "b2": np.zeros(10, np.float32)}
    return {"w1": layer(64, HIDDEN), "w2": layer(HIDDEN, 10), **biases}


def digits(rng: np.random.Generator) -> tuple[Any, Any]:
    """The images in a random order, with values from 0 to 1, and their one-hot targets."""
    images, labels = load_digits(return_X_y=True)
    order = rng.permutation(len(labels))
    return (images[order] / 16).astype(np.float32), np.eye(10, dtype=np.float32)[labels[order]]


@dataclass
class Outcome:
    accuracy: float
    late_kernels: int  # compiled after the third step
    memory_growth: int  # in bytes, from the end of the first epoch to the end of the last


def train(epochs: int, compiled: bool) -> Outcome:
    rng = np.random.default_rng(0)
    images, targets = map(xp.asarray, digits(rng))
    weights = xp.tree_map(xp.asarray, first_weights(rng))
    take_step = xp.compile(step) if compiled else step
    kernels, memory = [], []
    for epoch in range(epochs):
        for start in range(TEST_IMAGES, len(images), BATCH):
            batch = slice(start, start + BATCH)
            weights, value = take_step(weights, images[batch], targets[batch], 0.5 * 0.98**epoch)
            xp.eval(value, *weights.values())  # the same cut in every step, so every step runs the same kernels
            kernels.append(xp.stats()["kernels_compiled"])
        memory.append(xp.stats()["live_bytes"])
        if (epoch + 1) % 10 == 0:
            print(f"epoch {epoch + 1:3}  loss {value:.4f}")
    guesses = xp.argmax(logits(xp, weights, images[:TEST_IMAGES]), axis=1)
    accuracy = float(xp.mean(guesses == xp.argmax(targets[:TEST_IMAGES], axis=1)))
    return Outcome(accuracy, kernels[-1] - kernels[2], memory[-1] - memory[0])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--epochs", type=int, default=60)
    parser.add_argument("--eager", action="store_true", help="run each step as plain array code, without compile")
    args = parser.parse_args()
    if args.epochs < 1:
        sys.exit("--epochs must be at least 1")
    outcome = train(args.epochs, not args.eager)
    print(f"test accuracy {outcome.accuracy:.1%} on {TEST_IMAGES} images")
    print(f"{outcome.late_kernels} kernels compiled after the third step")
    print(f"memory grew by {outcome.memory_growth} bytes after the first epoch")


if __name__ == "__main__":
    main()
