"""Every op traces, prints, parses back and runs to the bits of the direct code."""

import operator
import re
from pathlib import Path

import numpy as np
import pytest

import fusible as xp
from helpers import DTYPES, assert_same, mixed_values, random_values, struct_ops

HEADER = (Path(__file__).parents[2] / "include/fusible/op.h").read_text()
ARITY = {
    name: ["UNARY", "BINARY", "TERNARY"].index(kind) + 1
    for kind, name in re.findall(r"^ +(UNARY|BINARY|TERNARY)\((\w+),", HEADER, re.MULTILINE)
}
WEIGHTS = np.linspace(-1, 2, 12, dtype="float32").reshape(4, 3)
FILTERS = WEIGHTS.reshape(3, 2, 2)
LANDINGS = {
    **{name: (getattr(np, f"{name}imum"), "float32") for name in ("max", "min")},
    **{name: (getattr(np, name), "float32") for name in ("multiply", "fmax", "fmin")},
    **{name: (getattr(np, f"bitwise_{name}"), "int32") for name in ("and", "or", "xor")},
}


@xp.custom_vjp
def doubled(x):
    return x * 2


doubled.defvjp(lambda x: (x * 2, x), lambda x, g: (g * x,))


def written(x):
    y = x.copy()
    y[1:, ::2] = x[:-1, 1::2]
    y[0] = 7
    y.T[3] += 1
    y[-1, -1] = x[0, 0]
    return y


def reductions(f):
    return lambda x: (f(x), f(x, axis=0), f(x, axis=-1, keepdims=True), f(x.T, axis=1))


def changed(write):
    def f(x):
        y = x.copy()
        write(y, xp.asarray([4, 0, 4]), x[:3])
        return (y,)

    return f


def landed(ufunc, dtype):
    return lambda x: changed(ufunc.at)(x.astype(dtype))


def images(x):
    return x.T.reshape(2, 2, -1)


def convolved(x, w):
    return xp.nn.conv(x, w, w[:, 0, 0], 2, 1, 2)


def pulled(f, *others):
    return lambda x: xp.grad(lambda *a: xp.sum(f(*a) ** 2), tuple(range(1 + len(others))))(images(x), *others)


def definite(x):
    return x.T @ x + xp.eye(4, dtype=x.dtype)


