"""`python -m fusible` as people use it. Most tests compare it with `python` itself."""

import os
import re
import subprocess
import sys
import textwrap
from html.parser import HTMLParser

import pytest

FUSES = """
def fuses(f, *arguments):
    import fusible, numpy
    before = fusible.stats()["kernels_launched"]
    result = f(*arguments, numpy.linspace(0, 1, 100_000))
    return type(result) is numpy.ndarray and fusible.stats()["kernels_launched"] - before == 1
"""
BELL = "from numpy import exp\ndef bell(x):\n    return exp(-x * x) * x**2 / 3\n"


@pytest.fixture
def run(tmp_path):
    """Writes files, and runs Python among them."""

    def run(*words, files=None, input=None, **variables):
        for name, text in (files or {}).items():
            (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
            (tmp_path / name).write_bytes(text if isinstance(text, bytes) else textwrap.dedent(text).encode())
        environment = {
            name: x for name, x in os.environ.items() if not name.startswith(("FUSIBLE_", "PYTHON", "PYTEST"))
        }
        done = subprocess.run(
            [sys.executable, *words], cwd=tmp_path, env=environment | variables, input=input,
            capture_output=True, text=True, timeout=120, check=False,
        )  # fmt: skip
        return done.returncode, done.stdout, done.stderr

    return run


WHO = """
import sys
print(sorted(globals()), __name__, __package__, globals().get("__file__"), __spec__ and __spec__.name)
print(sys.argv, sys.path, sys.modules["__main__"].__dict__ is globals(), "numpy" in sys.modules)
"""


@pytest.mark.parametrize(
    "words",
    [
        ["script.py", "--help", "--profile", "-m", "two words"],
        ["app/tool.py"],
        ["app", "1"],
        ["-m", "app.tool", "--check"],
        ["-mapp"],
        ["-c", WHO, "x"],
        ["missing.py"],
        ["-m", "missing"],
    ],
    ids=lambda words: words[0] + str(len(words)),
)
def test_a_program_starts_as_with_python(run, words):
    files = {"script.py": WHO, "app/__init__.py": "", "app/__main__.py": WHO, "app/tool.py": WHO}
    assert run("-m", "fusible", *words, files=files) == run(*words)


ENDINGS = {
    "a status": "import sys; sys.exit(3)",
    "a message": "raise SystemExit('no')",
    "Ctrl-C": "raise KeyboardInterrupt",
    "bad syntax": "x = (1 +\n",
    "bad syntax in a module": "import broken",
    "a warning about syntax": "x = 1\nprint(x is 1, x * x + x)",
    "an error in an operator": "import numpy as np\nx = np.ones(5000)\ndef f():\n    return x * 2 + x[1:] * 3\nf()",
    "an error in a method": "import numpy as np\nx = np.ones(500_000)\n((x * 2)\n  .sum(axis=3))",
    "an error in a store": "import numpy as np\nx = np.ones(500_000)\nx[1:] = x * 2 + 1",
    "NumPy's warning": "import numpy as np\nx = np.zeros(3)\nprint(x * 2 + 1 / x)",
    "a hook and an exit function": """
        import atexit, sys
        atexit.register(print, 1)
        sys.excepthook = lambda *e: print(e[2].tb_lineno)
        1 / 0
    """,
    "a file left open": "f = open('left', 'a'); f.write('x'); print(open('left').read()[:0])",
    "a BOM and CRLF": b"\xef\xbb\xbfimport numpy as np\r\nx = np.ones(3)\r\nprint('\xc3\xa9', x * x)\r\n",
    "another encoding": b"# coding: latin-1\nimport numpy as np\nx = np.ones(3)\nprint('\xe9', x * 2 + x[1:])\n",
    "deep recursion": """
        import sys, numpy
        sys.setrecursionlimit(10**6)
        def power(x, n):
            return x * power(x, n - 1) if n else 1
        print(power(1, 200_000))
    """,
}


@pytest.mark.parametrize("name", ENDINGS)
def test_a_program_ends_as_with_python_after(run, name):
    files = {"script.py": ENDINGS[name], "broken.py": "def f(:\n"}
    assert run("-m", "fusible", "script.py", files=files) == run("script.py")


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ([], "no program"),
        (["-m"], "no program"),
        (["-u", "script.py"], "before -m fusible"),
        (["--fast", "script.py"], "--fast"),
        (["--include", "no_such_package", "script.py"], "no_such_package"),
        (["--include=numpy", "script.py"], "other than numpy"),
        (["--profile=script.py", "script.py"], ".html"),
        (["--profile", "page.html", "script.py"], "say --profile=page.html"),
        (["--profile=nowhere/page.html", "script.py"], "does not exist"),
    ],
)
def test_a_bad_command_is_refused_before_anything_runs(run, words, message):
    status, output, errors = run("-m", "fusible", *words, files={"script.py": "print(1)"})
    assert (status, output) == (2, "") and message in errors


