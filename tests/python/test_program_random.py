"""Random programs print, parse back equal, and run to the bits of the direct code, also after each pass."""

import random

import numpy as np
import pytest

import fusible as xp
from helpers import DTYPES, assert_same, mixed_values, random_values

UNARY = ["abs", "negative", "exp", "tanh", "sqrt", "square", "floor", "sign", "isnan", "reciprocal", "conj"]
BINARY = ["add", "subtract", "multiply", "divide", "pow", "remainder", "floor_divide", "maximum", "less", "gcd"]
REDUCTIONS = ["sum", "sum", "mean", "var", "max", "argmin", "any"]
SCALARS = [0, 1, 2, -3, True, 0.5, -0.0, 0.1, 1e300, float("inf"), float("nan"), 2**63, -(10**30), 1.5 - 2j]
VIEWS = [
    lambda x: x.T,
    lambda x: x[::-1],
    lambda x: x[1:],
    lambda x: x[..., ::2],
    lambda x: x[0],
    lambda x: x[None],
    lambda x: x.reshape(-1),
    lambda x: xp.broadcast_to(x, (2, *x.shape)),
    xp.stop_gradient,
]
PASSES = ["eliminate_dead_code", "eliminate_common_subexpressions", "fold_constants", "optimize"]
SHAPE = (6, 6)


def random_step(draw, depth=0):
    """A function from the values so far to a new one. All its choices are made here."""
    first, second = draw.randrange(1000), draw.randrange(1000)
    unary, binary, reduction = (getattr(xp, draw.choice(names)) for names in (UNARY, BINARY, REDUCTIONS))
    scalar, view, dtype, axis = (draw.choice(among) for among in (SCALARS, VIEWS, DTYPES, [None, 0, -1]))
    inner = random_step(draw, depth + 1) if depth < 2 else lambda values: -values[-1]

    def write(x, y, values):
        target = x.copy()
        alias = target[::-1]
        target[1:] = y if first % 2 else scalar
        alias[0] += target[0]
        return alias

    def like(x, values):
        return x + inner([*values, x]).sum().astype(x.dtype)

    def loop(x, y, values):
        return xp.while_loop(lambda s: s[0] < 2, lambda s: (s[0] + 1, like(s[1], values)), (0, x.copy()))[1]

    def branch(x, y, values):
        like(x, values)  # direct code runs one branch, and a trace checks both
        return xp.cond(xp.real(y).sum() > 0, lambda v: like(v, values), lambda v: v * v, x)

    action = draw.choice(
        [
            lambda x, y, values: unary(x),
            lambda x, y, values: binary(x, y),
            lambda x, y, values: binary(x, y) == binary(x, y),
            lambda x, y, values: binary(x, scalar),
            lambda x, y, values: binary(scalar, x),
            lambda x, y, values: xp.where(x != 0, y, scalar),
            lambda x, y, values: view(x),
            lambda x, y, values: reduction(view(x), axis=axis),
            lambda x, y, values: x.astype(dtype),
            lambda x, y, values: x @ y,
            lambda x, y, values: x * unary(view(xp.arange(6) + 1)),
            lambda x, y, values: xp.scan(lambda c, row: (like(c, values), row * c), y.copy(), x)[1],
            write,
            loop,
            branch,
        ]
    )
    return lambda values: action(values[first % len(values)], values[-1 - second % min(len(values), 3)], values)


def random_function(seed):
    draw, rng = random.Random(seed), np.random.default_rng(seed)
    arguments = [random_values(rng, "float32", SHAPE), mixed_values(rng, draw.choice(DTYPES), SHAPE)]
    captured = [draw.choice(VIEWS)(xp.asarray(mixed_values(rng, DTYPES[seed % 14], SHAPE)))]
    captured.append(draw.choice(VIEWS)(xp.asarray(random_values(rng, "float32", SHAPE))))
    values, steps = [*map(xp.asarray, arguments), *captured], []
    while len(steps) < 10:
        step = random_step(draw)
        try:
            value = step(values)
        except (TypeError, ValueError, IndexError, OverflowError):
            continue
        if value.size <= 500:
            values.append(value)
            steps.append(step)

    def f(x, y):
        values = [x, y, *captured]
        for step in steps:
            values.append(step(values))
        return tuple(values[-6:])

    return f, arguments


@pytest.mark.parametrize("seed", range(120))
def test_a_random_program_matches_the_direct_code(seed):
    f, arguments = random_function(seed)
    expected = f(*map(xp.asarray, arguments))
    traced = xp.trace(f, *arguments)
    assert [(s.shape, s.dtype) for s in traced.result_specs] == [(x.shape, x.dtype) for x in expected]
    for program in [traced, *(getattr(traced, name)() for name in PASSES)]:
        parsed = xp.Program.parse(str(program))
        assert parsed == program
        for form in (program, parsed):
            for got, want in zip(form(*arguments), expected, strict=True):
                assert_same(got, want, str(form))
