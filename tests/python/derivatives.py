"""A small function for each op that takes floats, and finite differences to check derivatives against."""

import operator
from typing import NamedTuple

import numpy as np

import fusible as xp

STEP = 1e-6


class Case(NamedTuple):
    """A function of arrays with these shapes, whose elements lie between `low` and `high`."""

    f: object
    shapes: list
    low: float = -2.0
    high: float = 2.0
    takes_complex: bool = True

    def arguments(self, rng, dtype="float64", batch=()):
        values = [rng.uniform(self.low, self.high, (*batch, *shape)) for shape in self.shapes]
        if np.dtype(dtype).kind == "c":
            values = [value + 1j * rng.uniform(0.2, 1, value.shape) for value in values]
        return [xp.asarray(np.asarray(value).astype(dtype)) for value in values]


def assert_close(result, expected, tolerance=1e-12, note=""):
    """Trees of the same shapes, whose finite values agree."""

    def compare(got, want):
        got, want = np.asarray(got), np.asarray(want)
        assert got.shape == want.shape, note
        np.testing.assert_allclose(got, want, rtol=tolerance, atol=tolerance, equal_nan=False, err_msg=note)

    if isinstance(result, xp.Array):
        compare(result, expected)
    else:
        xp.tree_map(compare, result, expected)


def direction_like(rng, x):
    real, imaginary = rng.uniform(-1, 1, (2, *x.shape))
    return xp.asarray(np.asarray(real + 1j * imaginary if x.dtype.kind == "c" else real).astype(x.dtype))


def inner(a, b):
    """The inner product under which a gradient is the direction of steepest ascent."""
    return np.vdot(np.asarray(a), np.asarray(b)).real


def check_first_order(f, arguments, rng, note=""):
    """Forward mode agrees with central differences in each argument, and reverse mode is its adjoint."""
    value, pullback = xp.vjp(f, *arguments)
    assert_close(value, f(*arguments), note=note)
    cotangent = direction_like(rng, value)
    for i, (x, gradient) in enumerate(zip(arguments, pullback(cotangent), strict=True)):

        def alone(x, i=i):
            return f(*arguments[:i], x, *arguments[i + 1 :])

        tangent = direction_like(rng, x)
        slope = (np.asarray(alone(x + STEP * tangent)) - np.asarray(alone(x - STEP * tangent))) / (2 * STEP)
        same_value, pushed = xp.jvp(alone, (x,), (tangent,))
        assert (gradient.shape, gradient.dtype, pushed.dtype) == (x.shape, x.dtype, value.dtype), note
        assert_close(same_value, value, note=note)
        assert_close(pushed, slope, 1e-6, f"{note} forward, in argument {i}")
        expected = inner(cotangent, pushed)
        assert_close(inner(gradient, tangent), expected, 1e-10, f"{note} reverse, in argument {i}")
        assert_close(inner(xp.vjp(alone, x)[1](cotangent)[0], tangent), expected, 1e-10, f"{note} {i} alone")


def check_second_order(f, arguments, rng, note=""):
    """Both modes differentiate both modes, in the arguments and in the tangent or cotangent."""
    cotangent = direction_like(rng, f(*arguments))
    tangents = [direction_like(rng, x) for x in arguments]

    def pulled(cotangent, *x):
        return sum(xp.sum(g * t) for g, t in zip(xp.vjp(f, *x)[1](cotangent), tangents, strict=True))

    def pushed(first, *x):
        return xp.jvp(f, x, (first, *tangents[1:]))[1]

    check_first_order(pulled, [cotangent, *arguments], rng, f"{note} over reverse:")
    check_first_order(pushed, [tangents[0], *arguments], rng, f"{note} over forward:")


def _written(write):
    def f(x, y):
        z = x * 1
        write(z, y)
        return z * z

    return f


def _through_earlier_views(x, y):
    z = xp.zeros((3, 4), dtype=x.dtype)
    flat, column, wide = z.reshape(-1), z.T[1], xp.broadcast_to(z[0], (3, 4))
    z[...] = x
    flat[2:6] *= y
    column += z[:, 2]
    return z * flat[5] + column[:, None] + wide


def _element_loop(x):
    z = xp.zeros(5, dtype=x.dtype)
    z[0] = x[0]
    for i in range(1, 5):
        z[i] = z[i - 1] * x[i] + z[0]
    z[1], z[3] = z[3], z[1]
    return z


