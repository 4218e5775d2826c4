"""Calling, comparing, saving, rewriting and explaining programs."""

import re
from pathlib import Path

import numpy as np
import pytest

import fusible as xp
from helpers import DTYPES, assert_same, counting, random_values, special_values

VECTOR = xp.spec(("n",), "float32")
FIXTURE = Path(__file__).parent / "data/every_construct.fus"


def ops(program):
    return re.findall(r"= (\w+)\(", str(program))


def reparsed(program):
    parsed = xp.Program.parse(str(program))
    assert parsed == program
    return parsed


def test_equality_ignores_the_names_of_values_and_symbols():
    a = xp.trace(lambda x, y: x + y, VECTOR, VECTOR)
    b = xp.trace(lambda u, v: u + v, *[xp.spec(("m",), "float32")] * 2)
    assert (a == b, hash(a) == hash(b), str(a) == str(b)) == (True, True, False)
    assert a != xp.trace(lambda x, y: x + y, VECTOR, xp.spec(("m",), "float32"))
    assert a != xp.trace(lambda x, y: y + x, VECTOR, VECTOR)
    assert a != str(a)


def test_equality_sees_every_bit_and_attribute():
    nans = np.uint64([0x7FF8 << 48, 0xFFF8 << 48, (0x7FF8 << 48) + 1, (0x7FF0 << 48) + 1]).view("float64")
    scalars = [0, 0.0, -0.0, False, 0j, complex(0, -0.0), 2**53, 2**53 + 1, 2**64 - 1, 2**64 - 2, 2**64, 10**30]
    constants = [np.uint16([bits]).view("float16") for bits in (0, 0x8000, 1, 0x3C00, 0x3C01, 0x7E00, 0x7C01)]
    constants += [np.uint32([bits]).view("float32") for bits in (0x7FC00000, 0x7FC00001, 0x7F800001)]
    constants += [np.int64([2**62]), np.int64([2**62 + 1]), np.uint64([2**62]), np.int64([[2**62]])]
    functions = [lambda x, c=c: x + c for c in [*scalars, *nans.tolist(), *constants]]
    options = [{}, {"axis": 0}, {"axis": 1}, {"axis": ()}, {"keepdims": True}, {"correction": 1}]
    functions += [lambda x, o=o: xp.var(x, **o) for o in options]
    functions += [lambda x, i=i: x[i] for i in (0, 1, (0, ...), None, np.s_[:], np.s_[1:], np.s_[::-1])]
    functions += [lambda x, o=o: xp.clip(x, **o) for o in ({"min": 1}, {"max": 1})]
    functions += [lambda x, c=c: x.reshape(4, copy=c) for c in (None, True, False)]
    functions += [lambda x, e=e: xp.linspace(0, 1, 3, endpoint=e) for e in (True, False)]
    functions += [lambda x, r=r: xp.scan(lambda c, y: (c, y), x, x, reverse=r) for r in (True, False)]
    functions += [lambda x: x, lambda x: (x,)]
    programs = [reparsed(xp.trace(f, xp.spec((2, 2), "float64"))) for f in functions]
    assert [sum(a == b for b in programs) for a in programs] == [1] * len(programs)


@pytest.mark.parametrize("dtype", DTYPES)
def test_a_file_keeps_every_bit_of_a_constant(dtype, rng, tmp_path):
    noise = np.frombuffer(rng.bytes(4096), dtype) if dtype != "bool" else []
    values = np.concatenate([special_values(dtype), np.asarray(noise, dtype)])
    if dtype == "float16":
        values = np.arange(2**16, dtype="uint16").view(dtype)
    xp.trace(lambda: xp.asarray(values)).save(tmp_path / "p.fus")
    assert np.asarray(xp.Program.load(tmp_path / "p.fus")()).tobytes() == values.tobytes()


