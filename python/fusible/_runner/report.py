"""Puts a profile into words."""

import ast
import linecache
import os
import warnings
from collections import Counter, defaultdict
from collections.abc import Iterator
from typing import NamedTuple

from .hooks import Survey
from .operations import FUNCTIONS, OUTERS

_MOST_LINES = 40
_START = os.path.join(os.getcwd(), "")
_WARMING = "compiling it has not paid yet"


class Line:
    __slots__ = "events", "runs", "seconds"

    def __init__(self) -> None:
        self.seconds, self.runs = 0.0, 0
        self.events = Counter[tuple[str, str, str]]()  # what happened, to which ops, and why


class Row(NamedTuple):
    number: int
    text: str
    seconds: float = 0.0
    runs: int = 0
    notes: tuple[tuple[str, str], ...] = ()  # each has its kind of event first


Files = dict[str, list[Row]]


def _printable(text: str) -> str:
    return "".join(c if c.isprintable() else ascii(c)[1:-1] for c in text.rstrip("\r\n").expandtabs(4))


def obstacle(own_file: str, file: str, line: int, is_construct: bool, reason: str) -> str:
    """Why a turn of a loop was left to the interpreter."""
    place = f"line {line}" if file == own_file else f"{file}:{line}"
    return f"{place} has {reason}" if is_construct else f"of {place}: {reason}"


def _parsed(source: str) -> ast.Module:
    try:
        with warnings.catch_warnings(action="ignore"):
            return ast.parse(source)
    except (SyntaxError, ValueError, RecursionError):  # it has changed since it ran
        return ast.Module([], [])


def _loops(tree: ast.Module) -> dict[int, str]:
    """For the first line of each loop, why it is the interpreter's if it has not said anything else."""
    try:
        survey = Survey(tree)
    except RecursionError:
        return {}
    reasons = dict.fromkeys(survey.loops, "it has too little work")
    reasons |= {
        loop: obstacle("", "", refusal.args[0], True, refusal.args[1]) for loop, refusal in survey.refusals.items()
    }
    return {loop.lineno: reason for loop, reason in reasons.items()}


def _calls_left_to_numpy(tree: ast.Module) -> Iterator[tuple[int, str]]:
    """No step sees these, so they are found in the source."""
    nodes, names = list(ast.walk(tree)), {}
    for node in nodes:
        if isinstance(node, ast.Import | ast.ImportFrom):
            for alias in node.names:
                if f"{getattr(node, 'module', None) or alias.name}.".startswith("numpy."):
                    names[alias.asname or alias.name.partition(".")[0]] = alias.name
    for node in nodes:
        if isinstance(node, ast.Call):
            path, function = list[str](), node.func
            while isinstance(function, ast.Attribute):
                path, function = [function.attr, *path], function.value
            if isinstance(function, ast.Name) and function.id in names:
                name = ".".join(path) or names[function.id]
                row = FUNCTIONS.get(name.removeprefix("linalg.")) or OUTERS.get(name.removesuffix(".outer"))
                if row is None or row.form == "harmless":
                    yield node.lineno, name


def _notes(line: Line, left: list[str], loop: str | None) -> Iterator[tuple[str, str]]:
    if loop and not any(event in ("compiled", "interpreted") for event, _, _ in line.events):
        yield "interpreted", f"interpreted, because {loop}"
    has_fused = any(event == "fused" for event, _, _ in line.events)
    by_reason = defaultdict[str, dict[str, None]](dict)
    for (event, name, reason), count in line.events.items():
        if event == "fused":
            yield event, f"fused: {name} ({count} {'time' if count == 1 else 'times'})"
        elif event == "compiled":
            yield event, f"compiled: {count:,} {'turn' if count == 1 else 'turns'}"
        elif event == "interpreted":
            yield event, f"{'partly ' * (('compiled', '', '') in line.events)}interpreted, because {reason}"
        elif event == "forced":
            yield event, f"forced: {name} was computed because {reason}"
        elif not (has_fused and reason == _WARMING):
            by_reason[reason][name] = None
    if left:
        by_reason["the runner does not take it"] = dict.fromkeys(left)
    for reason, names in by_reason.items():
        yield "numpy", f"fell back to NumPy: {', '.join(names)}, because {reason}"


def files_of(lines: dict[tuple[str, int], Line]) -> Files:
    """Every line of each file that ran, with the slowest file first."""
    files: Files = {}
    for path in {path for path, _ in lines}:
        source, left = linecache.getlines(path), defaultdict[int, list[str]](list)
        for number, name in _calls_left_to_numpy(tree := _parsed("".join(source))):
            left[number].append(name)
        loops = _loops(tree)
        rows = files[_printable(path.removeprefix(_START))] = []
        for number, text in enumerate(map(_printable, source), 1):
            if line := lines.get((path, number)):
                notes = tuple(
                    (kind, _printable(note)) for kind, note in _notes(line, left[number], loops.get(number))
                )
                rows.append(Row(number, text, line.seconds, line.runs, notes))
            else:
                rows.append(Row(number, text))
    return dict(sorted(files.items(), key=lambda file: -seconds_of(file[1])))


def seconds_of(rows: list[Row]) -> float:
    return sum(row.seconds for row in rows)


def text_of(files: Files) -> str:
    """The slowest of the lines that have a note or took a hundredth of the time, in the order of the source."""
    total = sum(map(seconds_of, files.values()))
    telling = [
        (path, row) for path, rows in files.items() for row in rows if row.notes or row.seconds > total / 100
    ]
    shown = set(sorted(telling, key=lambda one: -one[1].seconds)[:_MOST_LINES])
    width = max((len(f"{path}:{row.number}") for path, row in shown), default=0)
    lines = [f"Profile of {total:.3f} s", "", f"{'ms':>10} {'%':>5} {'runs':>9}  line"]
    for path, row in filter(shown.__contains__, telling):
        figures = f"{row.seconds * 1e3:10.2f} {100 * row.seconds / (total or 1):5.1f} {row.runs:9}"
        lines.append(f"{figures}  {f'{path}:{row.number}':{width}}  {row.text.strip()}")
        lines += [f"{'':{len(figures) + width + 6}}{note}" for _, note in row.notes]
    if len(shown) < len(telling):
        lines.append(f"\n{len(telling) - len(shown)} quicker lines are left out. --profile=page.html shows all.")
    return "\n".join(lines)
