"""Writes the type stubs, docs/reference.md and the lists of public names, from the built package and the headers.

`make api` runs this. It will not write a list that has lost something. To drop a name on purpose, delete its line.
"""

import argparse
import collections
import importlib
import sys
from types import ModuleType

from api import ROOT, reference, stubs

TEXTS = {
    "python/fusible/_core.pyi": stubs.core,
    "python/fusible/__init__.pyi": stubs.package,
    "docs/reference.md": reference.page,
}
LISTS = {"tests/api/python.txt": "api.python_names", "tests/api/cpp.txt": "api.cpp_names"}


def broken_promises(language: ModuleType, promised: list[str], present: list[str]) -> list[str]:
    """The lines of an old list that nothing in the new one serves for."""
    heirs = collections.defaultdict(list)
    for line in present:
        heirs[language.key(line)].append(line)
    return [old for old in promised if not any(language.serves(old, new) for new in heirs[language.key(old)])]


def update(name: str, *, write: bool) -> list[str]:
    """Checks or writes one file, and returns what is wrong."""
    file = ROOT / name
    old = file.read_text() if file.exists() else ""
    if name in TEXTS:
        new = TEXTS[name]()
        faults = [] if write or new == old else [f"{name} is out of date; run `make api`"]
    else:
        language = importlib.import_module(LISTS[name])
        present = language.current()
        new = "".join(line + "\n" for line in present)
        faults = [
            f"{name}: gone or changed: {line}" for line in broken_promises(language, old.splitlines(), present)
        ]
        faults += [] if write or old else [f"{name} is missing; run `make api`"]
    if write and not faults:
        file.write_text(new)
    return faults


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
