"""The manual's examples run, and its links lead somewhere.

The `python` blocks of a page run in order, as one script, in an empty folder. A word after the language says more:

- `python gpu` needs an NVIDIA GPU. Without one, only its syntax is checked.
- `text output` is exactly what the Python block before it prints.

A `cpp` block that includes Fusible's header must compile. The others are excerpts from the library's own source.
"""

import os
import re
import shutil
import subprocess
import sys
import textwrap
from pathlib import Path

import pytest

import fusible as xp

ROOT = Path(__file__).parents[2]
PAGES = ["README.md", *sorted(f"docs/{file.name}" for file in (ROOT / "docs").glob("*.md"))]
FENCE = re.compile(r"^ *```(.*)\n((?s:.*?))^ *```$", re.MULTILINE)
COMPILER = os.environ.get("CXX", "c++")


def blocks(page):
    return [(kind.strip(), textwrap.dedent(code)) for kind, code in FENCE.findall((ROOT / page).read_text())]


def cpp_programs(page):
    return [code for kind, code in blocks(page) if kind == "cpp" and "#include <fusible/" in code]


@pytest.mark.parametrize("page", [page for page in PAGES if any(kind.startswith("py") for kind, _ in blocks(page))])
def test_python_examples_run_and_print_what_is_shown(page, tmp_path):
    has_gpu = "cuda:0" in xp.__array_namespace_info__().devices()
    scripts, shown = [], {}
    for kind, code in blocks(page):
        if kind.startswith("py"):
            assert kind in ("python", "python gpu")
            compile(code, page, "exec")
            scripts.append(code if kind == "python" or has_gpu else None)
        elif kind == "text output" and scripts[-1] is not None:
            shown[len(scripts) - 1] = code.strip()

    # A worker process imports the script again, and must not mark the output.
    (tmp_path / "example.py").write_text(
        "if __name__ == '__main__': print('\\f')\n".join(one or "" for one in scripts)
    )
    plain = {name: value for name, value in os.environ.items() if not name.startswith("FUSIBLE_")}
    process = subprocess.run(
        [sys.executable, "example.py"],
        cwd=tmp_path,
        env=plain,
        capture_output=True,
        text=True,
        timeout=300,
        check=False,
    )
    assert process.returncode == 0, process.stderr
    printed = process.stdout.split("\f")
    assert {position: printed[position].strip() for position in shown} == shown


@pytest.mark.skipif(shutil.which(COMPILER) is None, reason="there is no C++ compiler")
@pytest.mark.parametrize("page", list(filter(cpp_programs, PAGES)))
def test_cpp_examples_compile(page):
    for code in cpp_programs(page):
        command = [COMPILER, "-std=c++20", "-fsyntax-only", f"-I{ROOT}/include", "-x", "c++", "-"]
        process = subprocess.run(command, input=code, capture_output=True, text=True, check=False)
        assert process.returncode == 0, process.stderr


@pytest.mark.parametrize("page", PAGES)
def test_links_lead_to_files_and_headings(page):
    prose = re.sub("`.*?`", "", FENCE.sub("", (ROOT / page).read_text()))
    for path, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)", prose):
        target = (ROOT / page).parent / path if path else ROOT / page
        assert target.exists()
        if anchor:
            headings = re.findall("^#+ (.*)", target.read_text(), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings]
