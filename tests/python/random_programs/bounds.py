"""Where NumPy's bits are not the only right ones: how far from the true value each such op may be.

Each function takes Fusible's result and the operands, as NumPy arrays, and raises AssertionError if it is wrong.
"""

import math

import mpmath
import numpy as np

import fusible as xp
from oracles import IN_MPMATH, IN_MPMATH_COMPLEX, IN_NUMPY, ULP_BOUND

DISPUTES = 8  # how many of the elements on which NumPy disagrees are put to mpmath, the worst first
EXACT_FOR_COMPLEX = ["add", "conj", "imag", "negative", "positive", "real", "round", "subtract", "where"]
REAL_BOUND = ULP_BOUND | {"fma": 0.5}


def widened(x):
    return np.asarray(x, np.clongdouble if np.iscomplexobj(x) else np.longdouble)


def _excess(got, exact, bound):
    """The error as a multiple of the bound. An infinite bound leaves an element unjudged."""
    largest = widened(np.finfo(got.dtype).max)
    if got.dtype.kind == "f":
        got, exact = (np.clip(widened(x), -largest, largest) for x in (got, exact))
    same = (got == exact) | (np.isnan(got) & np.isnan(exact)) | ~np.less(bound, np.inf)
    return np.where(same, 0, np.nan_to_num(np.abs(got - exact) / bound, nan=np.inf))


def within(got, exact, bound):
    assert got.shape == np.shape(exact), f"the shape is {got.shape}, not {np.shape(exact)}"
    excess = _excess(got, exact, bound)
    if (excess > 1).any():
        at = np.unravel_index(excess.argmax(), got.shape)
        raise AssertionError(f"got {got[at]}, not {np.asarray(exact)[at]}: {excess[at]:.3g} times the bound")


# ---- elementwise ops


def is_inexact(name, result, operands):
    if result.dtype.kind not in "fc":
        return False
    if any(map(np.iscomplexobj, operands)):
        return name not in EXACT_FOR_COMPLEX
    return name in REAL_BOUND


def _real_bound(name, info, exact, operands):
    size = np.abs(exact)
    if name == "logaddexp":
        size = np.fmax(size, np.abs(np.maximum(*operands)))
    exponent = np.frexp(np.clip(np.nan_to_num(size), info.tiny, info.max))[1]
    # The wider type has only 11 more bits than float64, and float16 is rounded twice.
    return np.ldexp(np.longdouble(REAL_BOUND[name] + 2**-8), exponent - info.nmant - 1)


def _complex_bound(name, info, exact, operands):
    size = np.abs(exact)
    is_judged = (size < info.max / 2) & np.isfinite(operands).all(0)
    if name == "fma":
        size = size + np.abs(operands[2])
        is_judged &= size < info.max / 2
    elif name == "sigmoid":
        size = size * np.maximum(size, 1)
    elif name == "exp2":
        is_judged &= np.abs(operands[0].imag) < 2**48
    elif name == "pow":
        exponent = np.abs(operands[1] * np.log(operands[0]))
        is_judged &= exponent < 100
        if xp.get_default_device() != "cpu":  # docs/gpu.md has this bound, as a GPU has no wider type
            size = size * np.maximum(exponent, 1)
    return np.where(is_judged, 4 * (info.eps * size + info.smallest_subnormal), np.inf)


def _in_mpmath(function, operands):
    # mpmath forms 1 + z for some complex functions, which takes this many bits to be exact.
    with mpmath.workprec(2400 if np.iscomplexobj(operands[0]) else 100):
        value = function(*(mpmath.mpmathify(complex(x) if np.iscomplexobj(x) else float(x)) for x in operands))
    real, imag = (np.longdouble(mpmath.nstr(part, 25)) for part in (value.real, value.imag))
    return real + 1j * imag if np.iscomplexobj(operands[0]) else real


def elementwise(name, got, operands):
    """The bounds of docs/accuracy.md."""
    is_complex = any(map(np.iscomplexobj, operands))
    dtype = np.result_type(got, np.complex64) if is_complex else got.dtype
    operands = [widened(np.broadcast_to(np.asarray(x, dtype), got.shape)).ravel() for x in operands]
    got, info = got.ravel(), np.finfo(dtype)
    bound = _complex_bound if is_complex else _real_bound
    exact = widened(IN_NUMPY[name](*operands))
    if name == "fma" and not is_complex:  # the wider product is rounded too
        rounding = np.nan_to_num(np.abs(operands[0] * operands[1]), posinf=0) * np.finfo(np.longdouble).eps
        return within(got, exact, bound(name, info, exact, operands) + rounding)
    if arbiter := (IN_MPMATH_COMPLEX if is_complex else IN_MPMATH).get(name):
        excess = _excess(got, exact, bound(name, info, exact, operands))
        disputed = np.flatnonzero((excess > 1) & np.isfinite(operands).all(0))
        disputed = disputed[np.argsort(-excess[disputed])]
        for at in disputed[:DISPUTES]:
            exact[at] = _in_mpmath(arbiter, [x[at] for x in operands])
        exact[disputed[DISPUTES:]] = got[disputed[DISPUTES:]]
    return within(got, exact, bound(name, info, exact, operands))


