"""The stubs, the reference and the lists of public names agree with the package. `make api` writes them."""

import ast
import contextlib
import importlib
import os
import runpy
import subprocess
import sys
from pathlib import Path
from types import SimpleNamespace

import pytest

import fusible as xp
import update_api
from api import ROOT, surface
from api.shown import is_shown

PACKAGE = Path(xp.__file__).parent
USER_PROGRAM = ROOT / "tests/api/user_program.py"


def run(*arguments, **options):
    process = subprocess.run([sys.executable, *arguments], capture_output=True, text=True, check=False, **options)
    assert process.returncode == 0, process.stdout + process.stderr


def language(file):
    if "cpp" in file:
        pytest.importorskip("cxxheaderparser")
    return importlib.import_module(update_api.LISTS[file])


# These two start a new process, since fusible.numpy gains NumPy's other names as they are used.
@pytest.mark.parametrize("file", update_api.TEXTS)
def test_generated_file_is_current(file):
    run(update_api.__file__, "--check", file)


@pytest.mark.parametrize("file", update_api.LISTS)
def test_no_public_name_has_gone_or_changed(file):
    language(file)
    run(update_api.__file__, "--check", file)


@pytest.mark.parametrize(
    ("line", "is_listed"),
    [
        ("fusible.threefry(x1, x2, /)", True),
        ("fusible::linalg::svd(const Array&) -> SvdResult", True),
        ("fusible::DType::float32", True),
        ("fusible.Array.threefry(x2, /)", False),
        ("fusible::Op::add", False),
        ("fusible::Layout::offset: std::int64_t at 2", False),
        ("fusible::elementwise(Op; std::span<const Operand>) -> Array", False),
        ("fusible::set_package_folders(std::vector<std::filesystem::path>) -> void", False),
    ],
)
def test_lists_hold_only_what_the_user_docs_show(line, is_listed):
    assert is_shown(line) == is_listed


@pytest.mark.parametrize(
    ("present", "listed", "is_refused"),
    [
        (["sum(x)", "abs(x)"], ["sum(x)", "abs(x)"], False),
        (["sum(x, y=0)"], ["sum(x)", "sum(x, y=0)"], False),
        (["abs(x)"], ["sum(x)"], True),
        (["sum(x, y)"], ["sum(x)"], True),
    ],
)
def test_updating_a_list_only_adds_to_it(tmp_path, present, listed, is_refused):
    python = language("tests/api/python.txt")
    changed = SimpleNamespace(key=python.key, serves=python.serves, current=lambda: present)
    file = tmp_path / "names.txt"
    file.write_text("sum(x)\n")
    assert update_api.update_list(file, changed, write=False)
    assert bool(update_api.update_list(file, changed, write=True)) == is_refused
    assert file.read_text().splitlines() == listed
    assert bool(update_api.update_list(file, changed, write=False)) == is_refused


def test_everything_public_has_a_docstring():
    public = {}
    for module in surface.modules():
        public[module.__name__] = module
        for name, value in surface.names(module).items():
            if callable(value) and getattr(value, "__module__", "fusible").startswith("fusible"):
                public[f"{module.__name__}.{name}"] = value
            if surface.is_our_class(value):
                public |= {
                    f"{name}.{one}": member for one, member in surface.members(value).items() if one[0] != "_"
                }
    assert {"fusible.exp", "fusible.linalg.svd", "Array.shape", "Program.parse"} <= public.keys()
    assert [name for name, value in public.items() if not surface.docstring(value)] == []


def test_mypy_accepts_a_program_and_knows_every_public_name(tmp_path):
    pytest.importorskip("mypy")
    runpy.run_path(str(USER_PROGRAM))
    lines = [f"import {module.__name__}" for module in surface.modules()]
    lines += [f"{module.__name__}.{name}" for module in surface.modules() for name in surface.names(module)]
    (tmp_path / "every_name.py").write_text("\n".join(lines))
    as_installed = {**os.environ, "PYTHONPATH": str(PACKAGE.parent)}
    run("-m", "mypy", "--strict", "--config-file=", USER_PROGRAM, "every_name.py", cwd=tmp_path, env=as_installed)