def _elementwise():
    cases = {}
    ranges = dict.fromkeys(["acos", "asin", "atanh", "tan"], (-0.8, 0.8)) | {"acosh": (1.3, 3)}
    ranges |= dict.fromkeys(
        ["log", "recip", "reciprocal", "rsqrt", "sqrt", "pow", "divide", "remainder"], (0.4, 2.5)
    )
    unary = "abs acos acosh asin asinh atan atanh conj cos cosh exp imag log negative positive real reciprocal"
    for name in f"{unary} recip rsqrt sigmoid sign sin sinh sqrt square tan tanh".split():
        cases[name] = Case(getattr(xp, name), [(2, 3)], *ranges.get(name, (-2, 2)))
    for name in ["add", "subtract", "multiply", "divide", "pow", "remainder", "maximum", "minimum"]:
        op, rest = getattr(xp, name), (*ranges.get(name, (0.4, 2.5)), name != "remainder")
        cases[name] = Case(op, [(2, 1, 3), (4, 1)], *rest)
        cases[f"{name}-0d"] = Case(op, [(), (3,)], *rest)
        cases[f"{name}-scalar-left"] = Case(lambda x, op=op: op(1.7, x), [(4,)], *rest)
        cases[f"{name}-scalar-right"] = Case(lambda x, op=op: op(x, 1.3), [(4,)], *rest)
    for name in ["exp2", "expm1", "log10", "log1p", "log2"]:
        cases[name] = Case(getattr(xp, name), [(2, 3)], 0.4, 2.5)
    for name in ["cbrt", "digamma", "erf", "erfc", "lgamma"]:
        cases[name] = Case(getattr(xp, name), [(2, 3)], 0.4, 2.5, False)
        cases[f"{name}-negative"] = Case(getattr(xp, name), [(2, 3)], -1.7, -1.3, False)
    for name in ["atan2", "copysign", "fmod", "hypot", "logaddexp", "make_complex", "nextafter"]:
        op = getattr(xp, name)
        cases[name] = Case(op, [(2, 1, 3), (4, 1)], takes_complex=False)
        cases[f"{name}-scalar-left"] = Case(lambda x, op=op: op(-1.7, x), [(4,)], takes_complex=False)
        cases[f"{name}-scalar-right"] = Case(lambda x, op=op: op(x, 1.3), [(4,)], takes_complex=False)
    cases["ldexp"] = Case(lambda x: xp.ldexp(x, xp.asarray([[-2], [3]])), [(3,)], takes_complex=False)
    cases["ldexp-scalar"] = Case(lambda x: xp.ldexp(x, 2), [(3,)], takes_complex=False)
    for exponent in [-2, 0, 1, 2, 3, 0.5, 1 + 2j]:
        cases[f"pow-{exponent}"] = Case(lambda x, exponent=exponent: x**exponent, [(3,)], 0.4, 2)
    return cases


def _reductions():
    cases = {}
    for name in ["sum", "mean", "var", "std", "min", "max"]:
        for label, options in {
            "all": {},
            "last": {"axis": -1},
            "outer": {"axis": (2, 0), "keepdims": True},
        }.items():
            cases[f"{name}-{label}"] = Case(lambda x, n=name, o=options: getattr(xp, n)(x, **o), [(2, 3, 4)])
    for name in ["sum", "mean", "var", "min", "max"]:
        cases[f"{name}-0d"] = Case(getattr(xp, name), [()])
        cases[f"{name}-no-axis"] = Case(lambda x, name=name: getattr(xp, name)(x, axis=()), [(3,)])
    cases["var-corrected"] = Case(lambda x: xp.var(x, axis=0, correction=1), [(4, 2)])
    cases["std-corrected"] = Case(lambda x: xp.std(x, axis=0, correction=1.5), [(4, 2)])
    cases["sum-empty"] = Case(lambda x: xp.sum(x, axis=0), [(0, 2)])
    return cases


PRODUCTS = [[(3,), (3,)], [(2, 3), (3,)], [(3,), (3, 2)], [(2, 3), (3, 4)], [(3,), (2, 3, 4)], [(2, 4, 3), (3,)]]
PRODUCTS += [[(2, 1, 2, 3), (4, 3, 2)], [(2, 3), (4, 3, 1)], [(2, 0), (0, 3)]]
INDICES = [1, (-1, 2), (1, ...), np.s_[::-2], np.s_[None, 1:, None, ::-1], np.s_[..., 0], np.s_[2:2], ()]
UPDATES = ["iadd", "isub", "imul", "itruediv", "ipow", "imod"]