# Each takes float32[5, 4], or float32[n, 4].
CASES = {
    "clip": lambda x: (xp.clip(x, -1, 1), xp.clip(x, min=0), xp.clip(x, max=x[0]), xp.clip(x)),
    "astype": lambda x: (x.copy(), *(x.astype(dtype) for dtype in DTYPES)),
    "stop_gradient": lambda x: (xp.stop_gradient(x.T),),
    "matmul": lambda x: (x @ WEIGHTS, x.T @ x, x[0] @ x.T, x[0] @ x[1], x[None] @ WEIGHTS),
    "sum": lambda x: (*reductions(xp.sum)(x), xp.sum(x, axis=()), xp.sum(x, axis=(1, 0), dtype="float64")),
    "var": lambda x: (*reductions(xp.var)(x), xp.var(x, correction=1), xp.var(x, axis=0, correction=0.5)),
    "std": lambda x: (*reductions(xp.std)(x), xp.std(x, correction=-1)),
    **{
        name: reductions(getattr(xp, name))
        for name in ["prod", "mean", "min", "max", "argmin", "argmax", "all", "any"]
    },
    "index": lambda x: (x[1], x[-1, 2], x[::-2, None, 1:3], x[..., 0], x[0, 0, ...], x[:0], x[()], x[-(2**70) :]),
    "reshape": lambda x: (x.reshape(-1), x.T.reshape(2, -1), x.reshape(x.shape[0], 2, 2, copy=True)),
    "permute_dims": lambda x: (x.T, xp.permute_dims(x[None], (-1, 0, 1)), xp.permute_dims(x[0, 0], ())),
    "broadcast_to": lambda x: (xp.broadcast_to(x, (2, *x.shape)), xp.broadcast_to(x[0], x.shape)),
    "constant": lambda x: (x + WEIGHTS[:, 0], xp.asarray(WEIGHTS), x * np.float64(3), xp.asarray(np.ones((0, 2)))),
    "full": lambda x: (xp.zeros(x.shape), xp.full((2,), 1j), xp.full(x.shape, x[0]), xp.ones((), dtype="bool")),
    "full_like": lambda x: (xp.full_like(x[1:], 3), xp.zeros_like(x[::2], dtype="int8")),
    "arange": lambda x: (xp.arange(5), xp.arange(1, -2, -0.25, dtype="float32"), xp.arange(0)),
    "linspace": lambda x: (xp.linspace(0, 1, 7), xp.linspace(1j, 2, 3, endpoint=False, dtype="complex64")),
    "eye": lambda x: (xp.eye(3), xp.eye(2, 4, k=-1, dtype="int8")),
    "cond": lambda x: tuple(xp.cond(x[0, 0] > t, lambda v: v + x, xp.sin, x * 3) for t in (-1e9, 1e9)),
    "while_loop": lambda x: xp.while_loop(lambda s: s[0] < 3, lambda s: (s[0] + 1, s[1] * x), (0, x)),
    "scan": lambda x: (
        *xp.scan(lambda c, row: (c + row, c * row), x[0], x, reverse=True),
        *xp.scan(lambda c, _: (c * 2, c.sum()), x, length=3),
    ),
    "custom_vjp": lambda x: (doubled(x),),
    "update": lambda x: (written(x),),
    "coordinates": lambda x: (xp.random.permutation(xp.random.key(0), x),),
    "concat": lambda x: (xp.concat([x, x[1:]]), xp.concat([x, x > 0], axis=-1)),
    "gather": lambda x: (x[[4, 0, -1]], x[:, [1, 1]]),
    "scatter": changed(operator.setitem),
    "scatter_add": changed(xp.add_at),
    **{f"scatter_{name}": landed(ufunc, dtype) for name, (ufunc, dtype) in LANDINGS.items()},
    "windows": lambda x: (np.lib.stride_tricks.sliding_window_view(x, (2, 3)),),
    "overlap_add": pulled(lambda x: np.lib.stride_tricks.sliding_window_view(x, 2, 2)),
    "conv": lambda x: (convolved(images(x), FILTERS), xp.nn.conv(images(x), FILTERS[:2, :1], groups=2)),
    "conv_transpose": lambda x: (xp.nn.conv_transpose(images(x), FILTERS[:2], None, 2, 1, 1),),
    "conv_input": pulled(convolved, FILTERS),
    "conv_weight": pulled(convolved, FILTERS),
    "max_pool": lambda x: (xp.nn.max_pool(images(x), 2, ceil_mode=True),),
    "max_unpool": pulled(lambda x: xp.nn.max_pool(x, 3, 2, 1)),
    "avg_pool": lambda x: (
        xp.nn.avg_pool(images(x), 2, 1, 1, True, False),
        xp.nn.avg_pool(x, 2, divisor_override=3),
    ),
    "avg_unpool": pulled(lambda x: xp.nn.avg_pool(x, 3, 2, 1)),
    "cumulative_sum": lambda x: (xp.cumulative_sum(x, axis=0), xp.cumulative_sum(x, axis=1, include_initial=True)),
    "cumulative_prod": lambda x: (xp.cumulative_prod(x, axis=0),),
    "sort": lambda x: (xp.sort(x), xp.sort(x, axis=0, descending=True)),
    "top_k": lambda x: (*xp.top_k(x, 2), *xp.top_k(x, 1, axis=0, largest=False)),
    "argsort": lambda x: (xp.argsort(x), xp.argsort(x, axis=0, descending=True)),
    "searchsorted": lambda x: tuple(xp.searchsorted(xp.sort(x[:, 0]), x, side=side) for side in ("left", "right")),
    **{
        name: lambda x, n=name: (getattr(xp.linalg, n)(definite(x)),) for name in ["cholesky", "det", "inv", "pinv"]
    },
    **{
        name: lambda x, name=name: tuple(getattr(xp.linalg, name)(definite(x)))
        for name in ["slogdet", "eig", "eigh", "qr", "svd"]
    },
    "solve": lambda x: (xp.linalg.solve(definite(x), x.T),),
    "solve_triangular": lambda x: (xp.grad(lambda a: xp.sum(xp.linalg.cholesky(a)))(definite(x)),),
    "adjugate": lambda x: (xp.grad(xp.linalg.det)(definite(x)),),
    "fft": lambda x: (xp.fft.fft(x * 1j), xp.fft.ifft(x * 1j, n=3, axis=0)),
    "rfft": lambda x: (xp.fft.rfft(x),),
    "irfft": lambda x: (xp.fft.irfft(x * 1j, n=5),),
}


