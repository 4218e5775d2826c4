"""`--check`: has NumPy compute each op that Fusible did, and says where they first differ."""

import importlib
import linecache
import sys
from typing import Any, NamedTuple


class Op(NamedTuple):
    name: str
    theirs: Any
    ours: Any
    arguments: list[Any]
    keywords: tuple[str, ...]

    def call(self, function: Any, values: list[Any]) -> Any:
        count = len(values) - len(self.keywords)
        return function(*values[:count], **dict(zip(self.keywords, values[count:], strict=True)))


class Checker:
    """python/binding/runner/fusing.cpp describes each tree with `op`, and gives it to `compare`."""

    op = Op

    def __init__(self) -> None:
        self._count = 0
        self._place: str | None = None

    def start(self, numpy: Any) -> None:
        importlib.import_module("fusible._runner.engine").runner.set_checker(self)

    def compare(self, tree: Op, fused: Any) -> None:
        from .bounds import Difference, check_same, stepwise

        if self._place is not None:
            return
        try:
            value, count = stepwise(tree)
            check_same(tree.name, fused, value)
            self._count += count
        except Difference as difference:
            frame = sys._getframe(1)
            path, number = frame.f_code.co_filename, frame.f_lineno
            self._place = f"{path}:{number}"
            line = linecache.getline(path, number).strip()
            print(f'--check: File "{path}", line {number}\n    {line}\n{difference}', file=sys.stderr)

    def finish(self) -> int:
        """The exit status of a program that has succeeded."""
        if self._place is not None:
            print(f"--check: values first differed from NumPy's at {self._place}", file=sys.stderr)
            return 1
        print(f"--check: Fusible computed {self._count} ops, and NumPy agrees with each", file=sys.stderr)
        return 0
