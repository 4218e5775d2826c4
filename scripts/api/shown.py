"""Which names the user docs show. Only those are promised to later releases."""

import functools
import re

from . import ROOT

_FOR_DEVELOPERS = "adding-an-op.md", "architecture.md", "testing.md"

# A row of the op table makes a method, even where the op is only a part of the random numbers.
HIDDEN_METHODS = ("threefry",)
_INTERNAL = re.compile(rf"\b(Op|Layout|HostLock)\b|Array(\.|::)({'|'.join(HIDDEN_METHODS)})\b")


@functools.cache
def _words() -> frozenset[str]:
    """The words that the docs set as code."""
    pages = [
        ROOT / "README.md",
        *(page for page in (ROOT / "docs").glob("*.md") if page.name not in _FOR_DEVELOPERS),
    ]
    code = (piece for page in pages for piece in re.findall(r"(?s)```.*?```|`.*?`|### \w+", page.read_text()))
    return frozenset(word for piece in code for word in re.findall(r"\w+", piece))


def is_shown(line: str) -> bool:
    """Whether the docs show the name that a line of a list is about. A function's types go with it."""
    name = re.split(r"\(|: | is a | at | = | can be set| -> result|operator", line)[0].removeprefix("#include")
    name = re.split(r"::(?!Array\b|Program\b)[A-Z]", name)[0]
    return not _INTERNAL.search(line) and _words().issuperset(re.findall(r"\w+", name))