def test_what_the_stubs_say_gives_an_array_does():
    """The binding does not say what it returns, so the stubs take it to be an Array unless they are told."""
    stub = ast.parse((PACKAGE / "_core.pyi").read_text()).body
    methods = next(node.body for node in stub if getattr(node, "name", None) == "Array")
    results = {}
    for declarations in (stub, methods):
        for node in declarations:
            if not isinstance(node, ast.FunctionDef) or ast.unparse(node.returns) != "Array":
                continue
            x = xp.ones((2, 2), dtype=xp.int64)
            value, first = (
                (getattr(x, node.name), ()) if declarations is methods else (getattr(xp._core, node.name), (x,))
            )
            if node.decorator_list:
                results[node.name] = value
                continue
            for rest in ((), (x,), (x, x), ((2, 2),), ((0, 1),)):
                with contextlib.suppress(TypeError, ValueError, IndexError):
                    results[node.name, len(first)] = value(*first, *rest)
                    break
    assert len(results) > 2 * len(xp._core.elementwise_names)
    assert [name for name, result in results.items() if not isinstance(result, xp.Array)] == []


PYTHON, CPP = update_api.LISTS


@pytest.mark.parametrize(
    ("file", "old", "new", "is_kept"),
    [
        (PYTHON, "f(x, /, a=1)", "f(x, /, a=1)", True),
        (PYTHON, "f(x, /, a=1)", "f(y, a=1, b=2, *, c=3)", True),
        (PYTHON, "f(x, *, a)", "f(x, a=0)", True),
        (PYTHON, "f(*, a=1, b=2)", "f(*, b=2, a=1, **more)", True),
        (PYTHON, "f", "f(x)", True),
        (PYTHON, "f(x)", "g(x)", False),
        (PYTHON, "f(x)", "f", False),
        (PYTHON, "f(x)", "f(y)", False),
        (PYTHON, "f(x)", "f(x, /)", False),
        (PYTHON, "f(x)", "f(*, x)", False),
        (PYTHON, "f(x)", "f(x, y)", False),
        (PYTHON, "f(x)", "f(x, *, y)", False),
        (PYTHON, "f(a=1)", "f(a=2)", False),
        (PYTHON, "f(a=1)", "f(a)", False),
        (PYTHON, "f(*, a=1)", "f()", False),
        (PYTHON, "f(a=1, b=1)", "f(b=1, a=1)", False),
        (PYTHON, "f(*more)", "f(a=1)", False),
        (PYTHON, "R.a at 0", "R.a at 1", False),
        (CPP, "f(int) -> A", "f(int = 0; std::function<A (int, int)> = {}) -> A", True),
        (CPP, "f() -> A", "f(bool = false) -> A", True),
        (CPP, "S::a: int at 0", "S::a: int at 0", True),
        (CPP, "f(int) -> A", "f(int; int) -> A", False),
        (CPP, "f(int) -> A", "f() -> A", False),
        (CPP, "f(int) -> A", "f(bool) -> A", False),
        (CPP, "f(int) -> A", "f(int) -> B", False),
        (CPP, "f(int = 0) -> A", "f(int = 1) -> A", False),
        (CPP, "f(int = 0) -> A", "f(int) -> A", False),
        (CPP, "S::f() const -> A", "S::f() -> A", False),
        (CPP, "S::a: int at 0", "S::a: int at 1", False),
    ],
)
def test_only_a_change_that_breaks_a_caller_breaks_a_promise(file, old, new, is_kept):
    assert update_api.broken_promises(language(file), [old], ["added(x)", new]) == ([] if is_kept else [old])
