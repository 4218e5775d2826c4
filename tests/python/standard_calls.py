"""A way to draw a valid call of each function and operator of the Array API standard."""

import numpy as np
from hypothesis import strategies as st
from hypothesis.extra.numpy import basic_indices, mutually_broadcastable_shapes

from helpers import COMPLEX, INTEGERS, SIGNED

REAL_FLOATS = ["float32", "float64"]
FLOATING = REAL_FLOATS + COMPLEX
REAL = INTEGERS + REAL_FLOATS
NUMERIC = INTEGERS + FLOATING
BITS = ["bool", *INTEGERS]
ANY = ["bool", *NUMERIC]


class Draw:
    """Hypothesis chooses shapes, dtypes and options. The elements come from a seed that it chooses too."""

    def __init__(self, data):
        self.draw = data.draw
        self.rng = np.random.default_rng(self.integer(0, 2**32))

    def integer(self, low, high):
        return self.draw(st.integers(low, high))

    def one(self, *options):
        return options[self.integer(0, len(options) - 1)]

    def flag(self):
        return self.one(False, True)

    def dtype(self, names):
        return np.dtype(self.one(*names))

    def shape(self, fewest=0, most=3, least=0):
        return tuple(self.one(*[3, 2, 5, 1, 0][: 5 - least]) for _ in range(self.integer(fewest, most)))

    def shapes(self, count):
        return self.draw(mutually_broadcastable_shapes(num_shapes=count, max_dims=3, min_side=0, max_side=4))[0]

    def values(self, dtype, shape, low=-12):
        """Small numbers with few bits, which often tie, and whose sums are exact in any order."""
        dtype = np.dtype(dtype)
        whole = self.rng.integers(max(low, 0) if dtype.kind == "u" else low, 13, (2, *shape))
        by_kind = {"b": whole[0] > 0, "f": whole[0] / 4, "c": (whole[0] + 1j * whole[1]) / 4}
        return np.array(by_kind.get(dtype.kind, whole[0])).astype(dtype)

    def array(self, names=ANY, fewest=0, most=3, least=0):
        return self.values(self.dtype(names), self.shape(fewest, most, least))

    def partner(self, dtype, names):
        """A dtype that the standard promotes with this one."""

        def family(name):
            return name if name in ("bool", "uint64") else name in INTEGERS

        return self.dtype([name for name in names if family(name) == family(dtype.name)])

    def pair(self, names, shapes=None, low=-12):
        first, (left, right) = self.dtype(names), shapes or self.shapes(2)
        return self.values(first, left), self.values(self.partner(first, names), right, low)

    def operands(self, names, low=-12):
        """Two arrays, or an array and a Python number."""
        x, y = self.pair(names, low=low)
        return (x, self.values(x.dtype, (), low).item()) if self.integer(0, 3) == 3 else (x, y)

    def axis(self, ndim):
        return self.integer(-ndim, ndim - 1)

    def some_axes(self, ndim, count):
        return tuple(axis - ndim * self.flag() for axis in self.draw(st.permutations(range(ndim)))[:count])

    def axes(self, ndim):
        axes = self.some_axes(ndim, self.integer(0, ndim))
        return self.one(axes, None, *axes[:1])

    def matrices(self, square=True, names=FLOATING):
        """A stack whose singular values and eigenvalues are well apart, and far from zero."""
        dtype, rows = self.dtype(names), self.integer(1, 4)
        columns = rows if square else self.integer(1, 4)
        noise = self.values(dtype, (*self.shape(0, 1), rows, columns)) / 16
        return (noise + np.eye(rows, columns) * 2 * np.arange(1, columns + 1)).astype(dtype)

    def hermitian(self):
        x = self.matrices()
        return x + x.mT.conj()


def call(*arguments, **options):
    return arguments, options


def _on(make, options):
    """A call of one array, with options that depend on it."""

    def draw(d):
        x = make(d)
        rest, keywords = options(d, x)
        return call(x, *rest, **keywords)

    return draw


def _array(*limits, **named):
    return lambda d: d.array(*limits, **named)


def _each(names, draw):
    return dict.fromkeys(names.split(), draw)


def _unary(names, dtypes):
    return _each(names, lambda d: call(d.array(dtypes)))


def _binary(names, dtypes, low=-12):
    return _each(names, lambda d: call(*d.operands(dtypes, low)))


