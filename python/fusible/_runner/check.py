"""`--check`: has NumPy compute each op that Fusible did, and says where they first differ."""

import importlib
import linecache
import sys
from typing import Any


class Checker:
    """python/binding/runner/fusing.cpp describes each tree with `op`, and gives it to `compare`."""

    def __init__(self) -> None:
        self._count = 0
        self._place: str | None = None

    def start(self, numpy: Any) -> None:
        importlib.import_module("fusible._runner.engine").runner.set_checker(self)

    def op(self, *fields: Any) -> Any:
        from .bounds import Op

        return Op(*fields)

    def compare(self, tree: Any, fused: Any) -> None:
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