@pytest.mark.parametrize(
    "view",
    [
        lambda c: c.T,
        lambda c: c[::-1, ::2].T,
        lambda c: xp.permute_dims(c[:, :9], (2, 0, 1)),
        lambda c: xp.broadcast_to(c[0, :, 1:2], (7, 20, 30)),
    ],
)
def test_text_keeps_the_order_in_which_a_captured_view_is_summed(view, rng):
    captured = view(xp.asarray(random_values(rng, "float32", (10, 20, 30))))

    def f(test):
        c = xp.cond(test, lambda: captured, lambda: captured)
        return c, c.sum(), c.sum(axis=(0, 2)), c.reshape(c.shape[0], -1).sum(), captured

    for got, want in zip(reparsed(xp.trace(f, np.True_))(True), f(True), strict=True):
        assert_same(got, want)


def test_a_broadcast_constant_is_written_once():
    captured = xp.broadcast_to(xp.asarray([1.0, 2.0]), (10**12, 2))
    assert "[1.0, 2.0], strides=[0, 1])" in str(reparsed(xp.trace(lambda: captured)))


@pytest.mark.parametrize(
    ("second", "error", "message"),
    [
        (np.ones(3), TypeError, r"argument 'bias' must be float32\[n\], but it is float64\[3\]"),
        (np.ones((3, 1), "float32"), ValueError, r"argument 'bias' .* float32\[3, 1\]"),
        (np.ones(4, "float32"), ValueError, "argument 'bias' .* n is already 3"),
        (np.ones(1, "float32"), ValueError, "argument 'bias' .* n is already 3"),
        (1.0, ValueError, "argument 'bias'"),
        ("text", TypeError, "argument 'bias'"),
        (None, TypeError, "argument 'bias'"),
    ],
)
def test_an_argument_that_does_not_fit_is_named(second, error, message):
    with pytest.raises(error, match=message):
        xp.trace(lambda x, bias: x + bias, VECTOR, VECTOR)(np.ones(3, "float32"), second)


def test_a_number_takes_the_dtype_of_a_0d_argument_if_it_fits():
    program = xp.trace(lambda count: count + 1, xp.spec((), "int8"))
    assert_same(program(5), np.int8(6))
    with pytest.raises(OverflowError, match=r"argument 'count' .* 300"):
        program(300)
    with pytest.raises(TypeError, match="argument 'count'"):
        program(1.5)
    with pytest.raises(TypeError, match="takes 1 arguments"):
        program(1, 2)


@pytest.mark.parametrize("f", [xp.add, lambda x, y: xp.clip(x, y), lambda x, y: xp.broadcast_to(y, x.shape)])
def test_a_symbol_never_broadcasts(f):
    program = xp.trace(f, VECTOR, xp.spec(("m",), "float32"))
    assert program(np.ones(3, "float32"), np.ones(3, "float32")).shape == (3,)
    with pytest.raises(ValueError, match="never broadcasts"):
        program(np.ones(3, "float32"), np.ones(1, "float32"))


@pytest.mark.parametrize("size", [0, 1, 2, 1000])
def test_one_program_runs_at_any_size(size):
    x = np.arange(size, dtype="float32")
    assert_same(
        reparsed(xp.trace(lambda x: x[1:] - x[:-1] + xp.ones(x.shape).sum(), VECTOR))(x),
        np.diff(x) + np.float64(size),
    )


def test_a_body_sees_its_symbols_among_many():
    def f(*xs):
        def rows():
            return xp.scan(lambda c, _: (c, xp.ones(xs[30].shape)), xs[0], length=2)[1]

        return xp.cond(xs[0][0] > 0, rows, lambda: xp.zeros((2, "s30")))

    program = xp.trace(f, *[xp.spec((f"s{i}",), "float64") for i in range(40)])
    assert_same(program(*[np.ones(i + 1) for i in range(40)]), np.ones((2, 31)))


