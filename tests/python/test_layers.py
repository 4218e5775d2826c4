"""The check that `make lint` makes of the includes, tried on a small tree, and the order of imports."""

import ast
import graphlib
from pathlib import Path

import pytest

from check_layers import faults

PACKAGE = Path(__file__).parents[2] / "python/fusible"

TABLE = """
| Folder | Its job | Uses |
|---|---|---|
| `include/fusible/` | the API | |
| `src/core/` | basics | |
| `src/graph/` | nodes | core |
| `src/schedule/` | plans | graph and below |
| `src/backend/cpu/`, `src/backend/cuda/` | kernels | core |
| `src/runtime/` | evaluation | all above |
| `python/`, `cli/` | fronts | the public API |
"""
HEADERS = ("include/fusible", *(f"src/{one}" for one in ("core", "graph", "schedule", "backend/cpu", "runtime")))


@pytest.mark.parametrize(
    ("file", "included", "is_allowed"),
    [
        ("src/schedule/b.cpp", '"core/a.h"', True),
        ("src/runtime/b.cpp", '"backend/cpu/a.h"', True),
        ("src/backend/cpu/x86/b.cpp", '"backend/cpu/a.h"', True),
        ("src/core/b.cpp", "<fmt/format.h>", True),
        ("cli/b.cpp", "<fusible/a.h>", True),
        ("src/core/b.cpp", '"graph/a.h"', False),
        ("src/core/b.cpp", '"../graph/a.h"', False),
        ("src/backend/cpu/b.cpp", '"graph/a.h"', False),
        ("src/backend/cuda/b.cpp", '"backend/cpu/a.h"', False),
        ("python/binding/b.cpp", "<core/a.h>", False),
        ("include/fusible/b.h", '"core/a.h"', False),
        ("include/fusible/b.h", "<fmt/format.h>", False),
        ("src/unlisted/b.cpp", "<vector>", False),
    ],
)
def test_an_include_may_only_point_down(tmp_path, file, included, is_allowed):
    files = {"docs/architecture.md": TABLE, file: f"#include {included}\n"} | {f"{one}/a.h": "" for one in HEADERS}
    for name, text in files.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text)
    assert [fault.partition(":")[0] for fault in faults(tmp_path)] == ([] if is_allowed else [file])


def imports_of(file):
    """The files of the package that this one imports, at once or through `numpy_module`."""
    found = set()
    for node in ast.walk(ast.parse(file.read_text())):
        if isinstance(node, ast.ImportFrom) and node.level > 0:
            base = file.parents[node.level - 1]
            found |= {base / (node.module or alias.name).replace(".", "/") for alias in node.names}
        elif isinstance(node, ast.Import | ast.ImportFrom):
            names = [node.module] if isinstance(node, ast.ImportFrom) else [alias.name for alias in node.names]
            found |= {PACKAGE.parent / name.replace(".", "/") for name in names}
        elif isinstance(node, ast.Name) and node.id == "numpy_module":
            found.add(PACKAGE / "numpy")
    return {one for path in found for one in (path.with_suffix(".py"), path / "__init__.py") if one.exists()}


def test_the_package_has_no_import_cycle():
    graph = {file: imports_of(file) for file in PACKAGE.rglob("*.py")}
    order = list(graphlib.TopologicalSorter(graph).static_order())
    chain = [order.index(PACKAGE / name) for name in ("_standard.py", "numpy/__init__.py", "__init__.py")]
    assert chain == sorted(chain)
