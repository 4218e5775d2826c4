"""Programs that compile the user's code themselves: pytest, IPython and the workers of `multiprocessing`."""

import ast
import copy
import os
import runpy
import sys
from collections.abc import Iterable
from types import CodeType
from typing import Any

from . import gates, imports


def _adapt_pytest(rewrite: Any) -> None:
    """Its hook rewrites a test module's assertions, caches that code, and gives it to `exec`."""

    def execute(plain: CodeType, namespace: dict[str, Any]) -> None:
        __tracebackhide__ = True
        path, config = plain.co_filename, getattr(sys._getframe(1).f_locals.get("self"), "config", None)

        def parse() -> ast.Module:
            with open(path, "rb") as file:
                source = file.read()
            rewrite.rewrite_asserts(tree := ast.parse(source, path), source, path, config)
            return tree

        if imports.is_users(namespace["__name__"], path):
            plain = gates.gated(gates.marked(parse, lambda tree: gates.compile_module(tree, path)), plain)
        exec(plain, namespace)

    rewrite.exec = execute


def _work_alone(process: object = None) -> None:
    """For a worker, whose neighbours have the other cores."""
    if "fusible._core" in sys.modules and not os.environ.get("FUSIBLE_NUM_THREADS"):
        sys.modules["fusible._core"].set_num_threads(1)


def _start_worker(packages: list[str]) -> None:
    def compile_script(source: bytes, path: str, mode: str) -> CodeType:
        del vars(runpy)["compile"]
        return gates.compiled(source, path)

    install(packages)
    _work_alone()
    vars(runpy)["compile"] = compile_script  # with which the worker is about to run the script


class _WorkerStart:
    """Unpickling one makes a process work as this one does."""

    def __reduce__(self) -> Any:
        return _start_worker, (sorted(imports.included),)


def _adapt_multiprocessing(spawn: Any) -> None:
    data_for = spawn.get_preparation_data
    spawn.get_preparation_data = lambda name: (
        data_for(name) | ({"fusible": _WorkerStart()} if "numpy" in sys.modules else {})
    )


def install(packages: Iterable[str] = ()) -> None:
    if imports.install(packages):
        imports.after_import("_pytest.assertion.rewrite", _adapt_pytest)
        imports.after_import("multiprocessing.spawn", _adapt_multiprocessing)
        imports.after_import("multiprocessing.util", lambda util: util.register_after_fork(util, _work_alone))


def adapt_ipython(shell: Any) -> None:
    """`%load_ext fusible`. The shell compiles each statement of a cell, and that of `%timeit`, from its tree."""

    class Compiler(type(shell.compile)):  # type: ignore[misc]
        is_fusible = True

        def __call__(self, source: Any, *arguments: Any, **options: Any) -> Any:
            def compile_tree(tree: Any) -> Any:
                return super(Compiler, self).__call__(tree, *arguments, **options)

            plain = compile_tree(source)
            if not isinstance(source, ast.Module | ast.Interactive | ast.Expression):
                return plain
            return gates.gated(gates.marked(lambda: copy.deepcopy(source), compile_tree), plain)

    install()
    if not hasattr(shell.compile, "is_fusible"):
        shell.compile.__class__ = Compiler