def test_a_loop_over_constants_may_use_a_symbol_in_its_body():
    def f(x):
        rows = xp.scan(lambda c, _: (c, xp.ones(x.shape)), 0, length=2)[1]
        return rows, xp.while_loop(lambda s: s < 4, lambda s: s + xp.ones(x.shape).sum(), 0.0)

    rows, total = reparsed(xp.trace(f, VECTOR))(np.zeros(3, "float32"))
    assert (rows.tolist(), total) == ([[1, 1, 1]] * 2, 6)


def test_a_write_to_a_result_changes_nothing_else():
    program = xp.trace(lambda x: (x, x + 1, x + 1, xp.asarray([1.0, 2.0])), xp.zeros(2)).optimize()
    x = xp.zeros(2)
    first = program(x)
    for result in (first[0], first[1], first[3]):
        result[0] = 9
    assert (x.tolist(), first[2].tolist()) == ([0, 0], [1, 1])
    assert [result.tolist() for result in program(x)] == [[0, 0], [1, 1], [1, 1], [1, 2]]


def test_awkward_argument_names_still_parse_back():
    def f(nan, inf, complex, größe, *rest):
        return nan + inf + complex + größe + rest[0]

    assert reparsed(xp.trace(f, *[VECTOR] * 5)).argument_names == ["nan_", "inf_", "complex_", "größe", "arg4"]


def test_dead_code_goes_also_from_bodies():
    def f(x):
        unused = xp.exp(x)
        return xp.cond(x[0] > 0, lambda: [xp.sin(unused), x][1], lambda: -x)

    assert ops(reparsed(xp.trace(f, VECTOR).eliminate_dead_code())) == ["index", "greater", "cond", "negative"]


def test_only_ops_that_are_the_same_to_the_bit_merge():
    program = xp.trace(lambda x: (xp.exp(x * 0.0), xp.exp(x * 0.0), x * -0.0, x * 0), VECTOR)
    assert ops(program.eliminate_common_subexpressions()) == ["multiply", "exp", "multiply", "multiply"]


def test_constants_fold_unless_they_would_grow():
    program = xp.trace(lambda x: (x + (xp.arange(3) * 2).sum(), xp.ones(10**6) + 1), VECTOR).optimize()
    assert ops(program) == ["constant", "add", "full", "add"]
    assert "constant(int64[], [6])" in str(program)


def test_folding_leaves_an_error_in_the_branch_that_has_it():
    program = xp.Program.parse("""fusible 1 program(test: bool[], x: int8[]) {
        y = cond(test) () { return x } () { k = constant(int, [300]) z = full(k, shape=[], dtype=int8) return z }
        return y }""").optimize()
    assert_same(program(True, 3), np.int8(3))
    with pytest.raises(OverflowError):
        program(False, 3)


def test_explain_shows_the_fused_plan_without_running_it():
    program = xp.trace(lambda x: xp.tanh(x * 2 + 1), VECTOR)
    with counting() as growth:
        text = program.explain({"n": 10**11})
    assert text.startswith("with n = 100000000000\n1 kernel")
    assert "tanh" in text
    assert growth["kernels_launched"] == growth["allocations"] == 0
    assert xp.explain(program).startswith("with n = 1000\n")
    for sizes in ({"m": 3}, {"n": -1}, {"n": 2**62}):
        with pytest.raises(ValueError, match="explain"):
            program.explain(sizes)


def test_the_drawing_has_a_node_for_each_value_and_a_box_for_each_body():
    drawing = xp.trace(lambda x: xp.exp(x) + x, VECTOR).to_dot()
    assert re.findall(r'label="(\w+)', drawing) == ["x", "exp", "add", "result"]
    assert sorted(re.findall(r"n(\d) -> n(\d)", drawing)) == [("0", "1"), ("0", "2"), ("1", "2"), ("2", "3")]
    assert xp.Program.load(FIXTURE).to_dot().count("subgraph cluster_") == 10
