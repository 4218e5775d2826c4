"""`--profile`: times each line of the user's code, and keeps what the steps say of it."""

import atexit
import functools
import importlib
import linecache
import os
import sys
import threading
from collections import Counter, defaultdict
from time import perf_counter
from types import FrameType
from typing import Any

from . import imports, report
from .report import Line


class _Clock(threading.local):
    """Which line a thread is on. Its time takes in libraries, but not the user's other lines."""

    def __init__(self) -> None:
        self.line, self.callers, self.since = Line(), list[Line](), 0.0


class _Profiler:
    def __init__(self, main: str) -> None:
        self.lines = defaultdict[tuple[str, int], Line](Line)
        self._main, self._clock = main, _Clock()
        self._engine: Any = None

    @functools.cache  # noqa: B019  (there is one profiler)
    def _is_users(self, name: str, path: str) -> bool:
        return (name, path) == ("__main__", self._main) or (os.path.isfile(path) and imports.is_users(name, path))

    def on_call(self, frame: FrameType, event: str, argument: Any) -> Any:
        code = frame.f_code
        if not self._is_users(str(frame.f_globals.get("__name__")), code.co_filename):
            return None
        if self._engine is None and any(name.partition(".")[0] == "fusible" for name in code.co_names):
            self._watch_engine()
        self._clock.callers.append(self._clock.line)
        return self._on_line

    def _on_line(self, frame: FrameType, event: str, argument: Any) -> Any:
        now, clock = perf_counter(), self._clock
        clock.line.seconds += now - clock.since
        if event == "line":
            clock.line = self.lines[frame.f_code.co_filename, frame.f_lineno]
            clock.line.runs += 1
        elif event == "return":
            clock.line = clock.callers.pop()
        clock.since = perf_counter()
        return self._on_line

    def observe(self, event: str, name: str, reason: Any, count: int = 1) -> None:
        if isinstance(reason, tuple):
            reason = report.obstacle(os.path.basename(sys._getframe(1).f_code.co_filename), *reason)
        frame = sys._getframe(1)
        self.lines[frame.f_code.co_filename, frame.f_lineno].events[event, name, reason] += count

    def watch_steps(self, numpy: Any) -> None:
        engine = importlib.import_module("fusible._runner.engine")
        engine.counterpart(numpy.add)  # or the first line that fuses would pay for an import
        engine.runner.set_observer(self.observe)

    def _watch_engine(self) -> None:
        """For a program that uses Fusible's own arrays too."""
        importlib.import_module("numpy")
        profile = importlib.import_module("fusible").profile
        self._engine = profile._outer = profile()
        self._engine._start()

    def _add_engine_rows(self) -> None:
        self._engine._stop()
        found = defaultdict[str, Counter[tuple[str, str, str]]](Counter)
        for kernel in self._engine.kernels:
            found[kernel.source]["fused", kernel.ops, ""] += kernel.calls
        for evaluation in self._engine.evaluations:
            found[evaluation.source]["forced", "pending work", evaluation.cause] += evaluation.calls
        for fallback in self._engine.fallbacks:
            found[fallback.source]["numpy", fallback.function, fallback.reason] += fallback.calls
        for (path, number), line in self.lines.items():
            if not any(event == "fused" for event, _, _ in line.events):
                line.events += found[f"{path}:{number}"]

    def finish(self, page: str, process: int) -> None:
        sys.settrace(None)
        threading.settrace(None)
        if os.getpid() != process:
            return
        if self._engine is not None:
            self._add_engine_rows()
        files = report.files_of(dict(self.lines))
        if page:
            from .page import page_of

            try:
                with open(page, "w", encoding="utf-8") as file:
                    file.write(page_of(files))
            except OSError as error:
                print(f"python -m fusible: cannot write the profile, so here it is: {error}", file=sys.stderr)
            else:
                return
        print(report.text_of(files), file=sys.stderr)


def start(words: list[str], page: str) -> None:
    """Profiles the program that these words name. At exit it writes the page, or prints if that is ""."""
    if words[0] == "-c":
        linecache.cache["<string>"] = len(words[1]), None, words[1].splitlines(keepends=True), "<string>"
    profiler = _Profiler("<string>" if words[0] == "-c" else os.path.join(os.getcwd(), words[0]))
    imports.after_import("numpy", profiler.watch_steps)
    atexit.register(profiler.finish, page, os.getpid())
    threading.settrace(profiler.on_call)
    sys.settrace(profiler.on_call)
