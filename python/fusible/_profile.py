"""Where the time goes: each kernel, and each place that forced an evaluation."""

import os
from typing import NamedTuple, Self

from . import _core


class KernelRow(NamedTuple):
    ops: str
    source: str
    calls: int
    seconds: float
    bytes: int

    @property
    def bandwidth(self) -> float:
        """Bytes read and written per second."""
        return self.bytes / self.seconds if self.seconds > 0 else 0.0


class EvaluationRow(NamedTuple):
    cause: str
    source: str
    calls: int
    seconds: float


def _table(heading: list[str], rows: list[list[str]]) -> str:
    """The last two columns are text, and the others are numbers."""
    widths = [max(map(len, column)) for column in zip(heading, *rows, strict=True)]
    align = [str.rjust] * (len(heading) - 2) + [str.ljust] * 2
    return "\n".join(
        "  ".join(how(text, width) for how, text, width in zip(align, row, widths, strict=True)).rstrip()
        for row in [heading, *rows]
    )


class profile:
    """Times every kernel in a `with` block, on every thread. Print it afterwards.

    `kernels` has a row for each kernel and the line that made its result: `ops`, `source`, `calls`, `seconds`,
    `bytes` and `bandwidth`. `evaluations` has one for each line that forced pending work to be computed: `cause`,
    `source`, `calls` and `seconds`. Both have the slowest first. Work still pending at the end is in neither.
    """

    def __init__(self) -> None:
        self.kernels: list[KernelRow] = []
        self.evaluations: list[EvaluationRow] = []

    def __enter__(self) -> Self:
        _core.start_profile(os.path.join(os.path.dirname(__file__), ""))
        return self

    def __exit__(self, *error: object) -> None:
        kernels, evaluations = _core.stop_profile()
        self.kernels = list(map(KernelRow._make, kernels))
        self.evaluations = list(map(EvaluationRow._make, evaluations))

    def __str__(self) -> str:
        def common(row: KernelRow | EvaluationRow) -> list[str]:
            return [f"{row.seconds * 1e3:.3f}", str(row.calls)]

        def place(source: str) -> str:
            return source.removeprefix(os.path.join(os.getcwd(), "")) or "before the profile"

        kernels = [[*common(k), f"{k.bandwidth / 1e9:.1f}", place(k.source), k.ops] for k in self.kernels]
        evaluations = [[*common(e), place(e.source), e.cause] for e in self.evaluations]
        return "\n\n".join(
            [
                _table(["ms", "calls", "GB/s", "made at", "kernel"], kernels),
                _table(["ms", "calls", "forced at", "because"], evaluations),
            ]
        )