def assert_faithful(f, values, specs):
    """Traces `f`, which gives a tuple, and compares each form of the program with the direct code."""
    program = xp.trace(f, *specs)
    parsed = xp.Program.parse(str(program))
    assert parsed == program
    assert str(parsed) == str(program)
    is_symbolic = "n" in specs[0].shape
    expected = f(*map(xp.asarray, values))
    for form in (program, parsed, parsed.optimize()):
        for got, want, spec in zip(form(*values), expected, form.result_specs, strict=True):
            assert_same(got, want, str(form))
            assert spec.dtype == want.dtype
            for inferred, real in zip(spec.shape, want.shape, strict=True):
                assert inferred == real or (is_symbolic and (inferred, real) in [("n", 5), (None, real)])
    return program


def test_the_cases_name_every_op():
    assert set(ARITY) == set(xp._core.elementwise_names) - {"recip"}
    assert struct_ops() == set(CASES)


@pytest.mark.parametrize("rows", [5, "n"])
@pytest.mark.parametrize("name", CASES)
def test_an_op_survives_tracing_and_text(name, rows, rng):
    x = random_values(rng, "float32", (5, 4))
    program = assert_faithful(CASES[name], [x], [xp.spec((rows, 4), "float32")])
    shown = "full" if (name, rows) == ("full_like", 5) else name
    assert f"= {shown}(" in str(program)
    assert program.to_dot().startswith("digraph")
    assert re.search(f"kernel|{name}: runs at once", program.explain())


@pytest.mark.parametrize("rows", [5, "n"])
@pytest.mark.parametrize("name", ARITY)
def test_an_elementwise_op_survives_tracing_and_text(name, rows, rng):
    op, arity = getattr(xp, name), ARITY[name]

    def f(*xs):
        with_scalars = [op(*xs[:i], 2, *xs[i + 1 :]) for i in range(arity) if arity > 1]
        return op(*xs), *with_scalars

    accepted = 0
    for dtype in ["bool", "int8", "uint64", "float16", "float64", "complex64"]:
        values = [mixed_values(rng, dtype, (5, 3)) for _ in range(arity)]
        specs = [xp.spec((rows, 3), dtype)] * arity
        try:
            f(*map(xp.asarray, values))
        except TypeError as error:
            with pytest.raises(TypeError, match=re.escape(str(error))):
                xp.trace(f, *specs)
        else:
            assert f"= {name}(" in str(assert_faithful(f, values, specs))
            accepted += 1
    assert accepted > 0


@pytest.mark.parametrize("dtype", ["int16", "float32"])
@pytest.mark.parametrize("name", ["pow", "floordiv", "mod", "truediv", "sub"])
def test_operators_take_scalars_and_arrays_on_either_side(name, dtype):
    op, values = getattr(operator, name), np.array([1, 2, 3, 4, 0], dtype)

    def f(x):
        called = [getattr(x, f"__{side}{name}__")(other) for side in ("", "r") for other in (2, x[::-1])]
        return op(x, 2), op(2, x), op(x, 2.5), op(-2.5, x), op(values, x), op(np.int8(3), x), *called

    results = assert_faithful(f, [values], [xp.spec(("n",), dtype)])(values)
    assert_same(results[6], op(values, 2))
    assert_same(results[8], op(2, values))


@pytest.mark.parametrize("name", ["min", "max", "argmin", "argmax"])
def test_an_extreme_of_no_elements_is_refused_when_it_is_traced(name):
    reduce = getattr(xp, name)
    with pytest.raises(ValueError, match=rf"{name}: .*no elements"):
        xp.trace(lambda x: reduce(x, axis=1), xp.spec(("n", 0), "float32"))
    assert xp.trace(lambda x: reduce(x, axis=0), np.ones((2, 0)))(np.ones((2, 0))).shape == (0,)


def test_matmul_is_reflected_and_called_directly():
    values, other = np.arange(4.0).reshape(2, 2), np.array([[1.0, 5], [-2, 3]])
    program = xp.trace(lambda x: (x @ other, x.__matmul__(other), other @ x, x.__rmatmul__(other)), values)
    for got, want in zip(program(values), [values @ other] * 2 + [other @ values] * 2, strict=True):
        assert_same(got, want)