def test_the_users_modules_fuse_and_installed_ones_if_included(run):
    script = FUSES + "import own, theirs.inner\nprint(fuses(own.bell), fuses(theirs.inner.bell))"
    files = {
        "script.py": script,
        "own.py": BELL,
        "site-packages/theirs/__init__.py": "",
        "site-packages/theirs/inner.py": BELL,
    }
    assert run("-m", "fusible", "script.py", files=files, PYTHONPATH="site-packages") == (0, "True False\n", "")
    assert run("-m", "fusible", "--include", "theirs", "script.py", PYTHONPATH="site-packages") == (
        0,
        "True True\n",
        "",
    )


def test_rewritten_code_has_a_cache_of_its_own(run, tmp_path):
    files = {"script.py": FUSES + "import own\nprint(fuses(own.bell), own.bell(1.0).round(3))", "own.py": BELL}
    assert run("-m", "fusible", "script.py", files=files)[1] == "True 0.123\n"
    (ordinary,), (ours,) = (list(tmp_path.glob(f"__pycache__/*.{suffix}")) for suffix in ("pyc", "fused"))
    assert b"gate" not in ordinary.read_bytes()
    assert run("script.py")[1] == "False 0.123\n"
    written = ours.stat().st_mtime_ns
    assert run("-m", "fusible", "script.py")[1] == "True 0.123\n" and ours.stat().st_mtime_ns == written
    ours.write_bytes(ours.read_bytes()[:40])
    assert run("-m", "fusible", "script.py")[1] == "True 0.123\n"
    assert run("-m", "fusible", "script.py", files={"own.py": BELL.replace("/ 3", "/ 1.0")})[1] == "True 0.368\n"


def test_a_module_of_the_users_may_have_the_name_of_one_of_pythons(run):
    script = textwrap.dedent("""\
        import copy
        import numpy as np
        x = np.ones(99_999)
        y = np.exp(x * 2)
        import random
        print(copy.OWN, random.OWN)
    """)
    files = {"script.py": script, "random.py": "OWN = 1", "copy.py": "OWN = 2"}
    assert run("-m", "fusible", "script.py", files=files) == (0, "2 1\n", "")


def test_a_hot_loop_imports_no_module_of_the_users(run):
    script = textwrap.dedent("""\
        import numpy as np
        x, total = np.arange(99_999.0), 0
        for i in range(len(x)):
            total += x[i]
        print(total)
    """)
    files = {"script.py": script, "cmath.py": "print('imported')"}
    assert run("-m", "fusible", "script.py", files=files) == (0, "4999850001.0\n", "")


def test_a_loop_may_become_hot_as_the_program_ends(run):
    script = textwrap.dedent("""\
        import numpy as np
        class Last:
            def __del__(self, x=np.arange(99_999)):
                total = 0
                for i, value in enumerate(x):
                    total += i + value
                print(int(total))
        last = Last()
    """)
    assert run("-m", "fusible", "script.py", files={"script.py": script}) == (0, "9999700002\n", "")


