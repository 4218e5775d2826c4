"""Where the time goes: each kernel, and each place that forced an evaluation or fell back to NumPy."""

import os
from collections import Counter
from typing import NamedTuple, Self

from . import _core, _fallback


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


class FallbackRow(NamedTuple):
    function: str
    reason: str
    source: str
    calls: int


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
    `fallbacks` has one for each call that went to NumPy: `function`, `reason`, `source` and `calls`.
    """

    _outer: "profile | None" = None  # that of `python -m fusible --profile`, which waits while another runs

    def __init__(self) -> None:
        self.kernels: list[KernelRow] = []
        self.evaluations: list[EvaluationRow] = []
        self.fallbacks: list[FallbackRow] = []
        self._fallbacks = Counter[tuple[str, str, str]]()

    def _note_fallback(self, function: str, reason: str) -> None:
        frame, _ = _fallback.caller()
        self._fallbacks[function, reason, f"{frame.f_code.co_filename}:{frame.f_lineno}"] += 1

    def _start(self) -> None:
        _core.start_profile(os.path.join(os.path.dirname(__file__), ""))
        _fallback.watchers.append(self._note_fallback)

    def _stop(self) -> None:
        kernels, evaluations = _core.stop_profile()
        _fallback.watchers.remove(self._note_fallback)
        self.kernels += map(KernelRow._make, kernels)
        self.evaluations += map(EvaluationRow._make, evaluations)
        self.fallbacks = [FallbackRow(*row, calls) for row, calls in self._fallbacks.most_common()]

    def __enter__(self) -> Self:
        if self._outer is not None and self._outer._note_fallback in _fallback.watchers:
            self._outer._stop()
        self._start()
        self.kernels, self.evaluations, self._fallbacks = [], [], Counter()
        return self

    def __exit__(self, *error: object) -> None:
        self._stop()
        if self._outer is not None:
            self._outer._start()

    def __str__(self) -> str:
        def common(row: KernelRow | EvaluationRow) -> list[str]:
            return [f"{row.seconds * 1e3:.3f}", str(row.calls)]

        def place(source: str) -> str:
            return source.removeprefix(os.path.join(os.getcwd(), "")) or "before the profile"

        kernels = [[*common(k), f"{k.bandwidth / 1e9:.1f}", place(k.source), k.ops] for k in self.kernels]
        evaluations = [[*common(e), place(e.source), e.cause] for e in self.evaluations]
        fallbacks = [[str(f.calls), place(f.source), f"{f.function}: {f.reason}"] for f in self.fallbacks]
        return "\n\n".join(
            [
                _table(["ms", "calls", "GB/s", "made at", "kernel"], kernels),
                _table(["ms", "calls", "forced at", "because"], evaluations),
                *([_table(["calls", "fell back at", "because"], fallbacks)] if fallbacks else []),
            ]
        )
