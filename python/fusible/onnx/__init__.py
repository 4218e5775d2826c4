"""Models in the ONNX format, as programs. It needs the `onnx` package: `pip install fusible[onnx]`."""

import importlib
import os
from collections.abc import Mapping
from typing import Any

from .._core import Array, Program

__all__ = ["load", "operators", "weights"]


def _part(name: str) -> Any:
    try:
        return importlib.import_module(f"fusible.onnx.{name}")
    except ModuleNotFoundError as error:
        if error.name != "onnx":
            raise
        raise ModuleNotFoundError("fusible.onnx needs onnx; run `pip install fusible[onnx]`", name="onnx") from None


def load(
    file: str | os.PathLike[str], *, constants: Mapping[str, Any] | None = None, trainable: bool = False
) -> Program:
    """The program of a model. It takes the model's inputs in their order, and their free extents are symbolic.

    `constants` fixes some inputs by name, which are then no arguments. With `trainable`, the program first takes
    a dict like that of `weights`. A model with ops that Fusible lacks raises ValueError, which names them all.
    """
    program: Program = _part("_graph").load(file, constants or {}, trainable)
    return program


def weights(file: str | os.PathLike[str]) -> dict[str, Array]:
    """A model's arrays of floats that have axes, by name."""
    found: dict[str, Array] = _part("_model").Model(file).weights()
    return found


def operators() -> list[str]:
    """The ops that a model may have."""
    return sorted(_part("_graph").KNOWN)