def test_other_libraries_get_numpys_own_arrays(run):
    script = """
        import pickle, numpy as np, pandas as pd
        from scipy import ndimage, sparse
        x = np.arange(300_000.0)
        for _ in range(9):
            out = x * 0 + x * 0
            ndimage.uniform_filter(x * 2 + x, 3, output=out)
            table = pd.DataFrame({"a": x * x + 1})
            total = (table.a * (x * 2 + 1))[x * x > 9].max()
        print(out[5] + 1, total, sparse.diags(x * 2 + 1).sum(), b"fusible" in pickle.dumps([out, np.sin(x) * 2]))
    """
    assert run("-m", "fusible", "script.py", files={"script.py": script}) == run("script.py")


@pytest.mark.parametrize("method", ["fork", "spawn", "forkserver"])
def test_workers_fuse_on_one_thread_each(run, method):
    script = (
        FUSES
        + BELL
        + textwrap.dedent(f"""
        import multiprocessing, own
        def work(_):
            import fusible
            return fuses(bell), fuses(own.bell), fusible.get_num_threads()
        if __name__ == "__main__":
            with multiprocessing.get_context("{method}").Pool(1) as pool:
                print(pool.map(work, [0]))
    """)
    )
    assert run("-m", "fusible", "script.py", files={"script.py": script, "own.py": BELL}) == (
        0,
        "[(True, True, 1)]\n",
        "",
    )


def test_pytest_fuses_tests_and_still_explains_assertions(run):
    tests = (
        FUSES
        + BELL
        + "def test_fuses():\n    assert fuses(bell)\ndef test_fails():\n    a = 2\n    assert a * a + 1 == 4\n"
    )
    for _ in range(2):  # the second run reads pytest's cache
        status, output, _ = run("-m", "fusible", "-m", "pytest", "-q", files={"test_it.py": tests})
        assert status == 1 and "1 failed, 1 passed" in output and "assert ((2 * 2) + 1) == 4" in output
    assert "2 failed" in run("-m", "pytest", "-q")[1]


def test_a_debugger_steps_through_the_same_lines(run):
    script = """
        import numpy as np
        def f(x):
            breakpoint()
            y = x * x + 1
            y[1:] += x[1:] * 2
            return y[1]
        f(np.ones(9000))
    """
    commands = "next\np type(y), sorted(locals())\nnext\nlist\ncontinue\n"
    assert run("-m", "fusible", "script.py", files={"script.py": script}, input=commands) == run(
        "script.py", input=commands
    )


def test_ipython_fuses_cells_once_the_extension_is_loaded(run, tmp_path):
    cells = [
        FUSES,
        BELL,
        "print(fuses(bell))",
        "%load_ext fusible",
        "%reload_ext fusible",
        BELL,
        "print(fuses(bell))",
    ]
    cells += ["import numpy\nx = numpy.ones(2)\nx[:] = x * 2 + x\nx * x + 1", "import own\nprint(fuses(own.bell))"]
    script = f"from IPython import InteractiveShell\nfor cell in {cells}:\n"
    script += "    InteractiveShell.instance().run_cell(cell, True).raise_error()"
    status, output, errors = run("script.py", files={"script.py": script, "own.py": BELL}, IPYTHONDIR=str(tmp_path))
    assert (status, errors) == (0, "") and output == "False\nTrue\nOut[8]: array([10., 10.])\nTrue\n"


# ---- evidence

PROFILED = """\
import numpy as np
x = np.linspace(0, 1, 100_000)
y = np.exp(-x * x)  # <script>alert(1)</script> \x1b[2J
z = np.unwrap(y)
w = x[:3] * 2 + 1
v = np.sin(x) * 2 + sorted([1])[0]
c = x.astype("f2") * 2
import time
time.sleep(0.2)
raise SystemExit(4)
"""


def notes_by_line(text):
    found = {}
    for line in text.splitlines()[3:]:
        if " script.py:" in line:
            notes = found[int(line.split("script.py:")[1].split()[0])] = [float(line.split()[0])]
        else:
            notes.append(line.strip())
    return found