def _reduction(names, dtypes, least=0, more=lambda d: {}):
    return _each(
        names,
        _on(_array(dtypes, least=least), lambda d, x: call(axis=d.axes(x.ndim), keepdims=d.flag(), **more(d))),
    )


def _several(d, shapes):
    first = d.dtype(ANY)
    return [d.values(first if i else d.partner(first, ANY), shape) for i, shape in enumerate(shapes)]


def _concat(d):
    shape = d.shape(1)
    axis = d.axis(len(shape))
    shapes = [shape[:axis] + d.shape(1, 1) + shape[axis:][1:] for _ in range(d.integer(1, 3))]
    return call(_several(d, shapes), axis=d.one(axis, axis, None))


def _along(options, dtypes=ANY, least=0):
    """A call of an array and one of its axes."""
    return _on(_array(dtypes, 1, least=least), lambda d, x: options(d, x, d.axis(x.ndim)))


def _indices(d, x, axis, shape):
    return d.rng.integers(-x.shape[axis], x.shape[axis], shape)


def _key(d, x):
    """An index of any kind."""
    if x.size == 0 or x.ndim == 0 or d.flag():
        key = d.draw(basic_indices(x.shape, allow_newaxis=False, allow_ellipsis=False))
        return (*key, ...) if isinstance(key, tuple) else (key, ...)
    if d.flag():
        return d.values("bool", x.shape[: d.integer(1, x.ndim)])
    return tuple(_indices(d, x, axis, shape) for axis, shape in enumerate(d.shapes(x.ndim)))


def _matmul(d):
    inner, batch = d.shape(1, 1), d.shape(0, 1)
    left, right = d.one(inner, batch + d.shape(1, 1) + inner), d.one(inner, batch + inner + d.shape(1, 1))
    return call(*d.pair(NUMERIC, (left, right)))


def _tensordot(d):
    shared = d.shape(0, 2)
    return call(*d.pair(NUMERIC, (d.shape(0, 1) + shared, shared + d.shape(0, 2))), axes=len(shared))


def _vectors(dtypes, length):
    def draw(d):
        shapes, extent = d.shapes(2), length(d)
        return call(*d.pair(dtypes, [shape + extent for shape in shapes]))

    return draw


def _fft(names, dtypes):
    def one_axis(d, x, axis):
        return call(n=d.one(4, 7, None if x.shape[axis] > 1 else 2), axis=axis, norm=norm(d))

    def several(d, x):
        axes = d.some_axes(x.ndim, d.integer(1, x.ndim))
        return call(s=[d.integer(2, 6) for _ in axes], axes=axes, norm=norm(d))

    def norm(d):
        return d.one("backward", "ortho", "forward")

    return {
        name: _on(_array(dtypes, 1, least=1), several) if name.endswith("n") else _along(one_axis, dtypes, 1)
        for name in names.split()
    }


def _moves(d, x):
    count = d.integer(0, x.ndim)
    return call(d.some_axes(x.ndim, count), d.some_axes(x.ndim, count))


def _offset(d, x):
    return call(offset=d.integer(-3, 3))


PRODUCTS = {
    "matmul": _matmul,
    "matrix_transpose": lambda d: call(d.array(ANY, 2)),
    "tensordot": _tensordot,
    "vecdot": _vectors(FLOATING, lambda d: d.shape(1, 1)),
}

