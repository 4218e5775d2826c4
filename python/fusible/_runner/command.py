"""Reads the command line, and runs the program as `python` would."""

import argparse
import builtins
import dis
import os
import runpy
import sys
from importlib.machinery import SourceFileLoader
from importlib.util import MAGIC_NUMBER
from itertools import dropwhile, groupby
from types import CodeType, ModuleType, TracebackType
from typing import Any

from . import gates, hosts, imports

_USAGE = "python -m fusible [options] (script.py | -m module | -c code) [arguments]"


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        "python -m fusible",
        _USAGE,
        "Runs a NumPy program unchanged, and fuses its expressions.",
        allow_abbrev=False,
    )
    parser.add_argument(
        "--include", action="append", default=[], metavar="PACKAGE", help="also fuse an installed package's code"
    )
    parser.add_argument(
        "--profile",
        metavar="",
        help="say by line what took time and what fused; --profile=PAGE.html writes that as a page",
    )
    parser.add_argument(
        "--check", action="store_true", help="also run each op in NumPy, and name the first that differs"
    )
    return parser


def _parsed(words: list[str]) -> tuple[argparse.Namespace, list[str]]:
    """Our options, and the rest. Ours end at the script, -m or -c, and `--profile` takes a value only after "="."""
    end = 0
    while end < len(words) and (words[end].startswith("--") or words[end] == "-h"):
        end += 2 if words[end] == "--include" else 1
    parser, rest = _parser(), words[end:]
    options = parser.parse_args(
        ["--profile=" if word == "--profile" else word for word in words[:end] if word != "--"]
    )
    if rest and rest[0][:2] in ("-m", "-c") and len(rest[0]) > 2:
        rest[:1] = rest[0][:2], rest[0][2:]
    if not rest or rest in (["-m"], ["-c"]):
        parser.error("there is no program to run")
    if rest[0].startswith("-") and rest[0] not in ("-m", "-c"):
        parser.error(f"{rest[0]} is not one of these options; Python's own go before -m fusible")
    for package in options.include:
        if not all(map(str.isidentifier, package.split("."))) or package.partition(".")[0] in ("numpy", "fusible"):
            parser.error(
                f"--include takes the import name of a package other than numpy and fusible, not {package!r}"
            )
        if not any(finder.find_spec(package.partition(".")[0], None) for finder in sys.meta_path):
            parser.error(f"--include: no package {package!r} is installed")
    if options.profile == "" and rest[0].lower().endswith((".html", ".htm")):
        parser.error(f"to write a page, say --profile={rest[0]}")
    if options.profile and not options.profile.lower().endswith((".html", ".htm")):
        parser.error(f"--profile writes a page, whose name must end in .html, and {options.profile!r} does not")
    if options.profile and not os.path.isdir(os.path.dirname(os.path.abspath(options.profile))):
        parser.error(f"--profile: the folder of {options.profile!r} does not exist")
    return options, rest


def _new_main() -> dict[str, Any]:
    module = sys.modules["__main__"] = ModuleType("__main__")
    vars(module).update(__builtins__=builtins, __annotations__={}, __loader__=builtins.__loader__)
    return vars(module)


def _set_first_path(folder: str) -> None:
    if not sys.flags.safe_path:
        sys.path[0] = folder


def _run_module(name: str, alter_argv: bool) -> None:
    vars(runpy)["_run_module_as_main"](name, alter_argv)  # as Python itself does


def _may_meet_arrays(code: CodeType) -> bool:
    """Not if it imports nothing but Python's own modules."""
    if "numpy" in code.co_names:
        return True
    steps = (step for inner in (code, *gates.inner_codes(code)) for step in dis.get_instructions(inner))
    imported = {step.argval.partition(".")[0] for step in steps if step.opname == "IMPORT_NAME"}
    return not imported <= sys.stdlib_module_names - {"importlib", "pickle"}


def _compiled(source: bytes | str, path: str) -> CodeType:
    plain = gates.compile_module(source, path)
    return gates.gated(gates.marked_source(source, path), plain) if _may_meet_arrays(plain) else plain


def _run_path(namespace: dict[str, Any]) -> None:
    path = os.path.join(os.getcwd(), sys.argv[0])
    if os.path.isdir(path) or path.endswith((".zip", ".pyz")):
        sys.path[: 0 if sys.flags.safe_path else 1] = [path]
        return _run_module("__main__", False)
    _set_first_path(os.path.dirname(os.path.realpath(path)))
    loader = SourceFileLoader("__main__", path)
    try:
        source = loader.get_data(path)
    except OSError as error:
        print(
            f"{sys.executable}: can't open file {path!r}: [Errno {error.errno}] {error.strerror}", file=sys.stderr
        )
        sys.exit(2)
    namespace.update(__file__=path, __cached__=None, __loader__=loader)
    if source.startswith(MAGIC_NUMBER):
        sys.exit(f"python -m fusible: {path!r} is compiled already, and the runner needs its source")
    exec(_compiled(source, path), namespace)


def _run(words: list[str]) -> None:
    namespace = _new_main()
    sys.argv[:] = [words[0], *words[2:]] if words[0] in ("-m", "-c") else words
    if words[0] == "-m":
        _run_module(words[1], True)
    elif words[0] == "-c":
        _set_first_path("")
        exec(_compiled(words[1], "<string>"), namespace)
    else:
        _run_path(namespace)


def _users_part(traceback: TracebackType | None) -> TracebackType | None:
    """Without our frames, those that started us, and those of an import, which Python would have hidden."""

    def is_ours(entry: TracebackType) -> bool:
        return os.path.dirname(entry.tb_frame.f_code.co_filename) == imports.FOLDER

    def is_plumbing(entry: TracebackType) -> bool:
        return is_ours(entry) or entry.tb_frame.f_code.co_filename.startswith("<frozen importlib")

    entries = []
    while traceback is not None:
        entries.append(traceback)
        traceback = traceback.tb_next
    runs = [list(run) for _, run in groupby(dropwhile(lambda entry: not is_ours(entry), entries), is_plumbing)]
    for entry in reversed([entry for run in runs if not any(map(is_ours, run)) for entry in run]):
        entry.tb_next, traceback = traceback, entry
    return traceback


def _hide_our_frames() -> None:
    """From the traceback that Python is about to print."""
    theirs = sys.excepthook

    def hook(kind: type[BaseException], error: BaseException, traceback: TracebackType | None) -> None:
        sys.excepthook = theirs
        sys.last_traceback = error.__traceback__ = _users_part(traceback)
        theirs(kind, error, error.__traceback__)

    sys.excepthook = hook


def main() -> None:
    options, words = _parsed(sys.argv[1:])
    del sys.modules["fusible"]  # it has left out all that needs NumPy, so the program must import it anew
    hosts.install(options.include)
    if options.profile is not None:
        from .profile import start

        start(words, options.profile and os.path.abspath(options.profile))
    checker = None
    if options.check:
        from .check import Checker

        imports.after_import("numpy", (checker := Checker()).start)
    try:
        _run(words)
    except BaseException as error:
        if not isinstance(error, SystemExit) or error.code or checker is None:
            _hide_our_frames()
            raise
    if checker is not None:
        sys.exit(checker.finish())
