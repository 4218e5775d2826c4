"""Programs as people type them, and what wrong text gives."""

import itertools
import random
import re
from pathlib import Path

import numpy as np
import pytest

import fusible as xp
from helpers import assert_same, output_of

parse = xp.Program.parse
TEXT = """fusible 1
program(x: float32[n]) {
  y: float32[n] = multiply(x, 0.001)
  z: float32[n] = add(y, 1)
  return z
}
"""
FIXTURE = (Path(__file__).parent / "data/every_construct.fus").read_text()


def with_statement(statement):
    return f"fusible 1\nprogram(x: float32[4]) {{\n  {statement}\n  return x\n}}"


@pytest.mark.parametrize(
    "typed",
    [
        TEXT.replace("\n", "\r\n"),
        TEXT.replace("\n", "\r"),
        TEXT.replace("\n", " "),
        TEXT.replace(" ", "\t"),
        TEXT.replace("\n", "  # a comment, with ü and {\n\n"),
        "\ufeff# heading\n\n" + TEXT,
        TEXT.rstrip(),
        TEXT + "# the end",
        TEXT.replace(": float32[n] = ", "="),
        TEXT.replace("1)", "1,)"),
        TEXT.replace("y, 1", "y, +1"),
        *(TEXT.replace("0.001", number) for number in ["1e-3", "1E-03", ".001", "+0.001", "+.0001e+1"]),
    ],
)
def test_spelling_and_spacing_do_not_matter(typed, tmp_path):
    (tmp_path / "p.fus").write_bytes(typed.encode())
    assert parse(typed) == xp.Program.load(tmp_path / "p.fus") == parse(TEXT)
    assert_same(parse(typed)(np.float32([1000])), np.float32([2]))


def test_numbered_arguments_do_not_clash_with_numbered_values():
    program = parse("fusible 1 program(%2: float, %1: float) { a = exp(%1) b = add(a, %2) return b }")
    assert parse(str(program)) == program


def test_a_float32_literal_rounds_once():
    text = "fusible 1 program() { c = constant(float32[2], [1.00000005960464477539062500001, 1e-45]) return c }"
    assert_same(parse(text)(), np.uint32([0x3F800001, 1]).view("float32"))


@pytest.mark.parametrize(
    ("statement", "column", "message"),
    [
        ("y = exq(x)", 7, "expected the name of an op, but found 'exq'"),
        ("é = exp(w)", 11, "expected the name of a value that is defined above, but found 'w'"),
        ("y exp(x)", 5, "expected '='"),
        ("y = add(x x)", 13, "expected ',' or ')'"),
        ("y = add(x)", 7, "add takes 2 operands"),
        ("y = add(x, 1.2.3)", 14, "expected a number"),
        ("y = add(x, +-1)", 14, "expected a number"),
        ("y = add(x, 1e999)", 14, "float64 can hold"),
        ("x = exp(x)", 3, "'x' is already defined"),
        ("y: float64[4] = exp(x)", 3, "declared as float64[4], but it is float32[4]"),
        ("y: float33[4] = exp(x)", 6, "expected a dtype"),
        ("y, z = exp(x)", 10, "gives 1 results, but 2 are named"),
        ("y = sum(x, axes=[0])", 14, "keyword of sum"),
        ("y = sum(x, axis=1)", 7, "axis 1"),
        ("y = gcd(x, x)", 7, "gcd"),
        ("y = reshape(x)", 7, "reshape needs shape="),
        ("y = full(0, shape=[m])", 7, "no argument has the extent 'm'"),
        ("y = index(x, at=[4])", 7, "4"),
        ("y = constant(int8[1], [128])", 26, "int8 can hold"),
        ("y = constant(float16[1], [1e5])", 29, "float16 can hold"),
        ("y = constant(int8[99999999999], [1])", 16, "but 1 are given"),
        ("y = constant(int8[2], [1, 2], strides=[99999999999])", 16, "strides"),
        ("y = exp(x)\0", 13, "the byte 0x00"),
        ("y = a" + "é" * 40 + "(x)", 7, "expected the name of an op, but found 'aéé"),
    ],
)
@pytest.mark.parametrize("line_end", ["\n", "\r\n"])
def test_an_error_gives_its_place_and_what_was_expected(statement, column, message, line_end):
    with pytest.raises(xp.ParseError, match=rf"^line 3, column {column}: .*{re.escape(message)}"):
        parse(with_statement(statement).replace("\n", line_end))


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"", "expected 'fusible 1'"),
        (TEXT.replace("fusible 1", "fusible 3").encode(), "format version 3"),
        (TEXT.encode("utf-16"), "UTF-16"),
        (TEXT.replace("x", "é").encode("latin-1"), "line 2, column 9: .*UTF-8"),
        (TEXT.replace("  ", "\u00a0\u00a0").encode(), "no-break spaces"),
        (TEXT.replace(", ", ",\u00a0").encode(), "no-break spaces"),
        (TEXT[:-2].encode(), "expected '}', but found the end"),
        (TEXT.encode() * 2, "line 7, column 1: expected the end"),
    ],
)
def test_a_wrong_file_is_refused_by_name(content, message, tmp_path):
    (tmp_path / "p.fus").write_bytes(content)
    with pytest.raises(xp.ParseError, match=rf"p.fus: .*{message}"):
        xp.Program.load(tmp_path / "p.fus")


def test_parsing_computes_nothing():
    text = with_statement("""a = arange(0, 1000000000000, 1)  b = sum(a)  c = index(a, at=[5])
        d = while_loop(b) (s: int64[]) { t = equal(s, s) return t } (s: int64[]) { return s }""")
    # In its own process, where no kernel is compiled already.
    script = f"""
        xp.Program.parse({text!r})
        print([xp.stats()[name] for name in ("kernels_launched", "kernels_compiled", "allocations")])
    """
    assert output_of(script) == "[0, 0, 0]"


def mutated(draw, words):
    """The words with a few of them dropped or replaced, mostly by others of the same kind."""
    words = list(words)
    extremes = ["0", "1", "2", "-1", "-2", "33", "n", "?", "nan", "1e308", "1.5", str(2**63 - 1), str(-(2**63))]
    for _ in range(draw.randint(1, 2)):
        at = draw.choice([i for i in draw.choices(range(len(words)), k=3) if words[i][-1].isalnum()] or [0])
        is_number = words[at].lstrip("-")[:1].isdigit()
        is_call = words[at + 1 : at + 2] == ["("]
        alike = [a for a, b in itertools.pairwise(words) if a[0].isalpha() and (b == "(") == is_call]
        words[at] = draw.choice(draw.choice([extremes if is_number else alike] * 6 + [words, extremes]))
    return " ".join(words)


def test_mutated_text_is_refused_or_parses_to_a_printable_program():
    words = re.findall(r"[-%\w.]+|\S", re.sub("#.*", "", FIXTURE))
    draw, accepted = random.Random(3), 0
    for _ in range(1500):
        try:
            program = parse(mutated(draw, words))
        except xp.ParseError as error:
            assert re.match(r"line 1, column \d+: ", str(error))
            continue
        accepted += 1
        for form in (program, program.optimize()):
            assert parse(str(form)) == form
    assert accepted > 20