FUNCTIONS = {
    **PRODUCTS,
    **_unary("abs conj negative positive real round sign square isfinite isinf isnan", NUMERIC),
    **_unary("acos acosh asin asinh atan cos cosh exp expm1 sin sinh sqrt tan tanh", FLOATING),
    **_unary("atanh log log10 log1p log2", FLOATING),
    **_unary("ceil floor trunc", REAL),
    **_unary("bitwise_invert", BITS),
    **_unary("imag", COMPLEX),
    **_unary("logical_not", ["bool"]),
    **_unary("signbit", REAL_FLOATS),
    **_binary("add multiply subtract", NUMERIC),
    **_binary("atan2 copysign hypot logaddexp", REAL_FLOATS),
    **_binary("bitwise_and bitwise_or bitwise_xor", BITS),
    **_binary("bitwise_left_shift bitwise_right_shift", INTEGERS, 0),
    **_binary("divide", FLOATING, 1),
    **_binary("equal not_equal", ANY),
    **_binary("floor_divide greater greater_equal less less_equal maximum minimum remainder", REAL),
    **_binary("logical_and logical_or logical_xor", ["bool"]),
    **_binary("pow", NUMERIC, 1),
    "reciprocal": lambda d: call(d.values(d.dtype(FLOATING), d.shape(), 1)),
    "nextafter": _on(_array(REAL_FLOATS), lambda d, x: call(d.values(x.dtype, x.shape))),
    "clip": _on(
        _array(REAL), lambda d, x: call(min=d.one(None, 1), max=d.one(None, d.values(x.dtype, x.shape, 4)))
    ),
    "where": lambda d: call(d.values("bool", (both := d.operands(ANY))[0].shape), *both),
    # Creation and dtypes
    "arange": lambda d: call(d.integer(-5, 5), d.one(None, 7, -4.5), d.one(1, 3, -2, 0.25)),
    "asarray": lambda d: call(d.array(least=1).tolist()),
    "astype": lambda d: call(abs(d.array(["bool", *REAL])[None]), d.dtype(ANY)),
    **_each("empty ones zeros", lambda d: call(d.shape(), dtype=d.one(None, d.dtype(ANY)))),
    **_each("empty_like ones_like zeros_like", lambda d: call(d.array(), dtype=d.one(None, d.dtype(ANY)))),
    "eye": lambda d: call(d.integer(0, 4), d.one(None, 0, 3), k=d.integer(-3, 3), dtype=d.dtype(NUMERIC)),
    "from_dlpack": lambda d: call(d.array()),
    "full": lambda d: call(d.shape(), d.one(True, -3, 0.5, 1j)),
    "full_like": _on(_array(), lambda d, x: call(d.values(x.dtype, ()).item())),
    "linspace": lambda d: call(d.one(0, -1.5, 1j), d.integer(-4, 4), d.integer(0, 9), endpoint=d.flag()),
    "meshgrid": lambda d: call(*(d.values("int8", d.shape(1, 1)) for _ in d.shape(1)), indexing=d.one("xy", "ij")),
    **_each("tril triu", lambda d: call(d.array(ANY, 2), k=d.integer(-5, 5))),
    "can_cast": lambda d: call(first := d.dtype(ANY), d.partner(first, ANY)),
    "result_type": lambda d: call(*d.operands(ANY)),
    "finfo": lambda d: call(d.dtype(FLOATING)),
    "iinfo": lambda d: call(d.dtype(INTEGERS)),
    "isdtype": lambda d: call(d.dtype(ANY), d.one("integral", "numeric", ("bool", "real floating"), d.dtype(ANY))),
    # Manipulation and indexing
    "broadcast_arrays": lambda d: call(*(d.values(d.dtype(ANY), shape) for shape in d.shapes(3))),
    "broadcast_shapes": lambda d: call(*d.shapes(3)),
    "broadcast_to": _on(_array(), lambda d, x: call(d.shape(0, 1) + tuple(4 if n == 1 else n for n in x.shape))),
    "concat": _concat,
    "expand_dims": _on(_array(), lambda d, x: call(d.one(d.axis(x.ndim + 1), d.some_axes(x.ndim + 2, 2)))),
    "flip": _on(_array(), lambda d, x: call(axis=d.axes(x.ndim))),
    "moveaxis": _on(_array(), _moves),
    "permute_dims": _on(_array(), lambda d, x: call(d.some_axes(x.ndim, x.ndim))),
    "repeat": _along(lambda d, x, a: call(d.one(2, 0, d.values("int32", (x.shape[a],), 0) % 4), axis=a)),
    "reshape": _on(_array(), lambda d, x: call(d.one(x.shape[::-1], (-1,), (1, x.size)))),
    "roll": _on(_array(ANY, 1), lambda d, x: call(d.integer(-9, 9), axis=d.axes(x.ndim) or None)),
    "squeeze": _on(_array(), lambda d, x: call(tuple(axis for axis, n in enumerate(x.shape) if n == 1))),
    "stack": lambda d: call(_several(d, [shape := d.shape()] * d.integer(1, 3)), axis=d.axis(len(shape) + 1)),
    "tile": lambda d: call(d.array(), d.shape()),
    "unstack": _along(lambda d, x, axis: call(axis=axis)),
    "take": _along(lambda d, x, axis: call(_indices(d, x, axis, d.shape(1, 1)), axis=axis), least=1),
    "take_along_axis": _along(lambda d, x, axis: call(_indices(d, x, axis, x.shape), axis=axis), least=1),
    # Searching, sets, sorting and statistics
    **_each("argmax argmin", _along(lambda d, x, a: call(axis=d.one(a, None), keepdims=d.flag()), REAL, 1)),
    **_each(
        "argsort sort", _along(lambda d, x, a: call(axis=a, stable=True, **d.one({}, {"descending": True})), REAL)
    ),
    "nonzero": lambda d: call(d.array(ANY, 1)),
    "searchsorted": _on(
        lambda d: np.sort(d.array(REAL, 1, 1)),
        lambda d, x: call(d.values(x.dtype, d.shape()), side=d.one("left", "right")),
    ),
    "isin": lambda d: call(*d.pair(INTEGERS, (d.shape(), d.shape())), invert=d.flag()),
    **_unary("unique_all unique_counts unique_inverse unique_values", ANY),
    **_reduction("all any count_nonzero", ANY),
    **_reduction("max min", REAL, 1),
    **_reduction("mean", FLOATING, 1),
    **_reduction("prod sum", NUMERIC),
    **_reduction("std var", REAL_FLOATS, 1, lambda d: {"correction": d.one(0, 0.5)}),
    **_each(
        "cumulative_prod cumulative_sum", _along(lambda d, x, a: call(axis=a, include_initial=d.flag()), NUMERIC)
    ),
    "diff": _along(
        lambda d, x, a: call(axis=a, n=d.integer(1, 3), **d.one({}, {"prepend": x}, {"append": x})), NUMERIC
    ),
}