# ---- sums and products


def is_whole(x):
    return bool((np.isfinite(x) & (x == np.round(x))).all())


def _accumulator(dtype):
    return np.finfo(np.promote_types(dtype, np.float32))


def _pairwise(dtype, count):
    """The relative error of a pairwise sum whose leaves, like NumPy's, add 16 terms in a row."""
    return _accumulator(dtype).eps * (8 + math.log2(max(count, 1)))


def _rounded(got, exact, bound, is_judged):
    info = np.finfo(got.dtype)
    bound = bound + info.eps * np.nan_to_num(np.abs(exact)) + info.smallest_subnormal
    within(got, exact, np.where(is_judged, bound, np.inf))


def total(name, got, x, options):
    """`sum`, `mean` and `cumulative_sum`. Whole numbers that fit leave no room for error."""
    x, function, info = widened(x), getattr(np, name), _accumulator(got.dtype)
    exact, size = function(x, **options), function(np.abs(x), **options)
    count = x.shape[options["axis"]] if name == "cumulative_sum" else x.size // max(got.size, 1)
    if name != "mean" and is_whole(x) and (size <= 1 / info.eps).all():
        return within(got, exact.astype(got.dtype), 0)
    error = info.eps * count if name == "cumulative_sum" else _pairwise(got.dtype, count)
    may_overflow = np.abs(x[np.isfinite(x)]).sum() > info.max / 2
    is_judged = np.isfinite(size) | (x.dtype.kind == "f")
    if got.dtype.kind == "c":
        is_judged &= size < np.finfo(got.dtype).max
    return _rounded(got, exact, error * np.nan_to_num(size), is_judged & ~may_overflow)


def product(name, got, x, options):
    """`prod` and `cumulative_prod`, where no order of the factors overflows or underflows."""
    x, function, info = widened(x), getattr(np, name), _accumulator(got.dtype)
    exact, sizes = function(x, **options), np.where(x == 0, 1, np.abs(x))
    count = x.shape[options["axis"]] if name == "cumulative_prod" else x.size // max(got.size, 1)
    is_judged = function(np.maximum(sizes, 1), **options) < info.max / 2
    is_judged &= function(np.minimum(sizes, 1), **options) > info.tiny / info.eps
    _rounded(got, exact, 2 * count * info.eps * np.abs(exact), is_judged)


def spread(name, got, x, options):
    """`var` and `std`. The error of the mean counts only by its square, which is how a large offset is survived."""
    x, info = widened(x), _accumulator(got.dtype)
    count = x.size // max(got.size, 1)
    along = {"axis": options["axis"], "keepdims": options.get("keepdims", False)}
    freedom = count - options["correction"]
    if freedom <= 0:
        return within(got, np.full(np.sum(x, **along).shape, np.nan), 0)
    exact, size, error = np.var(x, **options), np.mean(np.abs(x), **along), _pairwise(got.dtype, count)
    bound = 2 * error * exact + (error * size) ** 2 * count / freedom + 2 * info.smallest_subnormal
    is_judged = (size * count < info.max / 2) & ((exact + bound) * count < info.max / 2)
    if name == "std":
        exact, bound = np.sqrt(exact), np.minimum(np.sqrt(bound), bound / np.sqrt(exact))
    return _rounded(got, exact, bound, is_judged)


def exponentials(name, got, x, options):
    """`softmax` and `logsumexp` of finite values. The error of `x - max(x)` is magnified by `exp`."""
    x, axis, info = widened(x), options["axis"], np.finfo(got.dtype)
    peak = x.max(axis, keepdims=True)
    terms = np.exp(x - peak)
    whole = terms.sum(axis, keepdims=True)
    error = _pairwise(got.dtype, x.shape[axis]) + 8 * info.eps
    is_judged = np.isfinite(x).all()
    if name == "softmax":
        return _rounded(got, terms / whole, (error + info.eps * (peak - x)) * terms / whole, is_judged)
    return _rounded(got, (peak + np.log(whole)).squeeze(axis), error * (1 + np.log(x.shape[axis])), is_judged)


REDUCTIONS = {
    **dict.fromkeys(["sum", "mean", "cumulative_sum"], total),
    **dict.fromkeys(["prod", "cumulative_prod"], product),
    **dict.fromkeys(["var", "std"], spread),
    **dict.fromkeys(["softmax", "logsumexp"], exponentials),
}


# ---- libraries


def normwise(got, exact, growth):
    """For FFTs and for LAPACK on well-conditioned matrices. `growth` is how the error grows with the size."""
    info = np.finfo(got.dtype)
    within(got, exact, 8 * growth * (info.eps * np.abs(exact).max(initial=0) + info.smallest_subnormal))
