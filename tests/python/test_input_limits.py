"""Files at and past the limits of docs/programs.md and docs/command-line.md."""

import re

import numpy as np
import pytest

import fusible as xp
from helpers import output_of

parse = xp.Program.parse
MEBIBYTE = 1 << 20


def program(statements):
    return f"fusible 1\nprogram(x: bool[]) {{\n{statements}\nreturn x\n}}"


def steps(count):
    return "".join(f"%{i} = abs(x)\n" for i in range(count))


def nested(bodies):
    """Statements that make a program this many bodies deep, counting its own."""
    return "y = cond(x) () {" * (bodies - 1) + "y = abs(x)" + " return y } () { return x }" * (bodies - 1)


def refusal(reader, file, mebibytes):
    """The ValueError from a process that may take only this much more memory."""
    return output_of(f"""
        import resource
        used = int(open("/proc/self/statm").read().split()[0]) * resource.getpagesize()
        resource.setrlimit(resource.RLIMIT_AS, (used + {mebibytes * MEBIBYTE},) * 2)
        try:
            xp.{reader}({str(file)!r})
        except ValueError as error:
            print(error)
        """)


@pytest.mark.parametrize(
    "statements",
    [
        nested(32),
        "y" * 1024 + " = abs(x)",
        "y = add(x, 0." + "1" * 1022 + ")",
        f"y: int64{[1] * 32} = full(0, shape=[{'1, ' * 32} # the last\n])",
        f"y = full(0, shape={[1] * 32}) z = index(y, at=[{'0, newaxis, ' * 32} ...])",
        f"y = constant(int8[100], {[1] * 100})",
        f"y = constant(float64[4], [1, 0.{'1' * 1022},0.{'1' * 1022}# ] {'y' * 2000}\n, 0.{'1' * 1022}])",
        "# " + "{" * 40 + "y" * 2000,
    ],
    ids=["bodies", "name", "number", "axes", "index", "elements", "long elements", "comment"],
)
def test_text_at_a_limit_runs(statements):
    assert parse(program(statements))(True).item() is True


def test_arguments_and_targets_count_as_values_and_nothing_else_does():
    seven = """a, b: bool[] = cond(x, x) (c: bool[]) { return c, c } (d: bool[],) { return (d, x) }
        () = cond(x) () { return () } () { return () }
        e = constant(complex64[1, 2], [complex(1, 2), 3])  f = index(e, at=[::2, 1:])  # g, h = i:
        """
    # Text within the limit gets as far as the unknown op.
    for more, message in [(1_000_000 - 8, "found 'unknown'"), (1_000_000 - 7, "limit of 1000000 values")]:
        with pytest.raises(xp.ParseError, match=message):
            parse(program(seven + "y = unknown(x)\n" + "y, " * (more - 1) + "z = abs(x)"))


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: steps(700_000), "limit of 1000000 values"),
        (lambda: nested(33), "limit of 32"),
        (lambda: nested(100_000), "limit of 32"),
        (lambda: "y" * 1025 + " = abs(x)", "limit of 1024 bytes"),
        (lambda: "y = add(x, 0." + "1" * 1023 + ")", "limit of 1024 bytes"),
        (lambda: f"y = constant(float64[2], [1, # ]\n0.{'1' * 1023}])", "limit of 1024 bytes"),
        (lambda: f"y = constant(int8[1], [1], strides={[1] * 33})", "no more than 32 axes"),
        (lambda: f"y = full(0, shape={[1] * 33})", "no more than 32 axes"),
        (lambda: f"y: bool[{'?, ' * 33}] = abs(x)", "no more than 32 axes"),
        (lambda: f"y = index(x, at=[{':,' * 4_000_000}])", "no more than 65 parts"),
    ],
    ids=["values", "bodies", "many bodies", "name", "number", "element", "strides", "shape", "type", "index"],
)
def test_text_past_a_limit_is_refused_before_what_precedes_it_is_parsed(make, message, tmp_path):
    file = tmp_path / "p.fus"
    file.write_text(program(steps(300_000) + make()))
    assert re.search(rf"p\.fus: line \d{{6,}}, .*{message}", refusal("Program.load", file, 48))


def test_an_oversized_text_is_refused_unread(tmp_path):
    with (tmp_path / "p.fus").open("wb") as file:
        file.truncate(256 * MEBIBYTE + 1)
    assert "limit of 268435456 bytes" in refusal("Program.load", tmp_path / "p.fus", 16)


def test_an_endless_text_is_refused():
    assert "limit of 268435456 bytes" in refusal("Program.load", "/dev/zero", 400)


def write_npy(file, shape, header_bytes):
    """A sparse file of two gigabytes, whose header claims this length."""
    header = f"{{'descr': '|u1', 'fortran_order': False, 'shape': {shape}}}".ljust(min(header_bytes, MEBIBYTE))
    with file.open("wb") as stream:
        stream.write(b"\x93NUMPY\2\0" + header_bytes.to_bytes(4, "little") + header.encode())
        stream.truncate(2**31)


def test_a_npy_file_at_the_limits_loads(tmp_path):
    write_npy(tmp_path / "x.npy", (1,) * 32, MEBIBYTE)
    assert np.array_equal(xp.load(tmp_path / "x.npy"), np.zeros((1,) * 32))


@pytest.mark.parametrize(
    ("shape", "header_bytes", "message"),
    [
        ((1,), MEBIBYTE + 1, "the limit is 1048576"),
        ((1,), 2**30, "the limit is 1048576"),
        ((1,) * 32 + (2**30,), 256, "limit of 32 axes"),
        ((2**31,), 256, "truncated"),
    ],
)
def test_a_npy_file_past_a_limit_is_refused_unread(shape, header_bytes, message, tmp_path):
    write_npy(tmp_path / "x.npy", shape, header_bytes)
    assert message in refusal("load", tmp_path / "x.npy", 16)