def test_a_profile_says_what_each_line_did(run):
    status, output, errors = run("-m", "fusible", "--profile", "script.py", files={"script.py": PROFILED})
    notes = notes_by_line(errors)
    assert (status, output) == (4, "") and "\x1b" not in errors
    assert notes[3][1:] == ["fused: negative multiply exp (1 time)"]
    assert notes[4][1:] == ["fell back to NumPy: unwrap, because the runner does not take it"]
    assert notes[5][1:] == ["fell back to NumPy: multiply, add, because the arrays are small"]
    assert "forced: multiply was computed because other code runs before the expression ends" in notes[6]
    assert notes[7][1:] == ["fell back to NumPy: astype, multiply, because of its dtype"]
    assert notes[9][0] >= 200


def test_a_profile_says_which_loops_were_compiled_and_what_stopped_the_others(run):
    script = textwrap.dedent("""\
        import numpy as np
        a, h, seen = np.ones(50_000), 1, []
        for i in range(len(a)):
            a[i] += a[i - 1]
        for i in range(len(a)):
            seen.append(i)
        for i in range(3):
            a[i] = 0
        while len(seen) > 5:
            del seen[5:]
        for i in range(len(a)):
            h = h + 1 if i < 49_950 else h * 3
        for x in seen:
            a[x] = 1
    """)
    notes = notes_by_line(run("-m", "fusible", "--profile", "script.py", files={"script.py": script})[2])
    assert re.fullmatch(r"compiled: 4\d,\d\d\d turns", notes[3][1])
    assert notes[5][1:] == ["interpreted, because line 6 has the attribute append of a list"]
    assert notes[7][1:] == ["interpreted, because it has too little work"]
    assert notes[9][1:] == ["interpreted, because line 10 has `del`"]
    assert "partly interpreted, because of line 12: an integer needs more than 64 bits" in notes[11]
    assert notes[13][1].startswith("interpreted, because it walks what is not a range")


def test_a_profile_covers_fusibles_own_arrays_and_allows_another(run):
    script = textwrap.dedent("""\
        import fusible, fusible.numpy as np
        y = np.arange(9000.0) * 2
        np.unwrap(y)
        with fusible.profile() as p:
            np.unwrap(y)
        print(len(p.fallbacks))
    """)
    status, output, errors = run("-m", "fusible", "--profile", "script.py", files={"script.py": script})
    assert (status, output) == (0, "1\n")
    assert "fell back to NumPy: unwrap, because Fusible does not have this function" in notes_by_line(errors)[3]


def test_a_page_keeps_the_users_text_as_text(run, tmp_path):
    name = "<b onclick='x'>.py"
    assert run(
        "-m", "fusible", "--profile=page.html", name, files={name: "import os; os.chdir('/')\n" + PROFILED}
    ) == (4, "", "")
    tags, texts, parser = set(), [], HTMLParser()
    parser.handle_starttag, parser.handle_data = lambda tag, _: tags.add(tag), texts.append
    parser.feed((tmp_path / "page.html").read_text())
    assert not tags & {"script", "b"} and name in "".join(texts)
    assert "y = np.exp(-x * x)  # <script>alert(1)</script> \\x1b[2J" in texts
    assert "fused: negative multiply exp (1 time)" in texts


CHECKED = """\
import numpy as np
x = np.linspace(-4, 4, 300_000)
x[:] = np.exp(-x * x) * np.sin(x) ** 3
print(round(x.std(), 4), np.cumsum(x).shape, np.full(200_000, 0.1).var() < 1e-30)
"""


def test_check_counts_the_ops_that_agree(run):
    status, output, errors = run("-m", "fusible", "--check", "script.py", files={"script.py": CHECKED})
    assert (status, output) == run("script.py")[:2] and "computed 9 ops, and NumPy agrees" in errors


def test_check_names_the_first_line_that_differs(run):
    """NumPy adds rows one by one, so its float32 sum drifts."""
    script = CHECKED + "m = np.full((2_000_000, 2), 0.1, 'f4')\na = m.sum(axis=0)\nb = m.mean(axis=0)\nprint('end')"
    status, output, errors = run("-m", "fusible", "--check", "script.py", files={"script.py": script})
    assert status == 1 and output.endswith("end\n") and "line 7" not in errors
    assert (
        'script.py", line 6\n    a = m.sum(axis=0)\nsum: 2 of 2 values differ. At [0], Fusible gives 200000.0'
        in errors
    )