LINALG = {
    **PRODUCTS,
    **_each("det eig eigvals inv slogdet", lambda d: call(d.matrices())),
    **_each("eigh eigvalsh", lambda d: call(d.hermitian())),
    **_each("matrix_rank pinv svdvals", lambda d: call(d.matrices(square=False))),
    "cholesky": lambda d: call(d.hermitian(), upper=d.flag()),
    "cross": _vectors(SIGNED + FLOATING, lambda d: (3,)),
    "diagonal": _on(_array(ANY, 2), _offset),
    "matrix_norm": lambda d: call(
        d.matrices(square=False), keepdims=d.flag(), ord=d.one("fro", "nuc", 1, -1, 2, -2, np.inf, -np.inf)
    ),
    "matrix_power": lambda d: call(d.matrices(), d.integer(-3, 5)),
    "outer": lambda d: call(*d.pair(NUMERIC, (d.shape(1, 1), d.shape(1, 1)))),
    "qr": _on(lambda d: (x := d.matrices(square=False))[..., : x.shape[-2]], lambda d, x: call(mode="reduced")),
    "solve": _on(Draw.matrices, lambda d, x: call(d.values(x.dtype, d.one(x.shape[-1:], (*x.shape[:-1], 2))))),
    "svd": lambda d: call(d.matrices(square=False), full_matrices=False),
    "trace": _on(_array(NUMERIC, 2), _offset),
    "vector_norm": _along(
        lambda d, x, a: call(axis=d.one(a, None), keepdims=d.flag(), ord=d.one(2, 1, 0, 3, -1, np.inf, -np.inf)),
        FLOATING,
        1,
    ),
}

FFT = {
    **_fft("fft fftn hfft ifft ifftn irfft irfftn", COMPLEX),
    **_fft("ihfft rfft rfftn", REAL_FLOATS),
    **_each("fftfreq rfftfreq", lambda d: call(d.integer(1, 9), d=d.one(1.0, 0.3))),
    **_each("fftshift ifftshift", _on(_array(FLOATING, 1), lambda d, x: call(axes=d.axes(x.ndim) or None))),
}

# The functions of Python's `operator` module.
OPERATORS = {
    **{name: FUNCTIONS[name] for name in ["abs", "add", "matmul", "pow"]},
    **_unary("neg pos", NUMERIC),
    **_unary("invert", BITS),
    **_binary("mul sub", NUMERIC),
    **_binary("and_ or_ xor", BITS),
    **_binary("lshift rshift", INTEGERS, 0),
    **_binary("eq ne", ANY),
    **_binary("floordiv ge gt le lt mod", REAL),
    "truediv": FUNCTIONS["divide"],
    "getitem": _on(_array(), lambda d, x: call(_key(d, x))),
}