# The part of a key before the first dash is the name of the op.
CASES = {
    **_elementwise(),
    **_reductions(),
    **{f"matmul-{a}@{b}": Case(xp.matmul, [a, b]) for a, b in PRODUCTS},
    **{f"index-{i}": Case(lambda x, index=index: x[index], [(3, 4)]) for i, index in enumerate(INDICES)},
    **{
        f"update-{i}": Case(_written(lambda z, y, index=index: z.__setitem__(index, y)), [(3, 4), ()])
        for i, index in enumerate(INDICES)
    },
    **{
        f"update-{name}": Case(
            _written(lambda z, y, name=name: getattr(operator, name)(z.T[1:3], y)),
            [(3, 4), (3,)],
            0.4,
            1.5,
            name != "imod",
        )
        for name in UPDATES
    },
    "update-leading-ones": Case(_written(lambda z, y: z.__setitem__(1, y)), [(3, 4), (1, 1, 4)]),
    "update-overlap": Case(_written(lambda z, y: z[1:].__imul__(z[:-1] + y)), [(3, 4), (4,)]),
    "update-constant": Case(_written(lambda z, y: z.__setitem__(0, 2.0)), [(3, 4), ()]),
    "update-earlier-views": Case(_through_earlier_views, [(3, 4), (4,)]),
    "update-element-loop": Case(_element_loop, [(5,)]),
    "index-overlapping": Case(lambda x: x[1:] * x[:-1] + x[0] * xp.sum(x), [(4,)]),
    "fma": Case(xp.fma, [(2, 1), (3,), (4, 1, 1)]),
    "fma-scalars": Case(lambda x: xp.fma(2.0, x, 1) * xp.fma(x, 3, x) * xp.fma(2, 3, x), [(3,)]),
    "where": Case(lambda c, x, y: xp.where(xp.real(c) > 0, x, y), [(4, 1, 1), (2, 1), (3,)]),
    "where-scalars": Case(lambda x: xp.where(xp.real(x) > 0, x, 2) * xp.where(xp.real(x) > 1, 3.0, x), [(6,)]),
    "where-float-condition": Case(lambda c, x: xp.where(c, x, -x), [(3,), ()]),
    "clip": Case(xp.clip, [(4, 3), (3,), (4, 1)], takes_complex=False),
    "clip-scalars": Case(lambda x: xp.clip(x, -1, 0.5), [(8,)], takes_complex=False),
    "clip-min": Case(lambda x, y: xp.clip(x, min=y), [(4, 3), (3,)], takes_complex=False),
    "clip-max": Case(lambda x, y: xp.clip(x, max=y), [(4, 3), (3,)], takes_complex=False),
    "clip-nothing": Case(xp.clip, [(3,)], takes_complex=False),
    "astype": Case(lambda x: xp.astype(x, xp.complex128) * (1 + 2j), [(3,)]),
    "multiply-real-by-complex": Case(lambda x, y: xp.real(x) * xp.exp(1j * y), [(3,), (2, 1)]),
    "matmul-real-by-complex": Case(lambda x, y: xp.real(x) @ (y * (1 + 2j)), [(2, 3), (3,)]),
    "reshape": Case(lambda x: xp.reshape(x, (4, -1)), [(2, 3, 2)]),
    "reshape-copying": Case(lambda x: x.T.reshape(-1), [(2, 3)]),
    "reshape-0d": Case(lambda x: x.reshape(()), [(1, 1)]),
    "permute_dims": Case(lambda x: xp.permute_dims(x, (1, -1, 0)), [(2, 3, 4)]),
    "broadcast_to": Case(lambda x: xp.broadcast_to(x, (2, 3, 4)), [(3, 1)]),
    "full": Case(lambda x: xp.full((2, 3), x), [()]),
    "full-row": Case(lambda x: xp.full((2, 3), x), [(3,)]),
    "full_like": Case(xp.full_like, [(2, 3), ()]),
    "full_like-row": Case(xp.full_like, [(2, 3), (3,)]),
}

# Ops on floats whose derivative is zero, because they are flat or give integers or booleans.
FLAT = {
    **{
        name: Case(getattr(xp, name), [(2, 3)])
        for name in ["ceil", "floor", "round", "trunc", "isfinite", "isinf", "isnan", "logical_not", "signbit"]
    },
    **{
        name: Case(getattr(xp, name), [(2, 1), (3,)])
        for name in [
            *["floor_divide", "equal", "not_equal", "greater", "greater_equal", "less", "less_equal"],
            *["logical_and", "logical_or", "logical_xor"],
        ]
    },
    **{
        f"{name}-{axis}-{keepdims}": Case(
            lambda x, name=name, axis=axis, keepdims=keepdims: getattr(xp, name)(
                xp.trunc(x) if name in ("all", "any") else x, axis=axis, keepdims=keepdims
            ),
            [(2, 3)],
        )
        for name in ["argmin", "argmax", "all", "any"]
        for axis in (None, -1)
        for keepdims in (False, True)
    },
    "astype-integer": Case(lambda x: xp.astype(x, xp.int32), [(3,)]),
    "stop_gradient": Case(xp.stop_gradient, [(3,)]),
}

INTEGER_OPS = ["bitwise_invert", "bitwise_and", "bitwise_or", "bitwise_xor", "gcd", "lcm"]
INTEGER_OPS += ["bitwise_left_shift", "bitwise_right_shift", "threefry"]
