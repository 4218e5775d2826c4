"""Runs the lines of a program on the model and on Fusible, and compares what they print."""

import contextlib
import functools
import itertools
import warnings
from typing import NamedTuple

import numpy as np

import fusible as xp
from helpers import BACKENDS, assert_same, settings
from random_programs import sample
from random_programs.compiling import compare_compiled
from random_programs.model import Array, Unspecified, model

# What NumPy raises for a line that makes no sense, or whose operands a shrinker has removed.
REFUSALS = (Unspecified, TypeError, ValueError, IndexError, OverflowError, NameError)
IMPORTS = ["from contextlib import suppress", "import numpy as np", "import fusible as xp"]
IMPORTS += ["from random_programs import sample"]


class Configuration(NamedTuple):
    backend: str
    fusion: bool
    threads: int
    small: bool = False  # whether the small tier is on

    def __str__(self):
        text = 'xp.set_cpu_backend("{}"); xp.set_fusion({}); xp.set_num_threads({})'.format(*self)
        return text if self.small else f"xp._core.numpy.set_small_tier(False); {text}"


EAGER = Configuration("portable", fusion=False, threads=1)


def configurations(several):
    planned = [Configuration(*choice) for choice in itertools.product(BACKENDS[::-1], (True, False), (several, 1))]
    return [*planned, *(Configuration(backend, True, several, small=True) for backend in BACKENDS)]


@functools.lru_cache(4096)
def _compiled(line):
    return compile(line, line, "exec")


def _scope(library, show):
    return {"np": np, "xp": library, "sample": sample, "suppress": contextlib.suppress, "print": show}


@contextlib.contextmanager
def _quietly(configuration):
    with settings(*configuration), np.errstate(all="ignore"), warnings.catch_warnings():
        warnings.simplefilter("ignore")
        yield


class Reference:
    """A program that grows by the lines that the model accepts, with what each must print."""

    def __init__(self, lines=(), announce=lambda line: None):
        self.lines = []
        self.printed = []
        self.specs = {}  # the dtype and shape of the array that a line names
        self.scope = _scope(model, lambda value: self.printed.append(np.array(value)))
        self.announce = announce
        for line in lines:
            self.add(line)

    def add(self, line, is_wanted=lambda: True):
        """Whether the line was accepted. `is_wanted` may take back one that does nothing but bind names."""
        self.announce(line)
        before = self.scope.copy()
        with _quietly(EAGER), contextlib.suppress(*REFUSALS):
            exec(_compiled(line), self.scope)
            if is_wanted():
                self.lines.append(line)
                if isinstance(value := self.scope.get(line.partition(" = ")[0]), Array):
                    self.specs[line] = value.dtype.name, value.shape
                return True
        self.scope.clear()
        self.scope.update(before)
        return False

    def compare(self, configuration):
        """Raises if Fusible raises, or prints other bits."""
        expected = iter(self.printed)
        scope = _scope(xp, lambda value: assert_same(value, next(expected), line))
        with _quietly(configuration):
            for line in self.lines:
                exec(_compiled(line), scope)
            scope.clear()

    def compare_compiled(self, configuration):
        """Raises if `compile` changes what Fusible prints. Gives the number of calls that were replays."""
        with _quietly(configuration):
            return compare_compiled(self.lines, _scope(xp, None))
