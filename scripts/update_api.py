"""Writes the type stubs, docs/reference.md and the lists of public names, from the built package and the headers.

`make api` runs this. It only ever appends to a list, so it cannot hide that a name has gone.
"""

import argparse
import collections
import importlib
import sys
from pathlib import Path
from types import ModuleType

from api import ROOT, reference, stubs
from api.shown import is_shown

TEXTS = {
    "python/fusible/_core.pyi": stubs.core,
    "docs/reference.md": reference.page,
}
LISTS = {"tests/api/python.txt": "api.python_names", "tests/api/cpp.txt": "api.cpp_names"}


def broken_promises(language: ModuleType, promised: list[str], present: list[str]) -> list[str]:
    """The lines of an old list that nothing in the new one serves for."""
    heirs = collections.defaultdict(list)
    for line in present:
        heirs[language.key(line)].append(line)
    return [old for old in promised if not any(language.serves(old, new) for new in heirs[language.key(old)])]


def update_text(name: str, *, write: bool) -> list[str]:
    """Checks or writes a generated file, and returns what is wrong."""
    file, new = ROOT / name, TEXTS[name]()
    if write:
        file.write_text(new)
    return [] if file.exists() and file.read_text() == new else [f"{name} is out of date; run `make api`"]


def update_list(file: Path, language: ModuleType, *, write: bool) -> list[str]:
    """Checks a list or adds the new names to it, and returns what is wrong."""
    promised, present = file.read_text().splitlines(), language.current()
    faults = [f"{file.name}: gone or changed: {line}" for line in broken_promises(language, promised, present)]
    added = sorted(set(filter(is_shown, present)) - set(promised))
    if not write:
        return faults + [f"{file.name}: not listed yet; run `make api`: {line}" for line in added]
    if not faults:
        file.write_text("".join(line + "\n" for line in promised + added))
    return faults


def update(name: str, *, write: bool) -> list[str]:
    if name in TEXTS:
        return update_text(name, write=write)
    return update_list(ROOT / name, importlib.import_module(LISTS[name]), write=write)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--check", choices=[*TEXTS, *LISTS], help="only say whether this file is right")
    chosen = parser.parse_args().check
    faults = [
        fault for name in ([chosen] if chosen else [*TEXTS, *LISTS]) for fault in update(name, write=not chosen)
    ]
    sys.exit("\n".join(faults) or None)


if __name__ == "__main__":
    main()
